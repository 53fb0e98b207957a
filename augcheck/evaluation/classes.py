"""A closer look at the test rows: each class's F1, and a class that decides an interval."""

from dataclasses import dataclass

import numpy as np

from augcheck.data.target import Counts
from augcheck.evaluation.comparisons import ArmResult, Comparison, Runs
from augcheck.evaluation.samples import UNSEEN_DISAGREEMENTS
from augcheck.evaluation.scores import class_f1, influence, row_worth

_HANDFUL = 30  # rows


@dataclass
class ClassResult:
    name: str
    rows: int
    f1: float
    f1_with_winner: float | None
    mistaken_for: str  # the class that its rows are most often given instead, if any


def _pooled(runs: Runs) -> Counts:
    return Counts(
        *map(np.concatenate, zip(*(run.predictions.counts for run in runs.values() if run.predictions), strict=True))
    )


def class_results(comparison: Comparison) -> list[ClassResult]:
    """Worst class first."""
    first = next((run.predictions for run in comparison.baseline.values() if run.predictions), None)
    if first is None:
        return []
    counts, winner = _pooled(comparison.baseline), comparison.winner()
    f1, with_winner = class_f1(counts), class_f1(_pooled(winner.runs)) if winner else None
    names, results = first.target.names, []
    for index, rows in enumerate(first.counts.sizes):
        if rows:
            given = counts.false[counts.missed[:, index]].sum(0)
            mistaken_for = names[given.argmax()] if given.any() else ""
            other = None if with_winner is None else float(with_winner[index])
            results.append(ClassResult(names[index], int(rows), float(f1[index]), other, mistaken_for))
    return sorted(results, key=lambda result: result.f1)


def deciding_class(comparison: Comparison, result: ArmResult) -> tuple[str, int] | None:
    """A class of a handful of rows whose F1 makes up most of this arm's uncertainty: its name and its rows."""
    pairs = [
        (run.predictions, baseline.predictions)
        for seed, run in result.runs.items()
        if (baseline := comparison.baseline.get(seed)) and run.predictions and baseline.predictions
    ]
    if not pairs:
        return None
    target, counts = pairs[0][1].target, pairs[0][1].counts
    scored = target.scored(counts)
    if len(scored.sizes) == 1:
        return None
    effects = np.mean(
        [influence(target.scored(a.counts)) - influence(target.scored(b.counts)) for a, b in pairs], axis=0
    )
    variances, worth = np.square(effects / len(scored.sizes)).sum(0), row_worth(scored)
    variances[worth.argmax()] += UNSEEN_DISAGREEMENTS * worth.max() ** 2
    worst = int(variances.argmax())
    rows = int(scored.sizes[worst])
    if rows <= _HANDFUL and rows < scored.sizes.max() / 3 and variances[worst] > variances.sum() / 2:
        return target.names[np.flatnonzero(counts.sizes)[worst]], rows
    return None
