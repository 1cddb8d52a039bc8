"""Clusters whose labels start again in each level of a wider factor, as classes A and B in schools.

Each pair of labels is then a cluster. A label that means the same everywhere, such as a sex, also
makes those cells differ. So only what the two columns do not explain one by one counts.
"""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field
from itertools import combinations, islice, product
from math import log

import numpy as np

from simstudy.core.data import Integers
from simstudy.learners.dependence.examination import Examination, Shown
from simstudy.learners.dependence.grids import TwoWay, joined_codes

# Levels of significance. The outcome needs less evidence where a signal is set cell by cell.
_CLEAR, _FAINT, _NOT_DENIED, _CERTAIN = 0.04, 0.1, 0.3, 1e-3
_MOST_PAIRS = 24


@dataclass(frozen=True)
class Labels:
    """The `codes` of unused columns of labels, from left to right.

    `units` are the columns, among these and in Z, whose names say that they hold units.
    """

    codes: Mapping[str, Integers] = field(default_factory=dict)
    units: Set[str] = frozenset()


@dataclass(frozen=True)
class Nest:
    """Clusters that two columns make up.

    The `inner` labels alone would be wider clusters, as they truly are where subjects are crossed
    with tasks. They are `superseded` if they show no effect of their own.
    """

    outer: str
    inner: str
    codes: Integers
    shown: Shown
    superseded: bool

    @property
    def name(self) -> str:
        return f"{self.inner} in {self.outer}"


def find_nest(
    table: Examination, factors: Mapping[str, Integers], labels: Labels, clusters: Set[str]
) -> Nest | None:
    """The plainest within Z's `factors`, or of two `labels` of which one may hold `clusters`."""
    codes, likely = {**factors, **labels.codes}, {*clusters, *labels.units}
    unused = (pair for pair in combinations(labels.codes, 2) if likely.intersection(pair))
    pairs = [*product(factors, labels.codes), *unused]
    pairs.sort(key=lambda pair: -len(likely.intersection(pair)))
    grids = (
        (pair, TwoWay.of(codes[pair[0]], codes[pair[1]])) for pair in islice(pairs, _MOST_PAIRS)
    )
    usable, nests = [(pair, grid) for pair, grid in grids if grid], []
    for (outer, inner), grid in usable:
        if shown := _shown(table, grid, inner in labels.units, len(usable)):
            effect = min(map(grid.chance_of_inner_effect, table.levels_of([])[0]))
            cells = joined_codes(codes[outer], codes[inner])
            nests.append(Nest(outer, inner, cells, shown, effect > _FAINT))
    return max(nests, key=lambda nest: nest.shown.strength, default=None)


def _shown(table: Examination, grid: TwoWay, named: bool, pairs: int) -> Shown:
    """The outcome must differ between the cells by more than a link would hand it."""
    outcomes, found = table.scores[table.owners == 0][::2], {}
    if min(map(grid.chance, outcomes)) > (_NOT_DENIED if named else _FAINT):
        return Shown()
    for j, signal, level in _uneven_signals(table, grid, named, pairs):
        terms = np.vstack([table.scores[table.owners == j + 1][::2], table.levels_of([j])[1]])
        terms = np.array([grid.interaction(term) for term in terms])
        own = np.array([grid.interaction(outcome) for outcome in outcomes])
        left = own - np.linalg.lstsq(terms.T, own.T, 1e-6)[0].T @ terms
        if (chance := len(left) * min(map(grid.chance_of_cells, left))) < level:
            found[j] = chance, max(chance, signal) < _CERTAIN
    if not found:
        return Shown()
    strength = -log(min(found.values())[0] + 1e-300)
    return Shown(strength, tuple(found), any(certain for _, certain in found.values()))


def _uneven_signals(
    table: Examination, grid: TwoWay, named: bool, pairs: int
) -> Iterator[tuple[int, float, float]]:
    """Each signal that differs between the cells, its p-value, and the level for the outcome.

    A signal that follows the inner label, as where each class 1 is treated, counts only if that
    column is `named` like units.
    """
    owners, price = table.owners[::2], pairs * np.count_nonzero(table.owners[::2])
    for owner, scores in zip(owners[owners > 0], table.scores[::2][owners > 0], strict=True):
        values = table.data.x[owner - 1]
        assigned = grid.sets(values)
        if assigned and grid.chance(np.nan_to_num(values)) < _CERTAIN:
            yield int(owner - 1), 0.0, _NOT_DENIED if named else _FAINT
        elif (chance := price * grid.chance(scores)) < _CLEAR:
            yield int(owner - 1), chance, _CLEAR
        elif named and assigned:
            yield int(owner - 1), 0.0, _CLEAR
