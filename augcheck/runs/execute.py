"""Carry out a planned run, unless it is finished."""

__lazy_modules__ = ["accelerate", "accelerate.utils", "augcheck.nn.hardware"]

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any

from accelerate import PartialState
from accelerate.utils import broadcast_object_list

from augcheck.data.corpus import Example
from augcheck.errors import require
from augcheck.io import store
from augcheck.learners.build import build_learner
from augcheck.learners.classifier import Classifier
from augcheck.learners.learner import Context, Learner, TrainingRows, texts_of
from augcheck.learners.spec import LearnerSpec
from augcheck.nn.hardware import release_memory
from augcheck.runs import recording, selection
from augcheck.runs.plan import KIND, RESULTS, RunPlan


class Runner:
    """With `keep_loaded`, learners stay in memory from run to run: the frozen ones together, or one fine-tuned one."""

    def __init__(self, log: Callable[[str], None], keep_loaded: bool = False) -> None:
        self._log, self._keep_loaded = log, keep_loaded
        self._learners: dict[str, tuple[LearnerSpec, Learner]] = {}

    def unload(self) -> None:
        self._learners = {}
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
                started, folds, kept = time.perf_counter(), [], None
                for split, (rows, classifier) in zip(plan.splits, self.train(plan), strict=True):
                    folds.append(recording.score_fold(classifier, rows, split))
                    kept = classifier if save_model else None
                    del classifier  # or it would stay in memory while the next is trained
                if is_first:
                    recording.store_run(plan, folds, time.perf_counter() - started, kept)
            return json.loads((folder / RESULTS).read_bytes()) if is_first else {}

    def train(self, plan: RunPlan, also: Sequence[Example] = ()) -> Iterator[tuple[TrainingRows, Classifier]]:
        """Fit a classifier on each split in turn. It will `also` be asked about these texts."""
        recipe = plan.source.recipe if plan.source else {}
        unlabelled = plan.source.unlabelled if plan.source else []
        used = {row for split in plan.splits for row in (*split.train, *split.test)}
        originals = sorted(used, key=lambda row: (row.text, row.first or "", row.source_index))
        offered = list(dict.fromkeys(row for rows in plan.offered for row in rows))
        specs = [plan.learner, plan.learner.judge()] if unlabelled or recipe.get("filter") else [plan.learner]
        learners = self._load(specs, plan)
        for learner in dict.fromkeys(reversed(learners)):
            learner.prepare([texts_of(rows) for rows in (originals, offered, unlabelled or also)])

        for number, (split, added) in enumerate(zip(plan.splits, plan.offered, strict=True)):
            if len(plan.splits) > 1:
                self._log(f"Fold {number + 1} of {len(plan.splits)}: {len(split.train):,} rows")
            judge = selection.judge_of(learners[-1], split.train, plan.corpus.target)
            if unlabelled:
                added = selection.pseudo_labelled(unlabelled, split.train, judge)
            safe = selection.without_held_out_texts(added, split.train, [*split.validation, *split.test])
            chosen = selection.chosen(safe, split.train, judge, recipe, plan.seed)
            rows = TrainingRows.of(split.train, chosen, plan.strategy, split.validation)
            name = plan.folder.name if number == 0 else f"{plan.folder.name}-fold{number + 1}"
            classifier = learners[0].fit(rows, (plan.seed + 1_000_003 * number) % 2**32, name)
            classifier.facts["copies_equal_to_held_out"] = len(added) - len(safe)
            yield rows, classifier
            del classifier

    def _load(self, specs: Sequence[LearnerSpec], plan: RunPlan) -> list[Learner]:
        keys = [store.fingerprint([plan.corpus.fingerprint, str(plan.results_dir), repr(spec)]) for spec in specs]
        others = [spec for key, (spec, _) in self._learners.items() if key not in keys and spec.models]
        is_new = plan.learner.models and keys[0] not in self._learners
        if is_new and others and any(spec.is_fine_tuned for spec in (plan.learner, *others)):
            self.unload()
        context = Context(plan.corpus, plan.results_dir, self._log, not self._keep_loaded and len(plan.splits) == 1)
        loaded = self._learners if self._keep_loaded else {}
        for key, spec in zip(keys, specs, strict=True):
            if key not in loaded:
                loaded[key] = spec, build_learner(spec, context)
        return [loaded[key][1] for key in keys]


def _as_first_process_sees(is_finished: bool, learner: LearnerSpec) -> bool:
    """All processes must agree, though only the first holds the lock."""
    if os.environ.get("WORLD_SIZE", "1") == "1":
        return is_finished
    require(learner.stops_early, "Only --stopping patience runs on several processes. Launch this run on one.")
    PartialState(cpu=learner.hardware().device == "cpu")
    return bool(broadcast_object_list([is_finished])[0])
