"""From settings and data to a study: every choice made, and every mistake refused, before any work starts."""

from dataclasses import dataclass, replace
from pathlib import Path

from augcheck.arms import registry, sources
from augcheck.arms.arm import CONTROL, NO_METHOD, ONE_STEP, Arm
from augcheck.arms.catalogue import LABEL_NAMES, PSEUDO_LABEL
from augcheck.arms.descriptions import read_descriptions
from augcheck.arms.method import Method
from augcheck.data.class_names import require_worded_names, worded_names
from augcheck.data.corpus import Corpus
from augcheck.data.language import ENGLISH, WITHOUT_SPACES, detect_language
from augcheck.data.load import load_corpus
from augcheck.data.splits import Splitter
from augcheck.errors import listing, require
from augcheck.evaluation.design import Design, LearnerDesign
from augcheck.io import store
from augcheck.learners.finetune.arguments import PATIENCE
from augcheck.learners.spec import Kind, LearnerSpec, resolve_learner
from augcheck.nn.shapes import shape_of
from augcheck.study import costs, defaults
from augcheck.study.arguments import Settings, StudyArguments
from augcheck.study.jobs import Job, RunsJob
from augcheck.study.machine import Machine, find_machine
from augcheck.study.task import StudyTask

_MOST_RUNS = 100_000
_SLOW_WORK = 6 * costs.CORE_SPEED  # a method that takes more is started before the others
_MOST_OF_BUDGET = 0.5  # one that would keep a usual core busy for more of the default budget is left for last
_GPU_CORES = 30  # a GPU does the work of about so many
# `layers:` comes before `frozen:`, since its pass over the texts also gives what that needs.
_LINEAR_LEARNERS = Kind.TFIDF, Kind.LAYERS, Kind.FROZEN
_ORDER = {kind: place for place, kind in enumerate([*_LINEAR_LEARNERS, Kind.NAMES])}  # then the fine-tuned ones


@dataclass
class Study:
    settings: Settings
    design: Design
    tasks: dict[str, StudyTask]
    machine: Machine
    workers: int
    notes: list[str]  # the automatic choices, with their reasons

    def inputs(self) -> list[Path]:
        """Every file of rows that the study reads."""
        files: list[Path | str | None] = [self.settings.study.unlabeled_file]
        for task in self.tasks.values():
            files += [*task.corpus.inputs, *(source.file for source in task.per_run_sources.values())]
        return [Path(file) for file in files if file]

    def is_least_work(self, job: Job) -> bool:
        """Whether a job of the first round runs whatever the budget, so that every study has a comparison."""
        if not isinstance(job, RunsJob):
            return False
        return any(
            key.model == self.design.learners[0].model and (key.seed == 1 or self.design.is_race) for key in job.keys
        )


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
    settings = settings.with_defaults(defaults.choose_defaults(settings, corpora, language == ENGLISH, machine.on_gpu))
    args, notes = settings.study, list[str]()

    specs = [resolve_learner(name, settings.hyper, settings.trainer_flags) for name in args.model]
    specs.sort(key=lambda spec: _ORDER.get(spec.kind, len(_ORDER)))
    if any(spec.kind is Kind.NAMES for spec in specs):
        require(
            args.blend and any(spec.kind in _LINEAR_LEARNERS for spec in specs),
            "names: learns nothing from the rows. Give it with --blend, beside tfidf, frozen: or layers:.",
        )
        for corpus in corpora:
            require_worded_names(corpus)
    stops_early = any(spec.stops_early for spec in specs)
    require(not (args.blend and stops_early), "--blend goes with --stopping steps.")
    methods = _suited_methods(_method_names(settings, corpora, stops_early), language, settings, notes)
    with_sets = {name: method for name, method in methods.items() if method.makes_a_set}
    tasks = {}
    for corpus in corpora:
        described = settings.options.label_descriptions
        descriptions = read_descriptions(described, corpus.target.names) if described else {}
        per_run = {
            name: sources.made_per_run(method, corpus, settings.data, args.unlabeled_file, descriptions)
            for name, method in methods.items()
            if not method.makes_a_set
        }
        learners, subfolder = {spec.name: spec for spec in specs}, corpus.name if len(corpora) > 1 else ""
        unlabelled = sources.read_unlabelled(args.unlabeled_file, corpus, settings.data) if args.unlabeled_file else []
        tasks[corpus.name] = StudyTask(settings, Splitter(corpus), learners, with_sets, per_run, subfolder, unlabelled)

    design = _design(settings, list(tasks.values()), machine.on_gpu)
    runs = (args.seeds or 1) * len(corpora) * len(design.fractions) * len(design.tried())
    require(runs <= _MOST_RUNS, f"A study is at most {_MOST_RUNS:,} runs. Lower --seeds.")
    return Study(settings, design, tasks, machine, args.workers or machine.suitable_workers(specs), notes)


