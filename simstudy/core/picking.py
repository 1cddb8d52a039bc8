"""Each data set's own choice of rows. It stands apart so that `data` can load without numba."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.support.compiled import kernel


@kernel
def pick_rows(values: NDArray[Any], positions: NDArray[np.int64]) -> NDArray[Any]:
    """From (1 or sets, columns, n) to (sets, columns, rows). Positions are not checked."""
    taken = np.empty((len(positions), values.shape[1], positions.shape[1]), values.dtype)
    for s in range(len(positions)):
        own, rows = values[min(s, len(values) - 1)], positions[s]
        for k in range(len(own)):
            for i in range(len(rows)):
                taken[s, k, i] = own[k, np.uint64(rows[i])]
    return taken
