"""A small corner of Z in which signal and outcome are both far out, such as one faulty machine.

No single cut-off shows so few rows, so trees and steps miss them, and yet they can carry a whole
test. The corner is found from the other end: by where in Z the rows that stand out lie.
"""

from math import log

import numpy as np
from scipy.special import gammaincc, ndtri

from simstudy.core.data import Floats, Integers, Mask

# A sum is far out if normal noise would leave under one row beyond it, or at 4 standard deviations.
_ROWS_BY_CHANCE, _FAR_OUT = 0.7, 4.0
_LEAST_PRODUCT = 3.0  # of the two, so that neither makes the sum alone
_FEWEST_ROWS, _MOST_ROWS = 4, 200
_NARROW = 0.4  # the share of all rows that one side of a corner may let in
_LEAST_PURITY = 0.5
_SHIFTED_BY_CHANCE = 1e-4
_BEYOND_CHANCE = 9.0  # -log p


def shared_corner(z: Floats, outcome: Floats, signal: Floats) -> Mask | None:
    """The rows of a box in the columns of `z`, most of which are far out in both residuals."""
    rows = _far_out_together(outcome, signal)
    box = _box_around(z, rows) if _FEWEST_ROWS <= len(rows) <= _MOST_ROWS else None
    return box if box is not None and _is_shifted(signal, box) else None


def _is_shifted(signal: Floats, box: Mask) -> bool:
    """Whether the box as a whole has extreme signals, by Fisher's combination of their ranks.

    Rows also stand out together where a real link is strong, but their neighbours then do not.
    """
    signed = np.sign(signal[box].sum()) * signal
    tails = 1 - np.sort(signed).searchsorted(signed[box]) / len(signal)
    return bool(gammaincc(len(tails), -np.log(tails).sum()) < _SHIFTED_BY_CHANCE)


def _far_out_together(outcome: Floats, signal: Floats) -> Integers:
    """The rows whose two residuals have a remarkable sum, in the direction that has most."""
    y, x = (v / (np.sqrt(v @ v / len(v)) or 1) for v in (outcome, signal))
    far = np.flatnonzero(np.abs(x * y) > _LEAST_PRODUCT)
    correlation, x, y = x @ y / len(y), x[far], y[far]
    spreads = np.sqrt(2 + 2 * np.maximum(correlation * np.sign(x * y), 0))
    reach = min(-ndtri(_ROWS_BY_CHANCE / len(outcome)), _FAR_OUT)
    beyond = np.abs(x) + np.abs(y) > reach * spreads
    sides = (2 * (y > 0) + (x > 0))[beyond]
    return far[beyond][sides == np.bincount(sides, minlength=1).argmax()]


def _box_around(z: Floats, rows: Integers) -> Mask | None:
    """Up to a third of the rows may be far out by chance, and are peeled off one at a time."""
    values, ordered, count = z[:, rows], np.sort(z), len(rows)
    below, above = (
        np.array([np.searchsorted(*pair, side) for pair in zip(ordered, values, strict=True)])
        / z.shape[1]
        for side in ("left", "right")
    )
    kept = np.arange(count)
    while True:
        shares = above[:, kept].max(axis=1) - below[:, kept].min(axis=1)
        narrow = shares < _NARROW
        choices = narrow.sum() * log(len(z) * count) + (count - len(kept)) * log(count)
        if -(len(kept) - 1) * np.log(shares[narrow]).sum() - choices > _BEYOND_CHANCE:
            sides, edges = z[narrow].T, values[narrow][:, kept]
            inside = (sides >= edges.min(axis=1)) & (sides <= edges.max(axis=1))
            if len(kept) >= _LEAST_PURITY * np.count_nonzero(box := inside.all(axis=1)):
                return box
        if len(kept) <= max(_FEWEST_ROWS, 2 * count / 3):
            return None
        kept = np.delete(kept, _strangest(below[:, kept]))


def _strangest(ranks: Floats) -> int:
    """The row that lies most usual distances from the others' middle, in any one column."""
    distances = np.abs(ranks - np.median(ranks, axis=1, keepdims=True))
    return int((distances / (np.median(distances, axis=1, keepdims=True) + 1e-9)).max(0).argmax())
