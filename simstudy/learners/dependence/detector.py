"""Which of some candidate times and clusters the rows of a table depend on."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from simstudy.core.data import Column, Data, Floats, Integers, Mask
from simstudy.core.signals import with_only_signals
from simstudy.learners.dependence.dated import FEWEST_DATED, dated_signals
from simstudy.learners.dependence.designs import (
    chance_of_drift,
    effects_of,
    is_held,
    is_set_in_blocks,
    repeated_cells,
)
from simstudy.learners.dependence.examination import FEWEST_EXAMINED, ROW_ORDER, Examination, Shown
from simstudy.learners.dependence.grids import is_panel, joined_codes
from simstudy.learners.dependence.measures import available_residuals
from simstudy.learners.dependence.nesting import holds_alike_clusters
from simstudy.learners.dependence.restarts import Labels, Nest, find_nest
from simstudy.learners.dependence.scores import rank_scores
from simstudy.learners.dependence.sorting import is_in_runs, is_sorted_within
from simstudy.learners.dependence.varying_effects import with_varying_effects

_FEWEST_FOUND = 6
_MOST_ROWS = 100_000
_LONGEST_TURN = 7
_LIKE_PAIRS = 4  # rows to a cluster, at most
_DRIFT_BY_CHANCE = 0.02


@dataclass(frozen=True)
class Found:
    """The names of the `time` and the `cluster` found, and the `signals` that show them.

    They are `certain` if independent rows would hardly ever give such evidence. A cluster may be
    a `nest` of two columns, the wider first. One that is `varying` shows in the signals' effects,
    and one that is `balanced` has the same share of each of their values.
    """

    time: str | None = None
    cluster: str | None = None
    signals: tuple[int, ...] = ()
    certain: bool = False
    nest: tuple[str, str] | None = None
    varying: bool = False
    balanced: bool = False

    def __bool__(self) -> bool:
        return bool(self.signals)

    @property
    def in_a_column(self) -> bool:
        """Whether more was found than the order of the rows."""
        return bool(self.cluster) or self.time not in (None, ROW_ORDER)


def find_dependence(
    data: Data,
    times: Mapping[str, Floats] | None = None,
    clusters: Mapping[str, Integers] | None = None,
    labels: Labels | None = None,
) -> Found:
    """Look at row order, and at these candidate `times` and `clusters`, in a table as it was read.

    A kind that `data` declares is not looked for. A candidate may have gaps: NaN in a time, and
    a negative code in a cluster. The `labels` may make up clusters with a second column.
    """
    times, clusters, labels = times or {}, clusters or {}, labels or Labels()
    fewest = FEWEST_DATED if times else FEWEST_EXAMINED
    if (search := _Search.of(data, times, clusters, fewest)) is None:
        return Found()
    if search.table.data.n < FEWEST_EXAMINED:
        return search.by_dates(Found())
    search = search.with_nest(labels)
    found = search.widened(search.by_panel_dates(search.found()))
    if (nest := search.nest) and found.cluster == nest.name:
        return replace(found, nest=(nest.outer, nest.inner))
    found = _beyond_design(found, data, times, clusters) or _under_held_signals(data, search.table)
    found = search.by_varying_effects(found, labels.units) or search.by_balance(found) or found
    return search.by_dates(found) or found


@dataclass(frozen=True)
class _Search:
    """The examined `rows`, and their candidates. `groupings` are Z's factors and `clusters`."""

    table: Examination
    times: Mapping[str, Floats]
    clusters: Set[str]
    groupings: Mapping[str, Integers]
    rows: Mask
    nest: Nest | None = None

    @classmethod
    def of(
        cls, data: Data, times: Mapping[str, Floats], clusters: Mapping[str, Integers], fewest: int
    ) -> "_Search | None":
        """None if the rows are too few, or nothing is left to look for."""
        usable = _examined(data)
        if usable.sum() < fewest or (data.cluster is not None and data.time is not None):
            return None
        times = {name: values[usable] for name, values in times.items()}
        # The levels of a factor in Z have their own means already, but each may be its own series.
        groupings = {
            data.layout.conditions[i].name: data.z[i, usable].astype(np.int64)
            for i in data.layout.categorical_z
        } | {name: codes[usable] for name, codes in clusters.items()}
        table = Examination(data if usable.all() else data.rows(usable), list(groupings.values()))
        return cls(table, times, clusters.keys(), groupings, usable)

    def with_nest(self, labels: Labels) -> "_Search":
        """With the clusters that two columns make up, if any, as one more candidate."""
        if self.table.data.cluster is not None:
            return self
        factors = {n: codes for n, codes in self.groupings.items() if n not in self.clusters}
        labels = replace(labels, codes={n: codes[self.rows] for n, codes in labels.codes.items()})
        if (nest := find_nest(self.table, factors, labels, self.clusters)) is None:
            return self
        dropped = {nest.inner} if nest.superseded else set()
        groupings = {n: codes for n, codes in self.groupings.items() if n not in dropped}
        groupings[nest.name] = nest.codes
        clusters = {*self.clusters, nest.name} - dropped
        return replace(self, clusters=clusters, groupings=groupings, nest=nest)

    def found(self) -> Found:
        table = self.table
        if table.data.cluster is not None:
            name, shown = table.best_time(self.times, table.data.cluster)
            return Found(name, None, shown.signals, shown.certain)
        if table.data.time is not None:
            found = _best(table, {"": table.data.time}, self.groupings, self.nest, row_order=False)
            return replace(found, time=None) if found.cluster else Found()
        found = _best(table, self.times, self.groupings, self.nest, row_order=True)
        return found if found.time or found.cluster in self.clusters else Found()

    def by_panel_dates(self, found: Found) -> Found:
        """Shocks that series share make a pattern of the rows' order, which their dates explain."""
        cluster = self.table.data.cluster
        series = [*self.groupings.values()] if cluster is None else [cluster]
        for codes, (name, time) in product(series, self.times.items()):
            in_order = found.time == ROW_ORDER and is_sorted_within(time, codes)
            if in_order and _share_shocks(self.table, codes, time):
                return replace(found, time=name)
        return found

    def widened(self, found: Found) -> Found:
        """To the widest of any clusters that hold those found, and that must be allowed for."""
        if (chosen := found.cluster) is None:
            return found
        codes, variables = self.groupings, self.table.levels_of(found.signals)
        for name in sorted(self.clusters - {chosen}, key=lambda n: (-len(np.unique(codes[n])), n)):
            if holds_alike_clusters(codes[name], codes[chosen], *variables):
                chosen = name
        return replace(found, cluster=chosen)

    def by_varying_effects(self, found: Found, named: Set[str]) -> Found:
        """Units whose effects differ, unless what was `found` already has clusters or a true time.

        Where the units are in Z, an effect that differs is a true link, unless the signal is held
        for runs of rows within them and so may have been set for whole classes.
        """
        table = self.table
        if table.data.dependent or found.in_a_column:
            return Found()
        unused = set() if found else self.clusters
        units = {n: c for n, c in self.groupings.items() if n in named}
        units = {n: c for n, c in units.items() if n in unused or self._are_apart(c)}
        name, shown = with_varying_effects(table, units)
        held = all(is_held(table.data.x[j]) for j in (*found.signals, *shown.signals))
        if not (held or name in unused):
            return Found()
        return Found(None, name, shown.signals, shown.certain, varying=True)

    def by_balance(self, found: Found) -> Found:
        """Clusters within which a signal is balanced, as before and after are in pairs.

        Rows that were taken for independent would lose all that such a design was meant to gain.
        They make a pattern of the rows' order too, so they go before one that was `found` there.
        """
        data, nest = self.table.data, self.nest and self.nest.name
        if data.cluster is not None or found.in_a_column:
            return Found()
        shown = {
            name: self.table.balanced_in(codes, len(self.clusters))
            for name, codes in self.groupings.items()
            if name in self.clusters - {nest} and _may_be_matched(data, codes, bool(found))
        }
        if not any(shown.values()):
            return Found()
        name = max(shown, key=lambda name: shown[name].strength)
        return Found(None, name, shown[name].signals, balanced=True)

    def by_dates(self, found: Found) -> Found:
        """A time that goes before the rows' order, or before nothing having been `found`."""
        data = self.table.data
        if data.dependent or found.in_a_column:
            return Found()
        conditions = {column.name for column in data.layout.conditions}
        for name, time in self.times.items():
            if signals := dated_signals(self.table, time, name in conditions, len(self.times)):
                series = (n for n in self.groupings if not (self.nest and n == self.nest.name))
                apart = (n for n in series if _side_by_side(self.table, self.groupings[n], time))
                return Found(name, next(apart, None), signals, found.certain)
        return Found()

    def _are_apart(self, codes: Integers) -> bool:
        """Whether each has one run of rows, which does not go on where the last left off."""
        rows = np.arange(len(codes), dtype=float)
        return is_in_runs(codes) and not self.table.is_cut_from_one_series(codes, rows)


