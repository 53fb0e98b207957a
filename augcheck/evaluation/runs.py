"""A run as the evaluation sees it, whether it comes from a study, a results folder or a file made elsewhere."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from augcheck.arms.arm import Arm
from augcheck.data.target import Counts, Target
from augcheck.evaluation.samples import Observation

NOT_FINITE, ONE_CLASS = "loss not finite", "predicts one class"  # the flags of a run that collapsed


@dataclass(frozen=True)
class Predictions:
    """A run's test rows, in the order of their source."""

    target: Target
    source_index: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    groups: np.ndarray  # numbered from 0, as are the folds
    folds: np.ndarray
    scores: np.ndarray | None = None  # each class's logit
    texts: list[str] | None = None  # kept for baselines only, as is each row's line in its file
    lines: list[int | None] | None = None

    @property
    def counts(self) -> Counts:
        return self.target.counts(self.labels, self.predicted)

    def with_scores(self, scores: np.ndarray) -> Predictions:
        return replace(self, scores=scores, predicted=self.target.decide(scores))


@dataclass
class Run:
    task: str
    model: str
    fraction: float
    arm: Arm
    seed: int
    f1: float
    flags: list[str] = field(default_factory=list)
    rows: int | None = None  # the original rows that one model trained on
    predictions: Predictions | None = None
    is_fine_tuned: bool = False  # so that its training has noise of its own
    changed_share: float | None = None  # in the class that the arm changed most, the rows that got another text
    is_on_a_test_file: bool = False  # and not on rows of the training file
    stops_early: bool = False  # under patience, where any one seed may fail to learn

    @cached_property
    def observation(self) -> Observation:
        own = self.predictions
        if own is None:
            return Observation(self.f1)
        counts = own.target.scored(own.counts)
        seen = Observation.of_counts(self.f1, counts, own.groups, own.folds, self.is_fine_tuned, self.is_on_a_test_file)
        return replace(seen, stops_early=self.stops_early)


@dataclass
class Strength:
    task: str
    method: str
    means: dict[str, float]
    facts: dict[str, Any] = field(default_factory=dict)  # rows scored, and the augmented set's counts and time
    examples: dict[str, tuple[str, str]] = field(default_factory=dict)  # edits worth seeing, by what they show


@dataclass
class Evidence:
    """All that a report rests on."""

    runs: list[Run]
    strengths: list[Strength] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    curve_runs: list[Run] = field(default_factory=list)  # baselines on fewer rows, run only for the learning curve
    fold_runs: list[Run] = field(default_factory=list)  # baselines in folds of the training rows, beside a test file
