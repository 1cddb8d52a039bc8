"""The same data, written down differently or given a link."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from simstudy.core.data import Column, Data
from simstudy.core.streams import stream

# A power of two changes no digit in binary, so a method that is free of units repeats every step.
_FACTOR = 1024
_OFFSET = 1000
_LINKED_SHARE = 0.9  # a perfect link would leave some models with no finite fit


@dataclass(frozen=True)
class Variant:
    """`change` gives None for data that lack the column. An `exact` one alters no rounding and no
    order, so that even a random method must give the same result from the same seed.
    """

    check: str
    text: str
    change: Callable[[Data], Data | None]
    exact: bool = False


def _in_other_units(part: str, factor: float, offset: float, data: Data) -> Data | None:
    """Of the signals only the first, or a method that weighs them by their size would pass."""
    layout = data.layout
    columns = {"x": layout.signals[:1], "y": (layout.outcome,), "z": layout.conditions}[part]
    numeric = [i for i, column in enumerate(columns) if not column.categorical]
    values = getattr(data, part).copy()
    rows = np.atleast_2d(values)
    rows[numeric] = rows[numeric] * factor + offset
    return replace(data, **{part: values}) if numeric else None


def _shuffled(data: Data) -> Data:
    return data.rows(stream("row order").permutation(data.n))


def _relabelled(data: Data) -> Data | None:
    """Codes are rotated: reversing them would not catch a method that takes them for numbers."""
    z, columns = data.z.copy(), list(data.layout.conditions)
    for i in data.layout.categorical_z:
        count = columns[i].classes
        z[i] = (z[i] + 1) % count
        columns[i] = Column(columns[i].name, tuple(f"label {k}" for k in range(count)))
    layout = replace(data.layout, conditions=tuple(columns))
    return replace(data, layout=layout, z=z) if layout.categorical_z else None


def with_a_link(data: Data, signal: int) -> Data:
    """In most rows, the signal's values are dealt out again in the order of the outcome's.

    That is a strong link whatever the types of the columns, and every column keeps its values.
    """
    x, rows = data.x.copy(), stream("a link").permutation(data.n)
    rows = rows[: round(_LINKED_SHARE * data.n)]
    x[signal, rows[np.argsort(data.y[rows], kind="stable")]] = np.sort(x[signal, rows])
    return replace(data, x=x)


def _unit_changes(part: str, name: str) -> list[Variant]:
    change = partial(_in_other_units, part)
    return [
        Variant("units", f"{name} times {_FACTOR}", partial(change, _FACTOR, 0), exact=True),
        Variant("units", f"{name} over {_FACTOR}", partial(change, 1 / _FACTOR, 0), exact=True),
        Variant("units", f"{name} plus {_OFFSET}", partial(change, 1, _OFFSET)),
    ]


VARIANTS = (
    *_unit_changes("x", "the signal"),
    *_unit_changes("y", "the outcome"),
    *_unit_changes("z", "Z"),
    Variant("row_order", "the rows shuffled", _shuffled),
    Variant("labels", "the groups relabelled", _relabelled),
)
