"""A user's table, cut down to the columns of a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.data import Column, Data, Floats, Layout, Mask
from simstudy.core.formula import Formula
from simstudy.core.frames import data_from_frame, with_structure
from simstudy.core.wording import counted
from simstudy.support.limits import refuse_writing_out
from simstudy.tables.contrasts import two_values
from simstudy.tables.text import left_out_note, named_rows

_WRITTEN_ROWS, _WRITTEN_VALUES = 1_000_000, 20_000_000
ALONG_TIME = "time()"


class Recast(NamedTuple):
    """Another `cluster` and `time` for some signals' tests, and any `factor` that joins their Z."""

    cluster: pd.Series | None
    time: pd.Series | None
    factor: pd.Series | None


@dataclass(frozen=True)
class Table:
    """Float and categorical columns, indexed by the row numbers that the user sees.

    Every row has its outcome and conditions; signals may be missing. `swept` holds the signals
    that "." stood for, and `notes` says how anything doubtful was read. `cluster` and
    `time` say how rows depend on each other. `finding` is the note that tells of any such
    dependence which the formula did not declare; it is `doubtful` if chance may explain it.
    `factors` are the conditions that were found, each with the column of times that it was read
    from, if any; those of a smooth wave are numbers. `spared` names, by signal, those that its
    tests go without. A signal may also be spared a way of testing, such as `ALONG_TIME`; `recasts`
    says what then takes its place. `own_terms` are further found numbers in single signals' Z.

    A table with count() has a row for each counted row, under its cell's number, if those are few
    enough. Otherwise it keeps the cells, and `counts` says how many rows each stands for.
    """

    frame: pd.DataFrame
    formula: Formula
    swept: frozenset[str]
    file: Path | None
    notes: tuple[str, ...]
    cluster: pd.Series | None = None
    time: pd.Series | None = None
    finding: str = ""
    doubtful: bool = False
    counts: pd.Series | None = None
    name: str = "DataFrame"
    factors: Mapping[str, str | None] = field(default_factory=dict)
    spared: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    recasts: Mapping[str, Recast] = field(default_factory=dict)
    own_terms: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def dependent(self) -> bool:
        return self.cluster is not None or self.time is not None

    @property
    def dependent_in_part(self) -> bool:
        """Whether any signal's test allows for dependent rows."""
        return self.dependent or bool(self.recasts)

    @property
    def n(self) -> int:
        """The number of observations."""
        return self.rows_in(np.ones(len(self.frame), bool))

    def rows_in(self, chosen: Mask) -> int:
        return int(chosen.sum() if self.counts is None else self.counts[chosen].sum())

    @property
    def fits_in_rows(self) -> bool:
        """Whether `in_rows` gives every row. Clusters and times cannot do without them."""
        return self.n <= self._most_rows or self.dependent

    @property
    def _most_rows(self) -> int:
        return min(_WRITTEN_ROWS, _WRITTEN_VALUES // self.frame.shape[1])

    def in_rows(self) -> "Table":
        """With counted cells written out: in full if they fit, and otherwise in proportion."""
        if self.counts is None:
            return self
        if self.dependent:
            refuse_writing_out(self.n, self.frame.shape[1], "Allowing for clusters or time")
        scale = 1 if self.fits_in_rows else self._most_rows / self.n
        repeats = np.diff(np.rint(self.counts.cumsum() * scale), prepend=0).astype(np.int64)
        rows = self.frame.index.repeat(repeats)
        cluster, time = (one if one is None else one.loc[rows] for one in (self.cluster, self.time))
        frame = without_unused_levels(self.frame.loc[rows])
        said = f"The {self.n:,} counted rows are scaled down to {len(frame):,}, in proportion."
        notes = (*self.notes, said) if scale < 1 else self.notes
        return replace(self, frame=frame, notes=notes, cluster=cluster, time=time, counts=None)

    @cached_property
    def layout(self) -> Layout:
        def described(name: str) -> Column:
            levels = getattr(self.frame[name].dtype, "categories", None)
            levels = None if levels is None else tuple(levels.tolist())
            return self._marked(Column(name, levels))

        roles = (self.formula.signals, self.formula.conditions)
        signals, conditions = (tuple(map(described, role)) for role in roles)
        cluster, time = (None if c is None else str(c.name) for c in (self.cluster, self.time))
        return Layout(described(self.formula.outcome), signals, conditions, cluster, time)

    def _marked(self, column: Column) -> Column:
        if (name := column.name) not in self.factors:
            return column
        return replace(column, found=True, derived=self.factors[name] != name)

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

    def with_condition(self, name: str, column: pd.Series | pd.Categorical | Floats) -> "Table":
        formula = replace(self.formula, conditions=(*self.formula.conditions, name))
        return replace(self, frame=_with_columns(self.frame, {name: column}), formula=formula)

    def without_gaps(self, column: pd.Series) -> "Table":
        """Less the rows that a time or a cluster cannot place, with a note."""
        rows = self.frame.index
        if not len(gaps := rows[column.loc[rows].isna()]):
            return self
        notes = (*self.notes, left_out_note(len(gaps), column.name, gaps))
        return replace(self.in_only(~rows.isin(gaps)), notes=notes)

    def in_only(self, rows: Mask) -> "Table":
        """With these rows alone, and the levels that they have."""
        if rows.all():
            return self
        frame = without_unused_levels(self.frame[rows])
        cluster, time = (_at(frame.index, one) for one in (self.cluster, self.time))
        return replace(self, frame=frame, cluster=cluster, time=time)

    def missing_notes(self) -> list[str]:
        """A line for each signal that has missing values."""
        gaps = {name: ~self.complete([name]) for name in self.formula.signals}
        return [
            f"{name!r} is missing in {counted(self.rows_in(rows), 'row')} "
            f"({named_rows(self.frame.index[rows].unique())}), left out for that signal only."
            for name, rows in gaps.items()
            if rows.any()
        ]

    def complete(self, signals: Sequence[str]) -> Mask:
        """Which rows have all of these signals."""
        rows = np.ones(len(self.frame), bool)
        for name in signals:
            rows &= ~self.frame[name].array.isna()
        return rows

    def data_with_gaps(self, signals: Sequence[str]) -> Data:
        """These signals as arrays, in every row."""
        return self.data(signals, np.ones(len(self.frame), bool))

    def data(self, signals: Sequence[str], rows: Mask | None = None) -> Data:
        """These signals as arrays, in the given rows or else in all that have them."""
        if self.own_terms:
            return self.with_terms_of(signals).data(signals, rows)
        formula = replace(self.formula, signals=tuple(signals), count=None)
        if signals and self.spared:
            if recast := self.recast_for(signals):
                return self.recast_as(recast).data(signals, rows)
            unwanted = self.spared_by_all(signals)
            given = tuple(name for name in formula.conditions if name not in unwanted)
            formula = replace(formula, conditions=given)
        frame = self.frame[list(formula.columns)]
        rows = self.complete(signals) if rows is None else rows
        frame = frame if rows.all() else frame[rows]
        cluster, time = (_at(frame.index, one) for one in (self.cluster, self.time))
        data = with_structure(data_from_frame(frame, formula), cluster, time)
        marked = tuple(map(self._marked, data.layout.conditions))
        data = replace(data, layout=replace(data.layout, conditions=marked))
        return data if self.counts is None else replace(data, counts=self.counts.to_numpy()[rows])

    def with_terms_of(self, signals: Sequence[str]) -> "Table":
        """With these signals' own terms among the conditions, and no others."""
        table = replace(self, own_terms={})
        owned = (self.own_terms[name] for name in signals if name in self.own_terms)
        for term in (column for terms in owned for _, column in terms.items()):
            table = table.with_condition(str(term.name), np.asarray(_at(self.frame.index, term)))
            table = replace(table, factors={**table.factors, str(term.name): None})
        return table

    def given_for(self, signal: str) -> tuple[tuple[str, ...] | None, str | None]:
        """A key that is the same for signals whose tests have the same Z."""
        return self.spared.get(signal), signal if signal in self.own_terms else None

    def spared_by_all(self, signals: Sequence[str]) -> set[str]:
        return set.intersection(*({*self.spared.get(name, ())} for name in signals))

    def recast_for(self, signals: Sequence[str]) -> Recast | None:
        """The latest that these signals share."""
        ways = self.spared_by_all(signals)
        return next((self.recasts[way] for way in reversed([*self.recasts]) if way in ways), None)

    def treated_units(self, signals: Sequence[str]) -> Recast | None:
        """The widest units that keep one of these signals, which a joint test must respect too."""
        ways = {way for name in signals for way in self.spared.get(name, ())}
        own = (one for way, one in self.recasts.items() if way in ways)
        return next((one for one in own if one.factor is None), None)

    def sparing(
        self, signals: Sequence[str], way: str, recast: Recast, note: str | None
    ) -> "Table":
        spared = {name: (*self.spared.get(name, ()), way) for name in signals}
        recasts, notes = {**self.recasts, way: recast}, (*self.notes, *filter(None, [note]))
        return replace(self, spared={**self.spared, **spared}, recasts=recasts, notes=notes)

    def recast_as(self, recast: Recast) -> "Table":
        cluster, time, factor = (_at(self.frame.index, one) for one in recast)
        table = replace(self, cluster=cluster, time=time, recasts={})
        if factor is None:
            return table
        name = str(factor.name)
        if name in self.formula.conditions and self.frame[name].dtype == "category":
            return table
        name = f"each {name}" if name in self.frame else name
        table = table.with_condition(name, pd.Categorical(pd.factorize(factor)[0]))
        return replace(table, factors={**self.factors, name: None})


def _at(rows: pd.Index, column: pd.Series | None) -> pd.Series | None:
    """The rows of one counted cell share its number."""
    return None if column is None else column[~column.index.duplicated()].reindex(rows)


def without_unused_levels(frame: pd.DataFrame) -> pd.DataFrame:
    fewer = {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            values = column.array
            used = np.count_nonzero(np.bincount(values.codes[values.codes >= 0]))
            if used < len(values.categories):
                fewer[name] = values.remove_unused_categories()
    return _with_columns(frame, fewer)


def _with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """As `DataFrame.assign`, which cannot take a column that is called "self"."""
    frame = frame.copy(deep=False)
    for name, column in columns.items():
        frame[name] = column
    return frame
