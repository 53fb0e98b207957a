"""The report as HTML, Markdown and LaTeX, with its figures."""

import base64
from dataclasses import dataclass
from pathlib import Path

import jinja2

from augcheck.arms import diff
from augcheck.evaluation.comparisons import method_order
from augcheck.evaluation.design import Design
from augcheck.io import store
from augcheck.report import escaping, figures, tables
from augcheck.report.advice import Answer
from augcheck.report.analysis import Report, Section
from augcheck.terminal.console import printable

_EXAMPLE_CHARACTERS = 600


@dataclass
class _Panel:
    """One model's arms."""

    forest: figures.Plot | None
    numbers: tables.Grid


@dataclass
class _View:
    """One section, ready to be drawn."""

    answer: Answer
    panels: list[_Panel]  # the recommended model's first
    learners: figures.Plot | None
    learner_table: tables.Grid
    curve: figures.Plot | None
    class_table: tables.Grid
    suspect_table: tables.Grid

    @classmethod
    def of(cls, section: Section, design: Design) -> _View:
        decision = section.answer.decision
        comparisons = sorted(decision.comparisons, key=lambda comparison: comparison is not decision.leader)
        return cls(
            section.answer,
            [_Panel(figures.forest(c, design), tables.verdict_table(c, design)) for c in comparisons],
            figures.learners(decision),
            tables.learner_table(decision),
            figures.learning_curve(decision.leader, section.curve),
            tables.class_table(decision.leader, section.class_results),
            tables.suspect_table(decision, section.suspects),
        )

    def grids(self) -> list[tables.Grid]:
        return [self.learner_table, *(panel.numbers for panel in self.panels), self.class_table, self.suspect_table]

    def plots(self) -> list[figures.Plot]:
        return [plot for plot in (self.learners, *(panel.forest for panel in self.panels), self.curve) if plot]


def write(report: Report, folder: Path, latex: bool, pdf: bool) -> None:
    views = [_View.of(section, report.design) for section in report.sections]
    scatters = figures.scatters(report)
    grids = [grid for view in views for grid in view.grids()]
    grids += [*report.table1, *report.table2, *report.strength_tables.values()]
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
    names = ["report.html", "report.md", "tables.tex"] if latex else ["report.html", "report.md"]
    for name in names:
        template = environment.get_template(f"{name}.j2")
        text = template.render(report=report, views=views, grids=grids, scatters=scatters, strengths=strengths)
        (folder / name).write_text(printable(text), "utf-8")
    if pdf:
        for number, plot in enumerate([*(plot for view in views for plot in view.plots()), *scatters], 1):
            (folder / f"{store.slug('figure', number, plot.title)}.pdf").write_bytes(plot.render("pdf"))
