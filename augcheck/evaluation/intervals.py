"""Each arm's gain over its baseline, with an interval, a verdict and a one-sided bound."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scipy import special

from augcheck.evaluation.noise import Noise, estimate_noise
from augcheck.evaluation.samples import Sample, contrast

ALPHA = 0.05
MOST_SEEDS = 100
HELPS, HURTS, UNCLEAR = "helps", "hurts", "unclear"


@dataclass(frozen=True)
class Difference:
    seeds: int
    delta: float
    row_variance: float
    noise: Noise | None  # None if nothing can be said about this difference
    arms_tried: int

    def _margin(self, level: float) -> float:
        """The one-sided margin. Each variance has its own quantile (Banerjee, 1961), which errs on the wide side.

        The test rows are drawn once, but the seeds may be read again and again. So the reading after n seeds spends
        only 1 / 2n of the level on the seeds' part. Successive readings overlap, and together stay within the level.
        """
        assert self.noise is not None
        over_seeds = special.stdtrit(self.noise.degrees, level / (2 * self.seeds)) ** 2 * self.noise.variance
        return math.sqrt(over_seeds / self.seeds + special.ndtri(level) ** 2 * self.row_variance)

    @property
    def interval(self) -> tuple[float, float] | None:
        """It holds for all the arms tried at once (Bonferroni), and ends where a difference of two F1s must."""
        if self.noise is None:
            return None
        margin = self._margin(ALPHA / 2 / self.arms_tried)
        return max(self.delta - margin, -1.0), min(self.delta + margin, 1.0)

    @property
    def gain_at_most(self) -> float | None:
        """A one-sided 95% bound. The largest of these bounds the best arm's gain, however many arms there are."""
        return None if self.noise is None else min(self.delta + self._margin(ALPHA), 1.0)

    @property
    def verdict(self) -> str:
        low, high = self.interval or (0.0, 0.0)
        if low > 1e-9:
            return HELPS
        return HURTS if high < -1e-9 else UNCLEAR

    def with_seeds(self, seeds: int) -> Difference:
        """What this difference would be after more seeds, if its size and its noise stayed."""
        assert self.noise is not None
        degrees = self.noise.degrees * (seeds - 1) / max(self.seeds - 1, 1)
        return replace(self, seeds=seeds, noise=replace(self.noise, degrees=max(degrees, self.noise.degrees)))

    def with_rows(self, factor: float) -> Difference:
        """What it would be with `factor` times as many test rows."""
        assert self.noise is not None
        noise = replace(self.noise, variance=self.noise.variance / factor)
        return replace(self, row_variance=self.row_variance / factor, noise=noise)


def differences(baseline: Sample, arms: Sequence[Sample], arms_tried: int) -> list[Difference | None]:
    """Each arm against the baseline, or None for one that shares no seed with it."""
    contrasts = {number: found for number, arm in enumerate(arms) if (found := contrast(arm, baseline))}
    noises = estimate_noise(baseline, [arms[number] for number in contrasts], list(contrasts.values()))
    found_differences = {
        number: Difference(own.seeds, own.delta, own.row_variance, noise, arms_tried)
        for (number, own), noise in zip(contrasts.items(), noises, strict=True)
    }
    return [found_differences.get(number) for number in range(len(arms))]
