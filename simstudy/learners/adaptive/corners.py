"""A small corner of Z in which signal and outcome are both far out, such as one faulty machine.

No single cut-off shows so few rows, so trees and steps miss them, and yet they can carry a whole
test. The corner is found from the other end: by where in Z the rows that stand out lie.
"""

from math import log

import numpy as np
from scipy.special import ndtri

from simstudy.core.data import Floats, Integers, Mask

_LEAST_PRODUCT = 3.0
_BY_CHANCE = 0.7
_FAR_OUT = 4.0
_FEWEST_ROWS, _MOST_ROWS = 4, 200
_NARROW = 0.4  # the share of all rows that one side of a corner may let in
_LEAST_PURITY = 0.5
_BEYOND_CHANCE = 9.0  # -log p


def shared_corner(z: Floats, outcome: Floats, signal: Floats) -> Mask | None:
    """The rows of a box in the columns of `z`, most of which are far out in both residuals."""
    if not (outcome.any() and signal.any()):
        return None
    y, x = (values / np.sqrt(values @ values / len(values)) for values in (outcome, signal))
    far = np.flatnonzero(np.abs(x * y) > _LEAST_PRODUCT)
    if len(far) < _FEWEST_ROWS:
        return None
    correlation, x, y = x @ y / len(y), x[far], y[far]
    spreads = np.sqrt(np.maximum(2 + 2 * correlation * np.sign(x * y), 2))
    beyond = (np.abs(x) + np.abs(y)) / spreads > min(-ndtri(_BY_CHANCE / len(outcome)), _FAR_OUT)
    far, sides = far[beyond], (2 * (y > 0) + (x > 0))[beyond]
    rows = far[sides == np.bincount(sides, minlength=1).argmax()]
    return _box_around(z, rows) if _FEWEST_ROWS <= len(rows) <= _MOST_ROWS else None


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
