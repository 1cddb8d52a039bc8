"""A signal that repeats each week, such as a flag for weekends, in a series of days.

A test along time takes its effect for a season of the outcome, and filters it away. So each day is
compared with those near it instead, and long runs of days are taken for clusters.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import isqrt

import numpy as np
import pandas as pd

from simstudy.core.data import Floats, Integers
from simstudy.core.frames import as_days
from simstudy.core.wording import listed
from simstudy.learners.dependence import ROW_ORDER
from simstudy.tables.calendar_parts import as_dates
from simstudy.tables.clocks import Clock
from simstudy.tables.coverage import by_coverage
from simstudy.tables.roles import is_whole
from simstudy.tables.table import ALONG_TIME, Stretches, Table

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


def with_weekly_signals(table: Table, clocks: list[Clock]) -> Table:
    """With such signals tested in stretches, if the rows are in time or the outcome wanders."""
    if not (few := signals_of_few_values(table)):
        return table
    for time, days, dated in _counts_of_days(table, clocks):
        weekly: set[str] = set()
        for signals, rows in by_coverage(table, few):
            weekly.update(_repeating(table.frame.loc[rows, signals], days[rows], dated))
        if weekly:
            return _in_stretches(table, [name for name in few if name in weekly], time, days)
    return table


def _repeating(signals: pd.DataFrame, days: pd.Series, dated: bool) -> list[str]:
    early = (since := (days - days.min()).to_numpy()) < _HEAD
    week, rows = _Week(since[early].astype(np.int64)), signals[early]
    # With no dates, seven values in turn are more likely to be the treatments of a design.
    return [
        str(name)
        for name, own in rows.items()
        if week.repeats(own) and (dated or own.nunique() < _WEEK)
    ]


def signals_of_few_values(table: Table) -> list[str]:
    """Those that may be weekly. Clusters give such a signal a test of its own."""
    if table.cluster is not None or table.counts is not None:
        return []
    return [name for name in table.formula.signals if _has_few_values(table.frame[name])]


def _has_few_values(signal: pd.Series) -> bool:
    return signal[:_HEAD].nunique() <= _WEEK and signal.dropna()[:_HEAD].nunique() <= _WEEK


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
        yield places, places, False


class _Week:
    """Pairs each day with the one before it, and with the last of the same weekday."""

    def __init__(self, days: Integers) -> None:
        self.codes, distinct = pd.factorize(days, sort=True)
        self.by_weekday = np.argsort(distinct % _WEEK, kind="stable")
        self.same = np.diff(distinct[self.by_weekday] % _WEEK) == 0

    def repeats(self, signal: pd.Series) -> bool:
        """Whether it changes within each week, but seldom within a day or from week to week."""
        codes = pd.factorize(signal)[0]
        known, daily = codes >= 0, np.full(len(self.by_weekday), np.nan)
        daily[self.codes[known]] = codes[known]
        changes = _share_of_changes(np.diff(daily))
        exceptions = _share_of_changes(np.diff(daily[self.by_weekday])[self.same])
        within_days = _share_of_changes((codes - daily[self.codes])[known])
        most = min(_EXCEPTIONS, changes / _MORE_CHANGES)
        return changes >= 1 / _WEEK and exceptions + within_days <= most


def _share_of_changes(steps: Floats) -> float:
    """Of those that are known. With none, nothing can be said to stay the same."""
    known = steps[~np.isnan(steps)]
    return np.count_nonzero(known) / len(known) if len(known) else 1.0


def _in_stretches(given: Table, names: list[str], time: pd.Series, numbers: pd.Series) -> Table:
    table = given.without_gaps(time)
    rows = table.frame.index
    days = numbers.loc[rows].to_numpy(np.int64)
    # Only the days that have such a signal are shared out. The others join a stretch near them.
    runs, known = (days - days.min()) // _DAYS, table.frame[names].notna().to_numpy().any(axis=1)
    count = len(held := np.unique(runs[known]))
    codes = np.searchsorted(held, runs).clip(max=count - 1)
    # With one day to a stretch there is nothing to compare.
    if count < _FEWEST_STRETCHES or len(np.unique(days[known])) < 2 * count:
        return given
    if table.time is None and not _wanders(table.frame[table.formula.outcome], days):
        return given
    clusters = max(isqrt(count // 2), _FEWEST_CLUSTERS)
    stretches = Stretches(
        pd.Series(codes, rows, name=f"the {_DAYS} days in {time.name}"),
        pd.Series(codes * clusters // count, rows, name=f"stretch of {time.name}"),
    )
    note = (
        f"A weekly pattern along {time.name} sets most or all of {listed(sorted(names), 4)}, so "
        f"for that each day is compared with those near it, in {clusters} stretches."
    )
    return replace(
        table,
        time=time.loc[rows] if table.time is None else table.time,
        stretches=stretches,
        spared={**table.spared, **{n: (*table.spared.get(n, ()), ALONG_TIME) for n in names}},
        notes=(*table.notes, note),
    )


def _wanders(outcome: pd.Series, days: np.ndarray) -> bool:
    """So much that a test for independent rows would have little power."""
    if outcome.dtype == "category":
        return False
    daily = outcome.groupby(days).mean()
    left = (daily - daily.groupby(daily.index % _WEEK).transform("mean")).to_numpy()
    return bool(left[1:] @ left[:-1] > _WANDERING * (left @ left))
