"""A user's table, cut down to the columns of a formula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.data import Column, Data, Layout
from simstudy.core.formula import Formula
from simstudy.core.frames import data_from_frame, with_structure
from simstudy.core.wording import counted
from simstudy.tables.contrasts import two_values
from simstudy.tables.text import named_rows

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Table:
    """Float and categorical columns, indexed by the row numbers that the user sees.

    Every row has its outcome and conditions; signals may be missing. `swept` holds the signals
    that "." stood for, and `notes` says how anything doubtful was read. `cluster` and
    `time` say how rows depend on each other. `finding` is the note that tells of any such
    dependence which the formula did not declare.
    """

    frame: pd.DataFrame
    formula: Formula
    swept: frozenset[str]
    file: Path | None
    notes: tuple[str, ...]
    cluster: pd.Series | None = None
    time: pd.Series | None = None
    finding: str = ""

    @property
    def dependent(self) -> bool:
        return self.cluster is not None or self.time is not None

    @property
    def name(self) -> str:
        return self.file.name if self.file else "DataFrame"

    @cached_property
    def layout(self) -> Layout:
        def described(name: str) -> Column:
            levels = getattr(self.frame[name].dtype, "categories", None)
            return Column(name, None if levels is None else tuple(levels.tolist()))

        roles = (self.formula.signals, self.formula.conditions)
        signals, conditions = (tuple(map(described, role)) for role in roles)
        cluster, time = (None if c is None else str(c.name) for c in (self.cluster, self.time))
        return Layout(described(self.formula.outcome), signals, conditions, cluster, time)

    @cached_property
    def signal_values(self) -> dict[str, tuple[Any, ...]]:
        """Those of each signal that has two, the reference first."""
        return {s.name: s.levels for s in self.layout.signals if s.levels and s.classes == 2}

    @cached_property
    def outcome_values(self) -> tuple[Any, ...]:
        """Those of an outcome that has two, the second being its event; otherwise empty."""
        return two_values(self.frame[self.formula.outcome])

    def contrast(self, signal: str, less: str = "-") -> str | None:
        """Such as "drug - placebo" for a signal with two values; otherwise None."""
        values = self.signal_values.get(signal)
        return f"{values[1]} {less} {values[0]}" if values else None

    def missing_notes(self) -> list[str]:
        """A line for each signal that has missing values."""
        gaps = {name: self.frame.index[~self.complete([name])] for name in self.formula.signals}
        return [
            f"{name!r} is missing in {counted(len(rows), 'row')} ({named_rows(rows)}), left out "
            "for that signal only."
            for name, rows in gaps.items()
            if len(rows)
        ]

    def complete(self, signals: Sequence[str]) -> Mask:
        """Which rows have all of these signals."""
        rows = np.ones(len(self.frame), bool)
        for name in signals:
            rows &= self.frame[name].notna().to_numpy()
        return rows

    def data(self, signals: Sequence[str], rows: Mask | None = None) -> Data:
        """These signals as arrays, in the given rows or else in all that have them."""
        formula = replace(self.formula, signals=tuple(signals))
        frame = self.frame[list(formula.columns)]
        rows = self.complete(signals) if rows is None else rows
        frame = frame if rows.all() else frame[rows]
        structure = (self.cluster, self.time)
        cluster, time = (one if one is None else one.reindex(frame.index) for one in structure)
        return with_structure(data_from_frame(frame, formula), cluster, time)
