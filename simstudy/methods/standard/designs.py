"""From a batch to the columns of a model in which Z is additive."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simstudy.core.data import Batch, Column, Floats, Integers, Layout, group_bounds
from simstudy.methods.standard.fits import Stacked

_VALUES_AT_ONCE = 2**22


def is_factor(column: Column) -> bool:
    """Numbers stay numbers however few they are, as in any regression; `C()` makes a factor."""
    return column.categorical and not column.quantity


def width(column: Column) -> int:
    """Its number of columns in a model that has a constant."""
    return max(column.classes - 1, 1) if is_factor(column) else 1


def largest_factor(layout: Layout) -> int | None:
    """Its position among the conditions. It costs no columns, however many levels it has."""
    factors = [i for i, column in enumerate(layout.conditions) if is_factor(column)]
    return max(factors, key=lambda i: layout.conditions[i].classes, default=None)


def model_columns(column: Column, values: Floats) -> Floats:
    """From (sets, n) to (sets, columns, n)."""
    if is_factor(column):
        return (values[:, None] == np.arange(1, width(column) + 1)[:, None]).astype(float)
    if column.quantity:
        return column.as_numbers(values)[:, None]
    return values[:, None]


def portions(batch: Batch) -> Iterator[Batch]:
    """Runs of data sets whose columns take little memory."""
    columns = sum(map(width, (*batch.layout.conditions, *batch.layout.signals)))
    step = max(1, _VALUES_AT_ONCE // (batch.n * columns))
    return (batch.sets(i, min(i + step, len(batch))) for i in range(0, len(batch), step))


def sorting(codes: Integers) -> Integers | None:
    """The order that puts each set's equal codes side by side; None if they are already."""
    if (codes[:, 1:] >= codes[:, :-1]).all():
        return None
    return np.argsort(codes.astype(np.min_scalar_type(codes.max())), axis=1, kind="stable")


@dataclass(frozen=True)
class Arranged:
    """A batch in order of `codes`: its clusters, or the levels of the condition at `absorbed`."""

    batch: Batch
    codes: Integers
    absorbed: int | None

    @classmethod
    def of(cls, batch: Batch, by_cluster: bool = False) -> "Arranged":
        absorbed = None if by_cluster else largest_factor(batch.layout)
        if by_cluster and batch.cluster is not None:
            codes = batch.cluster
        elif absorbed is not None:
            codes = batch.z[:, absorbed].astype(np.int64)
        else:
            return cls(batch, np.zeros((1, batch.n), np.int64), None)
        if (order := sorting(codes)) is not None:
            batch, codes = batch.rows(order), np.take_along_axis(codes, order, axis=1)
        return cls(batch, codes, absorbed)

    @cached_property
    def terms(self) -> Floats:
        z, conditions = self.batch.z, self.batch.layout.conditions
        if not self.batch.layout.categorical_z:
            return z
        others = (i for i in range(len(conditions)) if i != self.absorbed)
        return np.hstack([z[:, :0], *(model_columns(conditions[i], z[:, i]) for i in others)])

    def design(self, signals: list[int]) -> Stacked:
        """Of signals that have one column each, or of a single one with several."""
        batch, first = self.batch, self.batch.layout.signals[signals[0]]
        if width(first) > 1:
            x = model_columns(first, batch.x[:, signals[0]])[:, None]
        else:
            every = signals == list(range(batch.x.shape[1]))
            x = (batch.x if every else batch.x[:, signals])[:, :, None]
        # One type of array each, so that the kernels are compiled once.
        x, y, terms = (np.require(values, float, ["C", "W"]) for values in (x, batch.y, self.terms))
        bounds = group_bounds(self.codes, len(self.codes))
        counts = np.ones((1, batch.n)) if batch.counts is None else batch.counts.astype(float)
        return Stacked(x, y, terms, bounds, counts)
