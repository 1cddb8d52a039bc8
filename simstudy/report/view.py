"""The part of a summary that one figure or table shows, and what varies within it.

Nothing is ever averaged. Each factor that varies gets a place of its own, or is picked by `where`.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import isclose
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.settings import as_list
from simstudy.core.truth import ANY_SIGNAL
from simstudy.core.wording import listed
from simstudy.report.glossary import REJECTIONS
from simstudy.report.points import OWNERS, Point, Record, is_number, level_text
from simstudy.summary.columns import settings_of
from simstudy.summary.table import Summary
from simstudy.support.errors import InputError

WITHOUT_ERROR = ("truth", "cpu_ms", "replicates", "failed", "warnings")
_CELL = ("scenario_id", "n", "method_id")


@dataclass(frozen=True)
class View:
    """`settings` gives each swept setting's owner. Unless `by_signal`, a cell has one signal."""

    points: list[Point]
    settings: dict[str, str]
    by_signal: bool

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys([*OWNERS, "n", *self.settings, "signal", "alpha", "measure"]))

    def only(self, keep: Callable[[Point], object]) -> "View":
        return replace(self, points=[point for point in self.points if keep(point)])

    def groups(self, factors: Sequence[str], placed: Collection[str] = ()) -> list[list[Point]]:
        """The points, split by these factors: numbers rising, and the rest in the study's order."""
        found: dict[tuple[Any, ...], list[Point]] = defaultdict(list)
        for point in self.points:
            found[point.key(factors, placed)].append(point)
        ranks = [_ranks(levels) for levels in zip(*found, strict=True)]
        if found and "method" in factors:  # the first scenario may skip some
            by_method = sorted(self.points, key=lambda point: point.row["method_id"])
            keys = (point.key(["method"], placed)[0] for point in by_method)
            ranks[factors.index("method")] = _ranks(keys)
        order = sorted(found, key=lambda key: [r[k] for r, k in zip(ranks, key, strict=True)])
        return [found[key] for key in order]

    def count(self, factors: Sequence[str], placed: Collection[str] = ()) -> int:
        return len({point.key(factors, placed) for point in self.points})

    def thinned(self, factors: Sequence[str], placed: Collection[str], most: int) -> "View":
        """With at most so many groups, evenly spaced from the first to the last."""
        kept = {
            point for group in evenly_spaced(self.groups(factors, placed), most) for point in group
        }
        return self.only(kept.__contains__)

    def is_numeric(self, factor: str) -> bool:
        levels = [point.levels[factor] for point in self.points if factor in point.levels]
        return bool(levels) and all(map(is_number, levels))

    def is_swept(self, factor: str) -> bool:
        """Whether some results differ in this factor alone."""
        others = self.varying([factor])
        return self.count([factor, *others], [factor]) > self.count(others, [factor])

    def varying(self, placed: Collection[str]) -> list[str]:
        """What else tells the points apart. The settings of a sole scenario count one by one."""
        parts = ["scenario"]
        if "scenario" not in placed and len({p.levels["scenario"] for p in self.points}) == 1:
            own = (name for p in self.points for name in p.records["scenario"].beyond(placed))
            parts = list(dict.fromkeys(own))
        signal, alpha = ["signal"] * self.by_signal, ["alpha"] * ("alpha" not in self.settings)
        others = [*parts, "n", "method", *signal, *alpha, "measure"]
        return [f for f in others if f not in placed and self.count([f], placed) > 1]

    def shared(self, placed: Collection[str]) -> str:
        """What all the points have in common, such as "linear (effect=0.1), n = 200"."""
        fixed = [factor for factor in ("scenario", "method", "n") if factor not in placed]
        return self.points[0].phrase(fixed, placed)

    def signals(self, placed: Collection[str]) -> str:
        """Which of several signals is shown, where no axis says so."""
        names = {p.levels["signal"]: None for p in self.points if p.row["output_count"] > 1}
        if "signal" in placed or not names:
            return ""
        return "any signal" if ANY_SIGNAL in names else f"signal {' or '.join(list(names)[:4])}"


