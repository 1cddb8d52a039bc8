"""The variables that the regression works with, and the terms that are made of them.

A variable is a short list of functions of Z, its pieces. A term is a product of pieces of
different variables, written as pairs of (variable, piece). The empty term is the constant.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from math import sqrt
from typing import Literal, NamedTuple

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.support.compiled import vector_kernel

Term = tuple[tuple[int, int], ...]
Terms = tuple[Term, ...]
Role = Literal[
    "column",  # of Z, which enters every kind of ladder
    "grouping",  # a factor whose means the groups hold, so that only its products are new
    "extra",  # a plain step, or a long-tailed column as it stands, which enters short products
    "aside",  # one of many columns, which enters no products
    "view",  # an index or another view of Z, which stands alone
    "steps",  # a view that is searched only for steps
    "inert",  # offers nothing beyond the terms that it came with
]

_LONG_TAIL = 8.001  # median absolute deviations (5.4 normal SDs), clear of whole numbers
_HIGHEST_DEGREE = 60


class VariableOutline(NamedTuple):
    """What decides which terms a variable offers.

    The pieces of a `curve` have degrees 1, 2, ..., and all other pieces have degree 1. `toll` is
    the evidence that chance supplies because the variable was itself fitted to the data.
    """

    pieces: int
    curve: bool
    role: Role
    toll: float = 0.0


class Direction(NamedTuple):
    """An index is `weights @ space`, where the rows of `space` are uncorrelated functions of Z."""

    weights: Floats
    space: Floats


@dataclass(frozen=True, eq=False)
class Polynomials:
    """The orthonormal polynomials of `values`, which `order` sorts. An index has a `direction`."""

    outline: VariableOutline
    values: Floats
    order: Integers
    recurrence: Floats
    direction: Direction | None = None

    @classmethod
    def of(
        cls,
        values: Floats,
        role: Role,
        *,
        highest: int = _HIGHEST_DEGREE,
        toll: float = 0.0,
        direction: Direction | None = None,
    ) -> "Polynomials":
        n, order = len(values), values.argsort()
        picks, weights = _crowded_picks(n)
        degree = max(min(highest, n // 5, round(4 * n ** (1 / 3))), 2)
        recurrence = _recurrence(values[order[picks]], weights, degree)
        return cls(
            VariableOutline(len(recurrence), True, role, toll), values, order, recurrence, direction
        )

    def within(self, rows: np.ndarray) -> "Polynomials":
        """The values in these rows alone, to look for steps. The other rows lie below them all."""
        values = np.where(rows, self.values, -np.inf)
        order = self.order[rows[self.order]]
        return Polynomials(VariableOutline(0, True, "steps"), values, order, self.recurrence[:0])

    def write(self, rows: slice, pieces: Floats) -> None:
        _write_polynomials(self.values[rows], self.recurrence, pieces)


@dataclass(frozen=True, eq=False)
class Levels:
    """An indicator for each level of a factor. Terms leave out the last, which the rest imply."""

    outline: VariableOutline
    codes: Integers

    @classmethod
    def of(cls, codes: Integers, role: Role) -> "Levels":
        return cls(VariableOutline(int(codes.max()), False, role), codes)

    def write(self, rows: slice, pieces: Floats) -> None:
        pieces[:] = self.codes[rows] == np.arange(len(pieces))[:, None]


@dataclass(frozen=True, eq=False)
class Shapes:
    """Any few functions of Z, by their values."""

    outline: VariableOutline
    values: Floats

    @classmethod
    def of(cls, values: Floats, role: Role, toll: float = 0.0) -> "Shapes":
        return cls(VariableOutline(len(values), False, role, toll), values)

    def write(self, rows: slice, pieces: Floats) -> None:
        pieces[:] = self.values[: len(pieces), rows]


Variable = Polynomials | Levels | Shapes


def numeric_columns(variables: Sequence[Variable]) -> list[Polynomials]:
    """Those of Z's own numeric columns that may enter products."""
    return [v for v in variables if isinstance(v, Polynomials) and v.outline.role == "column"]


def relabelled(codes: Integers, values: Floats) -> Integers:
    """Levels in an order of the data's own, since it decides which of two like terms is kept."""
    scatter = np.bincount(codes, (values - values.mean()) ** 2)
    return np.argsort(np.lexsort((scatter, np.bincount(codes))))[codes]


def lone_terms(position: int, variable: Variable) -> Terms:
    return tuple(((position, piece),) for piece in range(variable.outline.pieces))


