"""The test of covariance, and the slope's interval, where rows depend on one another."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import stdtrit

from simstudy.core.data import Floats, Integers, Mask
from simstudy.core.result import Rows
from simstudy.learners.dependence.adjustment import Adjustment
from simstudy.learners.dependence.switches import lasting, of_whole_clusters
from simstudy.methods.covariance import TOO_FEW_ROWS, Covariances, agreeing
from simstudy.methods.filtered_slopes import FilteredSlopes
from simstudy.methods.inversion import SlopeTest, inverted
from simstudy.methods.pairs import Pairs
from simstudy.methods.placebos import changes_seldom, with_placebos
from simstudy.support.compiled import vector_kernel

LONE_CLUSTER = (
    "too few clusters or times in which the signal differs from the rest, so its effect cannot be "
    "told from their own"
)
_MOST_UNSEEN = 0.25
_STRETCHES = 5
_LONG_FILTER = 30
# Correlations at the far end of an interval, from which a link misleads the filter. It does so
# sooner where the filter turns a signal with two values into spikes, and where times tie.
_STRONG, _STRONG_IN_SPIKES, _STRONG_IN_TIES = 0.67, 0.4, 0.3


def covariances(pairs: Pairs, correction: bool = True) -> "Covariances | _Tests":
    """The test that suits the rows of `pairs`."""
    if pairs.adjustment is None:
        return Covariances(pairs, correction)
    where = pairs.adjustment.arrangement
    tests: _Tests = DependentCovariances(pairs, pairs.adjustment)
    if (chosen := lasting(pairs.raw.x, where)).any():
        tests = _either(chosen, pairs, pairs.adjustment.by_clusters_alone(), tests)
    if (chosen := of_whole_clusters(pairs.raw.y, where)[:, None]).any():
        tests = _either(chosen, pairs, replace(pairs.adjustment, filtered=False), tests)
    return tests


def _either(chosen: Mask, pairs: Pairs, adjustment: Adjustment, others: "_Tests") -> "_Tests":
    own = DependentCovariances(pairs, adjustment)
    return own if chosen.all() else _Either(chosen, (own, others))


@dataclass(frozen=True)
class _Either:
    """The first of two `tests` where it is `chosen`, and the second elsewhere."""

    chosen: Mask
    tests: tuple["DependentCovariances", "_Tests"]

    def rows(self, level: float, delta: bool = False) -> Rows:
        first, second = (test.rows(level, delta) for test in self.tests)
        values = {name: np.where(self.chosen, first[name], second[name]) for name in first.values}
        errors = np.where(self.chosen, first.messages, second.messages)
        return Rows(first.shape, values, errors if errors.any() else None)

    def upper_tails(self) -> tuple[Floats, Floats]:
        pvalues, statistics = np.where(self.chosen, *(test.upper_tails() for test in self.tests))
        return pvalues, statistics


@dataclass(frozen=True)
class DependentCovariances:
    """Every array is (sets, signals)."""

    pairs: Pairs
    adjustment: Adjustment

    def rows(self, level: float, delta: bool = False) -> Rows:
        """The interval always allows for error in the signal's spread, which is larger here."""
        with np.errstate(divide="ignore", invalid="ignore"):
            test = self._slopes.test(level)
            return self._rows(self._refined(test, level), test.slope / test.se, level)

    def upper_tails(self) -> tuple[Floats, Floats]:
        """The one-sided p-values for a positive covariance, and the statistics.

        A direction that was learnt from earlier rows is not free of a cycle that lasts. A long
        filter is the sign of one, and moves the p-value toward the two-sided one.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            test = self._slopes.test(0.05)
            rows = self._rows(test, test.slope / test.se, 0.05)
        half, statistics = rows["pvalue"] / 2, np.nan_to_num(rows["statistic"])
        sides = 1 + np.minimum(self._slopes.weighted.memory.parameters[:, None] / _LONG_FILTER, 1)
        return np.nan_to_num(np.where(statistics > 0, sides * half, 1 - half), nan=1.0), statistics

    @cached_property
    def _slopes(self) -> FilteredSlopes:
        plain = self.pairs.residuals
        return FilteredSlopes(plain.x, plain.y, self.pairs.spent, self.adjustment)

    def _rows(self, test: SlopeTest, statistic: Floats, level: float) -> Rows:
        slope, pvalue, (unit, error) = test.slope, test.pvalue, self._unit
        ends = agreeing(slope, slope - test.below, slope + test.above, pvalue, level)
        low, high = _widened(slope, np.array(ends), self._quantile(level) * error)
        values = {"estimate": slope, "se": np.hypot(test.se, slope * error)}
        values = {name: unit * v for name, v in (values | {"low": low, "high": high}).items()}
        values |= {"pvalue": pvalue, "statistic": statistic}
        rows = self._slopes.sums.failing_constants(Rows(pvalue.shape, values))
        if (sandwich := self._slopes.sandwich) is not None:
            rows = rows.failing(sandwich.unseen > _MOST_UNSEEN, LONE_CLUSTER)
        return rows.failing(np.isnan(pvalue), TOO_FEW_ROWS)

    def _refined(self, test: SlopeTest, level: float) -> SlopeTest:
        """Along time, a link that may be strong is estimated with filters that leave it out."""
        if self.adjustment.arrangement.clustered:
            return test
        usable = np.isfinite(test.slope + test.pvalue)
        seldom = usable & changes_seldom(np.ascontiguousarray(self.pairs.raw.x))
        if not (chosen := seldom | usable & self._may_be_strong).any():
            return test
        found = np.array(test)
        for sets, signal in _by_signal(chosen):
            beyond = partial(self._test_beyond, sets, signal, level)
            first = SlopeTest(*found[:, sets, signal, None])
            found[:, sets, signal, None] = inverted(beyond, first, level)
        for sets, signal in _by_signal(seldom):
            first = SlopeTest(*found[:, sets, signal, None])
            se, df = self._slopes.beyond(sets, signal, first.slope).placebo
            found[:, sets, signal, None] = with_placebos(first, se, df, level)
        return SlopeTest(*found)

    @property
    def _may_be_strong(self) -> Mask:
        where = self.adjustment.arrangement
        farthest = np.abs(self._slopes.correlations) + 2 / np.sqrt(where.moments.shape[1] - 1)
        limits = np.where(self.pairs.signal_gaps > 0, _STRONG_IN_SPIKES, _STRONG)
        return farthest > (_STRONG_IN_TIES if where.tied else limits)

    def _test_beyond(self, sets: Mask, signal: int, level: float, slopes: Floats) -> SlopeTest:
        return self._slopes.beyond(sets, signal, slopes).test(level)

    def _quantile(self, level: float) -> Floats:
        """For the error in the signal's spread, which is judged from a few stretches."""
        counts = (self._stretches < self.pairs.n).sum(axis=1, keepdims=True)
        return stdtrit(counts - 1, 1 - level / 2)

    @cached_property
    def _stretches(self) -> Integers:
        return self.adjustment.arrangement.stretches(_STRETCHES)

    @property
    def _unit(self) -> tuple[Floats, Floats]:
        """The signal's SD given Z, with its relative error; or the gap between its two values."""
        pairs = self.pairs
        squares, errors = _spreads(pairs.residuals.x, self._stretches)
        spread, two = np.sqrt(squares / (pairs.signal_divisor + 1)), pairs.signal_gaps > 0
        return np.where(two, pairs.signal_gaps, spread), np.where(two, 0, errors)


