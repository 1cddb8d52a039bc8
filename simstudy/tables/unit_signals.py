"""Signals that have one value in each of a few named units, such as a diet in three tanks.

Their test has only those units to compare, whatever the other signals allow. With under four it
must fail: any difference between the tanks would pass for an effect of the diet.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from simstudy.core.data import FEWEST_CLUSTERS
from simstudy.core.formula import as_term
from simstudy.core.wording import listed
from simstudy.tables.candidates import UNNAMED_CLUSTERS, names_a_factor, names_a_sample
from simstudy.tables.cluster_numbers import fixed_within
from simstudy.tables.crossovers import Columns
from simstudy.tables.found_notes import OVERRULE, with_advice
from simstudy.tables.table import Recast, Table

_SUFFIX = re.compile(r"[ _.-]?(id|key|code|name|number|num|no|nr|#)\.?$")
_PROPER_NAME = re.compile(r"name|label|city|town|location|place|country|region", re.I)
_FEWEST_ROWS = 1.5  # to a unit, on average


def with_signals_of_units(table: Table, labels: Columns) -> Table:
    """With each such signal tested between the widest of these unused `labels` that keep it."""
    if table.formula.cluster:
        return table
    units = sorted(_few_units(table, labels), key=pd.Series.nunique)
    taken = {unit.name for unit in units}
    left = [name for name in table.formula.signals if name not in taken]
    for unit in units:
        fixed = [n for n in fixed_within(table, left, unit) if not _names(table.frame[n], unit)]
        left = [name for name in left if name not in fixed]
        if own := [name for name in fixed if not _is_served(table, name, unit)]:
            table = _between(table, own, unit)
    return table


def _between(table: Table, signals: list[str], unit: pd.Series) -> Table:
    """Rows with no unit are left out, unless the test will fail anyway."""
    note = None
    if unit.nunique() >= FEWEST_CLUSTERS:
        table = table.without_gaps(unit)
        fixed = f"Each {unit.name} has one value of {listed(signals, 4)}"
        term = as_term("cluster", unit.name)
        note = with_advice(f"{fixed}, so they are clusters in that test", term)
    others = tuple(name for name in table.formula.signals if name != unit.name)
    table = replace(table, formula=replace(table.formula, signals=others))
    recast = Recast(unit.ffill().bfill().loc[table.frame.index], None, None)
    return table.sparing(signals, f"units in {unit.name}", recast, note)


def too_few_units(units: Recast | None) -> str | None:
    """Why a signal that such `units` keep cannot be tested, and the mend; None if it can be."""
    if units is None or units.cluster is None or units.cluster.nunique() >= FEWEST_CLUSTERS:
        return None
    return (
        f"too few clusters: each {units.cluster.name} has one value of the signal, and there are "
        f"only {units.cluster.nunique()}, so its effect cannot be told from their own differences. "
        f"Gather at least {FEWEST_CLUSTERS}, or compare just these with {OVERRULE}"
    )


def _few_units(table: Table, labels: Columns) -> Iterator[pd.Series]:
    """Among the `labels`, and the signals that "." swept up."""
    swept = {name: table.frame[name] for name in table.formula.signals if name in table.swept}
    for name, column in {**swept, **labels}.items():
        if plainly_names_units(name):
            unit = column.loc[table.frame.index]
            if unit.nunique() <= min(UNNAMED_CLUSTERS, len(unit) / _FEWEST_ROWS):
                yield unit


def plainly_names_units(name: str) -> bool:
    """A "class" or a "plan_id" of so few values is more often a factor."""
    stem = _stem(name)
    if stem == "class" or names_a_factor(name):
        return False
    return names_a_sample(name) and (not stem or names_a_sample(stem))


def _stem(name: object) -> str:
    return _SUFFIX.sub("", str(name).casefold())


def _names(signal: pd.Series, unit: pd.Series) -> bool:
    """Whether the signal only says which unit a row is of, so that the question is about those."""
    if signal.nunique() < unit.nunique():
        return False
    name = str(signal.name)
    if names_a_sample(name) or _PROPER_NAME.search(name) or _stem(name) == _stem(unit.name):
        return True
    return signal.dtype == "category" and signal.nunique() > 2 and not names_a_factor(name)


def _is_served(table: Table, signal: str, unit: pd.Series) -> bool:
    """Whether its test has clusters that are not merely parts of these units."""
    if unit.nunique() < FEWEST_CLUSTERS:
        return False
    cluster = (table.recast_for([signal]) or table).cluster
    if cluster is None:
        return False
    return bool(
        cluster.nunique() <= unit.nunique()
        or unit.groupby(cluster, observed=True).nunique().max() > 1
    )
