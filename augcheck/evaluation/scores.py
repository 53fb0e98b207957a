"""F1 of a set of predictions, and how much each test row contributes to it."""

import numpy as np

from augcheck.data.target import Counts, Target

_LEARNED_Z = 2.33  # one guesser in a hundred gets this far above chance


def _sizes(counts: Counts) -> np.ndarray:
    """The denominator of each class's F1."""
    return np.maximum(2 * counts.true.sum(0) + counts.false.sum(0) + counts.missed.sum(0), 1)


def class_f1(counts: Counts) -> np.ndarray:
    return 2 * counts.true.sum(0) / _sizes(counts)


def scores(target: Target, labels: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """Macro-F1 is over the classes in `labels`, so that every run on a split averages the same classes."""
    counts = target.counts(labels, predicted)
    return {
        "f1": float(class_f1(target.scored(counts)).mean()),
        "macro_f1": float(class_f1(counts.of_present_classes()).mean()),
        "accuracy": float(counts.is_right.mean()),
    }


def influence(counts: Counts) -> np.ndarray:
    """Each row's first-order effect on each class's F1. Their squares add up to its variance under resampled rows."""
    hits = 2.0 * counts.true
    return (hits - class_f1(counts) * (hits + counts.false + counts.missed)) / _sizes(counts)


def row_worth(counts: Counts, rows: float = 3) -> np.ndarray:
    """For each class, what the mean F1 gains by each of its next `rows` that turn from wrong to right."""
    f1, sizes = class_f1(counts), _sizes(counts)
    elsewhere = np.median(f1 / sizes) if len(f1) > 1 else 0.0  # another class loses a false row
    return ((2 - f1) / (sizes + rows) + elsewhere) / len(f1)


def beats_guessing(counts: Counts, groups: np.ndarray) -> bool:
    """Whether the predictions agree with the labels clearly more than the same answers in a random order would."""
    has, given = counts.true | counts.missed, counts.true | counts.false
    by_group = np.bincount(groups, ((has - has.mean(0)) * (given - given.mean(0))).sum(1))
    return bool(by_group.sum() > _LEARNED_Z * np.sqrt(by_group @ by_group) + 1e-9)
