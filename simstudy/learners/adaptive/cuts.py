"""Steps: the places along a curve's values where a mean jumps, which no polynomial fits."""

from collections.abc import Sequence
from functools import cache
from math import log

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.adaptive.basis import Basis, Slab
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
_STRETCH = 2000  # rows, which stay in the processor's cache while each variable is scanned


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
    values, order = curve.values, curve.order
    distance = values - (values[order[place - 1]] + values[order[place]]) / 2
    return distance if len(order) == len(values) else np.where(values > -np.inf, distance, 0)


def best_steps(
    basis: Basis, curves: Sequence[Polynomials], residuals: Floats, partnering: Floats
) -> tuple[Floats, Integers]:
    """As (curves, residuals): the share that the best step explains, and its place.

    Each row of `residuals` has length 1, and is judged together with the partner that
    `partnering` gives it.
    """
    return _scans(curves, residuals, partnering, _novelties(basis, curves))


def step_in_a_slope(variables: Sequence[Variable], residual: Floats) -> Shapes | None:
    """The likeliest step in another column's effect, which need not show in the mean."""
    columns = numeric_columns(variables)
    if len(columns) < 2:
        return None
    effects = np.zeros((len(columns), 2, len(residual)))
    for column, pieces in zip(columns, effects, strict=True):
        column.write(slice(0, len(residual)), pieces[: len(column.recurrence)])
    products = effects.reshape(-1, len(residual)) * residual
    products -= products.sum(axis=1, keepdims=True) / len(residual)
    products /= np.sqrt(np.vecdot(products, products))[:, None] + 1e-300
    nothing, even = np.zeros((2, len(products))), np.ones((len(columns), 2 * len(_MARKS) + 2))
    shares, places = _scans(columns, products, nothing, even)
    for k, column in enumerate(columns):
        shares[k, slice(2 * k, 2 * k + 2) if column.outline.pieces > 2 else slice(None)] = 0
    along, other = divmod(int(shares.argmax()), len(products))
    if not shares[along, other]:
        return None
    toll = round(2 * log(PLACES * len(columns)))
    return step_at(columns[along], places[along, other], True, toll)


def _scans(
    curves: Sequence[Polynomials], rows: Floats, partnering: Floats, novelties: Floats
) -> tuple[Floats, Integers]:
    by_row, shape = rows.T.copy(), (len(curves), len(rows))
    shares, places = np.zeros(shape), np.ones(shape, np.int64)
    for curve, *own in zip(curves, novelties, shares, places, strict=True):
        _scan(curve.values, curve.order, by_row, partnering, _marks(len(curve.order)), *own)
    return shares, places


def _novelties(basis: Basis, curves: Sequence[Polynomials]) -> Floats:
    """As (curves, marks): how much of a step's square the basis leaves. At the ends it is 0."""
    left = np.zeros((len(curves), 2 * len(_MARKS) + 2))
    if basis.axes is not None:
        by_row, totals = basis.axes.T.copy(), basis.axes.sum(axis=1)
        for curve, own in zip(curves, left, strict=True):
            _fill_novelties(
                curve.values, curve.order, _marks(len(curve.order)), by_row, totals, own
            )
        return left
    cuts = np.array([_cuts(c.values, c.order, _marks(len(c.order))) for c in curves])
    sizes = np.zeros(cuts.size)

    def steps_at(chunk: Slab) -> Floats:
        return _steps(np.array([curve.values[chunk.rows] for curve in curves]), cuts, sizes)

    explained = basis.explained(steps_at, len(sizes))
    left[:, 1:-1] = (sizes - explained).reshape(cuts.shape) / 4
    return left


@cache
def _marks(n: int) -> Integers:
    """The number of rows below each mark, with one more mark at either end."""
    lower = np.clip(np.ceil(_MARKS * n).astype(np.int64), 1, n // 2)
    return np.array([0, *lower, *(n - lower[::-1]), n])


@vector_kernel
def _cuts(values: Floats, order: Integers, marks: Integers) -> Floats:
    """The values at the inner marks."""
    cuts = np.empty(len(marks) - 2)
    for k in range(len(cuts)):
        cuts[k] = (values[order[marks[k + 1] - 1]] + values[order[marks[k + 1]]]) / 2
    return cuts


@vector_kernel
def _fill_novelties(
    values: Floats, order: Integers, marks: Integers, by_row: Floats, totals: Floats, left: Floats
) -> None:
    """Where a basis's axes are at hand `by_row`, sums along the curve spare forming the steps."""
    cuts, (n, rank) = _cuts(values, order, marks), by_row.shape
    sums = np.empty((len(order) + 1, rank))  # over so many of the highest rows
    sums[0] = 0
    for count in range(len(order)):
        row, before, after = by_row[order[-1 - count]], sums[count], sums[count + 1]
        for j in range(rank):
            after[j] = before[j] + row[j]
    for k, cut in enumerate(cuts):
        low = high = marks[k + 1]  # the rows between these lie on the cut
        while low and values[order[low - 1]] >= cut:
            low -= 1
        while high < len(order) and values[order[high]] <= cut:
            high += 1
        square = float(n - (high - low))
        for j in range(rank):
            square -= (sums[len(order) - low, j] + sums[len(order) - high, j] - totals[j]) ** 2
        left[k + 1] = square / 4


@vector_kernel
def _steps(values: Floats, cuts: Floats, sizes: Floats) -> Floats:
    """The side of each of its `cuts` that a row of `values` lies on. Squares add to `sizes`."""
    steps = np.empty((len(sizes), values.shape[1]))
    for k in range(len(steps)):
        curve, mark = divmod(k, cuts.shape[1])
        points, cut, size = values[curve], cuts[curve, mark], 0.0
        for i in range(len(points)):
            steps[k, i] = side = (1.0 if points[i] > cut else 0.0) - (points[i] < cut)
            size += side * side
        sizes[k] += size
    return steps


@vector_kernel
def _scan(
    values: Floats,
    order: Integers,
    by_row: Floats,
    partnering: Floats,
    marks: Integers,
    novelties: Floats,
    shares: Floats,
    places: Integers,
) -> None:
    """Note the most that a step explains of each column of `by_row` and its partner, and where.

    Between two marks the larger of their novelties is taken, which errs toward finding no step.
    """
    weights = np.empty(len(order))
    for k in range(len(marks) - 1):
        weight = 1 / max(novelties[k], novelties[k + 1], _LEAST_NOVELTY)
        for i in range(marks[k], marks[k + 1]):
            weights[i] = weight
    for k in range(len(order) - 1):
        apart = values[order[k + 1]] - values[order[k]] > 1e-12
        weights[k] = apart * min(weights[k], weights[k + 1])
    totals = np.zeros(len(shares))
    for start in range(0, len(order) - 1, _STRETCH):
        before = totals[0]
        for j in range(len(shares)):
            first, total, best = before, totals[j], shares[j]
            of_first, of_own = partnering[0, j], partnering[1, j]
            for k in range(start, min(start + _STRETCH, len(order) - 1)):
                first, total = first + by_row[order[k], 0], total + by_row[order[k], j]
                share = (total**2 + (of_first * first + of_own * total) ** 2) * weights[k]
                if share > best:
                    best, places[j] = share, k + 1
            totals[j], shares[j] = total, best
