"""Arrays, lists and pandas objects as the named columns of one table."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeGuard

import numpy as np
import pandas as pd

from simstudy.support.errors import InputError

_ALIGN = "Take them from one table, or pass `.to_numpy()` of each to pair the rows by position."


class Variable(NamedTuple):
    """`role` is the argument that it came in, and `values` an array or a Series."""

    role: str
    name: str
    values: Any

    @property
    def cells(self) -> Any:
        """The values with no index."""
        if not isinstance(self.values, pd.Series):
            return self.values
        plain = isinstance(self.values.dtype, np.dtype)
        return self.values.to_numpy() if plain else self.values.array


def variables(x: Any, y: Any, z: Any, cluster: Any, time: Any) -> list[Variable]:
    """x, y, the columns of Z, and any cluster and time, with their rows paired."""
    conditions = _conditions(z, len(_column("x", x)))
    given = [("x", "x", x), ("y", "y", y), *(("z", *pair) for pair in conditions)]
    given += [(r, r, one) for r, one in (("cluster", cluster), ("time", time)) if one is not None]
    found: list[Variable] = []
    for role, usual, values in given:
        values = _column(usual, values)
        found.append(Variable(role, _name(values, usual, [one.name for one in found]), values))
    return _paired(found)


def _conditions(z: Any, rows: int) -> list[tuple[str, Any]]:
    """Each column of Z, with the name that it has unless it brings its own."""
    if z is None:
        return []
    z = z.to_pandas() if hasattr(z, "to_pandas") else z
    named = isinstance(z, pd.DataFrame | Mapping)
    pairs = list(z.items()) if named else [(None, one) for one in _columns_of(z, rows)]
    return [
        (key if _is_name(key) else f"z{i + 1}" if len(pairs) > 1 else "z", values)
        for i, (key, values) in enumerate(pairs)
    ]


def _columns_of(z: Any, rows: int) -> list[Any]:
    """A list holds columns if each of its items is as long as x, and otherwise rows."""
    if isinstance(z, list | tuple) and all(np.ndim(one) == 1 for one in z):
        if all(len(one) == rows for one in z) or any(isinstance(one, pd.Series) for one in z):
            return list(z)
        if len({len(one) for one in z}) > 1:
            raise InputError(f"The items of z differ in length. Give columns of {rows:,} values.")
        z = np.array(z, object)
    if getattr(z, "ndim", 1) != 2:
        return [z]
    if len(z) != rows:
        mend = "Pass z.T." if z.shape[1] == rows else "Give it a row for each value of x."
        raise InputError(f"z has the shape {z.shape}, but x has {rows:,} values. {mend}")
    return [z[:, i] for i in range(z.shape[1])]


def _column(name: str, values: Any) -> Any:
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    elif isinstance(values, pd.Index | pd.api.extensions.ExtensionArray | np.ma.MaskedArray):
        values = _without_index(values)
    elif not isinstance(values, np.ndarray | pd.Series):
        values = _as_array(name, values)
    if values.ndim == 2 and values.shape[1] == 1:
        values = np.asarray(values)[:, 0]
    if values.ndim != 1:
        raise InputError(
            f"{name} must hold one value for each row, but its shape is {values.shape}. Give one "
            "column; `simstudy.analyze` takes a table, and tests several signals at once."
        )
    if values.dtype.kind == "c":
        raise InputError(f"{name} holds complex numbers. Give real ones.")
    return values


def _as_array(name: str, values: Any) -> Any:
    """numpy would turn the numbers and gaps of a list into text if one item is text."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The items of {name} differ in length. Give one value a row.") from None
    return np.array(values, object) if array.dtype.kind in "US" else array


def _without_index(values: Any) -> Any:
    if isinstance(values, np.ma.MaskedArray):
        return np.array(values.tolist(), object)
    return values.array if isinstance(values, pd.Index) else values


def _is_name(name: Any) -> TypeGuard[str]:
    """Whether a formula can hold it."""
    return isinstance(name, str) and bool(name.strip()) and "`" not in name and name.isprintable()


def _name(values: Any, usual: str, taken: list[str]) -> str:
    """Its own if it has one, as in a table: a name chooses random streams, and may mark codes."""
    own = values.name if isinstance(values, pd.Series) else None
    name = " ".join((own if _is_name(own) else usual).split())
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    return name


def _paired(found: list[Variable]) -> list[Variable]:
    """Series are paired by their labels, as pandas would, and all else by position."""
    first = found[0]
    for other in found[1:]:
        if len(other.values) != len(first.values):
            raise InputError(
                f"x has {len(first.values):,} values, but {other.role} has {len(other.values):,}. "
                "Give each a value for every row, with NaN or None where one is missing."
            )
    indexes = [one.values.index for one in found if isinstance(one.values, pd.Series)]
    if all(index is indexes[0] or index.equals(indexes[0]) for index in indexes[1:]):
        return found
    if not all(index.is_unique and index.isin(indexes[0]).all() for index in indexes):
        raise InputError(f"The indexes of the pandas objects label different rows. {_ALIGN}")
    if len(indexes) < len(found):
        raise InputError(
            "The pandas objects have their rows in different orders, so it is not clear which "
            f"order the arrays beside them follow. {_ALIGN}"
        )
    return [one._replace(values=one.values.reindex(indexes[0])) for one in found]
