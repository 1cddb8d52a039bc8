"""Figures of rejection rates: power curves, and size."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator, PercentFormatter

from simstudy.report.style import (
    GREY,
    RED,
    band,
    label,
    legend_above,
    looks,
    panels,
    plot_style,
    spread,
)
from simstudy.summary.recommendation import ENOUGH_POWER

_MOST_LINES = 8
MOST_PANELS = 24
_MOST_NAMED = 39
_TICK_GAP = 0.2  # of the axis


@plot_style()
def power_figure(cells: pd.DataFrame, along: str, alpha: float) -> Figure:
    """A panel for each `panel` and a line for each method, or the reverse if that is less tangled.

    `cells` has the columns of the summary, and `panel`.
    """
    methods, scenarios = cells["method"].nunique(), cells["panel"].nunique()
    by_panel, by_line = ("panel", "method")[:: -1 if methods > max(_MOST_LINES, scenarios) else 1]
    titles = spread(cells[by_panel].unique(), MOST_PANELS)
    cells = cells[cells[by_line].isin(spread(cells[by_line].unique(), _MOST_NAMED))]
    styles = looks(cells[by_line].unique().tolist())
    columns = 2 if len(titles) == 4 else 3 if len(titles) <= 9 else 4
    size = {2: (4.2, 2.8), 3: (3.3, 2.6), 4: (2.55, 2.1)}[columns]
    figure, axes = panels(len(titles), columns, size, sharey=True)
    for axis, title in zip(axes, titles, strict=True):
        own = cells[cells[by_panel] == title]
        for place, (name, line) in enumerate(own.groupby(by_line, sort=False)):
            _curve(axis, line.sort_values(along), along, styles[name], place)
        _rate_axis(axis, own[along].unique(), along, alpha)
        axis.set_title(label(title, 34 if columns < 4 else 26))
    figure.supylabel("Rejection rate", size="medium")
    if cells["unsound"].any():
        styles["hollow: inflated size"] = {"color": GREY, "marker": "o", "mfc": "white", "ls": ""}
    legend_above(figure, (Line2D([], [], **s, markersize=5) for s in styles.values()), styles, 44)
    return figure


def _curve(axis: Axes, line: pd.DataFrame, along: str, style: dict[str, Any], place: int) -> None:
    x, rate = line[along].to_numpy(), line["rejection_rate"].to_numpy()
    low, high = line["rejection_low"].to_numpy(), line["rejection_high"].to_numpy()
    if len(x) == 1:  # side by side, with bars in place of a band
        x = x * 1.01**place
        axis.vlines(x, low, high, color=style["color"])
    unsound = line["unsound"].to_numpy()
    band(axis, x, rate, low, high, **style, linestyle=":" if unsound.all() else "-")
    axis.plot(x[unsound], rate[unsound], **style, linestyle="", markersize=4.5, mfc="white")


def _rate_axis(axis: Axes, values: Any, along: str, alpha: float) -> None:
    for level in (alpha, ENOUGH_POWER):
        axis.axhline(level, color=GREY, linewidth=0.7, linestyle="--", zorder=1)
    axis.set(ylim=(-0.03, 1.04), xlabel="Sample size n" if along == "n" else "Effect")
    axis.yaxis.set_major_formatter(PercentFormatter(1))
    if along == "n":
        axis.set_xscale("log")
        ticks, gap = [values.min()], (values.max() / values.min()) ** _TICK_GAP
        for n in np.sort(values):
            ticks += [n] * bool(n > ticks[-1] * gap)
        axis.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axis.xaxis.set_minor_locator(NullLocator())


@plot_style()
def size_figure(cells: pd.DataFrame, alpha: float) -> Figure:
    """Each method's size, a panel for each n. A size beyond the axis is written out."""
    sizes, methods = np.sort(cells["n"].unique()), cells["method"].unique()[:40].tolist()
    sizes = spread(sizes, 4)
    height = 0.9 + 0.24 * len(methods)
    figure, axes = panels(len(sizes), 4, (2.0, height - 0.6), sharey=True)
    figure.set_figwidth(2.2 + 2.0 * max(2, len(sizes)))
    edge = min(1.0, 3 * alpha)
    for axis, n in zip(axes, sizes, strict=True):
        axis.axvline(alpha, color=GREY, linewidth=0.9, linestyle="--")
        for _, row in cells[(cells["n"] == n) & cells["method"].isin(methods)].iterrows():
            _size_point(axis, row, methods.index(row["method"]), edge)
        axis.set(xlim=(0, edge * 1.04), title=f"n = {n:,}", xlabel="Size")
        axis.set_xticks(np.linspace(0, edge, 4))
        axis.xaxis.set_major_formatter(PercentFormatter(1, decimals=0 if alpha >= 0.01 else 1))
    axes[0].set_yticks(range(len(methods)), [label(name, 60) for name in methods])
    axes[0].set_ylim(len(methods) - 0.5, -0.5)
    return figure


def _size_point(axis: Axes, row: pd.Series, place: int, edge: float) -> None:
    rate, colour = row["rejection_rate"], RED if row["inflated"] else "#1D2733"
    if rate > edge:
        axis.plot(edge, place, marker=">", color=colour)
        axis.text(edge * 0.94, place, f"{rate:.0%}", ha="right", va="center", color=colour)
        return
    axis.hlines(place, row["rejection_low"], row["rejection_high"], color=colour, linewidth=1.3)
    axis.plot(rate, place, marker="X" if row["inflated"] else "o", color=colour, markersize=5)
