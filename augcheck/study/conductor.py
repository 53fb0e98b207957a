"""Run a study's rounds while there is time, and leave a report and a model."""

import math
import shlex
import time
from pathlib import Path

from augcheck.arms.arm import BASELINE_ARM
from augcheck.evaluation.verdicts import ask
from augcheck.report import analysis, output, terminal
from augcheck.runs import failures
from augcheck.study import scheduler
from augcheck.study.budget import Budget
from augcheck.study.jobs import BestJob, Job, RunsJob, StrengthJob
from augcheck.study.ledger import Ledger
from augcheck.study.local import LocalExecutor
from augcheck.study.plan import Study
from augcheck.study.result import StudyResult
from augcheck.study.slurm import SlurmExecutor
from augcheck.terminal.console import progress, say

_SECONDS_BETWEEN_REPORTS = 60


class Conductor:
    def __init__(self, study: Study, ledger: Ledger, executor: LocalExecutor | SlurmExecutor, command: str) -> None:
        self.study, self.ledger, self.executor, self.command = study, ledger, executor, command
        self.budget = Budget(study)
        self.result = StudyResult(failures=ledger.errors)
        self._last_report = time.monotonic()

    def run(self) -> StudyResult:
        is_finished = self._run_rounds()
        if self.command and (minutes := self.budget.minutes_to_go_on()):
            self.command += f" --time_budget {minutes}"
        if self.ledger.runs():
            for job, errors, _ in self.executor(self._closing_jobs(), lambda job: True):
                self.ledger.errors |= errors
                if isinstance(job, BestJob) and not errors:
                    self.result.models[job.workspace.corpus.name] = job.workspace.best_dir / "model"
            self._report(is_finished)
        failures.record(Path(self.study.settings.study.output_dir) / "results", self.ledger.errors)
        self._show(is_finished)
        return self.result

    def _run_rounds(self) -> bool:
        """Returns whether all are done. The first comparison is made whatever the budget."""
        is_race = self.study.design.seeds is None
        for number, keys in enumerate(scheduler.rounds(self.study.design, self.ledger.results)):
            jobs = self.ledger.jobs_for(keys)
            self.budget.reserve_for(self._closing_jobs() if self.ledger.runs() else [])

            def may_start(job: Job, is_first: bool = number == 0) -> bool:
                assert isinstance(job, RunsJob)
                return (is_first and (is_race or job.keys[0].seed == 1)) or self.budget.allows(job)

            with progress(f"Round {number + 1}" if is_race else "Runs", len(jobs)) as advance:
                for job, errors, seconds in self.executor(jobs, may_start):
                    assert isinstance(job, RunsJob)
                    self.budget.record(job, seconds)
                    self.ledger.record(job, errors)
                    for name, error in errors.items():
                        say(f"Failed: {name}: {error}")
                    advance(1)
                    if time.monotonic() - self._last_report > _SECONDS_BETWEEN_REPORTS and self.ledger.runs():
                        self._report_so_far()
            if any(key not in self.ledger.results for key in keys):
                return False
        return True

    def _closing_jobs(self) -> list[Job]:
        """Each task's recommended model, by its answer at the largest fraction, and the strength of its sets."""
        runs, jobs = self.ledger.runs(), list[Job]()
        by_task = {question.task: question for question in ask(runs, len(self.study.design.tried()))}
        for task, question in by_task.items():
            workspace, leader = self.study.workspaces[task], question.leader()
            if leader.baseline:
                winner = leader.winner()
                jobs.append(BestJob(workspace, leader.model, winner.arm if winner else BASELINE_ARM))
            ran = {run.arm.method for run in runs if run.task == task and run.seed == 1}
            if methods := [method for method in workspace.methods if method in ran]:
                jobs.append(StrengthJob(workspace, methods))
        return jobs

    def _report(self, is_finished: bool) -> None:
        args = self.study.settings.study
        self.result.report = analysis.analyse(self.ledger.evidence(is_finished, self.command))
        self.result.page = output.write(self.result.report, Path(args.output_dir) / "report", args.latex, args.pdf)

    def _report_so_far(self) -> None:
        self._report(is_finished=False)
        self._last_report = time.monotonic()
        assert self.result.report is not None
        minutes, seconds = divmod(math.floor(self.budget.spent), 60)
        answer = self.result.report.answers[0]
        say(f"{minutes}:{seconds:02} So far, on {answer.comparison.model}: {answer.headline}")

    def _show(self, is_finished: bool) -> None:
        if self.result.report is None:
            return
        terminal.show_answers(self.result.report)
        say("")
        if minutes := self.budget.minutes_to_go_on():
            say(f"The time is up, and the next runs are long. To go on, add --time_budget {minutes} or more.")
        elif not is_finished:
            say("The time is up. The same command goes on from here and sharpens the answer.")
        say(f"Report: {self.result.page}")
        for folder in self.result.models.values():
            model = shlex.quote(str(folder))
            say(f"To label new texts: augcheck predict --model {model} --input_file F --output_file G")
