"""Pictures of one data set: the outcome by Z, and trends over all rows against those within Z.

An outcome with two levels is drawn as the rate of the second.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy.special import stdtrit

from simstudy.core.data import Column, Data, Floats, Integers
from simstudy.core.rates import Rate
from simstudy.core.wording import nominal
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
_MOST_BINS = 8
_ROWS_IN_BIN = 40
_MOST_COLOURED_GROUPS = 6
_MOST_CONDITIONS = 5


class Trend(NamedTuple):
    """Data with one signal, and each group's sums of x*y and x*x once Z is taken out."""

    data: Data
    xy: np.ndarray
    xx: np.ndarray


def rows_to_draw(count: int) -> Integers:
    """Few enough to draw, and the same ones every time."""
    return np.random.default_rng(0).choice(count, min(count, _MOST_POINTS), replace=False)


def _name_levels(axis: Any, column: Column) -> None:
    if column.levels:
        axis.set_ticks(range(column.classes), [label(level, 14) for level in column.levels])
    else:
        axis.set_major_locator(MaxNLocator(4))


def _is_rate(data: Data) -> bool:
    return data.layout.outcome.classes == 2


def _scale_outcome(axis: Any, outcome: Column) -> str:
    """Set the ticks of the outcome's axis, and return its name."""
    if outcome.levels is None or outcome.classes != 2:
        _name_levels(axis, outcome)
        return outcome.name
    axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(FuncFormatter(lambda share, _: nominal(share)))
    return f"Share with {outcome.name} = {outcome.levels[1]}"


