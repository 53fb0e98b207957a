"""Train a classifier with Trainer and early stopping, which is the paper's protocol, and predict its test rows."""

import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from transformers import TrainerCallback, TrainingArguments

from augcheck.console import progress
from augcheck.data.corpus import Example
from augcheck.errors import UserError, brief
from augcheck.finetune import fast, metrics
from augcheck.finetune.arguments import TRAINER_DEFAULTS, Hyperparameters
from augcheck.finetune.pretrained import PretrainedClassifier
from augcheck.finetune.stopping import StopAtBest
from augcheck.finetune.trainer import PartsTrainer
from augcheck.nn import private
from augcheck.nn.encoding import Row
from augcheck.nn.hardware import Hardware
from augcheck.nn.loading import require_readable

Log = Callable[[str], None]


@dataclass
class Training:
    """What to train on, and how."""

    stages: list[list[Example]]  # the training rows of each step
    validation: list[Example]
    test: list[Example]  # empty for a final model
    positive: int | None
    seed: int
    hyper: Hyperparameters
    trainer_flags: dict[str, Any]
    log_dir: Path  # where trackers such as TensorBoard write
    run_name: str


@dataclass
class Outcome:
    model: Any
    logits: np.ndarray
    results: dict[str, Any]


class _Progress(TrainerCallback):
    def __init__(self, advance: Callable[[float], None]) -> None:
        self.advance = advance

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.advance(1 / state.max_steps)


def training_arguments(training: Training, hardware: Hardware, scratch: str) -> TrainingArguments:
    chosen = {
        "output_dir": scratch,
        "save_strategy": "no",
        "remove_unused_columns": False,
        "seed": training.seed,
        "learning_rate": training.hyper.learning_rate,
        "num_train_epochs": training.hyper.num_train_epochs,
        "use_cpu": hardware.device == "cpu",
        "fp16": hardware.precision == "fp16",
        "bf16": hardware.precision == "bf16",
    }
    try:
        args = TrainingArguments(**(TRAINER_DEFAULTS | training.trainer_flags | chosen))
    except ValueError as error:
        raise UserError(f"Trainer refuses these flags ({brief(error)}).") from error
    args.mixed_precision = hardware.precision.replace("fp32", "no")  # the flags cannot turn the launcher's choice off
    private.use_one_gpu(args)
    return args


def train(
    training: Training, classifier: PretrainedClassifier, hardware: Hardware, log: Log, last_use: bool
) -> Outcome:
    started = time.perf_counter()
    require_readable(classifier.tokenizer, [example.text for example in training.stages[-1]], classifier.name)
    stages = [classifier.encode(stage) for stage in training.stages]
    validation, test = classifier.encode(training.validation), classifier.encode(training.test)
    if cut := sum(row["cut"] for rows in (stages[-1], validation, test) for row in rows):
        log(f"{cut:,} rows fill all {classifier.encode.max_length} tokens that the model reads; any rest is not seen.")
    model = classifier.new_model(training.seed, last_use)
    is_fast = not training.hyper.plain and fast.applies(model.config, training.trainer_flags)
    if is_fast:
        fast.install(model)

    def report(entry: dict[str, float]) -> None:
        loss = f"training loss {entry['train_loss']:.4f}, " if "train_loss" in entry else ""
        log(f"  epoch {entry['epoch']:.3g}: {loss}validation macro-F1 {entry['validation_macro_f1']:.4f}")

    steps: list[StopAtBest] = []
    with tempfile.TemporaryDirectory() as scratch:
        for rows in stages:
            log(f"Step {len(steps) + 1} of {len(stages)}: {len(rows):,} rows, {'fast' if is_fast else 'plain'} path")
            steps.append(StopAtBest(training.hyper.patience, [row["label"] for row in rows], report))
            args = training_arguments(training, hardware, scratch)
            logits = _step(
                model,
                classifier.tokenizer,
                args,
                is_fast,
                training.positive,
                steps[-1],
                rows,
                validation,
                test if rows is stages[-1] else [],
            )

    labels, predictions = np.array([row["label"] for row in test]), logits.argmax(-1)
    problems = {
        "loss not finite": not (all(step.finite for step in steps) and np.isfinite(logits).all()),
        "predicts one class": len(set(predictions.tolist())) == 1,
    }
    results: dict[str, Any] = {}
    if test:
        results = {
            f"test_{name}": value for name, value in metrics.scores(labels, predictions, training.positive).items()
        }
    results |= {
        "train_rows": sum(map(len, stages)),
        "test_rows": len(test),
        "epochs": sum(step.history[-1]["epoch"] for step in steps if step.history),
        "best_epoch": steps[-1].best.get("epoch"),
        "validation_macro_f1": steps[-1].best.get("validation_macro_f1"),
        "flags": [problem for problem, found in problems.items() if found],
        "rows_at_max_length": cut,
        "seconds": round(time.perf_counter() - started, 2),
        "hardware": hardware.name,
        "precision": hardware.precision,
        "fast_path": is_fast,
        "history": [[{k: v if np.isfinite(v) else None for k, v in e.items()} for e in step.history] for step in steps],
    }
    return Outcome(model, logits, results)


def _step(
    model: Any,
    tokenizer: Any,
    args: TrainingArguments,
    is_fast: bool,
    positive: int | None,
    stopping: StopAtBest,
    rows: list[Row],
    validation: list[Row],
    test: list[Row],
) -> np.ndarray:
    """One Trainer, so one optimiser, schedule and patience. Leaves the best weights in `model`."""
    model.to(args.device)
    small_table = is_fast and args.optim in ("adamw_torch", "adamw_torch_fused")
    with fast.seen_rows_only(model, (i for row in rows for i in row["input_ids"])) if small_table else nullcontext():
        trainer = PartsTrainer(
            model,
            is_fast,
            tokenizer,
            args=args,
            train_dataset=rows,
            eval_dataset=validation,
            callbacks=[stopping],
            compute_metrics=lambda output: metrics.scores(output.label_ids, output.predictions.argmax(-1), positive),
        )
        with progress("Training, at the longest", 1) as advance:
            trainer.add_callback(_Progress(advance))
            trainer.train()
        logits = trainer.logits(test) if test else np.empty((0, model.config.num_labels), np.float32)
    # Without this the next step would inherit the autocast wrapper and, being "prepared", get no DDP wrapper.
    trainer.accelerator.unwrap_model(trainer.model_wrapped, keep_fp32_wrapper=False)
    private.mark_unprepared(model)
    trainer.optimizer = trainer.lr_scheduler = trainer.callback_handler = trainer.model_wrapped = None
    trainer.accelerator.free_memory()
    return logits
