"""Run a study's rounds while there is time, and leave a report and a model."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from augcheck.arms.arm import BASELINE_ARM
from augcheck.errors import require
from augcheck.evaluation.decision import Decision
from augcheck.evaluation.runs import Evidence
from augcheck.report import analysis, output, terminal
from augcheck.report.card import write_card
from augcheck.report.steps import Continuation
from augcheck.report.wording import counted
from augcheck.runs import failures
from augcheck.runs.stored_best import LABEL_NEXT, BestFacts, read_best
from augcheck.serving import hub
from augcheck.study import best, scheduler
from augcheck.study.budget import Budget
from augcheck.study.choices import choices
from augcheck.study.costs import job_work
from augcheck.study.finished_runs import FinishedRuns
from augcheck.study.jobs import BestJob, Job, MayStart, RunsJob, StrengthJob
from augcheck.study.local import LocalExecutor
from augcheck.study.plan import Study
from augcheck.study.result import StudyResult
from augcheck.study.slurm import SlurmExecutor
from augcheck.terminal.console import progress, say

_SECONDS_BETWEEN_REPORTS = 60


class Execution:
    def __init__(self, study: Study, executor: LocalExecutor | SlurmExecutor, command: str) -> None:
        self.study, self.executor, self.command = study, executor, command
        self.finished, self.budget = FinishedRuns(study), Budget(study)
        self.result = StudyResult(failures=self.finished.errors)
        self._last_report = time.monotonic()
        self._closed: dict[str, Job] = {}  # by its name, the last of each closing job that has run

    def run(self) -> StudyResult:
        is_finished = self._run_rounds()
        if self.command and (minutes := self.budget.minutes_to_go_on()):
            self.command += f" --time_budget {minutes}"
        if any(self.finished.results.values()):
            self.budget.reserve_for([])
            closing: list[Job] = [*self._model_jobs(), *self._strength_jobs()]
            self._run_jobs("The model", closing, lambda job: isinstance(job, BestJob) or self.budget.allows(job))
            self._withdraw_models_that_did_not_learn()
            self._report(is_finished)
        failures.record(Path(self.study.settings.study.output_dir) / "results", self.finished.errors)
        self._show(is_finished)
        self._publish()
        return self.result

    def _run_rounds(self) -> bool:
        """Returns whether all are done."""
        design, results = self.study.design, self.finished.results
        for number, keys in enumerate(scheduler.rounds(design, results), 1):
            models, strengths = self._model_jobs(), self._strength_jobs()
            self.budget.reserve_for([*models, *strengths])
            jobs = list[Job](self._in_order(self.finished.jobs_for(keys)))

            def may_start(job: Job, is_first: bool = number == 1) -> bool:
                return (is_first and self.study.is_least_work(job)) or self.budget.allows(job)

            if jobs and design.is_blend:
                # There is a model to use while the arms are tried, and a worker that would wait scores the strength.
                jobs = [*models, *jobs, *(job for job in strengths if job.methods == [*job.task.methods])]
            self._run_jobs(f"Round {number}" if design.is_race else "Runs", jobs, may_start)
            if any(key not in results for key in keys):
                self._try_methods_on_the_only_learner()
                return False
        return True

    def _in_order(self, jobs: list[RunsJob]) -> list[RunsJob]:
        """A race starts its slow methods first. If not all will fit, the quickest follow the baselines instead."""
        if not (self.study.design.is_race and self.budget.is_far_too_short_for(jobs)):
            return jobs
        return sorted(jobs, key=lambda job: 0 if job.keys[0].arm == BASELINE_ARM else job_work(job))

    def _try_methods_on_the_only_learner(self) -> None:
        """If there was time for one learner only, what is left may do for the quicker methods on it."""
        models = {key.model for key in self.finished.results}
        keys = [key for key in scheduler.likely_runs(self.study.design) if key.model in models]
        if len(models) == 1 and (jobs := self.finished.jobs_for(keys)):
            self._run_jobs("Runs", [*self._model_jobs(), *sorted(jobs, key=job_work)], self.budget.allows)

    def _run_jobs(self, title: str, jobs: Sequence[Job], may_start: MayStart) -> None:
        with progress(title, len(jobs)) as advance:
            for job, errors, seconds in self.executor(jobs, may_start):
                self.budget.record(job, seconds)
                if isinstance(job, RunsJob):
                    self.finished.record(job, errors)
                else:
                    self._record_closing(job, errors)
                for name, error in errors.items():
                    say(f"Failed: {name}: {error}")
                advance(1)
                is_due = time.monotonic() - self._last_report > _SECONDS_BETWEEN_REPORTS
                if is_due and isinstance(job, RunsJob) and any(self.finished.results.values()):
                    self._report_so_far()

    def _record_closing(self, job: BestJob | StrengthJob, errors: dict[str, str]) -> None:
        self._closed[job.name] = job
        self.finished.errors.pop(job.name, None)
        self.finished.errors |= errors
        if isinstance(job, BestJob) and not errors:
            name, folder = job.task.corpus.name, job.task.best_dir / "model"
            if name not in self.result.models and self.study.design.is_blend:
                say(f"{self._clock()} A first classifier is in {folder}")
            self.result.models[name] = folder

    def _decisions(self) -> dict[str, Decision]:
        """Each task's, at its largest fraction."""
        return {own.task: own for own in scheduler.decisions(self.study.design, self.finished.results)}

    def _model_jobs(self) -> list[BestJob]:
        """For each task's recommended model, unless that is the one on disk."""
        learned = [decision for decision in self._decisions().values() if decision.has_classifier]
        jobs = [BestJob(self.study.tasks[decision.task], best.Recipe.of(decision)) for decision in learned]
        return [job for job in jobs if job != self._closed.get(job.name)]

    def _strength_jobs(self) -> list[StrengthJob]:
        """For the sets of each task's methods that have run, unless they are scored."""
        ran = {(key.task, key.arm.method) for key, run in self.finished.results.items() if run and key.seed == 1}
        tasks = self.study.tasks.items()
        jobs = [StrengthJob(task, [own for own in task.methods if (name, own) in ran]) for name, task in tasks]
        return [job for job in jobs if job.methods and job != self._closed.get(job.name)]

    def _withdraw_models_that_did_not_learn(self) -> None:
        for name, decision in self._decisions().items():
            if not decision.has_classifier:
                best.withdraw(
                    self.study.tasks[name].best_dir, "No classifier learned this task. See the study's report."
                )
                self.result.models.pop(name, None)

    def _clock(self) -> str:
        return "{}:{:02}".format(*divmod(math.floor(self.budget.spent), 60))

    def _report(self, is_finished: bool) -> None:
        args, continuation = self.study.settings.study, Continuation(is_finished, self.command, self.result.models)
        evidence, tasks = self.finished.evidence(), self.study.tasks
        facts = self._best_facts(evidence)
        ranked = next((tasks[name].best_dir / LABEL_NEXT for name, own in facts.items() if own.label_next), None)
        report = self.result.report = analysis.analyse(evidence, self.study.design, continuation, facts)
        self.result.page = output.write(report, Path(args.output_dir) / "report", args.latex, args.pdf, ranked)

    def _has_model_of(self, decision: Decision) -> bool:
        """Whether the model on disk is the one that the decision recommends."""
        if not decision.has_classifier:
            return False
        job = BestJob(self.study.tasks[decision.task], best.Recipe.of(decision))
        return job == self._closed.get(job.name) and job.name not in self.finished.errors

    def _best_facts(self, evidence: Evidence) -> dict[str, BestFacts]:
        """Of each task whose model on disk is the one that its answer recommends."""
        found, design = {}, self.study.design
        for name, decision in self._decisions().items():
            task = self.study.tasks[name]
            if self._has_model_of(decision) and (facts := read_best(task.best_dir)):
                offered = choices(task, decision, design, evidence, facts.costs) if decision.blend else []
                found[name] = replace(facts, choices=offered)
        return found

    def _publish(self) -> None:
        """Give each recommended model its card, and push it if that was asked for."""
        args, decisions = self.study.settings.study, self._decisions() if self.result.report else {}
        current = [name for name, decision in decisions.items() if self._has_model_of(decision)]
        for name in current:
            write_card(self.result.models[name], decisions[name], self.study.tasks[name].corpus, args.hub_model_id)
        if args.hub_model_id:
            require(current, f"Nothing was pushed to {args.hub_model_id}, because the study has no classifier.")
            hub.push(self.result.models[current[0]], args.hub_model_id, args.public)
            say(f"Pushed to {args.hub_model_id}, which is {'public' if args.public else 'private'}.")

    def _report_so_far(self) -> None:
        self._report(is_finished=False)
        self._last_report = time.monotonic()
        assert self.result.report is not None
        answer = self.result.report.answers[0]
        say(f"{self._clock()} So far, on {counted(len(answer.decision.covered), 'method')}: {answer.headline}")

    def _show(self, is_finished: bool) -> None:
        if self.result.report is None:
            return
        terminal.show_answers(self.result.report)
        say("")
        if not is_finished:
            say("The rest of the study does not fit --time_budget.")
        say(f"Report: {self.result.page}")
