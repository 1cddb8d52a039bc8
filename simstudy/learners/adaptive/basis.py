"""Least squares on terms that all rows share, beside terms that each group has to itself.

Rows are taken in chunks and only cross-products are kept, so the terms are never held whole and
any number of groups costs time in proportion to the rows.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.adaptive.elimination import whitening
from simstudy.learners.adaptive.variables import Terms, Variable, evaluate
from simstudy.support.compiled import vector_kernel

_CHUNK = 2000
_MOST_KEPT = 250_000  # values of terms; beyond this they are worked out afresh in each pass


class Slab(NamedTuple):
    """Some rows, their groups, and the basis's terms there."""

    rows: slice
    groups: Integers
    own: Floats
    shared: Floats


class CrossProducts(NamedTuple):
    """Of terms less the basis, as (groups, terms, ...). `sizes` are the terms' plain squares."""

    gram: Floats
    cross: Floats
    sizes: Floats


class Basis:
    """`groups` numbers the rows' groups from 0 with no gaps, and `own` starts with the constant."""

    def __init__(
        self, variables: tuple[Variable, ...], groups: Integers, own: Terms, shared: Terms
    ) -> None:
        self.variables, self.groups, self.own, self.shared = variables, groups, own, shared
        self.n, self.count = len(groups), int(groups.max()) + 1
        self._kept: list[Slab] = []
        if self.n * (len(own) + len(shared)) <= _MOST_KEPT:
            self._kept = list(self._chunks())
        own_gram = np.zeros((self.count, len(own), len(own)))
        overlap = np.zeros((self.count, len(own), len(shared)))
        gram = np.zeros((len(shared), len(shared)))
        for chunk in self._chunks():
            _add_by_group(chunk.groups, chunk.own, chunk.own, own_gram)
            _add_by_group(chunk.groups, chunk.own, chunk.shared, overlap)
            gram += chunk.shared @ chunk.shared.T
        self._own_whitening = whitening(own_gram, _diagonals(own_gram))
        self._overlap = _stacked(self._own_whitening @ overlap)
        left = gram - self._overlap.T @ self._overlap
        matrix = whitening(left[None], _diagonals(gram[None]))[0]
        self._whitening = matrix[matrix.diagonal() > 0]
        self.rank = int(np.count_nonzero(_diagonals(self._own_whitening))) + len(self._whitening)

    @property
    def products(self) -> int:
        """The number of shared terms, apart from those of a single factor or step."""
        return sum(len(t) > 1 or self.variables[t[0][0]].outline.curve for t in self.shared)

    def with_terms(self, variables: tuple[Variable, ...], terms: Terms, by_group: bool) -> "Basis":
        own, shared = (terms, ()) if by_group else ((), terms)
        return Basis(variables, self.groups, self.own + own, self.shared + shared)

    def without(self, values: Floats) -> Floats:
        """The residuals of each row of `values`."""
        if (axes := self.axes) is not None:
            return values - (values @ axes.T) @ axes
        own, shared = self._parts(lambda chunk: values[:, chunk.rows], len(values))
        slopes = self._whitening.T @ shared
        own_slopes = self._own_slopes(own - self._overlap @ slopes)
        residuals = np.empty(values.shape)
        for chunk in self._chunks():
            fitted = slopes.T @ chunk.shared + _by_group(chunk.groups, chunk.own, own_slopes)
            np.subtract(values[:, chunk.rows], fitted, out=residuals[:, chunk.rows])
        return residuals

    @cached_property
    def leverage(self) -> Floats:
        """The weight of each row in its own fitted value."""
        if (axes := self.axes) is not None:
            return np.minimum(_column_squares(axes), 1)
        leverage = np.empty(self.n)
        for chunk in self._chunks():
            own = _by_group(chunk.groups, chunk.own, self._own_whitening.mT.copy())
            shared = self._orthonormal(chunk)
            leverage[chunk.rows] = _column_squares(own) + _column_squares(shared)
        return np.minimum(leverage, 1)

    def terms(self) -> Floats:
        """All terms at once, as (terms, n). A group's own are 0 in the other groups."""
        values = evaluate(self.variables, self.own + self.shared, slice(0, self.n))
        members = self.groups == np.arange(self.count)[:, None, None]
        own = (members * values[: len(self.own)]).reshape(-1, self.n)
        return np.vstack([own, values[len(self.own) :]])

    def explained(self, values_at: Callable[[Slab], Floats], count: int) -> Floats:
        """The sum of squares that the basis explains of each of `count` variables."""
        coordinates = self._coordinates(values_at, count).T
        return np.vecdot(coordinates, coordinates)

    def held_by(self, codes: Integers) -> float:
        """How many of the shared terms a mean for each code would replace."""
        sums = np.zeros((codes.max() + 1, 1, len(self._whitening)))
        for chunk in self._chunks():
            ones = np.ones((1, len(chunk.groups)))
            _add_by_group(codes[chunk.rows], ones, self._orthonormal(chunk), sums)
        return float((sums[:, 0] ** 2).sum(axis=1) @ (1 / np.bincount(codes)))

    def as_shared(
        self,
        variables: tuple[Variable, ...],
        terms: Terms,
        residuals: Floats,
        blocks: tuple[slice, ...],
    ) -> CrossProducts:
        """What these terms would add if all rows shared them. `gram` is 0 outside the `blocks`."""
        gram, cross = np.zeros((len(terms), len(terms))), np.zeros((len(terms), len(residuals)))

        def values_at(chunk: Slab) -> Floats:
            values = evaluate(variables, terms, chunk.rows)
            for block in blocks:
                gram[block, block] += values[block] @ values[block].T
            cross[:] += values @ residuals[:, chunk.rows].T
            return values

        taken, sizes = self._coordinates(values_at, len(terms)).T, _diagonals(gram[None])
        for block in blocks:
            gram[block, block] -= taken[block] @ taken[block].T
        return CrossProducts(gram[None], cross[None], sizes)

    def as_own(
        self, variables: tuple[Variable, ...], terms: Terms, residuals: Floats
    ) -> CrossProducts:
        """What these terms would add to each group's own.

        The shared terms cannot be taken out group by group. Made orthonormal, they follow the
        residuals in `cross`, which tells how much of the new terms is in the basis already.
        """
        ends = np.cumsum([len(self.own), len(terms), len(residuals), len(self._whitening)])
        sums = np.zeros((self.count, len(terms), ends[-1]))
        for chunk in self._chunks():
            values = evaluate(variables, terms, chunk.rows)
            others = [chunk.own, values, residuals[:, chunk.rows], self._orthonormal(chunk)]
            _add_by_group(chunk.groups, values, np.vstack(others), sums)
        taken = sums[..., : ends[0]] @ self._own_whitening.mT
        gram, cross = sums[..., ends[0] : ends[1]], sums[..., ends[1] :]
        return CrossProducts(gram - taken @ taken.mT, cross.copy(), _diagonals(gram))

    @cached_property
    def axes(self) -> Floats | None:
        """The terms made orthonormal, for a table so small that fewer calls are what saves time."""
        if len(self._kept) != 1 or self.count > 1:
            return None
        return np.concatenate(
            [self._own_whitening[0].dot(self._kept[0].own), self._orthonormal(*self._kept)]
        )

    def _coordinates(self, values_at: Callable[[Slab], Floats], count: int) -> Floats:
        """Of `count` variables along the orthonormal terms, as (terms, variables)."""
        if (axes := self.axes) is not None:
            return axes @ values_at(*self._kept).T
        return np.vstack(self._parts(values_at, count))

    def _parts(self, values_at: Callable[[Slab], Floats], count: int) -> tuple[Floats, Floats]:
        """The coordinates along the groups' own terms, and along the shared."""
        own = np.zeros((self.count, len(self.own), count))
        shared = np.zeros((len(self.shared), count))
        for chunk in self._chunks():
            values = values_at(chunk)
            _add_by_group(chunk.groups, chunk.own, values, own)
            shared += chunk.shared @ values.T
        own = _stacked(self._own_whitening @ own)
        return own, self._whitening @ (shared - self._overlap.T @ own)

    def _own_slopes(self, coordinates: Floats) -> Floats:
        by_group = coordinates.reshape(self.count, len(self.own), coordinates.shape[1])
        return self._own_whitening.mT @ by_group

    @cached_property
    def _own_part_of_shared(self) -> Floats:
        return self._own_slopes(self._overlap)

    def _orthonormal(self, chunk: Slab) -> Floats:
        own_part = _by_group(chunk.groups, chunk.own, self._own_part_of_shared)
        return self._whitening @ (chunk.shared - own_part)

    def _chunks(self) -> Iterable[Slab]:
        return self._kept or map(self._chunk, range(0, self.n, _CHUNK))

    def _chunk(self, start: int) -> Slab:
        rows = slice(start, min(start + _CHUNK, self.n))
        values = evaluate(self.variables, self.own + self.shared, rows)
        return Slab(rows, self.groups[rows], values[: len(self.own)], values[len(self.own) :])


