"""The interval of a paired difference in F1, over seeds and test rows. See docs/statistics.md."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from augcheck.report.evidence import Run

ALPHA = 0.05
MOST_SEEDS = 100
Runs = Mapping[int, Run]  # by seed


def influence(run: Run) -> np.ndarray:
    """Each test row's first-order effect on F1. Their squares add up to F1's variance under resampled rows."""
    assert run.labels is not None and run.predictions is not None
    labels, predictions, hit = run.labels, run.predictions, run.labels == run.predictions
    classes = max(labels.max(), predictions.max()) + 1
    true, sizes = np.bincount(labels, minlength=classes), np.bincount(np.r_[labels, predictions], minlength=classes)
    scored = true > 0 if run.positive is None else np.arange(classes) == run.positive
    weight = scored / max(scored.sum(), 1) / np.maximum(sizes, 1)
    f1 = 2 * np.bincount(labels[hit], minlength=classes) / np.maximum(sizes, 1)
    return 2 * hit * weight[labels] - (f1 * weight)[labels] - (f1 * weight)[predictions]


@functools.cache
def _critical(seeds: float, comparisons: int) -> float:
    """Student's t with Bonferroni's correction."""
    return float(special.stdtrit(seeds - 1, 1 - ALPHA / 2 / comparisons))


@dataclass(frozen=True)
class Difference:
    seeds: int
    delta: float
    seed_variance: float  # of one seed's difference
    test_variance: float  # of the true difference on a new draw of test rows, which more seeds do not lessen
    comparisons: int

    @classmethod
    def between(cls, arm: Runs, reference: Runs, comparisons: int) -> "Difference | None":
        """Over the seeds that both have, if any."""
        pairs = [(arm[seed], reference[seed]) for seed in sorted(arm.keys() & reference.keys())]
        if not pairs:
            return None
        differences = np.array([a.f1 - b.f1 for a, b in pairs])
        if len(pairs) == 1:
            return cls(1, float(differences[0]), math.nan, 0.0, comparisons)
        over_seeds, over_rows = float(differences.var(ddof=1)), 0.0
        if all(run.predictions is not None for pair in pairs for run in pair):
            effects = np.stack([influence(a) - influence(b) for a, b in pairs])
            # Seeds that disagree on single rows must differ by at least this much. A few seeds whose scores happen
            # to coincide therefore cannot make an interval narrow.
            churn = float(effects.var(0, ddof=1).sum())
            over_seeds = max(over_seeds, churn)
            over_rows = max(0.0, float(np.square(effects.mean(0)).sum()) - churn / len(pairs))
        return cls(len(pairs), float(differences.mean()), over_seeds, over_rows, comparisons)

    def _margin(self, seeds: int) -> float:
        """Each variance with its own critical value (Banerjee, 1961), which errs on the wide side."""
        over_seeds = _critical(seeds, self.comparisons) ** 2 * self.seed_variance / seeds
        return math.sqrt(over_seeds + _critical(math.inf, self.comparisons) ** 2 * self.test_variance)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Within what a difference of two F1s can be: with two seeds the margin is often many times that."""
        if self.seeds < 2:
            return None
        margin = self._margin(self.seeds)
        return max(self.delta - margin, -1.0), min(self.delta + margin, 1.0)

    @property
    def verdict(self) -> str:
        low, high = self.interval or (0.0, 0.0)
        return "helps" if low > 1e-9 else "hurts" if high < -1e-9 else "unclear"

    def seeds_needed(self) -> int | None:
        """How many seeds in all would settle a difference of this size and spread. None if MOST_SEEDS would not."""
        return next((n for n in range(self.seeds + 1, MOST_SEEDS + 1) if self._margin(n) < abs(self.delta)), None)
