"""Figures of a plan: the power curve, and how the answer changes with what was assumed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from simstudy.report.style import BLUE, GREY, RED, panels

_TITLES = {"n": "Sample size n", "n needed": "Sample size needed"}


class Band(NamedTuple):
    x: Any
    y: Any
    low: Any
    high: Any


class Panel(NamedTuple):
    """A `target` makes it a panel of rates. `answer` is a value of x with its interval's ends."""

    band: Band
    x_name: str
    y_name: str
    target: float | None = None
    answer: tuple[float, float, float] | None = None


def plan_figure(shown: Sequence[Panel]) -> Figure:
    figure, axes = panels(len(shown), size=(4.2, 2.6))
    for axis, panel in zip(axes, shown, strict=True):
        band = panel.band
        axis.fill_between(band.x, band.low, band.high, color=BLUE, alpha=0.2, linewidth=0)
        axis.plot(band.x, band.y, color=BLUE, marker="o", markersize=4, linewidth=1.4)
        for scale, name in ((axis.xaxis, panel.x_name), (axis.yaxis, panel.y_name)):
            scale.set_label_text(_TITLES.get(name, name.capitalize()))
            scale.set_major_formatter(StrMethodFormatter("{x:,.8g}"))
        axis.set_ylim(bottom=0)
        axis.locator_params("x", nbins=6)
        if panel.target is not None:
            _mark_target(axis, panel.target, panel.answer)
    return figure


def _mark_target(axis: Axes, target: float, answer: tuple[float, float, float] | None) -> None:
    axis.axhline(target, color=GREY, linewidth=0.8, linestyle="--")
    axis.set_ylim(0, 1.03)
    axis.yaxis.set_major_formatter(PercentFormatter(1))
    if answer is not None:
        value, low, high = answer
        axis.axvspan(low, high, color=RED, alpha=0.2, linewidth=0)
        axis.axvline(value, color=RED, linewidth=1)
        text = f"{value:,}" if isinstance(value, int) else f"{value:.3g}"
        axis.annotate(text, (high, 0.05), (4, 0), textcoords="offset points", color=RED)
