"""A learner as a value: which classifier, with every setting that can change its results. It loads without torch."""

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any

from augcheck.errors import require
from augcheck.io import store
from augcheck.learners.finetune import arguments
from augcheck.learners.finetune.arguments import PATIENCE, STEPS, Hyperparameters
from augcheck.learners.finetune.protocol import PROTOCOL_VERSION
from augcheck.learners.finetune.tracking import require_trackers
from augcheck.nn.loading import read_config

TFIDF, FROZEN_PREFIX = "tfidf", "frozen:"
LEARNERS_VERSION = 1  # raise it with any change in this package that gives the same flags another result

# The step rule of equal steps. docs/protocol.md has the measurements behind it.
STEPS_BATCH_SIZE = 16
_FEWEST_STEPS = 60
_STEPS_PER_ROOT_ROW, _STEPS_PER_ROOT_ROW_PARTIAL = 5.0, 3.5
_RATES_BY_WIDTH = (256, 5e-4), (768, 1e-4), (1024, 4e-5)
# The TrainingArguments flags that equal steps follows, with its defaults. Any other needs Trainer, and so patience.
STEPS_FLAGS: dict[str, Any] = {
    "per_device_train_batch_size": STEPS_BATCH_SIZE,
    "max_steps": -1,
    "warmup_steps": 0.1,
    "weight_decay": 0.0,
    "max_grad_norm": 1.0,
    "label_smoothing_factor": 0.0,
}


class Kind(Enum):
    TFIDF = "TF-IDF"
    FROZEN = "frozen encoder"
    STEPS = "fine-tuned for equal steps"
    PATIENCE = "fine-tuned with early stopping"


@dataclass(frozen=True)
class LearnerSpec:
    name: str  # as --model takes it
    kind: Kind
    models: tuple[str, ...]  # the pretrained models that it loads
    hyper: Hyperparameters
    trainer_flags: dict[str, Any]

    @property
    def is_convex(self) -> bool:
        """Such a learner has one best fit, which it finds in a moment whatever the order of its rows."""
        return self.kind in (Kind.TFIDF, Kind.FROZEN)

    @property
    def stops_early(self) -> bool:
        return self.kind is Kind.PATIENCE

    def steps(self, original_rows: int) -> int:
        """The length of a run under equal steps."""
        batch_size = self.trainer_flags["per_device_train_batch_size"]
        if self.trainer_flags["max_steps"] > 0:
            return int(self.trainer_flags["max_steps"])
        if self.hyper.num_train_epochs:
            return math.ceil(self.hyper.num_train_epochs * original_rows / batch_size)
        return default_steps(original_rows, batch_size, self.hyper.trained_layers)

    def identity(self) -> str:
        """The name, with a local model known by its content."""
        if self.kind is Kind.TFIDF:
            return TFIDF
        prefix = FROZEN_PREFIX if self.kind is Kind.FROZEN else ""
        return prefix + "+".join(map(store.identify, self.models))

    def settings(self) -> dict[str, Any]:
        """Everything besides the model and the rows that can change a result."""
        if self.kind is Kind.TFIDF:
            return {"version": LEARNERS_VERSION}
        hyper = asdict(self.hyper)
        if self.kind is Kind.FROZEN:
            return {"version": LEARNERS_VERSION} | {name: hyper[name] for name in ("max_seq_length", "precision")}
        flags = arguments.consequential(self.trainer_flags)
        flags["batch_size"] = flags.pop("per_device_train_batch_size")
        if self.kind is Kind.STEPS:
            del hyper["patience"]
            return hyper | flags | {"version": LEARNERS_VERSION}
        # A run split over processes, or accumulated, takes the same steps as one with that total batch.
        flags["batch_size"] *= _processes() * flags.pop("gradient_accumulation_steps", 1)
        del hyper["trained_layers"]
        return hyper | flags | {"version": PROTOCOL_VERSION}

    def judge(self) -> LearnerSpec:
        """The quick learner that filters copies and labels unlabelled texts for this one."""
        if self.kind is Kind.STEPS:
            return replace(self, name=FROZEN_PREFIX + self.name, kind=Kind.FROZEN)
        if self.kind is Kind.PATIENCE:
            return replace(self, name=TFIDF, kind=Kind.TFIDF, models=())
        return self


