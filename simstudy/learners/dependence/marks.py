"""Recurring dates on which the outcome and a signal both stand out, such as paydays or Decembers.

A calendar has far more levels than a table could afford in Z. So it is searched for marks: single
levels, or runs of neighbouring ones. Evidence is -log p, less a price for the search.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri

from simstudy.core.data import Floats, Integers, Mask
from simstudy.learners.dependence.adjustment import orthonormalising
from simstudy.learners.dependence.edges import with_fitted_edges
from simstudy.learners.dependence.evidence import apart, either, standardised
from simstudy.learners.dependence.examination import FEWEST_EXAMINED, arranged
from simstudy.learners.dependence.filters import Filter
from simstudy.learners.dependence.scores import without_long_tails

# For the first mark, and for one of another part after that.
_CLEAR, _FAIR = -log(0.01), -log(0.1)
# Added for the first mark. Parts other than the usual ones are many, except in a short series.
_USUAL, _UNUSUAL = -log(5), log(3)
# In a short series more lags than one would learn the very pattern that is sought.
_LAGS, SHORT_SERIES = 3, 100
_MOST_MARKS, _MOMENTS_FOR_A_MARK = 24, 6
_MOST_TRIES = 12.0  # for each level; wide runs overlap so much that they count for no more
_HIGHEST = 3.0  # standard deviations, so that no single value makes a mark
# That the outcome stands out, that a link does not explain it, and that a signal stands out too.
_PLAIN, _BEYOND, _FAINT = -log(0.0125), -log(0.15), -log(0.1)
# If a mark leaves a signal less of its variance than this, a link must clearly fail to explain it.
# The outcome's two kinds of evidence must also add up to so much. A short series can show neither.
_DEAR, _TOGETHER = 1 / 3, 11.0
_BENT = -log(1e-4)
_LEAST_LEFT = 0.05  # the share of a run that waves are taken to leave, since a filter blurs them
_TINY = 1e-9


@dataclass(frozen=True)
class Part:
    """Some `moments` and their `levels`, which count from 0 and run in a circle.

    A mark takes the `widest` number of neighbouring levels at most. Where that is 1, a moment may
    have several levels, as a Friday has that stands in for the weekend. A `usual` part is
    preferred to others that fit about as well. Each turn of a mark may begin and end up to `slack`
    moments from where its levels put it.
    """

    name: str
    moments: Integers
    levels: Integers
    widest: int = 1
    usual: bool = False
    slack: int = 0

    def totals(self, values: Floats) -> Floats:
        """Of (variables, moments) values, as (variables, widths, first levels)."""
        sums = np.array([np.bincount(self.levels, own[self.moments]) for own in values])
        running = np.hstack([sums[:, -1:], sums, sums]).cumsum(axis=1)
        return running[:, self._ends] - running[:, None, : self._count]

    def members(self, width: int, first: int, moments: int) -> Mask:
        inside = (self.levels - first) % self._count < width
        return np.bincount(self.moments[inside], minlength=moments) > 0

    @cached_property
    def sizes(self) -> Floats:
        return self.totals(np.ones((1, self.moments.max() + 1)))[0]

    @cached_property
    def prices(self) -> Floats:
        """As (widths, 1)."""
        widths = np.arange(1, len(self._ends) + 1)[:, None]
        return np.log(np.count_nonzero(self.sizes[0]) * np.minimum(widths, _MOST_TRIES))

    @cached_property
    def _count(self) -> int:
        return int(self.levels.max()) + 1

    @cached_property
    def _ends(self) -> Integers:
        return np.arange(1, min(self.widest, self._count) + 1)[:, None] + np.arange(self._count)


class Calendar(NamedTuple):
    """Each row's moment, counted in the order of time or -1 for a gap, and the ways to place those.

    The `seasons` of monthly or quarterly moments are few enough to be taken all together. Parts
    that are `rivals` are guesses at one thing, so all marks come from the same.
    """

    name: str
    moments: Integers
    parts: list[Part]
    seasons: Part | None = None
    rivals: bool = False


class Mark(NamedTuple):
    """The moments that are `inside`, and the evidence for them after the price of the search."""

    evidence: float
    part: str
    inside: Mask
    slack: int = 0


class _Series(NamedTuple):
    """The `values` of outcome and signals by moment, and the `smooth` terms beside any marks."""

    values: Floats
    smooth: Floats


def shared_marks(
    values: Floats, waves: Floats, calendar: Calendar, price: float = 0.0
) -> tuple[list[Mark], Mask]:
    """Those that would mislead a test, and of which signals.

    `values` has the residuals given Z of the outcome and then each signal, row by row, and `waves`
    the sines and cosines in Z. The first mark needs more evidence by the `price` of other searches.
    """
    sizes = np.bincount(calendar.moments + 1)[1:]
    if len(sizes) < FEWEST_EXAMINED or not calendar.parts:
        return [], np.zeros(len(values) - 1, bool)
    sums = np.array([np.bincount(calendar.moments + 1, own)[1:] for own in (*values, *waves)])
    trend = np.linspace(-1, 1, len(sizes))
    smooth = np.vstack([np.ones_like(trend), trend, sums[len(values) :] / sizes])
    series = _Series(sums[: len(values)] / sizes**0.5, smooth)
    marks = _standing_out(series, calendar, price)
    if calendar.seasons and (seasons := _all_seasons(series, calendar.seasons, marks[:1], price)):
        seasons += [mark for mark in marks if _shifts_between_seasons(mark, calendar.seasons)]
        return seasons, _misleading(series, seasons, [slice(None)])[:, 0]
    misleading = _misleading(series, marks, [slice(i, i + 1) for i in range(len(marks))])
    misleading &= np.array([_recurs(mark.inside) for mark in marks], bool)
    kept = [mark for i, mark in enumerate(marks) if misleading[:, i].any()]
    return kept, misleading.sum(axis=1) > 0


def kinds_of(marks: list[Mark]) -> Integers:
    """A code for each moment, by the marks that it is in.

    The week of a feast that moves holds another share of it each year, so where such moments are
    few, each is a kind of its own.
    """
    inside = np.array([mark.inside for mark in marks])
    kinds = 2 ** np.arange(len(marks)) @ inside
    moving = np.flatnonzero(inside[[mark.slack > 0 for mark in marks]].any(axis=0))
    if len(moving) <= min(_MOST_MARKS, len(kinds) // _MOMENTS_FOR_A_MARK):
        kinds[moving] = kinds.max() + 1 + moving
    return kinds


def _standing_out(series: _Series, calendar: Calendar, price: float) -> list[Mark]:
    """One at a time, each in what the others leave. Only the first must be beyond doubt."""
    marks: list[Mark] = []
    left, parts = _less_marks(series, marks), calendar.parts
    spreads = [_spreads(part, series.smooth[2:]) for part in parts]
    while len(marks) < min(_MOST_MARKS, left.shape[1] // _MOMENTS_FOR_A_MARK):
        through = _filter(left)
        scores = apart(_tamed(through(left[:, None])[:, 0]))
        each = enumerate(_best_of_each(scores, parts, spreads, marks))
        own, best = max(each, key=lambda pair: pair[1].evidence)
        if calendar.rivals:
            parts, spreads = [parts[own]], [spreads[own]]
        if best.evidence < (0 if marks else price):
            break
        if best.slack:
            best = best._replace(inside=with_fitted_edges(best.inside, left, best.slack))
        if any(np.array_equal(best.inside, mark.inside) for mark in marks):
            break
        marks.append(best)
        left = _less_marks(series, marks, through)
    return marks


def _spreads(part: Part, waves: Floats) -> Floats:
    """The variance of each run's total, times the number of moments, if there is no mark.

    The `waves` have taken most of a wide run, so the little that is left of it counts for more.
    """
    n, sizes = waves.shape[1], part.sizes
    plain = (sizes * (n - sizes)).clip(1)
    if not len(waves):
        return plain
    waves = standardised(waves)
    taken = np.sum(part.totals(orthonormalising(waves[None])[0] @ waves) ** 2, axis=0)
    return np.maximum(plain - n * taken, _LEAST_LEFT * plain)


def _best_of_each(
    scores: Floats, parts: list[Part], spreads: list[Floats], found: list[Mark]
) -> Iterator[Mark]:
    """By Hotelling's test of the outcome and a signal, which holds even if they are linked."""
    n, used = scores.shape[1], {mark.part for mark in found}
    for part, spread in zip(parts, spreads, strict=True):
        squares, sizes = part.totals(scores) ** 2, part.sizes
        shares = (squares[0] + squares[1:].max(axis=0)) / spread
        shares *= (sizes > 1) & (sizes <= n / 2)
        evidence = -(n - 3 - len(found)) / 2 * np.log1p(-shares.clip(0, 1 - _TINY)) - part.prices
        width, first = divmod(int(evidence.argmax()), evidence.shape[1])
        if found:
            doubt = 0 if part.usual or part.name in used else log(len(parts)) + _FAIR
        else:
            doubt = (
                log(len(parts))
                + _CLEAR
                + (_USUAL if part.usual else _UNUSUAL * (n >= SHORT_SERIES))
            )
        price = doubt + log(len(scores) - 1)
        inside = part.members(width + 1, first, n)
        yield Mark(evidence.max() - price, part.name, inside, part.slack)


