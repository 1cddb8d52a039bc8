"""How rows are held out and shuffled. Every method asks here, and draws none itself."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from simstudy.core.adapters import Untestable
from simstudy.core.data import FEWEST_CLUSTERS, Data, Integers
from simstudy.core.settings import Count
from simstudy.core.streams import Rng
from simstudy.learners.dependence.arrangement import Arrangement, in_order
from simstudy.learners.features import codes_by_appearance

Folds = Annotated[Count, Field(ge=2, le=100)]
_MOST_RUNS = 5


@dataclass(frozen=True)
class Splitter:
    """For independent rows, which may change places with any other of their group."""

    groups: Integers

    def order(self, rng: Rng) -> Integers:
        """All rows, group after group, in a random order that does not depend on the labels."""
        order = rng.permutation(len(self.groups))
        return order[np.argsort(codes_by_appearance(self.groups[order]), kind="stable")]

    def folds(self, count: int, rng: Rng) -> Integers:
        """Each row's fold, at random, with every group spread evenly over the folds."""
        fold = np.empty(len(self.groups), np.int64)
        fold[self.order(rng)] = np.arange(len(fold)) % count
        return fold

    def halves(self, rng: Rng) -> tuple[Integers, Integers]:
        """Rows go to a side in twos, since a row held out alone could not change places."""
        order = self.order(rng)
        starts = np.flatnonzero(np.diff(self.groups[order], prepend=-1))
        first = np.repeat(starts, np.diff(starts, append=len(order)))
        held = np.cumsum((np.arange(len(order)) - first) % 2 == 0) % 2 == 0
        return order[~held], order[held]

    def sample(self, size: int, rng: Rng, classes: Integers | None = None) -> Integers:
        """Rows in a random order, in any stretch of which each of the `classes` has its share."""
        if classes is None:
            return rng.choice(len(self.groups), size, replace=False)
        shuffled, sizes = rng.permutation(len(classes)), np.bincount(classes)
        by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
        first_places = np.cumsum(sizes) - sizes - rng.random(len(sizes))
        progress = (np.arange(len(classes)) - first_places.repeat(sizes)) / sizes.repeat(sizes)
        return by_class[np.argsort(progress, kind="stable")[:size]]

    def shuffle(self, rng: Rng) -> Integers:
        """A random order of rows in which each row takes the place of one of its own group."""
        shuffled = rng.permutation(len(self.groups))
        if not self.groups.any():
            return shuffled
        order, places = np.empty_like(shuffled), np.argsort(self.groups, kind="stable")
        order[places] = shuffled[np.argsort(self.groups[shuffled], kind="stable")]
        return order

    def shuffles_of(self, half: Integers, count: int, rng: Rng) -> Integers:
        """Many shuffles of one of the `halves` at once, as (count, rows) places in that half."""
        changes = np.cumsum(np.diff(self.groups[half], prepend=self.groups[half[0]]) != 0)
        return np.argsort(changes + rng.random((count, len(half))))


def splitter_for(data: Data, within_groups: bool = True) -> Splitter:
    """For independent rows. It ignores Z unless `within_groups`."""
    if data.dependent:
        raise Untestable("rows that depend on one another cannot be shuffled")
    return Splitter(data.groups if within_groups else np.zeros(data.n, np.int64))


def folds_for(data: Data, count: int, rng: Rng) -> Integers:
    """Each row's fold. A fold holds whole clusters, or else one stretch of time, earliest first."""
    if data.dependent and (failure := Arrangement.of(in_order(data)).failure):
        raise Untestable(failure)
    if data.cluster is not None:
        _, firsts, codes = np.unique(data.cluster, return_index=True, return_inverse=True)
        if len(firsts) >= FEWEST_CLUSTERS:
            return Splitter(data.groups[firsts]).folds(count, rng)[codes]
    if data.time is None:
        return splitter_for(data).folds(count, rng)
    # Where a few groups follow one another, each has its own stretches, so that all are learnt.
    changes = np.count_nonzero(np.diff(data.groups[np.argsort(data.time, kind="stable")]))
    runs = data.groups if changes == data.groups.max() < _MOST_RUNS else np.zeros(data.n, np.int64)
    fold = np.empty(data.n, np.int64)
    for run in runs == np.arange(runs.max() + 1)[:, None]:
        times = data.time[run]
        fold[run] = np.sort(times).searchsorted(times) * count // len(times)
    return np.unique(fold, return_inverse=True)[1]