def evaluate(variables: Sequence[Variable], terms: Terms, rows: slice) -> Floats:
    """The terms at these rows, as (terms, rows)."""
    spans, factors = _table_layout(terms)
    table = np.empty((spans[-1][2] if spans else 1, rows.stop - rows.start))
    table[0] = 1
    for position, start, stop in spans:
        variables[position].write(rows, table[start:stop])
    return _products(table, factors)


@lru_cache(maxsize=512)
def _table_layout(terms: Terms) -> tuple[list[tuple[int, int, int]], Integers]:
    """Which rows of a table hold each variable's pieces, and which rows each term multiplies."""
    needed = dict(sorted({pair for term in terms for pair in term}))
    spans, starts, stop = [], {}, 1
    for position, last in needed.items():
        starts[position], stop = stop, stop + last + 1
        spans.append((position, starts[position], stop))
    factors = np.zeros((len(terms), max([2, *map(len, terms)])), np.int64)
    for row, term in zip(factors, terms, strict=True):
        row[: len(term)] = [starts[position] + piece for position, piece in term]
    return spans, factors


def standardised_and_tamed(values: Floats, distinct: Floats) -> tuple[Floats, Floats | None]:
    """The values without their units, and with any long tail pulled in, which polynomials need.

    `distinct` has each of them once, in order.
    """
    middle = _middle(distinct)
    scale = _middle(np.sort(np.abs(distinct - middle))) or 1.0
    plain, distinct = (values - middle) / scale, (distinct - middle) / scale
    if max(-distinct[0], distinct[-1]) <= _LONG_TAIL:
        return plain, None
    skipped = len(distinct) // 40
    below, above = -distinct[skipped], distinct[-1 - skipped]
    centre, width = 0.0, 3.0
    if max(below, above) > 2.001 * min(below, above):
        # A logarithm measured from here makes the two tails equally long.
        centre = below * above / (below - above)
        width = (abs(centre) - min(below, above)) / 2
    tamed = np.arcsinh((plain - centre) / width) - np.arcsinh(-centre / width)
    return plain, tamed / np.sqrt(1 + (tamed / 8) ** 2)


def _middle(ordered: Floats) -> float:
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


@cache
def _crowded_picks(n: int) -> tuple[Integers, Floats]:
    """Ranks that crowd toward both ends, where polynomials are wild, and their shares of rows."""
    lower = ((n - 1) * (1 - np.cos(np.linspace(0, np.pi / 2, 500))) / 2).round().astype(np.int64)
    picks = np.union1d(lower, n - 1 - lower)
    weights = np.diff(picks, prepend=-1) + np.diff(picks, append=n)
    return picks, weights / weights.sum()


@vector_kernel
def _raised(distance: float, now: float, before: float) -> float:
    """One step of the recurrence. At a lone point the values die out, and rounding would grow."""
    return distance * now - before if abs(now) + abs(before) > 1e-5 else 0.0


@vector_kernel
def _recurrence(points: Floats, weights: Floats, degree: int) -> Floats:
    """Stieltjes' procedure: the centre and the norm of each step up in degree."""
    distinct = 1
    for i in range(1, len(points)):
        distinct += points[i] != points[i - 1]
    steps = np.zeros((min(degree, distinct - 1), 2))
    before, now, norm = np.zeros(len(points)), np.ones(len(points)), 0.0
    for k in range(len(steps)):
        centre = square = 0.0
        for i in range(len(points)):
            centre += weights[i] * points[i] * now[i] * now[i]
        for i in range(len(points)):
            before[i] = _raised(points[i] - centre, now[i], norm * before[i])
            square += weights[i] * before[i] * before[i]
        if square < 1e-12:
            return steps[:k]
        norm = sqrt(square)
        scale = 1 / norm
        for i in range(len(points)):
            before[i] *= scale
        steps[k, 0], steps[k, 1] = centre, norm
        before, now = now, before
    return steps


@vector_kernel
def _write_polynomials(points: Floats, steps: Floats, pieces: Floats) -> None:
    before, now, norm = np.zeros(len(points)), np.ones(len(points)), 0.0
    for k in range(len(pieces)):
        after, centre, scale = pieces[k], steps[k, 0], 1 / steps[k, 1]
        for i in range(len(points)):
            after[i] = _raised(points[i] - centre, now[i], norm * before[i]) * scale
        before, now, norm = now, after, steps[k, 1]


@vector_kernel
def _products(table: Floats, factors: Integers) -> Floats:
    products = np.empty((len(factors), table.shape[1]))
    for term in range(len(factors)):
        product, first, second = products[term], table[factors[term, 0]], table[factors[term, 1]]
        for i in range(len(product)):
            product[i] = first[i] * second[i]
        for row in factors[term, 2:]:
            if row:
                factor = table[row]
                for i in range(len(product)):
                    product[i] *= factor[i]
    return products
