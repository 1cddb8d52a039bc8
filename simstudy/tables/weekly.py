"""A signal that repeats each week, such as a flag for weekends, in a series of days.

A test along time takes its effect for a season of the outcome, and filters it away. So each day is
compared with those near it instead, and long runs of days are taken for clusters.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import isqrt

import numpy as np
import pandas as pd

from simstudy.core.data import FEWEST_CLUSTERS, Floats, Integers
from simstudy.core.frames import as_days
from simstudy.core.groups import group_means
from simstudy.core.wording import listed
from simstudy.learners.dependence import ROW_ORDER
from simstudy.learners.dependence.arrangement import Arrangement, in_order
from simstudy.tables.calendar_parts import as_dates
from simstudy.tables.clocks import Clock
from simstudy.tables.coverage import by_coverage
from simstudy.tables.roles import is_whole
from simstudy.tables.table import ALONG_TIME, Recast, Table

_WEEK = 7
_HEAD = 1000  # rows or days, which are enough to judge a signal by
# One day more than a week, so that each weekday comes early and late alike, and a trend cancels.
_DAYS = 8
# Clusters are few and long, since a chance pattern of weekdays may last for some weeks.
_FEWEST_STRETCHES, _FEWEST_CLUSTERS = 8, 5
_WANDERING = 0.6  # a correlation between neighbouring days
# The share of days that may differ from a week before, which allows some 18 holidays a year; and
# how many times as often they must differ from the day before, which a held signal does not.
_EXCEPTIONS, _MORE_CHANGES = 0.1, 3
# The share of its variance within runs that a signal must keep beside a pattern that joined Z.
_LEAST_KEPT = 0.05
_SWEEPS = 3  # over factors that are nearly balanced, and so soon taken out


def with_weekly_signals(table: Table, clocks: list[Clock]) -> Table:
    """With such signals tested in stretches, if the rows are in time or the outcome wanders."""
    if not (few := _signals_of_few_values(table)):
        return table
    series = _series(table)
    for time, days, dated in _counts_of_days(table, clocks):
        weekly: set[str] = set()
        for signals, known in by_coverage(table, few):
            for rows in (known & (series == code) for code in np.unique(series[known])):
                weekly.update(_repeating(table.frame.loc[rows, signals], days[rows], dated))
        if weekly:
            return _in_stretches(table, [name for name in few if name in weekly], time, days)
    return table


def _repeating(signals: pd.DataFrame, days: pd.Series, dated: bool) -> list[str]:
    early = (since := (days - days.min()).to_numpy()) < _HEAD
    week, rows = _Week(since[early].astype(np.int64)), signals[early]
    return [str(name) for name, own in rows.items() if week.repeats(own, dated)]


def _signals_of_few_values(table: Table) -> list[str]:
    """Those that may be weekly. Clusters that are compared give them a test of their own."""
    if table.counts is not None or (table.cluster is not None and table.time is None):
        return []
    few = [name for name in table.formula.signals if _has_few_values(table.frame[name])]
    if few and table.cluster is not None:
        return [] if Arrangement.of(in_order(table.data_with_gaps(few[:1]))).clustered else few
    return few


def _has_few_values(signal: pd.Series) -> bool:
    """Beyond those of one week, only an exception can bring a new value."""
    head = signal[:_HEAD] if signal[:_HEAD].count() == _HEAD else signal.dropna()[:_HEAD]
    return head.nunique() <= _WEEK + _EXCEPTIONS * len(head)


def _series(table: Table) -> Integers:
    """A code for each row's cluster. With none, all rows are one series."""
    if table.cluster is None:
        return np.zeros(len(table.frame), np.int64)
    return pd.factorize(table.cluster.loc[table.frame.index])[0]


def _counts_of_days(
    table: Table, clocks: list[Clock]
) -> Iterator[tuple[pd.Series, pd.Series, bool]]:
    """Each time, the number of each row's day by it, and whether that is read from a date."""
    rows = table.frame.index
    for time, written in (clock.at(rows) for clock in clocks):
        if written is not None and (dates := as_dates(written)) is not None:
            days = dates.dt.tz_localize(None).dt.normalize()
            yield time, as_days(days).ffill().bfill().where(time.notna()), True
        elif is_whole(time):
            yield time, time, False
    if table.time is None or table.time.name == ROW_ORDER:
        places = pd.Series(np.arange(1.0, len(rows) + 1), rows, name=ROW_ORDER)
        yield places, places.groupby(_series(table)).rank(), False


