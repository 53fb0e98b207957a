"""The learning curve: what more labelled rows would gain, and how many rows a gain is worth.

The error, 1 − F1, is taken to shrink by the same factor at each doubling of the rows.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from augcheck.arms.arm import BASELINE_ARM
from augcheck.evaluation.comparisons import Comparison
from augcheck.evaluation.runs import Run


@dataclass
class Curve:
    points: list[tuple[float, float]]  # training rows (or the fraction, where rows are unknown) and the baseline's F1
    size: float  # of the comparison that the curve is about
    f1: float
    labelled_rows: float | None  # that the user has. A model in a fold trains on fewer
    slope: float  # how the logarithm of the error falls with that of the rows

    @property
    def counts_rows(self) -> bool:
        return self.labelled_rows is not None

    def f1_at(self, size: float) -> float:
        return 1 - (1 - self.f1) * (size / self.size) ** -self.slope

    def gain_from_doubling(self) -> float:
        return self.f1_at(2 * self.size) - self.f1

    def growth_worth(self, gain: float) -> float | None:
        """By what share the rows would have to grow to gain as much. None if the curve does not reach that far."""
        if self.slope <= 0 or not 0 < gain < 1 - self.f1:
            return None
        exponent = math.log((1 - self.f1) / (1 - self.f1 - gain)) / self.slope
        return math.expm1(exponent) if exponent < math.log(8) else None


def learning_curve(comparison: Comparison, runs: Iterable[Run], f1: float) -> Curve | None:
    """From this model's baselines at any fraction, each paired by seed with the comparison's own.

    The curve is laid through `f1`, which lets one member stand in for a blend.
    """
    by_fraction = defaultdict(list)
    for run in runs:
        is_same = (run.task, run.model, run.arm) == (comparison.task, comparison.model, BASELINE_ARM)
        if is_same and run.seed in comparison.baseline:
            by_fraction[run.fraction].append(run)
    if len(by_fraction) < 2 or comparison.failure:
        return None
    points = {}
    for fraction, own in sorted(by_fraction.items()):
        change = np.mean([run.f1 - comparison.baseline[run.seed].f1 for run in own])
        points[float(own[0].rows or fraction)] = f1 + float(change)
    if len(points) < 2:
        return None
    errors = np.maximum(1 - np.array(list(points.values())), 1e-3)
    slope = -float(np.polyfit(np.log(list(points)), np.log(errors), 1)[0])
    size = float(comparison.rows or comparison.fraction)
    return Curve(list(points.items()), size, f1, _labelled_rows(comparison), max(slope, 0.0))


def _labelled_rows(comparison: Comparison) -> float | None:
    tested = next(iter(comparison.baseline.values())).predictions
    folds = int(tested.folds.max()) + 1 if tested else 1
    return comparison.rows * folds / (folds - 1) if comparison.rows and folds > 1 else comparison.rows
