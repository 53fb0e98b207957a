"""The report's tables, in one form that each output format draws."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from augcheck.arms import BASELINE, NO_METHOD
from augcheck.report.advice import points
from augcheck.report.correlations import POOLED, Correlation, Estimate
from augcheck.report.evidence import Strength, is_control
from augcheck.report.verdicts import Comparison, mean_f1, method_order, percent
from augcheck.strength.arguments import METRICS

MISSING = "–"


class Cell(NamedTuple):
    text: str
    shade: float = 0.0  # from -1 to 1


@dataclass
class Grid:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""


class Score(NamedTuple):
    f1: float
    delta: float | None  # paired, from the baseline
    marks: str


ScoreKey = tuple[str, float, str, str]  # model, fraction, strategy, method
Scores = dict[ScoreKey, Score]


def scores_by_task(comparisons: Sequence[Comparison]) -> dict[str, Scores]:
    """Table 1's cells for each task and, where every task has a cell, their mean."""
    tasks: dict[str, Scores] = {}
    for c in comparisons:
        cells = tasks.setdefault(c.task, {})
        arms = [(BASELINE, NO_METHOD, c.baseline, None)] * bool(c.baseline)
        for strategy, method, runs, delta in arms + [(a.strategy, a.method, a.runs, a.difference) for a in c.arms]:
            marks = "*" * (runs.keys() != c.baseline.keys()) + "†" * any(run.flags for run in runs.values())
            cells[c.model, c.fraction, strategy, method] = Score(mean_f1(runs), delta.delta if delta else None, marks)
    if len(tasks) > 1 and (shared := set.intersection(*map(set, tasks.values()))):
        means = {}
        for key in sorted(shared):
            f1s, deltas, marks_ = zip(*(cells[key] for cells in tasks.values()), strict=True)
            mean_delta = None if None in deltas else statistics.fmean(deltas)
            means[key] = Score(statistics.fmean(f1s), mean_delta, "".join(sorted(set("".join(marks_)))))
        tasks[f"mean over {len(tasks)} tasks"] = means
    return tasks


def table1(task: str, cells: Scores) -> list[Grid]:
    """One grid for each model, so that it fits a page."""
    grids = []
    for model in sorted({key[0] for key in cells}):
        own = {key[1:]: score for key, score in cells.items() if key[0] == model}
        strategies = sorted({key[1] for key in own} - {BASELINE}) or [BASELINE]
        columns = [(f, strategy) for strategy in strategies for f in sorted({key[0] for key in own}, reverse=True)]
        scale = max(0.01, *(abs(score.delta or 0) for score in own.values()))
        rows = [[Cell(BASELINE), *(_score_cell(own.get((f, BASELINE, NO_METHOD)), scale) for f, _ in columns)]]
        for method in sorted({key[2] for key in own} - {NO_METHOD}, key=method_order):
            rows.append([Cell(method), *(_score_cell(own.get((*column, method)), scale) for column in columns)])
        marks = "".join(score.marks for score in own.values())
        note = "Mean test F1 over seeds. ▲ is above the baseline, which is not a verdict."
        note += " * Other seeds than the baseline's." * ("*" in marks) + " † Includes a collapsed run." * ("†" in marks)
        header = ["method", *(f"{strategy} {percent(fraction)}" for fraction, strategy in columns)]
        grids.append(Grid(f"Table 1: {task}, {model}", header, rows, note))
    if tally := _above_baseline(cells):
        grids[-1].note += f" Cells above the baseline in {task}, without controls: {tally}."
    return grids


def _score_cell(score: Score | None, scale: float) -> Cell:
    if score is None:
        return Cell(MISSING)
    return Cell(f"{score.f1:.4f}{'▲' * ((score.delta or 0) > 1e-9)}{score.marks}", (score.delta or 0) / scale)


def _above_baseline(cells: Scores) -> str:
    deltas = [(key[1], s.delta) for key, s in cells.items() if s.delta is not None and not is_control(key[3])]
    total, above = Counter(f for f, _ in deltas), Counter(f for f, delta in deltas if delta > 1e-9)
    return ", ".join(f"{above[f]} of {total[f]} at {percent(f)}" for f in sorted(total, reverse=True))


def estimate_text(estimate: Estimate) -> str:
    return "{:+.2f} ({:+.2f} to {:+.2f})".format(*estimate).replace("-", "−")


def table2(correlations: Sequence[Correlation]) -> list[Grid]:
    """Pooled over the fractions, as in the paper. correlations.csv has each fraction too."""

    def cell(estimate: Estimate | None, reason: str) -> Cell:
        return Cell(estimate_text(estimate), estimate.value) if estimate else Cell(reason)

    pooled = [c for c in correlations if c.fraction == POOLED]
    note = (
        "Positive: weaker augmentation did better. All fractions pooled; 95% intervals, not corrected for their number."
    )
    return [
        Grid(
            f"Table 2: strength against change in F1, {model}",
            ["task", "strategy", "metric", "Pearson", "Spearman"],
            [
                [Cell(c.task), Cell(c.strategy), Cell(c.metric), cell(c.pearson, c.reason), cell(c.spearman, MISSING)]
                for c in pooled
                if c.model == model
            ],
            note,
        )
        for model in sorted({c.model for c in pooled})
    ]


def verdict_table(comparison: Comparison) -> Grid:
    rows = []
    for arm, difference in comparison.paired():
        interval = " to ".join(map(points, difference.interval)) if difference.interval else MISSING
        cells = arm.name, str(difference.seeds), points(difference.delta), interval, arm.verdict
        rows.append(list(map(Cell, cells)))
    note = f"F1 points from the baseline. The 95% intervals hold for all {len(comparison.arms)} arms at once."
    return Grid(f"Verdicts: {comparison.title}", ["arm", "seeds", "change", "interval", "verdict"], rows, note)


def strength_table(task: str, strengths: Sequence[Strength]) -> Grid:
    own = sorted((s for s in strengths if s.task == task), key=lambda s: method_order(s.method))
    metrics = [metric for metric in METRICS if any(metric in s.means for s in own)]
    rows = []
    for s in own:
        cells = [s.method, *(f"{s.means[m]:.{1 if m == 'bleu' else 3}f}" if m in s.means else MISSING for m in metrics)]
        if f := s.facts:
            cells += [
                f"{1 - f['unchanged'] / f['rows']:.0%}",
                f"{f['rows']:,}",
                f"{f['scored']:,}",
                f"{f['seconds']:.1f}",
            ]
        rows.append(list(map(Cell, cells)))
    header = ["method", *metrics, *["changed", "rows", "scored", "seconds"] * bool(own[0].facts)]
    return Grid(f"Strength: {task}", header, rows, "Mean similarity to the original text. Lower is stronger.")
