"""Write a report's folder."""

import base64
import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2

from augcheck import diff, store
from augcheck.errors import require, some
from augcheck.report import escaping, figures, tables
from augcheck.report.analysis import Report
from augcheck.report.imported import SCORE_COLUMNS
from augcheck.report.verdicts import method_order
from augcheck.strength.arguments import METRICS

KIND = "a report"
_EXAMPLE_CHARACTERS = 600


def write(report: Report, folder: Path, latex: bool = False, pdf: bool = False) -> Path:
    """Returns the page's path. A report is cheap to redo, so it replaces an earlier one; other files there stay."""
    settings = {"scores": store.fingerprint(_score_rows(report)), "latex": latex, "pdf": pdf}
    with store.locked(folder):
        earlier = store.read(folder, KIND).info["files"] if (folder / store.MANIFEST).exists() else []
        ready = store.hidden_sibling(folder, "ready") if folder.exists() else folder
        files: list[str] = []
        with store.writing(ready, KIND, settings, {"files": files}) as draft:
            _write_csv_files(report, draft)
            _write_documents(report, draft, latex, pdf)
            files += sorted(file.name for file in draft.iterdir())
            clashes = [name for name in files if name not in earlier and (folder / name).exists()]
            require(not clashes, f"{folder} has its own {some(clashes)}. Choose another --output_dir.")
        if ready != folder:  # file by file: the folder may be the user's working directory
            for name in store.MANIFEST, *files:
                (ready / name).replace(folder / name)
            ready.rmdir()
            for name in set(earlier) - set(files):
                (folder / Path(name).name).unlink(missing_ok=True)
    return folder / "report.html"


def _write_documents(report: Report, folder: Path, latex: bool, pdf: bool) -> None:
    plots: dict[str, Sequence[figures.Plot | None]] = {
        "forests": [figures.forest(comparison) for comparison in report.comparisons],
        "sizes": figures.sizes(report),
        "scatters": figures.scatters(report),
    }
    verdict_tables = [tables.verdict_table(comparison) for comparison in report.comparisons]
    strengths = sorted(report.evidence.strengths, key=lambda strength: method_order(strength.method))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("augcheck.report"),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "md": escaping.markdown,
        "tex": escaping.latex,
        "svg": lambda plot: "data:image/svg+xml;base64," + base64.b64encode(plot.render("svg")).decode(),
        "marked": lambda pair: diff.marked(*(text[:_EXAMPLE_CHARACTERS] for text in pair)),
    }
    for name in ["report.html", "report.md"] + ["tables.tex"] * latex:
        text = environment.get_template(f"{name}.j2").render(
            report=report, verdicts=verdict_tables, strengths=strengths, **plots
        )
        (folder / name).write_text(text, "utf-8")
    for number, plot in enumerate(filter(None, (plot for group in plots.values() for plot in group)) if pdf else (), 1):
        (folder / f"{store.slug('figure', number, plot.title)}.pdf").write_bytes(plot.render("pdf"))


def _csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        for row in rows:
            writer.writerow(round(cell, 10) if isinstance(cell, float) else escaping.to_csv_cell(cell) for cell in row)


def _score_rows(report: Report) -> list[list[Any]]:
    return sorted(
        [*(getattr(run, name) for name in SCORE_COLUMNS), "; ".join(run.flags)] for run in report.evidence.runs
    )


def _write_csv_files(report: Report, folder: Path) -> None:
    flagged = any(run.flags for run in report.evidence.runs)
    _csv(
        folder / "scores.csv", SCORE_COLUMNS + ["flags"] * flagged, (row[: 7 + flagged] for row in _score_rows(report))
    )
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