def _diagonals(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=1, axis2=2).copy()


def _column_squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->j", matrix, matrix)


def _stacked(by_group: Floats) -> Floats:
    return by_group.reshape(by_group.shape[0] * by_group.shape[1], by_group.shape[2])


def _add_by_group(groups: Integers, terms: Floats, values: Floats, sums: Floats) -> None:
    """Add the products of each term and each variable to `sums`, as (groups, terms, variables)."""
    if len(sums) == 1:
        sums[0] += terms @ values.T
    else:
        _scatter(groups, terms, values.T.copy(), sums)


def _by_group(groups: Integers, terms: Floats, slopes: Floats) -> Floats:
    """Fitted values, as (variables, rows), from slopes that are (groups, terms, variables)."""
    # For a single term `@` does without BLAS, and is several times as slow as `dot`.
    return slopes[0].T.dot(terms) if len(slopes) == 1 else _gather(groups, terms, slopes).T


@vector_kernel
def _scatter(groups: Integers, terms: Floats, by_row: Floats, sums: Floats) -> None:
    for i in range(len(groups)):
        row = by_row[i]
        for term in range(len(terms)):
            weight, total = terms[term, i], sums[groups[i], term]
            for j in range(len(row)):
                total[j] += weight * row[j]


@vector_kernel
def _gather(groups: Integers, terms: Floats, slopes: Floats) -> Floats:
    fitted = np.zeros((len(groups), slopes.shape[2]))
    for i in range(len(groups)):
        row = fitted[i]
        for term in range(len(terms)):
            weight, slope = terms[term, i], slopes[groups[i], term]
            for j in range(len(row)):
                row[j] += weight * slope[j]
    return fitted