def view_of(
    summary: Summary,
    measures: str | Sequence[str],
    placed: Sequence[str] = (),
    where: Mapping[str, object] | None = None,
    usual: Summary | None = None,
) -> View:
    """The study's own cells. Each has its first linked signal, unless signals are asked for.

    A summary at other levels has no added nulls, so their sizes are taken from the `usual` one.
    """
    where = _checked_where(where)
    by_signal = "signal" in (*placed, *where)
    frame = summary.own
    if "signal" not in where:
        frame = frame[frame["signal"] != ANY_SIGNAL] if by_signal else frame[frame["focus"]]
    view = replace(view_of_rows(summary, frame, as_list(measures), usual), by_signal=by_signal)
    for factor in (*placed, *where):
        if factor not in view.factors:
            raise _unknown_factor(factor, view)
    for factor in placed:
        if placed.count(factor) > 1:
            raise InputError(f"{factor!r} is given two places. Give it one.")
    for factor, wanted in where.items():
        view = _picked(view, factor, as_list(wanted))
    return view


def places_shown(
    summary: Summary, placed: Sequence[str], where: Mapping[str, object] | None
) -> set[tuple[int, str]]:
    """The cells and signals in a view, before its measures and levels have been computed."""
    known = set(view_of(summary, "replicates").factors) - {"alpha", "measure"}
    picks = {factor: wanted for factor, wanted in _checked_where(where).items() if factor in known}
    view = view_of(summary, "replicates", ["signal"] * ("signal" in placed), picks)
    return {(point.row["cell"], point.row["signal"]) for point in view.points}


def view_of_rows(
    summary: Summary, rows: pd.DataFrame, measures: Sequence[str], usual: Summary | None = None
) -> View:
    outline, settings, records = summary.outline, {"effect": "scenario"}, {}
    by_owner: dict[str, Sequence[Any]] = {"scenario": outline.scenarios, "method": outline.methods}
    for owner, entries in by_owner.items():
        keys = dict.fromkeys(key for entry in entries for key in entry.swept)
        columns = {key: _column(owner, key, summary.frame) for key in keys}
        settings |= dict.fromkeys(columns.values(), owner)
        records[owner] = [Record.of(entry, columns) for entry in entries]
    inflated = _inflated(summary) | _inflated(usual or summary, added=True)
    points = []
    for row in rows.sort_values(["scenario_id", "method_id"], kind="stable").to_dict("records"):
        own = {owner: records[owner][row[f"{owner}_id"]] for owner in OWNERS}
        levels, alpha = {"n": row["n"], "signal": row["signal"]}, _level(row, summary)
        if "alpha" not in settings:
            levels["alpha"] = alpha
        for owner, record in own.items():
            levels |= {owner: record.name, **record.values}
        flawed = _is_flawed(row, summary, inflated)
        points += [
            Point(row, own, {**levels, "measure": name}, alpha, flawed and name in REJECTIONS)
            for name in measures
        ]
    return View(points, settings, by_signal=False)


def with_values(view: View) -> View:
    """Less the methods and scenarios to which its measures do not apply. What failed stays."""
    due = [point for point in view.points if point.known or _is_lost(point) or _why(point)]
    methods, scenarios = ({p.row[name] for p in due} for name in ("method_id", "scenario_id"))
    if not any(point.known for point in view.points):
        names = listed(dict.fromkeys(point.measure for point in view.points))
        raise InputError(f"None of these results has a value of {names}. {_why_none(view)}")
    return view.only(lambda p: p.row["method_id"] in methods and p.row["scenario_id"] in scenarios)


def reasons(view: View) -> list[str]:
    """Why values that were asked for cannot be given, as where a test stopped early."""
    return list(dict.fromkeys(filter(None, map(_why, view.points))))[:3]


