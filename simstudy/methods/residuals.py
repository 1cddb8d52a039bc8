"""Taking Z out of a variable. Every method's residuals given Z come from here."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from simstudy.core.data import Data, Floats, Integers
from simstudy.learners.smooth import smooth_fit

Variables = Floats | Sequence[Floats]


class Residuals(NamedTuple):
    """`values` has a row for each variable, and `spent` counts the parameters fitted to each.

    `again` takes Z out of further variables by the same regression.
    """

    values: Floats
    spent: int
    again: Callable[[Floats], Floats]


def given_z(values: Variables, data: Data) -> Residuals:
    """Each variable less its mean given Z. Put the outcome first: it chooses the regression."""
    if data.layout.continuous_z:
        return Residuals(*smooth_fit(values, data.continuous, data.groups))
    in_groups = partial(centred, groups=data.groups)
    return Residuals(in_groups(values), int(data.groups.max()) + 1, in_groups)


def centred(values: Variables, groups: Integers) -> Floats:
    """Each variable less its group's mean: exactly 0 for a constant, and precise far from 0."""
    sizes, residuals = np.bincount(groups), np.array(values, float)
    member = np.empty(len(sizes), np.int64)
    member[groups] = np.arange(len(groups))
    for row in residuals:
        row -= row[member][groups]
        row -= (np.bincount(groups, row) / sizes)[groups]
    return residuals


def varies_within(values: Floats, groups: Integers) -> bool:
    return bool(centred([values], groups).any())


def some_rows(data: Data, rows: np.ndarray) -> Data:
    """The outcome and Z of these rows. The signals are left out to spare the copy."""
    y = data.y[rows]
    return Data(data.layout, np.empty((0, len(y))), y, data.z[:, rows])
