"""An undated table that was sorted by a signal's classes, and has some order within each of them.

Rows that follow each other are then alike, but the classes do not follow each other in time. A test
along time would take their differences for a drift, so stretches of each class serve as clusters.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from simstudy.core.data import Floats, Integers
from simstudy.core.groups import group_means
from simstudy.core.wording import listed
from simstudy.learners.dependence.measures import available_residuals
from simstudy.tables.found_notes import with_advice
from simstudy.tables.table import Table

_MOST_CLASSES, _STRETCHES, _SHORTEST_STRETCH = 10, 4, 3
_MILD = 0.5  # a correlation between neighbours, beyond which stretches would be alike too
_BREAK = 0.03  # a level of significance
_ROWS_AT_A_BORDER = 12


def with_sorted_classes(table: Table, signals: list[str]) -> Table | None:
    """If each of these signals' values has one run of rows, and the outcome breaks between them."""
    if table.cluster is not None or (runs := _classes(table.frame[signals])) is None:
        return None
    data, sizes = table.data_with_gaps(signals), np.bincount(runs)
    if sizes.min() < _STRETCHES * _SHORTEST_STRETCH or data.layout.outcome.classes > 2:
        return None
    outcome = available_residuals(data, data.y)
    left = outcome - group_means(outcome, runs)
    if left[1:] @ left[:-1] >= _MILD * (left @ left) or _chance_of_breaks(outcome, runs) > _BREAK:
        return None
    places = np.arange(len(runs)) - (sizes.cumsum() - sizes)[runs]
    codes = _STRETCHES * runs + _STRETCHES * places // sizes[runs]
    note = with_advice(
        f"The table is sorted by {listed(signals, 4)}, and rows that follow each other are alike "
        f"in {table.formula.outcome}, so each value's rows are tested as {_STRETCHES} stretches",
        "time() of a column of dates, or cluster() of a batch column,",
    )
    stretches = pd.Series(codes, table.frame.index, name=f"stretch of {signals[0]}")
    return replace(table, cluster=stretches, notes=(note, *table.notes), finding=note)


def _classes(signals: pd.DataFrame) -> Integers | None:
    """Each row's run of equal values, if there are few and none comes back."""
    codes = signals.ffill().bfill().groupby(list(signals), sort=False, observed=True).ngroup()
    in_runs = codes.is_monotonic_increasing and 0 < codes.max() < _MOST_CLASSES
    return codes.to_numpy(np.int64) if in_runs else None


def _chance_of_breaks(outcome: Floats, runs: Integers) -> float:
    """A p-value for the means of a few rows differing more across a border than within a run."""
    width = min(_ROWS_AT_A_BORDER, np.bincount(runs).min() // _STRETCHES)
    totals = np.append(0, outcome.cumsum())
    sums = totals[width:] - totals[:-width]
    squares = (sums[width:] - sums[:-width]) ** 2
    inside = runs[: len(squares)] == runs[2 * width - 1 :]
    borders = np.flatnonzero(np.diff(runs)) + 1 - width
    ratio = squares[borders].mean() / (squares[inside].mean() + 1e-300)
    return float(fdtrc(len(borders), inside.sum() / width, ratio))
