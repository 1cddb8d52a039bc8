"""Z as explicit terms on dependent rows, and generalised least squares on those terms.

A filter changes what it means to be free of Z, so Z's terms pass through it with everything else
and are fitted again. Filtering plain residuals would leave the first fit's error in both of them.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from simstudy.core.data import Batch, Floats, Integers, Mask, cell_codes
from simstudy.core.groups import constant_within
from simstudy.learners.adaptive import ZFit
from simstudy.learners.adaptive.elimination import whitening
from simstudy.learners.dependence.arrangement import Arrangement, of_sets
from simstudy.learners.dependence.autoregression import MOST_LAGS, Autoregression
from simstudy.learners.dependence.filters import Filter
from simstudy.learners.dependence.levels import level_means
from simstudy.learners.dependence.waits import WaitFilter
from simstudy.support.compiled import aligned, vector_kernel

MOST_TERMS = 200
_MOST_VALUES = 2**26
_FEW_TERMS = 6
_PRODUCTS_IN_CACHE = 2**17
_LAGS_AT_FIRST = 3
_TIMES_FOR_A_TREND = 6
# The error in the fit of Z that does no harm, as a share of what the past does not foretell.
_TOLERATED_ERROR = 0.2
_NEARLY_HELD = 0.8  # a share of a trend's variance
_ROUNDING = 1e-14


@dataclass(frozen=True)
class _Centring:
    """Takes the groups' means out again, which a filter brings back where a series has gaps."""

    groups: Integers

    def __call__(self, values: Floats) -> Floats:
        rows = values.reshape(-1, len(self.groups))
        return values - level_means(rows, self.groups).reshape(values.shape)


Filters = tuple[Filter | WaitFilter | _Centring, ...]