def _why_none(view: View) -> str:
    if all(point.row["failed"] == point.row["replicates"] for point in view.points):
        return "Their replicates failed or have not run; `summary()` has the counts and messages."
    return " ".join(reasons(view)) or (
        "A rate needs p-values, bias needs estimates and a true value, and coverage needs "
        "intervals too. Some measures concern only nulls, and some only links."
    )


def _is_lost(point: Point) -> bool:
    """Whether failures left too few replicates to tell if its measure applies."""
    return point.row["failed"] > max(0, point.row["replicates"] - 2)


def _why(point: Point) -> str:
    note = point.row.get("note")
    return note if isinstance(note, str) and point.measure in note and not point.known else ""


def evenly_spaced(items: Iterable[Any], most: int) -> list[Any]:
    """At most so many of the items, evenly spaced from the first to the last."""
    items = list(items)
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]


def _column(owner: str, key: str, frame: pd.DataFrame) -> str:
    prefixed = f"{owner}_{key}"
    return prefixed if prefixed in settings_of(frame) or key == "measure" else key


def _level(row: Mapping[str, Any], summary: Summary) -> float:
    """A swept setting may be called alpha too, but then it stands before n."""
    names = list(row)
    return row["alpha"] if names[names.index("signal") - 1] == "alpha" else summary.outline.alpha


def _inflated(summary: Summary, added: bool = False) -> set[tuple[Any, ...]]:
    """The cells with an inflated size, each with its level; an added null stands for all levels."""
    frame = summary.frame
    rows = frame[frame["inflated"] & (frame["added"] == added)].to_dict("records")
    return {(*map(row.get, _CELL), None if added else _level(row, summary)) for row in rows}


def _is_flawed(row: Mapping[str, Any], summary: Summary, inflated: set[Any]) -> bool:
    """A power is held to the size on its own null, or on any at that n if it has none."""
    if row["reading"] == "size":
        return bool(row["inflated"])
    own, n, method = (row[name] for name in _CELL)
    if (null := summary.outline.scenarios[own].null) is None:
        return bool(row["unsound"])
    cases = product((own, null), [n], [method], (_level(row, summary), None))
    return not inflated.isdisjoint(cases)


def _ranks(levels: Iterable[Any]) -> dict[Any, float]:
    distinct = list(dict.fromkeys(levels))
    if all(is_number(level) or level is ... for level in distinct):
        return {level: np.inf if level is ... else level for level in distinct}
    return {level: place for place, level in enumerate(distinct)}


def _checked_where(where: Mapping[str, object] | None) -> Mapping[str, object]:
    if not isinstance(where, Mapping | None):
        raise InputError("`where` maps settings to their values, as in where={'n': 200}.")
    return where or {}


def _unknown_factor(factor: object, view: View) -> InputError:
    return InputError(
        f"This study does not vary {factor!r}. Use one of: {', '.join(view.factors)}."
    )


def _picked(view: View, factor: str, wanted: list[Any]) -> View:
    """A scenario or method that lacks the setting stays, since it is the same at every value."""

    def names(point: Point) -> list[Any]:
        return [point.levels[factor], *([point.records[factor].label] if factor in OWNERS else [])]

    having = [point for point in view.points if factor in point.levels]
    offered = list(dict.fromkeys(name for point in having for name in names(point)))
    for value in wanted or [None]:
        if not any(_same(value, name) for name in offered):
            options = listed(map(level_text, offered), 12) or "none"
            raise InputError(f"No result has {factor} = {value!r}. Its values are {options}.")
    kept = {point for point in having if any(_same(v, n) for v in wanted for n in names(point))}
    return view.only(lambda point: point in kept or factor not in point.levels)


def _same(wanted: Any, level: Any) -> bool:
    return isclose(wanted, level) if is_number(wanted) and is_number(level) else wanted == level
