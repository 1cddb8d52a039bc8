"""Accounting periods of whole weeks: 4-4-5, 4-5-4, 5-4-4, or thirteen of four."""

import numpy as np

from simstudy.core.data import Integers, Mask

_WEEK, _WEEKS = 7, 52
_PATTERNS = ([4, 4, 5] * 4, [4, 5, 4] * 4, [5, 4, 4] * 4, [4] * 13)
_MONDAY = 4  # the first after 1970 began
# From the commonest, with Monday as 0.
_LAST_WEEKDAYS = np.array([5, 6, 4, 3, 2, 1, 0])
_BEFORE, _AROUND = 5, 17  # days before a period's last week, and days in all


def around_period_ends(days: Integers, most: int) -> Integers:
    """As (versions, days): each one's place around the last week of a period, or else -1."""
    weeks, weekdays = np.divmod(days - _MONDAY + _BEFORE, _WEEK)
    span = np.arange(weeks[0] - 2, weeks[-1] + 1)
    versions: dict[bytes, Mask] = {}
    for years in _year_ends(days, span):
        own = years.searchsorted(span) - 1
        week, ends_year = span - years[own], span == years[own + 1]
        for pattern in _PATTERNS:
            # A 53rd week lengthens the last period.
            last = ends_year | np.isin(week, np.cumsum(pattern[:-1]), kind="table")
            versions.setdefault(last.tobytes(), last)
        if len(versions) >= most:
            break
    lasts = np.array([*versions.values()])
    since = span - np.maximum.accumulate(np.where(lasts, span, span[0] - _WEEKS), axis=1)
    places = _WEEK * since[:, weeks - span[0]] + weekdays
    return np.where(places < _AROUND, places, -1)


def _year_ends(days: Integers, span: Integers) -> list[Integers]:
    """The last weeks of the years, for each rule that a firm may have.

    All its years have 52 weeks; or each ends on the weekday that is last in some month, or nearest
    to that month's end.
    """
    steady = np.arange(span[0] - _WEEKS, span[-1] + _WEEKS, _WEEKS)
    first, last = days[[0, -1]].view("M8[D]").astype("M8[Y]").view(int)
    months = 12 * np.arange(first - 2, last + 3) + np.arange(12)[:, None]
    ends = months.view("M8[M]").astype("M8[D]").view(int) - 1
    latest = np.vstack([ends, ends + _WEEK // 2])
    moving = (latest - _MONDAY - _LAST_WEEKDAYS[:, None, None]) // _WEEK
    return [*(steady + np.arange(_WEEKS // 4)[:, None]), *np.vstack([*moving])]
