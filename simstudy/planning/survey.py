"""Find which way a setting moves power, and on what scale, where nothing is known of that.

Values are tried ever further either side of the setting's own, until two enclose the target. The
straight line through their probits is then the axis for the usual search.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, zip_longest
from math import copysign

import numpy as np
from scipy.special import ndtri

from simstudy.core.rates import Rate
from simstudy.core.wording import nominal, percent
from simstudy.engine.driving import Rounds
from simstudy.planning.axis import Axis
from simstudy.planning.obstacles import lacks_output
from simstudy.planning.simulations import Simulations
from simstudy.planning.solution import ALL_FAILED, Solution
from simstudy.support.errors import InputError

_FACTORS = (1.5, 2, 4, 8, 16, 64, 2**10, 2**20, 2**32)
_FROM_ZERO = (0.05, 0.2, 0.5, 1, *_FACTORS)
_DOUBT = 0.002  # strict, since many values are looked at
_CLOSE_ENOUGH = 1.5  # probits
_MOST_NARROWINGS = 12
_LOOKS_FOR_A_PEAK, _CONTENDERS = 3, 4
_MILD = 0.1, 0.95  # targets that a few replicates can enclose


def survey(simulations: Simulations, budget: int) -> Rounds[Solution | None]:
    """Starts the simulations along the axis that it finds, or says why there is no answer."""
    question, own = simulations.question, simulations.positions.start
    count = max(20, min(question.effort.glimpse // 2, budget // 100))
    yield from simulations.run({own: count})
    for rungs in zip_longest(_ladder(simulations, 1), _ladder(simulations, -1)):
        if simulations.gives_nothing or all(_sides(simulations)):
            break
        yield from simulations.run({at: count for at in rungs if at is not None})
    if simulations.gives_nothing or not _working(simulations):
        return Solution(
            question, reason=lacks_output(question) if simulations.gives_nothing else ALL_FAILED
        )
    if not all(_sides(simulations)):
        yield from simulations.run(dict.fromkeys(_extremes(simulations), 4 * count))
        if not _moves_power(simulations):
            return _unmoved(simulations)
        yield from _look_closer(simulations, count, budget // 2)
    if not all(_sides(simulations)):
        return _one_sided(simulations)
    yield from _narrow(simulations, count)
    if own:  # the other side may hide a nearer crossing; a value close to 0 stands for 0
        opposite = own * max(2 - _crossing(simulations, *_pair(simulations)) / own, 1 / 16)
        yield from simulations.run({simulations.positions.nearest(opposite): count})
        yield from _narrow(simulations, count)
    simulations.start_along(_axis(simulations, *_pair(simulations)))
    return None


def _ladder(simulations: Simulations, direction: int) -> Iterator[float]:
    """Values on one side, as far as the setting's own bound. Towards 0, they go on beyond it."""
    last = own = simulations.positions.start
    values = [own * factor for factor in _FACTORS]
    if not own:
        values = [direction * value for value in _FROM_ZERO]
    elif direction * own < 0:
        factors = _FACTORS[: 5 if simulations.positions.fits(0) else -1]
        values = [*(own / f for f in factors), 0, *(-own * value for value in _FROM_ZERO)]
    for value in values:
        if (nearest := simulations.positions.nearest(value)) != last:
            yield (last := nearest)
            if last in simulations.rows and last not in _working(simulations):
                return


def _working(simulations: Simulations) -> list[float]:
    """In order. A plug-in may meet a value beyond its bounds only by failing."""
    return sorted(at for at, rows in simulations.rows.items() if not rows.failed.all())


def _sides(simulations: Simulations) -> tuple[list[float], list[float]]:
    """The values shown to fall short of the target, and those shown to pass it."""
    target = np.clip(simulations.question.power, *_MILD)
    ends = {at: simulations.rate(at).interval(_DOUBT) for at in _working(simulations)}
    return [at for at in ends if ends[at][1] < target], [at for at in ends if ends[at][0] > target]


def _extremes(simulations: Simulations) -> tuple[float, float]:
    """The values with the least power and the most. Where all reject, p-values tell them apart."""
    ends = {at: simulations.rate(at).interval(_DOUBT) for at in _working(simulations)}
    worst = min(ends, key=lambda at: (ends[at][1], _surprise(simulations, at)))
    return worst, max(ends, key=lambda at: ends[at][0])


def _surprise(simulations: Simulations, at: float) -> float:
    return float(-np.log(simulations.pvalues(at).clip(1e-300, 1)).mean())


def _moves_power(simulations: Simulations) -> bool:
    worst, best = _extremes(simulations)
    if simulations.rate(worst).value == 1:
        return max(_surprise(simulations, at) for at in _working(simulations)) > 2 * _surprise(
            simulations, worst
        )
    return simulations.rate(worst).interval(_DOUBT)[1] < simulations.rate(best).interval(_DOUBT)[0]


