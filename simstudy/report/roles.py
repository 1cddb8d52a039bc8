"""Give every factor that varies a place: an axis, a colour, a panel, a row or a column."""

from collections.abc import Sequence
from dataclasses import dataclass

from simstudy.report.view import View
from simstudy.support.errors import InputError

_MOST_LINES = 8
_MOST_DOTS = 3  # one above the other at one name
_MOST_COLUMNS = 6


@dataclass(frozen=True)
class PlotRoles:
    """The first of `lines` sets the colour, and the others the dashes.

    `sideways` lists the levels of `x` down the page, where long names have room.
    """

    x: str
    lines: list[str]
    panels: list[str]
    sideways: bool

    @property
    def placed(self) -> list[str]:
        return [self.x, *self.lines, *self.panels]


def plot_roles(
    view: View,
    x: str | None = None,
    hue: str | None = None,
    col: str | None = None,
    one_panel: bool = False,
) -> PlotRoles:
    if "measure" in (x, hue):
        raise InputError(
            "Each measure has its own scale, and so its own panels. Use col='measure'."
        )
    lines, panels = [hue] if hue else [], [col] if col else []
    along = x or _axis(view, [*lines, *panels])
    placed = [along, *lines, *panels]
    others = view.varying(placed)
    sideways = x is None and not view.is_numeric(along)
    if not lines:
        most = _MOST_DOTS if sideways else _MOST_LINES
        lines = _first_that_fits(view, [f for f in others if f != "measure"], placed, most)
    others = [factor for factor in others if factor not in lines]
    if one_panel:
        split = [*panels, "measure"]
        if (count := view.count(split, placed)) > 1:
            raise InputError(
                f"One `ax` cannot hold {count} panels. Leave out `ax`, or pick one "
                f"{col or 'measure'} with `where`."
            )
        lines, others = [*lines, *others], []
    return PlotRoles(along, lines, [*others, *panels], sideways)


def table_roles(
    view: View, rows: Sequence[str] | None = None, columns: Sequence[str] | None = None
) -> tuple[list[str], list[str]]:
    """What has no place goes down the rows, ahead of those asked for."""
    placed = [*(rows or []), *(columns or [])]
    others = view.varying(placed)
    if columns is None:
        free = others if rows or len(others) > 1 or others == ["measure"] else []
        columns = (
            ["measure"]
            if "measure" in free
            else _first_that_fits(view, free, placed, _MOST_COLUMNS)
        )
    down = [*(factor for factor in others if factor not in columns), *(rows or [])]
    spare = [factor for factor in ("method", "n", "scenario") if factor not in columns]
    return down or spare[:1], list(columns)


def _axis(view: View, taken: list[str]) -> str:
    """n if that varies, else the setting with the most values, else a list of names."""
    free = [factor for factor in ("n", *view.settings, "alpha") if factor not in taken]
    swept = [factor for factor in free if view.is_numeric(factor) and view.is_swept(factor)]
    if swept:
        return "n" if "n" in swept else max(swept, key=lambda factor: view.count([factor]))
    names = [factor for factor in view.varying(taken) if factor not in ("n", "measure")]
    if "method" in names:
        return "method"
    return next(f for f in (*names, "method", "scenario", "n") if f not in taken)


def _first_that_fits(view: View, others: list[str], placed: list[str], most: int) -> list[str]:
    """The method, unless it has too many levels and another has fewer; else the last with few."""
    order = [factor for factor in ("method", *reversed(others)) if factor in others]
    counts = {factor: view.count([factor], placed) for factor in order}
    fitting = [factor for factor in order if counts[factor] <= most]
    if fitting or "method" not in order:
        return fitting[:1]
    return [min(order, key=counts.__getitem__)]
