"""A signal that all clusters share at each time, such as the weather or a chain's price.

A shock that reaches all clusters at once is then in no cluster's error, and the time cannot join Z
as it sets the signal. So the times are the units where the outcome shows such shocks, unless the
clusters' slopes differ by more. A slope on a smooth signal takes up most of a drift, so such a
table may also have passed for independent rows.
"""

from dataclasses import replace
from math import isqrt

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from simstudy.core.data import FEWEST_CLUSTERS, Data, Floats, Integers
from simstudy.core.groups import group_means
from simstudy.core.wording import listed
from simstudy.learners.dependence.evidence import standardised
from simstudy.learners.dependence.levels import level_scores
from simstudy.learners.dependence.measures import available_residuals
from simstudy.tables.clocks import Clock
from simstudy.tables.found_notes import OVERRULE
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import ALONG_TIME, Recast, Table
from simstudy.tables.weekly import with_weekly_signals

BY_CLUSTERS = "cluster()"
_ROWS_PER_TIME = 1.5
# A test along time has little power for a signal with fewer turns, so the shocks must be plain.
_ENOUGH_TURNS = 6
_MANY_TIMES = 20
_LIKELY, _PLAIN = 0.2, 0.05
_SMOOTH = 0.7  # a correlation between neighbouring times
_STRAIGHT = 0.9999


def with_common_signals(table: Table, sheet: Sheet, times: list[pd.Series]) -> Table:
    """With such signals tested along time, and the clusters as a factor of their Z."""
    if table.cluster is None:
        return table if table.dependent else _with_shared_times(table, sheet, times)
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
            return _with_weekly(table.sparing(names, BY_CLUSTERS, recast, note), names, clock)
    return table


def _with_shared_times(table: Table, sheet: Sheet, times: list[pd.Series]) -> Table:
    """With a time for rows that seemed independent."""
    for time in (time.loc[table.frame.index] for time in times):
        if time.hasnans or len(time) < _ROWS_PER_TIME * time.nunique():
            continue
        signals = tuple(name for name in table.formula.signals if name != time.name)
        timed = replace(table, time=time, formula=replace(table.formula, signals=signals))
        common = (name for name in _set_by(timed, time) if not table.recast_for([name]))
        if names := [name for name in common if _drifts_beside_it(timed.data([name]))]:
            note = (
                f"Rows with one value of {time.name!r} have the same {listed(names, 4)} and are "
                f"alike in {table.formula.outcome}, which is allowed for; declare that with "
                f"time({time.name}), or overrule it with {OVERRULE}."
            )
            stale = (table.finding or note, f"Left out column {time.name!r}:")
            notes = (note, *(one for one in table.notes if not one.startswith(stale)))
            timed = replace(timed, notes=notes, finding=note, doubtful=True)
            clock = Clock.of(time, sheet).at(time.index)
            return timed if timed.recasts else with_weekly_signals(timed, [clock])
    return table


def _places_within(cluster: pd.Series) -> Clock:
    places = cluster.groupby(cluster, observed=True).cumcount().astype(float)
    return Clock(places.rename(f"the place within {cluster.name}"), None)


def _is_shared(time: pd.Series, cluster: pd.Series) -> bool:
    cells = pd.DataFrame({"time": time, "cluster": cluster}).drop_duplicates()
    return len(cells) >= _ROWS_PER_TIME * time.nunique()


def _set_by(table: Table, time: pd.Series) -> list[str]:
    """The signals that have one value at each time."""
    signals = table.frame[list(table.formula.signals)]
    likely = signals[time == time.mode()[0]].nunique() <= 1
    spread = signals.loc[:, likely].groupby(time).nunique().max()
    return list(spread.index[spread == 1])


def _better_along_time(table: Table, recast: Recast) -> list[str]:
    assert recast.time is not None and recast.factor is not None
    names = []
    for name in _set_by(table, recast.time):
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
    if not often:
        return _chance_of_drift(errors, moments, clusters) <= _PLAIN
    if _chance_of_shocks(errors, moments, count) > _LIKELY:
        return False
    if count < FEWEST_CLUSTERS:
        return True
    over_clusters = np.bincount(clusters, x * errors).var(ddof=1) * count
    return bool(_variance_along(np.bincount(moments, x * errors)) > over_clusters)


def _drifts_beside_it(data: Data) -> bool:
    """Whether the signal is smooth, and the outcome has shocks that no bend in a link explains."""
    assert data.time is not None
    times, firsts, moments = np.unique(data.time, return_index=True, return_inverse=True)
    if not _may_meet_a_drift(times, data.x[0, firsts]):
        return False
    [course] = standardised(data.x[:, firsts])
    if np.mean(np.diff(course) ** 2) / 2 > 1 - _SMOOTH:
        return False
    y, *curve = (available_residuals(data, v) for v in (data.y, *course[moments] ** [[1], [2]]))
    errors = y - np.linalg.lstsq(np.transpose(curve), y)[0] @ curve
    return _chance_of_drift(errors, moments, None) <= _PLAIN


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


def _chance_of_drift(errors: Floats, moments: Integers, clusters: Integers | None) -> float:
    """The lesser for single times and for stretches, which show slow shocks better.

    A cluster's own drift is no shock, so its rows in a stretch count as one.
    """
    count, stretches = 1 if clusters is None else clusters.max() + 1, isqrt(moments.max()) + 1
    stretch = moments * stretches // (moments.max() + 1)
    singly = _chance_of_shocks(errors, moments, count)
    if clusters is not None:
        _, firsts, cells = np.unique(clusters * stretches + stretch, True, True)
        errors, stretch = level_scores(errors[None], cells)[0], stretch[firsts]
    return min(singly, _chance_of_shocks(errors, stretch, count))


def _variance_along(parts: np.ndarray) -> float:
    """Of their total, from the sums of neighbouring parts or from each alone if that gives more."""
    width = isqrt(len(parts))
    sums = np.convolve(parts, np.ones(width))
    return float(max(sums @ sums / width, parts @ parts)) * len(parts) / (len(parts) - width)


def _with_weekly(table: Table, names: list[str], clock: Clock) -> Table:
    """A filter along time would take a weekly signal's effect for a season."""
    one_series = table.recast_as(table.recasts[BY_CLUSTERS])
    formula = replace(one_series.formula, signals=tuple(names))
    found = with_weekly_signals(replace(one_series, formula=formula), [clock])
    weekly = [name for name in names if found.spared[name] != table.spared[name]]
    if not weekly:
        return table
    way = f"{BY_CLUSTERS} + {ALONG_TIME}"
    return table.sparing(weekly, way, found.recasts[ALONG_TIME], found.notes[-1])
