"""Any measure along any factor, with its Monte Carlo error."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from simstudy.core.wording import nominal
from simstudy.report.glossary import COVERAGES, ERRORS, PERCENTAGES, REJECTIONS, title_of
from simstudy.report.points import Point, level_text
from simstudy.report.roles import PlotRoles
from simstudy.report.style import (
    COLOURS,
    GREY,
    Drawn,
    band,
    label,
    legend_above,
    looks,
    panels,
    plot_style,
)
from simstudy.report.view import View
from simstudy.summary.recommendation import ENOUGH_POWER
from simstudy.support.errors import InputError

_MOST_PANELS = 60
_MOST_COLUMNS = 5
_TITLE_LINES = 5  # what tells panels apart comes last in their titles, so little may be cut
_DIGIT_INCHES = 0.08
_LOW_RATES = 0.5  # a rate axis ends at 100% only if some rate exceeds this
_DASHES = ("-", "--", "-.", (0, (1, 1)), (0, (5, 1, 1, 1, 1, 1)))
_AXIS_TITLES = {"n": "Sample size n", "effect": "Effect", "scenario": "", "method": ""}
_SLANT: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
_HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "linestyle": ""}
_RING: dict[str, Any] = {"marker": "o", "markersize": 10, "fillstyle": "none", "linestyle": ""}


@plot_style()
# Ticks are made as a figure is saved, when the style is gone, and users add their own labels with
# mathematics. So mathematics stays on here, and `_literal` guards each of their texts.
@matplotlib.rc_context({"text.parse_math": True})
def measure_figure(view: View, roles: PlotRoles, ax: Axes | None = None, zoom: float = 1) -> Figure:
    """`zoom` scales the panels, and not their text."""
    drawing = _Drawing(view, roles)
    groups = view.groups(roles.panels, roles.placed)
    figure, axes = (ax.get_figure(root=True), [ax]) if ax else drawing.canvas(groups, zoom)
    assert figure is not None
    width = 60 if len(axes) == 1 else int(11 * figure.get_figwidth() / _columns(axes))
    for axis, points in zip(axes, groups, strict=True):
        drawing.panel(axis, replace(view, points=points))
        title = points[0].phrase([f for f in roles.panels if f != "measure"], roles.placed)
        if len(axes) == 1:
            title = ", ".join(filter(None, [view.shared(roles.placed), title]))
        if not axis.get_title():
            axis.set_title(_literal(label(title, width, _TITLE_LINES)))
    if len(axes) > 1 and (shared := view.shared(roles.placed)):
        figure.supxlabel(_literal(label(shared, 90)), size="medium", color=GREY)
    handles = drawing.legend()
    names = [str(handle.get_label()) for handle in handles]
    if handles and ax:
        ax.legend(handles, names, fontsize="small", frameon=True)
    elif handles:
        legend_above(figure, handles, names, 64)
    return figure


@dataclass
class _Drawing:
    view: View
    roles: PlotRoles

    def __post_init__(self) -> None:
        view, roles = self.view, self.roles
        self.numeric = view.is_numeric(roles.x)
        self.places = {self._key(g[0], [roles.x]): i for i, g in enumerate(self._groups([roles.x]))}
        hues = [self._key(group[0], roles.lines[:1]) for group in self._groups(roles.lines[:1])]
        kinds = [self._key(group[0], roles.lines[1:]) for group in self._groups(roles.lines[1:])]
        self.colours, self.dashes = looks(hues), dict(zip(kinds, cycle(_DASHES), strict=False))
        if roles.lines[:1] == ["method"]:  # so that a method looks the same in every figure
            ids = [group[0].row["method_id"] for group in self._groups(["method"])]
            if max(ids) < len(COLOURS):
                by_id = looks(range(len(COLOURS)))
                self.colours = {hue: by_id[i] for hue, i in zip(hues, ids, strict=True)}

    def canvas(self, groups: list[list[Point]], zoom: float) -> tuple[Figure, list[Axes]]:
        """A full grid has a column for each level of the last factor."""
        roles, count = self.roles, len(groups)
        if count > _MOST_PANELS:
            raise InputError(
                f"That would take {count:,} panels, one for each {' and '.join(roles.panels)}. "
                "Pick some with `where`, or use `table`."
            )
        columns = 2 if count == 4 else 3 if count <= 9 else 4
        across = self.view.count(roles.panels[-1:], roles.placed)
        full = across * self.view.count(roles.panels[:-1], roles.placed) == count
        if len(roles.panels) > 1 and full and 1 < across <= _MOST_COLUMNS:
            columns = across
        columns = min(columns, count)
        width, height = {1: (5.1, 3.0), 2: (4.2, 2.8), 3: (3.3, 2.6)}.get(columns, (2.55, 2.1))
        width, height = width * zoom, height * zoom**0.5
        if roles.sideways:
            lines = self.view.count(roles.lines, roles.placed)
            height = 0.8 + len(self.places) * max(0.22, 0.08 * lines)
        elif not self.numeric:
            height += _DIGIT_INCHES / 2 * min(30, max(map(len, self._names())))  # for slanted names
        figure, axes = panels(count, columns, (width, height))
        if roles.sideways:
            figure.set_figwidth(figure.get_figwidth() + 1)
        first: dict[str, Axes] = {}
        for axis, points in zip(axes, groups, strict=True):
            if (leader := first.setdefault(points[0].measure, axis)) is not axis:
                (axis.sharex if roles.sideways else axis.sharey)(leader)
        return figure, axes

    def panel(self, axis: Axes, own: View) -> None:
        lines = own.groups(self.roles.lines, self.roles.placed)
        step = min(0.15, 0.7 / len(lines))
        for place, line in enumerate(lines):
            if self.numeric:
                self._curve(axis, line)
            else:
                self._dots(axis, line, step * (place - (len(lines) - 1) / 2))
        if self.numeric:
            _number_axis(axis, self._values(own.points) or self._values(self.view.points))
        else:
            self._category_axis(axis)
        along = _AXIS_TITLES.get(self.roles.x, self.roles.x)
        self._axes(axis)[0].set_label_text(_literal(label(along)))
        self._measure_axis(axis, own.points)

    def legend(self) -> list[Line2D]:
        lines = self._groups(self.roles.lines) if self.roles.lines else []
        handles = [Line2D([], [], **self._look(line[0]), markersize=5) for line in lines]
        for handle, line in zip(handles, lines, strict=True):
            if not any(point.known for point in line):
                handle.set_label(f"{handle.get_label()}: no result")
        shown = [point for point in self.view.points if point.known]
        if any(point.flawed for point in shown):
            hollow = "hollow: inflated size"
            handles.append(Line2D([], [], color=GREY, marker="o", **_HOLLOW, label=hollow))
        if any(point.row["failed"] for point in shown):
            handles.append(Line2D([], [], color=GREY, **_RING, label="some replicates failed"))
        return handles

    def _key(self, point: Point, factors: Sequence[str]) -> Any:
        return point.key(factors, self.roles.placed)

    def _groups(self, factors: Sequence[str]) -> list[list[Point]]:
        return self.view.groups(factors, self.roles.placed)

    def _values(self, points: list[Point]) -> list[float]:
        return sorted({p.levels[self.roles.x] for p in points if self.roles.x in p.levels})

    def _axes(self, axis: Axes) -> tuple[Axis, Axis]:
        """That of the factor, and that of the measure."""
        return (axis.yaxis, axis.xaxis) if self.roles.sideways else (axis.xaxis, axis.yaxis)

    def _look(self, point: Point) -> dict[str, Any]:
        lines = self.roles.lines
        name = point.phrase(lines, self.roles.placed) or f"no {' or '.join(lines)}"
        dash = self.dashes[self._key(point, lines[1:])] if self.numeric else ""
        colour = self.colours[self._key(point, lines[:1])]
        return {**colour, "linestyle": dash, "label": _literal(name)}

    def _curve(self, axis: Axes, line: list[Point]) -> None:
        look = self._look(line[0])
        if x := self._values(line):
            line = sorted(line, key=lambda point: point.levels[self.roles.x])
        else:  # it has no such setting, so it is the same at every value
            everywhere = self._values(self.view.points)
            x, line = everywhere, line * len(everywhere)
        value, low, high = _numbers(line)
        if len(self.dashes) == 1 and all(point.flawed for point in line):
            look["linestyle"] = ":"
        band(axis, x, value, low, high, **look)
        if np.isfinite(value).sum() < max(2, len(x)):  # a point with no neighbour has no band
            axis.vlines(x, low, high, color=look["color"], linewidth=1)
        _marks(axis, np.array(x), value, line, look)

    def _dots(self, axis: Axes, line: list[Point], shift: float) -> None:
        look, (value, low, high) = self._look(line[0]), _numbers(line)
        places = np.array([self.places[self._key(point, [self.roles.x])] + shift for point in line])
        x, y = (value, places) if self.roles.sideways else (places, value)
        (axis.hlines if self.roles.sideways else axis.vlines)(places, low, high, look["color"])
        axis.plot(x, y, **look, markersize=4.5)
        _marks(axis, x, y, line, look)

    def _names(self) -> list[str]:
        return [g[0].text(self.roles.x, self.roles.placed) for g in self._groups([self.roles.x])]

    def _category_axis(self, axis: Axes) -> None:
        names = self._names()
        ticks, last = range(len(names)), len(names) - 0.5
        if self.roles.sideways:
            axis.set_yticks(ticks, [_literal(label(name, 44)) for name in names])
            axis.set_ylim(last, -0.5)
            axis.tick_params(labelleft=_starts_row(axis))
            return
        crowded = len(names) * max(map(len, names)) > 36
        slant = _SLANT if crowded else {}
        axis.set_xticks(ticks, [_literal(label(name, 30)) for name in names], **slant)
        axis.set_xlim(-0.5, last)

    def _measure_axis(self, axis: Axes, points: list[Point]) -> None:
        measure, scale, sideways = points[0].measure, self._axes(axis)[1], self.roles.sideways
        alike = [point for point in self.view.points if point.measure == measure and point.known]
        highest = max((point.value for point in alike), default=0)
        for level in _references(points, highest):
            line = axis.axvline if sideways else axis.axhline
            line(level, color=GREY, linewidth=0.7, linestyle="--", zorder=1)
        if measure in PERCENTAGES:
            scale.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            scale.set_major_formatter(lambda rate, _: nominal(round(rate, 10) + 0))
        if measure in PERCENTAGES and measure not in COVERAGES and alike:
            tops = [*(point.interval[1] for point in alike), *(p.alpha for p in alike)]
            top = 1 if highest > _LOW_RATES else 1.05 * np.nanmax([highest, *tops])
            (axis.set_xlim if sideways else axis.set_ylim)(-0.03 * top, 1.04 * top)
        if sideways or _starts_row(axis) or self.view.count(["measure"]) > 1:
            signals = self.view.signals(self.roles.placed)
            title = f"{title_of(measure)}, {signals}" if signals else title_of(measure)
            scale.set_label_text(_literal(label(title, 40)))
        else:
            axis.tick_params(labelleft=False)


def _numbers(line: list[Point]) -> Any:
    numbers = np.array([(point.value, *point.interval) for point in line], float).T
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _marks(axis: Axes, x: Any, y: Any, line: list[Point], look: dict[str, Any]) -> None:
    if any(flawed := [point.flawed for point in line]):
        style = {"color": look["color"], "marker": look["marker"], **_HOLLOW}
        axis.plot(x[flawed], y[flawed], **style, markersize=4.5)
    if any(failed := [point.row["failed"] > 0 for point in line]):
        axis.plot(x[failed], y[failed], color=look["color"], markeredgewidth=0.6, **_RING)


def _references(points: list[Point], highest: float) -> set[float]:
    """What the measure should be, or should reach."""
    measure, alphas = points[0].measure, {point.alpha for point in points}
    if measure in REJECTIONS:
        powers = highest > _LOW_RATES and any(p.row["reading"] != "size" for p in points)
        return {*alphas, ENOUGH_POWER} if powers else alphas
    if measure in COVERAGES:
        return {1 - alpha for alpha in alphas}
    return {0.0} if measure in ERRORS else set()


def _number_axis(axis: Axes, values: list[float]) -> None:
    """Logarithmic if that spaces the values more evenly, with a tick at each that has room."""
    places = np.array(values, float)
    if len(values) > 2 and values[0] > 0 and _evenness(np.log(places)) > 1.2 * _evenness(places):
        axis.set_xscale("log")
        axis.xaxis.set_minor_locator(NullLocator())
        places = np.log(places)
    texts = [level_text(float(f"{value:.3g}") if value % 1 else value) for value in values]
    inches = axis.bbox.width / axis.figure.dpi
    gap = _DIGIT_INCHES * (1 + max(map(len, texts))) / inches * np.ptp(places)
    kept = [0]
    for index, place in enumerate(places):
        if place - places[kept[-1]] > gap:
            kept.append(index)
    axis.set_xticks([values[index] for index in kept], [texts[index] for index in kept])


def _evenness(places: Any) -> float:
    return np.diff(places).min() / np.ptp(places)


def _starts_row(axis: Axes) -> bool:
    """A user's own axes always get their labels."""
    cell = axis.get_subplotspec()
    return cell is None or cell.is_first_col() or not isinstance(axis.figure, Drawn)


def _columns(axes: list[Axes]) -> int:
    grid = axes[0].get_gridspec()
    return grid.ncols if grid else 1


def _literal(text: str) -> str:
    return text.replace("$", r"\$")
