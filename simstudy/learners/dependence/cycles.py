"""Each step's place in a cycle, which may keep time badly, as months and working weeks do."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence.autoregression import foretold
from simstudy.learners.dependence.marks import Calendar, Part
from simstudy.learners.dependence.months import MONTH
from simstudy.learners.dependence.rhythms import STEPS_SEARCHED, Period
from simstudy.support.compiled import kernel

# In log-likelihood: the price of a step that a cycle skips or repeats, and of a period that is
# not whole; and the margin by which an unsteady cycle must beat an autoregression.
_SLIP, _FRACTION, _MARGIN = 4.0, 3.0, 5.0
# The steps that a schedule may gain over the series, and the parts of a step at which it may begin.
_DRIFTS, _PHASES = np.linspace(-2.5, 2.5, 15), np.linspace(0.1, 0.9, 3)
# A broad pattern gives its period roughly: to within a tenth of itself for each of those steps.
_ROUGH = 0.1
_STARTS, _TURNS_AT_FIRST, _ROUNDS = 4, 6, 3
# The steps in a year, a week or a day of the usual kinds of rows.
USUAL_PERIODS = (4, 7, 12, 13, 24, 26, 52, 365.25 / 7, 168, 365.25)
FEW_PLACES = 13  # so few that all of them may join Z
# A usual cycle must be seen so often, or less if it is long, since a peak then has several steps.
# The search of all periods needs no help with one that is seen more than so often.
_FEWEST_TURNS, _FEWEST_LONG_TURNS, _LONG, _MOST_TURNS = 2.8, 1.8, 50, 15
_WIDEST_PEAK = 1 / 6  # of a turn
# Each step is cut into so many parts. In a longer cycle than this it is the period that is rough,
# and that may misplace a peak by some steps.
_FINENESS, _VERY_LONG, _SLACK = 4, 100, 2


class Cycle(NamedTuple):
    """Each step's place in a cycle, and the log-likelihood that knowing those gains.

    They were fitted to the outcome and the signal in one `row`.
    """

    places: Integers
    period: float
    gain: float
    row: int = 1


def likeliest_cycle(
    series: Floats, periods: list[Period], months: tuple[Integers, int] | None
) -> Cycle | None:
    """For the outcome and then the signals as (variables, steps), which are 0 at a gap."""
    cycles = []
    if months:
        head, places = series[[0, months[1]], :STEPS_SEARCHED], months[0][:STEPS_SEARCHED]
        count = places.max() + 1
        gain = _gain(head, places, count) - count * len(head)
        cycles.append(Cycle(months[0], MONTH, gain, months[1]))
    for length, row, steady in periods:
        cycle = _followed(series[[0, row]], length)
        if steady or cycle.gain > foretold(series[[0, row], :STEPS_SEARCHED]).sum() + _MARGIN:
            cycles.append(cycle._replace(row=row))
    return max(cycles, key=lambda cycle: cycle.gain, default=None)


def usual_periods(steps: int) -> list[float]:
    """Those that a series of this length shows often enough, but only a few times."""
    fewest = {p: _FEWEST_LONG_TURNS if p > _LONG else _FEWEST_TURNS for p in USUAL_PERIODS}
    return [period for period in fewest if fewest[period] <= steps / period <= _MOST_TURNS]


def calendar_of_cycle(name: str, steps: Integers, periods: Iterable[float]) -> Calendar:
    """Where a peak may stand, for each row's step in a cycle with one of these periods."""
    steps, moments = np.unique(steps, return_inverse=True)
    parts = [_places(steps, period) for period in periods]
    few = len(parts) == 1 and parts[0].levels.max() < FEW_PLACES
    return Calendar(name, moments, parts, parts[0] if few else None, rivals=True)


def _places(steps: Integers, period: float) -> Part:
    """If the period is not whole, each turn meets a peak at another part of a step."""
    fineness = _FINENESS if period % 1 and period < _VERY_LONG else 1
    levels = (steps % period * fineness + 1e-6).astype(np.int64)
    widest, usual = round(period * fineness * _WIDEST_PEAK), period in USUAL_PERIODS
    slack = _SLACK * (period > _VERY_LONG and not usual)
    return Part("places", np.arange(len(steps)), levels, widest, usual, slack)