class _Week:
    """Pairs each day with the one before it, and with the last of the same weekday."""

    def __init__(self, days: Integers) -> None:
        self.codes, distinct = pd.factorize(days, sort=True)
        self.by_weekday = np.argsort(distinct % _WEEK, kind="stable")
        self.same = np.diff(distinct[self.by_weekday] % _WEEK) == 0

    def repeats(self, signal: pd.Series, dated: bool) -> bool:
        """Whether it changes within the week, but seldom within a day or from week to week."""
        codes = pd.factorize(signal)[0]
        known, daily = codes >= 0, np.full(len(self.by_weekday), np.nan)
        daily[self.codes[known]] = codes[known]
        # With no dates, seven values in turn are more likely to be the treatments of a design.
        if not dated and len(np.unique(daily[~np.isnan(daily)][:_WEEK])) == _WEEK:
            return False
        changes = _share_of_changes(np.diff(daily))
        exceptions = _share_of_changes(np.diff(daily[self.by_weekday])[self.same])
        within_days = _share_of_changes((codes - daily[self.codes])[known])
        most = min(_EXCEPTIONS, changes / _MORE_CHANGES)
        # A signal may follow the week for only a part of a long table.
        least = min(1 / _WEEK, 2 * _FEWEST_STRETCHES / len(daily))
        return changes >= least and exceptions + within_days <= most


def _share_of_changes(steps: Floats) -> float:
    """Of those that are known. With none, nothing can be said to stay the same."""
    known = steps[~np.isnan(steps)]
    return np.count_nonzero(known) / len(known) if len(known) else 1.0


def _in_stretches(given: Table, names: list[str], time: pd.Series, numbers: pd.Series) -> Table:
    table = given.without_gaps(time)
    rows = table.frame.index
    days = numbers.loc[rows].to_numpy(np.int64)
    runs = np.unique((days - days.min()) // _DAYS, return_inverse=True)[1]
    series = _series(table)
    short = pd.factorize(runs + (runs.max() + 1) * series, sort=True)[0]
    names = [name for name in names if _outlasts_patterns(table, name, short)]
    varying = _varying(table.frame[names], short, runs)
    if (count := np.count_nonzero(varying)) < _FEWEST_STRETCHES:
        return given
    if table.time is None and not _wanders(table.frame[table.formula.outcome], days):
        return given
    clusters = max(isqrt(count // 2), _FEWEST_CLUSTERS)
    long = pd.Series(_shared_out(varying, clusters)[runs], rows, name=f"stretch of {time.name}")
    units = f"{clusters} stretches"
    # Series that are enough to compare may each have a weekly pattern of their own.
    having = (table.frame[names].groupby(series).nunique() > 1).sum().min()
    if table.cluster is not None and having >= FEWEST_CLUSTERS:
        long, units = table.cluster.loc[rows], f"each {table.cluster.name}"
    recast = Recast(long, None, pd.Series(short, rows, name=f"the {_DAYS} days in {time.name}"))
    note = (
        f"A weekly pattern along {time.name} sets most or all of {listed(sorted(names), 4)}, so "
        f"for that each day is compared with those near it, in {units}."
    )
    timed = replace(table, time=time.loc[rows] if table.time is None else table.time)
    return timed.sparing(names, ALONG_TIME, recast, note)


def _outlasts_patterns(table: Table, name: str, short: Integers) -> bool:
    """Whether it still varies within the `short` runs beside the patterns that joined its Z."""
    known = table.complete([name])
    found = [one for one in table.factors if one not in table.spared.get(name, ())]
    found = [one for one in found if table.frame[one].dtype == "category"]  # a wave has no levels
    if not (found and known.any()):
        return True
    factors = [pd.factorize(codes[known])[0] for codes in (short, *map(table.frame.get, found))]
    left = table.data([name]).x[0]
    within = np.var(left - group_means(left, factors[0]))
    for codes in factors * _SWEEPS:
        left = left - group_means(left, codes)
    return bool(left.var() > _LEAST_KEPT * within)


def _varying(signals: pd.DataFrame, short: Integers, runs: Integers) -> Integers:
    """For each run, how many of the signals vary within it in some series."""
    inside = (signals.groupby(short).nunique() > 1).iloc[short]
    return inside.groupby(runs).any().sum(axis=1).to_numpy(np.int64)


def _shared_out(kinds: Integers, clusters: int) -> Integers:
    """Each run's cluster, which gets an equal part of the runs of each kind, in order.

    So a promotion that starts late is in every cluster, beside some of the weeks without it.
    """
    alike = pd.Series(kinds).groupby(kinds)
    return ((alike.cumcount() + 0.5) * clusters // alike.transform("size")).to_numpy(np.int64)


def _wanders(outcome: pd.Series, days: np.ndarray) -> bool:
    """So much that a test for independent rows would have little power."""
    if outcome.dtype == "category":
        return False
    daily = outcome.groupby(days).mean()
    left = (daily - daily.groupby(daily.index % _WEEK).transform("mean")).to_numpy()
    return bool(left[1:] @ left[:-1] > _WANDERING * (left @ left))
