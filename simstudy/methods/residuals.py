"""Taking Z out of a variable, and dealing rows into folds: what the model-based methods share."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from simstudy.core.adapters import Rng
from simstudy.core.data import Data, Floats, Integers
from simstudy.core.settings import Count
from simstudy.learners.features import codes_by_appearance
from simstudy.learners.smooth import smooth_residuals

Folds = Annotated[Count, Field(ge=2, le=100)]
Variables = Floats | Sequence[Floats]


def given_z(values: Variables, data: Data) -> tuple[Floats, int]:
    """Each variable less its mean given Z, and the parameters spent. Put the outcome first."""
    if data.layout.continuous_z:
        return smooth_residuals(values, data.continuous, data.groups)
    return centred(values, data.groups), int(data.groups.max()) + 1


def centred(values: Variables, groups: Integers) -> Floats:
    """Each variable less its group's mean: exactly 0 for a constant, and precise far from 0."""
    sizes, residuals = np.bincount(groups), np.array(values, float)
    member = np.empty(len(sizes), np.int64)
    member[groups] = np.arange(len(groups))
    for row in residuals:
        row -= row[member][groups]
        row -= (np.bincount(groups, row) / sizes)[groups]
    return residuals


def some_rows(data: Data, rows: np.ndarray) -> Data:
    """The outcome and Z of these rows. The signals are left out to spare the copy."""
    y = data.y[rows]
    return Data(data.layout, np.empty((0, len(y))), y, data.z[:, rows])


def shuffled_by_group(groups: Integers, rng: Rng) -> Integers:
    """All rows, group after group, in a random order that does not depend on the labels."""
    order = rng.permutation(len(groups))
    return order[np.argsort(codes_by_appearance(groups[order]), kind="stable")]


def deal(groups: Integers, folds: int, rng: Rng) -> Integers:
    """Each row's fold, at random, with every group spread evenly over the folds."""
    fold = np.empty(len(groups), np.int64)
    fold[shuffled_by_group(groups, rng)] = np.arange(len(groups)) % folds
    return fold
