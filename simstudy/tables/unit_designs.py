"""Units that a design makes clusters, such as the tanks that were treated, or five pairs.

A test of whether their rows are alike has little power, and would pass many that are.
"""

from collections.abc import Container, Iterator
from math import log
from typing import NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.data import FEWEST_CLUSTERS, Floats, Integers
from simstudy.core.formula import as_term
from simstudy.core.groups import group_means
from simstudy.core.wording import listed
from simstudy.learners.dependence import FEWEST_EXAMINED, ROW_ORDER
from simstudy.learners.dependence.grids import TwoWay, joined_codes
from simstudy.learners.dependence.levels import between_levels
from simstudy.learners.dependence.measures import available_residuals
from simstudy.learners.dependence.sorting import is_in_runs
from simstudy.tables.candidates import UNNAMED_CLUSTERS, names_a_factor, names_a_sample
from simstudy.tables.cluster_numbers import first_fixed
from simstudy.tables.crossovers import Columns
from simstudy.tables.found_notes import with_advice
from simstudy.tables.number_codes import FEWEST_JUDGED, MOST_RATINGS
from simstudy.tables.sheet import Sheet
from simstudy.tables.table import Table

_FEWEST_ROWS, _LIKE_PAIRS = 1.5, 4  # to a unit, on average
_TO_A_SETTING = 3  # units, at least
_MOST_SIGNALS = 20
_EVEN = 1.5  # the largest unit's rows over the smallest's
_COMPLETE = 0.8  # the share of a design's cells that have all their rows
_FAINT, _HINT = 0.1, 0.25  # levels of significance


class UnitDesign(NamedTuple):
    """Each row's `unit`, and the `note` that says why those are clusters."""

    unit: pd.Series
    note: str

    @classmethod
    def of(cls, table: Table, labels: Columns, sheet: Sheet) -> "UnitDesign | None":
        """Among these unused `labels`, the widest treated units, or else the finest subjects."""
        signals = [name for name in table.formula.signals if name not in labels]
        if table.dependent or not signals:
            return None
        unused = (labels[name] for name in labels if not names_a_factor(name))
        units = sorted((unit.loc[table.frame.index] for unit in unused), key=pd.Series.nunique)
        units = [u for u in units if not u.hasnans and _FEWEST_ROWS * u.nunique() <= len(u)]
        designs = cls._suggested(table, signals, units, labels, sheet)
        return next((one for one in designs if _are_enough(table, signals, one.unit)), None)

    @classmethod
    def _suggested(
        cls, table: Table, signals: list[str], units: list[pd.Series], labels: Columns, sheet: Sheet
    ) -> Iterator["UnitDesign"]:
        for unit in units:
            assigned = _is_assigned(table, signals, unit)
            if assigned and (
                _is_named(unit) or _is_numbered_like_units(table, unit, labels, sheet)
            ):
                yield cls._as_they_are(unit, f"one value of {listed(signals, 4)}")
        for unit in sorted(units, key=lambda unit: (-unit.nunique(), not _is_named(unit))):
            if _is_a_subject(table, signals[:_MOST_SIGNALS], unit):
                yield cls._as_they_are(unit, "rows that may be alike, and too few to show it")
        for unit in reversed(units) if len(signals) == 1 else ():
            if restarted := cls._if_restarted(table, signals[0], unit):
                yield restarted

    @classmethod
    def _as_they_are(cls, unit: pd.Series, have: str) -> "UnitDesign":
        finding = f"Each {unit.name} has {have}, so they are taken for clusters"
        return cls(unit, with_advice(finding, as_term("cluster", unit.name)))

    @classmethod
    def _if_restarted(cls, table: Table, signal: str, label: pd.Series) -> "UnitDesign | None":
        """As where each arm has mice 1 to 3. The same mice in each arm would differ alike."""
        arms = pd.factorize(table.frame[signal])[0]
        few = label.nunique() < FEWEST_JUDGED and _is_named(label)
        if not (few and arms.min() == 0 and is_in_runs(arms)):
            return None
        codes = label.to_numpy(np.int64)
        cells, grid = joined_codes(arms, codes), TwoWay.of(arms, codes)
        if not (grid and _is_laid_out(cells)) or grid.chance(_outcome(table)) > _HINT:
            return None
        finding = (
            f"The labels of {label.name} seem to start again for each value of {signal}, so each "
            "pair of the two is taken for a cluster"
        )
        unit = pd.Series(cells, label.index, name=f"{label.name} in {signal}")
        return cls(unit, with_advice(finding, "cluster() of a column that joins the two"))

    def goes_before(self, searched: Table, columns: Container[str]) -> bool:
        """A few units may have been taken for a drift, for unnamed batches or for their parts."""
        if not searched.dependent or len(searched.frame) < FEWEST_EXAMINED:
            return True
        cluster, time = searched.cluster, searched.time
        if cluster is None:
            mistaken = time is not None and time.name == ROW_ORDER
        elif cluster.name in columns:
            inside = self.unit.groupby(cluster).nunique().max() == 1
            mistaken = inside and cluster.nunique() > self.unit.nunique() and _is_named(self.unit)
        else:
            mistaken = time is None
        return bool(mistaken and self.unit.nunique() <= UNNAMED_CLUSTERS)


