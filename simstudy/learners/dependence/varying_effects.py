"""Units between which a signal's effect differs at random, so that they are clusters.

A class effect looks just so where each school has one class for each arm. Rows of one unit then
share an error in the slope, even if the unit is in Z.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from math import log

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.core.groups import group_means
from simstudy.learners.dependence.examination import Examination, Shown
from simstudy.learners.dependence.grids import renumbered
from simstudy.learners.dependence.slopes import Slopes

_FEWEST_UNITS = 8
_DEGREE = 5
_PLAIN, _CERTAIN, _WIDESPREAD = 0.01, 1e-3, 0.15  # levels of significance


def with_varying_effects(
    table: Examination, units: Mapping[str, Integers]
) -> tuple[str | None, Shown]:
    """Of these possible `units`, the ones that show it most plainly."""
    many = {name: codes for name, codes in units.items() if _has_many(codes)}
    price = len(many) * int(np.count_nonzero(table.owners[::2])) * len(table.levels_of([])[0])
    best = _PLAIN
    found: tuple[str | None, Shown] = (None, Shown())
    for name, codes in many.items():
        chances = [(price * chance, j) for chance, j in _chances(table, codes, _PLAIN / price)]
        if chances and (least := min(chances)[0]) < best:
            signals = tuple(sorted({j for chance, j in chances if chance < _PLAIN}))
            best, found = least, (name, Shown(-log(least + 1e-300), signals, least < _CERTAIN))
    return found


def _has_many(codes: Integers) -> bool:
    return bool(np.count_nonzero(np.bincount(codes[codes >= 0])) >= _FEWEST_UNITS)


def _chances(table: Examination, codes: Integers, level: float) -> Iterator[tuple[float, int]]:
    """The p-value and the position of each signal whose slopes differ at this `level`."""
    owners, outcomes, data = table.owners[::2], table.levels_of([])[0], table.data
    for part, outcome in product(np.flatnonzero(owners).tolist(), outcomes):
        j = int(owners[part] - 1)
        known = (codes >= 0) & ~np.isnan(data.x[j])
        rows = slice(None) if known.all() else known
        y, x, own = outcome[rows], table.residuals[part, rows], renumbered(codes[rows])
        if len(own) and (chance := _chance(y, x, own)) < level:
            y, x = y - group_means(y, own), x - group_means(x, own)
            curved = _beyond_a_curve(y, data.x[j, rows], own)
            scaled = _beyond_a_ratio(y, x, group_means(data.y[rows], own))
            if _is_widespread(curved, x, own):
                yield max(chance, _chance(curved, x, own), _chance(scaled, x, own)), j


def _is_widespread(outcome: Floats, signal: Floats, codes: Integers) -> bool:
    """An effect in one unit alone is a link like any other."""
    sums, weights = np.bincount(codes, outcome * signal), np.bincount(codes, signal**2)
    rest = codes != np.argmax(sums**2 / (weights + 1e-9 * weights.max()))
    return _chance(outcome[rest], signal[rest], renumbered(codes[rest])) < _WIDESPREAD


def _chance(outcome: Floats, signal: Floats, codes: Integers) -> float:
    slopes = Slopes.of(outcome, signal, codes)
    return slopes.chance if slopes and len(slopes.weights) >= _FEWEST_UNITS - 1 else 1.0


def _beyond_a_curve(outcome: Floats, signal: Floats, codes: Integers) -> Floats:
    """What one curve for all clusters leaves: clusters at other places on it have other slopes."""
    values = (signal - signal.mean()) / signal.std()
    powers = np.polynomial.chebyshev.chebvander(values / np.abs(values).max(), _DEGREE)[:, 1:]
    terms = np.array([term - group_means(term, codes) for term in powers.T])
    return outcome - np.linalg.lstsq(terms.T, outcome, 1e-8)[0] @ terms


def _beyond_a_ratio(outcome: Floats, signal: Floats, means: Floats) -> Floats:
    """What a slope in proportion to the outcome's `means` leaves, as a link to a count may be."""
    if means.min() < 0 or not (signal**2 @ means):
        return outcome
    return outcome - signal * means * (signal @ outcome) / (signal**2 @ means)
