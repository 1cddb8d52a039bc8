"""A smooth wave that the outcome and a signal both follow, such as the seasons of the year.

The steps of a factor would leave part of it in both variables, where no filter sees it any more.
So it joins Z as sines and cosines. Evidence is -log p.
"""

from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.special import chdtrc

from simstudy.core.data import Data, Floats, Integers, Mask
from simstudy.learners.adaptive import numbers_and_factors, without_levels
from simstudy.learners.dependence.autoregression import Autoregression
from simstudy.learners.dependence.cycles import FEW_PLACES, USUAL_PERIODS
from simstudy.learners.dependence.evidence import standardised
from simstudy.learners.dependence.levels import level_means
from simstudy.learners.dependence.rhythms import FEWEST_TURNS, LONGEST_CYCLE
from simstudy.learners.dependence.scores import parts_of

_FAINT, _CLEAR, _PLAIN = -log(0.1), -log(0.01), -log(1e-4)
_LEAST_SEEN, _RECURRING = 0.9, 1.8  # turns
# A few harmonics of a single turn fit any drift. So each variable must then gain this much
# log-likelihood by the first, or by two after a price for the second. A period that the calendar
# gives needs less, and the less the more of a second turn is seen.
_ONCE, _SECOND, _BY_THE_CALENDAR = 8.0, 5.0, (5.0, 2.0)
_FEWEST_CHANGES, _CHANGES_A_TURN = 20, 5
# A filter follows a quicker wave with a few lags, and a factor holds it with a few levels.
_SHORTEST = 9  # steps
_MOST_HARMONICS, _MOMENTS_FOR_A_HARMONIC = 4, 10
_FURTHER = 3.5  # in log-likelihood, the price of one more harmonic; chance gains 2
# A pulse has more in its high harmonics than in its low ones. A wave has this share at most.
_LOW, _HIGH, _SHARP = 3, 12, 0.3
# A sought wave may be part of a pulse if a rate beyond two harmonics has this share of its power.
_RIVAL = 0.4
# So few lags take in a drift, but cannot learn the wave itself.
_MOMENTS_FOR_A_LAG, _MOST_LAGS = 20, 20
# A period is sought on a grid of so many rates to a turn, and then by halving a reach in turns.
_FINENESS, _REACH, _HALVINGS = 4, 0.3, 8
_TRIES_A_STEP = 0.25  # what that search is worth, in independent periods
# The turns by which a period that was sought may be off over the series, and the periods that
# are tried on either side of it.
_ROUGHNESS, _MOST_NEAR = 0.15, 8
_UNUSUAL = 3.0  # in log-likelihood, the price of a period that is none of the usual ones
# The share of its variance that a signal must keep. If it is mostly the same at the same phase, a
# wave need only take half of it.
_LEAST_KEPT, _HALF, _MOSTLY = 1e-3, 0.5, 0.8
_OFF = 0.25  # the part of a step by which a time may miss its place, as months are uneven
_TINY = 1e-9


class Wave(NamedTuple):
    """Its `terms` for each row: the sine and the cosine of each harmonic in turn.

    The `signals` follow it, and it would leave next to nothing of the `spared` ones. Where a
    factor would cost little more than the terms, it has each row's place among a few `places`.
    """

    period: float
    terms: Floats
    signals: tuple[int, ...]
    spared: tuple[int, ...]
    places: Integers | None = None


class Turn(NamedTuple):
    """The `period` that a wave may have, in the units of the rows' `times`."""

    name: str
    times: Floats
    period: float


class _Proof(NamedTuple):
    """What a wave must show: more evidence by a `price`, and a `gain` if it may be a drift.

    A signal needs so many `changes`, since some wave would always fit a few.
    """

    price: float
    gain: float
    changes: float
    only_smooth: bool = True


