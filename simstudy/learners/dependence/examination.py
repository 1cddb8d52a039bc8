"""Whether the outcome and a signal both depend on one arrangement of the rows.

Dependence in only one of them leaves a test valid, so it is not reported. Each variable is judged
by two scores of its ranks given Z: its level, and its distance from the middle.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from math import log

import numpy as np

from simstudy.core.data import FEWEST_CLUSTERS, Data, Floats, Integers
from simstudy.learners.dependence import evidence
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.learners.dependence.autoregression import MOST_LAGS
from simstudy.learners.dependence.designs import (
    chance_of_batches,
    chance_of_drift,
    combination_codes,
    is_held,
    is_set_in_blocks,
)
from simstudy.learners.dependence.evidence import Patterns
from simstudy.learners.dependence.filters import Filter
from simstudy.learners.dependence.levels import between_levels
from simstudy.learners.dependence.measures import available_residuals
from simstudy.learners.dependence.scores import parts_of, rank_scores, with_chance_levels
from simstudy.learners.dependence.sorting import (
    grow_apart,
    in_one_run_each,
    is_smooth,
    is_sorted,
    is_sorted_within,
    sorting_key,
    steps_within,
    wanders,
)

ROW_ORDER = "row order"
# Evidence is -log p. Both sides are clear in any pattern; or faint in the same, and plain together.
_CLEAR, _FAINT, _PLAIN = -log(0.04), -log(0.1), -log(1e-3)
# Spreads that move together mislead only some probes, and slightly, so they need more evidence.
_SPREAD_HANDICAP = log(20)
_SERIES_DOUBT = log(10)
FEWEST_EXAMINED = 16
_FEW_VALUES = 10
_FAIR_SHARE = 0.1
_FEWEST_IN_A_CELL = 3
_CERTAIN = 1e-3  # a level of significance
_BEYOND_A_LINK = 0.01  # a level of significance, and so the power that a sorted table may lose


@dataclass(frozen=True)
class Shown:
    """The outcome's evidence, and the signals that share the dependence with it."""

    strength: float = 0.0
    signals: tuple[int, ...] = ()
    certain: bool = False

    def __bool__(self) -> bool:
        return bool(self.signals)

    def only(self, kept: Callable[[int], bool]) -> "Shown":
        signals = tuple(filter(kept, self.signals))
        return replace(self, signals=signals) if signals else Shown()


