"""Which dependence between rows the outcome and a signal both show.

Dependence in only one of them leaves a test valid, so it is not reported. Each variable is judged
by two scores of its ranks given Z: its level, and its distance from the middle.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import log

import numpy as np

from simstudy.core.data import FEWEST_CLUSTERS, Data, Floats, Integers
from simstudy.learners.dependence import evidence
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.learners.dependence.measures import available_residuals
from simstudy.learners.dependence.scores import parts_of, rank_scores, without_levels
from simstudy.learners.dependence.sorting import grow_apart, is_smooth, is_sorted, sorting_key

Judge = Callable[[Floats], Floats]

ROW_ORDER = "row order"
# Evidence is -log p. Both sides must reach the first bar, or one the second and one the third.
_CLEAR, _PLAIN, _FAINT = -log(0.04), -log(1e-3), -log(0.1)
# Spreads that move together mislead only some probes, and slightly, so they need more evidence.
_SPREAD_HANDICAP = log(20)
_SERIES_DOUBT = log(10)
_FEWEST_FOUND = 6
_FEWEST_ROWS = 16
_MOST_ROWS = 100_000
_FEW_VALUES = 10


@dataclass(frozen=True)
class Found:
    """The names of the `time` and the `cluster` found, and the `signals` that show them."""

    time: str | None = None
    cluster: str | None = None
    signals: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.signals)


@dataclass(frozen=True)
class _Shown:
    """The outcome's evidence, and the signals that share the dependence with it."""

    strength: float = 0.0
    signals: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.signals)


def find_dependence(
    data: Data,
    times: Mapping[str, Floats] | None = None,
    clusters: Mapping[str, Integers] | None = None,
) -> Found:
    """Look at row order, and at these candidate `times` and `clusters`, in a table as it was read.

    A kind that `data` declares is not looked for. A candidate with gaps (NaN, or a negative code)
    is passed over.
    """
    usable = ~(np.isnan(data.y) | np.isnan(data.z).any(axis=0))
    usable &= _examined(usable)
    times = {name: v[usable] for name, v in (times or {}).items() if not np.isnan(v[usable]).any()}
    clusters = {name: v[usable] for name, v in (clusters or {}).items() if (v[usable] >= 0).all()}
    if usable.sum() < _FEWEST_ROWS or (data.cluster is not None and data.time is not None):
        return Found()
    # The levels of a factor in Z have their own means already, but each may be its own series.
    factors = {data.layout.conditions[i].name: data.z[i, usable] for i in data.layout.categorical_z}
    clusters = {name: codes.astype(np.int64) for name, codes in factors.items()} | clusters
    table = _Table(data if usable.all() else data.rows(usable), list(clusters.values()))
    if data.cluster is not None:
        name, shown = table.best_time(times, table.data.cluster)
        return Found(name, None, shown.signals)
    if table.data.time is not None:
        found = _search(table, {"": table.data.time}, clusters, row_order=False)
        return replace(found, time=None) if found.cluster else Found()
    return _search(table, times, clusters, row_order=True)


