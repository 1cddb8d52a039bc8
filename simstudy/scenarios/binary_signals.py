"""Signals of 0 and 1, whose share of ones changes with Z."""

from dataclasses import dataclass, replace
from math import asin, pi

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.streams import Rng
from simstudy.scenarios.generator import Background
from simstudy.scenarios.laws import Law
from simstudy.scenarios.signals import Pattern, Proxy, SignalsAndDrivers
from simstudy.scenarios.truths import Cast, Role
from simstudy.support.errors import InputError


@dataclass(frozen=True)
class BinarySignals:
    """A signal is 1 where the normal signal that it stands for, with this `sd`, passes its cut."""

    pattern: Pattern
    sd: float
    cuts: Floats

    def draw(self, rows: Background, rng: Rng) -> SignalsAndDrivers:
        scores = self.pattern.draw(rows.units.signal_normals(len(self.cuts), rng), "normal", rng)[0]
        np.greater(scores, (self.cuts[:, None] - rows.signal_means) / self.sd, scores)
        return scores, scores[:, : self.pattern.linked]

    def recorded(self, own: Floats, rows: Background) -> Floats:
        return own


def binary_signals(
    pattern: Pattern, sd: float, treated: float, loadings: Floats, index: Floats, shares: Floats
) -> tuple[BinarySignals, Cast]:
    """`index` holds the signals' index at evenly likely Z, in groups with these `shares`."""
    if pattern.not_binary:
        raise InputError(
            f"This kind has no meaning for a signal with two values: {pattern.not_binary}. "
            "Use `linear`, or another `signal_shape`."
        )
    # Signals with the same loading have the same law.
    cuts = {loading: _cut(loading * index / sd, shares, treated) for loading in set(loadings)}
    heights = {loading: loading * index / sd - cut for loading, cut in cuts.items()}
    causes = {loading: _cause(height, shares) for loading, height in heights.items()}
    roles = {j: causes[loadings[j]] for j in range(pattern.linked)}
    laws = [role.law for role in roles.values() if role.law]
    if isinstance(pattern, Proxy) and pattern.correlation:
        law, (first, second) = laws[0], loadings[:2]
        slopes = _covariance(heights[first], heights[second], pattern.correlation)
        slopes /= np.maximum(law.weights.prod(axis=-2, keepdims=True), 1e-300)
        proxy = Role(law, slopes * law.centred(law.points), {}, None, True, causes[second].scale)
        roles = {0: replace(roles[0], tied=True), 1: proxy}
    signals = BinarySignals(pattern, sd, np.array([sd * cuts[loading] for loading in loadings]))
    return signals, Cast(laws, roles, units=1.0)


def _cut(means: Floats, shares: Floats, treated: float) -> float:
    """What a share `treated` of normal values with these means and an SD of 1 lie above."""
    from scipy.optimize import brentq
    from scipy.special import ndtr

    def excess(cut: float) -> float:
        return ndtr(means - cut).mean(axis=(0, 1)) @ shares - treated

    return round(brentq(excess, means.min() - 40, means.max() + 40), 10) + 0.0


def _cause(heights: Floats, shares: Floats) -> Role:
    """The role of a linked signal whose normal one has its mean these heights above its cut."""
    from scipy.special import ndtr

    law = Law(np.array([[0.0], [1.0]]), ndtr(np.hstack([-heights, heights])), two_valued=True)
    variances = law.variances(law.points)
    if variances.min() < 1e-9:
        raise InputError(
            "Z all but settles a signal with two values in some group, so it cannot be tested "
            "there. Lower `confounding`, or move `treated` towards 0.5."
        )
    return Role(law, law.centred(law.points), {}, {}, scale=float(shares @ variances))


def _covariance(first: Floats, second: Floats, correlation: float) -> Floats:
    """Of the events that two correlated normal values lie below these heights.

    It is the integral of their joint density over the correlation, here the sine of an angle.
    """
    nodes, weights = np.polynomial.legendre.leggauss(24)
    half = asin(correlation) / 2
    first, second, angles = first[..., None], second[..., None], half * (nodes + 1)
    exponents = (first * second * np.sin(angles) - (first**2 + second**2) / 2) / np.cos(angles) ** 2
    return half / (2 * pi) * np.exp(exponents) @ weights
