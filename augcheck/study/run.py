"""Carry out a study: say what it is, do what is not done, and report after each seed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from augcheck import failures
from augcheck.console import progress, say
from augcheck.report import analysis, output, stored, terminal
from augcheck.study import recommend
from augcheck.study.estimate import estimate, in_words
from augcheck.study.jobs import AugmentJob, Job, RunJob
from augcheck.study.local import LocalExecutor
from augcheck.study.plan import Study
from augcheck.study.slurm import SlurmExecutor


@dataclass
class StudyResult:
    report: analysis.Report | None = None  # None after a dry run, or if no run finished
    page: Path | None = None
    failures: dict[str, str] = field(default_factory=dict)


def carry_out(study: Study) -> StudyResult:
    args, result = study.settings.study, StudyResult()
    augmenting = [job for job in study.augmenting if job.rows_left()]
    stale = {(job.corpus.name, job.method.name) for job in augmenting if not job.existing()}
    runs = [job for job in study.runs if (job.corpus.name, job.method) in stale or not job.is_finished()]
    local = args.executor == "local"
    execute = LocalExecutor(args.workers) if local else SlurmExecutor(args.output_dir, args.workers, args.slurm_args)
    jobs: list[Job] = [*augmenting, *study.scoring, *runs]
    seconds = dict(zip(map(id, jobs), estimate(jobs, study.settings), strict=True))
    _describe(study, len(runs), sum(seconds.values()) / execute.workers if runs else 0)
    if args.dry_run:
        return result

    with progress("Study", sum(seconds.values())) as advance:

        def settle(job: Job, error: str | None) -> None:
            advance(seconds[id(job)])
            failures.record(job.results_dir, job.corpus.fingerprint, job.name, error)
            if error:
                result.failures[job.name] = error
                say(f"Failed: {job.name}: {error}")

        for job, error in execute(augmenting):
            settle(job, error)
        failed = [job for job in augmenting if job.name in result.failures]
        for scoring in study.scoring:
            scoring.folders = [folder for folder in scoring.folders if folder not in {job.folder for job in failed}]
        runs = [job for job in runs if not _needs_any(job, failed)]
        left = Counter(job.seed for job in runs)
        for job, error in execute([*study.scoring, *runs]):
            settle(job, error)
            if isinstance(job, RunJob):
                left[job.seed] -= 1
                if not left[job.seed] and left.total():
                    _report(study, result)
                    say(f"Seed {job.seed} of {args.seeds} is done. The report so far: {result.page}")

    _report(study, result)
    if result.report:
        terminal.show_answers(result.report)
        say(f"\nReport: {result.page}")
        for command in recommend.commands_for(study, result.report):
            say(f"To train and save the recommended model:\n  {command}")
    return result


def _needs_any(run: RunJob, failed: Sequence[AugmentJob]) -> bool:
    return any(run.corpus is job.corpus and run.method == job.method.name for job in failed)


def _describe(study: Study, to_run: int, seconds: float) -> None:
    from augcheck.nn.hardware import detect

    args = study.settings.study
    methods = dict.fromkeys(job.method.name for job in study.augmenting)
    where = detect(study.settings.hyper.precision) if args.executor == "local" else "Slurm"
    lines = [line for corpus in study.corpora for line in corpus.describe()]
    lines += [
        f"Hardware: {where}. {study.settings.choice}".rstrip(),
        f"Model: {', '.join(args.model)}",
        f"Methods: {', '.join(methods)}",
        f"Strategies: baseline, {', '.join(args.strategy)}",
        f"Fractions: {', '.join(f'{f:g}' for f in args.train_fraction)}. Seeds: {args.seeds}.",
        f"{len(study.runs):,} runs, {to_run:,} still to do. Time: about {in_words(seconds)}, after downloads.",
    ]
    say("\n".join(lines))


def _report(study: Study, result: StudyResult) -> None:
    """Of this data only: runs on an earlier version of the file stay on disk but are not shown."""
    args, data = study.settings.study, {corpus.fingerprint for corpus in study.corpora}
    if any(job.is_finished() for job in study.runs):
        result.report = analysis.analyse(stored.read_results(study.runs[0].results_dir, data))
        result.page = output.write(result.report, Path(args.output_dir) / "report", args.latex, args.pdf)