class WaveSearch:
    """The search in the outcome and the signals, with one score for each distinct time."""

    def __init__(self, data: Data, time: Floats, price: float = 0.0) -> None:
        """A wave needs more evidence by the `price` of other searches in the same table."""
        self._data, self._price = data, price
        self._times, self._moments = np.unique(time, return_inverse=True)
        self._sizes = np.bincount(self._moments)
        self._numbers, self._factors = numbers_and_factors(data)

    def of_period(self, period: float) -> Wave | None:
        step = np.median(np.diff(self._times)) if len(self._times) > _SHORTEST else np.inf
        if period < _SHORTEST * step or np.ptp(self._times) + step < _LEAST_SEEN * period:
            return None
        turns = float(np.ptp(self._times)) / period
        least = float(np.interp(turns, (_LEAST_SEEN, _RECURRING), _BY_THE_CALENDAR))
        changes = min(_CHANGES_A_TURN * max(turns, _RECURRING), _FEWEST_CHANGES)
        # A sharp pattern is left to the search for dates, if it can have come twice.
        return self._if_shared(period, _Proof(self._price, least, changes, turns > 1))

    def of_any_period(self) -> Wave | None:
        """The strongest, for times that count steps from 0."""
        span, price = self._times[-1] + 1, self._price + log(_TRIES_A_STEP * self._times[-1])
        size = _FINENESS * fft.next_fast_len(int(span), real=True)
        first = round(size / span)
        power = self._power(self._whole, size)[:, first : size // _SHORTEST].copy()
        together = power[0] + power[1:]
        if not together.size or together.max() < _CLEAR + price:
            return None
        signal, place = divmod(int(together.argmax()), together.shape[1])
        pair, lines = self._whole[[0, signal + 1]], self._scores(self._lines)
        period = self._or_usual(1 / self._refined((first + place) / size, pair, lines), pair, lines)
        rest = _left(pair, np.vstack([lines, self._scores(self._terms(period, 2))]))
        # A sharp pattern is left to the search for cycles, if that can find it.
        strict = period <= min(span / FEWEST_TURNS, LONGEST_CYCLE)
        if strict and self._power(rest, size).sum(axis=0).max() > _RIVAL * together.max():
            return None
        proof = _Proof(price, _ONCE, _FEWEST_CHANGES, strict)
        plain = _evidence(self._whole_gains(signal, period, proof), 2) > _CLEAR + price
        return self._if_shared(period, proof) if plain else None

    def periods_near(self, period: float) -> list[float]:
        """A wave gives its period too roughly to place a peak, which may have any of these."""
        reach = _ROUGHNESS * period**2 / self._times[-1]
        count = min(round(_ROUGHNESS * period), _MOST_NEAR)
        usual = [one for one in USUAL_PERIODS if abs(one - period) < reach]
        near = period + reach * np.arange(-count, count + 1) / count
        return [*dict.fromkeys([*usual, *near])]

    def _power(self, scores: Floats, size: int) -> np.ndarray:
        """At rates of 0, 1, 2 and so on turns in `size` steps."""
        spaced = np.zeros(size, np.float32)
        power = np.empty((len(scores), size // 2 + 1), np.float32)
        for own, row in zip(power, scores, strict=True):  # one at a time, to spare memory
            spaced[self._times.astype(np.int64)] = row
            own[:] = np.abs(fft.rfft(spaced)) ** 2 / len(self._times)
        return power

    def _refined(self, rate: float, pair: Floats, lines: Floats) -> float:
        """The rate of turns near this one whose first two harmonics leave least of the `pair`."""

        def misfit(rate: float) -> float:
            terms = np.sqrt(self._sizes) * _harmonics(rate * self._times, 2)
            return np.log(_left(pair, np.vstack([lines, terms])).var(axis=1) + _TINY).sum()

        for reach in _REACH / self._times[-1] / 2.0 ** np.arange(1, _HALVINGS + 1):
            rate = min(rate - reach, rate + reach, key=misfit)
        return rate

    def _or_usual(self, period: float, pair: Floats, lines: Floats) -> float:
        """A usual period that is near this one, if it fits about as well."""

        def gain(period: float) -> float:
            terms = self._scores(self._terms(period, _MOST_HARMONICS))
            gains = _gains(pair[0], lines, terms) + _gains(pair[1], lines, terms)
            return gains.max() - _UNUSUAL * (period not in USUAL_PERIODS)

        usual = [one for one in self.periods_near(period) if one in USUAL_PERIODS]
        return max([period, *usual], key=gain) if usual else period

    def _if_shared(self, period: float, proof: _Proof) -> Wave | None:
        """It joins even if a link might explain it, as the outcome's own season looks the same."""
        terms = self._given_levels(self._terms(period, _MOST_HARMONICS))
        (y, *signals), lines = self._given_levels(self._values), self._given_levels(self._lines)
        counts = {}
        for j in self._changing(proof.changes):
            gains = _shared_gains(np.array([y, signals[j]]), lines, terms)
            if _evidence(gains, 2) < _CLEAR + proof.price + log(len(signals)):
                continue
            drift = self._may_be_a_drift(period) and not self._whole_gains(j, period, proof).any()
            if not drift and (not proof.only_smooth or self._is_smooth(j, period)):
                counts[j] = 1 + int(np.argmax(gains - _FURTHER * np.arange(len(gains))))
        spared = np.flatnonzero(self._set_by(period)).tolist() if counts else []
        if not (sharing := tuple(j for j in counts if j not in spared)):
            return None
        count = max(counts[j] for j in sharing)
        places = self._few_places(period) if count >= _LOW else None
        return Wave(period, self._terms(period, count), sharing, tuple(spared), places)

    def _few_places(self, period: float) -> Integers | None:
        """If every turn has the same few. High harmonics are a sign of a peak, which they blur."""
        count = round(period / np.median(np.diff(self._times)))
        exact = (self._times - self._times[0]) * count / period
        if count > FEW_PLACES or np.abs(exact - np.rint(exact)).max() > _OFF:
            return None
        return np.rint(exact).astype(np.int64)[self._moments] % count

    def _whole_gains(self, signal: int, period: float, proof: _Proof) -> Floats:
        least = proof.gain + proof.price / 2 if self._may_be_a_drift(period) else None
        terms = self._scores(self._terms(period, _MOST_HARMONICS))
        return _shared_gains(self._whole[[0, signal + 1]], self._scores(self._lines), terms, least)

    def _may_be_a_drift(self, period: float) -> bool:
        """One that does not come again may, in rows that depend on their past."""
        return self._data.time is not None and bool(np.ptp(self._times) < _RECURRING * period)

    def _changing(self, fewest: float) -> list[int]:
        """The signals that change so often, or at half of the times."""
        changes = np.abs(np.diff(self._means)) > _TINY
        return np.flatnonzero(changes.sum(axis=1) >= min(fewest, changes.shape[1] / 2)).tolist()

    def _is_smooth(self, signal: int, period: float) -> bool:
        """Given Z's factors, which may hold a peak, or not, as they may hold most of the wave."""
        terms = self._terms(period, min(_HIGH, len(self._times) // 4))
        parts = self._values[[0, signal + 1]], self._lines, terms
        return any(_fades(*map(view, parts)) for view in (self._scores, self._given_levels))

    def _set_by(self, period: float) -> Mask:
        """Which signals are a function of the phase, as the hours of daylight or a shift are."""
        signals = self._values[1:]
        kept = _left(signals, np.vstack([self._lines[:1], self._terms(period, _LOW)])).var(axis=1)
        by_phase = self._means[:, np.argsort(self._times % period)]
        steady = np.mean(np.abs(np.diff(by_phase)) < _TINY, axis=1) > _MOSTLY
        return kept < np.where(steady, _HALF, _LEAST_KEPT)

    def _terms(self, period: float, count: int) -> Floats:
        return _harmonics(self._times / period, count)[:, self._moments]

    @cached_property
    def _values(self) -> Floats:
        """The outcome and then the signals, standardised, with the mean in each gap."""
        data = self._data
        columns = zip((data.y, *data.x), (data.layout.outcome, *data.layout.signals), strict=True)
        values = np.array([parts_of(own, column.classes)[0] for own, column in columns], float)
        known = ~np.isnan(values)
        means = np.nansum(values, axis=1) / known.sum(axis=1).clip(1)
        return standardised(np.where(known, values, means[:, None]))

    @cached_property
    def _whole(self) -> Floats:
        """The scores of the values with Z's factors left in.

        Months would leave too little of a year to time it by, and jumps in a drift.
        """
        return standardised(_left(self._scores(self._values), self._scores(self._lines)))

    @cached_property
    def _means(self) -> Floats:
        """Those of the signals, at each time."""
        return self._scores(self._values[1:]) / np.sqrt(self._sizes)

    @cached_property
    def _lines(self) -> Floats:
        """A level, a steady trend, and Z's numbers."""
        lines = standardised(np.vstack([self._times[self._moments], self._numbers]))
        return np.vstack([np.ones(self._data.n), lines])

    def _given_levels(self, values: Floats) -> Floats:
        """The scores of what Z's factors leave."""
        if len(self._factors) > 1:
            values = without_levels(values, self._factors)[0]
        elif self._factors:
            values = values - level_means(values, self._factors[0])
        return self._scores(values)

    def _scores(self, values: Floats) -> Floats:
        return np.array([np.bincount(self._moments, own) for own in values]) / np.sqrt(self._sizes)


def first_harmonic(times: Floats | Integers, period: float) -> Floats:
    """No terms for a period that is too short for a wave."""
    return _harmonics(times / period, 1)[: 2 * (period >= _SHORTEST)]


def _harmonics(turns: Floats, count: int) -> Floats:
    waves = np.cumprod(np.tile(np.exp(2j * np.pi * turns), (count, 1)), axis=0)
    return np.stack([waves.imag, waves.real], axis=1).reshape(2 * count, -1)


def _left(values: Floats, terms: Floats) -> Floats:
    return values - np.linalg.lstsq(terms @ terms.T, terms @ values.T, _TINY)[0].T @ terms


def _shared_gains(pair: Floats, given: Floats, terms: Floats, least: float | None = None) -> Floats:
    """Those of the outcome and a signal together, or 0 unless each shows the wave.

    Each must gain the `least` that is asked, and otherwise need show it only faintly.
    """

    def shows(gains: Floats) -> bool:
        if least is None:
            return _evidence(gains) > _FAINT
        return bool(max(gains[0], gains[:2].max() - _SECOND) > least)

    y, x = pair
    if not shows(alone := _gains(x, given, terms)):
        return 0 * alone
    if not shows(own := _gains(y, given, terms)):
        # A link may hand the outcome a wave that cancels its own.
        slope = np.linalg.lstsq(np.vstack([x, given, terms]).T, y)[0][0]
        if _evidence(alone) < _PLAIN or not shows(_gains(y - slope * x, given, terms)):
            return 0 * alone
    # Given the outcome too, or a link would make a chance wave count twice.
    return own + np.minimum(alone, _gains(x, np.vstack([given, y]), terms))


def _gains(values: Floats, given: Floats, terms: Floats) -> Floats:
    """In log-likelihood, of the first harmonic, the first two, and so on.

    An autoregression is fitted with them and without, or a slow drift would pass for a wave.
    """
    n = len(values)
    counts = np.arange(np.clip(n // _MOMENTS_FOR_A_HARMONIC, 1, _MOST_HARMONICS) + 1)
    left = np.array([_left(values, np.vstack([given, terms[: 2 * count]])) for count in counts])
    if not left.any(axis=1).all():
        return np.zeros(len(counts) - 1)
    lags = int(np.clip(n // _MOMENTS_FOR_A_LAG, 1, _MOST_LAGS))
    memory = Autoregression.fitted(left, np.array([[0, n]]), lags)
    logs = np.log(left.var(axis=1) * memory.unforeseen + _TINY)
    free = (n - len(given) - counts[1:] - 2).clip(0)  # Bartlett's correction for short series
    return free / 2 * (logs[0] - logs[1:]) + memory.parameters[0] - memory.parameters[1:]


def _evidence(gains: Floats, variables: int = 1) -> float:
    """For one harmonic or two. What only higher ones show is no wave of this period."""
    gains = gains[:2]
    counts = np.arange(1, len(gains) + 1)
    return -log(np.min(counts**2 * chdtrc(2 * variables * counts, 2 * gains.clip(0))) + 1e-300)


def _fades(pair: Floats, given: Floats, terms: Floats) -> bool:
    """Whether the two have far more in the lowest harmonics than in the next, beyond noise."""
    bases = [np.vstack([given, terms[:count]]) for count in (0, 2 * _LOW, len(terms))]
    none, low, every = (_left(pair, basis).var(axis=1) + _TINY for basis in bases)
    _, few, many = (np.linalg.matrix_rank(basis @ basis.T, rtol=_TINY) for basis in bases)
    beyond = (low - every) / every - (many - few) / max(pair.shape[1] - many, 1)
    return bool(beyond.sum() < _SHARP * np.sum((none - low) / every))
