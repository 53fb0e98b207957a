"""The one way in which a model is fine-tuned: a pass of Trainer, under the rule of `patience` or of `equal_steps`."""

import gc
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback, TrainingArguments

from augcheck.errors import UserError, brief
from augcheck.learners.finetune import tracking
from augcheck.learners.finetune.batches import Collator, Route, Row
from augcheck.learners.finetune.optimiser import is_adamw, working_copies
from augcheck.learners.finetune.trainer import PartsTrainer
from augcheck.learners.spec import LearnerSpec
from augcheck.nn import private
from augcheck.nn.attention import without_cudnn_attention
from augcheck.nn.families import has_walk
from augcheck.terminal.console import progress

_FIRST_LOSS_SCALE = 2.0**8  # of fp16. The usual one overflows, and in a short run every skipped step counts


@dataclass
class Stage:
    """What a stopping rule decides: the rows, the length of the training, and what watches it."""

    rows: list[Row]
    arguments: dict[str, Any]  # for TrainingArguments
    callbacks: list[Any] = field(default_factory=list)
    validation: list[Row] | None = None
    compute_metrics: Callable[[Any], dict[str, float]] | None = None


class _Progress(TrainerCallback):
    def __init__(self, advance: Callable[[float], None]) -> None:
        self.advance = advance

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.advance(1 / state.max_steps)


def train(model: Any, stage: Stage, collator: Collator, spec: LearnerSpec, seed: int, log_dir: Path) -> torch.Tensor:
    """Train `model` in place, with a new optimiser and schedule. Returns the losses since the last evaluation.

    Experiment trackers write into `log_dir`, and know the run by that folder's name.
    """
    trackers = tracking.callbacks(spec.trainer_flags.get("report_to"), log_dir)
    gc.freeze()  # accelerate collects garbage at the start and the end; this keeps the libraries out of that
    try:
        with tempfile.TemporaryDirectory() as scratch, without_cudnn_attention(), progress("Training", 1) as advance:
            own = {"output_dir": str(log_dir) if trackers else scratch, "run_name": log_dir.name, "seed": seed}
            trainer = PartsTrainer(
                model,
                collator,
                args=_training_arguments(spec, stage.arguments | own),
                train_dataset=stage.rows,
                eval_dataset=stage.validation,
                compute_metrics=stage.compute_metrics,
                callbacks=[*stage.callbacks, *trackers, _Progress(advance)],
            )
            if scaler := trainer.accelerator.scaler:
                scaler.load_state_dict(scaler.state_dict() | {"scale": _FIRST_LOSS_SCALE})
            with _quick_optimiser(trainer, spec):
                trainer.train()
        # Without this the next stage would inherit the autocast wrapper and, being "prepared", get no DDP wrapper.
        trainer.accelerator.unwrap_model(trainer.model_wrapped, keep_fp32_wrapper=False)
        private.mark_unprepared(model)
        trainer.optimizer = trainer.lr_scheduler = trainer.callback_handler = trainer.model_wrapped = None
        trainer.accelerator.free_memory()
    finally:
        gc.unfreeze()
    return torch.tensor([loss.item() for loss in trainer.losses])


@contextmanager
def _quick_optimiser(trainer: PartsTrainer, spec: LearnerSpec) -> Iterator[None]:
    """A GPU keeps Trainer's own, and with it the loss scaling that fp16 needs."""
    hardware, body = spec.hardware(), trainer.model.base_model
    is_plain = spec.hyper.plain or trainer.data_collator.route is Route.PLAIN
    if is_plain or hardware.device != "cpu" or not is_adamw(spec.trainer_flags):
        yield
        return
    # Only of the families that we walk is it known that every linear layer runs under autocast.
    in_half = body.modules() if hardware.precision == "bf16" and has_walk(body.config) else []
    with working_copies(in_half) as masters:
        trainer.use_clipped_adamw(masters)
        yield


def _training_arguments(spec: LearnerSpec, decided: dict[str, Any]) -> TrainingArguments:
    hardware = spec.hardware()
    fixed = {
        "report_to": "none",  # `tracking` makes their callbacks
        "save_strategy": "no",
        "remove_unused_columns": False,
        "learning_rate": spec.hyper.learning_rate,
        "use_cpu": hardware.device == "cpu",
        "fp16": hardware.precision == "fp16",
        "bf16": hardware.precision == "bf16",
    }
    try:
        args = TrainingArguments(**(spec.trainer_settings() | fixed | decided))
    except ValueError as error:
        raise UserError(f"Trainer refuses these flags ({brief(error)}).") from error
    args.mixed_precision = hardware.precision.replace("fp32", "no")  # the flags cannot turn the launcher's choice off
    private.use_one_gpu(args)
    return args
