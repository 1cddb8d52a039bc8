"""Read a pilot's table, and say how far it can be trusted."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from simstudy.core.data import FEWEST_CLUSTERS, Column, Data, Floats, Integers, Layout
from simstudy.core.formula import DependenceSearch
from simstudy.core.groups import constant_within
from simstudy.core.settings import Codes
from simstudy.core.wording import listed
from simstudy.scenarios.pilot.balance import balanced_within
from simstudy.scenarios.pilot.dependence import grows_in_time
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.pools import FEWEST_ROWS, times_in_z
from simstudy.scenarios.pilot.resemblance import FEWEST_UNITS, clusters_are_given
from simstudy.scenarios.pilot.schedules import scheduled, without_sequences
from simstudy.support.errors import InputError, unknown

if TYPE_CHECKING:
    from simstudy.tables.table import Table

TOO_SMALL = "The pilot is too small to trust"  # opens the notes that qualify an answer
_TRUSTED_ROWS = 100
_TRUSTED_GROUP_ROWS = 10
_TRUSTED_CLUSTERS = 30
_MANY_UNITS, _FEW_VISITS = 20, 8
_SMALL_LEVEL = 20  # rows: in larger levels, chance leaves a signal 95% of its variance or more
_BLOCKS = re.compile(r"block|pair|match|(?<![a-z])(set|rep|replicate)s?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class PilotTable:
    """The data, and the positions of the `linked` signal and of the conditions that gain levels.

    `balanced` gives each row's unit, for the signals that are balanced within units. Others that
    keep their layout are `scheduled`.
    """

    data: Data
    linked: int
    growing: tuple[int, ...]
    balanced: Mapping[int, Integers]
    scheduled: tuple[int, ...]
    notes: tuple[str, ...]


def read_pilot(
    source: Any,
    formula: str,
    dependence: DependenceSearch,
    signal: str | None,
    needed: Sequence[str],
    missing: Codes | None,
    encoding: str | None,
) -> PilotTable:
    """The rows that have the `needed` signals, or else all, with each signal that they have."""
    from simstudy.learners.dependence import ROW_ORDER
    from simstudy.scenarios.pilot.as_tested import as_tested
    from simstudy.tables import read_table

    if isinstance(source, str) and source == "-":
        raise InputError("A pilot's table is read more than once. Save it to a file first.")
    table = read_table(source, formula, dependence, missing, encoding).in_rows()
    names = table.formula.signals
    for name in {*needed, signal or names[0]} - {*names}:
        raise unknown("signal", name, names)
    table = as_tested(table, signal or _first_to_link(table), needed)
    names = table.formula.signals
    notes, rows = list(table.notes), table.complete(needed or names)
    if not rows.all():
        which = listed(map(repr, dict.fromkeys(needed))) or "every signal"
        notes.append(f"The pilot uses the {rows.sum():,} of {len(rows):,} rows with {which}.")
    if rows.sum() < FEWEST_ROWS:
        raise InputError(
            "The pilot has too few complete rows. Add rows, or name fewer signals in `signals`."
        )
    data = table.data([name for name in names if table.complete([name])[rows].all()], rows)
    outcome = data.layout.outcome
    if not np.ptp(data.y) or (outcome.classes > 2 and not _in_order(outcome, source)):
        raise InputError(
            f"A pilot's outcome must be a number that varies, or have two categories or ordered "
            f"ones, but {outcome.name!r} has {len(np.unique(data.y))} value(s). Recode it, such as "
            "to ratings 1, 2, 3."
        )
    if data.layout.time == ROW_ORDER and "time" not in table.formula.names:
        data = replace(data, layout=replace(data.layout, time="time"))
    if table.doubtful and not (table.formula.cluster or table.formula.time):
        data = replace(data, layout=replace(data.layout, doubtful=True))
        notes.append(
            "The signs of dependent rows may be chance, so a method that cannot allow for them "
            "runs as if the rows were independent."
        )
    data = without_sequences(_with_series_in_z(data), notes)
    growing = _growing(data, dependence, notes)
    data = _as_codes(data, growing)
    linked = _linked_position(signal, data.layout)
    balanced = _balanced(data, growing, notes)
    timed = tuple(j for j in np.flatnonzero(scheduled(data)).tolist() if j not in balanced)
    if which := listed(repr(data.layout.signal_names[j]) for j in timed):
        notes.append(f"Simulated data keep the pilot's schedule of {which}.")
    return PilotTable(data, linked, growing, balanced, timed, tuple(notes))


def _first_to_link(table: "Table") -> str:
    signals = table.layout.signals
    return next((column for column in signals if column.classes <= 2), signals[0]).name


def _linked_position(signal: str | None, layout: Layout) -> int:
    if signal is not None:
        return signal_position(signal, layout)
    return next((i for i, column in enumerate(layout.signals) if column.classes <= 2), 0)


def signal_position(name: str, layout: Layout) -> int:
    if name not in layout.signal_names:
        raise unknown("signal", name, layout.signal_names)
    return layout.signal_names.index(name)


def _in_order(column: Column, source: Any) -> bool:
    """Whether its categories are numbers, or were given in a DataFrame as ordered."""
    ordered = getattr(getattr(source, "dtypes", {}).get(column.name), "ordered", False)
    return ordered or all(isinstance(level, Real) for level in column.levels or ())


def _with_series_in_z(data: Data) -> Data:
    """Series that are too few to compare each have a mean of their own, as they do in a test."""
    name, series = data.layout.cluster, data.cluster
    if name is None or series is None or clusters_are_given(data) or not grows_in_time(data):
        return data
    return data.with_factor(name, series) if np.ptp(series) else data


def _growing(data: Data, dependence: DependenceSearch, notes: list[str]) -> tuple[int, ...]:
    """The conditions that say which cluster a row is in, which subject it is of, or its time."""
    from simstudy.tables.found_notes import OVERRULE

    times = times_in_z(data.layout) if grows_in_time(data) or not data.dependent else []
    if times or (data.cluster is not None and grows_in_time(data)):
        return tuple(times)
    growing = []
    for i, column in enumerate(data.layout.conditions):
        if column.name == data.layout.cluster:
            growing.append(i)
        elif column.found:
            continue
        elif dependence == "auto" and (_is_sample(column, data.z[i], data) or _is_block(i, data)):
            growing.append(i)
            notes.append(
                f"The {column.classes:,} values of {column.name!r} are taken for a sample, so "
                f"more rows mean more of them; to keep just these, use {OVERRULE}."
            )
    return tuple(growing)


def _as_codes(data: Data, growing: tuple[int, ...]) -> Data:
    """The numbers of levels that are a sample only name them, so no line is fitted in those."""
    conditions = tuple(
        replace(column, quantity=False) if i in growing else column
        for i, column in enumerate(data.layout.conditions)
    )
    return replace(data, layout=replace(data.layout, conditions=conditions))


def _is_sample(column: Column, codes: Floats, data: Data) -> bool:
    """Levels named like subjects, or many small ones; none of which may span two clusters."""
    from simstudy.learners.dependence.grids import is_panel  # which is slow to import
    from simstudy.tables.roles import names_units

    many_small = column.classes >= max(_MANY_UNITS, data.n / _FEW_VISITS)
    named = column.classes >= FEWEST_UNITS and names_units(column.name)
    if column.quantity or not (named or many_small):
        return False
    if data.cluster is None and data.time is not None:
        return not is_panel(codes.astype(np.int64), data.time)  # whose series grow longer
    return data.cluster is None or bool(constant_within(data.cluster[None], codes).all())


def _is_block(position: int, data: Data) -> bool:
    """Levels that are too few to be a sample, but for a signal that is balanced within them."""
    from simstudy.tables.roles import names_units

    column = data.layout.conditions[position]
    if data.dependent or column.classes < FEWEST_CLUSTERS:
        return False
    small = column.classes >= max(FEWEST_UNITS, data.n / _FEW_VISITS)
    named = names_units(column.name) or _BLOCKS.search(column.name)
    # Blocks may be numbered 1, 2, 3, but so may doses, and a "set_point" is a quantity.
    if column.quantity and not (named and (np.diff(column.levels or ()) == 1).all()):
        return False
    units = data.z[position].astype(np.int64)
    return bool((small or named) and balanced_within(data, units, [position]))


def _balanced(data: Data, growing: tuple[int, ...], notes: list[str]) -> dict[int, Integers]:
    found: dict[int, Integers] = {}
    for name, codes, factors in _possible_units(data, growing):
        units = np.unique(codes, return_inverse=True)[1]
        if new := [j for j in balanced_within(data, units, factors) if j not in found]:
            found |= dict.fromkeys(new, units)
            signals = listed(repr(data.layout.signal_names[j]) for j in new)
            notes.append(f"Simulated data keep the balance of {signals} within each {name}.")
    return found


def _possible_units(data: Data, growing: tuple[int, ...]) -> Iterator[tuple[str, Any, list[int]]]:
    """Each one's name, its code for each row, and the positions of the conditions that make it up.

    Beside clusters or time other factors do not count: a signal that stays the same in a subject,
    or changes slowly, is balanced over visits or weekdays with no design to it.
    """
    conditions, factors = data.layout.conditions, data.layout.categorical_z
    if not (data.dependent or growing):
        if len(factors) > 1 and data.n <= _SMALL_LEVEL * (data.groups.max() + 1):
            yield "group", data.groups, factors
        growing = tuple(i for i in factors if data.n <= _SMALL_LEVEL * conditions[i].classes)
    for i in growing:
        yield repr(conditions[i].name), data.z[i], [i]
    if data.cluster is not None and not (clusters_are_given(data) or grows_in_time(data)):
        yield repr(data.layout.cluster), data.cluster, []


def cautions_about(fit: Fit, growing: bool) -> list[str]:
    data, sizes, cautions = fit.data, fit.group_sizes, []
    free = data.n - fit.spent
    if free < _TRUSTED_ROWS - 10:
        cautions.append(
            f"{TOO_SMALL} closely: {data.n} rows fix the outcome's variance "
            f"only to about ±{196 * np.sqrt(2 / free):.0f}%, and a sample size planned from it is "
            "as uncertain. Plan for the upper end, or gather more pilot rows."
        )
    clusters = (
        0 if data.cluster is None or growing or grows_in_time(data) else data.cluster.max() + 1
    )
    if 0 < clusters < _TRUSTED_CLUSTERS:
        cautions.append(
            f"{TOO_SMALL} for its ICC: {clusters} clusters fix the variance between them only "
            f"to about ±{196 * np.sqrt(2 / max(1, clusters - 1)):.0f}% at best. Try a higher `icc` "
            "in a made-up scenario too."
        )
    if not growing and (small := int((sizes < _TRUSTED_GROUP_ROWS).sum())):
        cautions.append(
            f"{TOO_SMALL} in {small:,} of its {len(sizes):,} groups, which "
            f"have under {_TRUSTED_GROUP_ROWS} rows. A group with under {FEWEST_ROWS} takes its "
            "spread from the whole pilot."
        )
    return cautions


def tiny_effect(fit: Fit, effect: float) -> list[str]:
    sd = fit.sds[0]
    if not 0 < abs(effect) < sd / 100:
        return []
    return [
        f"An effect of {effect:g} is tiny beside the outcome's SD of {sd:.3g} given Z. Set "
        f"`effect` in the units of {fit.data.layout.outcome.name!r}."
    ]