@dataclass(frozen=True)
class Adjustment:
    """Z's `terms` as (sets, terms, n), where a first axis of 1 serves all sets.

    Where the terms are too many to hold, each row's group is `absorbed` instead, and the rows are
    not filtered. That costs power and not validity, which rests on the variance. The times of a
    panel are an exception, as their means may be taken out before its series' filter or after.
    """

    arrangement: Arrangement
    terms: Floats
    absorbed: Integers | None = None
    extra: Floats | None = None
    filtered: bool = True

    @classmethod
    def of(cls, fit: ZFit, arrangement: Arrangement, extra: Floats) -> "Adjustment":
        """The terms of a regression, and some `extra` ones as (terms, n)."""
        count = fit.spent + len(extra)
        if count > MOST_TERMS or count * arrangement.n > _MOST_VALUES:
            return cls(arrangement, extra[None], fit.groups, extra)
        terms = np.vstack([fit.terms(), extra])[None]
        return cls(arrangement, orthonormalising(terms) @ terms, None, extra)

    def for_wider(self, fit: ZFit) -> "Adjustment":
        """The same for a regression that has gained terms."""
        assert self.extra is not None
        return Adjustment.of(fit, self.arrangement, self.extra)

    def of_sets(self, chosen: Mask) -> "Adjustment":
        where, terms = self.arrangement.of_sets(chosen), of_sets(self.terms, chosen)
        return replace(self, arrangement=where, terms=terms)

    def by_clusters_alone(self) -> "Adjustment":
        return replace(self.with_shared_trend(), arrangement=self.arrangement.without_time())

    def with_shared_trend(self) -> "Adjustment":
        """With a steady trend that all clusters share, if they are followed for long.

        It would pass for the effect of a switch, and no variance over clusters shows it.
        """
        where = self.arrangement
        if self.absorbed is not None or where.time is None or not where.comparable:
            return self
        long = np.diff(where.series).max(axis=1, keepdims=True) >= _TIMES_FOR_A_TREND
        trend = (long * (where.time - where.time.mean(axis=1, keepdims=True)))[:, None]
        sets = max(len(trend), len(self.terms))
        parts = [np.broadcast_to(one, (sets, *one.shape[1:])) for one in (self.terms, trend)]
        terms = np.concatenate(parts, axis=1)
        return replace(self, terms=orthonormalising(terms) @ terms)

    def weighted_for(self, residuals: Floats) -> "Weighted":
        """With the filters that suit these (sets, n) residuals of plain least squares."""
        if not self.filtered or (self.absorbed is not None and not self._absorbs_times):
            return Weighted((), self.terms)
        where = self.arrangement
        terms = self.terms if where.clustered else self._terms_and_trend
        if not where.clustered:
            trend = terms[:, -1:].copy()
            _take_out(trend, self.terms / _lengths(self.terms))
            trend /= _lengths(trend)
            residuals = _less_fit(residuals, np.vecdot(residuals[:, None], trend), trend)
        if not where.timed:
            return Weighted(self._filters(residuals, MOST_LAGS), terms)
        if where.clustered or where.tied or where.waits is not None:
            return Weighted(self._filters(self._settled(residuals, terms), MOST_LAGS), terms)
        return self._settled_if_need_be(residuals, terms)

    @cached_property
    def _absorbs_times(self) -> bool:
        where = self.arrangement
        if self.absorbed is None or where.time is None or where.cluster_counts[0] == 1:
            return False
        return bool(constant_within(where.time, self.absorbed)[0])

    @cached_property
    def _terms_and_trend(self) -> Floats:
        """One term takes out a steady trend, for which a filter would spend many lags."""
        sizes = np.diff(self.arrangement.moments[0])
        trend = np.tile(np.linspace(-1, 1, len(sizes)).repeat(sizes), (len(self.terms), 1, 1))
        sets, count, n = self.terms.shape
        return np.concatenate([self.terms, trend], axis=1, out=aligned((sets, count + 1, n)))

    def _settled(self, residuals: Floats, terms: Floats) -> Floats:
        """Z is fitted so badly to a wandering series that the error would pass for its noise.

        So it is fitted again through a rough filter.
        """
        rough = Weighted(self._filters(residuals, _LAGS_AT_FIRST), terms)
        return _less_fit(residuals, rough.slopes(residuals), terms)

    def _settled_if_need_be(self, residuals: Floats, terms: Floats) -> "Weighted":
        """Plain series, of which studies test millions, seldom wander enough for that."""
        first = self._filter(residuals, MOST_LAGS)
        unforeseen = (1 - first.reflections[:, :_LAGS_AT_FIRST] ** 2).prod(axis=1)
        if not (again := unforeseen * _TOLERATED_ERROR < terms.shape[1] / terms.shape[2]).any():
            return Weighted((first,), terms)
        part = self.of_sets(again)
        settled = part._settled(residuals[again], of_sets(terms, again))
        memory = first.memory.with_sets(again, part._filter(settled, MOST_LAGS).memory)
        return Weighted((replace(first, memory=memory),), terms)

    def refitted(self, residuals: Floats) -> Floats:
        """One variable's (n,) residuals, unfiltered, once Z is fitted through their filter.

        They keep their trend, unless Z nearly holds it and so has a huge slope that cancels it.
        """
        if self.absorbed is not None:
            return residuals
        weighted, own = self.weighted_for(residuals[None]), self.terms[0]
        slopes, trend = np.split(weighted.slopes(residuals[None])[0], [len(own)])
        trend = trend @ weighted.terms[0, len(own) :]
        if (held := own @ trend) @ held > _NEARLY_HELD * (trend @ trend):
            slopes = slopes + held
        return residuals - slopes @ own

    def _filter(self, residuals: Floats, lags: int) -> Filter:
        return Filter.fitted(residuals, self.terms, self.arrangement, lags)

    def _filters(self, residuals: Floats, lags: int) -> Filters:
        where = self.arrangement
        filters: Filters = ()
        if where.waits is not None:
            filters += (WaitFilter.fitted(residuals, where.waits),)
        left = _through(filters, residuals[:, None])[:, 0]
        filters += (self._filter(left, lags),)
        if where.timed and where.clustered:
            left = _through(filters, residuals[:, None])[:, 0]
            filters += (Filter.fitted(left, self.terms, where.without_time(), 0),)
        return filters if self.absorbed is None else (*filters, _Centring(self.absorbed))


