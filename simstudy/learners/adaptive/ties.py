"""Patterns that only repeated values reveal, since they are far too fine for a curve or a step."""

from math import sqrt

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.evidence import leanings
from simstudy.learners.adaptive.noise import is_sparse
from simstudy.learners.adaptive.variables import Shapes

_MOST_VALUES = 0.8  # for each row
_BOTH_LEAN, _PAIR_LEANS = 0.3, 2.5  # standard errors
_ROWS_AGREE, _ROWS_PLAINLY_AGREE = 1.5, 2.8
_HARMONICS = np.arange(1, 6)[:, None]


def cells(columns: Floats) -> Integers | None:
    """A code for each distinct row of these columns, if enough rows share theirs."""
    codes = np.zeros(columns.shape[1], np.int64)
    for column in columns:
        distinct = np.unique(column)
        if len(distinct) > _MOST_VALUES * len(codes):
            return None
        crossed = codes * len(distinct) + distinct.searchsorted(column)
        codes = np.unique(crossed, return_inverse=True)[1] if codes.any() else crossed
    return codes if codes.max() < _MOST_VALUES * len(codes) else None


def share_a_pattern(codes: Integers, basis: Basis, y: Floats, x: Floats) -> np.ndarray:
    """Which signals' residuals have a mean for each value, as the outcome's do."""
    counts, shared = np.bincount(codes), np.zeros(len(x), bool)
    rank, free = len(counts) - 1 - basis.held_by(codes), basis.n - basis.rank
    if not (1 < rank < free and y.any()):
        return shared
    y = y / np.linalg.norm(y)
    a = np.bincount(codes, y) / np.sqrt(counts)
    for signal in np.flatnonzero(x.any(axis=1)):
        unit = x[signal] / np.linalg.norm(x[signal])
        b = np.bincount(codes, unit) / np.sqrt(counts)
        sums = np.array([[a @ a, b @ b, a @ b]])
        *alone, together = leanings(np.array([rank]), sums, y @ unit, -1, free)
        lean = (sum(alone) + sqrt(2) * abs(together)) / 2
        shared[signal] = min(alone) > _BOTH_LEAN and lean > _PAIR_LEANS
        if is_sparse(pair := np.array([y, unit])).any():
            drawn_in = basis.without(np.sign(pair) * np.sqrt(np.abs(pair)))
            needed = _ROWS_AGREE if shared[signal] else _ROWS_PLAINLY_AGREE
            shared[signal] = _across_rows(codes, *drawn_in) > needed
    return shared


def _across_rows(codes: Integers, y: Floats, x: Floats) -> float:
    """In standard errors: how far each row's signal goes with the outcomes of others of its value.

    A rare event's own products do not enter, so where it happens to fall cannot mislead.
    """
    counts = np.bincount(codes)
    sum_x, sum_y, own = (np.bincount(codes, values) for values in (x, y, x * y))
    products = (sum_x * sum_y - own) / counts
    return float(abs(products.sum()) / (np.linalg.norm(products) or 1))


def reading_step(values: Floats) -> float:
    """The unit that the values were rounded to, or next to nothing if they were not."""
    ordered = np.sort(values)
    gaps = (ordered[1:] - ordered[:-1])[ordered[1:] > ordered[:-1]]
    return float(np.partition(gaps, len(gaps) // 10)[len(gaps) // 10]) if len(gaps) else 0.0


def rounding_waves(values: Floats, lean: Basis, rich: Basis) -> Shapes | None:
    """Where a variable is read in steps that are wider than its noise: its place between them.

    Its error then rises and falls with each step, and so may that of any variable read alike.
    """
    step, spread = reading_step(values), values.std()
    if not 1e-3 * spread < step < spread:
        return None
    errors = [basis.without(values[None])[0] for basis in (lean, rich)]
    noises = [e @ e / max(b.n - b.rank, 1) for e, b in zip(errors, (lean, rich), strict=True)]
    fitted = values - errors[int(noises[0] > 1.1 * noises[1])]
    if min(noises) > step**2 or fitted.std() < step:
        return None
    angles = 2 * np.pi * _HARMONICS * fitted / step
    return Shapes.of(np.vstack([np.sin(angles), np.cos(angles)]), "inert")
