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
from simstudy.planning.question import lacks_output
from simstudy.planning.solution import ALL_FAILED, Solution
from simstudy.planning.trials import Trials
from simstudy.support.errors import InputError

_FACTORS = (1.5, 2, 4, 8, 16, 64, 2**10, 2**20, 2**32)
_FROM_ZERO = (0.05, 0.2, 0.5, 1, *_FACTORS)
_DOUBT = 0.002  # strict, since many values are looked at
_CLOSE_ENOUGH = 1.5  # probits
_MOST_NARROWINGS = 12
_LOOKS_FOR_A_PEAK, _CONTENDERS = 3, 4
_MILD = 0.1, 0.95  # targets that a few replicates can enclose


def survey(trials: Trials, budget: int) -> Rounds[Solution | None]:
    """Starts the trials along the axis that it finds, or says why there is no answer."""
    question, own = trials.question, trials.positions.start
    count = max(20, min(question.effort.glimpse // 2, budget // 100))
    yield from trials.run({own: count})
    for rungs in zip_longest(_ladder(trials, 1), _ladder(trials, -1)):
        if trials.mute or all(_sides(trials)):
            break
        yield from trials.run({at: count for at in rungs if at is not None})
    if trials.mute or not _working(trials):
        return Solution(question, reason=lacks_output(question) if trials.mute else ALL_FAILED)
    if not all(_sides(trials)):
        yield from trials.run(dict.fromkeys(_extremes(trials), 4 * count))
        if not _moves_power(trials):
            return _unmoved(trials)
        yield from _look_closer(trials, count, budget // 2)
    if not all(_sides(trials)):
        return _one_sided(trials)
    yield from _narrow(trials, count)
    if own:  # the other side may hide a nearer crossing; a value close to 0 stands for 0
        opposite = own * max(2 - _crossing(trials, *_pair(trials)) / own, 1 / 16)
        yield from trials.run({trials.positions.nearest(opposite): count})
        yield from _narrow(trials, count)
    trials.start_along(_axis(trials, *_pair(trials)))
    return None


def _ladder(trials: Trials, direction: int) -> Iterator[float]:
    """Values on one side, as far as the setting's own bound. Towards 0, they go on beyond it."""
    last = own = trials.positions.start
    values = [own * factor for factor in _FACTORS]
    if not own:
        values = [direction * value for value in _FROM_ZERO]
    elif direction * own < 0:
        factors = _FACTORS[: 5 if trials.positions.fits(0) else -1]
        values = [*(own / f for f in factors), 0, *(-own * value for value in _FROM_ZERO)]
    for value in values:
        if (nearest := trials.positions.nearest(value)) != last:
            yield (last := nearest)
            if last in trials.rows and last not in _working(trials):
                return


def _working(trials: Trials) -> list[float]:
    """In order. A plug-in may meet a value beyond its bounds only by failing."""
    return sorted(at for at, rows in trials.rows.items() if not rows.failed.all())


def _sides(trials: Trials) -> tuple[list[float], list[float]]:
    """The values shown to fall short of the target, and those shown to pass it."""
    target = np.clip(trials.question.power, *_MILD)
    ends = {at: trials.rate(at).interval(_DOUBT) for at in _working(trials)}
    return [at for at in ends if ends[at][1] < target], [at for at in ends if ends[at][0] > target]


def _extremes(trials: Trials) -> tuple[float, float]:
    """The values with the least power and the most. Where all reject, p-values tell them apart."""
    ends = {at: trials.rate(at).interval(_DOUBT) for at in _working(trials)}
    worst = min(ends, key=lambda at: (ends[at][1], _surprise(trials, at)))
    return worst, max(ends, key=lambda at: ends[at][0])


def _surprise(trials: Trials, at: float) -> float:
    return float(-np.log(trials.pvalues(at).clip(1e-300, 1)).mean())


def _moves_power(trials: Trials) -> bool:
    worst, best = _extremes(trials)
    if trials.rate(worst).value == 1:
        return max(_surprise(trials, at) for at in _working(trials)) > 2 * _surprise(trials, worst)
    return trials.rate(worst).interval(_DOUBT)[1] < trials.rate(best).interval(_DOUBT)[0]


def _look_closer(trials: Trials, count: int, room: int) -> Rounds[None]:
    """Seek the missing side: beside the value that comes nearest, and among the doubtful."""
    side = 0 if _sides(trials)[1] else 1
    for look in range(_MOST_NARROWINGS):
        values, nearest = _working(trials), _extremes(trials)[side]
        decided = [at for own in _sides(trials) for at in own]
        doubtful = [at for at in values if at not in decided]
        doubtful.sort(key=lambda at: trials.rate(at).interval(_DOUBT)[side], reverse=bool(side))
        more = {at: count * 2**look - len(trials.rows[at]) for at in doubtful[:_CONTENDERS]}
        more = {at: max(lacking, count) for at, lacking in more.items()}
        if look < _LOOKS_FOR_A_PEAK or trials.rate(nearest).value == 1:
            place = values.index(nearest)
            for beside in values[max(place - 1, 0) : place + 2]:
                more |= dict.fromkeys(_thirds(trials, nearest, beside), count)
        if all(_sides(trials)) or not more or trials.spent + sum(more.values()) > room:
            return
        yield from trials.run(more)


def _narrow(trials: Trials, count: int) -> Rounds[None]:
    for _ in range(_MOST_NARROWINGS):
        pair = _pair(trials)
        if _wide(trials, *pair):
            yield from trials.run(dict.fromkeys(_thirds(trials, *pair), count))
        if _pair(trials) == pair:
            return


def _pair(trials: Trials) -> tuple[float, float]:
    """A value that falls short and one that passes, at the crossing nearest to the own value."""
    (short, passing), own = _sides(trials), trials.positions.start
    neighbours = pairwise(sorted([*short, *passing]))
    pairs = [
        (a, b) if a in short else (b, a) for a, b in neighbours if (a in short) != (b in short)
    ]

    def distance(pair: tuple[float, float]) -> float:
        """A wide pair's crossing may lie at its near end."""
        near = sorted([own, *pair])[1] if _wide(trials, *pair) else _crossing(trials, *pair)
        return abs(near - own)

    return min(pairs, key=distance)


def _wide(trials: Trials, less: float, more: float) -> bool:
    return _probit(trials, more) - _probit(trials, less) > _CLOSE_ENOUGH


def _crossing(trials: Trials, less: float, more: float) -> float:
    """Where the line through the two probits meets the target, or the end that is nearer to it."""
    probits = _probit(trials, less), _probit(trials, more)
    return float(np.interp(trials.question.goal.probit, probits, (less, more)))


def _thirds(trials: Trials, one: float, other: float) -> list[float]:
    """The new values that part this gap."""
    spaced = np.geomspace if one * other > 0 else np.linspace
    values = map(trials.positions.nearest, spaced(one, other, 4)[1:3].tolist())
    return [at for at in values if at not in trials.rows]


def _probit(trials: Trials, at: float) -> float:
    rate = trials.rate(at)
    return float(ndtri((rate.hits + 0.5) / (rate.count + 1)))


def _axis(trials: Trials, less: float, more: float) -> Axis:
    """A position is about a z-test's mean, or in a whole setting a multiple of that."""
    question, goal, axis = trials.question, trials.question.goal, trials.question.axis
    step = (more - less) / (_probit(trials, more) - _probit(trials, less))
    origin = less - step * max(goal.usual_slope + _probit(trials, less) - goal.probit, 0.5)
    if axis.whole:
        step = int(copysign(1, step))
        origin = round(origin) - step
    axis = replace(axis, origin=origin, step=step, surveyed=True)
    # The search stays between the two, since beyond them power may turn.
    low, high = axis.position(less), axis.position(more)
    starts = (
        axis.position(_crossing(trials, less, more)),
        (low + high) / 2,
    )  # an end may round badly
    if _MILD[0] <= question.power <= _MILD[1]:
        return replace(axis, starts=starts, low=low, high=high, encloses=True)
    return replace(axis, starts=starts, low=min(low, 1) if axis.whole else low / 64, high=64 * high)


def _unmoved(trials: Trials) -> Solution:
    values, question = _working(trials), trials.question
    power = float(sum(map(trials.rate, values), Rate()).value)
    mend = "Lower n." if power > 0.995 else "Solve for another setting."
    if len(trials.rows) == 1:
        try:
            question.at(values[0] + (1 if question.axis.whole else _FROM_ZERO[0]))
        except InputError as fault:
            mend = f"It can have no other value here: {fault}"
    reason = (
        f"`{question.axis.setting}` does not move the power, which is about {percent(power, 0)} "
        f"at every value that can be tried. {mend}"
    )
    return Solution(question, None, reason, power, passed=power > question.power)


def _one_sided(trials: Trials) -> Solution:
    question, passed = trials.question, bool(_sides(trials)[1])
    at = _extremes(trials)[not passed]
    rate, target = trials.rate(at), f"the target of {nominal(question.power)}"
    if passed:
        reason = (
            f"no value of `{question.axis.setting}` was shown to bring power below {target}. "
            f"The least seen was {percent(rate.value)}, at {question.place(at)}. Lower n."
        )
        return Solution(question, None, reason, float(rate.value), passed=True)
    reason = f"no value of `{question.axis.setting}` was shown to pass {target}. Raise n."
    return Solution(question, None, reason, float(rate.value), (at, rate))
