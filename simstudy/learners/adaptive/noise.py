"""Guards for noise that is not normal with one spread, as the evidence for a ladder assumes.

Without them, terms would chase single outliers, rare events and the rows where noise is largest.
"""

from math import log, sqrt

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.evidence import of_terms

_OUTLYING = 3.5  # standard deviations
_SPARSE = 7.0  # a kurtosis, which a flag has if it marks under a tenth of the rows
_UNEVEN = 6.0  # the evidence that Z sets the spread


def trimmed(residuals: Floats, basis: Basis, plain: Basis) -> tuple[Floats, np.ndarray]:
    """The residuals of `basis` with length 1 and any long tail cut, and which are irregular.

    Those are the ones with a long tail, or with a spread that the smaller basis `plain` predicts.
    """
    unit, usual = _unit_length(residuals), 1 / sqrt(max(basis.n - basis.rank, 1))
    sizes = np.abs(unit)
    irregular = sizes.max(axis=1) > usual * (sqrt(2 * log(basis.n)) + 1)
    if irregular.any():
        cut = unit[irregular].clip(-_OUTLYING * usual, _OUTLYING * usual)
        unit[irregular] = _unit_length(basis.without(cut))
    if 1 < plain.rank < basis.n:
        sizes -= sizes.sum(axis=1, keepdims=True) / basis.n
        explained = plain.explained(lambda chunk: sizes[:, chunk.rows], len(sizes))
        shares = explained / (np.vecdot(sizes, sizes) + 1e-12)
        irregular |= of_terms(shares, plain.rank - 1, basis.n - 1) > _UNEVEN
    return unit, irregular


def is_sparse(residuals: Floats) -> np.ndarray:
    """For each variable: whether a few rows hold most of its squares, as with a rare event."""
    squares = residuals**2
    return residuals.shape[1] * np.vecdot(squares, squares) > _SPARSE * squares.sum(axis=1) ** 2


def agreement(before: Basis, after: Basis, pair: Floats) -> float:
    """In standard errors: what the added terms explain of residuals beyond each row's own part.

    That comes from different rows that agree, and averages 0 however the noise is spread.
    """
    added = np.maximum(after.leverage - before.leverage, 0)
    squares = pair**2 / np.maximum(1 - before.leverage, 0.05)
    alone = squares @ added
    gained = after.explained(lambda chunk: pair[:, chunk.rows], len(pair)) - alone
    level = np.maximum(alone / max(added.sum(), 1e-9), squares.mean(axis=1))
    errors = np.sqrt(2 * level * (squares @ (added * (1 - added)))) + 1e-12
    return float((gained / errors).max())


def _unit_length(rows: Floats) -> Floats:
    lengths = np.sqrt(np.vecdot(rows, rows))
    return rows / np.where(lengths > 0, lengths, 1)[:, None]
