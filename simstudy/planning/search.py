"""Choose where to simulate next, until the crossing is known well enough."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor

import numpy as np
from scipy.special import ndtri

from simstudy.planning.axis import Axis
from simstudy.planning.curve import Crossing, Goal, Seen, bracket, crossing
from simstudy.planning.effort import SearchEffort

MoreReplicates = dict[float, int]  # more replicates, by position

_FEWEST = 20  # at one position
_TELLING_MISSES = 4  # where the target would give so many, none shows that it is passed
_OVERSHOOT = 0.6  # in probits: a walk aims past the target, so as to enclose it
_WING = 0.5  # in probits: the distance of the positions that measure the slope
_SLOPE_ERROR = 0.1


@dataclass
class Search:
    """`nearest` gives the closest position that can be simulated, and so sets the bounds.

    Once `next_round` returns nothing, `found` is the answer, or None if no position was shown to
    reach the target; `precise` says whether the precision was met, and `smooth` whether by a curve.
    """

    goal: Goal
    axis: Axis
    nearest: Callable[[float], float]
    start: float
    effort: SearchEffort
    budget: int
    spent: int = 0
    found: Crossing | None = None
    precise: bool = False
    smooth: bool = False

    @property
    def whole(self) -> bool:
        return self.axis.whole

    @property
    def answer(self) -> float:
        """Whole units are rounded up. If a coarse one is in doubt, it is the one shown to pass."""
        assert self.found is not None
        if not self.whole:
            return self.found.value
        return ceil(self.found.high if self._coarse(self.found) else self.found.value)

    def next_round(self, seen: Seen) -> MoreReplicates:
        wanted = self._wanted(seen) if self.spent else [(self.start, _FEWEST)]
        share = min(1, (self.budget - self.spent) / max(1, sum(count for _, count in wanted)))
        counts: Counter[float] = Counter()
        for position, count in wanted:
            counts[self.nearest(position)] += floor(count * share)
        self.spent += counts.total()
        return dict(+counts)

    def _wanted(self, seen: Seen) -> list[tuple[float, float]]:
        curve = crossing(seen, self.goal)
        self.smooth = curve is not None and self._within_bounds(curve.value)
        if curve is not None and self.smooth:
            return self._along_curve(curve)
        below, above = bracket(seen, self.goal)
        if self.axis.encloses and (below or self.axis.low) < (above or self.axis.high):
            below, above = below or self.axis.low, above or self.axis.high
        self.found, self.precise = None, False
        if above is None:
            return self._walk(seen, max(seen), 1)
        if below is None:
            self.found = Crossing(above, self.nearest(0), above)
            self.precise = above == self.found.low
            return [] if self.precise else self._walk(seen, min(seen), -1)
        self.found = Crossing(above, below + self.whole, above)
        self.precise = above - self.found.low <= self._tolerance(above)
        thirds = np.geomspace(below, above, 4)[1:3].clip(below + self.whole, above - self.whole)
        # An end that rests on a few lucky replicates would draw the whole bracket to itself.
        enough = max(self.spent / 32, 3 * _FEWEST * self.precise)
        if ends := [
            (at, max(enough, _FEWEST)) for at in (below, above) if len(seen.get(at, ())) < enough
        ]:
            return ends
        return [] if self.precise else [(at, max(_FEWEST, self.spent / 4)) for at in thirds]

    def _along_curve(self, curve: Crossing) -> list[tuple[float, float]]:
        """Replicates at the crossing place it; those on the wings turn its error into a width."""
        self.found = curve
        width = max(curve.high - curve.value, curve.value - curve.low)
        excess = width / self._tolerance(curve.value)
        self.precise = excess <= 1
        if self._coarse(curve) and ceil(curve.low) < ceil(curve.high):  # worth settling
            excess = max(excess, 2 * width / self._allowed(curve.value))
        if excess <= 1:
            return []
        # Less than seems needed, since that guess is itself uncertain.
        count = max(_FEWEST, self.spent * float(np.clip(0.7 * (excess**2 - 1), 0.02, 1.0)))
        wing_share = 0.2 if curve.slope_se > _SLOPE_ERROR * curve.slope else 0
        change = min(_WING / max(curve.slope, self.goal.usual_slope), 0.3)
        wings = [self.goal.moved(curve.value, side * change) for side in (-1, 1)]
        centre = curve.value, count * (1 - 2 * wing_share)
        return [centre, *((at, count * wing_share) for at in wings)]

    def _walk(self, seen: Seen, edge: float, direction: int) -> list[tuple[float, float]]:
        """Step outwards as far as a z-test would need. At a bound, stay until the side is clear."""
        pvalues, goal = seen[edge], self.goal
        hits = np.count_nonzero(pvalues <= goal.level)
        if direction > 0 and hits == len(pvalues) < round(_TELLING_MISSES / (1 - goal.power)):
            return [(edge, 2 * len(pvalues))]  # a high target may be passed here already
        rate = (hits + 0.5) / (len(pvalues) + 1)
        strength = max(goal.usual_slope + ndtri(rate) - goal.probit, 0.1)
        factor = max(goal.usual_slope + direction * _OVERSHOOT, 0.1) / strength
        if rate * (len(pvalues) + 1) > len(pvalues) and direction < 0:
            factor = 0.5  # all rejected, which says nothing of how far the target is
        factor = np.clip(factor**direction, 1.15, 2) ** direction
        position = self.nearest(goal.moved(edge, factor - 1) + direction * self.whole)
        if position == edge:
            settled = direction > 0 and bracket(seen, goal)[0] == edge
            return [] if settled or len(pvalues) > self.budget / 8 else [(edge, len(pvalues))]
        far = factor in (0.5, 2)
        return [(position, _FEWEST if far else max(_FEWEST, self.spent / 4))]

    def _within_bounds(self, position: float) -> bool:
        rounded = ceil(position) if self.whole else position
        return abs(self.nearest(rounded) / rounded - 1) < (1e-9 if self.whole else 1e-3)

    def _allowed(self, position: float) -> float:
        """Our own precision asks no more of a setting than it would of n."""
        span = self.axis.span(position)
        return self.effort.precision * (max(span, position / 2) if self.effort.ours else span)

    def _coarse(self, found: Crossing) -> bool:
        """Whether one whole unit is more than the precision allows, and the interval no wider."""
        return self.whole and self._allowed(found.value) < 1 and found.high - found.low <= 1

    def _tolerance(self, position: float) -> float:
        """In whole units, so that rounding the answer up cannot cost the precision."""
        allowed = self._allowed(position)
        return max(floor(allowed), 0.5) if self.whole else allowed
