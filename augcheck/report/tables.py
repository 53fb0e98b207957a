"""The report's tables, in one form that each output format draws."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from augcheck.arms.arm import BASELINE, NO_METHOD
from augcheck.evaluation.classes import ClassResult
from augcheck.evaluation.comparisons import ArmResult, Comparison, mean_f1, method_order, percent
from augcheck.evaluation.correlation import Estimate
from augcheck.evaluation.decision import Decision
from augcheck.evaluation.design import Design
from augcheck.evaluation.intervals import HELPS, HURTS
from augcheck.evaluation.label_errors import Suspect
from augcheck.evaluation.runs import Strength
from augcheck.report.advice import points, short_name
from augcheck.report.correlations import POOLED, Correlation
from augcheck.strength.arguments import METRICS

_ARROWS = {HELPS: "▲", HURTS: "▼"}
_MARKS = {
    "▲": "The verdict is helps.",
    "▼": "The verdict is hurts.",
    "*": "Other seeds than the baseline's.",
    "‡": "No baseline was run.",
    "†": "Includes a collapsed run.",
}
_SUSPECTS_SHOWN, _SUSPECT_CHARACTERS = 20, 300
MISSING = "–"


class Cell(NamedTuple):
    text: str
    stress: str = ""  # up or down, for a figure that is not noise; or text, for words that may wrap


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
        if c.baseline:
            marks = "†" if any(run.flags for run in c.baseline.values()) else ""
            cells[c.model, c.fraction, BASELINE, NO_METHOD] = Score(mean_f1(c.baseline), None, marks)
        for result in c.arms:
            marks = _ARROWS.get(result.verdict, "")
            if result.runs.keys() != c.baseline.keys():
                marks += "*" if c.baseline else "‡"
            if any(run.flags for run in result.runs.values()):
                marks += "†"
            delta = result.difference.delta if result.difference else None
            key = c.model, c.fraction, result.arm.strategy, result.arm.method_label
            cells[key] = Score(mean_f1(result.runs), delta, marks)
    if len(tasks) > 1 and (shared := set.intersection(*map(set, tasks.values()))):
        means = {}
        for key in sorted(shared):
            f1s, deltas, all_marks = zip(*(cells[key] for cells in tasks.values()), strict=True)
            mean_delta = None if None in deltas else statistics.fmean(deltas)
            kept = "".join(mark for mark in "*‡†" if mark in "".join(all_marks))  # a verdict is about one task
            means[key] = Score(statistics.fmean(f1s), mean_delta, kept)
        tasks[f"mean over {len(tasks)} tasks"] = means
    return tasks


def table1(task: str, cells: Scores) -> list[Grid]:
    """One grid for each model, so that it fits a page."""
    grids = []
    for model in sorted({key[0] for key in cells}):
        own = {key[1:]: score for key, score in cells.items() if key[0] == model}
        strategies = sorted({key[1] for key in own} - {BASELINE}) or [BASELINE]
        columns = [(f, strategy) for strategy in strategies for f in sorted({key[0] for key in own}, reverse=True)]
        rows = [[Cell(BASELINE), *(_score_cell(own.get((f, BASELINE, NO_METHOD))) for f, _ in columns)]]
        for method in sorted({key[2] for key in own} - {NO_METHOD}, key=method_order):
            rows.append([Cell(method), *(_score_cell(own.get((*column, method))) for column in columns)])
        marks = "".join(score.marks for score in own.values())
        note = " ".join(["Mean test F1 over seeds.", *(f"{m} {text}" for m, text in _MARKS.items() if m in marks)])
        header = ["method", *(f"{strategy} {percent(fraction)}" for fraction, strategy in columns)]
        grids.append(Grid(f"Table 1: {task}, {model}", header, rows, note))
    return grids


def _score_cell(score: Score | None) -> Cell:
    if score is None:
        return Cell(MISSING)
    return Cell(f"{score.f1:.4f}{score.marks}", {"▲": "up", "▼": "down"}.get(score.marks[:1], ""))


def estimate_text(estimate: Estimate) -> str:
    return "{:+.2f} ({:+.2f} to {:+.2f})".format(*estimate).replace("-", "−")


def table2(correlations: Sequence[Correlation]) -> list[Grid]:
    """Pooled over the fractions, as in the paper. correlations.csv has each fraction too."""

    def cell(estimate: Estimate | None, reason: str) -> Cell:
        return Cell(estimate_text(estimate)) if estimate else Cell(reason)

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


def seeds_text(result: ArmResult, design: Design) -> str:
    """How many seeds an arm has, and whether a race stopped running it because it cannot reach --min_gain."""
    is_dropped = design.is_race and result.gain_at_most is not None and result.gain_at_most <= design.min_gain
    return f"{result.difference.seeds if result.difference else 0}{', dropped' if is_dropped else ''}"


def _points_or_missing(value: float | None) -> str:
    return MISSING if value is None else points(value)


def verdict_table(comparison: Comparison, design: Design) -> Grid:
    rows = []
    for result, difference in comparison.paired():
        interval = " to ".join(map(points, difference.interval)) if difference.interval else MISSING
        seeds = seeds_text(result, design)
        cells = result.name, seeds, points(difference.delta), interval, _points_or_missing(result.gain_at_most)
        rows.append([*map(Cell, cells), Cell(result.verdict, {HELPS: "up", HURTS: "down"}.get(result.verdict, ""))])
    tried = max((difference.arms_tried for _, difference in comparison.paired()), default=0)
    note = f"F1 points from the baseline. The 95% intervals hold for all {tried} arms at once."
    return Grid(
        f"Verdicts: {comparison.title}", ["arm", "seeds", "change", "interval", "at most", "verdict"], rows, note
    )


def learner_table(decision: Decision) -> Grid:
    if decision.blend:
        return _member_table(decision, decision.blend.shares)
    rows = []
    for c in decision.ranked():
        winner = c.winner()
        advice = "did not learn" if c.failure else winner.name if winner else "none"
        cells = f"{mean_f1(c.baseline):.3f}", str(len(c.arms)), _points_or_missing(c.gain_at_most), advice
        rows.append([Cell(c.model, "text"), *map(Cell, cells)])
    return Grid(f"Classifiers: {decision.title}", ["model", "F1", "arms", "gain at most", "helps"], rows)


def _member_table(decision: Decision, shares: dict[str, float]) -> Grid:
    rows = []
    for c in decision.ranked():
        share = f"{shares[c.model]:.0%}" if c.model in shares else "" if c in decision.comparisons else "left out"
        rows.append(
            [Cell(short_name(c.model), "text"), Cell(f"{mean_f1(c.baseline):.3f}"), Cell(share), Cell(str(len(c.arms)))]
        )
    return Grid(f"Classifiers: {decision.title}", ["model", "F1", "share of the blend", "arms"], rows)


def class_table(comparison: Comparison, results: Sequence[ClassResult]) -> Grid:
    winner = comparison.winner()
    rows = []
    for result in results:
        scores = [f"{f1:.3f}" for f1 in (result.f1, result.f1_with_winner) if f1 is not None]
        rows.append(list(map(Cell, [result.name, f"{result.rows:,}", *scores, result.mistaken_for or MISSING])))
    header = ["class", "rows", "F1", *([f"with {winner.name}"] if winner else []), "most often taken for"]
    return Grid(f"Classes: {comparison.title}", header, rows, "Worst first. The F1 of a class with few rows is rough.")


def suspect_table(decision: Decision, suspects: Sequence[Suspect]) -> Grid:
    rows = []
    for s in suspects[:_SUSPECTS_SHOWN]:
        where = f"line {s.line}" if s.line else f"{s.split} row {s.source_index}"
        text = Cell(s.text[:_SUSPECT_CHARACTERS], "text")
        rows.append([Cell(where), text, Cell(s.label), Cell(s.suggested_label), Cell(f"{s.score:.0%}")])
    note = f"Surest first. label_errors.csv has all {len(suspects):,}."
    return Grid(f"Likely label errors: {decision.title}", ["where", "text", "label", "likelier", "chance"], rows, note)


def strength_table(task: str, strengths: Sequence[Strength]) -> Grid:
    own = sorted((s for s in strengths if s.task == task), key=lambda s: method_order(s.method))
    metrics = [metric for metric in METRICS if any(metric in s.means for s in own)]
    has_facts, rows = bool(own[0].facts), []
    for s in own:
        cells = [s.method, *(f"{s.means[m]:.{1 if m == 'bleu' else 3}f}" if m in s.means else MISSING for m in metrics)]
        if facts := s.facts:
            shares = 1 - facts["unchanged"] / facts["rows"], facts.get("label_changes"), facts.get("new_words")
            cells += [MISSING if share is None else f"{share:.0%}" for share in shares]
            cells += [f"{facts['rows']:,}", f"{facts['scored']:,}", f"{facts['seconds']:.1f}"]
        rows.append(list(map(Cell, cells)))
    header, note = ["method", *metrics], "Mean similarity to the original text. Lower is stronger."
    if has_facts:
        header += ["changed", "label lost", "new words", "rows", "scored", "seconds"]
        note += (
            " A label is lost where TF-IDF, which never saw the row, gets it right and its copy wrong."
            " New words are those that no row of the copy's class has."
        )
    return Grid(f"Strength: {task}", header, rows, note)
