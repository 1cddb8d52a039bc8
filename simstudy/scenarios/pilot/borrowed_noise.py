"""The noise of a pilot's continuous outcome, as an ingredient of the generator."""

from dataclasses import dataclass

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.streams import Rng
from simstudy.scenarios.generator import Background
from simstudy.scenarios.laws import shaped
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.resemblance import Resemblance
from simstudy.scenarios.processes import SCORES, to_uniform

_VERY_ALIKE = 0.8  # a correlation between neighbours
_WIDTH = 0.4  # of the smoothing, in normal scores


@dataclass(frozen=True)
class BorrowedNoise:
    """The outcome's residuals, from donors of their own, so that no link survives.

    With a named `shape`, or the `curve` of its values at the normal `SCORES`, only each pool's SD
    is the pilot's.
    """

    fit: Fit
    shape: str | None
    sd: float
    curve: Floats | None
    whole = False

    @classmethod
    def of(cls, fit: Fit, alike: Resemblance, shape: str | None, discrete: bool) -> "BorrowedNoise":
        """Rows that are very alike would take one donor and then jump to the next.

        A test that compares neighbours sees only those jumps, so such rows get a smooth curve.
        """
        curve = None if shape is None else shaped(SCORES, shape)
        if curve is None and not discrete and fit.sds[0] and alike.closest[0] > _VERY_ALIKE:
            curve = _smooth_curve(fit)
        return cls(fit, shape, float(fit.sds[0]), curve)

    @property
    def skewed(self) -> bool | None:
        return None if self.shape is None else self.shape == "skewed"

    def beside(self, taken: Floats, shares: Floats) -> "BorrowedNoise":
        return self

    def draw(self, rows: Background, rng: Rng) -> Floats:
        fit, pool = self.fit, rows.stratum
        if self.curve is not None:
            normal, sds = rows.units.noise_normals(rng), np.sqrt(fit.variances[0])[pool]
            if self.shape is None:
                return sds * np.interp(normal, SCORES, self.curve)
            return sds * shaped(normal, self.shape)
        if rows.units.dependent:
            donors = fit.ranked(0, pool, rows.units.noise_normals(rng))
        else:
            donors = fit.pools.pick(pool, rows.units.sets, rng)
        noise = fit.stock[0][donors] - fit.centres[0][pool]
        noise += fit.blur[0][pool] * rows.units.noise_normals(rng)
        return noise

    def at_scores(self) -> Floats:
        """A curve comes at two SDs, which part neighbours as much as their pools' SDs do."""
        if self.curve is None:
            return self.fit.at_scores(0)
        first, second = np.sqrt(self.fit.variances[0])[self.fit.neighbouring_pools]
        apart = np.sqrt(np.sum((first - second) ** 2) / (2 * first @ second or 1))
        return np.outer([1 - min(apart, 0.9), 1 + min(apart, 0.9)], self.curve)


def _smooth_curve(fit: Fit) -> Floats:
    """Of all pools' standardised residuals, with a mean of 0 and an SD of 1."""
    from scipy.ndimage import gaussian_filter1d

    sds = np.sqrt(fit.variances[0])[fit.pools.of_donor]
    values = fit.pools.centred(fit.stock[0])[sds > 0] / sds[sds > 0]
    steps = np.quantile(values, to_uniform(SCORES), method="inverted_cdf")
    curve = gaussian_filter1d(steps, _WIDTH / (SCORES[1] - SCORES[0]), mode="nearest")
    density = np.exp(-(SCORES**2) / 2)
    curve -= np.average(curve, weights=density)
    return curve / np.sqrt(np.average(curve**2, weights=density))