def _examined(usable: np.ndarray) -> np.ndarray:
    """Ten stretches of a long table. What is too faint to show in them cannot mislead a test."""
    stretch = max(np.count_nonzero(usable) // 10, _MOST_ROWS // 10)
    return usable.cumsum() % stretch < _MOST_ROWS // 10


def _search(
    table: "_Table", times: Mapping[str, Floats], clusters: Mapping[str, Integers], row_order: bool
) -> Found:
    time, overall = table.best_time(times, None, row_order)
    best, found = 0.0, Found(time, None, overall.signals)
    for name, codes in clusters.items():
        count = len(np.unique(codes))
        if not 1 < count < table.data.n:
            continue
        levels = table.between(codes, len(clusters)) if count >= _FEWEST_FOUND else _Shown()
        inner, within = table.best_time(times, codes, row_order)
        if time is not None:
            along = times.get(time, np.arange(table.data.n, dtype=float))
            # One series explains as much, unless several are interleaved.
            if not levels and within.strength < 1.5 * overall.strength:
                continue
            if table.is_cut_from_one_series(codes, along):
                continue
        if (levels or within) and levels.strength + within.strength > best:
            best = levels.strength + within.strength
            found = Found(inner, name, tuple(sorted({*levels.signals, *within.signals})))
    return found


class _Table:
    """The scores of the outcome and the signals, as (2 * variables, n): level, then spread."""

    def __init__(self, data: Data, groupings: list[Integers]) -> None:
        self.data, self.groupings = data, groupings
        self._variables = [data.y, *data.x]
        columns = zip((data.layout.outcome, *data.layout.signals), self._variables, strict=True)
        parts = [(j, part) for j, (c, v) in enumerate(columns) for part in parts_of(v, c.classes)]
        self.owners = np.array([j for j, _ in parts]).repeat(2)
        residuals = [available_residuals(data, part) for _, part in parts]
        scores = np.vstack([*map(rank_scores, residuals, (part for _, part in parts))])
        self.residuals = np.nan_to_num(residuals)
        self.residuals /= self.residuals.std(axis=1, keepdims=True) + 1e-300
        self.scores = without_levels(scores, data.groups)

    def between(self, codes: Integers, candidates: int) -> _Shown:
        order, where = _arranged(codes, None)
        judge = partial(evidence.between, bounds=where.clusters[0])
        return self._shown(judge, self.scores, order, log(candidates) / 2, 0)

    def best_time(
        self, times: Mapping[str, Floats], cluster: Integers | None, row_order: bool = True
    ) -> tuple[str | None, _Shown]:
        """A date that does about as well as the order of the rows is preferred to it."""
        scores = self.scores if cluster is None else without_levels(self.scores, cluster)
        handicap = log(len(times) + row_order)
        doubt = 0.0 if cluster is None else _SERIES_DOUBT
        options = {
            name: self._along(scores, cluster, t, handicap, doubt) for name, t in times.items()
        }
        if row_order:
            options[ROW_ORDER] = self._in_row_order(scores, cluster, handicap, doubt)
        name = max(
            options,
            key=lambda n: options[n].strength * (0.3 if n == ROW_ORDER else 1),
            default=None,
        )
        return (name, options[name]) if name is not None and options[name] else (None, _Shown())

    def is_cut_from_one_series(self, codes: Integers, time: Floats) -> bool:
        """Whether the clusters follow one another, each going on where the last left off."""
        in_time = codes[np.lexsort((codes, time))]
        starts = np.flatnonzero(np.diff(in_time, prepend=-1))
        if len(starts) > len(np.unique(codes)):
            return False
        if len(starts) < FEWEST_CLUSTERS:
            return True
        level = self.scores[0, np.lexsort((codes, time))]
        means = np.add.reduceat(level, starts) / np.diff(starts, append=len(level))
        means -= means.mean()
        by_means = (means[1:] @ means[:-1] / (means @ means) + 1 / len(means)) * np.sqrt(len(means))
        across = level[starts[1:] - 1] * level[starts[1:]]
        return bool(by_means > 1.8 or across.sum() > 1.8 * np.sqrt(across @ across))

    def _along(
        self,
        scores: Floats,
        cluster: Integers | None,
        time: Floats,
        handicap: float,
        doubt: float,
    ) -> _Shown:
        order, where = _arranged(cluster, time)
        if where.failure:
            return _Shown()
        return self._shown(
            partial(evidence.along_time, where=where), scores, order, handicap, doubt
        )

    def _shown(
        self, judge: Judge, scores: Floats, order: Integers, handicap: float, doubt: float
    ) -> _Shown:
        """The outcome must show more than a link would hand it, as from arms that take turns."""
        scores, outcome = scores.take(order, axis=1), self.owners == 0
        found = _by_variable(judge(scores), self.owners) - doubt
        own, signals = found[0] - handicap, found[1:] - log(len(found) - 1)
        shared = []
        for j in np.flatnonzero(_shared(own, signals)).tolist():
            theirs = self.owners == j + 1
            terms = np.vstack([scores[theirs], self.residuals[theirs[::2]][:, order]]).T
            left = scores[outcome].T - terms @ np.linalg.lstsq(terms, scores[outcome].T, 1e-6)[0]
            beyond = _by_variable(judge(left.T), self.owners[outcome])[0] - doubt
            # Where a link would explain most of the evidence, a faint remainder is not enough.
            if _shared(min(own, beyond), signals[j]) and beyond > min(
                own / 2, _CLEAR + handicap + 1
            ):
                shared.append(j)
        return _Shown(found[0], tuple(shared)) if shared else _Shown()

    def _in_row_order(
        self, scores: Floats, cluster: Integers | None, handicap: float, doubt: float
    ) -> _Shown:
        """Sorting by a variable makes a trend of whatever is linked to it.

        A variable with few values may also have changed once, as a setting does. What counts then
        is whether the others depend on their neighbours while it stays the same.
        """
        rows = np.arange(self.data.n, dtype=float)
        shown = self._along(scores, cluster, rows, handicap, doubt)
        if shown and any(is_sorted(values, [self.data.groups]) for values in self.data.continuous):
            # Spreads may follow Z, and so may a little of what its regression misses.
            scores = scores * np.tile([[1], [0]], (len(scores) // 2, 1))
            shown = self._along(scores, cluster, rows, handicap, doubt + _CLEAR)
        if not shown or not self._sorted:
            return shown
        values = np.nan_to_num(np.vstack([self._keys[j] for j in self._sorted]), nan=np.inf)
        kinds = np.unique(values, axis=1, return_inverse=True)[1].ravel()
        if kinds.max() >= _FEW_VALUES:
            signals = tuple(filter(self._moves_beyond_sorting, shown.signals))
            return _Shown(shown.strength, signals) if signals else _Shown()
        cells = kinds + _FEW_VALUES * self.data.groups
        whole = [j for j in self._sorted if self._keys[j] is self._variables[j]]
        steady = np.isin(self.owners, whole)[:, None]
        scores = np.where(steady, scores, without_levels(scores, cells))
        return self._along(scores, cluster, rows, handicap, doubt + _PLAIN - _FAINT)

    def _moves_beyond_sorting(self, signal: int) -> bool:
        pair = {0: self.data.y, signal + 1: self.data.x[signal]}
        others = [values for j, values in pair.items() if j not in self._sorted]
        return all(map(is_smooth, others)) if others else grow_apart(*pair.values())

    @cached_property
    def _keys(self) -> list[Floats]:
        return [sorting_key(values) for values in self._variables]

    @cached_property
    def _sorted(self) -> list[int]:
        data = self.data
        factors = list(data.z[data.layout.categorical_z].astype(np.int64))
        declared = [] if data.cluster is None else [data.cluster]
        groupings = [data.groups, *factors, *declared, *self.groupings]
        # A table sorted by two columns has the second in order where the first is tied.
        keys = [values for values in self._keys if is_sorted(values, groupings)]
        ties = [np.unique(values, return_inverse=True)[1] for values in keys]
        groupings += [*ties, *(codes + data.n * data.groups for codes in ties)]
        return [j for j, v in enumerate(self._keys) if keys and is_sorted(v, groupings)]


def _by_variable(found: Floats, owners: Integers) -> Floats:
    found = found - np.tile([0, _SPREAD_HANDICAP], len(found) // 2)
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    return np.maximum.reduceat(found, firsts) - np.log(np.bincount(owners) / 2)


def _shared(outcome: float, signals: Floats) -> np.ndarray:
    weaker, stronger = np.minimum(outcome, signals), np.maximum(outcome, signals)
    return (weaker > _CLEAR) | ((weaker > _FAINT) & (stronger > _PLAIN))


def _arranged(cluster: Integers | None, time: Floats | None) -> tuple[Integers, Arrangement]:
    order = np.lexsort([key for key in (time, cluster) if key is not None])
    cluster = None if cluster is None else cluster[order]
    time = None if time is None else time[order]
    return order, Arrangement.of_arrays(len(order), cluster, time)
