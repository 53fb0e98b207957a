"""An arm's results as arrays, and the paired difference between two arms."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from augcheck.data.target import Counts
from augcheck.evaluation.scores import class_f1, influence, row_worth

# Two classifiers that agree on every tested row may still differ on others, as if they had differed on this many.
UNSEEN_DISAGREEMENTS = 2.0
# A class of n rows errs more when the tested row is missing from it, by up to about this over n² of its errors.
_WEAKENING = 3.0


@dataclass(frozen=True)
class Observation:
    """One seed's score. A group of rows is one unit of evidence, so effects are summed within groups."""

    f1: float
    effects: np.ndarray | None = None  # each group's first-order effect on F1; None for a score without predictions
    fold_effects: np.ndarray | None = None  # the same, summed by fold
    unseen_variance: float = 0.0  # what the unseen disagreements add to a variance
    weakening: float = 0.0  # how much F1 small classes lose by being tested on their own rows
    has_training_noise: bool = True
    is_on_a_test_file: bool = False
    stops_early: bool = False

    @classmethod
    def of_counts(
        cls,
        f1: float,
        counts: Counts,
        groups: np.ndarray,
        folds: np.ndarray,
        has_training_noise: bool = True,
        is_on_a_test_file: bool = False,
    ) -> Observation:
        """`groups` and `folds` number the rows' groups and folds from 0, without gaps."""
        by_row = influence(counts).mean(1)
        by_group = np.bincount(groups, by_row)
        # An unseen disagreement may be on a row of the rarest class, and on as many rows as err together in a group.
        together = len(groups) / len(by_group)
        if (counts.false + counts.missed).any():
            together = np.clip(by_group @ by_group / max(by_row @ by_row, 1e-18), 1, together)
        unseen_variance = UNSEEN_DISAGREEMENTS * float(row_worth(counts, 3 * together).max() * together) ** 2
        groups_by_class = [len(np.unique(groups[has > 0])) for has in (counts.true + counts.missed).T]
        weakening = _WEAKENING * float(np.mean((1 - class_f1(counts)) / np.maximum(groups_by_class, 2) ** 2))
        return cls(
            f1,
            by_group,
            np.bincount(folds, by_row),
            unseen_variance,
            0.0 if is_on_a_test_file else weakening,
            has_training_noise,
            is_on_a_test_file,
        )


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
    has_training_noise: bool = True
    groups: float = math.inf  # the units of evidence among the test rows
    weakening: float = 0.0  # the reference's, which an arm may merely make up for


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
    row_variance = max(0.0, total - churn / seeds) + float(np.mean([b.unseen_variance for _, b in pairs]))
    return Contrast(
        seeds,
        delta,
        row_variance,
        churn,
        scatter,
        expected,
        degrees,
        has_predictions=True,
        has_training_noise=pairs[0][0].has_training_noise,
        groups=effects.shape[1],
        weakening=float(np.mean([b.weakening for _, b in pairs])),
    )