def _all_seasons(series: _Series, part: Part, found: list[Mark], price: float) -> list[Mark]:
    """A mark for each season but one, if they differ by more than a mark that was `found`."""
    n = series.values.shape[1]
    seasons = [Mark(0, part.name, part.levels == level) for level in np.unique(part.levels)[1:]]
    if n < 2 * (len(seasons) + 1):
        return []
    (y, *signals), terms = _filtered(series, [*found, *seasons])
    given, tested = np.split(terms, [len(terms) - len(seasons)])
    evidence = [_evidence(x, np.vstack([given, y]), tested) for x in signals]
    evidence = either(np.array([_evidence(y, given, tested), *evidence])[:, None]).max()
    return seasons if evidence > (_FAIR if found else _CLEAR + log(2) + price) else []


def _shifts_between_seasons(mark: Mark, seasons: Part) -> bool:
    """Whether it takes a season in some years only, as the Chinese New Year does."""
    return bool(np.isin(seasons.levels[mark.inside], seasons.levels[~mark.inside]).any())


def _misleading(series: _Series, marks: list[Mark], sets: list[slice]) -> Mask:
    """As (signals, sets): both stand out at these marks, the outcome more than a link explains."""
    found = np.zeros((len(series.values) - 1, len(sets)), bool)
    if not marks:
        return found
    (y, *signals), terms = _filtered(series, marks)
    strict = len(y) >= SHORT_SERIES
    for i, own in enumerate(np.arange(-len(marks), 0)[one] for one in sets):
        given, tested = np.delete(terms, own, axis=0), terms[own]
        plain = _evidence(y, given, tested)
        for j, x in enumerate(signals if plain > _PLAIN else ()):
            if _evidence(x, given, tested) > _FAINT + log(len(signals)):
                dear = _fit(x, terms)[0] < _DEAR * _fit(x, given)[0]
                needed = max(_BEYOND, strict * dear * _CLEAR, strict * (_TOGETHER - plain))
                link = x[None]
                # A link that bends makes peaks of its own, which the search does not allow for.
                if _evidence(y, np.vstack([terms, x]), link**2) > _BENT:
                    link, needed = np.vstack([x, x**2]), max(needed, _CLEAR)
                found[j, i] = _evidence(y, np.vstack([given, link]), tested) > needed
    return found