def _may_be_matched(data: Data, codes: Integers, ordered: bool) -> bool:
    """In `ordered` rows the clusters must be as small as pairs, or each restart a signal."""
    count = len(np.unique(codes[codes >= 0]))
    if count < _FEWEST_FOUND or not ordered:
        return count >= _FEWEST_FOUND
    return data.n <= _LIKE_PAIRS * count or any(is_sorted_within(x, codes) for x in data.x)


def _under_held_signals(data: Data, table: Examination) -> Found:
    """Such signals look like sorting or a design, and even a faint drift misleads their tests."""
    if data.dependent or not any(map(is_held, data.x)):
        return Found()
    shown = table.under_held_signals()
    return Found(ROW_ORDER, None, shown.signals, shown.certain) if shown else Found()


def _beyond_design(
    found: Found, data: Data, times: Mapping[str, Floats], clusters: Mapping[str, Integers]
) -> Found:
    if found.time is None or found.cluster in clusters:
        return found
    order = np.argsort(times[found.time], kind="stable") if found.time in times else slice(None)
    if _is_the_design(found, data, order, times):
        return Found()
    if found.cluster:
        return found
    turning = np.array([_takes_turns(values[order]) for values in data.x])
    if turning.all():
        return Found()
    if turning.any():
        found = _find(_given_signals(data, turning), times, clusters)
        if found.cluster in data.layout.signal_names and found.cluster not in clusters:
            found = replace(found, cluster=None)  # it is a factor for this search only
        return replace(found, signals=tuple(np.flatnonzero(~turning)[[*found.signals]].tolist()))
    return found


