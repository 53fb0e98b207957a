"""The report's figures. Shape and fill carry every meaning, so they read in greyscale; each fits a phone's width."""

import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from augcheck.arms import ONE_STEP, TWO_STEP
from augcheck.report.analysis import Report
from augcheck.report.correlations import POOLED, Correlation
from augcheck.report.verdicts import Comparison, mean_f1, percent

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
_INK, _GREY = "#1c2430", "#7a838f"
_VERDICTS = {
    "helps": ("^", "#0b5cad", "#0b5cad"),
    "unclear": ("o", _GREY, "white"),
    "hurts": ("v", "#a8430b", "#a8430b"),
}
_STRATEGIES = {ONE_STEP: ("o", _INK), TWO_STEP: ("s", "white")}
_WIDTH = 4.4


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


def _axes(height: float, left: float) -> tuple[Figure, Axes]:
    """Margins are fixed, in inches: working them out would take longer than the drawing."""
    figure = Figure(figsize=(_WIDTH, height))
    return figure, figure.add_axes((left / _WIDTH, 0.45 / height, 1 - (left + 0.12) / _WIDTH, 1 - 0.75 / height))


def _legend(figure: Figure) -> None:
    figure.legend(loc="upper right", ncols=3, handletextpad=0.2, columnspacing=1, borderaxespad=0.1)


def _forest(comparison: Comparison) -> Figure:
    paired = comparison.paired()
    figure, axes = _axes(0.95 + 0.19 * len(paired), 2.0)
    axes.axvline(0, color=_INK, linewidth=0.8)
    for verdict, (marker, edge, face) in _VERDICTS.items():
        rows = {row: difference for row, (_, difference) in enumerate(paired) if difference.verdict == verdict}
        if rows:
            bounds = [difference.interval or (difference.delta,) * 2 for difference in rows.values()]
            axes.hlines(list(rows), [low * 100 for low, _ in bounds], [high * 100 for _, high in bounds], color=edge)
            deltas = [difference.delta * 100 for difference in rows.values()]
            axes.plot(deltas, list(rows), marker, color=edge, markerfacecolor=face, markersize=5, label=verdict)
    for row, (arm, _) in enumerate(paired):
        method = arm.method if len(arm.method) <= 22 else f"{arm.method[:10]}…{arm.method[-11:]}"
        axes.text(
            -0.03, row, f"{method}, {arm.strategy}", ha="right", va="center", transform=axes.get_yaxis_transform()
        )
    axes.set(yticks=[], ylim=(len(paired) - 0.4, -0.6), xlabel="change in F1, points")
    axes.spines["left"].set_visible(False)
    _legend(figure)
    return figure


def _sizes(comparisons: Sequence[Comparison]) -> Figure:
    figure, axes = _axes(2.9, 0.65)
    for shift, (strategy, (marker, face)) in zip((0.96, 1.04), _STRATEGIES.items(), strict=True):
        arms = [(c.fraction * shift, mean_f1(a.runs)) for c in comparisons for a in c.arms if a.strategy == strategy]
        if arms:
            axes.plot(*zip(*arms, strict=True), marker, color=_GREY, markerfacecolor=face, markersize=3, label=strategy)
    baselines = [(c.fraction, mean_f1(c.baseline)) for c in comparisons if c.baseline]
    if baselines:
        axes.plot(*zip(*baselines, strict=True), "D-", color="#0b5cad", markersize=4, label="baseline")
    axes.set(xscale="log", xlabel="share of the training rows", ylabel="test F1")
    axes.set_xticks([c.fraction for c in comparisons], [percent(c.fraction) for c in comparisons])
    axes.minorticks_off()
    _legend(figure)
    return figure


def _scatter(correlations: Sequence[Correlation]) -> Figure:
    figure, axes = _axes(2.9, 0.65)
    axes.axhline(0, color=_GREY, linewidth=0.8)
    for c in correlations:
        marker, face = _STRATEGIES[c.strategy]
        label = c.strategy + (f", r = {c.pearson.value:+.2f}" if c.pearson else "")
        x, y = [point.strength for point in c.points], [point.delta * 100 for point in c.points]
        axes.plot(x, y, marker, color=_INK, markerfacecolor=face, markersize=4, label=label)
    axes.set(xlabel=f"{correlations[0].metric} (weaker augmentation to the right)", ylabel="change in F1, points")
    _legend(figure)
    return figure


def forest(comparison: Comparison) -> Plot | None:
    return Plot(f"Change in F1: {comparison.title}", partial(_forest, comparison)) if comparison.paired() else None


def sizes(report: Report) -> list[Plot]:
    groups = defaultdict(list)
    for c in report.comparisons:
        groups[f"F1 by training size: {c.task}, {c.model}"].append(c)
    return [Plot(title, partial(_sizes, group)) for title, group in groups.items() if len(group) > 1]


def scatters(report: Report) -> list[Plot]:
    groups = defaultdict(list)
    for c in report.correlations:
        if c.fraction == POOLED and c.points:
            groups[f"{c.metric} against gain: {c.task}, {c.model}"].append(c)
    return [Plot(title, partial(_scatter, group)) for title, group in groups.items()]
