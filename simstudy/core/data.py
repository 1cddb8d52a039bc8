"""Data sets as arrays: one (`Data`), or many of the same shape (`Batch`)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simstudy.support.limits import refuse_writing_out

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

FEWEST_CLUSTERS = 4  # on which a test can allow for them


@dataclass(frozen=True)
class Column:
    """A named variable. A categorical one is held as codes 0, 1, ... into `levels`.

    `quantity` says that the levels are the values of a numeric condition that has few, so a
    regression may use them as numbers. A condition that was `found` is not one that the user named,
    and if it is `derived`, as a weekday is from a date, their table has no such column.
    """

    name: str
    levels: tuple[Any, ...] | None = None
    quantity: bool = False
    found: bool = False
    derived: bool = False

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

    def as_numbers(self, codes: Floats) -> Floats:
        """The values that the codes of a `quantity` stand for."""
        return np.array(self.levels, float)[codes.astype(np.int64)]

    def decoded(self, values: Floats) -> Any:
        """A copy of the values as a table would hold them."""
        if self.levels is None:
            return values.copy()
        import pandas as pd

        codes = np.nan_to_num(values, nan=-1).astype(np.int64)
        return pd.Categorical.from_codes(codes, categories=list(self.levels))


@dataclass(frozen=True)
class Layout:
    """What the arrays of a data set mean.

    `cluster` and `time` name the columns by which rows depend on each other. Each is set exactly
    when the data have that array. The same column may be a condition too. The dependence is
    `doubtful` if chance may explain it, and then bars no method.
    """

    outcome: Column
    signals: tuple[Column, ...]
    conditions: tuple[Column, ...]
    cluster: str | None = None
    time: str | None = None
    doubtful: bool = False

    @cached_property
    def signal_names(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self.signals)

    @cached_property
    def signal_positions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.signal_names)}

    @cached_property
    def categorical_z(self) -> list[int]:
        return [i for i, column in enumerate(self.conditions) if column.categorical]

    @cached_property
    def continuous_z(self) -> list[int]:
        return [i for i, column in enumerate(self.conditions) if not column.categorical]

    @cached_property
    def found_numbers(self) -> list[int]:
        """The positions of the numbers that `analyze` found: a season's waves, or uneven shocks."""
        return [i for i in self.continuous_z if self.conditions[i].found]