def _is_the_design(
    found: Found, data: Data, order: Integers | slice, times: Mapping[str, Floats]
) -> bool:
    """Whether the dependence in the outcome is only the effect of signals set in blocks."""
    settings = [j for j, values in enumerate(data.x) if is_set_in_blocks(values[order])]
    if not {*found.signals} <= {*settings} or data.layout.outcome.classes > 2:
        return False
    known = np.asarray(~np.isnan(data.x[settings]).any(axis=0))
    if not known.all():
        if known.sum() < FEWEST_EXAMINED:
            return False
        rows = np.arange(data.n)[order]
        order = (known.cumsum() - 1)[rows[known[rows]]]
        data, times = data.rows(known), {name: time[known] for name, time in times.items()}
    if (cells := repeated_cells(data.x[settings][:, order])) is not None:
        left = available_residuals(data, data.y)[order]
        return chance_of_drift(rank_scores(left, data.y[order])[:1], cells) > _DRIFT_BY_CHANCE
    terms = effects_of(data.x[settings][:, order], data.y[order])
    terms = terms[:, np.argsort(np.arange(data.n)[order])]
    left, *parts = np.nan_to_num([available_residuals(data, row) for row in (data.y, *terms)])
    left -= np.linalg.lstsq(np.transpose(parts), left)[0] @ parts
    left[np.isnan(data.y)] = np.nan
    layout = replace(data.layout, outcome=Column(data.layout.outcome.name))
    return not _find(replace(data, layout=layout, y=left), times, {})


