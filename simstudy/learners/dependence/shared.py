"""Sets of rows that move the outcome and a signal alike: weekdays, places in a cycle, or lots.

Those confound the two, and no allowance for dependence mends that, so they belong in Z.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import isqrt, log
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from simstudy.core.data import FEWEST_CLUSTERS, Data, Floats, Integers, Mask
from simstudy.core.wording import listed
from simstudy.learners.dependence.cycles import (
    Cycle,
    calendar_of_cycle,
    likeliest_cycle,
    usual_periods,
)
from simstudy.learners.dependence.evidence import apart, either, standardised
from simstudy.learners.dependence.levels import (
    against_link,
    alike_by_level,
    as_replicates,
    between_levels,
    level_means,
    runs_on,
    share_within,
    slopes_apart,
)
from simstudy.learners.dependence.marks import SHORT_SERIES, Calendar, kinds_of, shared_marks
from simstudy.learners.dependence.months import likely_months
from simstudy.learners.dependence.rhythms import Period, likely_lots, likely_periods, repeats_itself
from simstudy.learners.dependence.scores import without_long_tails
from simstudy.learners.dependence.series import ScoredSeries
from simstudy.learners.dependence.waves import Turn, Wave, WaveSearch, first_harmonic

# Evidence is -log p.
_FAINT, _TOGETHER, _CLEAR = -log(0.1), -log(0.03), -log(0.01)
_IN_FEW_ROWS, _HINT, _FEWEST_TURNS = -log(0.02), -log(0.3), 2
_IN_FEW_SERIES = -log(0.05)
# A false find matters more where the rows seem independent. So a cycle needs more evidence there,
# and the slopes between and within levels must be more standard errors apart.
_DOUBT = log(4)
_CLOSE, _APART, _FAR_APART = 1.0, 2.0, 3.0
# Places in a cycle that no column names need more proof, in a table that is long enough to give it.
_FEW_ROWS, _MOST_DOUBT = 50, 8
_REPEATING = 0.6  # a share of the rows
_HIGHEST = 4.0  # standard deviations
# In log-likelihood: the price of a level that was sought, and of the rows that levels use up.
_SOUGHT, _CROWDING = 5.0, 4.0
# In log-likelihood: what slips may gain in an outcome that has no cycle of its own.
_OWN_CYCLE = 10.0
# The share of its variance that a signal must keep within the levels of a pattern that was sought.
_LEAST_KEPT, _KEPT_OF_FEW, _FEW_VALUES = 0.05, 1 / 4, 6
_KEPT_OF_A_SERIES = 0.08


class SharedLevels(NamedTuple):
    """A factor's `codes` for each row, and the `signals` whose link to the outcome it affects.

    It would leave next to nothing of the `spared` signals. Its levels may be `lots`.
    """

    name: str
    codes: Integers
    signals: tuple[int, ...]
    spared: tuple[int, ...]
    lots: bool = False


class Course(ScoredSeries):
    """The search of a series for factors and waves.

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
        """A pattern needs more evidence by the `price` of other searches in the same table."""
        super().__init__(data, groupings, steps)
        self._price = price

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

    def shared_shocks(self, name: str, codes: Integers) -> SharedLevels | None:
        """The times of a panel, if the outcome has shocks, alone or together with a signal.

        A few series can seldom show that those mislead a test, so that is asked only for a signal
        that they nearly share, which would lose most of its power.
        """
        ordered = np.unique(codes[self.order], return_inverse=True)[1]
        series = self.where.cluster_counts[0]
        needed = _IN_FEW_SERIES if series < FEWEST_CLUSTERS else _CLEAR
        together = alike_by_level(self.news_of(self.heights), ordered)
        alike = together - log(len(together)) > needed + self._price
        plain = between_levels(self.news[:1], ordered).item() > _CLEAR + self._price
        plain &= series > 2  # two would give up half of their rows
        if not (plain or alike.any()):
            return None
        kept, gaps, _ = self._against_link(ordered)
        shared = share_within(self.heights[1:], ordered) <= _KEPT_OF_A_SERIES
        spared = shared & (gaps <= _FAR_APART * np.sqrt(kept))
        if not ((plain | alike) & ~spared).any():
            return None
        signals = np.flatnonzero(self._following(ordered) & ~spared).tolist()
        return SharedLevels(name, codes, tuple(signals), tuple(np.flatnonzero(spared).tolist()))

    def shared_moments(self, name: str, codes: Integers) -> SharedLevels | None:
        """The times that several rows share, if those give another slope than the rows at each."""
        ordered, price = codes[self.order], self._price + log(len(self.data.x))
        kept, _, surplus = against_link(self.heights, ordered)
        gaps = np.minimum(*(slopes_apart(own, ordered) for own in (self.scores, self.heights)))
        spared = (kept <= _KEPT_OF_A_SERIES) & (gaps <= _FAR_APART)
        differing = -log_ndtr(-gaps) - log(2)
        alike = alike_by_level(self.heights, ordered) > _TOGETHER + price
        misled = alike & (differing > _HINT) & (differing + surplus > _TOGETHER + price)
        if not (signals := np.flatnonzero(misled & ~spared).tolist()):
            return None
        if runs_on(self.heights[0], ordered):  # a drift, which is the filter's to follow
            return None
        return SharedLevels(name, codes, tuple(signals), tuple(np.flatnonzero(spared).tolist()))

    def shared_season(self, name: str, codes: Integers, units: bool = False) -> SharedLevels | None:
        """In a short series, a usual factor that both follow, even if a link might explain that.

        So few rows cannot tell the two apart, and it is the link that would be false. Nor can a
        few `units`, however many rows they have, so a hint that they differ beyond a link will do.
        """
        ordered = np.unique(codes[self.order], return_inverse=True)[1]
        short = units or self.data.n < SHORT_SERIES
        if not (short and _FEWEST_TURNS * (ordered.max() + 1) <= self.data.n):
            return None
        found = np.maximum(*(alike_by_level(own, ordered) for own in (self.heights, self.news)))
        # A signal of few values that mostly follows the factor, such as a rota, was set by it.
        kept = share_within(self.heights[1:], ordered)
        few = np.array([len(np.unique(values)) <= _FEW_VALUES for values in self.data.x])
        spared = kept <= np.where(few, _KEPT_OF_FEW, _LEAST_KEPT)
        plain = found - log(len(found)) > _IN_FEW_ROWS + self._price
        if units:
            plain &= against_link(self.heights, ordered)[2] > _HINT
        if not (signals := np.flatnonzero(plain & ~spared).tolist()):
            return None
        codes, set_apart = ordered[np.argsort(self.order)], np.flatnonzero(spared).tolist()
        return SharedLevels(name, codes, tuple(signals), tuple(set_apart))

    def shared_dates(self, calendar: Calendar) -> SharedLevels | None:
        """The dates that stand out, with a level for each kind of them, and one for the rest."""
        return self._marked(calendar, self.data.z[self.data.layout.found_numbers], 0, self.changing)

    def better(self, whole: SharedLevels, sought: SharedLevels) -> SharedLevels:
        """The one that explains more, after the price of its levels."""
        gain = partial(self._gain, sought.signals[0])
        return sought if gain(sought, _SOUGHT) > gain(whole, 0) else whole

    def shared_wave(self, time: Floats, period: float) -> Wave | None:
        return WaveSearch(self.data, time, self._price).of_period(period)

    def sought_wave(self) -> tuple[Wave, Calendar] | None:
        """A smooth one of any period, and the calendar of its places, which names it."""
        if self.any_steps is None:
            return None
        steps = self.any_steps[np.argsort(self.order)]
        waves = WaveSearch(self.data, steps.astype(float), self._price)
        if (wave := waves.of_any_period()) is None:
            return None
        name = f"a wave of {wave.period * self.stride:.3g} {self.unit}"
        return wave, calendar_of_cycle(name, steps, waves.periods_near(wave.period))

    def shared_places(self, rival: SharedLevels | None) -> tuple[SharedLevels, Turn] | None:
        """Those that stand out in a cycle of a usual period, if they fit better than any `rival`.

        What is found at one period may be part of a pattern at another, so all are then compared
        with no further proof.
        """
        if self.any_steps is None or not (periods := usual_periods(self.any_steps.max() + 1)):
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
        if self.steps is None or not self.changing.any():
            return None
        doubt = self._price + (0.0 if self.data.dependent else _DOUBT)
        normal = self.spaced(apart(without_long_tails(self.by_step(self.news))))
        sought = likely_periods(normal, _CLEAR + doubt), likely_months(normal, _CLEAR + doubt)
        if not any(sought):
            return None
        cycle = self._unswayed(partial(self._cycle, *sought))
        if cycle is None or self._z_repeats_after(round(cycle.period)):
            return None
        name = f"the place in a cycle of {cycle.period * self.stride:.3g} {self.unit}"
        return self._if_misleading(name, cycle.places[self.steps])

    def shared_lots(self) -> SharedLevels | None:
        if self.steps is None or self.where.time is None:
            return None
        series = self.spaced(self.by_step(self.scores))
        if (lots := likely_lots(series, _CLEAR + self._price)) is None:
            return None
        size, short = lots
        name = f"the lot of {size * self.stride} {self.unit}"
        found = self._if_misleading(name, (self.steps + short) // size)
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
        kept, gaps, surplus = self._against_link(ordered)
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

    def _against_link(self, ordered: Integers) -> Floats:
        """A link may be straight in the ranks or in the values, and then bends in the others."""
        through = self.filter_of(self.scores[:1])
        both = (standardised(through(own[None])[0]) for own in (self.scores, self.heights))
        return np.min([against_link(own, ordered) for own in both], axis=0)

    def _marked(
        self, calendar: Calendar, waves: Floats, price: float, free: Mask
    ) -> SharedLevels | None:
        """Marks beside these `waves`, for the signals that are `free` to be searched."""
        values = self.heights[:, np.argsort(self.order)]
        marks, misled = shared_marks(values, waves, calendar, self._price + price)
        if not marks:
            return None
        codes = np.unique(np.append(kinds_of(marks), 0)[calendar.moments], return_inverse=True)[1]
        spared = share_within(values[1:], codes) <= _LEAST_KEPT
        if not (signals := np.flatnonzero(misled & ~spared & free).tolist()):
            return None
        name = f"some {listed([*dict.fromkeys(mark.part for mark in marks)], 3)} in {calendar.name}"
        return SharedLevels(name, codes, tuple(signals), tuple(np.flatnonzero(spared).tolist()))

    def _at_places(self, periods: list[float], price: float) -> Iterator[tuple[SharedLevels, Turn]]:
        """Each is sought beside a wave of its period, since a peak and a wave hide each other.

        A signal that repeats itself is spared, as the peaks may be its very effect.
        """
        assert self.any_steps is not None
        steps, known = (
            self.any_steps[np.argsort(self.order)],
            self.data.z[self.data.layout.found_numbers],
        )
        repeating = np.array([repeats_itself(own) for own in self.data.x[:, self.order]])
        for period in periods:
            name = f"a cycle of {period * self.stride:.4g} {self.unit}"
            waves = known if len(known) else first_harmonic(steps, period)
            calendar = calendar_of_cycle(name, steps, [period])
            if some := self._marked(calendar, waves, price, self.changing & ~repeating):
                spared = tuple({*some.spared, *np.flatnonzero(repeating).tolist()})
                turn = Turn(f"the place in {name}", steps.astype(float), period)
                yield some._replace(spared=spared), turn

    def _gain(
        self, signal: int, found: SharedLevels, price: float, beside: Turn | None = None
    ) -> float:
        """In log-likelihood of the outcome and this signal, less a `price` for each level.

        A wave may be fitted `beside` the levels.
        """
        news, n = self.news_of(self.heights)[[0, 1 + signal]], self.data.n
        waves = first_harmonic(beside.times[self.order], beside.period) if beside else news[:0]
        both, codes = np.vstack([news, waves]), found.codes[self.order]
        pair, waves = np.split(both - level_means(both, codes), [2])
        left, count = pair - np.linalg.lstsq(waves.T, pair.T)[0].T @ waves, codes.max() + len(waves)
        spent = price * codes.max() + count * (1 + _CROWDING * count / n)
        return -n / 2 * np.linalg.slogdet(left @ left.T)[1] - spent

    def _cycle(
        self, periods: list[Period], months: tuple[Integers, int] | None, heights: Floats
    ) -> Cycle | None:
        news = self.by_step(self.news_of(heights)).clip(-_HIGHEST, _HIGHEST)
        return likeliest_cycle(self.spaced(news), periods, months)

    def _unswayed(self, fitted: Callable[[Floats], Cycle | None]) -> Cycle | None:
        """The outcome helps to place a cycle only if it has one beyond what a link gives it.

        Places that followed its noise would look shared, and would shrink the link's slope.
        """
        assert self.steps is not None
        both = fitted(self.heights)
        if not both or not (alone := fitted(np.vstack([0 * self.heights[0], self.heights[1:]]))):
            return both
        freed = self._less_link(alone.row, alone.places[self.steps])
        if freed is None:
            return both
        beyond = fitted(freed)
        by_chance = alone.places.max() / 2 + _OWN_CYCLE
        return both if beyond and beyond.gain > alone.gain + by_chance else alone

    def _less_link(self, row: int, ordered: Integers) -> Floats | None:
        """The heights, with the outcome freed of any plain slope on a signal within levels."""
        pair = self.heights[[0, row]]
        within = pair - level_means(pair, np.unique(ordered, return_inverse=True)[1])
        y, x = self.filter_of(within[:1])(within[None])[0]
        if len(y) * (x @ y) ** 2 <= _APART**2 * (x @ x) * (y @ y):
            return None
        return np.vstack([pair[0] - x @ y / (x @ x) * pair[1], self.heights[1:]])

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
