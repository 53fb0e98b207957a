"""The paper's Table 2: similarity to the original against change in F1. Positive means that weaker did better."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from augcheck.evaluation.comparisons import Comparison
from augcheck.evaluation.correlation import Estimate, pearson, spearman
from augcheck.evaluation.runs import Strength
from augcheck.strength.arguments import METRICS

POOLED = "all"
FEWEST_METHODS = 4


class Point(NamedTuple):
    method: str
    strength: float
    delta: float


@dataclass
class Correlation:
    task: str
    model: str
    fraction: float | str
    strategy: str
    metric: str
    points: list[Point]
    pearson: Estimate | None = None
    spearman: Estimate | None = None
    reason: str = ""  # why there is no estimate

    def __post_init__(self) -> None:
        x, y = [point.strength for point in self.points], [point.delta for point in self.points]
        if self.methods < FEWEST_METHODS:
            self.reason = f"needs {FEWEST_METHODS} methods with runs and strength, has {self.methods}"
        elif np.ptp(x) < 1e-9 or np.ptp(y) < 1e-9:
            self.reason = f"every method has the same {'strength' if np.ptp(x) < 1e-9 else 'change in F1'}"
        else:
            # The sample size is the number of methods: a method's points at several fractions are not independent.
            self.pearson, self.spearman = pearson(x, y, self.methods), spearman(x, y, self.methods)

    @property
    def methods(self) -> int:
        return len({point.method for point in self.points})


def correlate(comparisons: Sequence[Comparison], strengths: Sequence[Strength]) -> list[Correlation]:
    means = {(strength.task, strength.method): strength.means for strength in strengths}
    metrics = [metric for metric in METRICS if any(metric in strength.means for strength in strengths)]
    points: dict[tuple[str, str, float | str, str, str], list[Point]] = defaultdict(list)
    for comparison in comparisons:
        for result, difference in comparison.paired():
            arm = result.arm
            if arm.is_control or comparison.failure:
                continue
            scores = means.get((comparison.task, arm.method_label), {})
            fractions: list[float | str] = [comparison.fraction, POOLED]
            for fraction, metric in product(fractions, metrics):
                found = [Point(arm.method_label, scores[metric], difference.delta)] if metric in scores else []
                points[comparison.task, comparison.model, fraction, arm.strategy, metric] += found
    order = sorted(points, key=lambda key: (*key[:2], 2 if key[2] == POOLED else key[2], key[3], METRICS.index(key[4])))
    return [Correlation(*key, points[key]) for key in order]
