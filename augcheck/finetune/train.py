"""Train a planned run and predict its test rows."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from transformers import TrainerCallback, TrainingArguments

from augcheck.console import progress
from augcheck.errors import UserError, brief
from augcheck.finetune import fast, metrics
from augcheck.finetune.arguments import TRAINER_DEFAULTS
from augcheck.finetune.encoding import Row
from augcheck.finetune.plan import Plan
from augcheck.finetune.stopping import StopAtBest
from augcheck.finetune.trainer import PartsTrainer
from augcheck.finetune.workbench import Workbench
from augcheck.nn.hardware import Hardware, detect

Log = Callable[[str], None]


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


def choose_hardware(plan: Plan) -> Hardware:
    # The launcher exports its choice. Its "no" is what it says when nobody chose, so that means auto.
    launcher = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
    use_cpu = plan.trainer_flags.get("use_cpu", False)
    if plan.hyper.precision == "auto" and launcher in ("fp16", "bf16"):
        return detect("auto" if launcher == "fp16" and detect(use_cpu=use_cpu).device == "cpu" else launcher, use_cpu)
    return detect(plan.hyper.precision, use_cpu)


def training_arguments(plan: Plan, hardware: Hardware, scratch: str) -> TrainingArguments:
    chosen = {
        "output_dir": scratch,
        "save_strategy": "no",
        "remove_unused_columns": False,
        "seed": plan.run.seed,
        "learning_rate": plan.hyper.learning_rate,
        "num_train_epochs": plan.hyper.num_train_epochs,
        "use_cpu": hardware.device == "cpu",
        "fp16": hardware.precision == "fp16",
        "bf16": hardware.precision == "bf16",
    }
    try:
        args = TrainingArguments(**(TRAINER_DEFAULTS | plan.trainer_flags | chosen))
    except ValueError as error:
        raise UserError(f"Trainer refuses these flags ({brief(error)}).") from error
    args.mixed_precision = hardware.precision.replace("fp32", "no")  # the flags cannot turn the launcher's choice off
    args._n_gpu = min(args.n_gpu, 1)  # DataParallel would multiply the batch by the number of visible GPUs
    return args


def train(plan: Plan, bench: Workbench, hardware: Hardware, log: Log, last_use: bool) -> Outcome:
    started = time.perf_counter()
    corpus = plan.corpus
    stages = [bench.encode(stage) for stage in plan.stages]
    validation, test = bench.encode(corpus.validation), bench.encode(corpus.test)
    if cut := sum(row["cut"] for rows in (stages[-1], validation, test) for row in rows):
        log(f"{cut:,} rows fill all {bench.encode.max_length} tokens that the model reads; any rest is not seen.")
    model = bench.new_model(plan.run.seed, last_use)
    is_fast = not plan.hyper.plain and fast.applies(model.config, plan.trainer_flags)
    if is_fast:
        fast.install(model)

    def report(entry: dict[str, float]) -> None:
        loss = f"training loss {entry['train_loss']:.4f}, " if "train_loss" in entry else ""
        log(f"  epoch {entry['epoch']:.3g}: {loss}validation macro-F1 {entry['validation_macro_f1']:.4f}")

    steps: list[StopAtBest] = []
    with tempfile.TemporaryDirectory() as scratch:
        for rows in stages:
            log(f"Step {len(steps) + 1} of {len(stages)}: {len(rows):,} rows, {'fast' if is_fast else 'plain'} path")
            steps.append(StopAtBest(plan.hyper.patience, [row["label"] for row in rows], report))
            args = training_arguments(plan, hardware, scratch)
            logits = _step(
                model, args, is_fast, corpus.positive, steps[-1], rows, validation, test * (rows is stages[-1])
            )

    labels, predictions = np.array([row["label"] for row in test]), logits.argmax(-1)
    problems = {
        "loss not finite": not (all(step.finite for step in steps) and np.isfinite(logits).all()),
        "predicts one class": len(set(predictions.tolist())) == 1,
    }
    results: dict[str, Any] = {
        f"test_{name}": value for name, value in metrics.scores(labels, predictions, corpus.positive).items()
    }
    results |= {
        "train_rows": sum(map(len, stages)),
        "original_rows": plan.original_rows,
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
            args=args,
            train_dataset=rows,
            eval_dataset=validation,
            callbacks=[stopping],
            compute_metrics=lambda output: metrics.scores(output.label_ids, output.predictions.argmax(-1), positive),
        )
        with progress("Training, at the longest", 1) as advance:
            trainer.add_callback(_Progress(advance))
            trainer.train()
        logits = trainer.logits(test) if test else np.empty(0)
    # Without this the next step would inherit the autocast wrapper and, being "prepared", get no DDP wrapper.
    trainer.accelerator.unwrap_model(trainer.model_wrapped, keep_fp32_wrapper=False)
    model._is_accelerate_prepared = False
    trainer.optimizer = trainer.lr_scheduler = trainer.callback_handler = trainer.model_wrapped = None
    trainer.accelerator.free_memory()
    return logits
