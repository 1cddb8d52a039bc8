"""Ranks within groups, rounded to a fixed grid of normal scores.

Rows in one cell of the grid share their scores, so ties need no special care and the work on
scores does not grow with the number of rows.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from simstudy.core.data import Floats, Integers
from simstudy.support.compiled import kernel

Cells = NDArray[np.uint8]

_STEP, _MIDDLE = 0.11, 31
# The last cell stays empty: loops over 64 cells are faster than loops over 63.
NORMAL_SCORES: Floats = (_STEP * np.arange(-_MIDDLE, _MIDDLE + 2)).astype(np.float64)

# The number of cells from the middle one, by |2 * quantile - 1| in equal steps.
_DEPTHS = (np.arange(2**13) + 0.5) / 2**13
_OFFSETS = np.minimum(np.rint(ndtri(0.5 + _DEPTHS / 2) / _STEP), _MIDDLE).astype(np.uint8)


def rank_cells(values: Floats, bounds: Integers, counts: Floats | None = None) -> Cells:
    """Each value's position in `NORMAL_SCORES`, by its mid-rank in its group, as (sets, n)."""
    values = np.ascontiguousarray(values)
    cells = np.empty(values.shape, np.uint8)
    _fill_cells(values, values.argsort(axis=1), bounds, counts, _OFFSETS, cells)
    return cells


def even_cells(residuals: Floats) -> Cells:
    """Each residual's position in `NORMAL_SCORES`, by its size and not its rank."""
    steps = np.rint(residuals / (_STEP * residuals.std() or 1))
    return (_MIDDLE + steps.clip(-_MIDDLE, _MIDDLE)).astype(np.uint8)


@kernel
def _fill_cells(
    values: Floats,
    order: Integers,
    bounds: Integers,
    counts: Floats | None,
    offsets: Cells,
    cells: Cells,
) -> None:
    """One sort of all rows serves every group: numpy's is much faster than one in a kernel."""
    n, groups = values.shape[1], bounds.shape[1] - 1
    group_of, ranked = np.empty(n, np.int64), np.empty(n, np.int64)
    free = np.empty(groups, np.int64)
    for s in range(len(values)):
        for group in range(groups):
            free[group] = bounds[s, group]
            for row in range(bounds[s, group], bounds[s, group + 1]):
                group_of[row] = group
        for row in order[s]:
            ranked[free[group_of[row]]] = row
            free[group_of[row]] += 1
        for group in range(groups):
            start, stop = bounds[s, group], bounds[s, group + 1]
            rows = stop - start if counts is None else int(counts[0, start:stop].sum())
            scale = len(offsets) / (rows + 0.25)  # Blom's plotting positions
            first, below = start, 0
            while first < stop:
                end = first + 1
                while end < stop and values[s, ranked[end]] == values[s, ranked[first]]:
                    end += 1
                tied = end - first if counts is None else int(counts[0][ranked[first:end]].sum())
                lean = 2 * below + tied - rows
                offset = offsets[int(abs(lean) * scale)]
                for place in range(first, end):
                    cells[s, ranked[place]] = _MIDDLE + offset if lean > 0 else _MIDDLE - offset
                first, below = end, below + tied
