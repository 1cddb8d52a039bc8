"""Where feasts fall that have no fixed date: by the church's rules, or by the moon.

No feast of a lunar calendar is listed. Each keeps its distance from a new moon, so it is enough to
count days from those. Calendars differ in when their day begins and in which years get a thirteenth
month, so each count comes in several versions, as (versions, days).
"""

import numpy as np

from simstudy.core.data import Floats, Integers

_MOON, _YEAR = 29.530588861, 365.2422  # days
_A_NEW_MOON = 10962.598  # the first mean one of 2000, in days since 1970
# Days before a new moon that are counted from it, since Diwali and the eves of others fall there.
_EVES = 3
# A long series has enough peaks to be found though some of them are a day off.
_DAYBREAKS, _FEW_YEARS = np.arange(3) / 3, 8


def easter(years: np.ndarray) -> np.ndarray:
    """The Sunday after the church's full moon, by the Gregorian rule."""
    year = years.view(int) + 1970
    golden, century = year % 19, year // 100
    moon = (19 * golden + century - century // 4 - (8 * century + 13) // 25 + 15) % 30
    moon -= (moon == 29) | ((moon == 28) & (golden > 10))
    return _sunday_from_march_22(years, moon)


def orthodox_easter(years: np.ndarray) -> np.ndarray:
    """By the Julian rule, whose calendar lags by another day in three centuries of four."""
    year = years.view(int) + 1970
    lag = year // 100 - year // 400 - 2
    return _sunday_from_march_22(years, (19 * (year % 19) + 15) % 30 + lag)


def thanksgiving(years: np.ndarray) -> np.ndarray:
    return np.busday_offset((years.astype("M8[M]") + 10).astype("M8[D]"), 3, "forward", "Thu")


def in_lunar_year(days: Integers) -> Integers:
    """The day of a year of twelve moons, which places Ramadan and the Eids."""
    moons, ages = _moons_and_ages(days)
    return (moons % 12 * _MOON + ages).astype(np.int64)


def in_lunisolar_year(days: Integers, most: int) -> Integers:
    """The day of a year that begins with the first new moon after some date.

    That places the Chinese, Hindu and Jewish feasts. Dates between which no year has its new moon
    give the same count, so a few years need only a few versions.
    """
    moons, ages = _moons_and_ages(days)
    first = moons.min() - 12  # so that even the first year has its January
    in_year = (_A_NEW_MOON + _MOON * np.arange(first, moons.max() + 1)) % _YEAR
    # A feast's new moon may come in any month, and each month's dates divide the years alike.
    dates = np.sort(in_year[in_year < _MOON])
    count = max(min(len(dates), int(_MOON), most // len(ages)), 1)
    dates = dates[np.arange(count) * len(dates) // count] - 1e-3
    nth = (in_year - dates[:, None]) % _YEAR // _MOON
    return (nth[:, moons - first] * _MOON + ages).astype(np.int64).reshape(-1, len(days))


def _moons_and_ages(days: Integers) -> tuple[Integers, Floats]:
    """For each hour at which a day may begin: its new moon, and the days since that one's eves."""
    few = np.ptp(days) < _FEW_YEARS * _YEAR
    times = days + (_DAYBREAKS if few else _DAYBREAKS[1:2])[:, None] + _EVES
    first, last = ((np.array([days[0], days[-1]]) - _A_NEW_MOON) // _MOON).astype(int)
    moons = np.arange(first - 1, last + 3)
    new = _new_moons(moons)
    own = new.searchsorted(times, "right") - 1
    return moons[own], times - new[own]


def _new_moons(moons: Integers) -> Floats:
    """To within an hour. The two orbits are oval, which moves a new moon by up to 14 hours."""
    sun, moon = np.radians([2.5534 + 29.1053567 * moons, 201.5643 + 385.8169353 * moons])
    return _A_NEW_MOON + _MOON * moons + 0.172 * np.sin(sun) - 0.407 * np.sin(moon)


def _sunday_from_march_22(years: np.ndarray, later: Integers) -> np.ndarray:
    march_22 = (years.astype("M8[M]") + 2).astype("M8[D]") + 21
    return np.busday_offset(march_22 + later, 0, "forward", "Sun")
