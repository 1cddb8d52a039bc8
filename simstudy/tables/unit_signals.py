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
    taken = {*labels, *(unit.name for unit in units)}
    left = [name for name in table.formula.signals if name not in taken]
    for unit in units:
        fixed = [n for n in fixed_within(table, left, unit) if not _names(table.frame[n], unit)]
        left = [name for name in left if name not in fixed]
        if own := [name for name in fixed if not _is_served(table, name, unit)]:
            table = _between(table, own, unit)
    return table


def _between(table: Table, signals: list[str], unit: pd.Series) -> Table:
    """Rows with no unit are left out, unless the test will fail anyway."""
    if unit.nunique() >= FEWEST_CLUSTERS:
        table = table.without_gaps(unit)
    others = tuple(name for name in table.formula.signals if name != unit.name)
    table = replace(table, formula=replace(table.formula, signals=others))
    recast = Recast(unit.ffill().bfill().loc[table.frame.index], None, None)
    return table.sparing(signals, f"units in {unit.name}", recast, _note(signals, unit))


def too_few_units(signals: list[str], unit: pd.Series) -> str:
    """The cause and the mend."""
    return (
        f"Each {unit.name} has one value of {listed(signals, 4)}, and {unit.nunique()} are too few "
        f"clusters to tell an effect from their own differences; gather at least "
        f"{FEWEST_CLUSTERS}, or compare just these with {OVERRULE}."
    )


def _note(signals: list[str], unit: pd.Series) -> str:
    if unit.nunique() < FEWEST_CLUSTERS:
        return too_few_units(signals, unit)
    fixed = f"Each {unit.name} has one value of {listed(signals, 4)}"
    return with_advice(f"{fixed}, so they are clusters in that test", as_term("cluster", unit.name))


def _few_units(table: Table, labels: Columns) -> Iterator[pd.Series]:
    """Among the `labels`, and the signals that "." swept up."""
    swept = {name: table.frame[name] for name in table.formula.signals if name in table.swept}
    for name, column in {**swept, **labels}.items():
        if _plainly_names_units(name):
            unit = column.loc[table.frame.index]
            if unit.nunique() <= min(UNNAMED_CLUSTERS, len(unit) / _FEWEST_ROWS):
                yield unit


def _plainly_names_units(name: str) -> bool:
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
