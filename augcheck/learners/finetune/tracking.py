"""Experiment trackers, such as TensorBoard, by their names in Trainer's `--report_to`."""

__lazy_modules__ = ["transformers", "transformers.integrations"]

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import PreTrainedConfig, PreTrainedModel, TrainerControl, TrainerState, TrainingArguments
from transformers.integrations import INTEGRATION_TO_CALLBACK, TensorBoardCallback, get_available_reporting_integrations

from augcheck.errors import UserError, brief, unknown

ReportTo = str | Sequence[str] | None


def tracker_names(report_to: ReportTo) -> list[str]:
    names = [report_to] if isinstance(report_to, str) else list(report_to or [])
    if "all" in names:
        return get_available_reporting_integrations()
    return [name for name in names if name != "none"]


def require_trackers(report_to: ReportTo) -> None:
    """Refuse a tracker that is unknown or not installed. Without trackers this imports nothing."""
    for name in tracker_names(report_to):
        if name not in INTEGRATION_TO_CALLBACK:
            raise unknown("--report_to tracker", name, INTEGRATION_TO_CALLBACK)
        if name not in get_available_reporting_integrations():
            try:
                INTEGRATION_TO_CALLBACK[name]()  # its own complaint names the package to install
            except (ImportError, RuntimeError) as error:
                raise UserError(f"--report_to {name} needs a package that is missing ({brief(error)})") from error


def callbacks(report_to: ReportTo, folder: Path) -> list[Any]:
    """Return the trackers' Trainer callbacks. TensorBoard writes into `folder` unless its own variable says where."""
    if not tracker_names(report_to):
        return []
    made = [INTEGRATION_TO_CALLBACK[name]() for name in tracker_names(report_to)]
    for callback in made:
        if isinstance(callback, TensorBoardCallback):
            callback.logging_dir = str(Path(callback.logging_dir, folder.name) if callback.logging_dir else folder)
    return made


def log_scores(report_to: ReportTo, log_dir: Path, run_name: str, scores: dict[str, float]) -> None:
    """Add a run's test scores, and end it. A score named `test_f1` appears as `test/f1`."""
    if not tracker_names(report_to):
        return
    folder = log_dir / run_name
    folder.mkdir(parents=True, exist_ok=True)
    event = TrainingArguments(str(folder), run_name=run_name, use_cpu=True), TrainerState(), TrainerControl()
    model = PreTrainedModel(PreTrainedConfig())  # an empty one: trackers record a model's configuration
    for callback in callbacks(report_to, folder):
        callback.on_train_begin(*event, model=model)
        callback.on_log(*event, logs=dict(scores), model=model)
        callback.on_train_end(*event, model=model)
    end_run(report_to)


def end_run(report_to: ReportTo) -> None:
    """Close the run of a tracker that would otherwise add the next run in this process to it."""
    if "wandb" in tracker_names(report_to):
        sys.modules["wandb"].finish()  # optional, and imported by its callback
