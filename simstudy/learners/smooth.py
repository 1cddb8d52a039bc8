"""The default regression on a continuous or mixed Z: least squares on a generous basis.

A test of residuals is biased by the product of what two regressions miss, while a spare term costs
it one degree of freedom. So nothing is shrunk, and the basis is larger than prediction would want:
polynomials in Z, a few of them fitted anew in each group, and then any product of polynomials
that the outcome still shows. Rows are taken in chunks, so the basis is never held whole.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import log, sqrt

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.smooth_basis import (
    CONSTANT,
    Polynomials,
    distinct,
    lone_terms,
    multiply,
    neighbours,
    quadratic_terms,
    simplest_terms,
)
from simstudy.learners.smooth_coordinates import Coordinates, coordinates_of
from simstudy.support.compiled import vector_kernel

_CHUNK = 1000
_FEW_VALUES = 25
_MOST_FIRST_TERMS = 100
_MOST_TERMS = 300
_MOST_GROUP_TERMS = 12
_MOST_GROUP_PARAMETERS = 50_000
_ROUNDS = 4
_SHORTLIST = 48
_REDUNDANT = 1e-5  # a term with less than this share of its square left would magnify rounding


def smooth_residuals(
    values: Floats | Sequence[Floats], continuous: Floats, groups: Integers
) -> tuple[Floats, int]:
    """The residuals of each row of `values` given Z, and the number of parameters spent on each.

    `continuous` is (columns, n) and `groups` numbers the rows' groups from 0 with no gaps. Put the
    outcome first: that row alone guides the search for terms, so the others do not affect one
    another. A row that Z explains in full comes back as zeros.
    """
    return smooth_fit(values, continuous, groups)[:2]


def smooth_fit(
    values: Floats | Sequence[Floats], continuous: Floats, groups: Integers
) -> tuple[Floats, int, Callable[[Floats], Floats]]:
    """As `smooth_residuals`, with a function that gives further rows' residuals on that basis."""
    residuals = np.array(values, float)
    residuals -= residuals.mean(axis=1, keepdims=True)
    spread = np.vecdot(residuals, residuals)
    basis = _Basis(*_few_values_as_groups(continuous, groups), residuals[0])
    spent = basis.remove(basis.start, residuals)
    terms = basis.search(residuals[:1].copy(), spread[0])
    if terms is not basis.start:
        spent = basis.remove(terms, residuals)
    residuals[np.vecdot(residuals, residuals) <= 1e-18 * spread] = 0

    def again(further: Floats) -> Floats:
        basis.remove(terms, left := np.array(further, float))
        return left

    return residuals, spent, again


def _few_values_as_groups(continuous: Floats, groups: Integers) -> tuple[Floats, Integers]:
    """Give each value of a coarse column its own mean, as far as the rows allow."""
    counts = 1 + np.count_nonzero(np.diff(np.sort(continuous)), axis=1)
    left = np.count_nonzero(counts > 1)
    for column in np.argsort(counts, kind="stable"):
        if 1 < counts[column] <= _FEW_VALUES:
            codes = np.unique(continuous[column], return_inverse=True)[1]
            cells, finer = np.unique(groups * _FEW_VALUES + codes, return_inverse=True)
            if 4 * len(cells) <= len(groups):
                groups, left = finer, left - 1
    return continuous[(counts > 1) & (left > 0)], groups


