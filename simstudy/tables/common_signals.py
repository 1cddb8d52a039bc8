"""A signal that all clusters share at each time, such as the weather or a chain's price.

A shock that reaches all clusters at once is then in no cluster's error, and the time cannot join Z
as it sets the signal. So the times are the units where the outcome shows such shocks, unless the
clusters' slopes differ by more.
"""

from dataclasses import replace
from math import isqrt

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from simstudy.core.data import FEWEST_CLUSTERS, Data, Floats, Integers
from simstudy.core.groups import group_means
from simstudy.core.wording import listed
from simstudy.learners.dependence.measures import available_residuals
from simstudy.tables.clocks import Clock
from simstudy.tables.found_notes import OVERRULE
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import ALONG_TIME, Recast, Table
from simstudy.tables.weekly import with_weekly_signals

_BY_CLUSTERS = "cluster()"
_ROWS_PER_TIME = 1.5
# A test along time has little power for a signal with fewer turns, so the shocks must be plain.
_ENOUGH_TURNS = 6
_MANY_TIMES = 20
_LIKELY, _PLAIN = 0.2, 0.01
_STRAIGHT = 0.9999


def with_common_signals(table: Table, sheet: Sheet, times: list[pd.Series]) -> Table:
    """With such signals tested along time, and the clusters as a factor of their Z."""
    if table.cluster is None:
        return table
    cluster = table.cluster.loc[table.frame.index]
    clocks = [Clock.of(time, sheet) for time in times] or [_places_within(cluster)]
    for clock in (clock.at(cluster.index) for clock in clocks):
        if clock.time.hasnans or not _is_shared(clock.time, cluster):
            continue
        recast = Recast(None, clock.time, cluster)
        if names := _better_along_time(table, recast):
            note = (
                f"Every {cluster.name} has the same {listed(names, 4)} at each value of "
                f"{clock.name}, so that is tested along time, which allows for shocks that they "
                f"share; overrule that with {OVERRULE}."
            )
            return _with_weekly(table.sparing(names, _BY_CLUSTERS, recast, note), names, clock)
    return table


def _places_within(cluster: pd.Series) -> Clock:
    places = cluster.groupby(cluster, observed=True).cumcount().astype(float)
    return Clock(places.rename(f"the place within {cluster.name}"), None)


def _is_shared(time: pd.Series, cluster: pd.Series) -> bool:
    cells = pd.DataFrame({"time": time, "cluster": cluster}).drop_duplicates()
    return len(cells) >= _ROWS_PER_TIME * time.nunique()


def _better_along_time(table: Table, recast: Recast) -> list[str]:
    assert recast.time is not None
    signals = table.frame[list(table.formula.signals)]
    likely = signals[recast.time == recast.time.mode()[0]].nunique() <= 1
    spread = signals.loc[:, likely].groupby(recast.time).nunique().max()
    names = []
    for name in spread.index[spread == 1]:
        own = table.recast_for([name])
        if own and own.cluster is not None and own.cluster.name != recast.factor.name:
            continue  # stretches of time are its clusters already
        data = table.recast_as(recast).data([name])
        clusters = pd.factorize(recast.factor[table.complete([name])])[0]
        names += [name] * _times_are_the_units(data, clusters)
    return names


def _times_are_the_units(data: Data, clusters: Integers) -> bool:
    assert data.time is not None
    times, firsts, moments = np.unique(data.time, return_index=True, return_inverse=True)
    course = data.x[0, firsts]
    if not (often := _turns(course) >= _ENOUGH_TURNS) and not _may_meet_a_drift(times, course):
        return False
    y, x = (available_residuals(data, values) for values in (data.y, data.x[0]))
    if not x.any():
        return False
    errors, count = y - x * (x @ y) / (x @ x), clusters.max() + 1
    if _chance_of_shocks(errors, moments, count) > (_LIKELY if often else _PLAIN):
        return False
    if not often or count < FEWEST_CLUSTERS:
        return True
    over_clusters = np.bincount(clusters, x * errors).var(ddof=1) * count
    return bool(_variance_along(np.bincount(moments, x * errors)) > over_clusters)


def _turns(course: Floats) -> int:
    steps = np.diff(course)
    return int(np.count_nonzero(np.diff(steps[steps != 0] > 0)))


def _may_meet_a_drift(times: Floats, course: Floats) -> bool:
    """A few visits, or time itself as in a growth curve, can only be tested over the clusters."""
    if len(times) < _MANY_TIMES or not np.ptp(course):
        return False
    return bool(abs(np.corrcoef(times, course)[0, 1]) < _STRAIGHT)


def _chance_of_shocks(errors: Floats, moments: Integers, clusters: int) -> float:
    """The F test of the times' means."""
    means, times = group_means(errors, moments), moments.max() + 1
    free = max(len(errors) - times - clusters + 1, 1)
    within = np.sum((errors - means) ** 2) / free
    return float(fdtrc(times - 2, free, means @ means / (times - 2) / within)) if within else 0.0


def _variance_along(parts: np.ndarray) -> float:
    """Of their total, from the sums of neighbouring parts or from each alone if that gives more."""
    width = isqrt(len(parts))
    sums = np.convolve(parts, np.ones(width))
    return float(max(sums @ sums / width, parts @ parts)) * len(parts) / (len(parts) - width)


def _with_weekly(table: Table, names: list[str], clock: Clock) -> Table:
    """A filter along time would take a weekly signal's effect for a season."""
    one_series = table.recast_as(table.recasts[_BY_CLUSTERS])
    formula = replace(one_series.formula, signals=tuple(names))
    found = with_weekly_signals(replace(one_series, formula=formula), [clock])
    weekly = [name for name in names if found.spared[name] != table.spared[name]]
    if not weekly:
        return table
    way = f"{_BY_CLUSTERS} + {ALONG_TIME}"
    return table.sparing(weekly, way, found.recasts[ALONG_TIME], found.notes[-1])
