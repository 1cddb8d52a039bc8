"""The functions of Z that `smooth` regresses on: products of orthonormal polynomials.

A factor is one polynomial of one coordinate, numbered `degree * coordinates + coordinate`, so
that factor 0 is the constant. A term is a row of `FACTORS` factor numbers, to be multiplied.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from simstudy.core.data import Floats, Integers

FACTORS = 4
_HEAVY_TAIL = 8  # in median absolute deviations: 5.4 SD of a normal variable
_QUANTILES = 1000


@dataclass(frozen=True)
class Polynomials:
    """Each coordinate's three-term recurrence, as (degrees, coordinates, 1)."""

    coordinates: Floats
    centres: Floats
    norms: Floats

    @classmethod
    def of(cls, coordinates: Floats, degree: int) -> "Polynomials":
        """Stieltjes' procedure. A coordinate with v values has only zeros from degree v on."""
        points = _quantiles(coordinates)
        centres, norms = np.zeros((2, degree + 1, len(points), 1))
        before, current = np.zeros_like(points), np.ones_like(points)
        for k in range(degree):
            raised = points * current
            centres[k, :, 0] = np.vecdot(raised, current) / points.shape[1]
            raised -= centres[k] * current + norms[k] * before
            norm = np.sqrt(np.vecdot(raised, raised) / points.shape[1])[:, None]
            norms[k + 1] = np.where(norm > 1e-5, norm, 0)
            before, current = current, raised * _reciprocal(norms[k + 1])
        return cls(coordinates, centres, norms)

    def factors(self, rows: slice) -> Floats:
        points, scales = self.coordinates[:, rows], _reciprocal(self.norms)
        table = np.empty((len(self.norms), *points.shape))
        table[0] = 1
        for k in range(len(table) - 1):
            raised = np.subtract(points, self.centres[k], out=table[k + 1])
            raised *= table[k]
            if k:
                raised -= self.norms[k] * table[k - 1]
            raised *= scales[k + 1]
        return table.reshape(-1, points.shape[1])


def coordinates_of(continuous: Floats, groups: Integers, outcome: Floats) -> tuple[Floats, int]:
    """Z's columns and then other views of Z, and how many of those are columns in raw form.

    Polynomials fit a long tail badly, so such a column is pulled in, and comes again raw and as
    ranks. The other views are the directions in which the outcome changes most, the distance
    from the centre, and membership of each large group.
    """
    raw = _in_deviations(continuous)
    heavy = raw[_is_heavy(raw)]
    views = [_pulled_in(raw), heavy / heavy.std(axis=1, keepdims=True), *map(_ranks, heavy)]
    if len(raw) > 1:
        views.append(_pulled_in(_in_deviations(_directions(raw, groups, outcome))))
    sizes = np.bincount(groups)
    large = np.flatnonzero((10 * sizes >= len(groups)) & (sizes < len(groups)))
    return np.vstack([*views, groups == large[:, None]]), len(heavy)


@cache
def simplest_terms(columns: int, stride: int, degree: int, most: int) -> Integers:
    """Up to `most` terms in the first `columns` of `stride` coordinates, simplest first.

    Terms that are equally simple come in together, so the order of Z's columns does not matter.
    """
    terms: list[tuple[int, ...]] = []
    for cost in range(2, 2 * degree + 1):
        level = _terms_costing(cost + 3, range(columns), stride, FACTORS - 1)
        if len(terms) + len(level) > most:
            break
        terms += level
    padded = [(0,) * (FACTORS - len(term)) + term for term in terms]
    return np.sort(np.array(padded, np.int64).reshape(-1, FACTORS), axis=1)


def _terms_costing(cost: int, columns: range, stride: int, factors: int) -> list[tuple[int, ...]]:
    """A factor of degree k costs 2k + 3, which puts cubes before the products of two columns."""
    if cost == 0 or factors == 0:
        return [] if cost else [()]
    return [
        (k * stride + column, *rest)
        for k in range(1, (cost - 3) // 2 + 1)
        for column in columns
        for rest in _terms_costing(cost - 2 * k - 3, range(column), stride, factors - 1)
    ]


def _directions(z: Floats, groups: Integers, outcome: Floats) -> Floats:
    """The least-squares index, the principal Hessian direction (Li 1992) and the radius."""
    z = z - z.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(z @ z.T)
    kept = variances > 1e-10 * variances[-1]
    white = (axes[:, kept] / np.sqrt(variances[kept])).T @ z
    outcome = outcome - (np.bincount(groups, outcome) / np.bincount(groups))[groups]
    index = (white @ outcome) @ white
    bends, axes = np.linalg.eigh((white * (outcome - index)) @ white.T)
    bent = axes[:, np.abs(bends).argmax()] @ white
    return np.stack([index, bent, np.sqrt((white**2).sum(axis=0))])


def _quantiles(values: Floats) -> Floats:
    n = values.shape[1]
    return np.sort(values)[:, np.linspace(0, n - 1, min(n, _QUANTILES)).round().astype(int)]


def _in_deviations(values: Floats) -> Floats:
    """Each row less its median, over the median of those absolute deviations that are not 0."""
    n = values.shape[1]
    centred = values - np.sort(values)[:, [(n - 1) // 2, n // 2]].mean(axis=1, keepdims=True)
    distances = np.sort(np.abs(centred))
    tied = np.count_nonzero(distances <= 1e-12 * distances[:, -1:], axis=1, keepdims=True)
    middle = np.minimum((n + tied) // 2, n - 1)
    return centred * _reciprocal(np.take_along_axis(distances, middle, axis=1))


def _is_heavy(deviations: Floats) -> np.ndarray:
    # The margin keeps whole numbers, which can lie on the limit itself, clear of rounding.
    return np.abs(deviations).max(axis=1) > _HEAVY_TAIL + 1e-3


def _pulled_in(deviations: Floats) -> Floats:
    pulled, heavy = deviations.copy(), _is_heavy(deviations)
    pulled[heavy] /= np.sqrt(1 + (deviations[heavy] / 4) ** 2)
    return pulled


def _ranks(values: Floats) -> Floats:
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - counts / 2)[position] / len(values)


def _reciprocal(values: Floats) -> Floats:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)
