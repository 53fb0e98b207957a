"""One task of a study, with all that it takes to turn a run's key into its rows and its folder."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from augcheck.arms import run as augment
from augcheck.arms import sets, sources
from augcheck.arms.arm import BASELINE_ARM, Arm
from augcheck.arms.engine import Augmenter
from augcheck.arms.method import Method
from augcheck.data.corpus import Corpus, Example
from augcheck.data.splits import Split, Splitter
from augcheck.io import store
from augcheck.learners.spec import LearnerSpec
from augcheck.runs.plan import FOLDS_DIR, RunPlan, plan_run
from augcheck.study.arguments import Settings
from augcheck.study.defaults import DEFAULT_FOLDS, tokens_per_row
from augcheck.study.scheduler import RunKey

PREVIOUS = "previous"  # gets the model and the report of the data that --overwrite replaced
OVERWRITTEN = ".overwritten"  # touched by --overwrite. Older sets are made anew, also by a command that goes on


@dataclass
class StudyTask:
    settings: Settings
    splitter: Splitter
    learners: dict[str, LearnerSpec]
    methods: dict[str, Method]  # those that write an augmented set
    per_run_sources: dict[str, sources.RowSource]  # those that need none
    subfolder: str  # of aug/, draws/ and best/: the task's name in a study of several
    unlabelled: list[Example]  # the texts to rank for labelling

    @property
    def corpus(self) -> Corpus:
        return self.splitter.corpus

    @cached_property
    def corpus_tokens(self) -> float:
        return tokens_per_row(self.corpus)

    @property
    def output_dir(self) -> Path:
        return Path(self.settings.study.output_dir)

    @property
    def results_dir(self) -> Path:
        return self.output_dir / "results"

    @property
    def best_dir(self) -> Path:
        return self.output_dir / "best" / self.subfolder

    @property
    def previous_best_dir(self) -> Path:
        return self.output_dir / PREVIOUS / "best" / self.subfolder

    @property
    def encoders(self) -> set[str]:
        return {model for learner in self.learners.values() for model in learner.models}

    def draw(self, method: str, seed: int) -> int:
        """Each seed has its own draw of a method's random choices, so that a verdict is about the method."""
        return seed if method in self.methods and self.methods[method].is_random(self.settings.options) else 1

    def augmenter(self, method: str, draw: int = 1) -> Augmenter:
        return Augmenter(self.methods[method], self.settings.options, self.settings.study.augment_seed + draw - 1)

    def aug_dir(self, draw: int = 1) -> Path:
        return self.output_dir / ("aug" if draw == 1 else f"draws/{draw}") / self.subfolder

    def set_folder(self, method: str, draw: int = 1) -> Path:
        return augment.folder_for(self.aug_dir(draw), method)

    def splits(self, key: RunKey) -> list[Split]:
        return self.plan(key._replace(arm=BASELINE_ARM)).splits

    def rows_to_augment(self, keys: list[RunKey]) -> list[Example]:
        return sorted({row for key in keys for split in self.splits(key) for row in split.train})

    def rows_missing(self, method: str, draw: int, rows: list[Example]) -> list[Example]:
        """Those of `rows` that the method's set does not cover. A set with other settings needs --overwrite."""
        if method not in self.methods:
            return []
        if self.must_remake(method, draw):
            return rows
        wanted = augment.settings_for(self.corpus, self.augmenter(method, draw))
        existing = augment.reusable(self.set_folder(method, draw), wanted, self.may_replace_set(method, draw))
        return [row for row in rows if existing is None or row.source_index not in existing.covered]

    def must_remake(self, method: str, draw: int) -> bool:
        mark, manifest = self.output_dir / OVERWRITTEN, self.set_folder(method, draw) / store.MANIFEST
        return mark.exists() and manifest.exists() and manifest.stat().st_mtime_ns < mark.stat().st_mtime_ns

    def may_replace_set(self, method: str, draw: int) -> bool:
        """A set of format 1 had other default settings, which the user never chose. Its rows are kept aside."""
        found, args = store.find(self.set_folder(method, draw), sets.KIND), self.settings.study
        return args.overwrite or args.dry_run or (found is not None and found.format_version == 1)

    def _source(self, arm: Arm, seed: int) -> sources.RowSource | None:
        if arm == BASELINE_ARM:
            return None
        if arm.method in self.per_run_sources:
            return self.per_run_sources[arm.method]
        return sources.from_set(self.set_folder(arm.method, self.draw(arm.method, seed)), self.corpus)

    @cached_property
    def _without_test_file(self) -> Splitter:
        return Splitter(replace(self.corpus, test=[]))

    def plan(self, key: RunKey) -> RunPlan:
        """The arm's set must cover the run's rows."""
        learner, source, folds = self.learners[key.model], self._source(key.arm, key.seed), self.settings.study.folds
        splitter, folder = self.splitter, self.results_dir
        if key.without_test_file:
            splitter, folder, folds = self._without_test_file, folder / FOLDS_DIR, folds or DEFAULT_FOLDS
        return plan_run(splitter, learner, folder, key.arm.strategy, source, folds, key.fraction, key.seed)

    def final_plan(self, model: str, arm: Arm) -> RunPlan:
        """One model on every labelled row outside a test file."""
        learner, source = self.learners[model], self._source(arm, 1)
        split = self.splitter.for_final_model(learner.stops_early)
        if source:
            rows_for = source.rows_for  # rows of a validation file have no copies
            source = replace(source, rows_for=lambda rows: rows_for([row for row in rows if row.source_index >= 0]))
        return RunPlan(self.corpus, learner, arm.strategy, source, None, 1.0, 1, [split], self.results_dir)
