"""The report's numbers for other programs: answer.json and the CSV files."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from augcheck.evaluation.comparisons import ArmResult
from augcheck.evaluation.label_errors import Suspect
from augcheck.io import store
from augcheck.io.cells import to_csv_cell
from augcheck.report.analysis import Answer, Report
from augcheck.report.imported import SCORE_COLUMNS
from augcheck.runs.stored_best import ReviewFacts
from augcheck.strength.arguments import METRICS
from augcheck.terminal.console import printable

_ARM_COLUMNS = ["task", "model", "fraction", "strategy", "method"]


def score_rows(report: Report) -> list[list[Any]]:
    return sorted(
        [
            run.task,
            run.model,
            run.fraction,
            run.arm.strategy,
            run.arm.method_label,
            run.seed,
            run.f1,
            "; ".join(run.flags),
        ]
        for run in report.evidence.runs
    )


def answer_entry(answer: Answer) -> dict[str, Any]:
    decision, quality, facts = answer.decision, answer.quality, answer.facts
    gain = decision.winner.difference if decision.winner else None
    return {
        "task": decision.task,
        "fraction": decision.fraction,
        "decision": decision.action.value,
        "model": decision.leader.model,
        "members": decision.blend.shares if decision.blend else None,
        "strategy": decision.arm.strategy,
        "method": decision.arm.method if decision.blend else decision.arm.method_label,
        "f1": decision.f1,
        "f1_interval": decision.f1_interval,
        "gain": gain.interval if gain else None,
        "gain_at_most": decision.gain_at_most,
        "methods_covered": decision.covered,
        "headline": answer.headline,
        "metric": quality.target.metric if quality else None,
        "macro_f1": quality.macro_f1 if quality else None,
        "accuracy": quality.accuracy if quality else None,
        "review": _review_entry(facts.review) if facts else None,
        "previous": facts.previous._asdict() if facts and facts.previous else None,
        "choices": [choice._asdict() for choice in facts.choices] if facts else [],
        "label_next": facts.label_next if facts else 0,
    }


def _review_entry(review: ReviewFacts) -> dict[str, Any]:
    return review.chosen._asdict() | {
        "trades": [trade._asdict() for trade in review.trades],
        "taught_by": review.taught_by,
        "out_of_scope": review.on_test_file._asdict() if review.on_test_file else None,
    }


def write(report: Report, folder: Path) -> None:
    store.write_json(folder / "answer.json", [answer_entry(answer) for answer in report.answers])
    has_flags = any(run.flags for run in report.evidence.runs)
    columns = [*SCORE_COLUMNS, "flags"] if has_flags else SCORE_COLUMNS
    _csv(folder / "scores.csv", columns, (row[: len(columns)] for row in score_rows(report)))
    _csv(
        folder / "strength.csv",
        ["task", "method", *METRICS],
        sorted([s.task, s.method, *(s.means.get(metric) for metric in METRICS)] for s in report.evidence.strengths),
    )
    _csv(
        folder / "table1.csv",
        [*_ARM_COLUMNS, "f1", "delta"],
        ([task, *key, score.f1, score.delta] for task, cells in report.scores.items() for key, score in cells.items()),
    )
    _csv(
        folder / "verdicts.csv",
        [*_ARM_COLUMNS, "seeds", "delta", "ci_low", "ci_high", "verdict", "gain_at_most"],
        ([c.task, c.model, c.fraction, *_verdict_cells(result)] for c in report.comparisons for result in c.arms),
    )
    of_most_rows = {answer.decision.task: answer for answer in report.answers}
    _csv(
        folder / "label_errors.csv",
        ["task", *Suspect._fields],
        ([task, *suspect] for task, answer in of_most_rows.items() for suspect in answer.suspects),
    )
    estimates = [f"{name}{end}" for name in ("pearson", "spearman") for end in ("", "_low", "_high")]
    rows = []
    for c in report.correlations:
        pearson, spearman = (estimate or (None, None, None) for estimate in (c.pearson, c.spearman))
        rows.append([c.task, c.model, c.fraction, c.strategy, c.metric, *pearson, *spearman, c.methods, c.reason])
    _csv(folder / "correlations.csv", [*_ARM_COLUMNS[:4], "metric", *estimates, "methods", "reason"], rows)


def _verdict_cells(result: ArmResult) -> list[Any]:
    difference = result.difference
    numbers = (
        [difference.seeds, difference.delta, *(difference.interval or (None, None))]
        if difference
        else [0, None, None, None]
    )
    return [result.arm.strategy, result.arm.method_label, *numbers, result.verdict, result.gain_at_most]


def _csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    def cell(value: object) -> object:
        if isinstance(value, float):
            return round(value, 10)
        return to_csv_cell(printable(value)) if isinstance(value, str) else value

    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(cell, row) for row in rows)
