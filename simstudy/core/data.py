"""Data sets as arrays: one (`Data`), or many of the same shape (`Batch`)."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Column:
    """A named variable. A categorical one is held as codes 0, 1, ... into `levels`."""

    name: str
    levels: tuple[Any, ...] | None = None

    @property
    def categorical(self) -> bool:
        return self.levels is not None

    @property
    def classes(self) -> int:
        """The number of levels; 0 for a numeric column."""
        return len(self.levels or ())

    def level_name(self, code: float) -> str:
        level = (self.levels or ())[int(code)]
        return level if isinstance(level, str) else f"{self.name} {level}"


@dataclass(frozen=True)
class Layout:
    """What the arrays of a data set mean."""

    outcome: Column
    signals: tuple[Column, ...]
    conditions: tuple[Column, ...]

    @cached_property
    def signal_names(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.signals)

    @cached_property
    def categorical_z(self) -> list[int]:
        return [i for i, column in enumerate(self.conditions) if column.categorical]

    @cached_property
    def continuous_z(self) -> list[int]:
        return [i for i, column in enumerate(self.conditions) if not column.categorical]


@dataclass(frozen=True)
class Data:
    """One data set: `x` is (signals, n), `y` is (n,), `z` is (conditions, n). Never changed."""

    layout: Layout
    x: Floats
    y: Floats
    z: Floats

    @property
    def n(self) -> int:
        return len(self.y)

    @cached_property
    def groups(self) -> Integers:
        """Each row's combination of the categorical conditions, numbered from 0 with no gaps."""
        return np.unique(_cell_codes(self.layout, self.z[None])[0], return_inverse=True)[1]

    @cached_property
    def group_names(self) -> list[str]:
        """By the codes of `groups`."""
        first = np.unique(self.groups, return_index=True)[1]
        pairs = [(self.layout.conditions[i], self.z[i, first]) for i in self.layout.categorical_z]
        parts = [[column.level_name(code) for code in codes] for column, codes in pairs]
        return [", ".join(levels) for levels in zip(*parts, strict=True)] or ["all rows"]

    @property
    def continuous(self) -> Floats:
        """The numeric conditions, as (columns, n)."""
        return self.z[self.layout.continuous_z]

    def as_batch(self) -> "Batch":
        return Batch(self.layout, self.x[None], self.y[None], self.z[None])


@dataclass(frozen=True)
class GroupedRows:
    """A batch with each group's rows side by side, in contiguous arrays.

    Group g of set s is rows `bounds[s, g]` to `bounds[s, g + 1]`, and may be empty. Without
    categorical conditions there is one group.
    """

    x: Floats
    y: Floats
    bounds: Integers


@dataclass(frozen=True)
class Batch:
    """Data sets stacked along a first axis. `z` has a first axis of 1 where all share it."""

    layout: Layout
    x: Floats
    y: Floats
    z: Floats

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n(self) -> int:
        return self.y.shape[1]

    def dataset(self, index: int) -> Data:
        z = self.z[index if len(self.z) > 1 else 0]
        return Data(self.layout, self.x[index], self.y[index], z)

    def sets(self, start: int, stop: int) -> "Batch":
        if (start, stop) == (0, len(self)):
            return self
        z = self.z[start:stop] if len(self.z) > 1 else self.z
        return replace(self, x=self.x[start:stop], y=self.y[start:stop], z=z)

    @cached_property
    def grouped(self) -> GroupedRows:
        """Computed once and shared by every method; no copy where rows are in order already."""
        codes = _cell_codes(self.layout, self.z)
        x, y = np.ascontiguousarray(self.x), np.ascontiguousarray(self.y)
        if (codes[:, 1:] < codes[:, :-1]).any():
            x, y = _sort_rows(x, codes), _sort_rows(y, codes)
        return GroupedRows(x, y, _group_bounds(codes, len(self)))


def _cell_codes(layout: Layout, z: Floats) -> Integers:
    """One code for each combination of the categorical conditions, as (sets, n)."""
    codes = np.zeros((len(z), z.shape[2]), np.int64)
    for position, column in enumerate(layout.categorical_z):
        codes = codes * layout.conditions[column].classes + z[:, column].astype(np.int64)
        seen = layout.categorical_z[: position + 1]
        if prod(layout.conditions[i].classes for i in seen) > z.shape[2]:
            # More combinations than rows: keep only those that occur.
            codes = np.stack([np.unique(row, return_inverse=True)[1] for row in codes])
    return codes


def _sort_rows(values: Floats, codes: Integers) -> Floats:
    order = np.argsort(codes, axis=1, kind="stable")
    if len(order) == 1:
        return values.take(order[0], axis=-1)
    return np.stack([one.take(rows, axis=-1) for one, rows in zip(values, order, strict=True)])


def _group_bounds(codes: Integers, sets: int) -> Integers:
    slots = int(codes.max(initial=0)) + 2
    shifted = codes + 1 + slots * np.arange(len(codes))[:, None]
    sizes = np.bincount(shifted.ravel(), minlength=slots * len(codes)).reshape(-1, slots)
    return sizes.cumsum(axis=1).repeat(sets // len(codes), axis=0)