def _takes_turns(values: Floats) -> bool:
    """As shifts or alternating arms do. An outcome that keeps such a rhythm is linked to them."""
    steps = (values[lag:] - values[:-lag] for lag in range(1, _LONGEST_TURN + 1))
    alike = [np.sum(own == 0) / max(np.sum(~np.isnan(own)), 1) for own in steps]
    return alike[0] < 0.8 and max(alike) > 0.98


def _given_signals(data: Data, moved: np.ndarray) -> Data:
    """With the `moved` signals as factors of Z."""
    signals = data.layout.signals
    for j in np.flatnonzero(moved):
        data = data.with_factor(signals[j].name, np.unique(data.x[j], return_inverse=True)[1])
    return with_only_signals(data, np.flatnonzero(~moved).tolist())


def _find(data: Data, times: Mapping[str, Floats], clusters: Mapping[str, Integers]) -> Found:
    search = _Search.of(data, times, clusters, FEWEST_EXAMINED)
    return search.found() if search else Found()


def _examined(data: Data) -> np.ndarray:
    """The rows that have their outcome and Z; of a long table, ten stretches of those.

    What is too faint to show in them cannot mislead a test.
    """
    usable = ~(np.isnan(data.y) | np.isnan(data.z).any(axis=0))
    stretch = max(np.count_nonzero(usable) // 10, _MOST_ROWS // 10)
    return usable & (usable.cumsum() % stretch < _MOST_ROWS // 10)


def _best(
    table: Examination,
    times: Mapping[str, Floats],
    clusters: Mapping[str, Integers],
    nest: Nest | None,
    row_order: bool,
) -> Found:
    time, overall = table.best_time(times, None, row_order)
    best, found = 0.0, Found(time, None, overall.signals, overall.certain)
    for name, codes in clusters.items():
        count = len(np.unique(codes[codes >= 0]))
        if not 1 < count < table.data.n:
            continue
        levels = table.between(codes, len(clusters)) if count >= _FEWEST_FOUND else Shown()
        if nest and name == nest.name:
            levels = levels or nest.shown
        inner, within = table.best_time(times, codes, row_order)
        dates = None if inner is None else times.get(inner)
        if time is not None and not _side_by_side(table, codes, dates):
            along = times.get(time, np.arange(table.data.n, dtype=float))
            # One series explains as much, unless several are interleaved.
            if not levels and within.strength < 1.5 * overall.strength:
                continue
            if table.is_cut_from_one_series(codes, along):
                continue
        if (levels or within) and levels.strength + within.strength > best:
            best = levels.strength + within.strength
            signals = tuple(sorted({*levels.signals, *within.signals}))
            found = Found(inner, name, signals, levels.certain or within.certain)
    return found


def _share_shocks(table: Examination, codes: Integers, time: Floats) -> bool:
    """Whether the series do, with one row at each time or with many."""
    if is_panel(codes, time):
        return table.has_shocks(codes, time)
    times = np.unique(time, return_inverse=True)[1]
    return len(np.unique(joined_codes(codes, times))) > times.max() + 1 and bool(
        table.between(times, 1)
    )


def _side_by_side(table: Examination, codes: Integers, time: Floats | None) -> bool:
    """Whether the levels each come once at a time, and share no shocks there."""
    if time is None or not is_panel(codes, time):
        return False
    return not table.between(np.unique(time, return_inverse=True)[1], 1)
