"""The rows in which to search for the dependence of signals that have gaps.

A signal is tested on the rows that have it, so those are the rows that must be searched. Signals
that have nearly the same rows are searched together, and the search steps over their few gaps.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import log
from typing import NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.data import Mask
from simstudy.learners.dependence import FEWEST_EXAMINED
from simstudy.tables.table import Table

_NEARLY_ALL = 0.75  # the share of a set's rows that each of its signals has
# Each search takes time, and is one more chance of a false find.
_MOST_SETS = 6


class Share(NamedTuple):
    """The `signals` of one search, and the `price` in evidence of there being others.

    If rows were left out for it, the rest keep their places in the `whole` table.
    """

    signals: Sequence[str]
    whole: Table | None = None
    price: float = 0.0


def by_coverage(table: Table, signals: Sequence[str]) -> Iterator[tuple[list[str], Mask]]:
    """Sets of signals, each with the rows that have any of them. The widest come first."""
    if not table.frame.isna().to_numpy().any():
        yield list(signals), np.ones(len(table.frame), bool)
        return
    known = table.frame[list(signals)].notna().to_numpy().T
    counts = known.sum(axis=1)
    sets: list[tuple[list[int], Mask]] = []
    for j in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= FEWEST_EXAMINED)]:
        fitting = (one for one in sets if counts[j] >= _NEARLY_ALL * np.sum(one[1] | known[j]))
        if (chosen := next(fitting, None)) is None and len(sets) < _MOST_SETS:
            sets.append(([], known[j].copy()))
        members, rows = chosen or sets[-1]
        members.append(j)
        rows |= known[j]
    for members, rows in sorted(sets, key=lambda one: -one[1].sum()):
        yield [signals[j] for j in sorted(members)], rows


def on_known_rows(search: Callable[[Share, Table], Table], table: Table) -> Table:
    """With the factors that `search` adds to Z for each set of signals, in that set's rows."""
    sets, whole = [*by_coverage(table, table.formula.signals)], table
    for signals, rows in sets:
        if len(table.frame) < len(whole.frame):  # an earlier search left out undated rows
            rows = rows[whole.frame.index.isin(table.frame.index)]
            if rows.sum() < FEWEST_EXAMINED:
                continue
        part = table if rows.all() else _part(table, signals, rows)
        joined = search(Share(signals, None if part is table else table, log(len(sets))), part)
        if part is table:
            table = joined
        elif joined is not part:
            table = _with_factors_of(joined, part, table, signals[0])
    return table


def _part(table: Table, signals: list[str], rows: Mask) -> Table:
    """These rows, the signals that have no others, and only the factors that `signals` get."""
    outside = table.frame[~rows].count()
    covered = tuple(name for name in table.formula.signals if not outside[name])
    unwanted = table.spared_by_all(signals)
    given = tuple(name for name in table.formula.conditions if name not in unwanted)
    part = table.in_only(rows)
    return replace(
        part,
        frame=part.frame.drop(columns=[*unwanted]),
        formula=replace(table.formula, signals=covered, conditions=given),
        factors={name: table.factors[name] for name in given if name in table.factors},
        spared={name: own for name in covered if (own := table.spared.get(name))},
    )


def _with_factors_of(joined: Table, part: Table, table: Table, signal: str) -> Table:
    """The other rows get a level of their own, and the signals that have any are spared."""
    left_out = part.frame.index.difference(joined.frame.index)
    table = table.in_only(~table.frame.index.isin(left_out))
    others = [name for name in table.formula.signals if name not in part.formula.signals]
    for found in joined.formula.conditions[len(part.formula.conditions) :]:
        name = f"{found} where {signal} is known" if found in table.frame else found
        going_without = [*others, *(s for s in joined.spared if found in _newly(s, joined, part))]
        spared = {s: (*table.spared.get(s, ()), name) for s in going_without}
        table = replace(
            table.with_condition(name, _in_all_rows(joined.frame[found], table.frame.index)),
            factors={**table.factors, name: joined.factors[found]},
            spared={**table.spared, **spared},
        )
    needless = joined.time is None and not others
    return replace(table, notes=joined.notes, time=None if needless else table.time)


def _in_all_rows(column: pd.Series, rows: pd.Index) -> pd.Series | pd.Categorical:
    if column.dtype != "category":
        return column.reindex(rows, fill_value=0.0)
    return pd.Categorical(column.cat.codes.reindex(rows, fill_value=-1))


def _newly(signal: str, joined: Table, part: Table) -> tuple[str, ...]:
    """The factors that the search of `part` has spared the signal."""
    return joined.spared[signal][len(part.spared.get(signal, ())) :]
