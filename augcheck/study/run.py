"""Carry out a study: say what it is, do what is not done, and report after each seed."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from augcheck import failures
from augcheck.console import progress, say
from augcheck.report import analysis, evidence, output, terminal
from augcheck.report.verdicts import mean_f1
from augcheck.study.arguments import as_flags, changed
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
        for command in _recommended_commands(study, result.report):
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
        result.report = analysis.analyse(evidence.from_results(study.runs[0].results_dir, data))
        result.page = output.write(result.report, Path(args.output_dir) / "report", args.latex, args.pdf)


def _recommended_commands(study: Study, report: analysis.Report) -> list[str]:
    """For each corpus at the largest fraction: the model whose recommended arm scores best."""
    commands = []
    for corpus in study.corpora:
        jobs = [job for job in study.runs if job.corpus is corpus and job.seed == 1]
        largest, options = max(job.fraction for job in jobs), []
        folders = {job.plan().folder.name: job for job in jobs if job.fraction == largest and job.is_finished()}
        for answer in report.answers:
            runs = answer.recommended.runs if answer.recommended else answer.comparison.baseline
            if 1 in runs and runs[1].folder in folders:
                options.append((mean_f1(runs), runs[1].folder))
        data = study.settings.data
        if options and (data.sources or study.settings.study.tasks):
            job = folders[max(options)[1]]
            data = data if data.sources else replace(data, task=corpus.name)
            flags = {"model": job.model, **changed(data), **changed(job.arguments()), **changed(study.settings.hyper)}
            commands.append(
                shlex.join(
                    [
                        "accelerate",
                        "launch",
                        "-m",
                        "run_finetune",
                        *as_flags(flags | study.settings.trainer_flags),
                        "--save_model",
                    ]
                )
            )
    return commands
