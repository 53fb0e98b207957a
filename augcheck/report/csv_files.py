"""The report's numbers as CSV files."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from augcheck.report import escaping
from augcheck.report.analysis import Report
from augcheck.report.imported import SCORE_COLUMNS
from augcheck.strength.arguments import METRICS


def _csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            writer.writerow(round(cell, 10) if isinstance(cell, float) else escaping.to_csv_cell(cell) for cell in row)


def score_rows(report: Report) -> list[list[Any]]:
    return sorted(
        [*(getattr(run, name) for name in SCORE_COLUMNS), "; ".join(run.flags)] for run in report.evidence.runs
    )


def write(report: Report, folder: Path) -> None:
    flagged = any(run.flags for run in report.evidence.runs)
    _csv(folder / "scores.csv", SCORE_COLUMNS + ["flags"] * flagged, (row[: 7 + flagged] for row in score_rows(report)))
    _csv(
        folder / "strength.csv",
        ["task", "method", *METRICS],
        sorted([s.task, s.method, *(s.means.get(metric) for metric in METRICS)] for s in report.evidence.strengths),
    )
    _csv(
        folder / "table1.csv",
        ["task", "model", "fraction", "strategy", "method", "f1", "delta"],
        ([task, *key, score.f1, score.delta] for task, cells in report.scores.items() for key, score in cells.items()),
    )
    _csv(
        folder / "verdicts.csv",
        "task model fraction strategy method seeds delta ci_low ci_high verdict".split(),
        (
            [c.task, c.model, c.fraction, arm.strategy, arm.method]
            + ([d.seeds, d.delta, *(d.interval or (None, None))] if (d := arm.difference) else [0, None, None, None])
            + [arm.verdict]
            for c in report.comparisons
            for arm in c.arms
        ),
    )
    nothing = None, None, None
    _csv(
        folder / "correlations.csv",
        "task model fraction strategy metric pearson pearson_low pearson_high".split()
        + "spearman spearman_low spearman_high methods reason".split(),
        (
            [
                c.task,
                c.model,
                c.fraction,
                c.strategy,
                c.metric,
                *(c.pearson or nothing),
                *(c.spearman or nothing),
                c.methods,
                c.reason,
            ]
            for c in report.correlations
        ),
    )
