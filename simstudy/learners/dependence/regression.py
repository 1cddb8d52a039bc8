"""The default regression on Z where rows depend on one another.

A filter takes noise away and leaves what the regression missed, so terms are chosen again at the
lower level of noise. A number that is constant within clusters is worth only as many values as
there are clusters: terms chosen for it on the rows would soon tell all clusters apart. Terms
chosen for a number that runs with time would follow every wander of the series, so it gets a low
polynomial, and the rest is left to the filter.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from simstudy.core.data import Data, Floats
from simstudy.core.groups import constant_within
from simstudy.core.signals import with_only_conditions, without_conditions
from simstudy.learners.adaptive import ZFit, group_means_suffice, regress_on_z, simplest_fit
from simstudy.learners.adaptive.elimination import whitening
from simstudy.learners.adaptive.search import INSEPARABLE
from simstudy.learners.dependence.adjustment import Adjustment
from simstudy.learners.dependence.arrangement import Arrangement, in_order
from simstudy.learners.dependence.schedules import scheduled_periods

# Among more clusters than this, the terms that are fitted unseen cost little.
_MANY_CLUSTERS = 200
_VALUES_PER_DEGREE = 25
_MOST_RESTARTS, _LONG_RUN, _SHORT_RUN = 8, 30, 8
_NOTABLY_LESS = 0.8
_ROUNDING = 1e-14


def dependent_fits(data: Data, outcome: Floats, signals: Floats) -> Iterator[tuple[ZFit, Floats]]:
    """For rows in order: each fit, with the terms of the conditions that were fitted apart."""
    for fit, extra in _free_fits(data, outcome, signals):
        kept = np.ones(len(fit.signals), bool)
        for place in np.flatnonzero(~fit.x.any(axis=1) | bool(fit.failure)):
            signal = signals[fit.signals[place]]
            if periods := scheduled_periods(data, signal):
                kept[place] = False
                added, terms = _with_periods_added(data, outcome, signal, periods)
                yield replace(added, signals=fit.signals[[place]]), terms
        yield from ((rest, extra) for rest in fit.only(kept))


def _with_periods_added(
    data: Data, outcome: Floats, signal: Floats, periods: list[int]
) -> tuple[ZFit, Floats]:
    """A mean for each period, which is never crossed with the rest of Z."""
    [(fit, extra)] = _free_fits(without_conditions(data, periods), outcome, signal[None])
    members = (values == np.unique(values)[1:, None] for values in data.z[periods])
    return _with_terms(fit, extra, *members)


def _with_terms(fit: ZFit, *terms: Floats) -> tuple[ZFit, Floats]:
    """The fit with these taken out too, and what they add to its own."""
    extra = _beyond(fit, np.vstack(terms))
    left = _without(extra, np.vstack([fit.y, fit.x]))
    return replace(fit, x=left[1:], y=left[0]), extra


def _free_fits(data: Data, outcome: Floats, signals: Floats) -> Iterator[tuple[ZFit, Floats]]:
    if waves := data.layout.found_numbers:  # which need no curves of their own
        yield from _fits_beside(data.z[waves], without_conditions(data, waves), outcome, signals)
        return
    if clocks := _clocks(data):
        for fit in _sharpened(without_conditions(data, clocks), outcome, signals):
            yield _with_terms(fit, *map(_low_powers, data.z[clocks]))
        return
    shared = _constant_in_clusters(data)
    if not shared:
        yield from ((fit, np.empty((0, data.n))) for fit in _sharpened(data, outcome, signals))
        return
    bounds = Arrangement.of(data).clusters[0]
    starts, sizes = bounds[:-1], np.diff(bounds)
    by_cluster = with_only_conditions(data, shared).rows(starts)
    for fit in _sharpened(without_conditions(data, shared), outcome, signals):
        values = np.vstack([fit.y, fit.x])
        means = np.add.reduceat(values, starts, axis=1) / sizes
        for upper in regress_on_z(by_cluster, means[0], means[1:]):
            extra = _beyond(fit, upper.terms().repeat(sizes, axis=1))
            left = _without(extra, values[[0, *upper.signals + 1]])
            chosen, failure = fit.signals[upper.signals], fit.failure or upper.failure
            yield replace(fit, signals=chosen, x=left[1:], y=left[0], failure=failure), extra


def _fits_beside(
    terms: Floats, data: Data, outcome: Floats, signals: Floats
) -> Iterator[tuple[ZFit, Floats]]:
    """The `terms` may hold the very part of a signal that the rest of Z finds too intricate."""
    for rest, apart in _free_fits(data, outcome, signals):
        fit, extra = _with_terms(rest, apart, terms)
        if fit.failure == INSEPARABLE:
            again = _free_fits(data, outcome, signals[fit.signals] - rest.x + fit.x)
            fit = fit if any(one.failure for one, _ in again) else replace(fit, failure="")
        yield fit, extra


def plain_fit(data: Data, values: Floats, wary: bool = False) -> tuple[Floats, Floats]:
    """One variable's residuals on the terms that it plainly shows, and each row's leverage.

    A number that is constant in clusters or runs with time gets a low polynomial. If `wary`, so
    does any number whose values repeat as if there were clusters.
    """
    fit, extra = _plain_terms(data, values, wary)
    return fit.y, fit.leverage + (extra**2).sum(axis=0)


def settled_residuals(data: Data, values: Floats, wary: bool) -> tuple[Floats, Floats]:
    """For rows in order: those of `plain_fit`, and those of generalised least squares on its terms.

    Clusters that differ by much, or a wandering series, make a plain fit err. Its error would pass
    for noise between neighbours.
    """
    fit, extra = _plain_terms(data, values, wary)
    where = Arrangement.of(data)
    if where.failure or not (len(data.z) and fit.y.any()):
        return fit.y, fit.y
    return fit.y, Adjustment.of(fit, where, extra).refitted(fit.y)


def clock_terms(data: Data) -> int:
    """How many terms a plain fit spends on the numbers that run with time."""
    return sum(len(_low_powers(data.z[i])) for i in _clocks(data))


def _plain_terms(data: Data, values: Floats, wary: bool) -> tuple[ZFit, Floats]:
    shared = sorted({*_clocks(data), *(_repeating if wary else _constant_in_clusters)(data)})
    waves = data.layout.found_numbers
    fit = simplest_fit(without_conditions(data, shared + waves), values)
    if not (shared or waves):
        return fit, np.empty((0, data.n))
    powers = (_low_powers(data.z[i]) for i in shared if i not in waves)
    return _with_terms(fit, *powers, data.z[waves])


def _sharpened(data: Data, outcome: Floats, signals: Floats) -> Iterator[ZFit]:
    """Terms are chosen on fitted values plus filtered residuals, and fitted to the real ones."""
    for fit in _fits(data, outcome, signals):
        residuals = np.vstack([fit.y, fit.x])
        quieter = (
            None if group_means_suffice(data.layout, data.n) else _quieter(data, fit, residuals)
        )
        if quieter is None:
            yield fit
            continue
        values = np.vstack([outcome, signals[fit.signals]])
        stand_ins = values - residuals + quieter
        for again in _fits(data, stand_ins[0], stand_ins[1:]):
            own = [0, *again.signals + 1]
            varying = residuals[own].any(axis=1, keepdims=True)
            left = again.without_z(values[own] - values[own, :1]) * varying
            yield replace(again, signals=fit.signals[again.signals], x=left[1:], y=left[0])


def _fits(data: Data, outcome: Floats, signals: Floats) -> Iterator[ZFit]:
    """Factors that were found need not act together, so they alone never make Z too intricate.

    A promotion that starts in July is itself a joint effect of the week and the weekday.
    """
    found = [i for i, column in enumerate(data.layout.conditions) if column.found]
    for fit in regress_on_z(data, outcome, signals):
        if len(found) > 1 and fit.failure == INSEPARABLE:
            given = regress_on_z(without_conditions(data, found), outcome, signals[fit.signals])
            if not any(one.failure for one in given):
                fit = replace(fit, failure="")
        yield fit


def _quieter(data: Data, fit: ZFit, residuals: Floats) -> Floats | None:
    """The residuals through the outcome's filter, or None if that leaves most of its noise."""
    adjustment = Adjustment.of(fit, Arrangement.of(data), np.empty((0, data.n)))
    filtered = adjustment.weighted_for(residuals[:1]).residuals(residuals[None])[0]
    return filtered if filtered[0] @ filtered[0] < _NOTABLY_LESS * (fit.y @ fit.y) else None


