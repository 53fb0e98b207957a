"""Carry out a planned run, unless it is finished, and store it."""

__lazy_modules__ = ["accelerate", "accelerate.utils", "augcheck.nn.hardware"]

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from augcheck.errors import require
from augcheck.evaluation.scores import scores
from augcheck.io import store
from augcheck.learners import saved
from augcheck.learners.build import build_learner
from augcheck.learners.finetune import tracking
from augcheck.learners.interface import MODEL_KIND, Context, Fitted, Learner, TrainingRows
from augcheck.learners.spec import LearnerSpec
from augcheck.nn.hardware import choose_hardware, release_memory
from augcheck.runs import selection
from augcheck.runs.plan import KIND, RESULTS, RunPlan


class Runner:
    """With `keep_loaded`, learners stay in memory from run to run, until `unload` or a run of another learner."""

    def __init__(self, log: Callable[[str], None], keep_loaded: bool = False) -> None:
        self._log, self._keep_loaded = log, keep_loaded
        self._learners: dict[str, Learner] = {}

    def unload(self) -> None:
        self._keep_only([])

    def _keep_only(self, keys: Sequence[str]) -> None:
        self._learners = {key: learner for key, learner in self._learners.items() if key in keys}
        release_memory()

    def run(self, plan: RunPlan, save_model: bool = False) -> dict[str, Any]:
        """The run's results. Of several processes, only the first stores and returns them."""
        require(not save_model or len(plan.splits) == 1, "--save_model keeps one model, so it cannot go with --folds.")
        folder, is_first = plan.folder, os.environ.get("RANK", "0") == "0"
        with store.locked(folder) if is_first else nullcontext():
            is_finished = store.find(folder, KIND) is not None and (not save_model or (folder / "model").is_dir())
            if _as_first_process_sees(is_finished, plan.learner):
                self._log("This run is already finished.")
            else:
                started = time.perf_counter()
                trained = self.train(plan)
                if is_first:
                    _store(plan, trained, time.perf_counter() - started, save_model)
            return json.loads((folder / RESULTS).read_bytes()) if is_first else {}

    def train(self, plan: RunPlan) -> list[tuple[TrainingRows, Fitted]]:
        """Fit a classifier on each split. Only the last can still be saved."""
        recipe = plan.source.recipe if plan.source else {}
        unlabelled = plan.source.unlabelled if plan.source else []
        used = {row for split in plan.splits for row in (*split.train, *split.test)}
        originals = sorted(used, key=lambda row: (row.text, row.first or "", row.source_index))
        offered = list(dict.fromkeys(copy for copies in plan.copies for copy in copies))
        batches = [originals, offered, unlabelled]
        specs = [plan.learner, plan.learner.judge()] if unlabelled or recipe.get("filter") else [plan.learner]
        learners = self._load(specs, plan)
        for learner in dict.fromkeys(learners):
            learner.begin_run(plan.folder.name, batches)

        trained = []
        for number, (split, copies) in enumerate(zip(plan.splits, plan.copies, strict=True)):
            if len(plan.splits) > 1:
                self._log(f"Fold {number + 1} of {len(plan.splits)}: {len(split.train):,} rows")
            judge = partial(selection.probabilities, learners[-1], split.train)
            if unlabelled:
                copies = selection.pseudo_labelled(unlabelled, split.train, judge)
            safe = selection.without_held_out_texts(copies, split.train, [*split.validation, *split.test])
            leaking = len(copies) - len(safe)
            if recipe.get("filter"):
                safe = selection.filtered(safe, judge)
            if recipe.get("balance"):
                safe = selection.balanced(safe, split.train, plan.seed)
            rows = TrainingRows(split.train, safe, plan.strategy, split.validation)
            fitted = learners[0].fit(rows, (plan.seed + 1_000_003 * number) % 2**32, split.test)
            fitted.facts["copies_equal_to_held_out"] = leaking
            if number < len(plan.splits) - 1:
                fitted.save = _no_longer_kept  # or each fold's model would stay in memory
            trained.append((rows, fitted))
        return trained

    def _load(self, specs: Sequence[LearnerSpec], plan: RunPlan) -> list[Learner]:
        keys = [store.fingerprint([plan.corpus.fingerprint, str(plan.results_dir), repr(spec)]) for spec in specs]
        needs_new_model = any(spec.models and key not in self._learners for key, spec in zip(keys, specs, strict=True))
        if needs_new_model and self._learners:  # one pretrained learner in memory at a time
            self._keep_only(keys)
        context = Context(plan.corpus, plan.results_dir, self._log, not self._keep_loaded and len(plan.splits) == 1)
        learners = {key: self._learners.get(key) for key in keys}
        for key, spec in zip(keys, specs, strict=True):
            learners[key] = learners[key] or build_learner(spec, context)
        loaded = {key: learner for key, learner in learners.items() if learner}
        if self._keep_loaded:
            self._learners |= loaded
        return [loaded[key] for key in keys]


