"""Where a power curve crosses its target, from p-values simulated at several positions.

A position is a sample size or an effect. There are two answers: a probit curve that is trusted
only near the crossing, and a bracket that assumes nothing but that power rises.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri, xlogy

from simstudy.core.data import Floats
from simstudy.core.rates import normal_quantile

# Sorted p-values by position. A failed replicate's is infinite.
Seen = Mapping[float, Floats]

_WINDOW = 1.25  # in probits either side of the target
_BEND = 0.6  # the prior SD of the squared term: twice that of a plateau just above the target
_STEEPEST = 4  # times the usual slope; anything steeper is treated as a jump
_CREDITED = 1.4  # times the slope to expect; anything steeper earns no narrower an interval
_MISFIT = 0.001
_DISAGREEMENT = 2.5  # standard errors
_UNLIKE_Z = 0.15  # a z-test's power moves one probit for each unit of its critical value
_BAND = normal_quantile(0.03)  # to keep 95%, though the search stops at will and curves are jagged
_EVIDENCE = normal_quantile(0.01)  # strict, since many runs of positions are looked at


@dataclass(frozen=True)
class Goal:
    """P(p <= level) is to be `power`. A z-test's probit is straight in `position ** exponent`.

    `steepness` is the slope to expect, over a z-test's.
    """

    power: float
    level: float
    exponent: float
    steepness: float = 1.0

    @property
    def probit(self) -> float:
        return float(ndtri(self.power))

    @property
    def usual_slope(self) -> float:
        """A z-test's, in probits for each relative change of `position ** exponent`."""
        return max(1.0, self.probit + normal_quantile(self.level))

    def moved(self, position: float, change: float) -> float:
        return position * (1 + change) ** (1 / self.exponent)


@dataclass(frozen=True)
class Crossing:
    """An estimate and its 95% interval. `slope` is in the units of `Goal.usual_slope`."""

    value: float
    low: float
    high: float
    slope: float = np.nan
    slope_se: float = np.nan


@dataclass(frozen=True)
class _Fit:
    """The probit of power as a quadratic in the relative distance from a centre."""

    coefficients: Floats
    covariance: Floats
    level_slope: float
    fits: bool


def bracket(seen: Seen, goal: Goal) -> tuple[float | None, float | None]:
    """The last position shown to fall short of the target, and the first shown to pass it.

    Power at a position is at most the average over a run that starts there, and at least that
    over a run that ends there.
    """
    positions, totals, hits = _counts(seen, np.array([goal.level]))
    first, last = np.triu_indices(len(positions))
    run_total, run_hits = (
        np.cumsum(counts)[last] - np.cumsum(counts)[first] + counts[first]
        for counts in (totals, hits[:, 0])
    )
    rate = run_hits / run_total
    deviance = xlogy(rate, rate / goal.power) + xlogy(1 - rate, (1 - rate) / (1 - goal.power))
    clear = 2 * run_total * deviance > _EVIDENCE**2
    above = positions[last[clear & (rate > goal.power)]].min(initial=np.inf)
    short = positions[first[clear & (rate < goal.power)]]
    below = short[short < above].max(initial=0)
    return float(below) or None, float(above) if above < np.inf else None


def crossing(seen: Seen, goal: Goal) -> Crossing | None:
    """None if the curve does not describe the positions near the target, or they are too few."""
    centre, slope = _rough_crossing(seen, goal), goal.usual_slope
    for _ in range(3):  # the window is found along with the curve
        scale = max(slope, goal.usual_slope)
        reach = min(_WINDOW / scale, 0.6)
        ends = goal.moved(centre, -reach), goal.moved(centre, reach)
        near = {at: pvalues for at, pvalues in seen.items() if ends[0] <= at <= ends[1]}
        if len(near) < 2:
            return None
        fit = _best_fit(near, goal, centre, scale)
        changes = _changes_at_target(fit, goal, reach)
        slope = float(fit.coefficients[1])
        if not 0 < slope < _STEEPEST * goal.usual_slope:
            return None
        centre, low, high = (goal.moved(centre, change) for change in changes)
    if not fit.fits or np.abs(changes).max() >= reach:
        return None
    # A jump between two positions passes for a steep curve, until replicates land close to it.
    wider = max(1, slope / (_CREDITED * goal.steepness * goal.usual_slope))
    low, high = (centre * (end / centre) ** wider for end in (low, high))
    return Crossing(centre, low, high, slope, float(np.sqrt(fit.covariance[1, 1])))


def _counts(seen: Seen, levels: Floats) -> tuple[Floats, Floats, Floats]:
    """The positions in order, their replicates, and their rejections at each level."""
    positions = sorted(seen)
    hits = [seen[at].searchsorted(levels, side="right") for at in positions]
    totals = [len(seen[at]) for at in positions]
    return np.array(positions, float), np.array(totals), np.array(hits)


