"""Units that a design makes clusters, such as the tanks that were treated, or five pairs.

A test of whether their rows are alike has little power, and would pass many that are.
"""

from collections.abc import Container, Mapping
from typing import NamedTuple

import pandas as pd

from simstudy.core.data import FEWEST_CLUSTERS
from simstudy.core.formula import as_term
from simstudy.core.wording import listed
from simstudy.learners.dependence import FEWEST_EXAMINED, ROW_ORDER
from simstudy.tables.candidates import FEWEST_JUDGED, UNNAMED_CLUSTERS, names_a_sample
from simstudy.tables.cluster_numbers import first_fixed
from simstudy.tables.found_notes import with_advice
from simstudy.tables.table import Table

_FEWEST_ROWS, _LIKE_PAIRS = 1.5, 4  # to a unit, on average


class UnitDesign(NamedTuple):
    """Each row's `unit`, and the `note` that says why those are clusters."""

    unit: pd.Series
    note: str

    @classmethod
    def of(cls, table: Table, labels: Mapping[str, pd.Series]) -> "UnitDesign | None":
        """For the widest of these unused `labels` that the design singles out."""
        if table.dependent:
            return None
        signals = [name for name in table.formula.signals if name not in labels]
        for unit in sorted(labels.values() if signals else (), key=pd.Series.nunique):
            unit = unit.loc[table.frame.index]
            if unit.hasnans or not FEWEST_CLUSTERS <= unit.nunique() <= len(unit) / _FEWEST_ROWS:
                continue
            if _is_assigned(table, signals, unit):
                why = f"Each {unit.name} has one value of {listed(signals, 4)}"
            elif _is_small(unit) and _may_be_a_subject(table, signals, unit):
                why = f"Each {unit.name} has rows that may be alike, and too few to show it"
            else:
                continue
            term = as_term("cluster", unit.name)
            return cls(unit, with_advice(f"{why}, so they are taken for clusters", term))
        return None

    def goes_before(self, searched: Table, columns: Container[str]) -> bool:
        """The runs of a few units may have passed for a drift, or for batches with no column."""
        if not searched.dependent or len(searched.frame) < FEWEST_EXAMINED:
            return True
        if searched.cluster is not None:
            guessed = searched.cluster.name not in columns and searched.time is None
        else:
            guessed = searched.time is not None and searched.time.name == ROW_ORDER
        return guessed and self.unit.nunique() < UNNAMED_CLUSTERS


def _is_assigned(table: Table, signals: list[str], unit: pd.Series) -> bool:
    """Whether every signal is set for whole units, and does more than name them."""
    if not names_a_sample(str(unit.name)):
        return False
    columns = (table.frame[name] for name in signals)
    return all(
        first_fixed(table, [str(column.name)], unit)
        and not (column.dtype == "category" and column.nunique() == unit.nunique())
        for column in columns
    )


def _is_small(unit: pd.Series) -> bool:
    unsearched = len(unit) < FEWEST_EXAMINED or unit.nunique() < FEWEST_JUDGED
    return unsearched and len(unit) <= _LIKE_PAIRS * unit.nunique()


def _may_be_a_subject(table: Table, signals: list[str], unit: pd.Series) -> bool:
    """By its name, or as each has every value of a signal just once."""
    matched = (pd.crosstab(unit, table.frame[name]).eq(1).all(axis=None) for name in signals)
    return names_a_sample(str(unit.name)) or any(matched)
