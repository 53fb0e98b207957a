"""A closer look at the test rows: each class's F1, a class that decides the interval, and likely label errors."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from augcheck.evaluation.evidence import Predictions
from augcheck.evaluation.scores import class_f1, influence
from augcheck.evaluation.verdicts import ArmResult, Comparison, Question, Runs

_MOST_SUSPECTS = 20
_HANDFUL = 30  # rows


@dataclass
class ClassResult:
    name: str
    rows: int
    f1: float
    f1_with_winner: float | None
    mistaken_for: str  # the class that its rows are most often given instead, if any


@dataclass
class Suspect:
    source_index: int
    text: str
    label: str
    predicted: str


def _predictions(runs: Runs) -> list[Predictions]:
    return [run.predictions for run in runs.values() if run.predictions]


def class_results(comparison: Comparison) -> list[ClassResult]:
    """Worst class first."""
    baseline, winner = _predictions(comparison.baseline), comparison.winner()
    if not baseline:
        return []

    def pooled(runs: list[Predictions]) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate([run.labels for run in runs]), np.concatenate([run.predicted for run in runs])

    labels, predicted = pooled(baseline)
    f1 = class_f1(labels, predicted)
    with_winner = class_f1(*pooled(_predictions(winner.runs))) if winner else None
    names, results = baseline[0].label_names, []
    for label, rows in enumerate(np.bincount(baseline[0].labels)):
        if rows:
            wrong = predicted[(labels == label) & (predicted != label)]
            mistaken_for = names[np.bincount(wrong).argmax()] if len(wrong) else ""
            other = None if with_winner is None else float(with_winner[label])
            results.append(ClassResult(names[label], int(rows), float(f1[label]), other, mistaken_for))
    return sorted(results, key=lambda result: result.f1)


def deciding_class(comparison: Comparison, result: ArmResult) -> tuple[str, int] | None:
    """A class of a handful of rows whose F1 makes up most of this arm's uncertainty: its name and its rows."""
    pairs = [
        (run.predictions, baseline.predictions)
        for seed, run in result.runs.items()
        if (baseline := comparison.baseline.get(seed)) and run.predictions and baseline.predictions
    ]
    if not pairs or pairs[0][0].positive is not None:
        return None
    sizes = np.bincount(pairs[0][0].labels)
    variances = np.zeros(len(sizes))
    for label in np.flatnonzero(sizes).tolist():
        effects = [influence(a.labels, a.predicted, label) - influence(b.labels, b.predicted, label) for a, b in pairs]
        variances[label] = np.square(np.mean(effects, axis=0)).sum() + 2 / sizes[label] ** 2
    worst = int(variances.argmax())
    is_rare = sizes[worst] <= _HANDFUL and sizes[worst] < sizes.max() / 3
    if is_rare and variances[worst] > variances.sum() / 2:
        return pairs[0][0].label_names[worst], int(sizes[worst])
    return None


def likely_label_errors(question: Question, texts: Mapping[int, str]) -> list[Suspect]:
    """The rows that every baseline which learned gets wrong in every run, those with the least support first."""
    learned = [comparison for comparison in question.comparisons if not comparison.failure]
    runs = [run for comparison in learned for run in _predictions(comparison.baseline) if run.support is not None]
    if not runs:
        return []
    first = runs[0]
    runs = [run for run in runs if np.array_equal(run.source_index, first.source_index)]
    always_wrong = np.flatnonzero(np.all([run.predicted != run.labels for run in runs], axis=0))
    support = np.mean([run.support for run in runs if run.support is not None], axis=0)
    suspects = []
    for row in sorted(always_wrong, key=lambda row: support[row])[:_MOST_SUSPECTS]:
        ((predicted, _),) = Counter(int(run.predicted[row]) for run in runs).most_common(1)
        index, names = int(first.source_index[row]), first.label_names
        suspects.append(Suspect(index, texts.get(index, ""), names[first.labels[row]], names[predicted]))
    return suspects
