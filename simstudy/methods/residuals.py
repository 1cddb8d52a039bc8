"""Taking Z out of a variable. Every method's residuals given Z come from here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simstudy.core.data import Data, Floats, Integers
from simstudy.learners.adaptive import group_means_suffice, regress_on_z

Variables = Floats | Sequence[Floats]


class Residuals(NamedTuple):
    """`values` has a row for each variable, and `spent` is the most parameters fitted to one."""

    values: Floats
    spent: int


def given_z(values: Variables, data: Data) -> Residuals:
    """Each variable less its mean given Z.

    Put the outcome first. Each other variable is fitted together with it, as a test would.
    """
    if group_means_suffice(data.layout, data.n):
        return Residuals(centred(values, data.groups), int(data.groups.max()) + 1)
    fits = regress_on_z(data, values[0], values[1:])
    residuals = np.empty((len(values), data.n))
    residuals[0] = fits[0].y
    for fit in fits:
        residuals[1 + fit.signals] = fit.x
    return Residuals(residuals, max(fit.spent for fit in fits))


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
