"""Carry out a study: say what it is, run its rounds while there is time, and leave a report and a model."""

import html
import math
import shlex
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from augcheck import failures, store
from augcheck.arms import BASELINE_ARM
from augcheck.augment.preview import preview
from augcheck.console import progress, say
from augcheck.errors import require, some
from augcheck.report import analysis, output, terminal
from augcheck.report.verdicts import ask
from augcheck.study import best, describe, scheduler
from augcheck.study.budget import Budget
from augcheck.study.costs import in_words
from augcheck.study.design import FILE, read_design, write_design
from augcheck.study.jobs import BestJob, Job, RunsJob, StrengthJob
from augcheck.study.ledger import Ledger
from augcheck.study.local import LocalExecutor
from augcheck.study.plan import Study
from augcheck.study.slurm import SlurmExecutor

_SECONDS_BETWEEN_REPORTS = 60


@dataclass
class StudyResult:
    report: analysis.Report | None = None  # None after a dry run, or if no run finished
    page: Path | None = None
    models: dict[str, Path] = field(default_factory=dict)  # each task's recommended classifier
    failures: dict[str, str] = field(default_factory=dict)

    def _lines(self) -> list[str]:
        answers = self.report.answers if self.report else []
        lines = [" ".join([answer.headline, answer.classifier, *answer.details]) for answer in answers]
        lines += [f"Failed: {name}: {error}" for name, error in self.failures.items()]
        return [*lines, f"Report: {self.page}"] if self.page else lines or ["Nothing was run."]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return "".join(f"<p>{html.escape(line)}</p>" for line in self._lines())


def carry_out(study: Study, command: str = "") -> StudyResult:
    """`command` is what the report tells the user to run again, if it cannot tell yet."""
    args = study.settings.study
    if args.preview:
        for workspace in study.workspaces.values():
            for name in workspace.methods:
                preview(workspace.corpus, workspace.augmenter(name), args.preview)
        return StudyResult()
    if args.dry_run:  # whatever the folder holds, since nothing in it is touched
        unchecked = replace(args, overwrite=True)
        for workspace in study.workspaces.values():
            workspace.settings = replace(workspace.settings, study=unchecked)
        describe.precheck(study)
        say("\n".join([*describe.describe(study), _work_ahead(study, Ledger(study))]))
        return StudyResult()

    _check_folder(study)
    describe.precheck(study)
    executor = _executor(study)
    ledger = Ledger(study)
    say("\n".join([*describe.describe(study), _work_ahead(study, ledger)]))
    describe.download(study)
    _commit_to_design(study)
    try:
        return _Conductor(study, ledger, executor, command).run()
    finally:
        executor.close()


def _executor(study: Study) -> LocalExecutor | SlurmExecutor:
    args, machine = study.settings.study, study.machine
    if machine.is_cluster:
        return SlurmExecutor(args.output_dir, study.workers, args.slurm_args)
    return LocalExecutor(study.workers, max(1, machine.threads // study.workers), machine.gpus)


def _check_folder(study: Study) -> None:
    """Refuse now what would otherwise be refused after the work."""
    args = study.settings.study
    folder = Path(args.output_dir)
    output.check_folder(folder / "report", args.latex)
    for workspace in study.workspaces.values():
        store.find(workspace.best_dir, best.KIND)
    earlier = read_design(folder)
    if earlier and not args.overwrite:
        changed = [task for task, data in study.design.data.items() if earlier.data.get(task, data) != data]
        require(
            not changed,
            f"The input has changed since {folder} was made from it ({some(changed)}). "
            "Choose another --output_dir, or add --overwrite.",
        )


def _commit_to_design(study: Study) -> None:
    """Arms that earlier commands tried on the same data still count, or dropping losers would make a winner."""
    folder = Path(study.settings.study.output_dir)
    folder.mkdir(parents=True, exist_ok=True)
    with store.locked(folder / FILE):
        earlier = read_design(folder)
        if earlier and earlier.data.items() & study.design.data.items():
            ours = study.design.tried()
            study.design = replace(study.design, earlier_arms=[arm for arm in earlier.tried() if arm not in ours])
        write_design(study.design, folder)


def _work_ahead(study: Study, ledger: Ledger) -> str:
    args = study.settings.study
    if args.seeds is None:
        return f"The arms race until the answer is decided, for at most {args.time_budget:g} min after downloads."
    keys, budget = scheduler.grid_runs(study.design), Budget(study)
    jobs = ledger.jobs_for(keys)
    seconds = sum(map(budget.estimate, jobs)) / study.workers
    to_do = sum(len(job.keys) for job in jobs)
    counts = f"Seeds: {args.seeds}. {len(keys):,} runs, {to_do:,} still to do."
    return f"{counts} Time: about {in_words(seconds)}, after downloads."


class _Conductor:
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
