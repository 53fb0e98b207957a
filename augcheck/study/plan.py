"""From settings and data to a study: every choice made, and every mistake refused, before any work starts."""

from dataclasses import dataclass, replace
from pathlib import Path

from augcheck.arms import registry
from augcheck.arms.arm import CONTROL, ONE_STEP, Arm
from augcheck.arms.descriptions import read_descriptions
from augcheck.data.corpus import Corpus
from augcheck.data.language import ENGLISH, WITHOUT_SPACES, detect_language
from augcheck.data.load import load_corpus
from augcheck.data.splits import Splitter
from augcheck.errors import require, some
from augcheck.io import store
from augcheck.learners.finetune.arguments import PATIENCE
from augcheck.learners.spec import Kind, LearnerSpec, resolve_learner
from augcheck.runs import sources
from augcheck.study import costs, defaults
from augcheck.study.arguments import Settings, StudyArguments
from augcheck.study.design import Design, Entrant
from augcheck.study.machine import Machine, find_machine
from augcheck.study.workspace import Workspace

_MOST_RUNS = 100_000
_SLOW_SECONDS = 12  # a method that takes longer is not waited for before the first answer
_MOST_OF_BUDGET = 0.5  # one that would keep a worker busy for more of the default budget is left for last


@dataclass
class Study:
    settings: Settings
    design: Design
    workspaces: dict[str, Workspace]  # by task
    machine: Machine
    workers: int
    notes: list[str]  # the automatic choices, with their reasons


def load_corpora(settings: Settings) -> list[Corpus]:
    data = settings.data
    if data.sources or not settings.study.tasks:
        return [load_corpus(data)]
    return [load_corpus(replace(data, task=task)) for task in dict.fromkeys(settings.study.tasks)]


def plan_study(settings: Settings, corpora: list[Corpus]) -> Study:
    for corpus in corpora:
        corpus.require_trainable()
    store.require_output_folder(Path(settings.study.output_dir).absolute())

    language = (settings.study.language or detect_language(corpora[0].train)).lower().partition("-")[0]
    machine = find_machine(settings)
    _, why_patience = defaults.choose_stopping(settings)
    chosen = defaults.choose_defaults(settings, corpora, language == ENGLISH, machine.on_gpu, machine.speed())
    settings = settings.with_defaults(chosen)
    args = settings.study
    notes = [f"The paper's protocol is used, because {why_patience}."] if why_patience else []

    specs = [resolve_learner(name, settings.hyper, settings.trainer_flags) for name in args.model]
    specs.sort(key=lambda spec: (not spec.is_convex, spec.kind is not Kind.TFIDF))
    learners = {spec.name: spec for spec in specs}
    names = _method_names(settings, corpora, any(spec.stops_early for spec in specs))
    methods = _suited_methods([name for name in names if not sources.is_made_per_run(name)], language, settings, notes)
    workspaces = {}
    for corpus in corpora:
        described = settings.options.label_descriptions
        descriptions = read_descriptions(described, corpus.target.names) if described else {}
        per_run = [
            sources.made_per_run(name, corpus, settings.data, args.unlabeled_file, descriptions)
            for name in names
            if sources.is_made_per_run(name)
        ]
        by_name, subfolder = {source.method: source for source in per_run}, corpus.name if len(corpora) > 1 else ""
        workspaces[corpus.name] = Workspace(settings, Splitter(corpus), learners, methods, by_name, subfolder)

    workers = args.workers or machine.suitable_workers(specs)
    design = _design(settings, list(workspaces.values()), machine, workers)
    runs = (args.seeds or 1) * len(corpora) * len(design.fractions) * len(design.tried())
    require(runs <= _MOST_RUNS, f"A study is at most {_MOST_RUNS:,} runs. Lower --seeds.")
    return Study(settings, design, workspaces, machine, workers, notes)


