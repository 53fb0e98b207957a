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
from augcheck.evaluation.comparisons import Comparison, percent
from augcheck.evaluation.curve import Curve
from augcheck.evaluation.intervals import HELPS, HURTS, UNCLEAR
from augcheck.report.analysis import Report
from augcheck.report.correlations import POOLED, Correlation
from augcheck.report.wording import arm_name, at_most, gain_range, outward, short_name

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


def _forest(comparison: Comparison, bound: float | None) -> Figure:
    paired = comparison.paired()
    names = [_shortened(arm_name(result, comparison), 32) for result, _ in paired]
    figure, axes = _axes(0.95 + 0.19 * len(paired), 0.2 + 0.068 * max(map(len, names)))
    axes.axvline(0, color=_INK, linewidth=0.8)
    for verdict, (marker, edge, face) in _VERDICTS.items():
        rows = {row: difference for row, (_, difference) in enumerate(paired) if difference.verdict == verdict}
        if rows:
            ends = np.array([gain_range(difference) or (difference.delta,) * 2 for difference in rows.values()]) * 100
            axes.hlines(list(rows), ends[:, 0], ends[:, 1], color=edge)
            deltas = [difference.delta * 100 for difference in rows.values()]
            axes.plot(deltas, list(rows), marker, color=edge, markerfacecolor=face, markersize=5, label=verdict)
    if bound is not None:
        label = f"the answer: at most {at_most(bound)}"
        axes.axvline(100 * outward(0, max(bound, 0))[1], color=_BLUE, linestyle="--", linewidth=1, label=label)
    for row, name in enumerate(names):
        axes.text(-0.03, row, name, ha="right", va="center", transform=axes.get_yaxis_transform())
    # With few seeds a line reaches far to the left. It may run off the edge, or the rest could not be read.
    (left, right), least = axes.get_xlim(), min(0, 100 * paired[-1][1].delta)
    axes.set_xlim(max(left, least - max(right - least, 2)), right)
    axes.set(yticks=[], ylim=(len(paired) - 0.4, -0.6), xlabel="change in F1, points")
    axes.spines["left"].set_visible(False)
    _legend(figure)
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


def forest(comparison: Comparison, bound: float | None) -> Plot:
    """`bound` is the headline's, if that is about this classifier."""
    return Plot(f"What each method does to {short_name(comparison.model)}", partial(_forest, comparison, bound))


def learning_curve(curve: Curve) -> Plot:
    return Plot("F1 by the number of labelled rows", partial(_curve, curve))


def scatters(report: Report) -> list[Plot]:
    """For the recommended models only. The tables have the correlations of all."""
    recommended = {(answer.decision.task, answer.decision.leader.model) for answer in report.answers}
    groups = defaultdict(list)
    for c in report.correlations:
        if c.fraction == POOLED and c.pearson and (c.task, c.model) in recommended:
            groups[f"Similarity ({c.metric}) and gain: {c.task}, {short_name(c.model)}"].append(c)
    return [Plot(title, partial(_scatter, group)) for title, group in groups.items()]