def _is_named(unit: pd.Series) -> bool:
    return names_a_sample(str(unit.name))


def _are_enough(table: Table, signals: list[str], unit: pd.Series) -> bool:
    """For a test of each signal, in the rows that have it."""
    present = table.frame[signals].notna().groupby(unit).any()
    return bool(present.sum().min() >= FEWEST_CLUSTERS)


def _is_assigned(table: Table, signals: list[str], unit: pd.Series) -> bool:
    """Whether every signal is set for whole units, and does more than name them."""
    if not all(first_fixed(table, [name], unit) for name in signals):
        return False
    return bool((table.frame[signals].select_dtypes("category").nunique() < unit.nunique()).all())


def _is_numbered_like_units(table: Table, unit: pd.Series, labels: Columns, sheet: Sheet) -> bool:
    """Evenly laid out as 1, 2, 3 or M1, M2, M3, with several to each setting of other columns."""
    if not _is_laid_out(unit.to_numpy(np.int64)):
        return False
    texts = sheet.cells.loc[unit.drop_duplicates().index, str(unit.name)].astype("str")
    stems, numbers = (texts.str.extract(r"^(\D*)(\d+)(?:\.0)?$")[part] for part in (0, 1))
    if stems.hasnans or stems.nunique() > 1 or np.ptp(numbers.astype(float)) >= len(numbers):
        return False
    others = [*(table.frame[name] for name in table.formula.signals), *labels.values()]
    others += [table.frame[table.formula.conditions[i]] for i in table.layout.categorical_z]
    fixed = [c for c in others if c.name != unit.name and c.groupby(unit).nunique().max() == 1]
    return bool(fixed) and _TO_A_SETTING * unit.groupby(fixed).ngroups <= len(numbers)


def _is_laid_out(codes: Integers) -> bool:
    """Whether the levels have equally many rows, or about so and one run each."""
    sizes = np.unique(codes, return_counts=True)[1]
    return not np.ptp(sizes) or (sizes.max() <= _EVEN * sizes.min() and is_in_runs(codes))


def _is_a_subject(table: Table, signals: list[str], unit: pd.Series) -> bool:
    """By its name where the search cannot judge, or as a signal is spread evenly over the units."""
    count, named = unit.nunique(), _is_named(unit)
    if not FEWEST_CLUSTERS <= count <= MOST_RATINGS or len(unit) > _LIKE_PAIRS * count:
        return False
    even = next((table.frame[name] for name in signals if _is_even(table.frame[name], unit)), None)
    if even is not None and named:
        return True
    if even is None and not (named and (len(unit) < FEWEST_EXAMINED or count < FEWEST_JUDGED)):
        return False
    left = _outcome(table)
    if even is not None:
        left = left - group_means(left, even.factorize(use_na_sentinel=False)[0])
    evidence = between_levels(left[None], unit.to_numpy(np.int64)).item()
    return bool(evidence > -log(_HINT if named else _FAINT))


def _is_even(signal: pd.Series, unit: pd.Series) -> bool:
    cells = pd.crosstab(unit, signal).to_numpy()
    return bool(cells.shape[1] > 1 and np.mean(cells == cells.max()) >= _COMPLETE)


def _outcome(table: Table) -> Floats:
    data = table.data_with_gaps([])
    return available_residuals(data, data.y)
