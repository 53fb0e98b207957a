"""The rows whose label is likelier a slip than a hard case, by the scores of classifiers that did not train on them.

A small share of the labels is taken to have been drawn at random. That share and the scores' temperature are fitted
together, so wrong labels do not blunt the scores.
"""

__lazy_modules__ = ["scipy.optimize"]

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from augcheck.evaluation.runs import Run

_FEWEST_ROWS = 5  # a smaller class cannot be learned well enough to doubt its rows
_LIKELY = 0.5
# Scores alone hardly tell wrong labels from a blunt classifier. So the share starts as if from so many checked rows.
_USUAL_SHARE, _CHECKED_ROWS = 0.05, 300


class Suspect(NamedTuple):
    split: str  # train or test
    source_index: int
    line: int | None  # in the training file, or its row in a sheet
    text: str
    label: str
    suggested_label: str
    score: float  # the probability that the label is wrong


def likely_label_errors(baseline: Run) -> list[Suspect]:
    """Surest first. A run from before 0.3 kept no texts, and gets none."""
    rows = baseline.predictions
    if rows is None or rows.scores is None or rows.texts is None or rows.lines is None:
        return []
    target, has = rows.target, rows.target.indicators(rows.labels)
    logits = rows.scores.astype(np.float64)
    judged = ~has[:, has.sum(0) < _FEWEST_ROWS].any(1)
    if not judged.any():
        return []

    def chances(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of each row's label, if it is right and if it is a slip."""
        sharpness, share = np.exp(parameters)
        scores = sharpness * logits
        return (1 - share) * np.exp(-target.log_loss(scores, has)), share * target.chance_by_a_slip(scores, has)

    def loss(parameters: np.ndarray) -> float:
        prior = _USUAL_SHARE * parameters[1] + (1 - _USUAL_SHARE) * np.log1p(-np.exp(parameters[1]))
        return -np.log(np.add(*chances(parameters))[judged]).sum() - _CHECKED_ROWS * prior

    start = np.log([2 / (np.sqrt(logits.var(1).mean()) or 1), _USUAL_SHARE])
    bounds = [(None, None), (np.log(1e-3), np.log(0.2))]
    fitted = minimize(loss, start, bounds=bounds).x
    right, slipped = chances(fitted)
    wrong, split = slipped / (right + slipped), "test" if baseline.is_on_a_test_file else "train"
    listed = np.flatnonzero(judged & (wrong > _LIKELY) & ~rows.counts.is_right)
    labels, predicted = target.labels(rows.labels), target.labels(rows.predicted)
    return [
        Suspect(
            split,
            int(rows.source_index[row]),
            rows.lines[row],
            rows.texts[row],
            target.name(labels[row]),
            target.name(predicted[row]),
            float(wrong[row]),
        )
        for row in sorted(listed, key=lambda row: right[row] / slipped[row])
    ]
