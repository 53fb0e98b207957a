"""The report's figures. Shape and fill carry every meaning, so they read in greyscale; each fits a phone's width."""

import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from augcheck.arms.arm import ONE_STEP, TWO_STEP
from augcheck.evaluation.comparisons import Comparison, mean_f1, percent, sample
from augcheck.evaluation.curve import Curve
from augcheck.evaluation.decision import Decision
from augcheck.evaluation.design import Design
from augcheck.evaluation.intervals import HELPS, HURTS, UNCLEAR, f1_interval
from augcheck.report.advice import short_name
from augcheck.report.analysis import Report
from augcheck.report.correlations import POOLED, Correlation
from augcheck.report.tables import seeds_text

_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "text.parse_math": False,  # a user's $ is a dollar sign
    "svg.fonttype": "none",
    "svg.hashsalt": "augcheck",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_INK, _GREY, _BLUE, _RUST = "#1c2430", "#7a838f", "#0b5cad", "#a8430b"
_VERDICTS = {HELPS: ("^", _BLUE, _BLUE), UNCLEAR: ("o", _GREY, "white"), HURTS: ("v", _RUST, _RUST)}
_STRATEGIES = {ONE_STEP: ("o", _INK), TWO_STEP: ("s", "white")}
_WIDTH = 4.6


@dataclass
class Plot:
    title: str
    draw: Callable[[], Figure]

    def render(self, format: str) -> bytes:
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a browser draws names in its own fonts
            buffer = io.BytesIO()
            self.draw().savefig(buffer, format=format, metadata={"Date" if format == "svg" else "CreationDate": None})
        return buffer.getvalue()


def _axes(height: float, left: float, right: float = 0.12) -> tuple[Figure, Axes]:
    """Margins are fixed, in inches: working them out would take longer than the drawing."""
    figure = Figure(figsize=(_WIDTH, height))
    return figure, figure.add_axes((left / _WIDTH, 0.45 / height, 1 - (left + right) / _WIDTH, 1 - 0.75 / height))


def _legend(figure: Figure) -> None:
    figure.legend(loc="upper right", ncols=4, handletextpad=0.2, columnspacing=0.8, borderaxespad=0.1)


def _shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]}…{text[-(limit // 2) :]}"


def _forest(comparison: Comparison, design: Design) -> Figure:
    paired = comparison.paired()
    has_two_strategies = len({result.arm.strategy for result, _ in paired}) > 1
    figure, axes = _axes(0.95 + 0.19 * len(paired), 1.95 if has_two_strategies else 1.55, 0.85)
    axes.axvline(0, color=_INK, linewidth=0.8)
    for verdict, (marker, edge, face) in _VERDICTS.items():
        rows = {row: difference for row, (_, difference) in enumerate(paired) if difference.verdict == verdict}
        if rows:
            ends = np.array([difference.interval or (difference.delta,) * 2 for difference in rows.values()]) * 100
            axes.hlines(list(rows), ends[:, 0], ends[:, 1], color=edge)
            deltas = [difference.delta * 100 for difference in rows.values()]
            axes.plot(deltas, list(rows), marker, color=edge, markerfacecolor=face, markersize=5, label=verdict)
    bounds = {row: bound * 100 for row, (result, _) in enumerate(paired) if (bound := result.gain_at_most) is not None}
    if bounds:
        axes.plot(list(bounds.values()), list(bounds), "|", color=_INK, markersize=7, label="gain at most")

    beside: dict[str, Any] = {"va": "center", "transform": axes.get_yaxis_transform()}
    for row, (result, _) in enumerate(paired):
        name = _shortened(result.arm.method_label, 22)
        axes.text(-0.03, row, f"{name}, {result.arm.strategy}" if has_two_strategies else name, ha="right", **beside)
        axes.text(1.04, row, seeds_text(result, design), color=_GREY, **beside)
    axes.text(1.04, len(paired) + 0.3, "seeds", color=_GREY, **beside)
    axes.set(yticks=[], ylim=(len(paired) - 0.4, -0.6), xlabel="change in F1, points")
    axes.spines["left"].set_visible(False)
    _legend(figure)
    return figure


def _learners(decision: Decision) -> Figure:
    shown = decision.ranked()
    figure, axes = _axes(0.8 + 0.42 * len(shown), 0.15, 0.2)
    for row, comparison in enumerate(shown):
        f1, colour = mean_f1(comparison.baseline), _BLUE if comparison is decision.leader else _GREY
        axes.hlines(row, *f1_interval(sample(comparison.baseline)) or (f1, f1), color=colour)
        axes.plot(f1, row, "o", color=colour, markersize=5)
        name = short_name(comparison.model)
        axes.text(0, row - 0.2, f"{f1:.3f}  {_shortened(name, 56)}", transform=axes.get_yaxis_transform())
    axes.set(yticks=[], ylim=(len(shown) - 0.6, -0.6), xlabel="F1 without augmentation, with its 95% interval")
    axes.spines["left"].set_visible(False)
    return figure


def _curve(curve: Curve) -> Figure:
    figure, axes = _axes(2.5, 0.65, 0.25)
    sizes, scores = zip(*curve.points, strict=True)
    axes.plot(sizes, scores, "o-", color=_BLUE, markersize=4, label="measured")
    if curve.size == sizes[-1]:
        ahead = [curve.size, 2 * curve.size]
        style: dict[str, Any] = {"color": _GREY, "markerfacecolor": "white", "markersize": 4, "markevery": [1]}
        axes.plot(ahead, [curve.f1_at(size) for size in ahead], "o--", label="projected", **style)
        sizes = (*sizes, ahead[1])
    axes.set(xscale="log", xlabel="training rows" if curve.counts_rows else "share of the training rows", ylabel="F1")
    axes.set_xticks(sizes, [f"{size:,.0f}" if curve.counts_rows else percent(size) for size in sizes])
    axes.minorticks_off()
    _legend(figure)
    return figure


def _scatter(correlations: Sequence[Correlation]) -> Figure:
    figure, axes = _axes(2.9, 0.65)
    axes.axhline(0, color=_GREY, linewidth=0.8)
    for correlation in correlations:
        marker, face = _STRATEGIES[correlation.strategy]
        x, y = [point.strength for point in correlation.points], [point.delta * 100 for point in correlation.points]
        axes.plot(x, y, marker, color=_INK, markerfacecolor=face, markersize=4, label=correlation.strategy)
    axes.set(xlabel=f"{correlations[0].metric} (weaker augmentation to the right)", ylabel="change in F1, points")
    _legend(figure)
    return figure


def forest(comparison: Comparison, design: Design) -> Plot | None:
    if not comparison.paired():
        return None
    return Plot(f"Change in F1: {comparison.title}", partial(_forest, comparison, design))


def learners(decision: Decision) -> Plot | None:
    if len(decision.ranked()) < 2:
        return None
    return Plot(f"The classifiers: {decision.title}", partial(_learners, decision))


def learning_curve(comparison: Comparison, curve: Curve | None) -> Plot | None:
    return Plot(f"Learning curve: {comparison.title}", partial(_curve, curve)) if curve else None


def scatters(report: Report) -> list[Plot]:
    """For the recommended models only. Table 2 has the correlations of all."""
    recommended = {(answer.decision.task, answer.decision.leader.model) for answer in report.answers}
    groups = defaultdict(list)
    for c in report.correlations:
        if c.fraction == POOLED and c.points and (c.task, c.model) in recommended:
            groups[f"{c.metric} against gain: {c.task}, {c.model}"].append(c)
    return [Plot(title, partial(_scatter, group)) for title, group in groups.items()]