def _bins(x: Floats) -> list[Integers]:
    """The rows of each value if there are few, and otherwise bins of equal count."""
    if len(values := np.unique(x)) <= _MOST_GROUPS:
        return [np.flatnonzero(x == value) for value in values]
    order = np.lexsort((np.random.default_rng(0).random(len(x)), x))  # ties in no order
    return np.array_split(order, min(max(len(x) // _ROWS_IN_BIN, 2), _MOST_BINS))


def _means(y: Floats, bins: list[Integers], rate: bool) -> tuple[Floats, Floats]:
    """Each bin's mean, and how far its 95% interval reaches down and up within y's range."""
    sizes, means = np.array([(len(rows), y[rows].mean()) for rows in bins]).T
    if rate:
        low, high = Rate(np.rint(means * sizes), sizes).interval()
    else:
        df = np.maximum(sizes - 1, 1)
        reach = stdtrit(df, 0.975) * np.array([y[rows].std() for rows in bins]) / np.sqrt(df)
        low, high = np.clip([means - reach, means + reach], y.min(), y.max())
    return means, np.abs([means - low, high - means])


def draw_bins(
    axes: Axes, x: Floats, y: Floats, rate: bool, nudge: float = 0, **look: Any
) -> Floats:
    """Draw the mean of y in bins of x, and return where the bins lie."""
    bins = _bins(x)
    places, (means, reach) = np.array([x[rows].mean() for rows in bins]), _means(y, bins, rate)
    look = {"marker": "o", "linestyle": "", **look}
    axes.errorbar(places + nudge, means, reach, markersize=4.5, elinewidth=0.8, zorder=4, **look)
    return places


@plot_style()
def outcome_by_z(data: Data) -> Figure:
    """A panel for the groups, and one for each continuous condition."""
    layout, continuous = data.layout, data.layout.continuous_z[:_MOST_CONDITIONS]
    grouped = bool(layout.categorical_z) or not continuous
    count, lines = grouped + len(continuous), min(data.groups.max() + 1, _MOST_GROUPS)
    height = max(2.0 if continuous else 1.0, 0.3 * lines)
    figure, axes = panels(count, size=(7.0 if count == 1 else 3.4, height))
    if grouped:
        _by_group(axes[0], data)
    shown = rows_to_draw(data.n)
    for panel, column in zip(axes[grouped:], continuous, strict=True):
        z, name = data.z[column], _scale_outcome(panel.yaxis, layout.outcome)
        panel.set(xlabel=label(layout.conditions[column].name), ylabel=label(name))
        if not _is_rate(data):
            panel.plot(z[shown], data.y[shown], ".", color=BLUE, alpha=0.5, markersize=4)
        if layout.outcome.classes <= 2:
            draw_bins(panel, z, data.y, _is_rate(data), color="black", linestyle="-")
    return figure


def _by_group(axes: Axes, data: Data) -> None:
    sizes, names, outcome = np.bincount(data.groups), data.group_names, data.layout.outcome
    largest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_GROUPS])
    members, rows = [np.flatnonzero(data.groups == g) for g in largest], range(len(largest))
    colours = COLOURS if 1 < len(sizes) <= _MOST_COLOURED_GROUPS else [BLUE] * len(largest)
    if _is_rate(data):
        rates, reach = _means(data.y, members, rate=True)
        axes.barh(rows, rates, 0.6, xerr=reach, color=colours, error_kw={"linewidth": 0.8})
        axes.set_xlabel(label(_scale_outcome(axes.xaxis, outcome), 60))
    elif outcome.levels:
        _stacked_shares(axes, [data.y[own] for own in members], outcome)
    else:
        _boxes(axes, [data.y[own] for own in members], colours)
        axes.set_xlabel(label(outcome.name))
    axes.set_yticks(rows, [f"{label(names[group], 24)} ({sizes[group]:,})" for group in largest])
    axes.invert_yaxis()
    if len(sizes) > _MOST_GROUPS:
        axes.set_title(f"The {_MOST_GROUPS} largest of {len(sizes):,} groups")


def _stacked_shares(axes: Axes, values: list[Floats], outcome: Column) -> None:
    shares = np.array([np.bincount(y.astype(int), minlength=outcome.classes) for y in values])
    shares = 100 * shares / shares.sum(axis=1, keepdims=True)
    starts, rows = shares.cumsum(axis=1) - shares, range(len(values))
    drawn = [axes.barh(rows, w, left=s) for w, s in zip(shares.T, starts.T, strict=True)]
    levels = (outcome.levels or ())[: len(COLOURS)]
    legend_above(axes.figure, drawn[: len(levels)], levels)
    axes.set_xlabel(f"{label(outcome.name)} (% of rows)")


def _boxes(axes: Axes, values: list[Floats], colours: Sequence[str]) -> None:
    for row, y in enumerate(values):
        shown = rows_to_draw(len(y))[:400]
        heights = row + np.linspace(-0.25, 0.25, len(shown))
        axes.plot(y[shown], heights, ".", color=colours[row], alpha=0.5, markersize=4)
    rows, black = range(len(values)), {"color": "black"}
    axes.boxplot(
        values, orientation="horizontal", positions=rows, widths=0.6, sym="", medianprops=black
    )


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
    figure.supylabel(label(_scale_outcome(all_axes[0].yaxis, layout.outcome), 40), fontsize=9.5)
    keys = {n: Line2D([], [], color=COLOURS[i], marker=MARKERS[i]) for i, n in enumerate(coloured)}
    if any(trend.data.layout.signals[0].classes <= 2 for trend in drawn):
        if not coloured and layout.conditions:
            keys["given the conditions"] = Line2D([], [], color=BLUE)
        keys["all rows"] = Line2D([], [], color="black", linestyle="--")
    legend_above(figure, keys.values(), keys)
    return figure


def _draw_trend(axes: Axes, trend: Trend, coloured: list[str]) -> None:
    data, signal = trend.data, trend.data.layout.signals[0]
    x, everyone, reaches = data.x[0], np.ones(data.n, bool), []
    if coloured:
        for group, name in enumerate(data.group_names):
            place, own = coloured.index(name), data.groups == group
            nudge = 0.06 * (place - (len(coloured) - 1) / 2) * signal.categorical
            reaches += _draw_rows(axes, data, own, COLOURS[place], MARKERS[place], nudge)
            sums = trend.xy[group], trend.xx[group]
            _line(axes, data, own, reaches[-2:], *sums, nudge, color=COLOURS[place], linewidth=2)
    else:
        reaches += _draw_rows(axes, data, everyone, GREY, "o", 0)
        if data.layout.conditions:
            sums = trend.xy.sum(), trend.xx.sum()
            _line(axes, data, everyone, reaches, *sums, color=BLUE, linewidth=2)
    centred, dashed = x - x.mean(), {"color": "black", "linestyle": "--", "linewidth": 1.2}
    _line(axes, data, everyone, reaches, centred @ data.y, centred @ centred, 0, **dashed)
    _name_levels(axes.xaxis, signal)
    axes.set_xlabel(label(signal.name, 26))
    if signal.categorical:
        axes.set_xlim(-0.4, signal.classes - 0.6)


def _draw_rows(
    axes: Axes, data: Data, rows: np.ndarray, colour: str, marker: str, nudge: float
) -> list[float]:
    """Dots for a measured outcome, and rates or means where dots would pile up.

    Returns the lowest and the highest value of the signal at which something is drawn.
    """
    x, y, categories = data.x[0, rows], data.y[rows], data.layout.signals[0].categorical
    if not _is_rate(data):
        shown = rows_to_draw(data.n)
        shown = shown[rows[shown]]
        jitter = nudge + np.linspace(-0.12, 0.12, len(shown)) * categories
        dots = data.x[0, shown] + jitter, data.y[shown], marker
        axes.plot(*dots, color=colour, alpha=0.3, markersize=3, markeredgewidth=0)
    if categories or _is_rate(data):
        dark = "black" if colour == GREY else colour
        x = draw_bins(axes, x, y, _is_rate(data), nudge, color=dark, marker=marker)
    return [x.min(), x.max()]


def _line(
    axes: Axes,
    data: Data,
    rows: np.ndarray,
    span: list[float],
    xy: float,
    xx: float,
    nudge: float = 0,
    **look: Any,
) -> None:
    """The slope xy / xx through the means of these rows, cut off at the outcome's range."""
    if not xx > 0 or data.layout.signals[0].classes > 2:
        return
    x, y, slope = data.x[0, rows].mean(), data.y[rows].mean(), xy / xx
    ends, limits = np.array([min(span), max(span)]), np.array([data.y.min(), data.y.max()])
    if slope:
        ends = ends.clip(*np.sort(x + (limits - y) / slope))
    axes.plot(ends + nudge, (y + slope * (ends - x)).clip(*limits), zorder=3, **look)
