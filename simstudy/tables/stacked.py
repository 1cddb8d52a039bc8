"""A table in time order that was then sorted by group, and has no dates to put it back by.

The groups' runs of rows cover the same span, and may share its drift. Which rows were neighbours is
lost, but rows at about the same share of their runs were close, so those form a cluster.
"""

from dataclasses import replace
from math import sqrt

import numpy as np
import pandas as pd

from simstudy.core.data import FEWEST_CLUSTERS
from simstudy.core.groups import places_in_runs
from simstudy.tables.courses import course_of
from simstudy.tables.table import Table

_SHORTEST_RUN = 8  # on average
# Two runs drift apart by about the root of their length, and a stretch must be longer than that.
_STRETCHES_PER_ROOT = 0.5


def with_runs_side_by_side(table: Table, keys: list[pd.Series]) -> Table | None:
    """With stretches for clusters, if the runs of one of these columns move together."""
    for key in keys:
        runs = pd.factorize(key)[0]
        sizes = np.bincount(runs.clip(0))
        if (
            runs[0] < 0
            or (np.diff(runs) < 0).any()
            or not 1 < len(sizes) <= len(runs) / _SHORTEST_RUN
        ):
            continue
        shares = (places_in_runs(runs) + 0.5) / sizes[runs]
        given = table
        if key.name not in table.formula.conditions:
            given = table.with_condition(str(key.name), pd.Categorical(runs))
        if not course_of(given).runs_side_by_side(runs, shares):
            continue
        count = max(round(_STRETCHES_PER_ROOT * sqrt(sizes.mean())), FEWEST_CLUSTERS)
        stretches = pd.Series(
            (count * shares).astype(int), key.index, name=f"stretch of {key.name}"
        )
        note = (
            f"The table is sorted by {key.name!r}, whose groups move together as if they covered "
            f"the same times, so it is tested in {count} stretches. Add the times for more power."
        )
        return replace(given, cluster=stretches, notes=(*table.notes, note))
    return None
