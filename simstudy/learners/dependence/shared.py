"""Sets of rows that move the outcome and a signal alike: weekdays, places in a cycle, or lots.

Those confound the two, and no allowance for dependence mends that, so they belong in Z.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from math import isqrt, log
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from simstudy.core.data import Data, Floats, Integers, Mask
from simstudy.core.wording import listed
from simstudy.learners.dependence.cycles import (
    Cycle,
    calendar_of_cycle,
    likeliest_cycle,
    usual_periods,
)
from simstudy.learners.dependence.evidence import apart, either, standardised
from simstudy.learners.dependence.examination import (
    FEWEST_EXAMINED,
    ROW_ORDER,
    Examination,
    arranged,
)
from simstudy.learners.dependence.filters import Filter
from simstudy.learners.dependence.levels import (
    against_link,
    as_replicates,
    between_levels,
    level_means,
    level_scores,
)
from simstudy.learners.dependence.marks import Calendar, kinds_of, shared_marks
from simstudy.learners.dependence.months import likely_months
from simstudy.learners.dependence.rhythms import Period, likely_lots, likely_periods, repeats_itself
from simstudy.learners.dependence.scores import with_chance_levels, without_long_tails
from simstudy.learners.dependence.waits import WaitFilter
from simstudy.learners.dependence.waves import Turn, Wave, WaveSearch, first_harmonic

# Evidence is -log p.
_FAINT, _TOGETHER, _CLEAR = -log(0.1), -log(0.03), -log(0.01)
# A false find matters more where the rows seem independent. So a cycle needs more evidence there,
# and the slopes between and within levels must be more standard errors apart.
_DOUBT = log(4)
_CLOSE, _APART = 1.0, 2.0
# Enough to take out a drift, and too few to hide a pattern.
_LAGS = 3
_FEWEST_STEPS, _FEWEST_CHANGES = 40, 20
# Places in a cycle that no column names need more proof, in a table that is long enough to give it.
_FEW_ROWS, _MOST_DOUBT = 50, 8
_NEARLY_ALL = 0.85  # the share of a short table's rows at which it must change instead
# A grid of times may have this many steps for each one that has a row.
_MOST_IDLE = 3
_SLOW = 0.7  # a correlation between neighbours
_REPEATING, _UNTIED = 0.6, 0.9  # shares of the rows
_HIGHEST = 4.0  # standard deviations
# In log-likelihood: the price of a level that was sought, and of the rows that levels use up.
_SOUGHT, _CROWDING = 5.0, 4.0
# In log-likelihood: what slips may gain in an outcome that has no cycle of its own.
_OWN_CYCLE = 10.0
# The share of its variance that a signal must keep within the levels of a pattern that was sought.
_LEAST_KEPT = 0.05


class SharedLevels(NamedTuple):
    """A factor's `codes` for each row, and the `signals` whose link to the outcome it affects.

    It would leave next to nothing of the `spared` signals. Its levels may be `lots`.
    """

    name: str
    codes: Integers
    signals: tuple[int, ...]
    spared: tuple[int, ...]
    lots: bool = False


class Course:
    """The scores given Z of the outcome and then each signal, in the order of cluster and time.

    A factor is shared if its pattern is beyond chance in the outcome, a signal or the two
    together, and if it would mislead a test: see `_if_misleading`.
    """

    def __init__(
        self,
        data: Data,
        groupings: Sequence[Integers] = (),
        steps: Integers | None = None,
        price: float = 0.0,
    ) -> None:
        """The rows may have been sorted within any of the `groupings`.

        If they are only some of a series, they have their `steps` along all of it. A pattern
        needs more evidence by the `price` of other searches in the same table.
        """
        self.data, self._table = data, Examination(data, [*groupings])
        self.order, self.where = arranged(data.cluster, data.time, data.n)
        self._price = price
        self._given = None if steps is None else steps[self.order] - steps.min()
        self._stride = 1 if self._given is None else max(int(np.gcd.reduce(self._given)), 1)
        self.scores = self._in_order(self._table.scores)
        self.news = self._news(self.scores)

    def shared_factor(
        self, factors: Mapping[str, tuple[Integers, Integers]]
    ) -> SharedLevels | None:
        """The plainest of these that is shared.

        Each has its codes, and those of the units, such as days, whose rows may be alike anyway.
        """
        ordered, found = {}, {}
        for name, (codes, units) in factors.items():
            ordered[name] = codes[self.order]
            news, levels = as_replicates(self.news, ordered[name], units[self.order])
            found[name] = either(between_levels(apart(news), levels)).max()
        for name in sorted(found, key=lambda name: -found[name]):
            plain = found[name] - log(len(found)) > _CLEAR + self._price
            if plain and (shared := self._if_misleading(name, ordered[name], 0)):
                return shared
        return None

    def shared_dates(self, calendar: Calendar) -> SharedLevels | None:
        """The dates that stand out, with a level for each kind of them, and one for the rest."""
        return self._marked(calendar, self.data.z[self.data.layout.wave_z], 0, self._changing)

    def better(self, whole: SharedLevels, sought: SharedLevels) -> SharedLevels:
        """The one that explains more, after the price of its levels."""
        gain = partial(self._gain, sought.signals[0])
        return sought if gain(sought, _SOUGHT) > gain(whole, 0) else whole

    def shared_wave(self, time: Floats, period: float) -> Wave | None:
        return WaveSearch(self.data, time, self._price).of_period(period)

    def sought_wave(self) -> tuple[Wave, Calendar] | None:
        """A smooth one of any period, and the calendar of its places, which names it."""
        if self._any_steps is None:
            return None
        steps = self._any_steps[np.argsort(self.order)]
        waves = WaveSearch(self.data, steps.astype(float), self._price)
        if (wave := waves.of_any_period()) is None:
            return None
        name = f"a wave of {wave.period * self._stride:.3g} {self._unit}"
        return wave, calendar_of_cycle(name, steps, waves.periods_near(wave.period))

    def shared_places(self, rival: SharedLevels | None) -> tuple[SharedLevels, Turn] | None:
        """Those that stand out in a cycle of a usual period, if they fit better than any `rival`.

        What is found at one period may be part of a pattern at another, so all are then compared
        with no further proof.
        """
        if self._any_steps is None or not (periods := usual_periods(self._any_steps.max() + 1)):
            return None
        doubt = np.clip(self.data.n / _FEW_ROWS, 1, _MOST_DOUBT)
        if not (rival or any(self._at_places(periods, log(doubt * len(periods))))):
            return None
        if not (tried := [*self._at_places(periods, -_CLEAR)]):
            return None
        gain = partial(self._gain, tried[0][0].signals[0])
        gains = [
            max(gain(some, _SOUGHT * (some.codes.max() + 1 < turn.period), w) for w in (None, turn))
            for some, turn in tried
        ]
        return None if rival and gain(rival, 0) >= max(gains) else tried[np.argmax(gains)]

    def shared_cycle(self) -> SharedLevels | None:
        if self._steps is None or not self._changing.any():
            return None
        doubt = self._price + (0.0 if self.data.dependent else _DOUBT)
        normal = self._spaced(apart(without_long_tails(self._by_step(self.news))))
        sought = likely_periods(normal, _CLEAR + doubt), likely_months(normal, _CLEAR + doubt)
        if not any(sought):
            return None
        cycle = self._unswayed(partial(self._cycle, *sought))
        if cycle is None or self._z_repeats_after(round(cycle.period)):
            return None
        name = f"the place in a cycle of {cycle.period * self._stride:.3g} {self._unit}"
        return self._if_misleading(name, cycle.places[self._steps])

    def shared_lots(self) -> SharedLevels | None:
        if self._steps is None or self.where.time is None:
            return None
        series = self._spaced(self._by_step(self.scores))
        if (lots := likely_lots(series, _CLEAR + self._price)) is None:
            return None
        size, short = lots
        name = f"the lot of {size * self._stride} {self._unit}"
        found = self._if_misleading(name, (self._steps + short) // size)
        return found._replace(lots=True) if found else None

    def runs_side_by_side(self, runs: Integers, shares: Floats) -> bool:
        """Whether some runs of rows move together where the same `shares` of them have passed."""
        count = runs.max() + 1
        cells = (isqrt(2 * len(runs) // count) * shares).astype(np.int64) * count + runs
        cells, places, sizes = np.unique(cells[self.order], return_inverse=True, return_counts=True)
        scores = np.array([np.bincount(places, own) / np.sqrt(sizes) for own in apart(self.news)])
        return bool(either(between_levels(scores, cells // count)).max() > _TOGETHER)

    def _if_misleading(
        self, name: str, ordered: Integers, least_kept: float = _LEAST_KEPT
    ) -> SharedLevels | None:
        """None unless leaving the factor out would mislead the test of some signal.

        It would if the outcome differs by level more than a link explains, or if a signal's slope
        between levels is not that within them. The more the factor takes, the plainer that must be.
        """
        ordered = np.unique(ordered, return_inverse=True)[1]
        # A link may be straight in the ranks or in the values, and then bends in the others.
        through = self._filter(self.scores[:1])
        both = (standardised(through(own[None])[0]) for own in (self.scores, self._heights))
        kept, gaps, surplus = np.min([against_link(own, ordered) for own in both], axis=0)
        spared = kept <= least_kept
        if spared.all() or not ordered.any():
            return None
        differing = gaps > (_CLOSE if self.data.dependent else _APART)
        beyond = surplus.min() > _CLEAR
        signals = np.flatnonzero(self._following(ordered) & (differing | beyond) & ~spared)
        if not (len(signals) or (beyond and self.data.dependent)):
            return None
        codes, set_apart = ordered[np.argsort(self.order)], np.flatnonzero(spared).tolist()
        return SharedLevels(name, codes, tuple(signals.tolist()), tuple(set_apart))

    def _marked(
        self, calendar: Calendar, waves: Floats, price: float, free: Mask
    ) -> SharedLevels | None:
        """Marks beside these `waves`, for the signals that are `free` to be searched."""
        values = self._heights[:, np.argsort(self.order)]
        marks, misled = shared_marks(values, waves, calendar, self._price + price)
        if not marks:
            return None
        codes = np.unique(np.append(kinds_of(marks), 0)[calendar.moments], return_inverse=True)[1]
        spared = 1 - np.mean(level_means(values[1:], codes) ** 2, axis=1) <= _LEAST_KEPT
        if not (signals := np.flatnonzero(misled & ~spared & free).tolist()):
            return None
        name = f"some {listed([*dict.fromkeys(mark.part for mark in marks)], 3)} in {calendar.name}"
        return SharedLevels(name, codes, tuple(signals), tuple(np.flatnonzero(spared).tolist()))

    def _at_places(self, periods: list[float], price: float) -> Iterator[tuple[SharedLevels, Turn]]:
        """Each is sought beside a wave of its period, since a peak and a wave hide each other.

        A signal that repeats itself is spared, as the peaks may be its very effect.
        """
        assert self._any_steps is not None
        steps, known = self._any_steps[np.argsort(self.order)], self.data.z[self.data.layout.wave_z]
        repeating = np.array([repeats_itself(own) for own in self.data.x[:, self.order]])
        for period in periods:
            name = f"a cycle of {period * self._stride:.4g} {self._unit}"
            waves = known if len(known) else first_harmonic(steps, period)
            calendar = calendar_of_cycle(name, steps, [period])
            if some := self._marked(calendar, waves, price, self._changing & ~repeating):
                spared = tuple({*some.spared, *np.flatnonzero(repeating).tolist()})
                turn = Turn(f"the place in {name}", steps.astype(float), period)
                yield some._replace(spared=spared), turn

    def _gain(
        self, signal: int, found: SharedLevels, price: float, beside: Turn | None = None
    ) -> float:
        """In log-likelihood of the outcome and this signal, less a `price` for each level.

        A wave may be fitted `beside` the levels.
        """
        news, n = self._news(self._heights)[[0, 1 + signal]], self.data.n
        waves = first_harmonic(beside.times[self.order], beside.period) if beside else news[:0]
        both, codes = np.vstack([news, waves]), found.codes[self.order]
        pair, waves = np.split(both - level_means(both, codes), [2])
        left, count = pair - np.linalg.lstsq(waves.T, pair.T)[0].T @ waves, codes.max() + len(waves)
        spent = price * codes.max() + count * (1 + _CROWDING * count / n)
        return -n / 2 * np.linalg.slogdet(left @ left.T)[1] - spent

    def _cycle(
        self, periods: list[Period], months: tuple[Integers, int] | None, heights: Floats
    ) -> Cycle | None:
        news = self._by_step(self._news(heights)).clip(-_HIGHEST, _HIGHEST)
        return likeliest_cycle(self._spaced(news), periods, months)

    def _unswayed(self, fitted: Callable[[Floats], Cycle | None]) -> Cycle | None:
        """The outcome helps to place a cycle only if it has one beyond what a link gives it.

        Places that followed its noise would look shared, and would shrink the link's slope.
        """
        assert self._steps is not None
        both = fitted(self._heights)
        if not both or not (alone := fitted(np.vstack([0 * self._heights[0], self._heights[1:]]))):
            return both
        freed = self._less_link(alone.row, alone.places[self._steps])
        if freed is None:
            return both
        beyond = fitted(freed)
        by_chance = alone.places.max() / 2 + _OWN_CYCLE
        return both if beyond and beyond.gain > alone.gain + by_chance else alone

    def _less_link(self, row: int, ordered: Integers) -> Floats | None:
        """The heights, with the outcome freed of any plain slope on a signal within levels."""
        pair = self._heights[[0, row]]
        within = pair - level_means(pair, np.unique(ordered, return_inverse=True)[1])
        y, x = self._filter(within[:1])(within[None])[0]
        if len(y) * (x @ y) ** 2 <= _APART**2 * (x @ x) * (y @ y):
            return None
        return np.vstack([pair[0] - x @ y / (x @ x) * pair[1], self._heights[1:]])

    def _z_repeats_after(self, rows: int) -> bool:
        """Whether a factor of Z runs in this cycle, as a panel's years do, and so holds it already.

        Places that were fitted beside it would only single out rows, and hide a link in them.
        """
        factors = self.data.z[self.data.layout.categorical_z][:, self.order]
        next_row, next_turn = (
            np.mean(factors[:, lag:] == factors[:, :-lag], axis=1) for lag in (1, rows)
        )
        return bool(np.any(next_turn - next_row > _REPEATING))

    def _following(self, ordered: Integers) -> Mask:
        """Which signals differ by level: plainly, or faintly in the outcome's own pattern."""
        pattern, price = level_means(self.news[:1], ordered)[0], log(len(self.data.x))
        along = np.abs(self.news[1:] @ pattern) / (np.linalg.norm(pattern) + 1e-9)
        faintly = -log_ndtr(-along) - log(2) > _FAINT + price
        return faintly | (between_levels(self.news[1:], ordered)[:, 0] > _CLEAR + price)

    @cached_property
    def _changing(self) -> Mask:
        """Which signals change so often that no search could fit a pattern to all their changes."""
        known = (values[~np.isnan(values)] for values in self.data.x[:, self.order])
        fewest = min(_FEWEST_CHANGES, _NEARLY_ALL * self.data.n)
        return np.array([np.count_nonzero(np.diff(own)) for own in known]) >= fewest

    @cached_property
    def _heights(self) -> Floats:
        """Ranks would flatten a pulse, whose height is what places it."""
        return self._in_order(self._table.residuals.repeat(2, axis=0))

    def _in_order(self, scores: Floats) -> Floats:
        """Each variable's first score."""
        scores = scores[np.flatnonzero(np.diff(self._table.owners, prepend=-1))]
        if self.data.cluster is not None:
            scores = with_chance_levels(scores, self.data.cluster)
        return standardised(scores[:, self.order])

    def _news(self, scores: Floats) -> Floats:
        """What the last few rows do not foretell."""
        return standardised(self._filter(scores)(scores[:, None])[:, 0])

    def _filter(self, values: Floats) -> Callable[[Floats], Floats]:
        """A level that wanders over a long wait would pass for that of a day or an hour."""
        terms = values[:1, None][:, :0]
        if self._waits is None:
            return Filter.fitted(values, terms, self.where, _LAGS)
        first = WaitFilter.fitted(values, self._waits)
        second = Filter.fitted(first(values[:, None])[:, 0], terms, self.where, _LAGS)
        return lambda others: second(first(others))

    @cached_property
    def _waits(self) -> Floats | None:
        """The few times that tie in a log count as waits of nothing."""
        n = self.data.n
        if self.where.moments.shape[1] < _UNTIED * n:
            return None
        return replace(self.where, moments=np.arange(n + 1)[None]).waits

    @cached_property
    def _steps(self) -> Integers | None:
        """None unless they are enough to show a sharp cycle or lots."""
        steps = self._any_steps
        return None if steps is None or np.count_nonzero(np.diff(steps)) < _FEWEST_STEPS else steps

    @cached_property
    def _any_steps(self) -> Integers | None:
        """Each row's step along a single series.

        With no time it is the row's place, unless sorting made that, and so perhaps a cycle too.
        """
        if self.where.cluster_counts[0] > 1 or (self.where.time is None and self._sorted):
            return None
        time = np.arange(self.data.n) if self.where.time is None else self.where.time[0]
        if np.count_nonzero(np.diff(time)) < FEWEST_EXAMINED:
            return None
        return steps_along(time) if self._given is None else self._given // self._stride

    @property
    def _sorted(self) -> bool:
        """For rows in which no time was found. Only sorting makes their outcome change slowly."""
        outcome = self.scores[0]
        return self._table.sorted or outcome[1:] @ outcome[:-1] > _SLOW * len(outcome)

    @property
    def _unit(self) -> str:
        time = self.data.layout.time
        return "rows" if time in (None, ROW_ORDER) else f"steps of {time}"

    def _by_step(self, values: Floats) -> Floats:
        """One score for each step that has rows, since those rows may be alike."""
        assert self._steps is not None
        return level_scores(values, np.unique(self._steps, return_inverse=True)[1])

    def _spaced(self, scores: Floats) -> Floats:
        """With 0 at the steps that have no rows."""
        assert self._steps is not None
        spaced = np.zeros((len(scores), self._steps.max() + 1))
        spaced[:, np.unique(self._steps)] = scores
        return spaced


def steps_along(time: Floats | Integers) -> Integers:
    """For times in order. Where they are on a grid, a gap has its steps."""
    waits = np.diff(time, prepend=time[0])
    steps = np.rint(waits / np.median(waits[waits > 0]))
    regular = steps[waits > 0].all() and steps.sum() < _MOST_IDLE * np.count_nonzero(waits)
    return (steps if regular else waits > 0).cumsum().astype(np.int64)
