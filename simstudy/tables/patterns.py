"""A pattern that outcome and signal share, as columns of Z and a note that tells of them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.wording import listed
from simstudy.learners.dependence import SharedLevels, Wave
from simstudy.tables.found_notes import OVERRULE
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import Table

_TERM = re.compile(r"^the (co)?sine of (\d+ times )?")


class SharedPattern(NamedTuple):
    """Its `columns` for Z, their `form` in words, and the signals that are `sharing` it.

    It would leave next to nothing of the signals that are `taken`. Its levels may be `lots`.
    """

    name: str
    form: str
    columns: Mapping[str, pd.Categorical | Floats]
    sharing: list[str]
    taken: set[str]
    lots: bool = False

    @classmethod
    def of_levels(
        cls, found: SharedLevels, examined: Sequence[str], also: set[str]
    ) -> "SharedPattern":
        """Among the signals that were not `examined`, it may `also` take some out."""
        columns = {found.name: pd.Categorical(found.codes)}
        sharing, taken = [examined[j] for j in found.signals], {examined[j] for j in found.spared}
        return cls(found.name, "this factor", columns, sharing, taken | also, found.lots)

    @classmethod
    def of_wave(cls, name: str, found: Wave, examined: Sequence[str]) -> "SharedPattern":
        names = (
            f"the {kind} of {f'{count} times ' * (count > 1)}{name}"
            for count in range(1, len(found.terms) // 2 + 1)
            for kind in ("sine", "cosine")
        )
        columns = dict(zip(names, found.terms, strict=True))
        sharing, taken = [examined[j] for j in found.signals], {examined[j] for j in found.spared}
        return cls(name, "a smooth wave", columns, sharing, taken)

    def is_in(self, table: Table) -> bool:
        return any(name in table.frame for name in self.columns)


def with_pattern(
    table: Table, pattern: SharedPattern, time: str | None, fixed: set[str]
) -> Table | None:
    """For one that was read from this column of `time`. None if no signal would be tested with it.

    A signal that it would take out, as weekdays would a flag for weekends, is spared. So is one
    that is `fixed` by its calendar, since the peaks may be that signal's very effect.
    """
    spared = sorted(pattern.taken | fixed)
    if len(spared) == len(table.formula.signals):
        return None
    note = f"{_said(pattern, table.formula.outcome, spared)}; overrule that with {OVERRULE}."
    without = {name: (*table.spared.get(name, ()), *pattern.columns) for name in spared}
    for name, column in pattern.columns.items():
        table = table.with_condition(name, column)
    table = replace(table, factors={**table.factors, **dict.fromkeys(pattern.columns, time)})
    return replace(table, notes=(*table.notes, note), spared={**table.spared, **without})


def conditions_in_short(table: Table) -> list[str]:
    """With one name for all the sines and cosines of a wave."""
    names = table.formula.conditions
    return [*dict.fromkeys(_TERM.sub("", n) if n in table.factors else n for n in names)]


def as_written(factor: pd.Series, sheet: Sheet) -> pd.Categorical:
    """With the table's own names for the levels, or else with numbers from 1."""
    codes, values = pd.factorize(factor, sort=True)
    names = np.arange(1, len(values) + 1)
    if factor.name in sheet.cells:
        written = sheet.cells.loc[factor.index, str(factor.name)].groupby(codes).first()
        names = written.astype(str).to_numpy() if written.is_unique else names
    return pd.Categorical.from_codes(codes, pd.Index(names))


def _said(pattern: SharedPattern, outcome: str, spared: list[str]) -> str:
    sharing = [name for name in pattern.sharing if name not in spared]
    names = listed([outcome, *sharing], 5)
    subject = (f"{names} differs", f"Both {names} differ", f"{names} all differ")
    setter = "it" if pattern.taken.issuperset(spared) else "the calendar"
    but = f", but not for {listed(spared, 4)}, which {setter} sets" if spared else ""
    return f"{subject[min(len(sharing), 2)]} by {pattern.name}, so {pattern.form} joins Z{but}"
