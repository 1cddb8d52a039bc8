"""Assignment to two arms at random, in numbers that the design fixes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.data import Floats, Integers, Layout, cell_codes
from simstudy.core.shares import sizes_by_share
from simstudy.core.streams import Rng, random_words
from simstudy.scenarios.generator import Background
from simstudy.scenarios.laws import Law
from simstudy.scenarios.signals import SignalsAndDrivers
from simstudy.scenarios.truths import Cast, Role
from simstudy.support.compiled import kernel


@dataclass(frozen=True)
class Assignment:
    """One signal, which is 1 for the share `treated` of the rows, or of `whole` clusters.

    Rows are assigned within each cell of cluster, group and, if `factored`, factors.
    """

    layout: Layout
    treated: float
    whole: bool
    factored: bool

    @property
    def shares(self) -> Floats:
        return np.array([1 - self.treated, self.treated])

    @property
    def cast(self) -> Cast:
        law = Law(np.array([[0.0], [1.0]]), self.shares[:, None], two_valued=True)
        cause = Role(law, law.centred(law.points), {}, {}, scale=float(self.shares.prod()))
        return Cast([law], {0: cause}, units=1.0)

    def draw(self, rows: Background, rng: Rng) -> SignalsAndDrivers:
        sets, cluster = rows.units.sets, rows.units.cluster
        if self.whole and cluster is not None:
            sizes = np.bincount(cluster[0])
            x = self._assigned(np.zeros((1, len(sizes)), np.int64), sets, rng).repeat(sizes, axis=1)
        else:
            cells = cell_codes(self.layout, rows.z) if self.factored else rows.stratum
            if cluster is not None:
                cells = cluster * (cells.max() + 1) + cells
            if cells.max() > cells.size:
                cells = np.unique(cells, return_inverse=True)[1].reshape(cells.shape)
            x = self._assigned(cells, sets, rng)
        return x[:, None], x[:, None]

    def _assigned(self, cells: Integers, sets: int, rng: Rng) -> Floats:
        count = cells.shape[1]
        words = random_words(rng, sets, count)
        treated = sizes_by_share(self.shares, count)[1]
        return _assign(np.ascontiguousarray(cells), treated, words)

    def recorded(self, own: Floats, rows: Background) -> Floats:
        return own


@kernel
def _assign(cells: Integers, treated: int, words: Any) -> Floats:
    """Choose `treated` units of each set, with each cell within one of its share of them.

    The cells' fractions of a unit are carried from one to the next, from a random start, so that
    every unit has the same chance. Within a cell, each unit in turn is chosen with the chance that
    the number still wanted has among those left. `cells` may have one row for all sets.
    """
    count = cells.shape[1]
    chosen = np.empty((len(words), count))
    sizes, left, wanted = np.zeros((3, cells.max() + 1), np.int64)
    for s in range(len(words)):
        cell, word, out = cells[min(s, len(cells) - 1)], words[s], chosen[s]
        if s < len(cells):
            sizes = np.bincount(cell)
        carried = np.int64(word[count]) * count >> 32
        for c in range(len(sizes)):
            left[c] = sizes[c]
            wanted[c], carried = divmod(carried + sizes[c] * treated, count)
        for i in range(count):
            own = np.uint64(cell[i])
            taken = word[i] * left[own] >> 32 < wanted[own]
            out[i] = taken
            wanted[own] -= taken
            left[own] -= 1
    return chosen
