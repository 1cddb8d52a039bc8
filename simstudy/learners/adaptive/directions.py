"""Indices: directions across the numeric columns along which a mean curves or jumps."""

from collections.abc import Callable
from functools import partial
from math import sqrt

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.variables import (
    Direction,
    Polynomials,
    Role,
    Shapes,
    standardised_and_tamed,
)
from simstudy.support.compiled import vector_kernel

_INDEX_DEGREE = 16
_MOST_FOR_CURVED_EDGES = 4
_FARTHEST = 5.5  # standard deviations, beyond which a view may have a long tail
_LINK_DEGREE = 7
_CUBE_STEPS = 5
_SMOOTH_STEPS = 5
_EDGE_STEPS = 2
_WIDEST_EDGE = 0.5
_EDGE_ROWS = 3  # for each column: an edge is not narrowed until fewer rows than this lie on it


def whitened(columns: Floats) -> Floats:
    """Uncorrelated combinations of the columns with variance 1; none if they are too many."""
    count, n = columns.shape
    if not 1 < count <= n // 4:
        return np.empty((0, n))
    centred = columns - columns.sum(axis=1, keepdims=True) / n
    centred /= np.sqrt(np.vecdot(centred, centred))[:, None] + 1e-300
    variances, axes = np.linalg.eigh(centred @ centred.T)
    kept = variances > 1e-8
    return (axes[:, kept] * np.sqrt(n / variances[kept])).T @ centred


def fixed_views(white: Floats, space: Floats, columns: Floats) -> tuple[Polynomials, ...]:
    """The distance from Z's centre, and what related columns have in common.

    `space` is the `quadratics` of `white`.
    """
    if len(white) < 2:
        return ()
    squares = (white**2).sum(axis=0)
    weights = space @ squares
    turning = Direction(weights / np.linalg.norm(weights), space) if weights.any() else None
    radius = _view(np.sqrt(squares), direction=turning)
    loadings = columns @ white.T
    loadings /= np.sqrt(np.vecdot(loadings, loadings))[:, None]
    variances, axes = np.linalg.eigh(loadings.T @ loadings)
    common = variances[-1] > 1.4 * (1 + sqrt(len(white) / white.shape[1])) ** 2
    return (radius, _view(axes[:, -1] @ white)) if common else (radius,)


def indices(white: Floats, values: Floats) -> list[Polynomials]:
    """The directions in which centred `values` rise most, bend most (Li 1992) and wave most."""
    if len(white) < 2 or not values.any():
        return []
    slopes = white @ values / len(values)
    curved = values - slopes @ white
    bends, axes = np.linalg.eigh((white * curved) @ white.T)
    waves = axes.T[(-np.abs(bends)).argsort()[:3]]
    for wave in waves:
        _turn_to_a_cube(wave, white, curved)
    along = waves @ white
    wave = waves[np.abs((along * along * along) @ curved).argmax()]
    toll = 2.0 * len(white)
    found = [(slopes, 0.0), (axes[:, np.abs(bends).argmax()], toll), (wave, toll)]
    return [_index(direction, white, toll) for direction, toll in found if direction.any()]


@vector_kernel
def _turn_to_a_cube(direction: Floats, white: Floats, values: Floats) -> None:
    """A few steps toward a direction whose cube follows the values."""
    count, n = white.shape
    for _ in range(_CUBE_STEPS):
        along, slope, square = np.zeros(n), 0.0, 0.0
        for k in range(count):
            for i in range(n):
                along[i] += direction[k] * white[k, i]
        for i in range(n):
            slope += along[i] * values[i]
        for k in range(count):
            total = -slope * direction[k]
            for i in range(n):
                total += along[i] ** 2 * values[i] * white[k, i]
            direction[k], square = total, square + total**2
        for k in range(count):
            direction[k] /= sqrt(square) + 1e-300


def curved_index(space: Floats, values: Floats) -> tuple[Polynomials, ...]:
    """The quadratic that centred `values` follow best, along which a step has a curved edge."""
    slopes = space @ values
    return (_index(slopes, space, 0.0, "steps"),) if slopes.any() else ()


def quadratics(white: Floats) -> Floats:
    """Uncorrelated lines, squares and products; none if the columns are too many."""
    if not 0 < len(white) <= _MOST_FOR_CURVED_EDGES:
        return white[:0]
    return whitened(np.concatenate([white, *(row * white[k:] for k, row in enumerate(white))]))