@dataclass(frozen=True)
class Data:
    """One data set, as arrays that are never changed. NaN is a missing value.

    Attributes
    ----------
    layout : Layout
        The name of each column, and the levels of the categorical ones.
    x : ndarray of shape (signals, n)
        The signals.
    y : ndarray of shape (n,)
        The outcome.
    z : ndarray of shape (conditions, n)
        The conditions. A categorical one is held as codes 0, 1, ... into its levels.
    cluster : ndarray of shape (n,), or None
        A code for each row's cluster, where rows come in clusters.
    time : ndarray of shape (n,), or None
        Each row's time, where rows depend on their neighbours in time.
    counts : ndarray of shape (n,), or None
        How many rows each row stands for, in a large table of counted cells.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> data = scenarios.linear(signals=2).sample(100)
    >>> data.x.shape, data.group_names
    ((2, 100), ['football', 'volleyball', 'basketball'])
    """

    layout: Layout
    x: Floats
    y: Floats
    z: Floats
    cluster: Integers | None = None
    time: Floats | None = None
    counts: Floats | None = None

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.y)

    @property
    def total(self) -> int:
        """The number of rows, each as often as it is counted."""
        return self.n if self.counts is None else int(self.counts.sum())

    @property
    def dependent(self) -> bool:
        """Whether the rows have clusters or times."""
        return self.cluster is not None or self.time is not None

    @cached_property
    def groups(self) -> Integers:
        """Each row's combination of the categorical conditions, numbered from 0 with no gaps."""
        return np.unique(cell_codes(self.layout, self.z[None])[0], return_inverse=True)[1]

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
        """A batch of this one data set, which knows whether it has gaps."""
        gaps = any(np.isnan(values).any() for values in (self.x, self.y, self.z))
        return Batch(self.layout, **_each_array(self, lambda values: values[None]), gaps=gaps)

    def rows(self, chosen: NDArray[Any]) -> "Data":
        """Some of the rows.

        Parameters
        ----------
        chosen : ndarray
            A mask, or the rows' positions.

        Returns
        -------
        Data

        Examples
        --------
        >>> from simstudy import scenarios
        >>> data = scenarios.linear().sample(100)
        >>> data.rows(data.groups == 0).n
        45
        """
        positions = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return replace(self, **_each_array(self, lambda values: values.take(positions, axis=-1)))

    def with_factor(self, name: str, codes: Integers) -> "Data":
        """The data given one more factor, which replaces any condition of the same name.

        Parameters
        ----------
        name : str
            The factor's name.
        codes : ndarray of shape (n,)
            Each row's level, numbered from 0.

        Returns
        -------
        Data

        Examples
        --------
        >>> import numpy as np
        >>> from simstudy import scenarios
        >>> data = scenarios.linear().sample(100)
        >>> len(data.with_factor("shift", np.arange(100) % 2).group_names)
        6
        """
        old, factor = self.layout.conditions, Column(name, tuple(range(codes.max() + 1)))
        place = next((i for i, column in enumerate(old) if column.name == name), len(old))
        layout = replace(self.layout, conditions=(*old[:place], factor, *old[place + 1 :]))
        z = np.vstack([self.z[:place], codes, self.z[place + 1 :]])
        return replace(self, layout=layout, z=z)

    def to_frame(self) -> "pd.DataFrame":
        """The data set as a table.

        Returns
        -------
        pandas.DataFrame
            The outcome, then the conditions, then the signals, with categories by name. Any
            clusters, numbered from 1, and times come last.

        Examples
        --------
        >>> from simstudy import scenarios
        >>> list(scenarios.linear(signals=2).sample(100).to_frame())
        ['y', 'z', 'x1', 'x2']
        """
        import pandas as pd

        columns = (self.layout.outcome, *self.layout.conditions, *self.layout.signals)
        pairs = zip(columns, (self.y, *self.z, *self.x), strict=True)
        table = {column.name: column.decoded(values) for column, values in pairs}
        if self.cluster is not None:
            table.setdefault(self.layout.cluster or "cluster", self.cluster + 1)
        if self.time is not None:
            table.setdefault(self.layout.time or "time", self.time)
        return pd.DataFrame(table)


@dataclass(frozen=True)
class GroupedRows:
    """A batch with each group's rows side by side, in contiguous arrays.

    Group g of set s is rows `bounds[s, g]` to `bounds[s, g + 1]`, and may be empty. Without
    categorical conditions there is one group.
    """

    x: Floats
    y: Floats
    bounds: Integers
    counts: Floats | None = None

    @property
    def total(self) -> int:
        """The number of rows in a set, each as often as it is counted."""
        return self.y.shape[1] if self.counts is None else int(self.counts.sum())


