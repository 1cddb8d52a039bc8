"""An undated table that was sorted by a variable's classes, and has some order within each of them.

Rows that follow each other are then alike, but the classes do not follow each other in time. A test
along time would take their differences for a drift, so stretches of each class serve as clusters.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from simstudy.core.data import Floats, Integers
from simstudy.core.groups import group_means, places_in_runs
from simstudy.core.wording import listed
from simstudy.learners.dependence.measures import available_residuals
from simstudy.learners.dependence.scores import parts_of
from simstudy.tables.found_notes import with_advice
from simstudy.tables.table import Table

_MOST_CLASSES, _STRETCHES, _SHORTEST_STRETCH = 10, 4, 3
_MILD = 0.5  # a correlation between neighbours, beyond which stretches would be alike too
_BREAK = 0.03  # a level of significance
_PLAIN = 2.5  # standard errors
_ROWS_AT_A_BORDER = 12


def with_sorted_classes(table: Table, signals: list[str]) -> Table | None:
    """If the values of these signals, or of the outcome, have a run each, and the other breaks."""
    if table.cluster is not None:
        return None
    outcome = [table.formula.outcome]
    for keys, others in ((signals, outcome), (outcome, signals)):
        runs = _classes(table.frame[keys])
        if runs is not None and _break_between(runs, _left_of(table, others)):
            return _in_stretches(table, runs, keys, others)
    return None


def _classes(keys: pd.DataFrame) -> Integers | None:
    """Each row's run of equal values, if those are few and long, and none comes back."""
    if any(column.nunique() > _MOST_CLASSES for _, column in keys.items()):
        return None
    codes = keys.ffill().bfill().groupby(list(keys), sort=False, observed=True).ngroup()
    if not (codes.is_monotonic_increasing and 0 < codes.max() < _MOST_CLASSES):
        return None
    runs = codes.to_numpy(np.int64)
    return runs if np.bincount(runs).min() >= _STRETCHES * _SHORTEST_STRETCH else None


def _left_of(table: Table, names: list[str]) -> Floats:
    """The residuals given Z of the outcome or of some signals, with 0 for a gap."""
    data = table.data_with_gaps([name for name in names if name in table.formula.signals])
    columns = [*zip(data.layout.signals, data.x, strict=True)] or [(data.layout.outcome, data.y)]
    parts = (part for column, values in columns for part in parts_of(values, column.classes))
    return np.nan_to_num([available_residuals(data, part) for part in parts])


def _break_between(runs: Integers, variables: Floats) -> bool:
    left = np.array([values - group_means(values, runs) for values in variables])
    likeness = np.vecdot(left[:, 1:], left[:, :-1]) / (np.vecdot(left, left) + 1e-300)
    chance = len(variables) * min(_chance_of_breaks(values, runs) for values in variables)
    return bool(likeness.max() < _MILD and chance <= _BREAK) and not _share_a_trend(runs, left)


def _share_a_trend(runs: Integers, left: Floats) -> bool:
    """Two runs may be before and after, whose difference would then take in the trend."""
    places = np.arange(len(runs), dtype=float)
    places -= group_means(places, runs)
    errors = np.linalg.norm(places) * left.std(axis=1)
    return bool(runs[-1] == 1 and (np.abs(left @ places) > _PLAIN * errors).any())


def _chance_of_breaks(values: Floats, runs: Integers) -> float:
    """A p-value for the means of a few rows differing more across a border than within a run."""
    width = min(_ROWS_AT_A_BORDER, np.bincount(runs).min() // _STRETCHES)
    totals = np.append(0, values.cumsum())
    sums = totals[width:] - totals[:-width]
    squares = (sums[width:] - sums[:-width]) ** 2
    inside = runs[: len(squares)] == runs[2 * width - 1 :]
    borders = np.flatnonzero(np.diff(runs)) + 1 - width
    ratio = squares[borders].mean() / (squares[inside].mean() + 1e-300)
    return float(fdtrc(len(borders), inside.sum() / width, ratio))


def _in_stretches(table: Table, runs: Integers, keys: list[str], others: list[str]) -> Table:
    codes = _STRETCHES * runs + _STRETCHES * places_in_runs(runs) // np.bincount(runs)[runs]
    note = with_advice(
        f"The table is sorted by {listed(keys, 4)}, and rows that follow each other are alike in "
        f"{listed(others, 4)}, so each value's rows are tested as {_STRETCHES} stretches",
        "time() of a column of dates, or cluster() of a batch column,",
    )
    stretches = pd.Series(codes, table.frame.index, name=f"stretch of {keys[0]}")
    return replace(table, cluster=stretches, notes=(note, *table.notes), finding=note)
