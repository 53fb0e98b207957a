"""The paper's Table 2: similarity to the original against change in F1. Positive means that weaker did better."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from augcheck.report.evidence import Strength, is_control
from augcheck.report.intervals import ALPHA
from augcheck.report.verdicts import Comparison
from augcheck.strength.arguments import METRICS

POOLED = "all"
FEWEST_METHODS = 4


class Point(NamedTuple):
    method: str
    strength: float
    delta: float


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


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
            # Rounded, or differences that are equal but for floating-point error would get different ranks.
            ranks = stats.rankdata(np.round([x, y], 10), axis=1)
            r, rho = np.corrcoef(x, y)[0, 1], np.corrcoef(ranks)[0, 1]
            self.pearson, self.spearman = self._fisher(r, 1), self._fisher(rho, 1 + rho**2 / 2)

    @property
    def methods(self) -> int:
        return len({point.method for point in self.points})

    def _fisher(self, r: float, variance: float) -> Estimate:
        """The sample size is the number of methods: a method's points at several fractions are not independent."""
        z = math.atanh(np.clip(r, -1 + 1e-12, 1 - 1e-12))
        margin = stats.norm.ppf(1 - ALPHA / 2) * math.sqrt(variance / (self.methods - 3))
        return Estimate(float(r), math.tanh(z - margin), math.tanh(z + margin))


def correlate(comparisons: Sequence[Comparison], strengths: Sequence[Strength]) -> list[Correlation]:
    means = {(strength.task, strength.method): strength.means for strength in strengths}
    metrics = [metric for metric in METRICS if any(metric in strength.means for strength in strengths)]
    points: dict[tuple[str, str, float | str, str, str], list[Point]] = defaultdict(list)
    for comparison in comparisons:
        for arm, difference in comparison.paired():
            scores = means.get((comparison.task, arm.method), {})
            for fraction in (comparison.fraction, POOLED) if not is_control(arm.method) else ():
                for metric in metrics:
                    found = [Point(arm.method, scores[metric], difference.delta)] if metric in scores else []
                    points[comparison.task, comparison.model, fraction, arm.strategy, metric] += found
    order = sorted(points, key=lambda key: (*key[:2], 2 if key[2] == POOLED else key[2], key[3], METRICS.index(key[4])))
    return [Correlation(*key, points[key]) for key in order]