@dataclass(frozen=True)
class Batch:
    """Data sets stacked along a first axis.

    `z`, `cluster` and `time` have a first axis of 1 where all sets share them. `gaps` says that
    some value is NaN; such a batch reaches a method only through `core.gaps.test_available`. So
    does one with `counts`, which is a single data set, and only a method that takes them.
    `truths` has the true value for each set and signal, or NaN, where a scenario draws those too.
    """

    layout: Layout
    x: Floats
    y: Floats
    z: Floats
    cluster: Integers | None = None
    time: Floats | None = None
    gaps: bool = False
    counts: Floats | None = None
    truths: Floats | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n(self) -> int:
        return self.y.shape[1]

    @property
    def total(self) -> int:
        """The number of rows in a set, each as often as it is counted."""
        return self.n if self.counts is None else int(self.counts.sum())

    def written_out(self) -> "Batch":
        """With a row for each counted row. Raises `InputError` if those are too many."""
        if self.counts is None:
            return self
        refuse_writing_out(self.total, 1 + self.x.shape[1] + self.z.shape[1], "This test")
        rows = np.arange(self.n).repeat(self.counts[0].astype(np.int64))
        return replace(self, counts=None).rows(rows[None])

    @property
    def dependent(self) -> bool:
        return self.cluster is not None or self.time is not None

    def dataset(self, index: int) -> Data:
        return Data(self.layout, **_each_array(self, lambda v: v[index if len(v) > 1 else 0]))

    def sets(self, start: int, stop: int) -> "Batch":
        if (start, stop) == (0, len(self)):
            return self
        arrays = _each_array(self, lambda v: v[start:stop] if len(v) > 1 else v)
        truths = None if self.truths is None else self.truths[start:stop]
        return replace(self, **arrays, truths=truths)

    def rows(self, chosen: Integers) -> "Batch":
        """Each set's own choice of rows, given as (sets, rows) positions."""
        return replace(self, **_each_array(self, lambda values: _take_rows(values, chosen)))

    @cached_property
    def grouped(self) -> GroupedRows:
        """Computed once and shared by every method; no copy where rows are in order already."""
        codes = cell_codes(self.layout, self.z)
        x, y = np.ascontiguousarray(self.x), np.ascontiguousarray(self.y)
        counts = self.counts
        if (codes[:, 1:] < codes[:, :-1]).any():
            order = np.argsort(codes, axis=1, kind="stable")
            x, y = _take_rows(x, order), _take_rows(y, order)
            counts = None if counts is None else _take_rows(counts, order)
        return GroupedRows(x, y, group_bounds(codes, len(self)), counts)


def _each_array(data: Data | Batch, change: Callable[[Any], Any]) -> dict[str, Any]:
    """All that has a value for each row, changed, by the name of its field."""
    arrays = {"x": data.x, "y": data.y, "z": data.z, "cluster": data.cluster, "time": data.time}
    arrays["counts"] = data.counts
    return {name: change(values) for name, values in arrays.items() if values is not None}


def _take_rows(values: NDArray[Any], positions: Integers) -> Any:
    """`values` and `positions` have a first axis of sets, or of 1 where all sets share them."""
    if len(positions) == 1:
        return values.take(positions[0], axis=-1)
    from simstudy.core.picking import pick_rows

    columns = values.reshape(len(values), -1, values.shape[-1])
    taken = pick_rows(*(np.require(array, None, ["C", "W"]) for array in (columns, positions)))
    return taken.reshape(len(positions), *values.shape[1:-1], positions.shape[1])


def cell_codes(layout: Layout, z: Floats) -> Integers:
    """One code for each combination of the categorical conditions, as (sets, n)."""
    codes = np.zeros((len(z), z.shape[2]), np.int64)
    for position, column in enumerate(layout.categorical_z):
        codes = codes * layout.conditions[column].classes + z[:, column].astype(np.int64)
        seen = layout.categorical_z[: position + 1]
        if prod(layout.conditions[i].classes for i in seen) > z.shape[2]:
            # More combinations than rows: keep only those that occur.
            codes = np.stack([np.unique(row, return_inverse=True)[1] for row in codes])
    return codes


def group_bounds(codes: Integers, sets: int) -> Integers:
    """Where each code's rows start and end once they are in order, as (sets, codes + 1)."""
    slots = int(codes.max(initial=0)) + 2
    shifted = codes + 1 + slots * np.arange(len(codes))[:, None]
    sizes = np.bincount(shifted.ravel(), minlength=slots * len(codes)).reshape(-1, slots)
    return sizes.cumsum(axis=1).repeat(sets // len(codes), axis=0)
