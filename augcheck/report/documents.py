"""The report as HTML, Markdown and LaTeX, with its figures."""

import base64
from pathlib import Path

import jinja2

from augcheck.arms import diff
from augcheck.io import store
from augcheck.report import escaping, outline
from augcheck.report.analysis import Report
from augcheck.report.figures import Plot
from augcheck.report.tables import Grid
from augcheck.terminal.console import printable

_EXAMPLE_CHARACTERS = 600


def write(report: Report, folder: Path, latex: bool, pdf: bool) -> None:
    answers = sorted(report.answers, key=lambda answer: (answer.decision.task, -answer.decision.fraction))
    sections = [(answer, outline.of_answer(answer, report)) for answer in answers]
    closing = outline.of_report(report)
    chapters = [chapter for _, own in sections for chapter in own] + closing
    parts = list(outline.flat(part for chapter in chapters for part in chapter.parts))
    grids, plots = (
        [part for part in parts if isinstance(part, Grid)],
        [part for part in parts if isinstance(part, Plot)],
    )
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
        "kind": lambda part: type(part).__name__,
        "svg": lambda plot: "data:image/svg+xml;base64," + base64.b64encode(plot.render("svg")).decode(),
        "marked": lambda pair: diff.marked(*(text[:_EXAMPLE_CHARACTERS] for text in pair)),
    }
    names = ["report.html", "report.md", "tables.tex"] if latex else ["report.html", "report.md"]
    for name in names:
        template = environment.get_template(f"{name}.j2")
        text = template.render(report=report, sections=sections, closing=closing, grids=grids)
        (folder / name).write_text(printable(text), "utf-8")
    if pdf:
        for number, plot in enumerate(plots, 1):
            (folder / f"{store.slug('figure', number, plot.title)}.pdf").write_bytes(plot.render("pdf"))
