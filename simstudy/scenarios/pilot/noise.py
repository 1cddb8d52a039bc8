"""What is noise in a pilot's outcome, and how well so few rows fix its size."""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np
from scipy.special import chdtri, fdtri

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.groups import constant_within, group_means
from simstudy.core.scenario import Scenario
from simstudy.core.signals import with_only_signals, with_signals_in_z
from simstudy.scenarios.pilot.dependence import grows_in_time
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.ingredients import borrowed_signals
from simstudy.scenarios.pilot.resemblance import Resemblance, clusters_are_given
from simstudy.scenarios.pilot.residuals import given_z
from simstudy.scenarios.pilot.slopes import SlopeSpread

_TAILS = np.array([0.025, 0.975])


def without_own_link(data: Data, linked: int, units: Integers | None) -> Floats:
    """The outcome, with its link to this signal cut down to the size that chance gives one.

    Taking all of the link out would take some noise with it, and much of the noise between a few
    clusters. The other signals' links stay, since they are noise to a test of this one. A signal
    that is balanced within `units` meets only the noise within them.
    """
    given_both = with_signals_in_z(data, [linked])
    (rough, before), (noise, after) = given_z(data, data.y), given_z(given_both, data.y)
    link, terms, free = rough - noise, (after - before).sum(), data.n - after.sum()
    if _is_a_slope_for_each_cluster(data, terms):
        signal = given_z(data, data.x[linked])[0]
        link = signal * (signal @ rough) / (signal @ signal)
        noise, terms, free = rough - link, 1, free + terms - 1
    if terms < 0.5 or free < 3 or not link @ link > 1e-20 * (rough @ rough) or not noise.any():
        return data.y
    balanced = units is not None and data.time is None
    if not balanced and (along := _through_a_filter(data, noise, linked)):
        link, chance = link + along[0], terms * along[1]
    elif units is None:
        chance = terms * (noise @ noise) / free * _alike(data, noise, linked).inflation[0, 1]
    else:
        inner = noise - group_means(noise, units)
        chance = terms * (inner @ inner) / max(min(free, data.n - units.max() - 1 - terms), 1)
    return data.y - link * (1 - sqrt(chance / (link @ link)))


def _through_a_filter(data: Data, noise: Floats, linked: int) -> tuple[Floats, float] | None:
    """What a test's filter finds of the link in this noise, and the squares of a chance one.

    A plain fit errs by much if the outcome wanders or its clusters differ. Left in the noise, that
    error would make it as rough as the signal is. None for a signal that no filter can help.
    """
    from simstudy.learners.dependence.adjustment import Adjustment  # which is slow to import
    from simstudy.learners.dependence.arrangement import Arrangement, row_order
    from simstudy.learners.dependence.switches import lasting

    if data.time is None and (
        data.cluster is None or constant_within(data.x, data.cluster)[linked]
    ):
        return None
    order = row_order(data)
    rows = np.arange(data.n) if order is None else order[0]
    where, signal = Arrangement.of(data.rows(rows)), given_z(data, data.x[linked])[0]
    if where.failure or lasting(data.x[linked, rows][None, None], where).all():
        return None
    both = np.vstack([noise, signal])[None, :, rows]
    mean = np.full((1, 1, data.n), 1 / sqrt(data.n))
    y, x = Adjustment(where, mean).weighted_for(both[:, 0].copy()).residuals(both.copy())[0]
    if not x.any():
        return None
    return signal * (x @ y) / (x @ x), (signal @ signal) * (y @ y) / (x @ x) / data.n


def _is_a_slope_for_each_cluster(data: Data, terms: float) -> bool:
    """The link is then their average, and their spread stays in the noise."""
    if data.cluster is None or grows_in_time(data) or not clusters_are_given(data):
        return False
    return bool(terms >= len(np.unique(data.cluster)) / 2)


def _alike(data: Data, noise: Floats, signal: int) -> Resemblance:
    return Resemblance.of(replace(with_only_signals(data, [signal]), y=noise))


@dataclass(frozen=True)
class PilotDoubt:
    """95% intervals for what a pilot of so many `rows` and `clusters` only estimates.

    `factors` multiply the variance of the estimated effect, and so the n that is needed. `icc` is
    the noise's, and then its interval.
    """

    rows: int
    clusters: int
    factors: tuple[float, float]
    icc: tuple[float, float, float] | None

    @classmethod
    def of(cls, fit: Fit, linked: int) -> "PilotDoubt":
        """That variance mixes the mean squares between and within clusters by the signal's ICC.

        A spread of slopes adds to the first. Their errors are joined by Satterthwaite's rule. Heavy
        tails, which include rare events, and neighbours in time leave fewer degrees of freedom.
        """
        data, alike = fit.data, _alike(fit.data, fit.noise, linked)
        icc, signal_icc = alike.shares
        sampled = data.cluster is not None and not grows_in_time(data)
        clusters = len(np.unique(data.cluster)) if data.cluster is not None and sampled else 0
        size, between_df = data.n / (clusters or data.n), max(clusters - 1, 1)
        within_df = max(data.n - max(fit.spent, clusters), 1)
        between, within = signal_icc * (1 + (size - 1) * icc), (1 - signal_icc) * (1 - icc)
        if spread := SlopeSpread.of(fit, linked):
            between += (1 - signal_icc) * (size - 1) * spread.share
        weight = between / (between + within) if clusters and between else 0.0
        inner = max(_wobble(fit.noise, within_df), 2 / within_df)
        inner *= alike.inflation_in_time[0, 0]
        wobble = weight**2 * 2 / between_df + (1 - weight) ** 2 * inner
        if len(np.unique(data.x[linked])) == 2:  # the share that is exposed is an estimate too
            wobble += _wobble(data.x[linked], clusters if weight == 1 else data.n)
        low, high = 2 / wobble / chdtri(2 / wobble, _TAILS)
        if weight:  # no ICC is below 0
            low = max(low, within_df / chdtri(within_df, _TAILS[0]) / (between + within))
        told = clusters and size > 1 and not clusters_are_given(data)
        ends = _icc_interval(icc, size, between_df, within_df) if told else None
        return cls(data.n, clusters, (float(low), float(high)), ends)


def doubt_about(scenario: Scenario) -> PilotDoubt | None:
    """None for a scenario that is not a pilot."""
    signals = borrowed_signals(scenario)
    return PilotDoubt.of(signals.fit, signals.linked) if signals else None


def _wobble(values: Floats, count: int) -> float:
    """The squared relative error of a variance from so many values like these."""
    squares = (values - values.mean()) ** 2
    return float(squares.var() / (squares.mean() ** 2 or 1) / count)


def _icc_interval(icc: float, size: float, between: int, within: int) -> tuple[float, float, float]:
    """From the F law of the ratio of the two mean squares."""
    ratios = (1 + size * icc / max(1 - icc, 1e-9)) / fdtri(between, within, _TAILS)
    high, low = np.maximum((ratios - 1) / (ratios + size - 1), 0)
    return float(icc), float(low), float(high)
