"""Series that run side by side, and shocks that reach them all at once."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from simstudy.learners.dependence import Found
from simstudy.learners.dependence.examination import Examination
from simstudy.learners.dependence.grids import is_panel
from simstudy.tables.table import Table

# The outcome's correlation between neighbours times a signal's, which adds twice that to variances.
_HARMLESS = 0.04
_MOST_SIGNALS = 50


def panels_in(
    table: Table, times: Sequence[pd.Series], groupings: Sequence[pd.Series]
) -> Iterator[tuple[pd.Series, pd.Series]]:
    """Each pair of units and a time, from the clusters, or else Z's factors and these columns."""
    factors = [table.frame[table.formula.conditions[i]] for i in table.layout.categorical_z]
    columns = [*factors, *groupings] if table.cluster is None else [table.cluster]
    for pair in product(columns, (time for time in times if not time.is_unique)):
        units, time = (column.loc[table.frame.index] for column in pair)
        if not (units.hasnans or time.hasnans) and is_panel(pd.factorize(units)[0], time.values):
            yield units, time


def own_memory(table: Table, units: pd.Series, time: pd.Series) -> Found:
    """With the time in Z: whether each series follows its own past, in the outcome and a signal."""
    signals = table.formula.signals[:_MOST_SIGNALS]
    codes = pd.factorize(units)[0]
    order = np.lexsort((time, codes))
    given = table if units.name in table.frame else table.with_condition("", pd.Categorical(codes))
    examined = Examination(given.data_with_gaps(signals), [])
    left, inside = examined.residuals[:, order], np.diff(codes[order]) == 0
    outcome, *others = np.mean((left[:, 1:] * left[:, :-1])[:, inside], axis=1)
    owners = examined.owners[2::2][outcome * np.array(others) > _HARMLESS] - 1
    sharing = tuple(np.unique(owners[owners >= 0]).tolist())
    return Found(str(time.name), str(units.name), sharing)
