"""What a run will do, settled before torch loads: its rows, its settings and so its folder."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from augcheck import store
from augcheck.arms import NO_METHOD
from augcheck.data import augmented, splits
from augcheck.data.corpus import Corpus, Example
from augcheck.errors import require
from augcheck.finetune import arguments
from augcheck.finetune.arguments import Hyperparameters, RunArguments
from augcheck.finetune.protocol import PROTOCOL_VERSION
from augcheck.finetune.tracking import require_trackers
from augcheck.nn.loading import read_config

KIND = "a run"


@dataclass
class Plan:
    corpus: Corpus
    run: RunArguments
    hyper: Hyperparameters
    trainer_flags: dict[str, Any]
    stages: list[list[Example]]  # the training rows of each step
    original_rows: int
    settings: dict[str, Any]

    @property
    def folder(self) -> Path:
        s = self.settings
        model = s["model"].split("/")[-1].split("@")[0]
        parts = s["task"], model, f"{s['fraction']:g}", s["strategy"], s["method"], f"seed{s['seed']}"
        return Path(self.run.output_dir) / "runs" / store.slug(*parts, store.fingerprint(s)[:8])


def plan_run(corpus: Corpus, run: RunArguments, hyper: Hyperparameters, trainer_flags: Mapping[str, Any]) -> Plan:
    run.check()
    corpus.require_trainable()
    given = {"test": corpus.test, "validation": corpus.validation}
    if absent := [name for name, rows in given.items() if not rows]:
        whole, corpus = corpus, replace(corpus, **splits.cut(corpus.train, absent))  # type: ignore[arg-type]
        corpus.train_fingerprint = whole.train_fingerprint
    original = splits.subset(corpus.train, run.train_fraction, run.seed)
    stages, method, augmentation, added = [original], NO_METHOD, None, []
    if folder := run.augmented_data or run.stage1_data:
        source = augmented.AugmentedSet(Path(folder))
        added = source.copies_of(original, corpus)
        stages = [original + added] if run.augmented_data else [added, original]
        method, augmentation = source.method, source.recipe
    hyper, flags = settle(run.model, hyper, trainer_flags)

    # A run split over processes, or accumulated, takes the same steps as one with that total batch.
    training = arguments.consequential(flags)
    rows_per_pass = training.pop("per_device_train_batch_size") * int(os.environ.get("WORLD_SIZE", 1))
    training["batch_size"] = rows_per_pass * training.pop("gradient_accumulation_steps", 1)
    settings = {
        "task": corpus.name,
        "data": corpus.fingerprint,
        "train_data": corpus.train_fingerprint,
        "model": store.identify(run.model),
        "training": asdict(hyper) | training,
        "protocol": PROTOCOL_VERSION,
        "fraction": float(run.train_fraction),
        "seed": run.seed,
        "strategy": run.strategy,
        "method": method,
        "augmentation": augmentation,
        "augmented_rows": store.fingerprint(added) if added else None,
    }
    return Plan(corpus, run, hyper, flags, stages, len(original), settings)


def settle(model: str, hyper: Hyperparameters, given: Mapping[str, Any]) -> tuple[Hyperparameters, dict[str, Any]]:
    """Check the training settings, and fill in those that depend on the model and the launcher."""
    hyper.check()
    flags = arguments.checked_trainer_flags(given)
    require_trackers(flags.get("report_to"))
    config = read_config(model)
    switches: dict[str, bool] = {name: flags.pop(name) for name in ("fp16", "bf16") if name in flags}
    asked: list[str] = [name for name, on in switches.items() if on] or ["fp32"] * bool(switches)
    require(len(asked) < 2, "Give --fp16 or --bf16, not both.")
    hyper = replace(
        hyper,
        learning_rate=float(hyper.learning_rate or arguments.default_learning_rate(config)),
        num_train_epochs=hyper.num_train_epochs and float(hyper.num_train_epochs),
        precision=asked[0] if asked and hyper.precision == "auto" else hyper.precision,
    )
    flags.setdefault(
        "per_device_train_batch_size", max(1, arguments.BATCH_SIZE // int(os.environ.get("WORLD_SIZE", 1)))
    )
    require(flags["per_device_train_batch_size"] > 0, "--per_device_train_batch_size must be above 0.")
    return hyper, flags