class _Basis:
    """Least squares on terms that all rows share, beside those that each group has to itself."""

    def __init__(self, continuous: Floats, groups: Integers, outcome: Floats) -> None:
        (columns, n), self.groups, self.count = continuous.shape, groups, int(groups.max()) + 1
        views = coordinates_of(continuous, groups, outcome)
        coordinates = views.values if columns else np.zeros((1, n))
        self.stride, degree = len(coordinates), min(round(n ** (1 / 3)) + 2, 16)
        highest = 2 * degree + 2 if columns == 1 else degree + 4
        self.polynomials = Polynomials.of(coordinates, highest, views.raw[views.raw >= columns])
        self.only_chunk = self.polynomials.factors(slice(n)) if n <= _CHUNK else None
        per_group = min(min(n // 4, _MOST_GROUP_PARAMETERS) // self.count - 1, _MOST_GROUP_TERMS)
        own = simplest_terms(columns, self.stride, degree, per_group if self.count > 1 else 0)
        self.own = np.vstack([CONSTANT, own])
        self.whitening = self._whitening()
        self.own_rank = int(self.whitening.any(axis=2).sum())
        self.free = n - self.own_rank
        self.quadratic = quadratic_terms(views.raw, self.stride)
        self.start = self._first_terms(views, degree)

    def _first_terms(self, views: Coordinates, degree: int) -> Integers:
        """Lines, squares and products are fitted exactly, also in a column that is pulled in."""
        columns = len(views.raw)
        most = min(self.free // 4, int(4 * sqrt(len(self.groups))), _MOST_FIRST_TERMS)
        exact = self.quadratic if 2 * len(self.quadratic) <= most else self.quadratic[:columns]
        curves = simplest_terms(columns, self.stride, degree, most)
        degrees = np.where(views.bent, min(degree + 4, most // 2), min(most // 12, 5))
        ridges = map(partial(lone_terms, self.stride), views.ridges, degrees)
        return distinct(exact, curves, *ridges)

    def search(self, residual: Floats, spread: float) -> Integers:
        """The starting terms, and those that forward selection adds for what they left over."""
        terms, most = self.start, min(self.free // 2, _MOST_TERMS)
        for _ in range(_ROUNDS):
            if not 0 < len(terms) < most or np.vdot(residual, residual) <= 1e-18 * spread:
                break
            shortlist, tried = self._shortlist(terms, residual[0])
            offered = distinct(terms, shortlist)
            gram, sizes, _ = self._moments(offered, residual)
            chosen = _select(gram, sizes, len(terms), self.free, 2 * log(tried) + 1)
            found = offered[len(terms) :][chosen[len(terms) :]]
            if not len(found):
                break
            # What is too faint to be picked lies next to what is not, so take that unseen.
            nearby = neighbours(found, self.stride, self.stride * len(self.polynomials.recurrence))
            terms = distinct(terms, found, nearby)[: max(most, len(terms) + len(found))]
            self.remove(terms, residual)
        return terms

    def remove(self, terms: Integers, values: Floats) -> int:
        """Turn `values` into residuals, in place, and count the parameters."""
        gram, sizes, by_group = self._moments(terms, values)
        p = len(terms)
        kept = np.flatnonzero(_select(gram, sizes, p, self.free, np.inf)[:p])
        shared = np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, p:])
        own = self.whitening.mT @ (by_group[..., p:] - by_group[..., kept] @ shared)
        for rows, factors in self._chunks():
            values[:, rows] -= shared.T @ multiply(factors, terms[kept])
            _subtract_by_group(values[:, rows].T, self._own_terms(factors), self.groups[rows], own)
        return self.own_rank + len(kept)

    def _chunks(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self.groups), _CHUNK):
            rows, ready = slice(start, start + _CHUNK), self.only_chunk
            yield rows, self.polynomials.factors(rows) if ready is None else ready

    def _own_terms(self, factors: Floats) -> Floats:
        return multiply(factors, self.own)

    def _whitening(self) -> Floats:
        """For each group, the matrix that makes its own terms orthonormal, or zero if redundant."""
        grams = np.zeros((self.count, len(self.own), len(self.own)))
        for rows, factors in self._chunks():
            own = self._own_terms(factors)
            _add_by_group(own.T.copy(), own, self.groups[rows], grams)
        variances, axes = np.linalg.eigh(grams)
        usable = np.where(variances > _REDUNDANT * variances[:, -1:], variances, np.inf)
        return axes.mT / np.sqrt(usable)[..., None]

    def _moments(self, terms: Integers, values: Floats) -> tuple[Floats, Floats, Floats]:
        """Cross-products less the groups' own terms, the plain squares, and the part taken out."""
        width = len(terms) + len(values)
        gram, by_group = np.zeros((width, width)), np.zeros((self.count, len(self.own), width))
        for rows, factors in self._chunks():
            block = np.vstack([multiply(factors, terms), values[:, rows]]).T.copy()
            gram += block.T @ block
            _add_by_group(block, self._own_terms(factors), self.groups[rows], by_group)
        by_group = self.whitening @ by_group
        taken = by_group.reshape(-1, width)
        return gram - taken.T @ taken, gram.diagonal().copy(), by_group

    def _shortlist(self, terms: Integers, residual: Floats) -> tuple[Integers, int]:
        """The products of a term and a factor that follow the residual best, and how many vied."""
        parents = distinct(CONSTANT, terms[terms[:, 0] == 0], self.quadratic)
        degrees = len(self.polynomials.recurrence) - 1
        overlap, size = np.zeros((2, len(parents), self.stride * degrees))
        for rows, factors in self._chunks():
            block, children = multiply(factors, parents), factors[self.stride :]
            overlap += (block * residual[rows]) @ children.T
            size += block**2 @ (children**2).T
        score = overlap**2 / (size + 1e-6)
        score[0] *= 4  # a lone factor loses most to the terms that are in, so it is underrated
        # Rounded, so that products which are the same function tie and keep their order.
        best = np.argsort(-score.astype(np.float32), axis=None, kind="stable")[:_SHORTLIST]
        parent, child = np.unravel_index(best, score.shape)
        shortlist = parents[parent]
        shortlist[:, 0] = child + self.stride
        return np.sort(shortlist, axis=1), score.size


@vector_kernel
def _add_by_group(block: Floats, own: Floats, groups: Integers, sums: Floats) -> None:
    for i in range(len(block)):
        for term in range(len(own)):
            group, weight = groups[i], own[term, i]
            for j in range(block.shape[1]):
                sums[group, term, j] += weight * block[i, j]


@vector_kernel
def _subtract_by_group(block: Floats, own: Floats, groups: Integers, slopes: Floats) -> None:
    for i in range(len(block)):
        for j in range(block.shape[1]):
            fitted = 0.0
            for term in range(len(own)):
                fitted += own[term, i] * slopes[groups[i], term, j]
            block[i, j] -= fitted


@vector_kernel
def _select(gram: Floats, sizes: Floats, given: int, free: int, bar: float) -> np.ndarray:
    """Forward selection for the last column of `gram`, by a Cholesky factorisation.

    The first `given` terms enter in order unless they are redundant. Then the best one enters if
    its F statistic passes `bar`; once one has, a low bar serves, since more is then likely amiss.
    """
    width = len(gram)
    chosen, factor = np.zeros(width - 1, np.bool_), np.empty((width, width))
    left, overlap = np.empty(width), np.empty(width)
    for j in range(width):
        left[j], overlap[j] = gram[j, j], gram[j, width - 1]
    rank = 0
    for step in range(width - 1):
        pivot, gain = step, 0.0
        if step >= given:
            for j in range(given, width - 1):
                if left[j] > _REDUNDANT * sizes[j] and overlap[j] ** 2 > gain * left[j] * (
                    1 + 1e-6
                ):
                    pivot, gain = j, overlap[j] ** 2 / left[j]
            noise = max(left[-1] - gain, 1e-12 * gram[-1, -1]) / (free - rank - 1)
            if 2 * rank >= free or not gain > bar * noise:
                break
            bar = 4.0
        elif left[step] <= _REDUNDANT * sizes[step]:
            continue
        row, scale = factor[rank], 1 / sqrt(left[pivot])
        for j in range(width):
            row[j] = gram[pivot, j] * scale
        for earlier in range(rank):
            weight = factor[earlier, pivot] * scale
            for j in range(width):
                row[j] -= weight * factor[earlier, j]
        for j in range(width):
            left[j] -= row[j] * row[j]
            overlap[j] -= row[j] * row[width - 1]
        chosen[pivot], rank = True, rank + 1
    return chosen
