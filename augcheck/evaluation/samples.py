"""An arm's results as arrays, and the paired difference between two arms."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from augcheck.evaluation.scores import influence, row_worth


@dataclass(frozen=True)
class Observation:
    """One seed's score. A group of near-copies is one unit of evidence, so effects are summed within groups."""

    f1: float
    effects: np.ndarray | None = None  # each group's first-order effect on F1; None for a score without predictions
    fold_effects: np.ndarray | None = None  # the same, summed by fold
    unit_variance: float = 0.0  # what one typical group adds to a variance if two arms disagree on it

    @classmethod
    def of_predictions(
        cls,
        f1: float,
        labels: np.ndarray,
        predictions: np.ndarray,
        positive: int | None,
        groups: np.ndarray,
        folds: np.ndarray,
    ) -> Observation:
        """`groups` and `folds` number the rows' groups and folds from 0, without gaps."""
        effects = influence(labels, predictions, positive)
        worth = np.bincount(groups, row_worth(labels, positive))
        return cls(f1, np.bincount(groups, effects), np.bincount(folds, effects), float(np.mean(worth**2)))


Sample = Mapping[int, Observation]  # an arm's results, by seed


@dataclass(frozen=True)
class Contrast:
    """One arm minus another, over the seeds that both have.

    `churn` is the variance that one seed's difference has just because training changes which rows come out right.
    Scores can scatter more than that, between seeds and between folds: `scatter / expected_scatter` says by what
    factor. Without predictions `churn` is 1, and that factor is the variance itself.
    """

    seeds: int
    delta: float
    row_variance: float  # of the true difference on a new draw of test rows, which more seeds do not lessen
    churn: float
    scatter: float
    expected_scatter: float
    degrees: int  # of freedom in `scatter`
    has_predictions: bool


def contrast(arm: Sample, reference: Sample) -> Contrast | None:
    pairs = [(arm[seed], reference[seed]) for seed in sorted(arm.keys() & reference.keys())]
    if not pairs:
        return None
    seeds = len(pairs)
    differences = np.array([a.f1 - b.f1 for a, b in pairs])
    delta = float(differences.mean())
    scatter, degrees = float(np.square(differences - delta).sum()), seeds - 1
    effects = np.array([a.effects - b.effects for a, b in pairs if a.effects is not None and b.effects is not None])
    if len(effects) < seeds:
        return Contrast(seeds, delta, 0.0, 1.0, scatter, degrees, degrees, has_predictions=False)

    total = float(np.square(effects.mean(0)).sum())
    # With one seed, training noise and the luck of the rows cannot be told apart, and all counts as the former.
    churn = float(effects.var(0, ddof=1).sum()) if seeds > 1 else total
    expected = churn * degrees
    for (a, b), own in zip(pairs, effects, strict=True):
        assert a.fold_effects is not None and b.fold_effects is not None
        if (folds := len(a.fold_effects)) > 1 and len(b.fold_effects) == folds:
            scatter += float(np.var(a.fold_effects - b.fold_effects)) * folds
            expected += float(own @ own) * (folds - 1) / folds
            degrees += folds - 1
    # Two arms that agree on every tested row may still differ on rare ones. Two imagined disagreements allow for it.
    row_variance = max(0.0, total - churn / seeds) + 2 * pairs[0][0].unit_variance
    return Contrast(seeds, delta, row_variance, churn, scatter, expected, degrees, has_predictions=True)
