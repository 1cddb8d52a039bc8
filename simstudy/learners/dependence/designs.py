"""Signals that are set for a block of rows, so that a link makes neighbouring outcomes alike."""

from itertools import combinations

import numpy as np
from numpy.polynomial import Polynomial
from scipy import fft
from scipy.special import betainc

from simstudy.core.data import Floats, Integers
from simstudy.core.groups import group_means
from simstudy.learners.dependence.sorting import SHORTEST_HOLD, is_sorted

_MOST_LEVELS = 10
_UNEVEN = 0.25  # the share by which a block may be longer or shorter, as rows get lost
_MOST_CROSSED = 5
_REPEATED = 1.8  # runs for each cell, which is under 2 as rows get lost
_PLAIN_BEND = 0.01  # a level of significance
_FEWEST_CHANGES = 8
_MOSTLY_NEW = 0.75  # the share of runs whose setting has not come before
_ROUNDING = 1e-12
# A drift is sought in waves that turn by less than these angles a row. The first takes in all.
_ANGLES = np.array([3, 0.4, 0.07])
# A few shuffles settle most tables, by standard errors. The others get more.
_FIRST_SHUFFLES, _SHUFFLES, _ORDINARY, _BEYOND_DOUBT = 20, 400, 1.0, 10.0
_VALUES_AT_ONCE = 2**20


def is_held(values: Floats) -> bool:
    """Whether they change less than half as often as they would in a random order."""
    values = values[~np.isnan(values)]
    changes = np.count_nonzero(np.diff(values))
    if 2 * changes >= len(values):
        return False
    counts = np.unique(values, return_counts=True)[1]
    return bool(len(values) - counts @ counts / len(values) > max(2 * changes, _FEWEST_CHANGES))


def chance_of_drift(scores: Floats, cells: Integers) -> float:
    """A p-value for (variables, n) scores being smoother than when shuffled within their cells.

    Whatever the link, independent rows with the same settings are as likely in any order. The
    cells' means stay in, since a drift also shows where a cell's ends lean toward its neighbours.
    It is 0 or 1 where the first few shuffles leave no doubt.
    """
    rng, n = np.random.default_rng(0), len(cells)
    order = np.argsort(cells, kind="stable")
    places = np.argsort(order)
    weights = 1 / (1 + (np.pi * np.arange(n)[:, None] / n / _ANGLES) ** 2)

    def smoothness(rows: Integers) -> Floats:
        return (fft.dct(scores[:, rows]) ** 2).sum(axis=0) @ weights

    found, step = smoothness(np.arange(n)[None]), min(_VALUES_AT_ONCE // n + 1, _FIRST_SHUFFLES)
    for count in (_FIRST_SHUFFLES, _SHUFFLES):
        while len(found) <= count:
            shuffles = np.argsort(cells + rng.random((step, n)))[:, places]
            found = np.vstack([found, smoothness(shuffles)])
        errors = found[1:].std(axis=0) + 1e-9 * found[0] + 1e-300
        leads = ((found - found[1:].mean(axis=0)) / errors).max(axis=1)
        if not _ORDINARY < leads[0] < _BEYOND_DOUBT:
            return float(leads[0] <= _ORDINARY)
    return float(np.mean(leads >= leads[0]))


def chance_of_batches(outcome: Floats, settings: Floats, cells: Integers) -> float:
    """A p-value for the runs of rows with the same settings differing beyond a link.

    Where settings recur the link may be any. Otherwise it is a parabola, or only rises or falls.
    A sorted signal is spared, since independent rows with some link give just the same table.
    """
    from scipy.optimize import isotonic_regression

    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    sizes, count, spent = np.diff(starts, append=len(cells)), len(starts), cells.max() + 1
    if count * SHORTEST_HOLD > len(cells):
        return 1.0
    means = np.add.reduceat(outcome, starts) / sizes
    fits = [group_means(outcome, cells)[starts]]
    new = len(settings) == 1 and spent > max(_MOSTLY_NEW * count, 3)
    if new and not is_sorted(settings[0], []):
        order = np.argsort(values := settings[0, starts])
        fits, spent = [Polynomial.fit(values, means, 2, w=np.sqrt(sizes))(values)], 3
        for rising in (True, False):
            fit = isotonic_regression(means[order], weights=sizes[order], increasing=rising)
            fits.append(fit.x[np.argsort(order)])
    misfit = min(sizes @ (means - fit) ** 2 for fit in fits)
    within = np.sum((outcome - means.repeat(sizes)) ** 2)
    if count == spent or misfit < _ROUNDING * len(cells):
        return 1.0
    return float(betainc((len(cells) - count) / 2, (count - spent) / 2, within / (within + misfit)))


def is_set_in_blocks(values: Floats) -> bool:
    """Whether a signal has few values, and changes after about the same number of rows."""
    if not (known := ~np.isnan(values)).any():
        return False
    # A gap counts toward the block above it.
    places, values = np.append(0, np.flatnonzero(known)[1:]), values[known]
    lengths = np.diff(places[np.diff(values, prepend=np.nan) != 0], append=len(known))
    usual = np.median(lengths)
    even = np.all(np.abs(lengths - usual) <= _UNEVEN * usual)
    return bool(even) and 1 < len(np.unique(values)) <= _MOST_LEVELS


def combination_codes(values: Floats) -> Integers:
    """A code for each row's combination of the (variables, n) values."""
    return np.unique(values, axis=1, return_inverse=True)[1].ravel()


def repeated_cells(settings: Floats) -> Integers | None:
    """Each row's combination of two or more settings, if the design is gone through again."""
    cells = combination_codes(np.nan_to_num(settings))
    again = len(_block_lengths(cells.astype(float))) >= _REPEATED * (cells.max() + 1)
    return cells if again and len(settings) > 1 else None


def effects_of(settings: Floats, outcome: Floats) -> Floats:
    """Terms for the settings' effects: a line in each, products of two, and a mean for each level.

    Levels that come only once get at most a parabola, since means would take out any drift as well.
    """
    lines = settings - settings.mean(axis=1, keepdims=True)
    lines /= lines.std(axis=1, keepdims=True)
    pairs = combinations(lines, 2) if len(lines) <= _MOST_CROSSED else ()
    terms = [*lines, *(first * second for first, second in pairs)]
    for values, line in zip(settings, lines, strict=True):
        if len(_block_lengths(values)) >= 2 * len(levels := np.unique(values)):
            terms += [*(values == levels[2:, None])]
        elif _bends(outcome, line):
            terms.append(line**2)
    return np.array(terms, float)


def _bends(outcome: Floats, setting: Floats) -> bool:
    """Whether a parabola fits the levels' means plainly better than a line does."""
    known = ~np.isnan(outcome)
    levels, codes = np.unique(setting[known], return_inverse=True)
    if len(levels) <= 3:
        return False
    means = np.bincount(codes, outcome[known]) / np.bincount(codes)
    straight, bent = (np.polyfit(levels, means, degree, full=True)[1].sum() for degree in (1, 2))
    return bool(
        bent < straight and betainc((len(levels) - 3) / 2, 0.5, bent / straight) < _PLAIN_BEND
    )


def _block_lengths(values: Floats) -> Floats:
    return np.diff(np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan)))