def _no_longer_kept(folder: Path) -> None:
    raise RuntimeError("Only the last split's model can be saved.")


def _as_first_process_sees(is_finished: bool, learner: LearnerSpec) -> bool:
    """All processes must agree, though only the first holds the lock."""
    if os.environ.get("WORLD_SIZE", "1") == "1":
        return is_finished
    require(learner.stops_early, "Only --stopping patience runs on several processes. Launch this run on one.")
    hardware = choose_hardware(learner.hyper.precision, learner.trainer_flags.get("use_cpu", False))
    PartialState(cpu=hardware.device == "cpu")
    return bool(broadcast_object_list([is_finished])[0])


def _store(plan: RunPlan, trained: list[tuple[TrainingRows, Fitted]], seconds: float, save_model: bool) -> None:
    logits = np.concatenate([fitted.logits for _, fitted in trained]).astype(np.float32)
    predictions = pa.table(
        {
            "source_index": [row.source_index for split in plan.splits for row in split.test],
            "label": [row.label for split in plan.splits for row in split.test],
            "prediction": logits.argmax(-1),
            "logits": pa.array(logits.tolist(), pa.list_(pa.float32())),
            "fold": [number for number, split in enumerate(plan.splits) for _ in split.test],
            "group": [group for split in plan.splits for group in split.test_groups],
        }
    ).sort_by("source_index")
    results = _results(plan, trained, predictions) | {"seconds": round(seconds, 2)}
    info = {"positive": plan.corpus.target.positive, "labels": plan.corpus.target.names}
    with store.writing(plan.folder, KIND, plan.settings, info) as draft:
        store.write_table(predictions, draft)
        store.write_json(draft / RESULTS, results)
        if save_model:
            with store.writing(draft / "model", MODEL_KIND, plan.settings, saved.describe(plan.corpus)) as model:
                trained[-1][1].save(model)
    if not plan.learner.stops_early:  # Trainer has told the trackers itself
        test_scores = {name: results[name] for name in ("test_f1", "test_macro_f1", "test_accuracy")}
        report_to = plan.learner.trainer_flags.get("report_to")
        tracking.log_scores(report_to, plan.results_dir / "logs", plan.folder.name, test_scores)


def _results(plan: RunPlan, trained: list[tuple[TrainingRows, Fitted]], predictions: pa.Table) -> dict[str, Any]:
    """F1 is scored over all the folds' predictions together. Counts of training rows are those of one fold."""
    facts = [fitted.facts for _, fitted in trained]
    flags = dict.fromkeys(flag for own in facts for flag in own.get("flags", []))
    if any(len(set(fitted.logits.argmax(-1))) == 1 and len(fitted.logits) >= 10 for _, fitted in trained):
        flags["predicts one class"] = None
    labels, predicted = predictions["label"].to_numpy(), predictions["prediction"].to_numpy()
    rows = trained[0][0]
    results = facts[0] | {
        f"test_{name}": value for name, value in scores(labels, predicted, plan.corpus.target.positive).items()
    }
    results |= {
        "test_rows": len(labels),
        "original_rows": len(rows.originals),
        "train_rows": len(rows.originals) + len(rows.copies),
        "copies_equal_to_held_out": sum(own["copies_equal_to_held_out"] for own in facts),
        "flags": list(flags),
    }
    if len(facts) > 1:
        results["folds"] = facts
    return results