class Examination:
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
        # Crossed factors may leave each row a group to itself, as firms and years do.
        crossed = data.groups.max() < data.n / _FEWEST_IN_A_CELL
        factors = [data.groups] if crossed else data.z[data.layout.categorical_z]
        # The finest first: in pairs it leaves no spread, in which another's levels would be all.
        self.scores = reduce(with_chance_levels, sorted(factors, key=np.max, reverse=True), scores)

    def levels_of(self, signals: Sequence[int]) -> tuple[Floats, Floats]:
        """The residuals of the outcome's parts, and those of these signals' parts."""
        owners = self.owners[::2]
        return self.residuals[owners == 0], self.residuals[np.isin(owners - 1, signals)]

    def between(self, codes: Integers, candidates: int) -> Shown:
        order, where = arranged(codes, None, len(codes))
        return self._shown(where, self.scores, order, log(candidates) / 2, 0)

    def balanced_in(self, codes: Integers, candidates: int) -> Shown:
        """Signals that are spread evenly over clusters which differ in the outcome."""
        paired = np.where(np.bincount(codes + 1)[codes + 1] > 1, codes, -1)
        order, where = arranged(paired, None, len(codes))
        if len(order) < FEWEST_EXAMINED:
            return Shown()
        owners, bounds = self.owners[::2], where.clusters[0]
        scores = self.scores[::2].take(order, axis=1)
        even = (owners > 0) & (evidence.for_balance(scores, bounds) - log(len(owners)) > _PLAIN)
        if not even.any():
            return Shown()
        outcome, terms = scores[owners == 0].T, scores[even].T
        left = outcome - terms @ np.linalg.lstsq(terms, outcome, 1e-6)[0]
        found = evidence.by_levels(left.T, bounds).max() - log(left.shape[1] * candidates)
        signals = tuple((np.unique(owners[even]) - 1).tolist())
        return Shown(found, signals) if found > _CLEAR else Shown()

    def best_time(
        self, times: Mapping[str, Floats], cluster: Integers | None, row_order: bool = True
    ) -> tuple[str | None, Shown]:
        """A date that does about as well as the order of the rows is preferred to it."""
        scores = self.scores if cluster is None else with_chance_levels(self.scores, cluster)
        times = {name: time for name, time in times.items() if name != ROW_ORDER}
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
        return (name, options[name]) if name is not None and options[name] else (None, Shown())

    def has_shocks(self, cluster: Integers, time: Floats) -> bool:
        """Whether the outcome moves in all series of a panel at once."""
        level = with_chance_levels(self.scores[:1], cluster)
        return bool(between_levels(level, np.unique(time, return_inverse=True)[1]).item() > _CLEAR)

    def under_held_signals(self) -> Shown:
        """Whether the outcome drifts, or differs by batch, more than a link to them explains."""
        data = self.data
        held = [j for j, x in enumerate(data.x) if is_held(x) and not self._written_out(j)]
        if not held or 0 in self._sorted:
            return Shown()
        columns = [*data.x, *data.z]
        settings = np.array([c for c in columns if is_held(c) or is_set_in_blocks(c)])
        known = ~np.isnan(settings).any(axis=0)
        if known.sum() < FEWEST_EXAMINED:
            return Shown()
        cells = combination_codes(settings[:, known])
        if any(is_sorted_within(column[known], cells) for column in (data.y, *columns)):
            return Shown()
        chance = chance_of_drift(self.scores[self.owners == 0][::2, known], cells)
        chance = min(chance, chance_of_batches(self.residuals[0, known], settings[:, known], cells))
        return (
            Shown(_CLEAR, tuple(held), chance < _CERTAIN) if chance <= _BEYOND_A_LINK else Shown()
        )

    def is_cut_from_one_series(self, codes: Integers, time: Floats) -> bool:
        """Whether the clusters follow one another, each going on where the last left off."""
        order = np.lexsort((codes, time))
        order = order[(codes[order] >= 0) & ~np.isnan(time[order])]
        in_time = codes[order]
        starts = np.flatnonzero(np.diff(in_time, prepend=-1))
        if len(starts) > len(np.unique(in_time)):
            return False
        if len(starts) < FEWEST_CLUSTERS:
            return True
        level = self.scores[0, order]
        means = np.add.reduceat(level, starts) / np.diff(starts, append=len(level))
        means -= means.mean()
        alike = means[1:] @ means[:-1] / (means @ means or 1)
        by_means = (alike + 1 / len(means)) * np.sqrt(len(means))
        across = level[starts[1:] - 1] * level[starts[1:]]
        return bool(by_means > 1.8 or across.sum() > 1.8 * np.sqrt(across @ across))

    def _along(
        self,
        scores: Floats,
        cluster: Integers | None,
        time: Floats,
        handicap: float,
        doubt: float,
    ) -> Shown:
        order, where = arranged(cluster, time, len(time))
        if len(order) < FEWEST_EXAMINED or where.failure:
            return Shown()
        return self._shown(where, scores, order, handicap, doubt)

    def _shown(
        self, where: Arrangement, scores: Floats, order: Integers, handicap: float, doubt: float
    ) -> Shown:
        """The outcome must show more than a link would hand it, as from arms that take turns.

        That is not asked where the signal plainly depends on its past and yet has moves of its
        own, since a test that allows for time can tell from those whether there is a link.
        """
        judge = partial(evidence.along_time if where.timed else evidence.between, where=where)
        scores, outcome = scores.take(order, axis=1), self.owners == 0
        patterns = _by_variable(judge(scores), self.owners, doubt)
        own = Patterns(patterns.found[:1], patterns.costs + handicap)
        signals = Patterns(patterns.found[1:] - log(len(patterns.found) - 1), patterns.costs)
        shared, certain = [], False
        for j in np.flatnonzero(_shared(own, signals)).tolist():
            theirs, signal = self.owners == j + 1, Patterns(signals.found[[j]], signals.costs)
            terms = np.vstack([scores[theirs], self.residuals[theirs[::2]][:, order]]).T
            left = scores[outcome].T - terms @ np.linalg.lstsq(terms, scores[outcome].T, 1e-6)[0]
            beyond = _by_variable(judge(left.T), self.owners[outcome], doubt).found
            # Where a link would explain most of the evidence, a faint remainder is not enough.
            beyond *= beyond > np.minimum(own.found / 2, own.costs + _CLEAR + 1)
            unexplained = Patterns(np.minimum(own.found, beyond), own.costs)
            plain = where.timed and signal.overall.item() > 2 * _PLAIN
            if _shared(unexplained, signal).item() or (plain and _moves(scores[theirs], where)):
                shared.append(j)
                certain |= min(unexplained.overall.item(), signal.overall.item()) > _PLAIN
        return Shown(patterns.overall[0], tuple(shared), certain) if shared else Shown()

    def _in_row_order(
        self, scores: Floats, cluster: Integers | None, handicap: float, doubt: float
    ) -> Shown:
        """Sorting by a variable makes a trend of whatever is linked to it.

        A variable with few values may also have changed once, as a setting does. What counts then
        is whether the others depend on their neighbours while it stays the same.
        """
        rows = np.arange(self.data.n, dtype=float)
        shown = self._along(scores, cluster, rows, handicap, doubt)
        if shown and self._sorted_by_z:
            # Spreads may follow Z, and so may a little of what its regression misses.
            scores = scores * np.tile([[1], [0]], (len(scores) // 2, 1))
            shown = self._along(scores, cluster, rows, handicap, doubt + _CLEAR)
        shown = shown.only(lambda signal: not self._written_out(signal))
        if not shown or not self._sorted:
            return shown
        values = np.nan_to_num(np.vstack([self._keys[j] for j in self._sorted]), nan=np.inf)
        kinds = combination_codes(values)
        if kinds.max() >= _FEW_VALUES:
            return shown.only(self._moves_beyond_sorting)
        cells = kinds + _FEW_VALUES * self.data.groups
        whole = [j for j in self._sorted if self._keys[j] is self._variables[j]]
        steady = np.isin(self.owners, whole)[:, None]
        scores = np.where(steady, scores, with_chance_levels(scores, cells))
        return self._along(scores, cluster, rows, handicap, doubt + _PLAIN - _FAINT)

    def _written_out(self, signal: int) -> bool:
        """Whether the rows are a table of counts, typed one cell after another in any order."""
        pair = np.vstack([self.data.y, self.data.x[signal]])
        return in_one_run_each(pair) or in_one_run_each(np.vstack([pair, self.data.groups]))

    def _moves_beyond_sorting(self, signal: int) -> bool:
        """Groups that are mixed through the table make even a smooth series jump."""
        pair = np.vstack([self.data.y, self.data.x[signal]])
        unsorted = [i for i, j in enumerate((0, signal + 1)) if j not in self._sorted]
        for groups in (np.zeros(self.data.n, np.int64), self.data.groups):
            steps = steps_within(pair, groups)
            if len(unsorted) == 1:
                moves = wanders(steps[unsorted[0]], steps[1 - unsorted[0]])
            else:
                moves = all(map(is_smooth, steps)) if unsorted else grow_apart(steps)
            if moves:
                return True
        return False

    @property
    def sorted(self) -> bool:
        """Whether the rows are in the order of a variable, or of a number in Z."""
        return bool(self._sorted) or self._sorted_by_z

    @property
    def _sorted_by_z(self) -> bool:
        return any(is_sorted(values, [self.data.groups]) for values in self.data.continuous)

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


def _moves(scores: Floats, where: Arrangement) -> bool:
    """Whether a fair share of a variable's level cannot be foretold from its past."""
    level = scores[:1]
    memory = Filter.fitted(level, level[:, None][:, :0], where, MOST_LAGS).memory
    return bool(memory.unforeseen[0] > _FAIR_SHARE)


def _by_variable(scores: Patterns, owners: Integers, doubt: float) -> Patterns:
    found = scores.found - np.tile([[doubt], [doubt + _SPREAD_HANDICAP]], (len(owners) // 2, 1))
    firsts = np.flatnonzero(np.diff(owners, prepend=-1))
    best = np.array([own.max(axis=0) for own in np.split(found, firsts[1:])])
    return Patterns(best - np.log(np.bincount(owners) / 2)[:, None], scores.costs)


def _shared(outcome: Patterns, signals: Patterns) -> np.ndarray:
    """For each signal. A pattern that one side shows needs no search on the other."""
    together = outcome.found + signals.found - outcome.costs
    rows, best = np.arange(len(together)), together.argmax(axis=1)
    same = np.minimum(outcome.found[0, best], signals.found[rows, best]) > _FAINT
    same &= together[rows, best] > _PLAIN
    return same | (np.minimum(outcome.overall, signals.overall) > _CLEAR)


def arranged(cluster: Integers | None, time: Floats | None, n: int) -> tuple[Integers, Arrangement]:
    """The rows that have a place, in order."""
    order = np.lexsort([key for key in (time, cluster) if key is not None] or [np.arange(n)])
    order = order if cluster is None else order[cluster[order] >= 0]
    order = order if time is None else order[~np.isnan(time[order])]
    cluster = None if cluster is None else cluster[order]
    time = None if time is None else time[order]
    return order, Arrangement.of_arrays(len(order), cluster, time)
