"""The report as HTML, Markdown and LaTeX, with its figures."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from augcheck import diff, store
from augcheck.report import escaping, figures, tables
from augcheck.report.analysis import Report
from augcheck.report.verdicts import method_order

_EXAMPLE_CHARACTERS = 600


def write(report: Report, folder: Path, latex: bool, pdf: bool) -> None:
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
