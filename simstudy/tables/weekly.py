"""A signal that the weekday sets, such as a flag for weekends, in a series of days.

A test along time takes its effect for a season of the outcome, and filters it away. So each day is
compared with those near it instead, and long runs of days are taken for clusters.
"""

from dataclasses import replace
from math import isqrt

import numpy as np
import pandas as pd

from simstudy.core.wording import listed
from simstudy.tables.table import ALONG_TIME, Stretches, Table

# One day more than a week, so that each weekday comes early and late alike, and a trend cancels.
_DAYS = 8
# Clusters are few and long, since a chance pattern of weekdays may last for some weeks.
_FEWEST_STRETCHES, _FEWEST_CLUSTERS = 8, 5
_WANDERING = 0.6  # a correlation between neighbouring days


def with_weekly_signals(table: Table, names: set[str], dates: pd.Series, time: pd.Series) -> Table:
    """With these signals tested in stretches, if the rows are in time or the outcome wanders."""
    days = dates.dt.tz_localize(None).to_numpy("M8[D]").view(int)
    codes = pd.factorize((days - days.min()) // _DAYS, sort=True)[0]
    count = codes.max() + 1
    # With one day to a stretch there is nothing to compare.
    if count < _FEWEST_STRETCHES or len(np.unique(days)) < 2 * count:
        return table
    if table.time is None and not _wanders(table.frame[table.formula.outcome], days):
        return table
    clusters = max(isqrt(count // 2), _FEWEST_CLUSTERS)
    stretches = Stretches(
        pd.Series(codes, dates.index, name=f"the {_DAYS} days in {dates.name}"),
        pd.Series(codes * clusters // count, dates.index, name=f"stretch of {dates.name}"),
    )
    note = (
        f"The day of the week in {dates.name} sets {listed(sorted(names), 4)}, so for that each "
        f"day is compared with those near it, in {clusters} stretches."
    )
    return replace(
        table,
        time=time if table.time is None else table.time,
        stretches=stretches,
        spared={**table.spared, **{n: (*table.spared.get(n, ()), ALONG_TIME) for n in names}},
        notes=(*table.notes, note),
    )


def _wanders(outcome: pd.Series, days: np.ndarray) -> bool:
    """So much that a test for independent rows would have little power."""
    if outcome.dtype == "category":
        return False
    daily = outcome.groupby(days).mean()
    left = (daily - daily.groupby(daily.index % 7).transform("mean")).to_numpy()
    return bool(left[1:] @ left[:-1] > _WANDERING * (left @ left))
