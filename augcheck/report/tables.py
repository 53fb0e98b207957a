"""The report's tables, in one form that each output format draws."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from augcheck.arms.arm import BASELINE, NO_METHOD
from augcheck.errors import listing
from augcheck.evaluation.classes import ClassResult
from augcheck.evaluation.comparisons import Comparison, mean_f1, method_order, percent, sample
from augcheck.evaluation.correlation import Estimate
from augcheck.evaluation.decision import Decision
from augcheck.evaluation.intervals import HELPS, HURTS, f1_interval
from augcheck.evaluation.label_errors import Suspect
from augcheck.evaluation.runs import Strength
from augcheck.report.correlations import POOLED, Correlation
from augcheck.report.wording import arm_name, gain_range, of_100, outward, points, short_name
from augcheck.runs.stored_best import Choice, ReviewFacts
from augcheck.strength.arguments import METRICS

_ARROWS = {HELPS: "▲", HURTS: "▼"}
_MARKS = {
    "▲": "Clearly helps.",
    "▼": "Clearly hurts.",
    "*": "Other seeds than the baseline's.",
    "‡": "No baseline was run.",
    "†": "Includes a run in which the model learned nothing.",
}
_SUSPECTS_SHOWN, _SUSPECT_CHARACTERS = 30, 300
MISSING = "–"


class Cell(NamedTuple):
    text: str
    stress: str = ""  # up or down, for a figure that is not noise; text or names, for words that may wrap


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
        grids.append(Grid(f"F1 by method: {task}, {short_name(model)}", header, rows, note))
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
        "A correlation runs from −1 to +1, and is positive if methods that change the texts less did better. All "
        "training sizes count together. In brackets is each one's own 95% interval."
    )
    return [
        Grid(
            f"Correlation of similarity with gain: {short_name(model)}",
            ["task", "strategy", "metric", "Pearson", "Spearman"],
            [
                [Cell(c.task), Cell(c.strategy), Cell(c.metric), cell(c.pearson, c.reason), cell(c.spearman, MISSING)]
                for c in pooled
                if c.model == model
            ],
            note,
        )
        for model in sorted({c.model for c in pooled if c.pearson})
    ]


def verdict_table(comparison: Comparison) -> Grid:
    rows = []
    for result, difference in comparison.paired():
        ends = map(points, found) if (found := gain_range(difference)) else (MISSING, MISSING)
        cells = arm_name(result, comparison), points(difference.delta), *ends
        verdict = Cell(result.verdict, {HELPS: "up", HURTS: "down"}.get(result.verdict, ""))
        rows.append([*map(Cell, cells), verdict, Cell(str(difference.seeds))])
    tried = max(difference.arms_tried for _, difference in comparison.paired())
    note = (
        f"In points of F1, with 95% confidence. The lower ends allow for the luck of {tried} tries. "
        "A seed is one repeat of the training. verdicts.csv has the two-sided intervals, which are wider."
    )
    header = ["method", "change", "at least", "at most", "verdict", "seeds"]
    return Grid(f"Gain of each method on {short_name(comparison.model)}", header, rows, note)


def learner_table(decision: Decision) -> Grid:
    rows = []
    for c in decision.ranked():
        interval = f1_interval(sample(c.baseline))
        ends = "{:.2f} to {:.2f}".format(*outward(*interval, digits=2)) if interval else MISSING
        if c.failure:
            role = "did not learn"
        elif c is decision.leader:
            role = "recommended"
        elif decision.blend and c.model in decision.blend.shares:
            role = f"{decision.blend.shares[c.model]:.0%} of the vote"
        else:
            role = "not used"
        rows.append([Cell(short_name(c.model), "names"), *map(Cell, (f"{mean_f1(c.baseline):.3f}", ends, role))])
    note = "Without augmentation. Where ranges overlap, the order may be luck."
    if any(":" in c.model for c in decision.ranked()):
        note += " Frozen and layers read a pretrained model as it is: its last layer, or several."
    return Grid("Every model that was tried", ["model", "F1", "likely range", "role"], rows, note)


def choice_table(choices: Sequence[Choice]) -> Grid:
    rows = []
    for own in choices:
        cells = own.name, f"{own.f1:.3f}", f"{own.megabytes:,.0f} MB", f"{own.milliseconds:,.0f} ms"
        rows.append([*map(Cell, cells), Cell(own.flags, "text")])
    note = "The time is for one text alone, on the machine that ran the study. Add the flags to the study's command."
    return Grid("Size and speed", ["classifier", "F1", "size", "time a text", "flags that train it"], rows, note)


def review_table(review: ReviewFacts) -> Grid:
    rows = []
    trades = {of_100(trade.answered): trade for trade in (*review.trades, review.chosen)}
    for trade in sorted(trades.values(), reverse=True):
        cells = f"{round(1 - trade.answered, 2):g}", f"{of_100(trade.answered)}%", f"{of_100(trade.right)}%"
        is_chosen = trade == review.chosen
        rows.append([Cell(text, "up" if is_chosen else "") for text in (*cells, "saved model" if is_chosen else "")])
    note = "Right counts among the answered texts. To choose another line, repeat the study with that --review_rate."
    return Grid("Answers against mistakes", ["review rate", "texts answered", "exactly right", ""], rows, note)


def class_table(comparison: Comparison, results: Sequence[ClassResult], has_tags: bool) -> Grid:
    winner, kind = comparison.winner(), "tag" if has_tags else "class"
    rows = []
    for result in results:
        scores = [f"{f1:.2f}" for f1 in (result.f1, result.f1_with_winner) if f1 is not None]
        numbers = map(Cell, [f"{result.rows:,}", *scores])
        rows.append([Cell(result.name, "names"), *numbers, Cell(result.mistaken_for or MISSING, "names")])
    with_winner = [f"F1 with {arm_name(winner, comparison)}"] if winner else []
    header = [kind, "rows", "F1", *with_winner, "most often taken for"]
    return Grid(f"F1 of each {kind}, worst first", header, rows, f"The F1 of a {kind} with few rows is rough.")


def suspect_table(suspects: Sequence[Suspect]) -> Grid:
    rows = []
    for s in suspects[:_SUSPECTS_SHOWN]:
        where = f"line {s.line}" if s.line else f"{s.split} row {s.source_index}"
        labels = (Cell(label or "no tag", "names") for label in (s.label, s.suggested_label))
        rows.append([Cell(s.text[:_SUSPECT_CHARACTERS], "text"), *labels, Cell(f"{of_100(s.score)}%"), Cell(where)])
    header = ["text", "your label", "likelier label", "chance", "where"]
    note = "The chance is that of your label being wrong. label_errors.csv has the whole list."
    return Grid("Labels that may be wrong", header, rows, note)


def strength_table(task: str, strengths: Sequence[Strength]) -> Grid:
    metrics = [metric for metric in METRICS if any(metric in s.means for s in strengths)]
    rows = []
    for s in strengths:
        cells = [s.method, *(f"{s.means[m]:.{1 if m == 'bleu' else 3}f}" if m in s.means else MISSING for m in metrics)]
        if facts := s.facts:
            shares = 1 - facts["unchanged"] / facts["rows"], facts.get("label_changes"), facts.get("new_words")
            cells += [MISSING if share is None else f"{share:.0%}" for share in shares]
            cells += [f"{facts['rows']:,}", f"{facts['scored']:,}", f"{facts['seconds']:.1f}"]
        rows.append(list(map(Cell, cells)))
    header = ["method", *metrics]
    note = f"The similarity of a copy to its original is measured by {listing(metrics)}. Lower means a stronger change."
    if strengths[0].facts:
        header += ["texts changed", "label lost", "new words", "copies", "copies measured", "seconds"]
        note += (
            " A label is lost where a simple classifier gets the original right and its copy wrong."
            " New words are those that no row of the copy's class has."
        )
    return Grid(f"Copies of {task}", header, rows, note)
