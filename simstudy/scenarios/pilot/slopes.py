"""Keep how far the linked signal's slope differs between a pilot's clusters.

A test of the average slope meets that spread as noise, which more rows in a cluster do not lessen.
It is drawn as part of the noise, so each row keeps its law and every true value stays as it is.
"""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.data import Floats, Integers, Layout
from simstudy.core.groups import constant_within, group_means
from simstudy.scenarios.pilot.dependence import grows_in_time
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.moments import shared_moments
from simstudy.scenarios.pilot.resemblance import Resemblance
from simstudy.scenarios.pilot.residuals import given_z
from simstudy.scenarios.pilot.short_series import ShortSeries
from simstudy.scenarios.processes import normal_correlation, tilts_at
from simstudy.scenarios.units import DependenceModel

# Levels of significance. To drop a true spread overstates power far more than to keep a chance one
# understates it, so faint signs are enough.
_FAINT, _PLAIN = 0.25, 0.05
_STEEPNESSES = np.append(0, np.geomspace(0.01, 30, 200))
_MOST_VALUES = 2000
_FEW_ROWS, _LONG_SERIES = 4, 20


@dataclass(frozen=True)
class SlopeSpread:
    """The `sd` of the clusters' slopes, and the `share` of the noise's variance that they make.

    `within` holds the signal about its clusters' means. Rows in time have a `serial` noise beside
    the slopes: its correlation at one step, and its share. Chance may explain a spread that is not
    `plain`.
    """

    sd: float
    share: float
    within: Floats
    serial: tuple[float, float] | None
    plain: bool

    @classmethod
    def of(cls, fit: Fit, linked: int) -> "SlopeSpread | None":
        """None unless the pilot shows one."""
        data, total = fit.data, fit.noise.var()
        if data.cluster is None or grows_in_time(data) or not total:
            return None
        if constant_within(data.x[[linked]], data.cluster).all():
            return None
        order = np.lexsort([key for key in (data.time, data.cluster) if key is not None])
        codes = np.unique(data.cluster[order], return_inverse=True)[1]
        outcome, signal = fit.noise[order], given_z(data, data.x[linked])[0][order]
        within, serial, bar = signal - group_means(signal, codes), None, _FAINT
        taken = sum(_taken_by(data.z[i, order], within, codes) for i in data.layout.categorical_z)
        moments = shared_moments(data)
        if moments is not None and constant_within(data.x[[linked]], moments).all():
            outcome, signal, codes = _by_moments(moments[order], outcome, signal, codes)
            bar = _PLAIN  # a faint spread is drawn as the moments' own noise
        if len(codes) < _FEW_ROWS * (codes[-1] + 1):
            bar = _PLAIN  # so few rows leave next to nothing to tell a slope from noise
        if data.time is not None:
            series = ShortSeries.fitted(outcome, signal, codes)
            outcome, signal = series.outcome, series.signal
            serial = series.correlation, series.variance / total
        variance, chance = _spread(outcome, signal, codes, taken)
        if chance > bar or not variance:
            return None
        return cls(variance**0.5, variance * within.var() / total, within, serial, chance <= _PLAIN)

    def taken_from(self, alike: Resemblance) -> Resemblance:
        """Slopes along a signal that changes slowly would count again as autocorrelation.

        In long series faint ones add little to it, and are no reason to give up a season.
        """
        slight = not self.plain and alike.companions >= _LONG_SERIES
        if self.serial is None or slight or alike.crowd > 1:
            return alike
        levels, correlations = alike.levels.copy(), alike.correlations.copy()
        (correlation, share), lags = self.serial, np.arange(correlations.shape[1])
        levels[0] = level = np.clip(1 - share - self.share, 0, alike.shares[0])
        correlations[0] = level + (1 - level) * correlation**lags
        return replace(alike, levels=levels, correlations=correlations)

    def added_to(
        self, model: DependenceModel, noise: Floats, alike: Resemblance, unit: float
    ) -> DependenceModel:
        """At the steepness that gives the outcome this spread, for a driver in this `unit`.

        Slopes make rows of one cluster more or less alike than the ICC by about their share.
        `noise` is as for `fitted_dependence`.
        """
        icc = alike.levels[0]
        ends = np.array([max(icc - self.share, 0), min(icc + self.share, 1)])
        wanted = self.share * np.ptp(normal_correlation(ends, noise)) / np.ptp(ends)
        signal = np.quantile(self.within, (np.arange(_MOST_VALUES) + 0.5) / _MOST_VALUES)
        signal /= (sd := np.sqrt(np.mean(signal**2)))
        # In the pilot, slopes also widen the noise at far values of the signal. Here they cannot.
        wanted *= 1 + (np.mean(signal**4) - 1) / alike.companions
        slopes = tilts_at(np.outer(_STEEPNESSES, signal)) @ signal / len(signal)
        steepness = np.interp(wanted, (1 - model.noise.between[0]) * slopes**2, _STEEPNESSES)
        return replace(model, steepness=round(float(steepness * unit / sd), 6))

    def note(self, layout: Layout, linked: int, unit: float) -> str:
        """The `unit` is the change in the signal that `effect` is for."""
        differs = "differs" if self.plain else "may differ"
        return (
            f"The effect of {layout.signal_names[linked]!r} {differs} from one {layout.cluster!r} "
            f"to another, with an SD of about {self.sd * unit:.2g}. Simulated data keep that "
            "spread. `effect` is the average over clusters, and with no link that average is 0."
        )


def _spread(outcome: Floats, signal: Floats, codes: Integers, taken: float) -> tuple[float, float]:
    """The slopes' variance and its p-value, where Z has `taken` some degrees of freedom.

    A mean square from few clusters is more often too small than too large, which overstates power.
    With one degree of freedom less in its divisor, it errs by the same ratio either way.
    """
    from simstudy.learners.dependence.slopes import Slopes  # which is slow to import

    if (slopes := Slopes.of(outcome, signal, codes)) is None:
        return 0.0, 1.0
    free = len(slopes.weights) - 1
    unbiased, wary = (
        replace(slopes, misfits=slopes.misfits * free / max(free - lost, free / 2))
        for lost in (taken, taken + 1)
    )
    return wary.variance, unbiased.chance


def _by_moments(
    moments: Integers, outcome: Floats, signal: Floats, codes: Integers
) -> tuple[Floats, Floats, Integers]:
    """Rows at one time are no series, and say nothing of a slope along a signal that they share."""
    firsts = np.unique(moments, return_index=True)[1]
    y, x = (group_means(values, moments)[firsts] for values in (outcome, signal))
    return y, x, codes[firsts]


def _taken_by(factor: Floats, within: Floats, codes: Integers) -> float:
    """The degrees of freedom that a factor's means take from the differences between slopes.

    In a crossover the periods' means take one, as they can make up for the two sequences' slopes.
    """
    levels = np.unique(factor, return_inverse=True)[1]
    sizes, squares = np.bincount(levels), np.bincount(codes, within**2)
    _, firsts, cells = np.unique(codes * len(sizes) + levels, True, True)
    weights = sizes[levels[firsts]] * squares[codes[firsts]]
    own = np.bincount(cells, within) ** 2 @ (1 / np.where(weights > 0, weights, np.inf))
    return float(own - np.bincount(levels, within) ** 2 @ (1 / sizes) / squares.sum())