def _method_names(settings: Settings, corpora: list[Corpus], needs_control: bool) -> list[str]:
    """Without --method: the paper's twelve, and each other source of rows for which there is material."""
    names = list(settings.study.method)
    if "method" not in settings.given and settings.hyper.stopping != PATIENCE:
        described = settings.options.label_descriptions
        if all(corpus.columns.first is None and (described or sources.has_worded_labels(corpus)) for corpus in corpora):
            names.append(sources.LABEL_NAMES)
        if settings.study.unlabeled_file:
            names.append(sources.PSEUDO_LABEL)
        if settings.options.llm_url and all(corpus.columns.first is None for corpus in corpora):
            names.append("llm_generate")
    return [CONTROL, *names] if needs_control else names


def _suited_methods(
    names: list[str], language: str, settings: Settings, notes: list[str]
) -> dict[str, registry.Method]:
    """`all` leaves out the methods that do not suit the language. One that is named runs all the same."""

    def suits(method: registry.Method) -> bool:
        steps = {step.name for step in method.steps}
        needs_vectors = "w2v_substitution" in steps and not settings.options.vectors
        edits_words = bool(steps & {"word_deletion", "bert_substitution", "w2v_substitution"})
        return language == ENGLISH or not (
            method.english or needs_vectors or (language in WITHOUT_SPACES and edits_words)
        )

    methods, left_out = {}, []
    for name in names:
        resolved = registry.resolve([name])
        for method in resolved:
            if suits(method) or len(resolved) == 1:
                methods[method.name] = method
            else:
                left_out.append(method.name)
    if language != ENGLISH:
        notes.append(f"Language: {language}. If that is wrong, give --language.")
    if left_out := [name for name in left_out if name not in methods]:
        notes.append(f"Left out, as they do not suit that language: {some(left_out, 12)}.")
    if unsuited := [name for name, method in methods.items() if not suits(method)]:
        notes.append(f"Run because you named them, though they do not suit that language: {some(unsuited, 12)}.")
    return methods


def _design(settings: Settings, workspaces: list[Workspace], machine: Machine, workers: int) -> Design:
    args, first = settings.study, workspaces[0]
    fractions = sorted(set(args.train_fraction))

    def arms(learner: LearnerSpec) -> list[Arm]:
        """A convex learner ends at the same fit whatever the order of its rows, so it has no 2-step."""
        strategies = [s for s in dict.fromkeys(args.strategy) if s == ONE_STEP or not learner.is_convex]
        methods = [*first.methods, *first.per_run_sources]
        if not learner.stops_early and CONTROL not in args.method:
            methods = [method for method in methods if method != CONTROL]
        return [Arm(strategy, method) for method in methods for strategy in strategies]

    def seconds(method: registry.Method) -> float:
        speed, options = machine.speed(workers), settings.options
        return sum(
            costs.method_seconds(
                method, options, len(w.corpus.train) * fractions[-1], costs.tokens_per_row(w.corpus), speed
            )
            for w in workspaces
        )

    is_slow = {
        name: method.rows_per_second < 100 or seconds(method) > _SLOW_SECONDS for name, method in first.methods.items()
    }
    slow = [name for name in first.methods if is_slow[name]]
    too_slow = _MOST_OF_BUDGET * StudyArguments().time_budget * 60  # not the given one, which may differ next time
    return Design(
        data={workspace.corpus.name: workspace.corpus.fingerprint for workspace in workspaces},
        fractions=fractions,
        entrants=[Entrant(name, spec.is_convex, arms(spec), spec.settings()) for name, spec in first.learners.items()],
        folds=args.folds,
        on_one_split=[w.corpus.name for w in workspaces if len(w.splitter.splits(args.folds, 1)) == 1],
        seeds=args.seeds,
        min_gain=args.min_gain / 100,
        with_curve=settings.hyper.stopping != PATIENCE,
        slow_methods=sorted(slow, key=lambda name: -seconds(first.methods[name])),
        postponed_methods=[name for name in slow if seconds(first.methods[name]) > too_slow],
    )