def default_steps(original_rows: int, batch_size: int, trained_layers: int | None) -> int:
    """100 steps for 400 rows, or 70 for top layers only, growing with the root of the rows. At least one epoch."""
    per_root_row = _STEPS_PER_ROOT_ROW_PARTIAL if trained_layers else _STEPS_PER_ROOT_ROW
    return math.ceil(max(_FEWEST_STEPS, per_root_row * math.sqrt(original_rows), original_rows / batch_size))


def flags_needing_trainer(trainer_flags: Mapping[str, Any]) -> list[str]:
    followed = {*STEPS_FLAGS, "fp16", "bf16"}
    return sorted(set(arguments.consequential(arguments.checked_trainer_flags(trainer_flags))) - followed)


def resolve_learner(name: str, hyper: Hyperparameters, trainer_flags: Mapping[str, Any]) -> LearnerSpec:
    """Check a learner's settings, and fill in those that depend on the model and the launcher."""
    hyper.check()
    flags = arguments.checked_trainer_flags(trainer_flags)
    require_trackers(flags.get("report_to"))
    hyper = replace(hyper, precision=_precision(hyper.precision, flags), stopping=hyper.stopping or PATIENCE)
    if name.lower().replace("-", "") == TFIDF:
        return LearnerSpec(TFIDF, Kind.TFIDF, (), hyper, flags)
    if name.lower().startswith(FROZEN_PREFIX):
        listed = name[len(FROZEN_PREFIX) :]
        models = (listed,) if Path(listed).exists() else tuple(listed.split("+"))
        require(listed and all(models), f"Name the encoder in {name}, as in frozen:intfloat/e5-small-v2.")
        for model in models:
            read_config(model)
        return LearnerSpec(FROZEN_PREFIX + listed, Kind.FROZEN, models, hyper, flags)

    config = read_config(name)
    if hyper.stopping == STEPS:
        if needing := flags_needing_trainer(trainer_flags):
            require(False, f"--{needing[0]} is a flag of Trainer. It goes with --stopping patience.")
        rate = hyper.learning_rate or _steps_learning_rate(config)
        kind, flags = Kind.STEPS, STEPS_FLAGS | flags | {k: v for k, v in trainer_flags.items() if k in STEPS_FLAGS}
    else:
        require(not hyper.trained_layers, "--trained_layers goes with --stopping steps.")
        rate = hyper.learning_rate or arguments.default_learning_rate(config)
        kind, flags = (
            Kind.PATIENCE,
            {"per_device_train_batch_size": max(1, arguments.BATCH_SIZE // _processes())} | flags,
        )
    require(flags["per_device_train_batch_size"] > 0, "--per_device_train_batch_size must be above 0.")
    epochs = hyper.num_train_epochs and float(hyper.num_train_epochs)
    return LearnerSpec(name, kind, (name,), replace(hyper, learning_rate=float(rate), num_train_epochs=epochs), flags)


def _steps_learning_rate(config: Mapping[str, Any]) -> float:
    width = arguments.width_of(config)
    return next((rate for limit, rate in _RATES_BY_WIDTH if width < limit), 2e-5)


def _precision(precision: str, flags: dict[str, Any]) -> str:
    """Take Trainer's --fp16 and --bf16 out of `flags`, and return the precision that all three ask for."""
    switches = {name: flags.pop(name) for name in ("fp16", "bf16") if name in flags}
    require(sum(switches.values()) < 2, "Give --fp16 or --bf16, not both.")
    if precision != "auto" or not switches:
        return precision
    return next((name for name, is_on in switches.items() if is_on), "fp32")


def _processes() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))