@dataclass(frozen=True)
class Weighted:
    """Generalised least squares on some `terms`: all passes through the `filters` first."""

    filters: Filters
    terms: Floats

    @property
    def basis(self) -> Floats:
        """The filtered terms, made orthonormal."""
        return self._orthonormal[0]

    @cached_property
    def _orthonormal(self) -> tuple[Floats, Floats]:
        terms = _through(self.filters, self.terms)
        mixing = orthonormalising(terms)
        return mixing @ terms, mixing

    @property
    def _in_cache(self) -> Filter | None:
        """The filter, if it can regress each set by itself: see `Filter.regress`."""
        match self.filters:
            case (Filter() as only,) if not only.arrangement.tied:
                _, count, n = self.terms.shape
                return only if count**2 * n <= _PRODUCTS_IN_CACHE else None
        return None

    @property
    def memory(self) -> Autoregression:
        """That of the first filter that may have one."""
        fitted = (one.memory for one in self.filters if isinstance(one, Filter))
        return next(fitted, Autoregression(np.zeros((1, 0)), np.zeros(1)))

    @property
    def kept(self) -> Floats:
        """(sets, 1): the share of a slope that is left, as the filters were fitted to the outcome.

        They play down whatever is large in the outcome, and so a little of the signal's part too.
        """
        return 1 - 2 * self.memory.parameters[:, None] / self.terms.shape[2]

    def slopes(self, y: Floats) -> Floats:
        """(sets, terms), for (sets, n) values."""
        if only := self._in_cache:
            return only.regress(self.terms, y[:, None][:, :0], y)[2]
        basis, mixing = self._orthonormal
        return (_through(self.filters, y[:, None]) @ basis.mT @ mixing)[:, 0]

    def pairs(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The `residuals` of (sets, signals, n) signals and of a (sets, n) outcome."""
        if only := self._in_cache:
            return only.regress(self.terms, x, y)[:2]
        return self.residuals(x), self.residuals(y[:, None])[:, 0]

    def residuals(self, values: Floats) -> Floats:
        """(sets, variables, n) values, filtered and then freed of Z."""
        filtered = _through(self.filters, values) if self.filters else values.copy()
        _take_out(filtered, self.basis)
        return filtered


def centred_in_groups(batch: Batch, tested: tuple[int, ...]) -> tuple[Floats, Floats, Floats]:
    """Where Z is a few groups: the tested signals, the outcome, and Z's terms."""
    codes = cell_codes(batch.layout, batch.z)
    members = aligned((len(codes), codes.max() + 1, batch.n))
    members[:] = codes[:, None] == np.arange(codes.max() + 1)[:, None]
    groups = members, members.argmax(axis=2), members.sum(axis=2)
    x, y = (aligned((len(batch), count, batch.n)) for count in (len(tested), 1))
    _centre(np.ascontiguousarray(batch.x), np.array(tested), *groups, x)
    _centre(np.ascontiguousarray(batch.y[:, None]), np.zeros(1, np.int64), *groups, y)
    return x, y[:, 0], members


def _lengths(terms: Floats) -> Floats:
    """With 1 for a term that is all zeros."""
    lengths = np.sqrt(np.vecdot(terms, terms))[..., None]
    return lengths + (lengths == 0)


def _through(filters: Filters, values: Floats) -> Floats:
    for one in filters:
        values = one(values)
    return values


def orthonormalising(terms: Floats) -> Floats:
    # The library's routine takes longer to start than a few short terms take to multiply.
    gram = _small_products(terms, terms) if terms.shape[1] <= _FEW_TERMS else terms @ terms.mT
    return whitening(gram, gram.diagonal(axis1=1, axis2=2).copy())


@vector_kernel
def _less_fit(values: Floats, slopes: Floats, terms: Floats) -> Floats:
    left = values.copy()
    for s in range(len(left)):
        for k in range(slopes.shape[1]):
            variable, term, slope = left[s], terms[s % len(terms), k], slopes[s, k]
            for i in range(len(variable)):
                variable[i] -= slope * term[i]
    return left


@vector_kernel
def _take_out(values: Floats, basis: Floats) -> None:
    for s in range(len(values)):
        for j in range(values.shape[1]):
            variable, taken, left = values[s, j], 0.0, 0.0
            for k in range(basis.shape[1]):
                term, overlap = basis[s % len(basis), k], 0.0
                for i in range(len(term)):
                    overlap += term[i] * variable[i]
                for i in range(len(term)):
                    variable[i] -= overlap * term[i]
                taken += overlap * overlap
            for i in range(len(variable)):
                left += variable[i] * variable[i]
            if left < _ROUNDING * taken:
                variable[:] = 0


@vector_kernel
def _centre(
    values: Floats, chosen: Integers, members: Floats, firsts: Integers, sizes: Floats, out: Floats
) -> None:
    """Means are taken about each group's first value, so that a constant leaves exact zeros."""
    for s in range(len(values)):
        own = s % len(members)
        for j in range(len(chosen)):
            variable, centred = values[s, chosen[j]], out[s, j]
            for i in range(len(centred)):
                centred[i] = variable[i]
            for group in range(members.shape[1]):
                inside, base, total = members[own, group], variable[firsts[own, group]], 0.0
                for i in range(len(inside)):
                    total += inside[i] * (centred[i] - base)
                mean = base + total / max(sizes[own, group], 1)
                for i in range(len(inside)):
                    centred[i] -= inside[i] * mean


@vector_kernel
def _small_products(left: Floats, right: Floats) -> Floats:
    products = np.empty((len(left), left.shape[1], right.shape[1]))
    for s in range(len(left)):
        for j in range(left.shape[1]):
            for k in range(right.shape[1]):
                first, second, total = left[s, j], right[s, k], 0.0
                for i in range(len(first)):
                    total += first[i] * second[i]
                products[s, j, k] = total
    return products
