"""Turn named columns into the (rows, columns) matrix that a learner takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simstudy.core.data import Column, Floats, Integers

MOST_INDICATORS = 32


def features(columns: Sequence[Column], values: Floats) -> Floats:
    """The matrix for `values`, which is (len(columns), rows) as in `Data`.

    Encode all rows at once and split afterwards: the encoding depends on the rows it sees.
    """
    return features_with_owners(columns, values)[0]


def features_with_owners(columns: Sequence[Column], values: Floats) -> tuple[Floats, Integers]:
    """The matrix, and for each of its columns the position in `columns` that it came from."""
    blocks = [encode(column, row) for column, row in zip(columns, values, strict=True)]
    owners = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
    return np.hstack([np.empty((values.shape[1], 0)), *blocks]), owners


def encode(column: Column, values: Floats) -> Floats:
    """One variable as (rows, width): an indicator for each of a few levels, else one column."""
    if not column.categorical:
        return values[:, None]
    codes = codes_by_appearance(values)
    levels = codes.max() + 1
    if 2 < levels <= MOST_INDICATORS:
        return np.eye(levels)[codes]
    return codes[:, None].astype(float)


def codes_by_appearance(values: Floats | Integers) -> Integers:
    """Codes 0, 1, ... in the order in which levels first occur, so that labels do not matter."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


@dataclass(frozen=True)
class Scaling:
    """A change of units, learnt from training rows. A constant column becomes 0."""

    centre: Floats
    sd: Floats

    @classmethod
    def of(cls, values: Floats) -> "Scaling":
        # Measured from the first row, a constant column has no rounding error to magnify.
        offsets = np.subtract(values, values[0], dtype=float)
        mean = offsets.mean(axis=0)
        offsets -= mean
        sd = np.sqrt(np.square(offsets, out=offsets).sum(axis=0) / max(len(values) - 1, 1))
        return cls(values[0] + mean, np.where(sd > 0, sd, np.inf))

    def apply(self, values: Floats) -> Floats:
        scaled = values - self.centre
        scaled /= self.sd
        return scaled

    def undo(self, values: Floats) -> Floats:
        return values * self.sd + self.centre


def standardised(values: Floats) -> Floats:
    return Scaling.of(values).apply(values)
