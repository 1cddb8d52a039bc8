"""A pilot has one Z, one set of clusters and one time: those of its linked signal's test."""

from collections.abc import Sequence
from dataclasses import replace

from simstudy.core.wording import listed
from simstudy.support.errors import InputError
from simstudy.tables.common_signals import BY_CLUSTERS
from simstudy.tables.table import Table
from simstudy.tables.unit_signals import too_few_units


def as_tested(table: Table, linked: str, needed: Sequence[str]) -> Table:
    """Z keeps the patterns that were found for the `linked` signal and all that are `needed`."""
    units = table.treated_units([linked])
    if fault := too_few_units(units):
        raise InputError(f"The pilot of {linked!r} has {fault}.")
    table = _without_signals_that_z_sets(_with_patterns_of(table, [linked, *needed]), linked)
    table = table.with_terms_of([linked])
    if not units and BY_CLUSTERS in table.spared.get(linked, ()):
        note = f"Since the clusters share {linked!r}, more rows mean more times, not more clusters."
        table = replace(table, notes=(*table.notes, note)).recast_as(table.recasts[BY_CLUSTERS])
    return replace(table.recast_as(units) if units else table, recasts={}, spared={})


def _with_patterns_of(table: Table, signals: list[str]) -> Table:
    unwanted = {way for name in signals for way in table.spared.get(name, ())}
    given = tuple(name for name in table.formula.conditions if name not in unwanted)
    factors = {name: time for name, time in table.factors.items() if name in given}
    return replace(table, formula=replace(table.formula, conditions=given), factors=factors)


def _without_signals_that_z_sets(table: Table, linked: str) -> Table:
    """One that is spared a pattern only because it has further rows can stay."""
    signals, lacking = table.formula.signals, ~table.complete([linked])
    fixed = [
        name
        for name in signals
        if table.factors.keys() & table.spared.get(name, ())
        and not (table.complete([name]) & lacking).any()
    ]
    if not fixed:
        return table
    note = (
        f"The pilot leaves out {listed(map(repr, fixed), 4)}, which a pattern in its Z sets. To "
        "study such a signal, make it the `signal`."
    )
    kept = tuple(name for name in signals if name not in fixed)
    return replace(table, formula=replace(table.formula, signals=kept), notes=(*table.notes, note))