def _followed(values: Floats, length: float) -> Cycle:
    """The regular schedule that fits best, and then the slips from it."""
    head = values[:, :STEPS_SEARCHED]
    n, (period, phase) = head.shape[1], _best_schedule(head, length)
    count, regular = round(period), _schedule(period, phase, values.shape[1])
    # One that has slipped often is blurred over the whole series, but plain over a few turns.
    turns = _TURNS_AT_FIRST * count
    starts = [slice(None), *[slice(i - turns, i) for i in range(turns, n, turns)][:_STARTS]]
    tried = (_refined(head, regular[:n], count, rows) for rows in starts)
    places, gained = max(tried, key=lambda found: found[1])
    if period == count and (places == regular[:n]).all():
        return Cycle(regular, period, gained)
    if n < len(regular):
        profiles = _profiles(head, places, count)
        places, slips = _placed(values, profiles, head - profiles[:, places], regular)
        # Slips that only follow the noise bias the slope a little, which a long series shows.
        steady = _schedule(count, 0.5, len(regular))
        if _gain(values, steady, count) > _gain(values, places, count) - _SLIP * slips:
            return Cycle(steady, count, gained)
    return Cycle(places, period, gained)


def _schedule(period: float, phase: float, steps: int) -> Integers:
    count = round(period)
    return (np.arange(steps) * count / period + phase).astype(np.int64) % count


def _best_schedule(values: Floats, length: float) -> tuple[float, float]:
    """Its period, which is near this length, and its phase."""
    n = values.shape[1]

    def gain(plan: tuple[float, float]) -> float:
        return _gain(values, _schedule(*plan, n), round(plan[0])) - _FRACTION * bool(plan[0] % 1)

    if _ROUGH * length > 1:
        length = max(product(length * (1 + _ROUGH * length * _DRIFTS / n), [0.5]), key=gain)[0]
    return max([(round(length), 0.5), *product(length * (1 + _DRIFTS / n), _PHASES)], key=gain)


def _refined(
    values: Floats, schedule: Integers, count: int, start: slice
) -> tuple[Integers, float]:
    """Profiles and places are fitted in turn, beginning with the profiles of some steps."""
    places, slips = schedule, 0
    for rows in (start, *[slice(None)] * _ROUNDS):
        profiles = _profiles(values[:, rows], places[rows], count)
        errors = values[:, rows] - profiles[:, places[rows]]
        places, slips = _placed(values, profiles, errors, schedule)
    return places, _gain(values, places, count) - _SLIP * slips - count * len(values)


def _placed(
    values: Floats, profiles: Floats, errors: Floats, schedule: Integers
) -> tuple[Integers, int]:
    spreads = errors.std(axis=1, keepdims=True) + 1e-3
    return _likeliest_places(values / spreads, np.tile(profiles / spreads, 2), schedule)


def _gain(values: Floats, places: Integers, count: int) -> float:
    left = (values - _profiles(values, places, count)[:, places]).var(axis=1) + 1e-9
    return float(len(places) * np.log((values.var(axis=1) + 1e-9) / left).sum() / 2)


def _profiles(values: Floats, places: Integers, count: int) -> Floats:
    sizes = np.bincount(places, minlength=count).clip(1)
    return np.array([np.bincount(places, own, count) / sizes for own in values])


@kernel
def _likeliest_places(values: Floats, twice: Floats, schedule: Integers) -> tuple[Integers, int]:
    """By Viterbi's algorithm over the cycle's lead on its `schedule`; and the number of slips.

    The profiles come `twice` over, so that a place need not wrap round.
    """
    n, count = len(schedule), twice.shape[1] // 2
    costs, before, slips = np.zeros(count), np.empty(count + 2), np.zeros((n, count), np.int8)
    for i in range(n):
        before[0], before[-1] = costs[-1] + _SLIP, costs[0] + _SLIP
        for lead in range(count):
            before[lead + 1] = costs[lead] + _SLIP
        for lead in range(count):
            slipped = min(before[lead], before[lead + 2])
            if slipped < costs[lead]:
                costs[lead], slips[i, lead] = slipped, 1 if slipped == before[lead] else -1
        for j in range(len(values)):
            for lead in range(count if values[j, i] else 0):
                costs[lead] += (values[j, i] - twice[j, schedule[i] + lead]) ** 2 / 2
    places, lead, total = np.empty(n, np.int64), int(costs.argmin()), 0
    for i in range(n - 1, -1, -1):
        places[i], slip = (schedule[i] + lead) % count, int(np.int64(slips[i, lead]))
        lead, total = (lead - slip) % count, total + abs(slip)
    return places, total
