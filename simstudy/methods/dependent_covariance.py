"""The test of covariance, and the slope's interval, where rows depend on one another.

Signal and outcome pass through the filter that suits the outcome, which keeps the slope's meaning
and gives the test its power. The variance does not rely on that filter being right.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from simstudy.core.data import Floats, Integers, Mask
from simstudy.core.result import Rows
from simstudy.learners.dependence.adjustment import Adjustment, Weighted
from simstudy.learners.dependence.switches import lasting
from simstudy.methods.cluster_variance import Sandwich, scaled_sandwich
from simstudy.methods.covariance import MARKED_SKEW, TOO_FEW_ROWS, Covariances, agreeing
from simstudy.methods.drifting_effects import DriftingEffects
from simstudy.methods.moments import Moments, as_one_group
from simstudy.methods.pairs import Pairs
from simstudy.methods.serial_variance import serial_inflation
from simstudy.methods.variance import Total, phased_in
from simstudy.support.compiled import vector_kernel

LONE_CLUSTER = (
    "too few clusters or times in which the signal differs from the rest, so its effect cannot be "
    "told from their own"
)
_MOST_UNSEEN = 0.25
_STRETCHES = 5
_LONG_FILTER = 30


def covariances(
    pairs: Pairs, correction: bool = True
) -> "Covariances | DependentCovariances | _Either":
    """The test that suits the rows of `pairs`."""
    if pairs.adjustment is None:
        return Covariances(pairs, correction)
    usual = DependentCovariances(pairs, pairs.adjustment)
    if not (chosen := lasting(pairs.raw.x, pairs.adjustment.arrangement)).any():
        return usual
    alone = DependentCovariances(pairs, pairs.adjustment.by_clusters_alone())
    return alone if chosen.all() else _Either(chosen, (alone, usual))


@dataclass(frozen=True)
class _Either:
    """The first of two `tests` where it is `chosen`, and the second elsewhere."""

    chosen: Mask
    tests: tuple["DependentCovariances", "DependentCovariances"]

    def rows(self, level: float, delta: bool = False) -> Rows:
        first, second = (test.rows(level, delta) for test in self.tests)
        values = {name: np.where(self.chosen, first[name], second[name]) for name in first.values}
        errors = np.where(self.chosen, first.messages, second.messages)
        return Rows(first.shape, values, errors if errors.any() else None)

    def upper_tails(self) -> tuple[Floats, Floats]:
        pvalues, statistics = np.where(self.chosen, *(test.upper_tails() for test in self.tests))
        return pvalues, statistics


class _FilteredPairs(Pairs):
    """Filtered rows are not two arms, whatever values they take, and have no unit."""

    @cached_property
    def signal_divisor(self) -> int:
        return 1

    @cached_property
    def signal_gaps(self) -> Floats:
        return np.zeros(self.raw.x.shape[:2])


@dataclass(frozen=True)
class DependentCovariances:
    """Every array is (sets, signals)."""

    pairs: Pairs
    adjustment: Adjustment

    def rows(self, level: float, delta: bool = False) -> Rows:
        """The interval always allows for error in the signal's spread, which is larger here."""
        sums = self._sums
        with np.errstate(divide="ignore", invalid="ignore"):
            by_rows = self._sandwich is None
            se, below, above, pvalue = self._by_rows(level) if by_rows else self._by_units(level)
            low, high = agreeing(sums.xy, sums.xy - below, sums.xy + above, pvalue, level)
            unit, error = self._unit
            low, high = (
                _widened(sums.xy, end, self._quantile(level) * error) for end in (low, high)
            )
            values = {"estimate": sums.xy, "se": np.hypot(se, sums.xy * error)}
            values |= {"low": low, "high": high}
            values = {name: unit / (self._kept * sums.xx) * value for name, value in values.items()}
            values |= {"pvalue": pvalue, "statistic": sums.xy / se}
        rows = sums.failing_constants(Rows(pvalue.shape, values))
        if self._sandwich is not None:
            rows = rows.failing(self._sandwich.unseen > _MOST_UNSEEN, LONE_CLUSTER)
        return rows.failing(np.isnan(pvalue), TOO_FEW_ROWS)

    def upper_tails(self) -> tuple[Floats, Floats]:
        """The one-sided p-values for a positive covariance, and the statistics.

        A direction that was learnt from earlier rows is not free of a cycle that lasts. A long
        filter is the sign of one, and moves the p-value toward the two-sided one.
        """
        rows = self.rows(0.05)
        half, statistics = rows["pvalue"] / 2, np.nan_to_num(rows["statistic"])
        sides = 1 + np.minimum(self._weighted.memory.parameters[:, None] / _LONG_FILTER, 1)
        return np.nan_to_num(np.where(statistics > 0, sides * half, 1 - half), nan=1.0), statistics

    @cached_property
    def _weighted(self) -> Weighted:
        return self.adjustment.weighted_for(self.pairs.residuals.y)

    @cached_property
    def _filtered(self) -> Pairs:
        plain = self.pairs.residuals
        rows = as_one_group(*self._weighted.pairs(plain.x, plain.y))
        trend = self._weighted.terms.shape[1] - self.adjustment.terms.shape[1]
        return _FilteredPairs(rows, rows, self.pairs.tested, self.pairs.spent + trend, 1)

    @cached_property
    def _sandwich(self) -> Sandwich | None:
        """None where every row is a unit of its own."""
        where, rows = self.adjustment.arrangement, self._filtered.raw
        if not (where.clustered or where.tied):
            return None
        basis = self._weighted.basis
        return scaled_sandwich(rows.x, rows.y, basis, where.units, self.adjustment.absorbed)

    @cached_property
    def _sums(self) -> Moments:
        """Moments are centred, and over many short series that would take much of a slope.

        A filter turns a trend within each series into a level, which is not that of Z's constant.
        """
        sums, sandwich = self._filtered.sums, self._sandwich
        return sums if sandwich is None else replace(sums, xy=sandwich.total, xx=sandwich.squares)

    @cached_property
    def _kept(self) -> Floats:
        """Where times tie, the filter was fitted to their means, and acts only between them."""
        where, kept = self.adjustment.arrangement, self._weighted.kept
        if where.clustered or not where.tied:
            return kept
        between = where.moment_scores(self._filtered.raw.x)
        share = np.vecdot(between, between) / self._sums.xx
        return 1 - (1 - kept) * share * where.n / between.shape[2]

    @cached_property
    def _stretch(self) -> Floats | float:
        """The factor by which what is left of time lengthens the standard error."""
        where, rows = self.adjustment.arrangement, self._filtered.raw
        if where.clustered:
            return 1.0
        inflation = serial_inflation(rows.x, rows.y, where, self._weighted.memory.reflections)
        drift = DriftingEffects.of(rows.y, self.adjustment.terms)
        return np.sqrt(inflation + drift.excess(rows.x))

    def _by_rows(self, level: float) -> tuple[Floats, ...]:
        """The total's standard error, the interval's reach below and above it, and the p-value."""
        plain = Covariances(self._filtered, by_scatter=False).rows(level)
        scale = self._stretch * np.sqrt(self._filtered.sums.xx)
        estimate, pvalue = plain["estimate"], 2 * ndtr(ndtri(plain["pvalue"] / 2) / self._stretch)
        lengths = plain["se"], estimate - plain["low"], plain["high"] - estimate
        return *(scale * length for length in lengths), pvalue

    def _by_units(self, level: float) -> tuple[Floats, ...]:
        """As `_by_rows`. Rare or skewed values fool a sandwich, so there both must reject."""
        sandwich, sums = self._sandwich, self._sums
        assert sandwich is not None
        se = np.sqrt(sandwich.variance / (1 - sandwich.unseen)) * self._stretch
        total = Total(sums.xy, se, _rounded(np.fmax(sandwich.df, 1)), np.zeros(se.shape), se)
        reach, pvalue = total.reaches(level)[0], 2 * total.tail
        weight = phased_in(sums.skew_size, MARKED_SKEW)
        if not (weight > 0).any():
            return se, reach, reach, pvalue
        _, below, above, other = self._by_rows(level)
        below, above = (reach + weight * np.fmax(own - reach, 0) for own in (below, above))
        return se, below, above, pvalue ** (1 - weight) * np.fmax(pvalue, other) ** weight

    def _quantile(self, level: float) -> Floats:
        """For the error in the signal's spread, which is judged from a few stretches."""
        bounds = self.adjustment.arrangement.stretches(_STRETCHES)
        return stdtrit(np.count_nonzero(bounds < self.pairs.n, axis=1) - 1, 1 - level / 2)[:, None]

    @property
    def _unit(self) -> tuple[Floats, Floats]:
        """The signal's SD given Z, with its relative error; or the gap between its two values."""
        pairs, bounds = self.pairs, self.adjustment.arrangement.stretches(_STRETCHES)
        squares, errors = _spreads(pairs.residuals.x, bounds)
        spread, two = np.sqrt(squares / (pairs.signal_divisor + 1)), pairs.signal_gaps > 0
        return np.where(two, pairs.signal_gaps, spread), np.where(two, 0, errors)


def _widened(total: Floats, end: Floats, error: Floats) -> Floats:
    """An interval's end once the total is scaled by a factor with this margin of error.

    A spread is more often found too small, so the far end moves most. No end crosses 0,
    so the interval still agrees with the test.
    """
    error = np.where(abs(end) > abs(total), error / np.maximum(1 - error, 0.5), error)
    extra = np.minimum(error, 1) ** 2 * np.maximum(total * end, 0)
    return total + np.sign(end - total) * np.sqrt((end - total) ** 2 + extra)


def _rounded(df: Floats) -> Floats:
    """To within a hundredth of themselves: the t law's quantiles are slow to find."""
    return np.exp(np.rint(50 * np.log(df)) / 50)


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
