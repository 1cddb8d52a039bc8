"""The ways in which a calendar places a date, or a numbered week, month or quarter."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simstudy.core.data import Integers, Mask
from simstudy.core.frames import as_days
from simstudy.learners.dependence import Calendar, Part
from simstudy.learners.dependence.waves import Turn
from simstudy.tables import feasts
from simstudy.tables.accounting import around_period_ends

_MID_MONTH = 15
_TURN = 3  # days at either end of a month
_HALF_A_YEAR, _OVER_A_YEAR = 182, 380  # days
_WEEK, _MONTH, _YEAR = 7, 31, 365.25
_NEAR_EASTER, _NEAR_THANKSGIVING = (-52, 64), (-7, 14)
_OPEN = 0.6  # the share of days that a table has if it leaves out only those when it was closed
_MOON_SLACK = 2  # steps by which a sighting of the moon, or a rule about weekdays, may move a feast
_MOST_PLACES = 2**21  # in all versions of a part, so that a long series gets fewer of those
_FEW_HOURS = 6
_SAME_CLOCK = 0.98  # of the rows, since clocks change within a day
_MONTHS_FOR_MOONS = 60  # in fewer, the dearer search would hide peaks in fixed months
# Clocks change after so many whole months of a year, and so many further Sundays after the next.
_SUMMER_TIMES = {
    "European": ((3, -1), (10, -1)),
    "American": ((2, 1), (10, 0)),
    "Australian": ((9, 0), (3, 0)),
}
_IN_A_YEAR = {"quarter": 4, "month": 12, "week": 52}


def whole_parts(dates: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    """Those with so few levels that all of them may join Z."""
    day, left = dates.dt.day, dates.dt.days_in_month - dates.dt.day
    yield f"the day of the week in {dates.name}", dates.dt.day_of_week
    yield f"the day of the month in {dates.name}", day.where(day <= _MID_MONTH, -left)
    yield f"the turn of the month in {dates.name}", (day <= _TURN) + 2 * (left < _TURN)
    yield f"the hour in {dates.name}", (hour := dates.dt.hour)
    if hour.nunique() > _FEW_HOURS:
        yield from _on_other_clocks(dates, hour)


def _on_other_clocks(dates: pd.Series, hour: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    """A log may be kept in UTC while people follow summer time, or the other way about."""
    days = dates.dt.tz_localize(None).to_numpy("M8[D]")
    codes, years = pd.factorize(days.astype("M8[Y]").view(int))
    for region, changes in _SUMMER_TIMES.items():
        start, stop = (
            np.busday_offset(years.view("M8[Y]") + np.timedelta64(month, "M"), n, "forward", "Sun")
            for month, n in changes
        )
        summer = (start[codes] <= days) ^ (stop[codes] <= days) ^ (stop < start)[codes]
        if summer.any() and not summer.all():
            for word, step in (("forward", 1), ("back", -1)):
                name = f"the hour in {dates.name} put {word} during {region} summer time"
                yield name, (hour + step * summer) % 24


def at_one_offset(dates: pd.Series, time: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    """The hour by the first row's clock, if the log changes its offset from UTC."""
    written = dates.dt.tz_localize(None)
    lags = time - as_days(written)
    minutes = np.rint((lags - lags.iloc[0]) * 24 * 60)
    if dates.dt.hour.nunique() > _FEW_HOURS and 0 < minutes.abs().max() <= 24 * 60:
        steady = written + pd.to_timedelta(minutes, "min")
        name = f"{dates.name} at one offset from UTC"
        yield f"the hour in {name}", steady.dt.hour
        for shifted, hour in _on_other_clocks(steady.rename(name), steady.dt.hour):
            # One region's summer time may only bring back the hour as it was written.
            if ((hour - written.dt.hour) % 24).value_counts(normalize=True).max() < _SAME_CLOCK:
                yield shifted, hour


def turns_of(dates: pd.Series) -> Iterator[Turn]:
    """The year and the day, both in days."""
    written = dates.dt.tz_localize(None)
    days = as_days(written.dt.normalize()).to_numpy()
    yield Turn(f"the time of year in {dates.name}", days, _YEAR)
    if dates.dt.hour.nunique() > _FEW_HOURS:
        yield Turn(f"the time of day in {dates.name}", as_days(written).to_numpy(), 1.0)


def plain_parts(dates: pd.Series) -> Iterator[pd.Series]:
    """Those from which users make signals, such as a flag for weekends, summer or a holiday."""
    day, month = dates.dt.day, dates.dt.month
    yield from (part for _, part in whole_parts(dates))
    yield from (day, dates.dt.days_in_month - day, month, _MONTH * month + day)