def _method_names(settings: Settings, corpora: list[Corpus], needs_control: bool) -> list[str]:
    """Without --method: the paper's twelve, and each other source of rows for which there is material."""
    names = [name for name in settings.study.method if name.lower() != NO_METHOD]
    if "method" not in settings.given and settings.hyper.stopping != PATIENCE:
        described = settings.options.label_descriptions
        if all(corpus.columns.first is None and (described or worded_names(corpus)) for corpus in corpora):
            names.append(LABEL_NAMES)
        if settings.study.unlabeled_file:
            names.append(PSEUDO_LABEL)
        if settings.options.llm_url and all(corpus.columns.first is None for corpus in corpora):
            names.append("llm_generate")
    return [CONTROL, *names] if needs_control and names else names


def _suited_methods(names: list[str], language: str, settings: Settings, notes: list[str]) -> dict[str, Method]:
    """`all` leaves out the methods that do not suit the language. One that is named runs all the same."""

    def suits(method: Method) -> bool:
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
        notes.append(f"Left out, as they do not suit that language: {listing(left_out, 12)}.")
    if unsuited := [name for name, method in methods.items() if not suits(method)]:
        notes.append(f"Run because you named them, though they do not suit that language: {listing(unsuited, 12)}.")
    return methods


def _design(settings: Settings, tasks: list[StudyTask], on_gpu: bool) -> Design:
    args, first = settings.study, tasks[0]
    fractions = sorted(set(args.train_fraction))

    def designed(learner: LearnerSpec) -> LearnerDesign:
        """Only a fine-tuned learner's fit depends on the order of its rows, so no other has a 2-step."""
        strategies = [own for own in dict.fromkeys(args.strategy) if own == ONE_STEP or learner.is_fine_tuned]
        methods = [*first.methods, *first.per_run_sources]
        if not learner.stops_early and CONTROL not in args.method:
            methods = [method for method in methods if method != CONTROL]
        arms = [Arm(own, method) for method in methods for own in strategies if learner.kind is not Kind.NAMES]
        encoders = [f"{model}, fine-tuned" if learner.is_fine_tuned else model for model in learner.models]
        size = sum(shape_of(model).work_per_token for model in learner.models)
        return LearnerDesign(learner.name, learner.is_fine_tuned, arms, learner.settings(), encoders, size)

    work = {
        name: sum(costs.method_work(method, task, len(task.corpus.train) * fractions[-1]) for task in tasks)
        for name, method in first.methods.items()
    }
    slow = sorted((name for name in work if work[name] > _SLOW_WORK), key=lambda name: -work[name])
    # By the default budget, and not the given one, which may differ next time.
    too_slow = _MOST_OF_BUDGET * StudyArguments().time_budget * 60 * costs.CORE_SPEED * (_GPU_CORES if on_gpu else 1)
    recipes = {name: method.recipe(settings.options, args.augment_seed) for name, method in first.methods.items()}
    recipes |= {name: source.recipe for name, source in first.per_run_sources.items()}
    return Design(
        data={task.corpus.name: task.corpus.fingerprint for task in tasks},
        fractions=fractions,
        learners=[designed(learner) for learner in first.learners.values()],
        folds=args.folds,
        on_one_split=[task.corpus.name for task in tasks if len(task.splitter.splits(args.folds, 1)) == 1],
        seeds=args.seeds,
        min_gain=args.min_gain / 100,
        with_curve=settings.hyper.stopping != PATIENCE,
        slow_methods=slow,
        postponed_methods=[name for name in slow if work[name] > too_slow],
        is_blend=args.blend,
        with_test_file=[task.corpus.name for task in tasks if task.corpus.test],
        method_settings={name: store.fingerprint(recipe) for name, recipe in recipes.items()},
    )
