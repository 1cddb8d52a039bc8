"""Values by group, where each row has its group's code."""

import numpy as np

from simstudy.core.data import Floats, Integers, Mask


def group_means(values: Floats, codes: Integers) -> Floats:
    """For each row, the mean of its group. The codes run from 0 with no gaps."""
    return (np.bincount(codes, values) / np.bincount(codes))[codes]


def constant_within(values: np.ndarray, codes: np.ndarray) -> Mask:
    """For each of the (columns, n) values, whether it has one value in each group."""
    _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
    return (values == values[:, firsts[groups]]).all(axis=1)


def places_in_runs(runs: Integers) -> Integers:
    """Each row's place in its run, from 0. The runs are numbered in order, with no gaps."""
    sizes = np.bincount(runs)
    return np.arange(len(runs)) - (sizes.cumsum() - sizes)[runs]
