"""How the rows of a table depend on each other, and what that costs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.wording import count_span, counted, listed
from simstudy.learners.dependence import ROW_ORDER, cluster_shares, persistence, rows_worth
from simstudy.tables import Table
from simstudy.tables.courses import enough_of

_LAGS = 20
_FEWEST_ROWS = 10


@dataclass(frozen=True)
class Likeness:
    """Of the outcome and then of some signals, given Z; None where the rows have no such order.

    `shares` are ICCs, and `correlations` has a column for each lag. `worth` is the number of
    independent rows that would give each signal's plain average slope the same precision.
    """

    names: list[str]
    shares: Floats | None
    correlations: Floats | None
    worth: Floats


def likeness(table: Table, signals: list[str]) -> Likeness | None:
    """None for independent rows. Each signal is measured on the rows that have it."""
    if not table.dependent:
        return None
    part = enough_of(table)
    usable = [name for name in signals if part.complete([name]).sum() >= _FEWEST_ROWS]
    if not usable:
        return None
    together = [usable] if part.complete(usable).all() else [[name] for name in usable]
    portions = [part.data(names) for names in together]

    def stacked(parts: list[Floats]) -> Floats:
        return np.concatenate([parts[0][:1], *(part[1:] for part in parts)])

    along_time = all(data.cluster is None for data in portions)  # as for a common signal
    clustered = table.cluster is not None and not along_time
    timed = table.time is not None or along_time
    return Likeness(
        [table.formula.outcome, *usable],
        stacked([cluster_shares(data) for data in portions]) if clustered else None,
        stacked([persistence(data, _LAGS) for data in portions]) if timed else None,
        np.concatenate([rows_worth(data) for data in portions])
        * len(table.frame)
        / len(part.frame),
    )


def arrangement(table: Table) -> str:
    """Such as "in 20 clusters by clinic, each in order of date"."""
    usual = _arranged(table.cluster, table.time)
    ways: dict[str, list[str]] = {usual: []}
    for name in table.formula.signals:
        recast = table.recast_for([name])
        way = _arranged(recast.cluster, recast.time) if recast else usual
        ways.setdefault(way, []).append(name)
    first, *others = (way for way, names in ways.items() if names)
    return ", but ".join([first, *(f"for {listed(ways[way], 4)} {way}" for way in others)])


def _arranged(cluster: pd.Series | None, time: pd.Series | None) -> str:
    parts = []
    if cluster is not None:
        parts.append(f"in {counted(cluster.nunique(), 'cluster')} by {cluster.name}")
    if time is not None:
        plain = time.name == ROW_ORDER
        parts.append("in the table's order" if plain else f"in order of {time.name}")
    return ", each ".join(parts) or "as independent"


def worth_sentence(table: Table, found: Likeness | None) -> str:
    if found is None:
        return ""
    rows = len(table.frame)
    opening = f"The tests take the {rows:,} rows {arrangement(table)}."
    if not len(known := found.worth[np.isfinite(found.worth)]):
        return opening
    low, high = (min(rows, int(float(f"{end:.2g}"))) for end in (known.min(), known.max()))
    worth = count_span([low, high])
    return (
        f"{opening} For a test that weighs all rows alike they are worth about {worth} "
        f"independent rows{', depending on the signal' * (low != high)}."
    )