def _look_closer(simulations: Simulations, count: int, room: int) -> Rounds[None]:
    """Seek the missing side: beside the value that comes nearest, and among the doubtful."""
    side = 0 if _sides(simulations)[1] else 1
    for look in range(_MOST_NARROWINGS):
        values, nearest = _working(simulations), _extremes(simulations)[side]
        decided = [at for own in _sides(simulations) for at in own]
        doubtful = [at for at in values if at not in decided]
        doubtful.sort(
            key=lambda at: simulations.rate(at).interval(_DOUBT)[side], reverse=bool(side)
        )
        more = {at: count * 2**look - len(simulations.rows[at]) for at in doubtful[:_CONTENDERS]}
        more = {at: max(lacking, count) for at, lacking in more.items()}
        if look < _LOOKS_FOR_A_PEAK or simulations.rate(nearest).value == 1:
            place = values.index(nearest)
            for beside in values[max(place - 1, 0) : place + 2]:
                more |= dict.fromkeys(_thirds(simulations, nearest, beside), count)
        if all(_sides(simulations)) or not more or simulations.spent + sum(more.values()) > room:
            return
        yield from simulations.run(more)


def _narrow(simulations: Simulations, count: int) -> Rounds[None]:
    for _ in range(_MOST_NARROWINGS):
        pair = _pair(simulations)
        if _wide(simulations, *pair):
            yield from simulations.run(dict.fromkeys(_thirds(simulations, *pair), count))
        if _pair(simulations) == pair:
            return


def _pair(simulations: Simulations) -> tuple[float, float]:
    """A value that falls short and one that passes, at the crossing nearest to the own value."""
    (short, passing), own = _sides(simulations), simulations.positions.start
    neighbours = pairwise(sorted([*short, *passing]))
    pairs = [
        (a, b) if a in short else (b, a) for a, b in neighbours if (a in short) != (b in short)
    ]

    def distance(pair: tuple[float, float]) -> float:
        """A wide pair's crossing may lie at its near end."""
        near = (
            sorted([own, *pair])[1] if _wide(simulations, *pair) else _crossing(simulations, *pair)
        )
        return abs(near - own)

    return min(pairs, key=distance)


def _wide(simulations: Simulations, less: float, more: float) -> bool:
    return _probit(simulations, more) - _probit(simulations, less) > _CLOSE_ENOUGH


def _crossing(simulations: Simulations, less: float, more: float) -> float:
    """Where the line through the two probits meets the target, or the end that is nearer to it."""
    probits = _probit(simulations, less), _probit(simulations, more)
    return float(np.interp(simulations.question.goal.probit, probits, (less, more)))


def _thirds(simulations: Simulations, one: float, other: float) -> list[float]:
    """The new values that part this gap."""
    spaced = np.geomspace if one * other > 0 else np.linspace
    values = map(simulations.positions.nearest, spaced(one, other, 4)[1:3].tolist())
    return [at for at in values if at not in simulations.rows]


def _probit(simulations: Simulations, at: float) -> float:
    rate = simulations.rate(at)
    return float(ndtri((rate.hits + 0.5) / (rate.count + 1)))


def _axis(simulations: Simulations, less: float, more: float) -> Axis:
    """A position is about a z-test's mean, or in a whole setting a multiple of that."""
    question = simulations.question
    goal = simulations.question.goal
    axis = simulations.question.axis
    step = (more - less) / (_probit(simulations, more) - _probit(simulations, less))
    origin = less - step * max(goal.usual_slope + _probit(simulations, less) - goal.probit, 0.5)
    if axis.whole:
        step = int(copysign(1, step))
        origin = round(origin) - step
    axis = replace(axis, origin=origin, step=step, surveyed=True)
    # The search stays between the two, since beyond them power may turn.
    low, high = axis.position(less), axis.position(more)
    middle = (low + high) / 2  # a second choice, since an end may round badly
    starts = axis.position(_crossing(simulations, less, more)), middle
    if _MILD[0] <= question.power <= _MILD[1]:
        return replace(axis, starts=starts, low=low, high=high, encloses=True)
    return replace(axis, starts=starts, low=min(low, 1) if axis.whole else low / 64, high=64 * high)


def _unmoved(simulations: Simulations) -> Solution:
    values, question = _working(simulations), simulations.question
    power = float(sum(map(simulations.rate, values), Rate()).value)
    mend = "Lower n." if power > 0.995 else "Solve for another setting."
    if len(simulations.rows) == 1:
        try:
            question.at(values[0] + (1 if question.axis.whole else _FROM_ZERO[0]))
        except InputError as fault:
            mend = f"It can have no other value here: {fault}"
    reason = (
        f"`{question.axis.setting}` does not move the power, which is about {percent(power, 0)} "
        f"at every value that can be tried. {mend}"
    )
    return Solution(question, None, reason, power, passed=power > question.power)


def _one_sided(simulations: Simulations) -> Solution:
    question, passed = simulations.question, bool(_sides(simulations)[1])
    at = _extremes(simulations)[not passed]
    rate, target = simulations.rate(at), f"the target of {nominal(question.power)}"
    if passed:
        reason = (
            f"no value of `{question.axis.setting}` was shown to bring power below {target}. "
            f"The least seen was {percent(rate.value)}, at {question.place(at)}. Lower n."
        )
        return Solution(question, None, reason, float(rate.value), passed=True)
    reason = f"no value of `{question.axis.setting}` was shown to pass {target}. Raise n."
    return Solution(question, None, reason, float(rate.value), (at, rate))
