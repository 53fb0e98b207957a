"""F1 of a set of predictions, and how much each test row contributes to it."""

import numpy as np

_LEARNED_Z = 2.33  # one guesser in a hundred gets this far above chance


def class_f1(labels: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Each class's F1, by its index."""
    classes = int(max(labels.max(), predictions.max())) + 1
    hits = np.bincount(labels[labels == predictions], minlength=classes)
    return 2 * hits / np.maximum(_sizes(labels, predictions, classes), 1)


def scores(labels: np.ndarray, predictions: np.ndarray, positive: int | None) -> dict[str, float]:
    """Macro-F1 is over the classes in `labels`, so that every run on a split averages the same classes."""
    per_class = class_f1(labels, predictions)
    macro = float(per_class[np.unique(labels)].mean())
    f1 = macro if positive is None else float(per_class[positive])
    return {"f1": f1, "macro_f1": macro, "accuracy": float(np.mean(labels == predictions))}


def influence(labels: np.ndarray, predictions: np.ndarray, positive: int | None) -> np.ndarray:
    """Each test row's first-order effect on F1. Their squares add up to F1's variance under resampled rows."""
    f1 = class_f1(labels, predictions)
    weight = _class_weights(labels, positive, len(f1)) / np.maximum(_sizes(labels, predictions, len(f1)), 1)
    return 2 * (labels == predictions) * weight[labels] - (f1 * weight)[labels] - (f1 * weight)[predictions]


def row_worth(labels: np.ndarray, positive: int | None) -> np.ndarray:
    """About how much F1 changes when each row turns from wrong to right."""
    sizes = np.bincount(labels)
    if positive is not None:
        return np.full(len(labels), 1 / (2 * sizes[positive]))
    return 1 / (np.count_nonzero(sizes) * sizes[labels])


def beats_guessing(labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the predictions agree with the labels clearly more than the same answers in a random order would."""
    classes = int(max(labels.max(), predictions.max())) + 1
    answered = np.bincount(predictions, minlength=classes) / len(labels)
    occurs = np.bincount(labels, minlength=classes) / len(labels)
    agreement = (labels == predictions) - answered[labels] - occurs[predictions] + answered @ occurs
    by_group = np.bincount(groups, agreement)
    return bool(by_group.sum() > _LEARNED_Z * np.sqrt(by_group @ by_group) + 1e-9)


def _sizes(labels: np.ndarray, predictions: np.ndarray, classes: int) -> np.ndarray:
    """The denominator of each class's F1."""
    return np.bincount(labels, minlength=classes) + np.bincount(predictions, minlength=classes)


def _class_weights(labels: np.ndarray, positive: int | None, classes: int) -> np.ndarray:
    scored = np.bincount(labels, minlength=classes) > 0 if positive is None else np.arange(classes) == positive
    return scored / max(scored.sum(), 1)
