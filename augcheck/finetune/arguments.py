"""The flags of a fine-tuning run. Any other `TrainingArguments` flag is passed on to Trainer."""

import argparse
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from augcheck.arms import BASELINE, ONE_STEP, TWO_STEP
from augcheck.cli import flag, parser_for
from augcheck.errors import UserError, require, unknown

BATCH_SIZE = 32  # rows per optimiser step, over all processes

# Where we differ from TrainingArguments. Users' flags override these.
TRAINER_DEFAULTS: dict[str, Any] = {
    "warmup_steps": 0.05,
    "eval_strategy": "epoch",
    "logging_strategy": "epoch",
    "metric_for_best_model": "macro_f1",
    "per_device_eval_batch_size": 256,
    "logging_nan_inf_filter": False,  # it would hide a loss that is not finite
    "disable_tqdm": True,
}
# Flags that cannot change a result, and so are no part of a run's identity.
_INCIDENTAL = (
    *("report_to", "run_name", "project", "log_", "logging_", "disable_tqdm", "ddp_", "local_rank", "use_cpu"),
    *("dataloader_num", "dataloader_pin", "dataloader_pe", "dataloader_prefetch", "per_device_eval", "eval_accum"),
    *("skip_memory", "torch_empty", "hub_", "trackio", "include_num"),
)
_ALWAYS_DONE = ("do_train", "do_eval", "do_predict", "load_best_model_at_end")
_REFUSED = {
    "push_to_hub": "Use --save_model and upload the saved folder.",
    "resume_from_checkpoint": "A run keeps no checkpoints; an interrupted one starts again.",
    "save_strategy": "The best weights are kept in memory. Use --save_model to get them.",
    "save_steps": "The best weights are kept in memory. Use --save_model to get them.",
    "prediction_loss_only": "Scores need predictions.",
    "batch_eval_metrics": "F1 needs all predictions at once.",
    "remove_unused_columns": "Rows reach Trainer already tokenised.",
    "fp16_full_eval": "It would round the trained weights.",
    "bf16_full_eval": "It would round the trained weights.",
    "fsdp": "Several processes run as DDP.",
    "deepspeed": "Several processes run as DDP.",
}


@dataclass
class Hyperparameters:
    _argument_group_name = "training (any TrainingArguments flag works too)"

    learning_rate: float | None = flag(
        None, "By default 2e-5, or 1e-4 for models under 768 wide and 3e-4 for models under 256 wide."
    )
    num_train_epochs: float | None = flag(
        None, "The most epochs per step. By default 20, or more for a small file. Early stopping usually comes first."
    )
    patience: int = flag(3, "Epochs without a better validation macro-F1 before training stops.")
    max_seq_length: int | None = flag(None, "Tokens read per row. By default all that the model can, up to 512.")
    precision: str = flag("auto", "auto: bf16 where native, fp16 on a V100.", choices=["auto", "fp32", "fp16", "bf16"])
    plain: bool = flag(False, "Use the model's own padded forward pass instead of the fast path.")

    def check(self) -> None:
        require(self.learning_rate is None or self.learning_rate > 0, "--learning_rate must be above 0.")
        require(self.num_train_epochs is None or self.num_train_epochs > 0, "--num_train_epochs must be above 0.")
        require(self.patience > 0, "--patience must be above 0.")
        require(self.max_seq_length is None or self.max_seq_length >= 8, "--max_seq_length must be 8 or more.")


@dataclass
class RunArguments:
    _argument_group_name = "run"

    model: str = flag("bert-large-cased", "A Hub id or folder of any model with a sequence classification head.")
    augmented_data: str | None = flag(None, "1-step: train on the original rows and this augmented set together.")
    stage1_data: str | None = flag(None, "2-step: train on this augmented set, then on the original rows.")
    train_fraction: float = flag(1.0, "The share of the training rows to use, drawn from the seed.")
    seed: int = flag(1, "Decides the subset, the head's first weights, the batches and dropout.")
    output_dir: str = flag("results", "The run goes into a folder of its own under <output_dir>/runs.")
    save_model: bool = flag(False, "Keep the trained model and its tokenizer in the run's folder.")
    metric: list[str] = flag([], "More test metrics, by their name or path in the evaluate library.")

    def check(self) -> None:
        require(0 < self.train_fraction <= 1, f"--train_fraction is a share such as 0.1, not {self.train_fraction:g}.")
        require(0 <= self.seed < 2**32, "--seed must be from 0 to 4294967295.")
        require(not (self.augmented_data and self.stage1_data), "Give --augmented_data or --stage1_data, not both.")

    @property
    def strategy(self) -> str:
        return ONE_STEP if self.augmented_data else TWO_STEP if self.stage1_data else BASELINE


def width_of(config: Mapping[str, Any]) -> int:
    return next((config[name] for name in ("hidden_size", "n_embd", "dim", "d_model") if name in config), 768)


def default_learning_rate(config: Mapping[str, Any]) -> float:
    width = width_of(config)
    return 3e-4 if width < 256 else 1e-4 if width < 768 else 2e-5


def parse_trainer_flags(argv: Sequence[str], own: Sequence[type]) -> dict[str, Any]:
    """The `TrainingArguments` flags that were given, as a dictionary. `own` are the command's other dataclasses."""
    if not argv:
        return {}
    from transformers import TrainingArguments

    parser = parser_for([TrainingArguments])
    for action in parser._actions:
        action.default = argparse.SUPPRESS
    given, rest = parser.parse_known_args(argv)
    if rest:
        ours = [field.name for cls in own for field in dataclasses.fields(cls)]
        raise unknown("flag", rest[0], [f"--{name}" for name in (*ours, *TrainingArguments.__dataclass_fields__)])
    return {name: value.value if isinstance(value, Enum) else value for name, value in vars(given).items()}


def checked_trainer_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Without the flags that only restate a default, so that such a run is the same run."""
    if not flags:
        return {}
    from transformers import TrainingArguments

    defaults = {field.name: field.default for field in dataclasses.fields(TrainingArguments)} | TRAINER_DEFAULTS
    defaults |= {"save_strategy": "no", "per_device_train_batch_size": None, "fp16": None, "bf16": None}
    if strange := sorted(set(flags) - set(defaults)):
        raise unknown("training setting", strange[0], defaults)
    kept = {name: value for name, value in flags.items() if value != defaults[name] and name not in _ALWAYS_DONE}
    if refused := sorted(set(kept) & set(_REFUSED)):
        raise UserError(f"--{refused[0]} does not apply here. {_REFUSED[refused[0]]}")
    require(kept.get("eval_strategy") != "no", "Early stopping needs --eval_strategy epoch or steps.")
    require(
        kept.get("metric_for_best_model", "f1").removeprefix("eval_") in ("f1", "macro_f1", "accuracy", "loss"),
        "--metric_for_best_model must be macro_f1, f1, accuracy or loss.",
    )
    return kept


def consequential(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if not name.startswith(_INCIDENTAL)}
