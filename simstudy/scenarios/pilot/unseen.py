"""Units between which the linked signal's effect differs, but which `analyze` takes no note of.

Their slopes scatter its results all the same. So the rows are drawn in those units, and methods are
handed them as the user's analysis will have them: as if they were independent.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from simstudy.core.data import Batch, Data, Integers
from simstudy.core.signals import with_only_signals
from simstudy.core.streams import Rng
from simstudy.scenarios.generator import Recipe

if TYPE_CHECKING:
    from simstudy.tables.sheet import Sheet
    from simstudy.tables.table import Table


@dataclass(frozen=True)
class WithoutClusters(Recipe):
    """It draws its rows in clusters, and does not say so."""

    @classmethod
    def of(cls, recipe: Recipe) -> "WithoutClusters":
        return replace(cls(**vars(recipe)), layout=replace(recipe.layout, cluster=None))

    def __call__(self, n: int, sets: int, rng: Rng) -> Batch:
        batch = super().__call__(n, sets, rng)
        return replace(batch, layout=replace(batch.layout, cluster=None), cluster=None)


def unused_units(sheet: "Sheet", table: "Table") -> dict[str, Integers]:
    """Codes for the columns outside the formula that are named like units; -1 for a gap."""
    from simstudy.tables.candidates import possible_clusters
    from simstudy.tables.roles import names_units

    columns = sheet.cells.columns.drop_duplicates(keep=False)
    unused = [name for name in columns if name not in table.formula.names]
    outcome = table.frame[table.formula.outcome]
    found = possible_clusters(sheet, list(filter(names_units, unused)), outcome, [])
    return {str(codes.name): codes.fillna(-1).to_numpy(np.int64) for codes in found}


def in_unseen_clusters(
    data: Data, linked: int, units: Mapping[str, Integers], notes: list[str]
) -> Data | None:
    """With those of the `units` for clusters whose slopes differ most plainly, if any do."""
    from simstudy.learners.dependence.examination import FEWEST_EXAMINED, Examination
    from simstudy.learners.dependence.varying_effects import with_varying_effects

    if not units or data.n < FEWEST_EXAMINED:
        return None
    examined = Examination(with_only_signals(data, [linked]), list(units.values()))
    if (name := with_varying_effects(examined, units)[0]) is None:
        return None
    notes.append(
        f"This formula treats the rows of one {name!r} as independent, and so do the simulated "
        "tests. They then find a link too often when the average effect is 0. To plan for that "
        f"average, add cluster({name}) to the formula, here and in the analysis."
    )
    alone = units[name] < 0
    codes = np.unique(np.where(alone, -1 - np.arange(data.n), units[name]), return_inverse=True)[1]
    return replace(data, layout=replace(data.layout, cluster=name), cluster=codes)
