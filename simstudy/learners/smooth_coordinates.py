"""The views of Z in which `smooth` takes polynomials. None depends on units or row order."""

from typing import NamedTuple

import numpy as np

from simstudy.core.data import Floats, Integers

_HEAVY_TAIL = 8.001  # median absolute deviations (5.4 normal SDs), clear of whole numbers
_RIDGE_DEGREE = 7
_RIDGE_SCALE = 3
_RIDGE_STEPS = 4
_RIDGE_BAR = 25  # chi-square on 6 degrees of freedom: passed by chance 3 times in 10,000


class Coordinates(NamedTuple):
    """`raw` locates each of Z's columns unchanged, and `ridges` the views across its columns."""

    values: Floats
    raw: Integers
    ridges: Integers
    bent: np.ndarray  # whether the outcome is seen to curve along each ridge


def coordinates_of(continuous: Floats, groups: Integers, outcome: Floats) -> Coordinates:
    """Z's columns, and then other views of Z.

    Polynomials fit a long tail badly, so such a column is pulled in, and comes again raw and as
    ranks. The other views are the directions in which the outcome changes most, the distance
    from the centre, and membership of each large group.
    """
    deviations = _in_deviations(continuous)
    pulled, heavy = _pulled_in(deviations), _is_heavy(deviations)
    tails = deviations[heavy]
    views = [pulled, tails / tails.std(axis=1, keepdims=True), *map(_ranks, tails)]
    bent = np.zeros(0, bool)
    if len(continuous) > 1:
        directions, bent = _directions(deviations, groups, outcome)
        views.append(_pulled_in(_in_deviations(directions)))
    raw = np.where(heavy, len(heavy) + heavy.cumsum() - 1, np.arange(len(heavy)))
    ridges = len(pulled) + 2 * len(tails) + np.arange(len(bent))
    return Coordinates(np.vstack([*views, _large_groups(groups, outcome)]), raw, ridges, bent)


def _large_groups(groups: Integers, outcome: Floats) -> np.ndarray:
    """Indicators of groups with a tenth of the rows, in an order that labels do not affect."""
    sizes = np.bincount(groups)
    order = np.lexsort((np.bincount(groups, outcome), sizes))
    large = order[10 * sizes[order] >= len(groups)]
    if len(large) == len(sizes) <= 2:  # the last indicator would say nothing new
        large = large[:-1]
    return groups == large[:, None]


def _directions(z: Floats, groups: Integers, outcome: Floats) -> tuple[Floats, np.ndarray]:
    """The least-squares index, the principal Hessian direction (Li 1992) and the radius."""
    z = z - z.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(z @ z.T / len(outcome))
    kept = variances > 1e-10 * variances[-1]
    white = (axes[:, kept] / np.sqrt(variances[kept])).T @ z
    outcome = outcome - (np.bincount(groups, outcome) / np.bincount(groups))[groups]
    outcome /= outcome.std() or 1
    slopes = white @ outcome / len(outcome)
    curved = outcome - slopes @ white
    bends, axes = np.linalg.eigh((white * curved) @ white.T)
    directions = np.array([slopes, axes[:, np.abs(bends).argmax()]])
    bent = np.zeros(3 if len(white) > 2 else 0, bool)  # a plane's polynomials cover any direction
    if len(bent) and slopes.any():
        bent[:2] = [_bends_along(direction, white, curved) for direction in directions]
    for ridge in np.flatnonzero(bent):
        for _ in range(_RIDGE_STEPS):
            directions[ridge] = _pursued(directions[ridge], white, outcome)
    return np.vstack([directions @ white, np.sqrt((white**2).sum(axis=0))]), bent


def _powers(direction: Floats, white: Floats) -> Floats:
    index = np.tanh(direction @ white / (_RIDGE_SCALE * np.linalg.norm(direction)))
    return np.vander(index, _RIDGE_DEGREE + 1, increasing=True).T


def _bends_along(direction: Floats, white: Floats, curved: Floats) -> bool:
    powers = _powers(direction, white)
    explained = _least_squares(powers, curved) @ powers @ curved
    return bool(explained * len(curved) > _RIDGE_BAR * (curved @ curved))


def _pursued(direction: Floats, white: Floats, outcome: Floats) -> Floats:
    """One Gauss-Newton step toward the best single index."""
    direction = direction / np.linalg.norm(direction)
    powers = _powers(direction, white)
    curve = _least_squares(powers, outcome)
    slope = (curve[1:] * np.arange(1, len(curve))) @ powers[:-1] * (1 - powers[2]) / _RIDGE_SCALE
    across = white - np.outer(direction, direction @ white)
    return direction + _least_squares(np.vstack([across * slope, powers]), outcome)[: len(white)]


def _least_squares(terms: Floats, outcome: Floats) -> np.ndarray:
    return np.linalg.lstsq(terms @ terms.T, terms @ outcome, rcond=1e-10)[0]


def _in_deviations(values: Floats) -> Floats:
    """Each row less its median, over the median of those absolute deviations that are not 0."""
    n = values.shape[1]
    ordered = np.sort(values)
    centred = values - (ordered[:, (n - 1) // 2, None] + ordered[:, n // 2, None]) / 2
    distances = np.sort(np.abs(centred))
    tied = (distances <= 1e-12 * distances[:, -1:]).sum(axis=1)
    scale = distances[np.arange(len(values)), np.minimum((n + tied) // 2, n - 1)]
    return centred / np.where(scale > 0, scale, 1)[:, None]


def _is_heavy(deviations: Floats) -> np.ndarray:
    return np.abs(deviations).max(axis=1) > _HEAVY_TAIL


def _pulled_in(deviations: Floats) -> Floats:
    pulled, heavy = deviations.copy(), _is_heavy(deviations)
    pulled[heavy] /= np.sqrt(1 + (deviations[heavy] / 4) ** 2)
    return pulled


def _ranks(values: Floats) -> Floats:
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[position] / len(values)
