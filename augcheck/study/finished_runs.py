"""The runs of a study that are finished, each read from disk once, and the report's evidence from them."""

from collections.abc import Iterable
from dataclasses import replace

import pandas  # noqa: F401  # pyarrow would import it at the first result, and swallow a Ctrl-C meanwhile

from augcheck.arms.arm import BASELINE_ARM
from augcheck.evaluation.runs import Evidence, Run
from augcheck.io import store
from augcheck.runs import plan, stored
from augcheck.study.jobs import Errors, RunsJob
from augcheck.study.plan import Study
from augcheck.study.scheduler import RunKey


class FinishedRuns:
    def __init__(self, study: Study) -> None:
        self._study = study
        self.results: dict[RunKey, Run | None] = {}  # None for a run that failed in this command
        self.errors: Errors = {}
        self._stored: dict[RunKey, stored.StoredRun] = {}
        self._broken_methods: set[tuple[str, str]] = set()

    def jobs_for(self, keys: Iterable[RunKey]) -> list[RunsJob]:
        """Take in those of these runs that are on disk, and return the jobs for the others."""
        grouped: dict[object, list[RunKey]] = {}
        for key in keys:
            if (key.task, key.arm.method) in self._broken_methods:
                self.results.setdefault(key, None)
            if key not in self.results and not self._take_in(key):
                grouped.setdefault(self._job_of(key), []).append(key)
        return [RunsJob(self._study.tasks[own[0].task], own) for own in grouped.values()]

    def _job_of(self, key: RunKey) -> object:
        """Frozen learners share a job with their method's rows, or with their encoder. A fine-tuned run is long."""
        task = self._study.tasks[key.task]
        learner = task.learners[key.model]
        if learner.is_fine_tuned and not self._needs_rows(key):
            return key
        if key.arm == BASELINE_ARM:
            return key.task, learner.models
        return key.task, key.arm.method, task.draw(key.arm.method, key.seed)

    def record(self, job: RunsJob, errors: Errors) -> None:
        self.errors |= errors
        if job.name in errors and self._needs_rows(job.keys[0]):
            self._broken_methods.add((job.keys[0].task, job.method))
        for key in job.keys:
            if not self._take_in(key):
                self.results[key] = None

    def _needs_rows(self, key: RunKey) -> bool:
        task, method = self._study.tasks[key.task], key.arm.method
        if method not in task.methods:
            return False
        return bool(task.rows_missing(method, task.draw(method, key.seed), task.rows_to_augment([key])))

    def _take_in(self, key: RunKey) -> bool:
        if self._needs_rows(key):
            return False
        folder = self._study.tasks[key.task].plan(key).folder
        if store.find(folder, plan.KIND) is None:
            return False
        found = stored.read_run(folder)
        self._stored[key] = replace(found, run=replace(found.run, model=key.model))  # as the flag spells it
        self.results[key] = self._stored[key].run
        return True

    def evidence(self) -> Evidence:
        """Of the study's design only. Whatever else is on disk is counted, and stays out."""
        results_dir, fractions = next(iter(self._study.tasks.values())).results_dir, self._study.design.fractions
        ordered = sorted(self._stored.items(), key=lambda item: item[0])
        compared = [entry for key, entry in ordered if key.fraction in fractions and not key.without_test_file]
        evidence = stored.as_evidence(compared, results_dir)
        evidence.curve_runs = [entry.run for key, entry in ordered if key.fraction not in fractions]
        evidence.fold_runs = [entry.run for key, entry in ordered if key.without_test_file]
        evidence.notes += [f"Failed: {name}: {error}" for name, error in self.errors.items()]
        ours = {entry.folder for entry in self._stored.values()}
        if others := [folder for folder in store.children(results_dir / "runs") if folder not in ours]:
            evidence.notes.append(
                f"Runs on disk that are no part of this report: {len(others):,}, such as {others[0].name}. "
                f"run_correlate.py --results_dir {results_dir} reports every run."
            )
        return evidence
