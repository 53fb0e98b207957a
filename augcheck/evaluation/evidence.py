"""What a report rests on, whether it comes from a study, a results folder or files made elsewhere."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from augcheck.arms.arm import Arm
from augcheck.evaluation.samples import Observation

DEFAULT_MIN_GAIN = 0.01


@dataclass(frozen=True)
class Predictions:
    """A run's test rows, in the order of their source."""

    source_index: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    groups: np.ndarray  # numbered from 0, as are the folds
    folds: np.ndarray
    label_names: list[str]
    positive: int | None  # the class whose F1 is the score; None means macro-F1
    support: np.ndarray | None = None  # the probability given to each row's own label; kept for baselines only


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

    @cached_property
    def observation(self) -> Observation:
        own = self.predictions
        if own is None:
            return Observation(self.f1)
        return Observation.of_predictions(self.f1, own.labels, own.predicted, own.positive, own.groups, own.folds)


@dataclass
class Strength:
    task: str
    method: str
    means: dict[str, float]
    facts: dict[str, Any] = field(default_factory=dict)  # rows scored, and the augmented set's counts and time
    examples: dict[str, tuple[str, str]] = field(default_factory=dict)  # edits worth seeing, by what they show


@dataclass
class Commitment:
    """What a study set out to do, as far as its report must know. Runs from anywhere else have the defaults."""

    arms: dict[str, list[Arm]] = field(default_factory=dict)  # by model
    arms_tried: int = 0  # on all models together, in this study or before it in its folder
    min_gain: float = DEFAULT_MIN_GAIN
    is_race: bool = False
    is_finished: bool = True  # whether the same command has nothing left to run
    command: str = ""


@dataclass
class Evidence:
    runs: list[Run]
    strengths: list[Strength] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    settings: dict[str, str] = field(default_factory=dict)
    commitment: Commitment = field(default_factory=Commitment)
    curve_runs: list[Run] = field(default_factory=list)  # baselines on fewer rows, run only for the learning curve
    texts: dict[str, dict[int, str]] = field(default_factory=dict)  # each task's test texts, by source_index
