"""A view's points by row and column, and the words in which a paper's table gives them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from statistics import median_low
from typing import Any

from simstudy.core.wording import count_span, decimals_of, number
from simstudy.report.glossary import PERCENTAGES, title_of
from simstudy.report.points import Point
from simstudy.report.view import View, reasons

MARKS = "*†"
_ROUNDING = 1e-9  # an error this far below its value is the arithmetic's, not chance's
_MOST_PADDING = 2  # decimals added to a number so that it lines up with the others


class Grid:
    """`down` and `across` hold a point that names each."""

    def __init__(self, view: View, rows: Sequence[str], columns: Sequence[str]) -> None:
        self.view, self.rows, self.columns, self.placed = view, rows, columns, [*rows, *columns]
        self.down, self.across = (
            [group[0] for group in view.groups(factors, self.placed)] for factors in (rows, columns)
        )
        at = {point.key(self.placed, self.placed): point for point in view.points}
        ends = [point.key(columns, self.placed) for point in self.across]
        starts = (point.key(rows, self.placed) for point in self.down)
        self.cells = [[at.get(start + end) for end in ends] for start in starts]

    @property
    def corner(self) -> list[str]:
        named = ("scenario", "method", "signal", "measure")
        return [factor.capitalize() if factor in named else factor for factor in self.rows]

    @property
    def stubs(self) -> list[list[str]]:
        return [[point.text(factor, self.placed) for factor in self.rows] for point in self.down]

    @property
    def heads(self) -> list[list[str]]:
        return [
            [point.phrase([factor], self.placed) or "–" for factor in self.columns]
            or [title_of(point.measure)]
            for point in self.across
        ]


def header_lines(
    corner: list[str], heads: list[list[str]]
) -> Iterator[tuple[list[str], list[tuple[str, int]]]]:
    """Each line's corner, and its titles with the columns that they span."""
    depth = len(heads[0])
    for level in range(1, depth + 1):
        runs = groupby(head[:level] for head in heads)
        spans = [(head[-1], len(list(run))) for head, run in runs]
        yield corner if level == depth else [""] * len(corner), spans


def without_repeats(rows: Iterable[list[Any]], names: int) -> Iterator[list[Any]]:
    """Each of a row's first `names` is left out where the row above begins the same."""
    above: list[Any] = []
    for row in rows:
        shown = ["" if row[:i] == above[:i] else name for i, name in enumerate(row[:names], 1)]
        yield [*shown, *row[names:]]
        above = row


def cell_texts(view: View) -> dict[Point, str]:
    """A measure's values share their decimals, which end at the first digit of its errors."""
    texts = {}
    for points in view.groups(["measure"]):
        is_rate = points[0].measure in PERCENTAGES
        own = {point: _decimals(point, 100 if is_rate else 1) for point in points}
        known = [places for places in own.values() if places is not None]
        for point, places in own.items():
            if not point.known:
                text = "–"
            elif is_rate:
                text = _percentage(point, max(1, median_low(known or [1])))
            elif places is None:
                text = number(point.value) if point.value % 1 else f"{point.value:z,.0f}"
            else:
                places = max(known) if max(known) - min(known) <= _MOST_PADDING else places
                text = f"{point.value:z,.{places}f} ({point.error:,.{places}f})"
            texts[point] = text + "*" * (point.flawed and point.known) + "†" * _lost_some(point)
    return texts


def _decimals(point: Point, scale: int) -> int | None:
    if not _ROUNDING * abs(point.value) < point.error < float("inf"):
        return None
    return max(0, decimals_of(scale * point.error))


def _percentage(point: Point, places: int) -> str:
    value, least = f"{point.value:.{places}%}", 10**-places
    if point.counts and point.value in (0, 1):
        low, high = (100 * end for end in point.interval)
        bound = f"≥{low // least * least:.{places}f}" if point.value else f"≤{high:.{places}f}"
        return f"{value} ({bound})"
    if (error := 100 * point.error) < least / 2:
        return f"{value} (<{least:.{places}f})"
    return f"{value} ({error:.{places}f})" if error > 0 else value


def _lost_some(point: Point) -> bool:
    return point.row["failed"] > 0 and point.measure not in ("failed", "replicates")


def table_notes(view: View, placed: Sequence[str]) -> Iterator[str]:
    first, shown = view.points[0], [point for point in view.points if point.known]
    what = "Results" if "measure" in placed else title_of(first.measure)
    if len({point.alpha for point in view.points}) == 1 and any(
        point.measure in PERCENTAGES for point in shown
    ):
        what += f" at alpha = {first.alpha:g}"
    shared = ", ".join(filter(None, [view.shared(placed), view.signals(placed)]))
    yield f"{what} for {shared}." if shared else f"{what}."
    if any(point.error >= 0 for point in shown):
        span = count_span([point.row["replicates"] for point in shown])
        yield f"Monte Carlo errors from {span} replicate{'s' * (span != '1')} are in parentheses."
    if any(point.counts and point.value in (0, 1) for point in shown):
        yield "At 0% and 100% the other end of the 95% interval stands there."
    if any(point.flawed for point in shown):
        yield "* The method's size is inflated here, or on this scenario without its link."
    if failing := [point.row for point in view.points if _lost_some(point)]:
        worst = max(failing, key=lambda row: row["failed"] / row["replicates"])
        lost = f"{worst['failed']:,} of {worst['replicates']:,}"
        yield f"† Some replicates failed, at most {lost}; the value is of the others."
    yield from reasons(view)
