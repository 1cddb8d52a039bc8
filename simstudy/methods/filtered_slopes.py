"""The slopes of an outcome on signals where rows depend on one another, and their tests.

Signal and outcome pass through the filter that suits the outcome, which keeps the slope's meaning
and gives the test its power. The variance does not rely on that filter being right.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from simstudy.core.data import Floats, Integers, Mask
from simstudy.learners.dependence.adjustment import Adjustment, Weighted
from simstudy.learners.dependence.arrangement import of_sets
from simstudy.methods.cluster_variance import Sandwich, pooled_error, scaled_sandwich
from simstudy.methods.covariance import MARKED_SKEW, Covariances
from simstudy.methods.drifting_effects import DriftingEffects
from simstudy.methods.inversion import SlopeTest
from simstudy.methods.moments import Moments, as_one_group
from simstudy.methods.pairs import Pairs
from simstudy.methods.placebos import placebo_spread
from simstudy.methods.serial_variance import serial_inflation
from simstudy.methods.variance import Total, phased_in


class _FilteredPairs(Pairs):
    """Filtered rows are not two arms, whatever values they take, and have no unit."""

    @cached_property
    def signal_divisor(self) -> int:
        return 1

    @cached_property
    def signal_gaps(self) -> Floats:
        return np.zeros(self.raw.x.shape[:2])


@dataclass(frozen=True)
class FilteredSlopes:
    """`x` is (sets, signals, n) and `y` is (sets, n), after a plain fit of `spent` terms of Z."""

    x: Floats
    y: Floats
    spent: Integers
    adjustment: Adjustment

    def test(self, level: float) -> SlopeTest:
        """Every array is (sets, signals)."""
        *lengths, pvalue = self._by_rows(level) if self.sandwich is None else self._by_units(level)
        scale = 1 / (self._kept * self.sums.xx)
        se, below, above = (scale * length for length in lengths)
        return SlopeTest(scale * self.sums.xy, se, below, above, pvalue)

    def beyond(self, sets: Mask, signal: int, slopes: Floats) -> "FilteredSlopes":
        """One signal in some sets, and what these (sets, 1) slopes on it leave of the outcome."""
        x = self.x[sets, signal]
        y, spent = self.y[sets] - slopes * x, of_sets(self.spent, sets)
        return FilteredSlopes(x[:, None], y, spent, self.adjustment.of_sets(sets))

    @property
    def placebo(self) -> tuple[Floats, Floats]:
        """The slopes' errors by `placebo_spread`, and their degrees of freedom."""
        where, rows = self.adjustment.arrangement, self._filtered.raw
        left = rows.y[:, None] - (self.sums.xy / self.sums.xx)[..., None] * rows.x
        spread, df = placebo_spread(*map(where.moment_scores, (rows.x, left)))
        return spread / (self._kept * self.sums.xx), df

    @property
    def correlations(self) -> Floats:
        """Between the filtered signals and outcome, or their means where times tie."""
        where, rows = self.adjustment.arrangement, self._filtered.raw
        if not where.tied:
            return self.sums.xy / np.sqrt(self.sums.xx * self.sums.yy)
        x, y = where.moment_scores(rows.x), where.moment_scores(rows.y[:, None])
        return np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))

    @cached_property
    def weighted(self) -> Weighted:
        return self.adjustment.weighted_for(self.y)

    @cached_property
    def _filtered(self) -> Pairs:
        rows = as_one_group(*self.weighted.pairs(self.x, self.y))
        trend = self.weighted.terms.shape[1] - self.adjustment.terms.shape[1]
        return _FilteredPairs(rows, rows, tuple(range(self.x.shape[1])), self.spent + trend, 1)

    @cached_property
    def sandwich(self) -> Sandwich | None:
        """None where every row is a unit of its own."""
        where, rows = self.adjustment.arrangement, self._filtered.raw
        if not (where.clustered or where.tied):
            return None
        basis = self.weighted.basis
        return scaled_sandwich(rows.x, rows.y, basis, where.units, self.adjustment.absorbed)

    @cached_property
    def sums(self) -> Moments:
        """Moments are centred, and over many short series that would take much of a slope.

        A filter turns a trend within each series into a level, which is not that of Z's constant.
        """
        sums, sandwich = self._filtered.sums, self.sandwich
        return sums if sandwich is None else replace(sums, xy=sandwich.total, xx=sandwich.squares)

    @cached_property
    def _kept(self) -> Floats:
        """Where times tie, the filter was fitted to their means, and acts only between them."""
        where, kept = self.adjustment.arrangement, self.weighted.kept
        if where.clustered or not where.tied:
            return kept
        between = where.moment_scores(self._filtered.raw.x)
        share = np.vecdot(between, between) / self.sums.xx
        return 1 - (1 - kept) * share * where.n / between.shape[2]

    @cached_property
    def _stretch(self) -> Floats | float:
        """The factor by which what is left of time lengthens the standard error."""
        where, rows = self.adjustment.arrangement, self._filtered.raw
        if where.clustered:
            return 1.0
        inflation = serial_inflation(rows.x, rows.y, where, self.weighted.memory.reflections)
        drift = DriftingEffects.of(rows.y, self.adjustment.terms, where)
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
        sandwich, sums = self.sandwich, self.sums
        assert sandwich is not None
        se = np.sqrt(sandwich.variance / (1 - sandwich.unseen)) * self._stretch
        if not self.adjustment.filtered:
            se = np.fmax(se, pooled_error(self.x, self.y, self.adjustment.arrangement.clusters))
        total = Total(sums.xy, se, _rounded(np.fmax(sandwich.df, 1)), np.zeros(se.shape), se)
        reach, pvalue = total.reaches(level)[0], 2 * total.tail
        weight = phased_in(sums.skew_size, MARKED_SKEW)
        if not (weight > 0).any():
            return se, reach, reach, pvalue
        _, below, above, other = self._by_rows(level)
        below, above = (reach + weight * np.fmax(own - reach, 0) for own in (below, above))
        return se, below, above, pvalue ** (1 - weight) * np.fmax(pvalue, other) ** weight


def _rounded(df: Floats) -> Floats:
    """To within a hundredth of themselves: the t law's quantiles are slow to find."""
    return np.exp(np.rint(50 * np.log(df)) / 50)
