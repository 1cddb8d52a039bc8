"""What a method returns: one `Result`, or the `Rows` of many data sets and signals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.data import Floats

# The numbers from which a study's usual measures are made. It stores a method's others too.
STORED = ("pvalue", "estimate", "se", "low", "high")
TRUTH = "truth"  # stored beside them, where a scenario gives it with each data set
EXTRA = "extra_"  # goes before the name of a method's own number, if that name is in use
MEASURED = (*STORED, TRUTH)

NumberNames = tuple[str, ...] | None  # those that a reader needs; None for all


@dataclass(frozen=True)
class Result:
    """One test of one data set. Leave out what the method does not compute.

    Parameters
    ----------
    pvalue : float, optional
        Between 0 and 1.
    estimate : float, optional
        The size of the link, in the method's own unit.
    interval : (float, float), optional
        A confidence interval for the estimate.
    se : float, optional
        The estimate's standard error.
    statistic : float, optional
        The test statistic, which `analyze` shows and a study stores.
    details : mapping, optional
        Anything else. `analyze` passes it on, and a study stores each entry that is one number.

    Examples
    --------
    >>> from scipy import stats
    >>> from simstudy import Result
    >>> def slope(x, y, z, rng):
    ...     line = stats.linregress(x, y)
    ...     return Result(line.pvalue, line.slope, se=line.stderr)
    >>> float(slope([0, 1, 2, 3], [1, 3, 5, 7], None, None).estimate)
    2.0
    """

    pvalue: float | None = None
    estimate: float | None = None
    interval: tuple[float, float] | None = None
    se: float | None = None
    statistic: float | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Rows:
    """Results as (sets, outputs) arrays, an output being a tested signal or "all" of them.

    `values` has the names in `STORED`, `statistic` and a plug-in's own numbers, as far as the
    method computes them. In a study it may have the `TRUTH` too.
    `errors` holds a message where a test failed and None elsewhere; it is None if none failed.
    """

    shape: tuple[int, int]
    values: Mapping[str, Floats]
    errors: NDArray[np.object_] | None = None
    details: Mapping[tuple[int, int], Mapping[str, Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, name: str) -> Floats:
        """The named values; NaN where there is none."""
        return self.values[name] if name in self.values else np.full(self.shape, np.nan)

    @property
    def messages(self) -> NDArray[np.object_]:
        return np.full(self.shape, None) if self.errors is None else self.errors

    @property
    def failed(self) -> NDArray[np.bool_]:
        return np.zeros(self.shape, bool) if self.errors is None else self.errors.astype(bool)

    def sets(self, start: int, stop: int) -> "Rows":
        values = {name: array[start:stop] for name, array in self.values.items()}
        errors = None if self.errors is None else self.errors[start:stop]
        return Rows((min(stop, len(self)) - start, self.shape[1]), values, errors)

    def failing(self, where: Any, message: str) -> "Rows":
        """These rows with `where` failed. A row that failed already keeps its first message."""
        if not where.any():
            return self
        errors = np.where(where & ~self.failed, message, self.messages)
        values = {name: np.where(where, np.nan, array) for name, array in self.values.items()}
        return Rows(self.shape, values, errors, self.details)


def failed_rows(shape: tuple[int, int], message: str) -> Rows:
    return Rows(shape, {}, np.full(shape, message, object))


def join_rows(parts: Sequence[Rows]) -> Rows:
    """Stack consecutive runs of data sets."""
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part.values)
    values = {name: np.concatenate([part[name] for part in parts]) for name in names}
    any_failed = any(part.errors is not None for part in parts)
    errors = np.concatenate([part.messages for part in parts]) if any_failed else None
    return Rows((sum(map(len, parts)), parts[0].shape[1]), values, errors)


def side_by_side(signals: Sequence[Rows]) -> Rows:
    """Join the results of single signals on the same data sets."""
    names = dict.fromkeys(name for rows in signals for name in rows.values)
    values = {name: np.hstack([rows[name] for rows in signals]) for name in names}
    errors = np.hstack([rows.messages for rows in signals])
    details = {
        (s, j): own for j, rows in enumerate(signals) for (s, _), own in rows.details.items()
    }
    return Rows((len(errors), len(signals)), values, errors if errors.any() else None, details)
