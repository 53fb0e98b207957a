"""The plan of a study in words, and the checks and downloads that come before its clock starts."""

from contextlib import suppress

from augcheck.arms import registry
from augcheck.arms.llm.cost import llm_cost
from augcheck.arms.run import unmatched_phrases
from augcheck.errors import UserError
from augcheck.learners.finetune.arguments import PATIENCE
from augcheck.learners.spec import Kind, LearnerSpec
from augcheck.nn.loading import download_model
from augcheck.study.plan import Study


def describe(study: Study) -> list[str]:
    settings, design = study.settings, study.design
    args, first = settings.study, next(iter(study.workspaces.values()))
    lines, rows = [], 0
    for workspace in study.workspaces.values():
        splits = workspace.splitter.splits(args.folds, 1, design.fractions[-1], settings.hyper.stopping == PATIENCE)
        rows = max(rows, len(splits[0].train))
        lines += [*workspace.corpus.describe(), *workspace.splitter.describe(splits)]
        for phrase in unmatched_phrases(workspace.corpus, settings.options):
            lines.append(f"--protect {phrase!r} matches no row of {workspace.corpus.name}.")
    workers = "1 worker" if study.workers == 1 else f"{study.workers} workers"
    lines += [*study.notes, f"Hardware: {study.machine.description}, {workers}"]
    lines += [f"Model: {_learner(learner, rows)}" for learner in first.learners.values()]
    lines.append(f"Methods: {', '.join([*first.methods, *first.per_run_sources])}")
    if design.postponed_methods and design.seeds is None:
        lines.append(f"Left for last, as they are slow on so many rows: {', '.join(design.postponed_methods)}")
    if design.fractions != [1.0]:
        lines.append(f"Fractions: {', '.join(f'{fraction:g}' for fraction in design.fractions)}")
    for workspace in study.workspaces.values():
        for name in workspace.methods:
            if cost := llm_cost(workspace.corpus, workspace.augmenter(name)):
                lines.append(f"{cost} Each further seed takes as many.")
    return lines


def _learner(learner: LearnerSpec, rows: int) -> str:
    if learner.kind is Kind.STEPS:
        layers = f" (top layers: {learner.hyper.trained_layers})" if learner.hyper.trained_layers else ""
        return f"{learner.name}, fine-tuned{layers} for {learner.steps(rows):,} steps in every arm"
    return f"{learner.name}, {learner.kind.value}" if learner.stops_early else learner.name


def precheck(study: Study) -> None:
    for workspace in study.workspaces.values():
        for name, method in workspace.methods.items():
            if workspace.rows_missing(name, 1, workspace.corpus.train[:1]):
                registry.precheck(method, study.settings.options, workspace.corpus)


def download(study: Study) -> None:
    """Fetch the large files now. What cannot be fetched fails later, in the job that needs it and with the cause."""
    workspace, settings = next(iter(study.workspaces.values())), study.settings
    models = [model for learner in workspace.learners.values() for model in learner.models]
    for method in workspace.methods.values():
        models += method.models(settings.options)
        with suppress(Exception):
            method.language_data(settings.options)
    if workspace.methods:
        models += settings.strength.models()
    for model in dict.fromkeys(models):
        with suppress(UserError):
            download_model(model)
