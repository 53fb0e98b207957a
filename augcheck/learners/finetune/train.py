"""Train a classifier with Trainer and early stopping, which is the paper's protocol, and predict its test rows."""

import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from transformers import TrainerCallback, TrainingArguments

from augcheck.data.corpus import Example
from augcheck.errors import UserError, brief
from augcheck.evaluation.scores import scores
from augcheck.learners.finetune import fast, protocol, seen_rows, tracking
from augcheck.learners.finetune.arguments import BATCH_SIZE, TRAINER_DEFAULTS, Hyperparameters
from augcheck.learners.finetune.batches import Collator, Route
from augcheck.learners.finetune.pretrained import PretrainedClassifier
from augcheck.learners.finetune.stopping import StopAtBest
from augcheck.learners.finetune.trainer import PartsTrainer
from augcheck.nn import private
from augcheck.nn.attention import without_cudnn_attention
from augcheck.nn.budgets import training_tokens
from augcheck.nn.encoding import Row
from augcheck.nn.hardware import Hardware
from augcheck.nn.loading import require_readable
from augcheck.terminal.console import progress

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


def training_arguments(training: Training, hardware: Hardware, rows: int, output_dir: str) -> TrainingArguments:
    chosen = {
        "output_dir": output_dir,
        "report_to": "none",  # `tracking` makes their callbacks
        "save_strategy": "no",
        "remove_unused_columns": False,
        "seed": training.seed,
        "learning_rate": training.hyper.learning_rate,
        "use_cpu": hardware.device == "cpu",
        "fp16": hardware.precision == "fp16",
        "bf16": hardware.precision == "bf16",
    }
    batch_share = {"per_device_train_batch_size": max(1, BATCH_SIZE // int(os.environ.get("WORLD_SIZE", 1)))}
    try:
        args = TrainingArguments(**(TRAINER_DEFAULTS | batch_share | training.trainer_flags | chosen))
    except ValueError as error:
        raise UserError(f"Trainer refuses these flags ({brief(error)}).") from error
    args.mixed_precision = hardware.precision.replace("fp32", "no")  # the flags cannot turn the launcher's choice off
    private.use_one_gpu(args)
    batch = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
    args.num_train_epochs = training.hyper.num_train_epochs or protocol.default_epochs(math.ceil(rows / batch))
    return args


def train(
    training: Training, classifier: PretrainedClassifier, hardware: Hardware, log: Log, last_use: bool
) -> Outcome:
    """Train through the stages. With `last_use`, the classifier's own weights are trained instead of a copy."""
    started = time.perf_counter()
    report_to = training.trainer_flags.get("report_to")
    tracking.require_trackers(report_to)
    texts = [text for example in training.stages[-1] for text in (example.first, example.text) if text]
    require_readable(classifier.tokenizer, texts, classifier.name)
    stages = [classifier.encode(stage) for stage in training.stages]
    validation, test = classifier.encode(training.validation), classifier.encode(training.test)
    if cut := sum(row["cut"] for rows in (stages[-1], validation, test) for row in rows):
        log(f"{cut:,} rows fill all {classifier.encode.max_length} tokens that the model reads; any rest is not seen.")
    model = classifier.new_model(training.seed, last_use)
    route = fast.choose_route(model.config, training.hyper.plain, training.trainer_flags)
    path = "plain path" if route is Route.PLAIN else f"fast path ({route.value})"
    collator = Collator(route, training_tokens(model, hardware.device), hardware.device)

    def report(entry: dict[str, float]) -> None:
        log(
            f"  epoch {entry['epoch']:.3g}: training loss {entry['train_loss']:.4f}, "
            f"validation macro-F1 {entry['validation_macro_f1']:.4f}"
        )

    steps: list[StopAtBest] = []
    logits = np.empty((0, model.config.num_labels), np.float32)
    with tempfile.TemporaryDirectory() as scratch, fast.installed(model, route), without_cudnn_attention():
        for number, rows in enumerate(stages, 1):
            log(f"Step {number} of {len(stages)}: {len(rows):,} rows, {path}")
            is_last = number == len(stages)
            # Each step counts its updates from 0, so an earlier step is tracked as a run of its own.
            name = training.run_name if is_last else f"{training.run_name}-step{number}"
            folder = training.log_dir / name
            trackers = tracking.callbacks(report_to, folder)
            args = training_arguments(training, hardware, len(rows), str(folder) if trackers else scratch)
            args.run_name = name
            labelled = [row["label"] for row in rows]
            steps.append(StopAtBest(training.hyper.patience, protocol.LEAST_STEPS, labelled, report))
            options = {
                "args": args,
                "eval_dataset": validation,
                "callbacks": [steps[-1], *trackers],
                "compute_metrics": lambda out: scores(out.label_ids, out.predictions.argmax(-1), training.positive),
            }
            with _trainer(model, collator, classifier.tokenizer, rows, options) as trainer:
                with progress("Training, at the longest", 1) as advance:
                    trainer.add_callback(_Progress(advance))
                    trainer.train()
                if is_last and test:
                    logits = trainer.predict_and_track(test)
            tracking.end_runs(report_to)

    labels, predictions = np.array([row["label"] for row in test]), logits.argmax(-1)
    problems = {
        "loss not finite": not (all(step.finite for step in steps) and np.isfinite(logits).all()),
        "predicts one class": len(set(predictions.tolist())) == 1,
    }
    results: dict[str, Any] = {}
    if test:
        results = {f"test_{name}": value for name, value in scores(labels, predictions, training.positive).items()}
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
        "fast_path": route is not Route.PLAIN,
        "history": [[{k: v if np.isfinite(v) else None for k, v in e.items()} for e in step.history] for step in steps],
    }
    return Outcome(model, logits, results)


@contextmanager
def _trainer(
    model: Any, collator: Collator, tokenizer: Any, rows: list[Row], options: dict[str, Any]
) -> Iterator[PartsTrainer]:
    """Provide one step's Trainer, so one optimiser and schedule, and then free the model for the next."""
    model.to(options["args"].device)
    with ExitStack() as stack:
        if collator.route is not Route.PLAIN and seen_rows.applies(model, options["args"].optim):
            seen = {token for row in rows for token in row["input_ids"]} | set(tokenizer.all_special_ids)
            stack.enter_context(seen_rows.seen_rows_only(model, seen))
        trainer = PartsTrainer(model, collator, tokenizer, train_dataset=rows, **options)
        yield trainer
    # Without this the next step would inherit the autocast wrapper and, being "prepared", get no DDP wrapper.
    trainer.accelerator.unwrap_model(trainer.model_wrapped, keep_fp32_wrapper=False)
    private.mark_unprepared(model)
    trainer.optimizer = trainer.lr_scheduler = trainer.callback_handler = trainer.model_wrapped = None
    trainer.accelerator.free_memory()
