"""Pictures of one data set: the outcome by Z, and trends over all rows against those within Z."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from simstudy.core.data import Column, Data, Floats, Integers
from simstudy.report.style import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    label,
    legend_above,
    panels,
    plot_style,
)

_MOST_POINTS = 1500
_MOST_GROUPS = 12
_MOST_COLOURED_GROUPS = 6
_MOST_CONDITIONS = 5


class Trend(NamedTuple):
    """Data with one signal, and each group's sums of x*y and x*x once Z is taken out."""

    data: Data
    xy: np.ndarray
    xx: np.ndarray


def some_rows(count: int) -> Integers:
    """Few enough to draw, and the same ones every time."""
    return np.random.default_rng(0).choice(count, min(count, _MOST_POINTS), replace=False)


def _name_levels(axis: Any, column: Column) -> None:
    if column.levels:
        axis.set_ticks(range(column.classes), [label(level, 14) for level in column.levels])
    else:
        axis.set_major_locator(MaxNLocator(4))


@plot_style()
def outcome_by_z(data: Data) -> Figure:
    """A panel for the groups, and one for each continuous condition."""
    layout, continuous = data.layout, data.layout.continuous_z[:_MOST_CONDITIONS]
    grouped = bool(layout.categorical_z) or not continuous
    count, lines = grouped + len(continuous), min(data.groups.max() + 1, _MOST_GROUPS)
    figure, axes = panels(count, size=(7.0 if count == 1 else 3.4, max(2.0, 0.3 * lines)))
    if grouped:
        _by_group(axes[0], data)
    shown = some_rows(data.n)
    for panel, column in zip(axes[grouped:], continuous, strict=True):
        panel.plot(data.z[column, shown], data.y[shown], ".", color=BLUE, alpha=0.5, markersize=4)
        panel.set(xlabel=label(layout.conditions[column].name), ylabel=label(layout.outcome.name))
        _name_levels(panel.yaxis, layout.outcome)
        if layout.outcome.classes <= 2:
            panel.plot(*_binned_means(data.z[column], data.y), "o-", color="black", markersize=3)
    return figure


def _binned_means(z: Floats, y: Floats) -> Floats:
    """Of both, in bins of equal count: two rows of dots would not show how a rate changes."""
    order = np.lexsort((np.random.default_rng(0).random(len(z)), z))  # ties in no order
    bins = np.array_split(order, min(max(len(z) // 30, 1), 10))
    return np.array([(z[rows].mean(), y[rows].mean()) for rows in bins]).T


def _by_group(axes: Axes, data: Data) -> None:
    sizes, names, outcome = np.bincount(data.groups), data.group_names, data.layout.outcome
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_GROUPS])
    values, rows = [data.y[data.groups == group] for group in largest], range(len(largest))
    if outcome.levels:
        shares = np.array([np.bincount(y.astype(int), minlength=outcome.classes) for y in values])
        shares = 100 * shares / shares.sum(axis=1, keepdims=True)
        starts = shares.cumsum(axis=1) - shares
        drawn = [axes.barh(rows, w, left=s) for w, s in zip(shares.T, starts.T, strict=True)]
        levels = outcome.levels[: len(COLOURS)]
        legend_above(axes.figure, drawn[: len(levels)], levels)
    else:
        for row, y in enumerate(values):
            shown = some_rows(len(y))[:400]
            heights = row + np.linspace(-0.25, 0.25, len(shown))
            colour = COLOURS[row] if len(sizes) <= _MOST_COLOURED_GROUPS else BLUE
            axes.plot(y[shown], heights, ".", color=colour, alpha=0.5, markersize=4)
        black = {"color": "black"}
        axes.boxplot(
            values, orientation="horizontal", positions=rows, widths=0.6, sym="", medianprops=black
        )
    axes.set_yticks(rows, [f"{label(names[group], 24)} ({sizes[group]:,})" for group in largest])
    axes.invert_yaxis()
    axes.set_xlabel(label(outcome.name) + " (% of rows)" * outcome.categorical)
    if len(sizes) > _MOST_GROUPS:
        axes.set_title(f"The {_MOST_GROUPS} largest of {len(sizes):,} groups")


@plot_style()
def trends(drawn: Sequence[Trend]) -> Figure:
    size = (2.4, 1.9) if len(drawn) > 2 else (4.0, 2.8)
    figure, all_axes = panels(len(drawn), 4, size, sharey=True)
    # A signal with missing values may lack a group, so colours go by name.
    names = list(dict.fromkeys(name for trend in drawn for name in trend.data.group_names))
    coloured = names if 1 < len(names) <= _MOST_COLOURED_GROUPS else []
    for axes, trend in zip(all_axes, drawn, strict=True):
        _draw_trend(axes, trend, coloured)
    layout = drawn[0].data.layout
    _name_levels(all_axes[0].yaxis, layout.outcome)
    figure.supylabel(label(layout.outcome.name, 60), fontsize=9.5)
    handles = [Line2D([], [], color=COLOURS[i], marker=MARKERS[i]) for i in range(len(coloured))]
    if not coloured and layout.conditions:
        handles, coloured = [Line2D([], [], color=BLUE)], ["given the conditions"]
    handles.append(Line2D([], [], color="black", linestyle="--"))
    legend_above(figure, handles, [*coloured, "all rows"])
    return figure


def _draw_trend(axes: Axes, trend: Trend, coloured: list[str]) -> None:
    data = trend.data
    x, y, shown = data.x[0], data.y, some_rows(data.n)
    if coloured:
        for group, name in enumerate(data.group_names):
            look, own = coloured.index(name), data.groups == group
            colour, points = COLOURS[look], shown[own[shown]]
            axes.plot(x[points], y[points], MARKERS[look], color=colour, alpha=0.3, ms=3, mew=0)
            _line(axes, x[own], y[own], trend.xy[group], trend.xx[group], color=colour, lw=2)
    else:
        axes.plot(x[shown], y[shown], ".", color=GREY, alpha=0.35, markersize=4, mew=0)
        if data.layout.conditions:
            _line(axes, x, y, trend.xy.sum(), trend.xx.sum(), color=BLUE, linewidth=2)
    centred = x - x.mean()
    _line(axes, x, y, centred @ y, centred @ centred, color="black", linestyle="--", linewidth=1.2)
    _name_levels(axes.xaxis, data.layout.signals[0])
    axes.set_xlabel(label(data.layout.signals[0].name, 26))


def _line(axes: Axes, x: Floats, y: Floats, xy: float, xx: float, **look: Any) -> None:
    if xx > 0:
        ends = np.array([x.min(), x.max()])
        axes.plot(ends, y.mean() + xy / xx * (ends - x.mean()), zorder=3, **look)