def as_dates(column: pd.Series) -> pd.Series | None:
    """Dates as they are, or from numbers such as 20240131."""
    if column.dtype.kind == "f" and column.dropna().between(19e6, 21e6).all():
        codes, numbers = pd.factorize(column)
        days = pd.to_datetime(numbers.astype(int).astype("str"), format="%Y%m%d", errors="coerce")
        if not days.hasnans:
            return pd.Series(days[codes], column.index, name=column.name).where(codes >= 0)
    return column if column.dtype.kind == "M" else None


def calendar_of_dates(dates: pd.Series) -> Calendar:
    days = dates.dt.tz_localize(None).to_numpy("M8[D]")
    known, moments = ~np.isnat(days), np.full(len(days), -1)
    moments[known], days = pd.factorize(days[known].view(int), sort=True)
    parts = [p for p in _parts(days.view("M8[D]")) if p.levels.any()] if len(days) > 1 else []
    monthly = parts and np.median(np.diff(days)) >= _MONTH - _TURN
    return Calendar(str(dates.name), moments, parts, parts[0] if monthly else None)


def place_in_year(time: pd.Series, column: pd.Series) -> pd.Series | None:
    """For a time such as 201903, 2019.25 or "2019Q3", or a count that is named for its unit."""
    if column.dtype == "category":
        labels = column.cat.categories.astype("str")
        if labels.str.contains(r"\d{4}").all():
            short = labels.str.extract(r"(?<!\d)(\d\d?)(?!\d)")[0].to_numpy(float)
            return None if np.isnan(short).any() else pd.Series(short[column.cat.codes], time.index)
    for scale, most in ((100, 53), (10, 4)):
        if (time // scale).between(1900, 2100).all() and (time % scale).between(1, most).all():
            return time % scale
    if (time % 1).any():
        return np.rint(time % 1 * 12) if time.between(1900, 2100).all() else None
    counts = (count for unit, count in _IN_A_YEAR.items() if unit in str(time.name).lower())
    return next((time % count for count in counts), None)


def calendar_of_places(time: pd.Series, places: pd.Series) -> Calendar:
    """A time that does not tell the years apart moves on wherever it changes."""
    moments = pd.factorize(time, sort=True)[0]
    if moments.max() <= places.nunique():
        moments = np.diff(moments, prepend=moments[0]).astype(bool).cumsum()
    levels = np.zeros(moments.max() + 1, np.int64)
    levels[moments] = pd.factorize(places, sort=True)[0]
    part = _part("times of the year", levels, (levels.max() + 2) // 3)
    return Calendar(
        str(time.name), moments, [part], part if levels.max() < _IN_A_YEAR["month"] else None
    )


def _parts(days: np.ndarray) -> Iterator[Part]:
    """For distinct days in order. Each one makes the search dearer, so it must suit their step."""
    step, years = np.median(np.diff(days).view(int)), np.ptp(days.view(int)) > _OVER_A_YEAR
    if years:
        yield _part("months of the year", days.astype("M8[M]").view(int) % 12, 4)
    if step < _MONTH - _TURN:
        yield from _from_both_ends("days of the month", days, 1, _MID_MONTH)
        yield from _from_both_ends("days of the quarter", days, 3, _MID_MONTH)
        if years:
            yield from _in_the_year(days)
        if np.ptp(days.view(int)) > _HALF_A_YEAR:
            places = around_period_ends(days.view(int), _MOST_PLACES // len(days))
            yield _in_versions("days of the accounting period", places, _WEEK)
    else:
        yield _part("months of the quarter", days.astype("M8[M]").view(int) % 3)
        if step <= _MONTH and len(days) >= _MONTHS_FOR_MOONS:
            # A month holds a feast if its last day comes less than a month after that.
            yield from _by_moons(_bounds(days, 1)[1] - 1, "months", _MONTH, 0)
    if step < _WEEK - 1:
        yield from _by_weekday(days, years)
        for working in _working_weeks(days):
            yield from _by_working_day(days, working, years)


def _in_the_year(days: np.ndarray) -> Iterator[Part]:
    yield Part("days of the year", np.arange(len(days)), _day_of_year(days), _MONTH, usual=True)
    yield _part("weeks of the year", pd.DatetimeIndex(days).isocalendar().week.to_numpy(int), 8)
    years, own = np.unique(days.astype("M8[Y]"), return_inverse=True)
    for name, feast, (first, last) in (
        ("days around Easter", feasts.easter, _NEAR_EASTER),
        ("days around Orthodox Easter", feasts.orthodox_easter, _NEAR_EASTER),
        ("days around Black Friday", feasts.thanksgiving, _NEAR_THANKSGIVING),
    ):
        since = (days - feast(years)[own]).view(int)
        yield _part(name, since - first, 2 * _WEEK, (first <= since) & (since <= last))
    yield from _by_moons(days, "days", _MID_MONTH, _MOON_SLACK)


def _by_moons(days: np.ndarray, unit: str, widest: int, slack: int) -> Iterator[Part]:
    """A mark in the lunar year may always be as wide as Ramadan."""
    lunar = feasts.in_lunar_year(days.view(int))
    yield _in_versions(f"{unit} of the lunar year", lunar, _MONTH, slack)
    lunisolar = feasts.in_lunisolar_year(days.view(int), _MOST_PLACES // len(days))
    yield _in_versions(f"{unit} of the lunisolar year", lunisolar, widest, slack)


def _by_weekday(days: np.ndarray, years: bool) -> Iterator[Part]:
    """Such as every other Friday, the last of each month, or the first Monday in September."""
    weekday, month = days.view(int) % _WEEK, days.astype("M8[M]").view(int) % 12
    yield _part("days of the week", weekday)
    yield _part("days of the fortnight", days.view(int) % (2 * _WEEK))
    first, after = _bounds(days, 1)
    # A run of seven dates holds one such weekday, as for the day after the second Tuesday.
    yield _part("weekdays near a date", weekday * _MONTH + (days - first).view(int), _WEEK)
    for count in (days - first, after - 1 - days):
        nth = count.view(int) // _WEEK * _WEEK + weekday
        yield _part("weekdays of the month", nth)
        if years:
            yield _part("weekdays of the year", 12 * nth + month)


def _working_weeks(days: np.ndarray) -> Iterator[np.busdaycalendar]:
    """Monday to Friday; and the table's own days, if it leaves out holidays or has another week."""
    yield np.busdaycalendar()
    span = np.ptp(days.view(int)) + 1
    if _OPEN * span < len(days) < span:
        week = np.isin((np.arange(_WEEK) + 4) % _WEEK, days.view(int) % _WEEK)  # 0 is a Thursday
        closed = np.setdiff1d(days[0] + np.arange(span), days, assume_unique=True)
        own = np.busdaycalendar(week, closed)
        if len(own.holidays) or not np.array_equal(week, np.busdaycalendar().weekmask):
            yield own


def _by_working_day(days: np.ndarray, working: np.busdaycalendar, years: bool) -> Iterator[Part]:
    at_work = np.is_busday(days, busdaycal=working)
    (first, after), month = _bounds(days, 1), days.astype("M8[M]").view(int)
    for unit, months in (("month", 1), ("quarter", 3), ("year", 12))[: 2 + years]:
        for start, stop in ((first, days), (days + 1, after)):
            # Counted within each month, since a financial quarter or year may end with any.
            count = month % months * _MONTH + np.busday_count(start, stop, busdaycal=working)
            yield _part(f"working days of the {unit}", count, 5, at_work)
    # A date that is no working day moves to the one before it, to the one after, or to the nearer.
    due = (days + np.arange(-4, 5)[:, None]).ravel()
    moments = np.tile(np.arange(len(days)), 9)
    before = np.busday_offset(due, 0, "backward", busdaycal=working)
    later = np.busday_offset(due, 0, "forward", busdaycal=working)
    for moved in (before, later, np.where(due - before < later - due, before, later)):
        here = moved == days[moments]
        day = _day_of_year(due[here])
        yield Part("dates moved to a working day", moments[here], day % _MONTH)
        if years:
            yield Part("holidays moved to a working day", moments[here], day)


def _from_both_ends(name: str, days: np.ndarray, months: int, widest: int) -> Iterator[Part]:
    first, after = _bounds(days, months)
    for count in (days - first, after - 1 - days):
        yield _part(name, count.view(int), widest)


def _part(name: str, levels: Integers, widest: int = 1, placed: Mask | None = None) -> Part:
    moments = np.arange(len(levels)) if placed is None else np.flatnonzero(placed)
    return Part(name, moments, levels[moments], widest)


def _in_versions(name: str, levels: Integers, widest: int, slack: int = 0) -> Part:
    """Each version of the (versions, days) levels gets its own, but none for a day with -1."""
    versions, moments = np.nonzero(levels >= 0)
    own = versions * (levels.max() + 1) + levels[versions, moments]
    return Part(name, moments, own, widest, slack=slack)


def _bounds(days: np.ndarray, months: int) -> tuple[np.ndarray, np.ndarray]:
    """The first day of each day's month, quarter or year, and of the next."""
    first = (days.astype("M8[M]").view(int) // months * months).view("M8[M]")
    return first.astype("M8[D]"), (first + months).astype("M8[D]")


def _day_of_year(days: np.ndarray) -> Integers:
    """As if all months were long, so that leap years shift nothing."""
    month = days.astype("M8[M]")
    return month.view(int) % 12 * _MONTH + (days - month.astype("M8[D]")).view(int)
