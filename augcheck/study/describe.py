"""The plan of a study in words, and the checks and downloads that come before its clock starts."""

from collections.abc import Sequence
from contextlib import suppress

from augcheck.arms import registry
from augcheck.arms.llm.cost import llm_cost
from augcheck.arms.run import unmatched_phrases
from augcheck.errors import UserError
from augcheck.evaluation.design import LearnerDesign
from augcheck.learners.finetune.arguments import PATIENCE
from augcheck.learners.spec import Kind, LearnerSpec
from augcheck.nn.loading import download_model
from augcheck.study import scheduler
from augcheck.study.budget import Budget
from augcheck.study.costs import final_model_work, in_words, job_work
from augcheck.study.finished_runs import FinishedRuns
from augcheck.study.jobs import Job, StrengthJob
from augcheck.study.plan import Study


def describe(study: Study) -> list[str]:
    settings, design = study.settings, study.design
    args, first = settings.study, next(iter(study.tasks.values()))
    lines, rows = [], 0
    for task in study.tasks.values():
        splits = task.splitter.splits(args.folds, 1, design.fractions[-1], settings.hyper.stopping == PATIENCE)
        rows = max(rows, len(splits[0].train))
        lines += [*task.corpus.describe(), *task.splitter.describe(splits)]
        for phrase in unmatched_phrases(task.corpus, settings.options):
            lines.append(f"--protect {phrase!r} matches no row of {task.corpus.name}.")
    workers = "1 worker" if study.workers == 1 else f"{study.workers} workers"
    lines += [*study.notes, f"Hardware: {study.machine.description}, {workers}"]
    if design.is_blend:
        lines.append("The classifier blends those of these models that earn their size.")
    lines += [f"Model: {_learner(learner, rows)}" for learner in first.learners.values()]
    lines.append(f"Methods: {', '.join([*first.methods, *first.per_run_sources]) or 'none'}")
    lines += [
        note for task in study.tasks.values() for source in task.per_run_sources.values() for note in source.notes
    ]
    if design.postponed_methods and design.seeds is None:
        lines.append(f"Left for last, as they are slow on so many rows: {', '.join(design.postponed_methods)}")
    if design.fractions != [1.0]:
        lines.append(f"Fractions: {', '.join(f'{fraction:g}' for fraction in design.fractions)}")
    for task in study.tasks.values():
        for name in task.methods:
            if cost := llm_cost(task.corpus, task.augmenter(name)):
                lines.append(f"{cost} Each further seed takes as many.")
    return [*lines, _work_ahead(study)]


def _work_ahead(study: Study) -> str:
    args, design, budget = study.settings.study, study.design, Budget(study)

    def seconds(jobs: Sequence[Job], learners: Sequence[LearnerDesign]) -> float:
        final = [final_model_work(task, [own.model for own in learners]) for task in study.tasks.values() if jobs]
        return budget.whole_command([*map(job_work, jobs), *final])

    keys = scheduler.likely_runs(design)
    jobs = FinishedRuns(study).jobs_for(keys)
    strength = [StrengthJob(task, list(task.methods)) for task in study.tasks.values() if task.methods and jobs]
    whole = seconds([*jobs, *strength], design.learners if design.is_blend else design.learners[-1:])
    if not design.is_race:
        work = f"Seeds: {args.seeds}. {len(keys):,} runs, {sum(len(job.keys) for job in jobs):,} still to do."
        return f"{work} Time: about {in_words(whole)}, after downloads."
    first_round = FinishedRuns(study).jobs_for(next(scheduler.rounds(design, {})))
    least = seconds([job for job in first_round if study.is_least_work(job)], design.learners[:1])
    if least > budget.seconds:
        return f"The least study, of one method on one model, takes about {in_words(least)}: more than --time_budget."
    work = f"The study stops when it is decided, or after {args.time_budget:g} min."
    return f"{work} Time: about {in_words(min(whole, budget.seconds))}, after downloads."


def _learner(learner: LearnerSpec, rows: int) -> str:
    if learner.kind is Kind.STEPS:
        layers = f" (top layers: {learner.hyper.trained_layers})" if learner.hyper.trained_layers else ""
        return f"{learner.name}, fine-tuned{layers} for {learner.steps(rows):,} steps in every arm"
    return f"{learner.name}, {learner.kind.value}" if learner.stops_early else learner.name


def precheck(study: Study) -> None:
    for task in study.tasks.values():
        for name, method in task.methods.items():
            if task.rows_missing(name, 1, task.corpus.train[:1]):
                registry.precheck(method, study.settings.options, task.corpus)


def download(study: Study) -> None:
    """Fetch the large files now. What cannot be fetched fails later, in the job that needs it and with the cause."""
    task, settings = next(iter(study.tasks.values())), study.settings
    models = [model for learner in task.learners.values() for model in learner.models]
    for method in task.methods.values():
        models += method.models(settings.options)
        with suppress(Exception):
            method.language_data(settings.options)
    if task.methods:
        models += settings.strength.models()
    for model in dict.fromkeys(models):
        with suppress(UserError):
            download_model(model)
