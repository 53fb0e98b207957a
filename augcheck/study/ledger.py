"""The runs of a study that are finished, each read from disk once, and the report's evidence from them."""

from collections.abc import Iterable
from dataclasses import replace

import pandas  # noqa: F401  # pyarrow would import it at the first result, and swallow a Ctrl-C meanwhile

from augcheck.arms.arm import BASELINE_ARM
from augcheck.evaluation.evidence import Commitment, Evidence, Run
from augcheck.io import store
from augcheck.runs import plan, stored
from augcheck.study.design import RunKey
from augcheck.study.jobs import Errors, RunsJob
from augcheck.study.plan import Study


class Ledger:
    def __init__(self, study: Study) -> None:
        self._study = study
        self.results: dict[RunKey, Run | None] = {}  # None for a run that failed in this command
        self.errors: Errors = {}
        self._stored: dict[RunKey, stored.StoredRun] = {}
        self._remade: set[tuple[str, str, int]] = set()
        self._broken_methods: set[tuple[str, str]] = set()

    def jobs_for(self, keys: Iterable[RunKey]) -> list[RunsJob]:
        """Take in those of these runs that are on disk, and return the jobs for the others."""
        grouped: dict[object, list[RunKey]] = {}
        for key in keys:
            if (key.task, key.arm.method) in self._broken_methods:
                self.results.setdefault(key, None)
            if key not in self.results and (self._must_remake(key) or not self._take_in(key)):
                # The cheap learners share a job with the method's rows. A fine-tuned run is long enough for its own.
                is_cheap = self._study.workspaces[key.task].learners[key.model].is_convex
                has_own_job = key.arm == BASELINE_ARM or not (is_cheap or self._needs_rows(key))
                grouped.setdefault(key if has_own_job else self._set_of(key), []).append(key)
        return [
            RunsJob(self._study.workspaces[own[0].task], own, self._must_remake(own[0])) for own in grouped.values()
        ]

    def record(self, job: RunsJob, errors: Errors) -> None:
        self.errors |= errors
        self._remade.add(self._set_of(job.keys[0]))
        if job.name in errors and job.keys[0].arm != BASELINE_ARM and self._needs_rows(job.keys[0]):
            self._broken_methods.add((job.keys[0].task, job.method))
        for key in job.keys:
            if not self._take_in(key):
                self.results[key] = None

    def _set_of(self, key: RunKey) -> tuple[str, str, int]:
        return key.task, key.arm.method, self._study.workspaces[key.task].draw(key.arm.method, key.seed)

    def _must_remake(self, key: RunKey) -> bool:
        has_set = key.arm.method in self._study.workspaces[key.task].methods
        return self._study.settings.study.overwrite and has_set and self._set_of(key) not in self._remade

    def _needs_rows(self, key: RunKey) -> bool:
        workspace, (_, method, draw) = self._study.workspaces[key.task], self._set_of(key)
        return self._must_remake(key) or bool(workspace.rows_missing(method, draw, workspace.rows_to_augment([key])))

    def _take_in(self, key: RunKey) -> bool:
        if self._needs_rows(key):
            return False
        folder = self._study.workspaces[key.task].plan(key).folder
        if store.find(folder, plan.KIND) is None:
            return False
        found = stored.read_run(folder)
        self._stored[key] = replace(found, run=replace(found.run, model=key.model))  # as the flag spells it
        self.results[key] = self._stored[key].run
        return True

    def runs(self) -> list[Run]:
        """Without those that are only points of the learning curve."""
        return [entry.run for key, entry in self._stored.items() if key.fraction in self._study.design.fractions]

    def evidence(self, is_finished: bool, command: str) -> Evidence:
        """Of the study's design only. Whatever else is on disk is counted, and stays out."""
        design, workspaces = self._study.design, self._study.workspaces
        results_dir = next(iter(workspaces.values())).results_dir
        ordered = sorted(self._stored.items(), key=lambda item: item[0])
        evidence = stored.as_evidence(
            [entry for key, entry in ordered if key.fraction in design.fractions], results_dir
        )
        evidence.curve_runs = [entry.run for key, entry in ordered if key.fraction not in design.fractions]
        arms = {entrant.model: entrant.arms for entrant in design.entrants}
        is_race = design.seeds is None
        evidence.commitment = Commitment(arms, len(design.tried()), design.min_gain, is_race, is_finished, command)
        for task, workspace in workspaces.items():
            rows = workspace.corpus.test or workspace.corpus.train
            evidence.texts[task] = {row.source_index: " | ".join(filter(None, [row.first, row.text])) for row in rows}
        evidence.notes += [f"Failed: {name}: {error}" for name, error in self.errors.items()]
        ours = {entry.folder for entry in self._stored.values()}
        if others := [folder for folder in store.children(results_dir / "runs") if folder not in ours]:
            evidence.notes.append(
                f"Runs on disk that are no part of this report: {len(others):,}, such as {others[0].name}. "
                f"run_correlate.py --results_dir {results_dir} reports every run."
            )
        return evidence
