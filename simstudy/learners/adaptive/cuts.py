"""Steps: the places along a curve's values where a mean jumps, which no polynomial fits."""

from collections.abc import Sequence
from functools import cache
from math import log

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.adaptive.basis import Basis, Slab
from simstudy.learners.adaptive.evidence import partners
from simstudy.learners.adaptive.variables import (
    Levels,
    Polynomials,
    Shapes,
    Variable,
    numeric_columns,
)
from simstudy.support.compiled import vector_kernel

# Shares of the rows, crowded toward the ends, at which a step's novelty is worked out exactly.
_MARKS = (1 - np.cos(np.pi * np.arange(1, 7) / 13)) / 2
PLACES = 10  # the places along a curve vie like about so many independent ones
_LEAST_NOVELTY = 0.25
_MOST_LEVELS = 6
_MOST_PARTS = 18
_FEWEST_ROWS = 10


def curves_among(variables: Sequence[Variable]) -> dict[int, Polynomials]:
    """Those along which a step may lie, by position."""
    return {
        position: curve
        for position, curve in enumerate(variables)
        if isinstance(curve, Polynomials)
        and curve.outline.role not in ("extra", "inert")
        and (curve.outline.pieces > 2 or curve.outline.role == "steps")
    }


def parts(variables: Sequence[Variable]) -> tuple[Polynomials, ...]:
    """Each numeric column within each level of a small factor, where it may have its own step."""
    curves = [curve for curve in numeric_columns(variables) if curve.outline.pieces > 2]
    found: list[Polynomials] = []
    for factor in variables:
        if isinstance(factor, Levels) and factor.outline.role != "view":
            levels = factor.outline.pieces + 1
            if levels <= _MOST_LEVELS and len(found) + levels * len(curves) <= _MOST_PARTS:
                found += [c.within(factor.codes == code) for code in range(levels) for c in curves]
    return tuple(part for part in found if len(part.order) >= _FEWEST_ROWS)


def step_at(curve: Polynomials, place: int, mixing: bool, toll: float = 0.0) -> Shapes:
    """A jump and a change of slope, after the first `place` rows in the curve's order."""
    distance = _distance(curve, place)
    pieces = np.array([np.sign(distance), np.abs(distance)])
    return Shapes.of(pieces, "extra" if mixing else "inert", toll)


def jump_at(curve: Polynomials, place: int) -> Floats:
    return np.sign(_distance(curve, place))


def _distance(curve: Polynomials, place: int) -> Floats:
    before, after = curve.values[curve.order[place - 1 : place + 1]]
    return np.where(curve.values > -np.inf, curve.values - (before + after) / 2, 0)


def best_steps(
    basis: Basis, curves: Sequence[Polynomials], residuals: Floats
) -> tuple[Floats, Integers]:
    """As (curves, residuals): the share that the best step explains, and its place.

    Each row of `residuals` has length 1, and is judged together with the first.
    """
    by_row, partnering = residuals.T.copy(), partners(residuals)
    found = [
        _scan(curve.values, curve.order, by_row, partnering, novelty)
        for curve, novelty in zip(curves, _novelties(basis, curves), strict=True)
    ]
    shares, places = map(np.array, zip(*found, strict=True))
    return shares, places


def step_in_a_slope(variables: Sequence[Variable], residual: Floats) -> Shapes | None:
    """The likeliest step in another column's effect, which need not show in the mean."""
    columns = numeric_columns(variables)
    if len(columns) < 2:
        return None
    effects = np.zeros((len(columns), 2, len(residual)))
    for column, pieces in zip(columns, effects, strict=True):
        column.write(slice(0, len(residual)), pieces[: len(column.recurrence)])
    products = (effects.reshape(-1, len(residual)) * residual).T.copy()
    products -= products.mean(axis=0)
    products /= np.sqrt((products**2).sum(axis=0)) + 1e-300
    nothing, even = np.zeros((2, products.shape[1])), np.ones(len(residual))
    scans = [_scan(c.values, c.order, products, nothing, even) for c in columns]
    shares, places = map(np.array, zip(*scans, strict=True))
    shares[np.eye(len(columns), dtype=bool).repeat(2, axis=1)] = 0
    shares[[column.outline.pieces <= 2 for column in columns]] = 0
    along, other = np.unravel_index(shares.argmax(), shares.shape)
    toll = round(2 * log(PLACES * len(columns)))
    return step_at(columns[along], places[along, other], True, toll) if shares.any() else None


def _novelties(basis: Basis, curves: Sequence[Polynomials]) -> list[Floats]:
    """For a step at each place, about how much of its square the basis leaves.

    Between two marks the larger of their values is taken, which errs toward finding no step.
    """
    marks = [_marks(len(curve.order)) for curve in curves]
    sides = np.array([c.values[c.order[m]] for c, (m, _) in zip(curves, marks, strict=True)])
    cuts, sizes = sides.sum(axis=1)[..., None] / 2, np.zeros(sides[:, 0].size)

    def steps_at(chunk: Slab) -> Floats:
        values = np.array([curve.values[chunk.rows] for curve in curves])[:, None]
        steps = np.sign(values - cuts).reshape(len(sizes), -1)
        sizes[:] += np.vecdot(steps, steps)
        return steps

    explained = basis.explained(steps_at, len(sizes))
    left = np.zeros((len(curves), 2 * len(_MARKS) + 2))
    left[:, 1:-1] = (sizes - explained).reshape(len(curves), -1) / 4
    between = np.maximum(np.maximum(left[:, 1:], left[:, :-1]), _LEAST_NOVELTY)
    return [row.repeat(widths) for row, (_, widths) in zip(between, marks, strict=True)]


@cache
def _marks(n: int) -> tuple[Integers, Integers]:
    """The ranks on either side of each mark, and how many rows lie between the marks."""
    lower = np.clip(np.ceil(_MARKS * n).astype(np.int64), 1, n // 2)
    marks = np.append(lower, n - lower[::-1])
    return np.stack([marks - 1, marks]), np.diff(marks, prepend=0, append=n)


@vector_kernel
def _scan(
    values: Floats, order: Integers, by_row: Floats, partnering: Floats, novelty: Floats
) -> tuple[Floats, Integers]:
    """The most that a step explains of each column of `by_row` and its partner, and where."""
    width, of_first, of_own = by_row.shape[1], partnering[0], partnering[1]
    sums, shares, places = np.zeros(width), np.zeros(width), np.ones(width, np.int64)
    for place in range(1, len(order)):
        row = by_row[order[place - 1]]
        for j in range(width):
            sums[j] += row[j]
        if values[order[place]] - values[order[place - 1]] > 1e-12:
            weight = 1 / max(novelty[place - 1], novelty[place])
            for j in range(width):
                share = (sums[j] ** 2 + (of_first[j] * sums[0] + of_own[j] * sums[j]) ** 2) * weight
                if share > shares[j]:
                    shares[j], places[j] = share, place
    return shares, places
