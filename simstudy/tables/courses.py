"""As many of a table's rows and signals as a search for patterns can afford."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from simstudy.core.data import Floats, Integers
from simstudy.core.frames import as_numbers
from simstudy.learners.dependence import Course, steps_along
from simstudy.tables.coverage import Share
from simstudy.tables.table import Table

MOST_SIGNALS, _MOST_VALUES = 50, 2**17
_ENOUGH_ROWS, _ENOUGH_UNITS = 100_000, 5000


def enough_of(table: Table) -> Table:
    """Of a very long table, the first whole clusters, the earliest times, or the first rows."""
    if len(table.frame) <= _ENOUGH_ROWS:
        return table
    key = table.time if table.cluster is None else table.cluster
    if key is None:
        return replace(table, frame=table.frame[:_ENOUGH_ROWS])
    codes, units = pd.factorize(key, sort=True)
    kept = max(_ENOUGH_UNITS, len(units) * _ENOUGH_ROWS // len(codes))
    return table if kept >= len(units) else replace(table, frame=table.frame[codes < kept])


def course_of(
    table: Table, groupings: Sequence[pd.Series] = (), share: Share | None = None
) -> Course:
    """Of many signals, those that are nearest to being called linked."""
    names, whole, price = share or Share(table.formula.signals)
    signals = list(names)
    most = max(min(MOST_SIGNALS, _MOST_VALUES // len(table.frame)), 1)
    if len(signals) > most:
        outcome = as_numbers(table.frame[table.formula.outcome])
        signals.sort(key=lambda name: -_closeness(outcome, as_numbers(table.frame[name])))
    codes = [one.loc[table.frame.index].fillna(-1).to_numpy(np.int64) for one in groupings]
    steps = None if whole is None else _steps_in(whole, table)
    return Course(table.data_with_gaps(signals[:most]), codes, steps, price)


def _steps_in(whole: Table, table: Table) -> Integers:
    """Those of the table's rows along the `whole` one."""
    places = whole.frame.index.get_indexer(table.frame.index)
    if table.time is None or whole.time is None:
        return places
    times, moments = np.unique(whole.time.to_numpy(float), return_inverse=True)
    return steps_along(times)[moments[places]]


def _closeness(outcome: Floats, signal: Floats) -> float:
    known = ~np.isnan(signal)
    if not known.any():
        return 0.0
    centred = signal[known] - signal[known].mean()
    return float(abs(centred @ outcome[known]) / (np.linalg.norm(centred) or 1))
