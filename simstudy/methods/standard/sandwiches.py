"""Variances that trust no model: over clusters, and of a signal with several categories."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simstudy.core.data import Floats, Integers, group_bounds
from simstudy.methods.cluster_variance import cr2
from simstudy.methods.standard.designs import sorting

_SINGULAR = 1e-9
_MOST_WORK = 5 * 10**9  # beyond which a factor that crosses the clusters makes the exact CR2 slow


@dataclass(frozen=True)
class Whitened:
    """One signal's fit, with each row times the root of its weight and each cluster's together.

    `kept` is as the fits leave it, and the signal's columns start at `first`. `levels` are those
    of the factor that has no columns, and `signal` is as the data hold it. Each is by set.
    """

    kept: Floats
    first: int
    levels: Integers
    clusters: Integers
    signal: Floats

    @classmethod
    def of(
        cls, kept: Floats, first: int, levels: Integers, clusters: Integers | None, signal: Floats
    ) -> "Whitened":
        """Without clusters, each row is its own."""
        clusters = np.arange(signal.shape[1])[None] if clusters is None else clusters
        order = sorting(clusters)
        by_row = list(np.broadcast_arrays(levels, clusters, signal))
        if order is not None:
            kept = np.take_along_axis(kept, order[:, None], axis=2)
            by_row = [np.take_along_axis(values, order, axis=1) for values in by_row]
        return cls(kept, first, *by_row)

    def variance(self) -> tuple[Floats, Floats]:
        """CR2 for a signal with one column, in place of the dispersion; and its df."""
        terms, count = self.kept[:, : self.first], self.levels.max() + 1
        bounds = group_bounds(self.clusters, len(self.clusters))
        # Levels that lie within clusters have no bearing on CR2.
        if count == 1 or not _are_nested(self.levels, self.clusters):
            if count**2 * (self.levels.shape[1] + count * bounds.shape[1]) > _MOST_WORK:
                _, df, variance = self._hotelling()
                return variance, df
            members = (self.levels[:, None] == np.arange(count)[:, None]) * self.kept[:, -1:]
            members /= np.sqrt(np.maximum(np.vecdot(members, members), 1e-300))[..., None]
            terms = np.hstack([members, terms])
        found = cr2(self.kept[:, self.first : self.first + 1], self.kept[:, -3], terms, bounds)
        return np.where(found.unseen < 0.5, found.variance, np.nan), found.df

    def in_one_cluster(self, categories: int) -> NDArray[np.bool_]:
        """By set, whether one cluster alone has some category, or departs from a common value."""
        if categories > 2:
            marks = self.signal[:, None] == np.arange(categories)[:, None]
        else:
            marks = self.signal[:, None] != self.signal[:, [0, -1], None]
        ends = marks.argmax(axis=2), -1 - marks[..., ::-1].argmax(axis=2)
        first, last = (np.take_along_axis(self.clusters, end, axis=1) for end in ends)
        return ((first == last) & marks.any(axis=2)).any(axis=1)

    def joint_test(self) -> tuple[Floats, Floats]:
        """The F statistic of all the signal's columns, and the df of its denominator."""
        f, df, _ = self._hotelling()
        return f, df

    def _hotelling(self) -> Floats:
        sets = zip(self.kept, self.levels, self.clusters, strict=True)
        found = [_hotelling(kept, self.first, *codes) for kept, *codes in sets]
        return np.array(found).T[..., None]


def _are_nested(levels: Integers, clusters: Integers) -> bool:
    home = np.empty((len(levels), levels.max() + 1), np.int64)
    np.put_along_axis(home, levels, clusters, axis=1)
    return bool((np.take_along_axis(home, levels, axis=1) == clusters).all())


def _hotelling(kept: Floats, first: int, levels: Integers, clusters: Integers) -> Floats:
    """Wald's statistic as an F, its df, and the sandwich's smallest variance.

    It is referred to the Hotelling law that varies as much as the sandwich does (Pustejovsky and
    Tipton 2018), since the usual F law is far too liberal where categories are small. Each
    cluster's part is enlarged by one factor, for the share of it that the fit takes.
    """
    model, (residuals, response, roots) = kept[:-3], kept[-3:]
    x = model[first:][model[first:].any(axis=1)]
    starts, q = np.flatnonzero(np.diff(clusters, prepend=-1)), len(x)
    cells, cell = np.unique(np.stack([clusters, levels]), axis=1, return_inverse=True)
    cell_starts = np.flatnonzero(np.diff(cells[0], prepend=-1))
    cell_weights = np.maximum(np.bincount(levels, roots**2), 1e-300)[cells[1]]
    own, explained, scatter = np.zeros((3, len(starts)))
    for column in x:
        overlaps = np.add.reduceat(model * column, starts, axis=1) ** 2
        by_levels = np.bincount(cell.ravel(), roots * column) ** 2 / cell_weights
        own += np.add.reduceat(column**2, starts)
        explained += overlaps.sum(axis=0) + np.add.reduceat(by_levels, cell_starts)
        scatter += overlaps[first:].sum(axis=0)
    factors = np.where(own - explained > _SINGULAR * own, own / (own - explained), 0)
    scores = np.add.reduceat(x * residuals, starts, axis=1)
    sizes, axes = np.linalg.eigh((scores * factors) @ scores.T)
    if not q or sizes[0] <= _SINGULAR * sizes[-1]:
        return np.full(3, np.nan)
    worth = q * (q + 1) / (factors @ (own**2 + scatter))
    df = worth - q + 1
    return np.array([np.sum((x @ response @ axes) ** 2 / sizes) * df / (worth * q), df, sizes[0]])
