"""Turn shares into whole group sizes."""

import numpy as np

from simstudy.core.data import Floats, Integers


def sizes_by_share(shares: Floats, n: int) -> Integers:
    """Sizes that add up to exactly `n`, by the largest remainder."""
    exact = np.round(shares * n, 8)
    sizes = exact.astype(np.int64)
    sizes[np.argsort(sizes - exact, kind="stable")[: n - sizes.sum()]] += 1
    return sizes


def rows_for_two_each(shares: Floats) -> int:
    """The n from which every group has at least two rows."""
    return max(4, int(np.ceil(round(2 / shares.min(), 8))))
