"""The flags of a fine-tuning run. Any other `TrainingArguments` flag is passed on to Trainer."""

__lazy_modules__ = ["transformers"]

import argparse
import dataclasses
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from transformers import HfArgumentParser, TrainingArguments

from augcheck.errors import UserError, require, unknown
from augcheck.terminal.flags import as_text, flag, refuse

STEPS, PATIENCE = "steps", "patience"
# Flags that cannot change a result, and so are no part of a run's identity.
_INCIDENTAL = (
    *("report_to", "run_name", "project", "log_", "logging_", "disable_tqdm", "ddp_", "local_rank", "use_cpu"),
    *("dataloader_num", "dataloader_pin", "dataloader_pe", "dataloader_prefetch", "per_device_eval", "eval_accum"),
    *("skip_memory", "torch_empty", "hub_", "trackio", "include_num"),
)
# These work through the model's own forward pass.
NEED_OWN_FORWARD = ("activation_checkpointing", "gradient_checkpointing", "neftune", "torch_compile", "use_liger")
_NEED_PATIENCE = ("eval_", "metric_for_best", "greater_is_better", "train_sampling_strategy", *NEED_OWN_FORWARD)
_ALWAYS_DONE = ("do_train", "do_eval", "do_predict", "load_best_model_at_end")
_NO_CHECKPOINTS = "Weights are kept in memory. A study saves best/model, and run_finetune.py has --save_model."
_REFUSED = {
    "push_to_hub": "The command augcheck has it. Upload the model of run_finetune.py --save_model with `hf upload`.",
    "resume_from_checkpoint": "A run keeps no checkpoints; an interrupted one starts again.",
    "save_strategy": _NO_CHECKPOINTS,
    "save_steps": _NO_CHECKPOINTS,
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

    stopping: str | None = flag(
        None,
        "steps: the same number of steps for every arm, which is augcheck's default. patience: the paper's early "
        "stopping with Trainer, which is run_finetune.py's.",
        choices=[STEPS, PATIENCE],
    )
    learning_rate: float | None = flag(None, "By default one that suits the model's width and the protocol.")
    num_train_epochs: float | None = flag(
        None, "Under patience, the most epochs. Under steps, the steps as epochs of the original rows."
    )
    trained_layers: int | None = flag(None, "Under steps, train only this many top layers. 0 means all of them.")
    patience: int = flag(3, "Epochs without a better validation macro-F1 before training stops.")
    max_seq_length: int | None = flag(None, "Tokens read per row. By default all that the model can, up to 512.")
    precision: str = flag("auto", "auto: bf16 where native, fp16 on a V100.", choices=["auto", "fp32", "fp16", "bf16"])
    plain: bool = flag(False, "Use the model's own padded forward pass instead of the fast path.")

    def check(self) -> None:
        require(self.learning_rate is None or self.learning_rate > 0, "--learning_rate must be above 0.")
        require(self.num_train_epochs is None or self.num_train_epochs > 0, "--num_train_epochs must be above 0.")
        require((self.trained_layers or 0) >= 0, "--trained_layers must be 0 or more.")
        require(self.patience > 0, "--patience must be above 0.")
        require(self.max_seq_length is None or self.max_seq_length >= 8, "--max_seq_length must be 8 or more.")


def trainer_defaults(stopping: str | None) -> dict[str, Any]:
    """Where each stopping rule differs from TrainingArguments. Users' flags override these."""
    shared = {
        "save_strategy": "no",
        "logging_strategy": "epoch",
        "logging_nan_inf_filter": False,  # it would hide a loss that is not finite
        "disable_tqdm": True,
    }
    if stopping == STEPS:
        return shared | {"per_device_train_batch_size": 16, "warmup_steps": 0.1, "label_smoothing_factor": 0.0}
    return shared | {
        "per_device_train_batch_size": max(1, 32 // int(os.environ.get("WORLD_SIZE", 1))),
        "per_device_eval_batch_size": 256,
        "warmup_steps": 0.05,
        "eval_strategy": "epoch",
        "metric_for_best_model": "macro_f1",
    }


def parse_trainer_flags(argv: Sequence[str], own: Sequence[type]) -> dict[str, Any]:
    """The `TrainingArguments` flags that were given, as a dictionary. `own` are the command's other dataclasses."""
    if not argv:
        return {}
    parser = HfArgumentParser([TrainingArguments], allow_abbrev=False)
    parser.error = refuse
    not_given = object()  # argparse gives its default only to a flag that has no value yet
    names = [field.name for field in dataclasses.fields(TrainingArguments)]
    given, rest = parser.parse_known_args(argv, argparse.Namespace(**dict.fromkeys(names, not_given)))
    if rest:
        raise _unknown_flag(rest[0], own)
    values = {name: value for name, value in vars(given).items() if value is not not_given}
    return {name: value.value if isinstance(value, Enum) else value for name, value in values.items()}


def typed_trainer_flags(values: Mapping[str, Any], own: Sequence[type]) -> dict[str, Any]:
    """The same from a recipe or from Python. YAML and Python have False where Trainer's strategies have "no"."""
    argv = []
    for name, value in values.items():
        items = value if isinstance(value, list | tuple) else [value]
        argv += [f"--{name}", *("no" if item is False else as_text(item) for item in items)]
    return parse_trainer_flags(argv, own)


def _unknown_flag(name: str, own: Sequence[type]) -> UserError:
    ours = [field.name for cls in own for field in dataclasses.fields(cls)]
    return unknown("flag", name, [f"--{known}" for known in (*ours, *TrainingArguments.__dataclass_fields__)])


def checked_trainer_flags(flags: Mapping[str, Any], stopping: str) -> dict[str, Any]:
    """Without the flags that only restate a default, so that such a run is the same run."""
    if not flags:
        return {}
    defaults = {field.name: field.default for field in dataclasses.fields(TrainingArguments)}
    defaults |= trainer_defaults(stopping) | {"fp16": None, "bf16": None}
    if strange := sorted(set(flags) - set(defaults)):
        raise unknown("training setting", strange[0], defaults)
    kept = {name: value for name, value in flags.items() if value != defaults[name] and name not in _ALWAYS_DONE}
    if refused := sorted(set(kept) & set(_REFUSED)):
        raise UserError(f"--{refused[0]} does not apply here. {_REFUSED[refused[0]]}")
    if stopping == STEPS and (needing := [name for name in consequential(kept) if name.startswith(_NEED_PATIENCE)]):
        raise UserError(f"--{needing[0]} does not apply under equal steps. It goes with --stopping patience.")
    require(kept.get("per_device_train_batch_size", 1) > 0, "--per_device_train_batch_size must be above 0.")
    require(kept.get("eval_strategy") != "no", "Early stopping needs --eval_strategy epoch or steps.")
    require(
        kept.get("metric_for_best_model", "f1").removeprefix("eval_") in ("f1", "macro_f1", "accuracy", "loss"),
        "--metric_for_best_model must be macro_f1, f1, accuracy or loss.",
    )
    return kept


def consequential(flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if not name.startswith(_INCIDENTAL)}