def _constant_in_clusters(data: Data) -> list[int]:
    if data.cluster is None or not data.layout.continuous_z:
        return []
    if len(np.unique(data.cluster)) > _MANY_CLUSTERS:
        return []
    return list(compress(data.layout.continuous_z, constant_within(data.continuous, data.cluster)))


def _clocks(data: Data) -> list[int]:
    """The numbers that only rise or only fall along a series, but for a few fresh starts."""
    if data.time is None or not data.layout.continuous_z:
        return []
    data = in_order(replace(data, x=data.x[:0]))
    if Arrangement.of(data).clustered:
        return []
    steps = {i: np.diff(data.z[i]) for i in data.layout.continuous_z}
    ways = {i: sorted([np.sum(step > 0), np.sum(step < 0)]) for i, step in steps.items()}
    return [
        i
        for i, (back, on) in ways.items()
        if back <= _MOST_RESTARTS and on > (_LONG_RUN * (back + 1) if back else _SHORT_RUN)
    ]


def _repeating(data: Data) -> list[int]:
    most = min(data.n // 2, _MANY_CLUSTERS)
    return [i for i in data.layout.continuous_z if len(np.unique(data.z[i])) <= most]


def _low_powers(values: Floats) -> Floats:
    degree = min(1 + len(np.unique(values)) // _VALUES_PER_DEGREE, 4)
    return ((values - values.mean()) / (values.std() or 1)) ** np.arange(1, degree + 1)[:, None]


def _beyond(fit: ZFit, terms: Floats) -> Floats:
    """What these terms add to those of `fit`, as orthonormal rows."""
    sizes, terms = np.vecdot(terms, terms), fit.without_z(terms)
    terms = whitening((terms @ terms.T)[None], sizes[None])[0] @ terms
    return terms[terms.any(axis=1)]


def _without(terms: Floats, values: Floats) -> Floats:
    left = values - values @ terms.T @ terms
    return left * (np.vecdot(left, left) > _ROUNDING * np.vecdot(values, values))[:, None]
