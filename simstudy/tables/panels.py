"""Series that run side by side, and shocks that reach them all at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import sqrt

import numpy as np
import pandas as pd

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence import ROW_ORDER, Found
from simstudy.learners.dependence.evidence import lagged_correlations
from simstudy.learners.dependence.examination import Examination
from simstudy.learners.dependence.grids import is_panel
from simstudy.tables.courses import MOST_SIGNALS
from simstudy.tables.table import Table

# The outcome's correlation between neighbours times a signal's, which adds twice that to variances.
_HARMLESS = 0.04
_BY_CHANCE = 2.0  # standard errors
_MOST_LAGS = 20
_MANY_DAYS = 20
_FEWEST_TIMES, _ROWS_AT_A_TIME = 5, 1.4


def factors_of(table: Table) -> list[pd.Series]:
    return [table.frame[table.formula.conditions[i]] for i in table.layout.categorical_z]


def panels_in(
    table: Table, times: Sequence[pd.Series], groupings: Sequence[pd.Series]
) -> Iterator[tuple[pd.Series, pd.Series]]:
    """Each pair of units and a time, from the clusters, or else Z's factors and these columns."""
    columns = [*factors_of(table), *groupings] if table.cluster is None else [table.cluster]
    for pair in product(columns, (time for time in times if not time.is_unique)):
        units, time = (column.loc[table.frame.index] for column in pair)
        if not (units.hasnans or time.hasnans) and is_panel(pd.factorize(units)[0], time.values):
            yield units, time


def is_tied(time: pd.Series, fewest: int = _FEWEST_TIMES) -> bool:
    """Whether it has several rows at each time, as the orders of a day are."""
    return not time.hasnans and fewest <= time.nunique() <= len(time) / _ROWS_AT_A_TIME


def by_days(table: Table, days: pd.Series) -> Table:
    """Days that have means of their own are independent, and a filter across them costs power."""
    if table.time is None:
        return table
    time, declared = table.time.loc[days.index], table.formula.time
    if time.nunique() > days.nunique() and time.name != ROW_ORDER:
        needed = declared or own_memory(table, days, time)
        return replace(table, cluster=days, time=time if needed else None)
    few = days.nunique() < _MANY_DAYS
    return table if few or declared else replace(table, cluster=days, time=None)


def own_memory(table: Table, units: pd.Series, time: pd.Series) -> Found:
    """With the time in Z: whether each series follows its own past, in the outcome and a signal."""
    signals = table.formula.signals[:MOST_SIGNALS]
    codes = pd.factorize(units)[0]
    order = np.lexsort((time, codes))
    given = table if units.name in table.frame else table.with_condition("", pd.Categorical(codes))
    examined = Examination(given.data_with_gaps(signals), [])
    products = _lagged_products(examined.residuals[:, order], codes[order])
    # Over many lags, chance alone would often give more than what is harmless.
    by_chance = _BY_CHANCE * sqrt(len(products)) / max(len(codes) - time.nunique(), 1)
    alike = (products[0] > _HARMLESS) | (products.sum(axis=0) > max(_HARMLESS, by_chance))
    owners = examined.owners[2::2][alike] - 1
    sharing = tuple(np.unique(owners[owners >= 0]).tolist())
    return Found(str(time.name), str(units.name), sharing)


def _lagged_products(variables: Floats, codes: Integers) -> Floats:
    """As (lags, variables - 1): the first one's correlation at each lag, times each other's."""
    bounds = np.flatnonzero(np.diff(codes, prepend=-1, append=-1))
    length = len(codes) / (len(bounds) - 1)
    values, lags = np.ascontiguousarray(variables), min(round(sqrt(length)), _MOST_LAGS)
    correlations, pairs = lagged_correlations(values, bounds, lags)
    # Each series' own mean was taken out, which lowers every correlation.
    correlations = correlations * pairs / len(codes) + 1 / length
    return (correlations[0] * correlations[1:]).T
