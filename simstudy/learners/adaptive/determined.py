"""Telling a variable that Z determines from one that varies a little given Z."""

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.variables import Polynomials

# Shares of a variable's squares within groups.
_ROUNDING = 1e-15
_SMALL = 1e-6
_CLOSE_FIT = 0.2
_CLOSE_PAIRS = 12
_MOST_TURNS = 10
_CHANGES_PER_TURN = 30
_ROWS_PER_VALUE = 20


def residuals_or_zeros(basis: Basis, values: Floats) -> Floats:
    """The residuals of each row of `values`, or zeros where only rounding error is left."""
    shifted = values - _last_in_group(basis, values)
    residuals, spread = basis.without(shifted), np.vecdot(shifted, shifted)
    [small] = (np.vecdot(residuals, residuals) < _SMALL * spread).nonzero()
    if len(small):
        again = basis.without(residuals[small])  # the first fit's own error may be most of it
        residuals[small] = again * (np.vecdot(again, again) > _ROUNDING * spread[small])[:, None]
    return residuals


def _last_in_group(basis: Basis, values: Floats) -> Floats:
    if basis.count == 1:
        return values[:, -1:]
    member = np.empty(basis.count, np.int64)
    member[basis.groups] = np.arange(basis.n)
    return values[:, member[basis.groups]]


def zero_if_determined(basis: Basis, values: Floats, residuals: Floats) -> Floats:
    """Clear the residuals of functions of Z that the basis fits closely but not exactly.

    That error must not be tested as if it were noise.
    """
    close = np.flatnonzero(_centred_squares(residuals) < _CLOSE_FIT * _centred_squares(values))
    curves = [v for v in basis.variables if isinstance(v, Polynomials) and len(v.order) == basis.n]
    for row in close if curves else ():
        pair = values[row], residuals[row]
        rounds = 2 * basis.rank < basis.n and _rounds_to_itself(*pair)  # more terms fit any flag
        if rounds or any(_follows(curve, *pair) for curve in curves):
            residuals[row] = 0
    return residuals


def _centred_squares(rows: Floats) -> Floats:
    """A row at a time, so that many signals are not copied at once."""
    centred = (row - row.sum() / len(row) for row in rows)
    return np.array([row @ row for row in centred])


def _rounds_to_itself(values: Floats, residuals: Floats) -> bool:
    """Whether each row's fitted value tells which of a few values it has, as with a rule."""
    distinct = np.unique(values)
    few = 1 < len(distinct) <= len(values) / _ROWS_PER_VALUE
    return few and bool(np.abs(residuals).max() < 0.45 * np.diff(distinct).min())


def _follows(curve: Polynomials, values: Floats, residuals: Floats) -> bool:
    """Whether the values rise and fall along a curve with few turns, as a function of it does.

    Real noise of the residuals' size would put some of the closest rows out of order.
    """
    ordered = values[curve.order]
    changes = ordered[1:] - ordered[:-1]
    rising = changes[changes != 0] > 0
    turns = np.count_nonzero(rising[1:] != rising[:-1])
    if turns > min(len(rising) // _CHANGES_PER_TURN, _MOST_TURNS):
        return False
    if changes[np.diff(curve.values[curve.order]) == 0].any():
        return False
    noise = residuals.std()
    close = np.count_nonzero(np.abs(changes) <= noise)
    return bool(close >= _CLOSE_PAIRS or noise**2 < _SMALL * values.var())
