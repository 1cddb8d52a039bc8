"""The functions of Z that `smooth` regresses on: products of orthonormal polynomials.

A factor is one polynomial of one coordinate, numbered `degree * coordinates + coordinate`, so
that factor 0 is the constant. A term is a row of `FACTORS` factor numbers, to be multiplied.
"""

from dataclasses import dataclass
from functools import cache
from math import sqrt

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.support.compiled import vector_kernel

FACTORS = 4
CONSTANT = np.zeros((1, FACTORS), np.int64)
_CROWDED = (1 - np.cos(np.linspace(0, np.pi, 1000))) / 2
_LONG_TAIL_DEGREE = 3
_MOST_QUADRATIC_TERMS = 120


@dataclass(frozen=True)
class Polynomials:
    """Each coordinate's three-term recurrence. One with v values is zero from degree v on."""

    coordinates: Floats
    recurrence: Floats

    @classmethod
    def of(cls, coordinates: Floats, degree: int, long_tailed: Integers) -> "Polynomials":
        """Learnt from order statistics that crowd toward both ends, where polynomials are wild."""
        last = coordinates.shape[1] - 1
        picks = np.unique((last * _CROWDED).round().astype(int))
        weights = np.diff(picks, prepend=-1) + np.diff(picks, append=last + 1)
        recurrence = np.zeros((degree + 1, len(coordinates), 2))
        points = np.sort(coordinates).take(picks, axis=1)
        _run_recurrence(points, recurrence, weights / weights.sum())
        recurrence[_LONG_TAIL_DEGREE + 1 :, long_tailed] = 0
        return cls(coordinates, recurrence)

    def factors(self, rows: slice) -> Floats:
        table = _run_recurrence(self.coordinates[:, rows].copy(), self.recurrence, np.empty(0))
        return table.reshape(-1, table.shape[2])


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


def quadratic_terms(positions: Integers, stride: int) -> Integers:
    """The lines in these coordinates, then their squares and products if those are not too many."""
    columns = len(positions)
    terms = simplest_terms(columns, stride, 4, max(columns, _MOST_QUADRATIC_TERMS))
    degrees, coordinates = np.divmod(terms[(terms // stride).sum(axis=1) <= 2], stride)
    return np.sort(np.where(degrees > 0, degrees * stride + positions[coordinates], 0), axis=1)


def lone_terms(stride: int, coordinate: int, degree: int) -> Integers:
    terms = np.zeros((degree, FACTORS), np.int64)
    terms[:, -1] = np.arange(1, degree + 1) * stride + coordinate
    return terms


def neighbours(terms: Integers, stride: int, factors: int) -> Integers:
    """The terms in which one factor is a few degrees higher or lower, nearest first."""
    found = []
    for step in (-1, 1, -2, 2, -3, 3, 4):
        # Only a lone factor moves far: products have too many neighbours.
        near = terms if abs(step) == 1 else terms[terms[:, -2] == 0]
        for place in range(FACTORS):
            moved = near[near[:, place] > 0]
            moved[:, place] += step * stride
            found.append(moved[(moved[:, place] >= stride) & (moved[:, place] < factors)])
    return np.sort(np.vstack(found), axis=1)


def distinct(*terms: Integers) -> Integers:
    stacked = np.vstack(terms)
    keys = stacked @ (2**15) ** np.arange(FACTORS)
    return stacked[np.sort(np.unique(keys, return_index=True)[1])]


@vector_kernel
def multiply(factors: Floats, terms: Integers) -> Floats:
    products = np.empty((len(terms), factors.shape[1]))
    for j in range(len(terms)):
        a, b, c, d = terms[j, 0], terms[j, 1], terms[j, 2], terms[j, 3]
        for i in range(factors.shape[1]):
            products[j, i] = factors[a, i] * factors[b, i] * factors[c, i] * factors[d, i]
    return products


@vector_kernel
def _run_recurrence(points: Floats, recurrence: Floats, weights: Floats) -> Floats:
    """Every polynomial at the points; given weights, Stieltjes' procedure finds them too."""
    coordinates, n = points.shape
    table = np.empty((len(recurrence), coordinates, n))
    for c in range(coordinates):
        for i in range(n):
            table[0, c, i] = 1.0
        for k in range(len(recurrence) - 1):
            x, before, now, after = points[c], table[max(k - 1, 0), c], table[k, c], table[k + 1, c]
            centre, norm, square = recurrence[k, c, 0], recurrence[k, c, 1], 0.0
            if len(weights):
                for i in range(n):
                    centre += x[i] * now[i] * now[i] * weights[i]
                for i in range(n):
                    square += ((x[i] - centre) * now[i] - norm * before[i]) ** 2 * weights[i]
                recurrence[k, c, 0] = centre
                recurrence[k + 1, c, 1] = sqrt(square) if square > 1e-10 else 0.0
            scale = 1 / recurrence[k + 1, c, 1] if recurrence[k + 1, c, 1] else 0.0
            for i in range(n):
                after[i] = ((x[i] - centre) * now[i] - norm * before[i]) * scale
    return table
