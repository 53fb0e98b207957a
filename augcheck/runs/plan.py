"""What a run will do, decided before torch loads: its rows, its settings, and so its folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from augcheck.arms.arm import BASELINE, NO_METHOD, TWO_STEP
from augcheck.arms.sources import RowSource
from augcheck.data.corpus import Corpus, Example
from augcheck.data.splits import SPLITS_VERSION, Split, Splitter
from augcheck.errors import require
from augcheck.io import store
from augcheck.learners.spec import LearnerSpec

KIND = "a run"
RESULTS = "all_results.json"
FOLDS_DIR = "folds"  # in a study's results: runs in folds of the training rows, where there is a test file too


@dataclass(frozen=True)
class RunPlan:
    corpus: Corpus
    learner: LearnerSpec
    strategy: str
    source: RowSource | None  # None for the baseline
    folds: int | None
    fraction: float
    seed: int
    splits: list[Split]  # one model is trained for each
    results_dir: Path

    @cached_property
    def offered(self) -> list[list[Example]]:
        """For each split, the rows that the arm offers it."""
        return [self.source.rows_for(split.train) if self.source else [] for split in self.splits]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Everything that can change the run's result."""
        return {
            "task": self.corpus.name,
            "data": self.corpus.fingerprint,
            "train_data": self.corpus.train_fingerprint,
            "folds": self.folds,
            "splits_version": SPLITS_VERSION,
            "model": self.learner.identity(),
            "training": self.learner.settings(),
            "fraction": float(self.fraction),
            "seed": self.seed,
            "strategy": self.strategy,
            "method": self.source.method if self.source else NO_METHOD,
            "augmentation": self.source.recipe if self.source else None,
            "augmented_rows": store.fingerprint(self.offered) if self.source else None,
        }

    @property
    def folder(self) -> Path:
        settings = self.settings
        model = settings["model"].split("/")[-1].split("@")[0]
        if self.learner.models and not self.learner.is_fine_tuned:
            model = f"{settings['model'].partition(':')[0]}_{model.rpartition(':')[2]}"
        parts = settings["task"], model, f"{self.fraction:g}", self.strategy, settings["method"], f"seed{self.seed}"
        return self.results_dir / "runs" / store.slug(*parts, store.fingerprint(settings)[:8])


def plan_run(
    splitter: Splitter,
    learner: LearnerSpec,
    results_dir: Path,
    strategy: str = BASELINE,
    source: RowSource | None = None,
    folds: int | None = None,
    fraction: float = 1.0,
    seed: int = 1,
) -> RunPlan:
    require(
        learner.is_fine_tuned or strategy != TWO_STEP,
        f"2-step does not apply to {learner.name}, whose fit does not depend on the order of its rows. Use 1-step.",
    )
    corpus = splitter.corpus
    folds = None if corpus.test else folds
    splits = splitter.splits(folds, seed, fraction, learner.stops_early)
    return RunPlan(corpus, learner, strategy, source, folds, fraction, seed, splits, results_dir)