def along_a_curve(index: Polynomials, basis: Basis, residual: Floats) -> tuple[Polynomials, Shapes]:
    """The index turned to where a curve fits best, and terms that absorb its remaining error."""
    assert index.direction is not None
    weights, white = index.direction
    line = np.append(weights, 0.0)
    line, tangents, _ = _pursued(line, _powers, white, basis, residual, _SMOOTH_STEPS)
    return _index(line[:-1], white, 0.0), Shapes.of(tangents[:-1], "inert")


def along_an_edge(
    index: Polynomials, place: int, basis: Basis, residual: Floats
) -> tuple[Polynomials, Shapes]:
    """The index turned to where a step fits best, and terms for the rows that lie on its edge.

    The edge starts as a wide ramp, which is turned and narrowed by turns while that fits better.
    """
    assert index.direction is not None
    weights, white = index.direction
    cut = weights @ white[:, index.order[place - 1 : place + 1]].mean(axis=1)
    line, width = np.append(weights, -cut), _WIDEST_EDGE
    best, missed = (line, np.empty((0, basis.n))), np.inf
    while True:
        ramp = partial(_ramp, width)
        line, tangents, left = _pursued(line, ramp, white, basis, residual, _EDGE_STEPS)
        along = line[:-1] @ white + line[-1]
        if left < missed:
            best, missed = (line, np.vstack([ramp(along), tangents, tangents[-1] * along])), left
        on_edge = np.count_nonzero(np.abs(along) < width)
        if on_edge <= 2 * _EDGE_ROWS * len(white) or left > 1.2 * missed or width < 1e-5:
            return _index(best[0][:-1], white, 0.0, "steps"), Shapes.of(best[1], "inert")
        width /= 2


def _pursued(
    line: Floats,
    link: Callable[[Floats], Floats],
    white: Floats,
    basis: Basis,
    residual: Floats,
    steps: int,
) -> tuple[Floats, Floats, float]:
    """Gauss-Newton steps for a line, which is a direction and then an offset.

    Returns the best line met, the fit's derivatives with respect to it, and the squares it leaves.
    """
    best: tuple[Floats, Floats, float] = (line, white, np.inf)
    residual = residual / (residual.std() or 1)
    for _ in range(steps + 1):
        line = line / np.linalg.norm(line[:-1])
        along = line[:-1] @ white + line[-1]
        shapes = basis.without(link(along))
        weights = _least_squares(shapes, residual)
        left = float(np.sum((residual - weights @ shapes) ** 2))
        if left >= best[2]:
            line = (line + best[0]) / 2
            continue
        slope = weights @ (link(along + 1e-6) - link(along - 1e-6)) / 2e-6
        across = np.linalg.svd(line[None, :-1])[2][1:]
        settled = len(residual) * (best[2] - left) < left
        best = (line, np.vstack([(across @ white) * slope, slope]), left)
        if settled:  # the last step gained less than one row's noise
            break
        move = _least_squares(np.vstack([basis.without(best[1]), shapes]), residual)
        line = line + np.append(move[: len(across)] @ across, move[len(across)] * bool(line[-1]))
    return best


def _powers(along: Floats) -> Floats:
    return np.cumprod(np.tile(np.tanh(along / 3), (_LINK_DEGREE, 1)), axis=0)


def _ramp(width: float, along: Floats) -> Floats:
    return np.tanh(along / width)[None]


def _least_squares(terms: Floats, values: Floats) -> np.ndarray:
    """Slightly shrunk, so that rounding error in terms that are nearly alike is not magnified."""
    gram = terms @ terms.T
    gram[np.diag_indices_from(gram)] += 1e-7 * gram.diagonal() + 1e-12
    return np.linalg.solve(gram, terms @ values)


def _index(weights: Floats, space: Floats, toll: float, role: Role = "view") -> Polynomials:
    weights = weights / sqrt(weights @ weights)
    return _view(weights @ space, role, toll, Direction(weights, space))


def _view(
    values: Floats, role: Role = "view", toll: float = 0.0, direction: Direction | None = None
) -> Polynomials:
    if np.abs(values).max() > _FARTHEST:
        plain, tamed = standardised_and_tamed(values, np.unique(values))
        values = plain if tamed is None else tamed
    return Polynomials.of(values, role, highest=_INDEX_DEGREE, toll=toll, direction=direction)