def _rough_crossing(seen: Seen, goal: Goal) -> float:
    """Where the isotonic regression crosses the target."""
    positions, totals, hits = _counts(seen, np.array([goal.level]))
    split = int(np.append(0, np.cumsum(hits[:, 0] - goal.power * totals)).argmin())
    return float(np.exp(np.log(positions[max(split - 1, 0) : split + 1]).mean()))


def _best_fit(near: Seen, goal: Goal, centre: float, scale: float) -> _Fit:
    """Decisions at a level either side lower the variance, if p-values behave like a z-test's."""
    plain = _fit(near, goal, centre, scale, np.array([goal.level]))
    critical = normal_quantile(goal.level)
    # The levels close in at the rate that keeps any bias a small share of the standard error.
    step = min(3.5 * sum(map(len, near.values())) ** -0.25, 0.4, critical / 3)
    levels = np.array([2 * ndtr(-critical - step), goal.level, 2 * ndtr(-critical + step)])
    between = [p[slice(*p.searchsorted(levels[[0, -1]]))] for p in near.values()]
    if not any(map(len, between)) or any((np.diff(p) == 0).any() for p in between):
        return plain
    sharp = _fit(near, goal, centre, scale, levels)
    gap = sharp.coefficients[0] - plain.coefficients[0]
    gain = plain.covariance[0, 0] - sharp.covariance[0, 0]
    like_z = abs(sharp.level_slope / step - 1) < _UNLIKE_Z
    return sharp if like_z and gap**2 < _DISAGREEMENT**2 * gain else plain


def _fit(near: Seen, goal: Goal, centre: float, scale: float, levels: Floats) -> _Fit:
    """Probit regression on the distance, its square and the level, by Fisher scoring.

    The penalty on the square lets distant positions speak for the slope, and hardly at all for
    the crossing. One replicate's decisions at several levels are dependent, hence the sandwich.
    """
    positions, totals, hits = _counts(near, levels)
    distance = ((positions / centre) ** goal.exponent - 1)[:, None]
    middle = len(levels) // 2
    terms = np.broadcast_arrays(1.0, distance, distance**2, np.arange(len(levels)) - middle)
    design = np.stack(terms, axis=-1)
    penalty = np.diag(np.array([100, 10 * scale, _BEND * scale**2, 100]) ** -2.0)
    coefficients = np.array([goal.probit, scale, 0, 0])
    for _ in range(25):
        probits = np.clip(design @ coefficients, -5, 5)
        rates, density = ndtr(probits), np.exp(-(probits**2) / 2) / np.sqrt(2 * np.pi)
        weighted = design * (density / (rates * (1 - rates) * len(levels)))[..., None]
        misses = hits - totals[:, None] * rates
        information = np.einsum("i,ik,ika,ikb->ab", totals, density, weighted, design) + penalty
        score = np.einsum("ik,ika->a", misses, weighted) - penalty @ coefficients
        step = np.linalg.solve(information, score)
        largest = np.abs(design @ step).max()
        coefficients = coefficients + step / max(1, largest)
        if largest < 1e-4:
            break
    one, other = rates[:, :, None], rates[:, None, :]
    spread = np.einsum(
        "i,ika,ikl,ilb->ab", totals, weighted, np.minimum(one, other) - one * other, weighted
    )
    inverse = np.linalg.inv(information)
    # The added half keeps one stray replicate, where almost none is expected, from counting.
    pearson = (misses**2 / (totals[:, None] * rates * (1 - rates) + 0.5))[:, middle].sum()
    fits = chdtrc(max(1, len(positions) - 2), pearson) > _MISFIT
    covariance = inverse @ (spread + penalty) @ inverse
    return _Fit(coefficients[:3], covariance[:3, :3], coefficients[3], bool(fits))


def _changes_at_target(fit: _Fit, goal: Goal, reach: float) -> list[float]:
    """Where the curve and the two edges of its band reach the target, as in Fieller's interval."""
    grid = np.linspace(-reach, reach, 501)
    terms = np.vander(grid, 3, increasing=True)
    se = np.sqrt(np.einsum("ia,ab,ib->i", terms, fit.covariance, terms))
    curve, band = terms @ fit.coefficients, _BAND * se
    rising = np.maximum.accumulate(curve)
    # The band flares far out, where the bend is unknown. Power cannot fall, so that does not count.
    upper = np.minimum.accumulate((rising + band)[::-1])[::-1]
    lower = np.maximum.accumulate(curve - band)
    return [float(np.interp(goal.probit, edge, grid)) for edge in (rising, upper, lower)]
