"""How noisy one seed of each arm is. Arms share their estimate, except any that is noisier than the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from augcheck.evaluation.samples import Contrast, Sample, contrast

# An arm is left out of the shared estimate at the first level, and stops relying on it at the second. Predictions
# already show how noisy each arm is, so there the guard only has to catch runs that collapse.
_OUTLIER_LEVEL = 0.002
_SUSPECT_LEVEL = 0.04
# With fewer degrees of freedom of its own, a noisy arm too often looks like the others.
_FEWEST_DEGREES_TO_SHARE = 4
# The rows that change from seed to seed also tell how noisy an arm is, so two seeds show more than two scores would.
_DEGREES_FROM_ROWS = 4
BASELINE_SEEDS = 3  # so many show the training noise for an arm that has one seed on one split
# Copies are drawn at random, which the baseline's seeds cannot show. Real arms have scattered this much more for it.
_LEAST_FACTOR_OF_ONE_SEED = 3
_SMALLEST_DEVIATION = 0.001  # in F1: a few scores that happen to move in step prove no more than this


@dataclass(frozen=True)
class Noise:
    variance: float  # of one seed's difference from the baseline
    degrees: float  # of freedom


@dataclass(frozen=True)
class _Scatter:
    """Between every two samples, of which the first is the baseline."""

    observed: np.ndarray
    expected: np.ndarray
    degrees: np.ndarray  # each sample's own

    def shared(self, members: Sequence[int]) -> tuple[float, float]:
        """The members' common factor and its degrees of freedom, as in an analysis of variance by arm and seed."""
        block = np.ix_(members, members)
        own = self.degrees[list(members)]
        return _ratio(self.observed[block].sum(), self.expected[block].sum()), float(own.sum() - own.max())

    def chance_of(self, sample: int, members: Sequence[int]) -> float:
        """How often a sample as noisy as the other members would scatter as much as this one does."""
        others = [member for member in members if member != sample]
        shared, degrees = self.shared(others)
        if not (degrees and self.degrees[sample]):
            return 1.0
        against_others = _ratio(self.observed[sample, others].sum(), self.expected[sample, others].sum())
        # Half of a difference's variance is the other side's.
        ratio = (2 * against_others - shared) / max(shared, 1e-12)
        return float(special.fdtrc(self.degrees[sample], degrees, max(ratio, 0.0)))


def estimate_noise(baseline: Sample, arms: Sequence[Sample], contrasts: Sequence[Contrast]) -> list[Noise | None]:
    """For each arm, given its contrast with the baseline. None where too few seeds on one split show no noise."""
    scatter = _scatter([baseline, *arms])
    members = list(range(len(arms) + 1))
    while len(members) > 2:
        chance, noisiest = min((scatter.chance_of(member, members), member) for member in members)
        if chance >= _OUTLIER_LEVEL:
            break
        members.remove(noisiest)
    shared, shared_degrees = scatter.shared(members)

    noises: list[Noise | None] = []
    for number, own in enumerate(contrasts, 1):
        factor = _ratio(own.scatter, own.expected_scatter)
        alone = Noise(factor, own.degrees)
        if not own.degrees:
            noises.append(_of_one_seed(own, baseline))
            continue
        if 0 not in members or number not in members:
            estimate = Noise(max(factor, shared), own.degrees)
        elif own.has_predictions:
            estimate = Noise(shared, shared_degrees)
        elif own.degrees < _FEWEST_DEGREES_TO_SHARE:
            estimate = alone
        elif scatter.chance_of(number, members) < _SUSPECT_LEVEL:
            estimate = _at_least(shared, shared_degrees, alone)
        else:
            estimate = Noise(shared, shared_degrees)

        if not own.has_predictions:
            noises.append(Noise(max(estimate.variance, _SMALLEST_DEVIATION**2), estimate.degrees))
        elif own.has_training_noise and estimate.degrees < _FEWEST_DEGREES_TO_SHARE and own.degrees == own.seeds - 1:
            # So few seeds on one split cannot show that the churn is all the noise there is.
            noises.append(Noise(max(estimate.variance, 1) * own.churn, _DEGREES_FROM_ROWS))
        else:
            floored = _at_least(1, math.inf, estimate)
            noises.append(Noise(floored.variance * own.churn, max(floored.degrees, _DEGREES_FROM_ROWS)))
    return noises


def _of_one_seed(own: Contrast, baseline: Sample) -> Noise | None:
    """On one split. The rows that the arm changes show its noise, and the baseline's seeds how much that leaves out."""
    if not own.has_training_noise:
        return Noise(own.churn, math.inf)
    if not own.has_predictions or len(baseline) < BASELINE_SEEDS or any(run.stops_early for run in baseline.values()):
        return None
    pairs = [pair for a, b in combinations(baseline.values(), 2) if (pair := contrast({1: a}, {1: b}))]
    factor = _ratio(sum(pair.delta**2 for pair in pairs), sum(pair.churn for pair in pairs))
    return Noise(max(factor, _LEAST_FACTOR_OF_ONE_SEED) * own.churn, _DEGREES_FROM_ROWS)


def _at_least(floor: float, floor_degrees: float, estimate: Noise) -> Noise:
    """A well-known floor plus the estimate's excess over it, with Satterthwaite's degrees of freedom."""
    excess = estimate.variance - floor
    if excess <= 0:
        return Noise(floor, floor_degrees)
    return Noise(estimate.variance, estimate.variance**2 / (floor**2 / floor_degrees + excess**2 / estimate.degrees))


def _scatter(samples: Sequence[Sample]) -> _Scatter:
    observed, expected, degrees = np.zeros((3, len(samples), len(samples)))
    for i, j in combinations(range(len(samples)), 2):
        if pair := contrast(samples[i], samples[j]):
            observed[i, j], expected[i, j], degrees[i, j] = pair.scatter, pair.expected_scatter, pair.degrees
    return _Scatter(observed + observed.T, expected + expected.T, (degrees + degrees.T).max(1))


def _ratio(observed: float, expected: float) -> float:
    return float(observed / expected) if expected > 0 else 0.0