def _evidence(values: Floats, given: Floats, tested: Floats) -> float:
    """By the F test. Terms that the `given` ones set, as a flag for a mark does, have none."""
    (before, few), (after, many) = (_fit(values, t) for t in (given, np.vstack([given, tested])))
    if many == few or before < _TINY:
        return 0.0
    share = min(after / before, 1)
    return -log(betainc((len(values) - many) / 2, (many - few) / 2, share) + 1e-300)


def _fit(values: Floats, terms: Floats) -> tuple[float, int]:
    """The squares that are left, and the number of terms that count."""
    slopes, _, rank, _ = np.linalg.lstsq(terms @ terms.T, terms @ values, _TINY)
    return float(np.sum((values - slopes @ terms) ** 2)), int(rank)


def _filtered(series: _Series, marks: list[Mark]) -> tuple[Floats, Floats]:
    """The series and the terms, through the filter for what the marks leave of the outcome."""
    outcome = series._replace(values=series.values[:1])
    through = _filter(_less_marks(outcome, marks, _filter(_less_marks(outcome, marks))))
    return through(series.values[None])[0], through(_terms(series, marks)[None])[0]


def _less_marks(series: _Series, marks: list[Mark], through: Filter | None = None) -> Floats:
    """Fitted `through` a filter if there is one, since a wandering series spoils plain means."""
    terms = _terms(series, marks)
    fits = [(terms, values) for values in series.values]
    if through:
        fits = [*zip(through(terms[None]), through(series.values[:, None])[:, 0], strict=True)]
    slopes = np.array([np.linalg.lstsq(own @ own.T, own @ values)[0] for own, values in fits])
    left = series.values - slopes @ terms
    return standardised(left) * (left.std(axis=1, keepdims=True) > _TINY)


def _terms(series: _Series, marks: list[Mark]) -> Floats:
    return np.vstack([series.smooth, *(mark.inside for mark in marks)])


def _filter(series: Floats) -> Filter:
    n = series.shape[1]
    where = arranged(None, np.arange(n, dtype=float), n)[1]
    return Filter.fitted(series, series[:1, None][:, :0], where, 1 if n < SHORT_SERIES else _LAGS)


def _tamed(values: Floats) -> Floats:
    """Clipped, since ranks would flatten a peak that a short series has only a few times."""
    values = values - np.median(values, axis=1, keepdims=True)
    spreads = np.maximum(np.median(np.abs(values), axis=1) / ndtri(0.75), values.std(axis=1) / 2)
    limits = _HIGHEST * spreads[:, None]
    return without_long_tails(standardised(values.clip(-limits, limits)))


def _recurs(inside: Mask) -> bool:
    """A single episode cannot be told from a link."""
    return bool(np.count_nonzero(np.diff(inside.astype(int), prepend=0) > 0) > 1)
