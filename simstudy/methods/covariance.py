"""The test that residuals have no covariance, and the slope's interval, on data of any shape.

The observed products give a standard error that unequal spreads cannot fool, but rare or skewed
values can. The law under shuffling is the other way about. So the first is corrected for skew, and
where the skew is marked both must reject.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from simstudy.core.data import Floats, Mask
from simstudy.core.rates import normal_quantile
from simstudy.core.result import Rows
from simstudy.methods.arms import Arms
from simstudy.methods.leverage import blended_tails
from simstudy.methods.moments import arm_sums, cubed_products
from simstudy.methods.pairs import Pairs
from simstudy.methods.variance import Total, covariance_score, phased_in, slope_score

MARKED_SKEW = 0.1
# A count of flagged events with more variance than this is as good as normal.
_SMALL_COUNT_VARIANCE = 50
_UNREMARKABLE_TAIL = 0.1
TOO_FEW_ROWS = "too few rows in which both signal and outcome vary given Z"


@dataclass(frozen=True)
class Covariances:
    """Every array is (sets, signals). Without `correction` this is the published test.

    With `by_scatter` the two-sided test heeds the scatter about the line: see `leverage.py`.
    """

    pairs: Pairs
    correction: bool = True
    by_scatter: bool = True

    def rows(self, level: float, delta: bool = False) -> Rows:
        """With `delta` the interval allows for error in the signal's spread."""
        sums, gaps = self.pairs.sums, self.pairs.signal_gaps
        with np.errstate(divide="ignore", invalid="ignore"):
            divisor = self.pairs.signal_divisor if self.correction else self.pairs.n
            unit = 1 / np.sqrt(divisor * sums.xx)
            np.divide(gaps, sums.xx, out=unit, where=gaps > 0)
            total = self._delta_total() if delta else self._total
            (below, above), pvalue = self._reaches(total, level), self._pvalues()
            low, high = sums.xy - below, sums.xy + above
            if not delta:
                low, high = agreeing(sums.xy, low, high, pvalue, level)
            values = {"estimate": sums.xy, "se": total.se, "low": low, "high": high}
            values = {name: unit * value for name, value in values.items()}
            values |= {"pvalue": pvalue, "statistic": self._statistic}
        rows = sums.failing_constants(Rows(pvalue.shape, values))
        return rows.failing(self._unusable, TOO_FEW_ROWS)

    def upper_tails(self) -> tuple[Floats, Floats]:
        """The one-sided p-values for a positive covariance, and the statistics."""
        with np.errstate(divide="ignore", invalid="ignore"):
            tails, total = self._tails(self._total.tail)[0], self._total
            pvalues = np.where(total.value > 0, tails, 1 - tails)
            statistics = total.value / total.se
            return np.where(self._unusable, 1, pvalues), np.where(self._unusable, 0, statistics)

    @cached_property
    def _free(self) -> Floats:
        return self.pairs.n - 1 - self.pairs.spent.astype(float)

    @cached_property
    def _enlargement(self) -> Floats:
        """Of a variance from residuals, which are smaller than the noise."""
        return self.pairs.n / self._free * self.pairs.hidden_noise

    @cached_property
    def _published_se(self) -> Floats:
        return np.sqrt(covariance_score(self.pairs.sums, self.pairs.n).variance)

    @cached_property
    def _statistic(self) -> Floats:
        se = self._published_se
        return self.pairs.sums.xy / (
            np.where(self._in_arms, self._total.se, se) if self._arms else se
        )

    @cached_property
    def _unusable(self) -> Mask:
        """Two arms may differ with no spread left in either, and that is a result."""
        statistic = self._statistic
        return np.isnan(statistic) | (np.isinf(statistic) > self._in_arms) | (self._free < 1)

    @cached_property
    def _in_arms(self) -> Mask:
        return (self.pairs.signal_gaps > 0) & self.correction

    @cached_property
    def _in_table(self) -> Mask:
        """Signal and outcome both have two values."""
        return self._in_arms & (self.pairs.outcome_gaps > 0) if self._arms else self._in_arms

    @cached_property
    def _arms(self) -> tuple[Arms, Floats, Floats] | None:
        """Those of the two-valued signals, and their totals' third cumulants, shuffled and seen."""
        pairs, chosen = self.pairs, self._in_arms
        if not chosen.any():
            return None
        slopes = (pairs.sums.xy / pairs.sums.xx)[chosen]
        sums, shapes = arm_sums(pairs.residuals, pairs.raw, pairs.tests(chosen), slopes)
        # An outcome with two values leaves no spread at all in an arm that has only one of them.
        unlinked = pairs.sums.shuffled_variance[chosen], pairs.sums.shuffled_third[chosen]
        pooled, third = np.where(pairs.outcome_gaps[chosen] > 0, unlinked, shapes[:2])
        free = np.broadcast_to(self._free, chosen.shape)[chosen]
        return Arms(pooled, pairs.n, free, *sums), third, shapes[2]

    @cached_property
    def _total(self) -> Total:
        sums = self.pairs.sums
        if not self.correction:
            return Total(sums.xy, self._published_se)
        se, df = self._published_se * np.sqrt(self._enlargement), self._free
        variance, third = sums.shuffled_variance, sums.shuffled_third
        if self._arms:
            (arms, arms_third, _), chosen = self._arms, self._in_arms
            variance, third, df = variance.copy(), third.copy(), df.repeat(se.shape[1], axis=1)
            se[chosen], variance[chosen] = np.sqrt(arms.variances.sum(axis=0)), arms.pooled
            # A rate's variance follows from the rate, and costs no degrees of freedom.
            third[chosen] = arms_third
            df[chosen] = np.where(self._in_table[chosen], arms.free, arms.df)
        shuffled_se = np.sqrt(variance)
        return Total(sums.xy, se, df, third / (variance * shuffled_se), shuffled_se)

    def _delta_total(self) -> Total:
        pairs, power = self.pairs, np.where(self.pairs.signal_gaps > 0, 1, 0.5)
        xxxy = cubed_products(pairs.residuals, pairs.tested)
        variance = slope_score(pairs.sums, xxxy, pairs.n, power).variance
        se = np.sqrt(variance * (self._enlargement if self.correction else 1))
        return replace(self._total, se=np.where(self._in_arms, self._total.se, se))

    @cached_property
    def _few_events(self) -> Mask:
        if not self._arms:
            return self._in_arms
        step = self.pairs.signal_gaps * self.pairs.outcome_gaps
        return self._in_table & (
            self.pairs.sums.shuffled_variance < _SMALL_COUNT_VARIANCE * step**2
        )

    def _tails(self, tails: Floats, settled: Mask | np.bool_ = np.False_) -> tuple[Floats, Floats]:
        """One-sided, on the side of the total; and the skew of the shuffled laws consulted."""
        sums = self.pairs.sums
        skews = np.zeros(tails.shape)
        if not self.correction:
            return tails, skews
        size = sums.skew_size
        doubt = ((size > MARKED_SKEW) | self._few_events) & (tails < _UNREMARKABLE_TAIL) & ~settled
        if doubt.any():
            tails, weight = tails.copy(), np.maximum(phased_in(size, MARKED_SKEW), self._few_events)
            shuffled, skews[doubt] = self.pairs.shuffled_tails(doubt)
            own, weight = tails[doubt], weight[doubt]
            tails[doubt] = own ** (1 - weight) * np.maximum(own, shuffled) ** weight
        return tails, skews

    def _pvalues(self) -> Floats:
        exact = self._few_events & self.pairs.exchangeable
        blended = self.correction and self.by_scatter
        tails = blended_tails(self.pairs, self._total, self._free) if blended else self._total.tail
        tails, skews = self._tails(tails, exact)
        pvalues = np.minimum(2 * tails, 1)
        if exact.any():
            pvalues[exact] = self.pairs.exact_pvalues(exact)
        elif self._few_events.any():
            rare = _rare_count_pvalues(tails, skews * np.sign(self.pairs.sums.xy))
            pvalues = np.where(self._few_events, rare, pvalues)
        return pvalues

    def _reaches(self, total: Total, level: float) -> Floats:
        reaches = total.reaches(level)
        if not self._arms:
            return reaches
        (arms, _, cubes), pairs, chosen = self._arms, self.pairs, self._in_arms
        rates = self._in_table[chosen]
        if not rates.all():
            # The arm with the higher mean is often the more skewed, which shuffling cannot show.
            skew = total.skew.copy()
            skew[chosen] = cubes / total.se[chosen] ** 3
            reaches = np.maximum(reaches, replace(total, skew=skew).reaches(level))
        if rates.any():
            of_rates = arms.rate_reaches(pairs.outcome_gaps[chosen], level)
            of_rates *= (pairs.sums.xx / pairs.signal_gaps)[chosen]
            reaches[:, self._in_table] = of_rates[:, rates]
        return reaches


def _rare_count_pvalues(tails: Floats, skews: Floats) -> Floats:
    """Two-sided for a Poisson count, whose mean is 1 / skew^2; a positive skew is the total's side.

    As in Fisher's test, the other side counts only if a count of 0 would be as remarkable.
    """
    least = np.exp(-1 / skews**2) / 2
    return np.minimum(
        np.where(skews > 0, tails + tails * (least <= tails), 2 * np.maximum(tails, least)), 1
    )


def agreeing(
    total: Floats, low: Floats, high: Floats, pvalues: Floats, level: float
) -> tuple[Floats, Floats]:
    """Where interval and test differ about 0, the test sets the end that is nearer to it."""
    differ = ((low > 0) | (high < 0)) != (pvalues <= level)
    if not differ.any():
        return low, high
    ratio = normal_quantile(level) / -ndtri(pvalues / 2)
    end = total * (1 - np.minimum(np.abs(ratio), 2))
    return np.where(differ & (total > 0), end, low), np.where(differ & (total < 0), end, high)
