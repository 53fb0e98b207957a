"""Each arm's gain over its baseline, with an interval, a verdict and a one-sided bound."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from augcheck.evaluation.noise import Noise, estimate_noise
from augcheck.evaluation.samples import Sample, contrast

ALPHA = 0.05
_MOST_SEEDS_TO_DECIDE = 12
# A model on four fifths of the rows errs up to about this much more often than one on all of them.
_FOLD_HANDICAP = 0.1
HELPS, HURTS, UNCLEAR = "helps", "hurts", "unclear"


@dataclass(frozen=True)
class Difference:
    seeds: int
    delta: float
    row_variance: float
    noise: Noise | None  # None if nothing can be said about this difference
    arms_tried: int
    groups: float = math.inf  # among the test rows
    weakening: float = 0.0  # how much of a gain may only make up for the rows that a fold lacks
    room: float = 1.0  # the most that the baseline's own interval leaves to gain

    def _margin(self, level: float) -> float:
        """The one-sided margin. Each variance has its own quantile (Banerjee, 1961), which errs on the wide side.

        The test rows are drawn once, but the seeds may be read again and again. So the reading after n seeds spends
        only 1 / 2n of the level on the seeds' part. Successive readings overlap, and together stay within the level.
        """
        assert self.noise is not None
        over_seeds = special.stdtrit(self.noise.degrees, level / (2 * self.seeds)) ** 2 * self.noise.variance
        return math.sqrt(
            over_seeds / self.seeds + special.stdtrit(max(self.groups - 1, 1), level) ** 2 * self.row_variance
        )

    @property
    def interval(self) -> tuple[float, float] | None:
        """It holds for all the arms tried at once (Bonferroni), and ends where a difference of two F1s must."""
        if self.noise is None:
            return None
        margin = self._margin(ALPHA / 2 / self.arms_tried)
        made_up = min(self.weakening, max(self.delta, 0.0))
        return max(self.delta - made_up - margin, -1.0), min(self.delta + margin, max(self.room, self.delta))

    @property
    def gain_at_most(self) -> float | None:
        """A one-sided 95% bound. The largest of these bounds the best arm's gain, however many arms there are."""
        if self.noise is None:
            return None
        return min(self.delta + self._margin(ALPHA), max(self.room, self.delta))

    @property
    def verdict(self) -> str:
        low, high = self.interval or (0.0, 0.0)
        if low > 1e-9:
            return HELPS
        return HURTS if high < -1e-9 else UNCLEAR

    def is_decided(self, min_gain: float) -> bool:
        """Whether the arm is known to help, or known to gain no more than `min_gain`."""
        return self.verdict == HELPS or (self.gain_at_most is not None and self.gain_at_most <= min_gain)

    def seeds_to_decide(self, min_gain: float) -> int | None:
        """How many seeds in all would decide it if its mean and its noise stayed. None if it takes too many."""
        more = range(self.seeds + 1, _MOST_SEEDS_TO_DECIDE + 1)
        return next((seeds for seeds in more if self.with_seeds(seeds).is_decided(min_gain)), None)

    def with_seeds(self, seeds: int) -> Difference:
        """What this difference would be after more seeds, if its size and its noise stayed."""
        assert self.noise is not None
        degrees = self.noise.degrees * (seeds - 1) / max(self.seeds - 1, 1)
        return replace(self, seeds=seeds, noise=replace(self.noise, degrees=max(degrees, self.noise.degrees)))

    def with_rows(self, factor: float) -> Difference:
        """What it would be with `factor` times as many test rows."""
        assert self.noise is not None
        noise = replace(self.noise, variance=self.noise.variance / factor)
        return replace(self, row_variance=self.row_variance / factor, noise=noise, groups=self.groups * factor)


def differences(baseline: Sample, arms: Sequence[Sample], arms_tried: int) -> list[Difference | None]:
    """Each arm against the baseline, or None for one that shares no seed with it."""
    contrasts = {number: found for number, arm in enumerate(arms) if (found := contrast(arm, baseline))}
    noises = estimate_noise(baseline, [arms[number] for number in contrasts], list(contrasts.values()))
    found_differences = {
        number: Difference(own.seeds, own.delta, own.row_variance, noise, arms_tried, own.groups, own.weakening)
        for (number, own), noise in zip(contrasts.items(), noises, strict=True)
    }
    return [found_differences.get(number) for number in range(len(arms))]


def f1_interval(sample: Sample) -> tuple[float, float] | None:
    """A 95% interval for the F1 of the classifier that is trained on every row. None for scores without predictions.

    It reaches further up than down, since a classifier that is tested in folds has not seen every row.
    """
    seeds = list(sample.values())
    if not seeds or any(seed.effects is None for seed in seeds):
        return None
    f1 = float(np.mean([seed.f1 for seed in seeds]))
    effects = np.array([seed.effects for seed in seeds])
    # One seed's variance, not that of their mean: the classifier that is handed over is one draw too.
    variance = np.square(effects).sum(1).mean() + np.mean([seed.unseen_variance for seed in seeds])
    margin = float(special.stdtrit(max(effects.shape[1] - 1, 1), 1 - ALPHA / 2) * math.sqrt(variance))
    handicap = 0.0 if seeds[0].is_on_a_test_file else _FOLD_HANDICAP * (1 - f1) + seeds[0].weakening
    return max(f1 - margin, 0.0), min(f1 + margin + handicap, 1.0)