_Tests = DependentCovariances | _Either


def _by_signal(chosen: Mask) -> list[tuple[Mask, int]]:
    """For each signal that is chosen in some sets, those sets."""
    return [(chosen[:, signal], signal) for signal in np.flatnonzero(chosen.any(axis=0)).tolist()]


def _widened(total: Floats, end: Floats, error: Floats) -> Floats:
    """An interval's end once the total is scaled by a factor with this margin of error.

    A spread is more often found too small, so the far end moves most. No end crosses 0,
    so the interval still agrees with the test.
    """
    error = np.where(abs(end) > abs(total), error / np.maximum(1 - error, 0.5), error)
    extra = np.minimum(error, 1) ** 2 * np.maximum(total * end, 0)
    return total + np.sign(end - total) * np.sqrt((end - total) ** 2 + extra)


@vector_kernel
def _spreads(x: Floats, bounds: Integers) -> tuple[Floats, Floats]:
    """Each signal's squares, with what its mean took of them, and the relative error of their root.

    Both come from how the stretches between `bounds` differ. Their squares may be alike by
    chance, so the error is at least what normal levels would give.
    """
    n, squares, errors = x.shape[2], np.empty(x.shape[:2]), np.empty(x.shape[:2])
    for s in range(len(x)):
        starts = bounds[s % len(bounds)]
        for j in range(x.shape[1]):
            signal, count = x[s, j], 0
            total = levels = between = own = shared = sizes = 0.0
            for g in range(len(starts) - 1):
                size, level, square = starts[g + 1] - starts[g], 0.0, 0.0
                for i in range(np.uint64(starts[g]), np.uint64(starts[g + 1])):
                    level += signal[i]
                    square += signal[i] * signal[i]
                count, total, levels = count + (size > 0), total + square, levels + level * level
                between += level * level / max(size, 1)
                own, shared, sizes = own + square**2, shared + square * size, sizes + size**2
            mean, unbiased = total / n, count / (count - 1)
            scatter = max(own - 2 * mean * shared + mean**2 * sizes, 0)
            squares[s, j] = total + unbiased * levels / n
            normal = 2 * between**2 / (count - 1)
            errors[s, j] = np.sqrt(max(unbiased * scatter, normal)) / (2 * total)
    return squares, errors
