"""The value of one setting at which the target power costs least.

Rough answers at a few values share one smooth curve, which says what every value between them
needs. Only the most promising are then solved precisely.
"""

from dataclasses import replace
from math import ceil, inf, log

import numpy as np
from scipy.special import expit, logit

from simstudy.core.wording import number
from simstudy.engine.driving import Rounds
from simstudy.engine.runner import Engine
from simstudy.planning.headcount import rows_axis
from simstudy.planning.obstacles import obstacle
from simstudy.planning.positions import Positions
from simstudy.planning.question import Question
from simstudy.planning.settings import is_whole
from simstudy.planning.simulations import Simulations
from simstudy.planning.solution import Estimate, Quote, Solution
from simstudy.planning.solve import roughly, solve
from simstudy.support.errors import InputError

_STRIDE = 0.5  # in the logarithm of the setting, or of its odds
_MOST_STRIDES = 12
_DEARER = 1.2  # than the best so far: the far side of the minimum
_FITTED, _CANDIDATES = 6, 25
_WORTH_TRYING = 0.995


def cheapest(engine: Engine, question: Question) -> Rounds[Solution]:
    if obstacle(question) or (question.blind and not question.margin):
        return (yield from solve(Simulations(engine, question, Positions(question))))
    market = _Market(engine, question)
    open_ends = []
    for direction in (1, -1):
        open_ends += yield from market.explore(direction)
    if not market.found:  # the plain search says why
        final = yield from solve(Simulations(engine, question, Positions(question)))
    elif open_ends:
        final = Solution(question, reason=_no_minimum(market, open_ends))
    else:
        final = yield from market.settle()
    quotes = {value: market.quote(value) for value in sorted(market.found)}
    return replace(final, quotes=quotes, replicates=final.replicates + market.spent)


class _Market:
    """The designs along the varied setting. `found` holds the rough answer at each value."""

    def __init__(self, engine: Engine, question: Question) -> None:
        self.engine, self.name = engine, question.vary or ""
        # A third each for the rough answers and for two precise ones.
        effort = replace(question.effort, budget=question.effort.budget // 3)
        self.question, self.own = replace(question, effort=effort), question.setting(self.name) or 0
        self.whole = is_whole(question.scenario, self.name)
        self.share = not self.whole and self.own < 1 and self.design(1.5) is None
        self.found: dict[float, Estimate] = {}
        self.spent = 0

    def design(self, value: float) -> Simulations | None:
        """None where the setting cannot have this value."""
        try:
            there = self.question.with_setting(self.name, value)
            there = replace(there, axis=rows_axis(there.scenario, there.effort.max_n, there.signal))
            return Simulations(self.engine, there, Positions(there))
        except InputError:
            return None

    def place(self, value: float) -> float:
        return float(logit(value) if self.share else np.log(value))

    def value(self, place: float) -> float:
        value = float(expit(place) if self.share else np.exp(place))
        return max(1, round(value)) if self.whole else float(f"{value:.{2 + (value > 0.95)}g}")

    def quote(self, value: float) -> Quote:
        there, found = self.question.with_setting(self.name, value), self.found[value]
        cost, low, high = (there.cost(int(n)) for n in found[:3])
        return Quote(cost, low, high, int(found.value))

    def explore(self, direction: int) -> Rounds[list[float]]:
        """Go one way until the cost has clearly risen. Gives the last value if it never does."""
        near, costs = self.found.get(self.own), [self.quote(v).cost for v in self.found]
        places = self.place(self.own) + direction * _STRIDE * np.arange(_MOST_STRIDES + 1)
        values = list(dict.fromkeys([self.own, *map(self.value, places[1:])]))
        for value in values[direction < 0 :]:
            if (simulations := self.design(value)) is None:
                return []
            near = yield from roughly(simulations, near, 0)
            self.spent += simulations.spent
            if near is None:
                if costs:  # out of reach, unless it is only that n would pass its limit
                    limited = (
                        simulations.question.axis.high in simulations.rows
                        and not simulations.failures()
                    )
                    return [value] * (limited and costs[-1] <= min(costs))
                continue
            self.found[value] = near
            costs.append(self.quote(value).cost)
            if costs[-1] > _DEARER * min(costs):
                return []
        return [] if not costs or (self.whole and values[-1] == 1) else values[-1:]

    def settle(self) -> Rounds[Solution]:
        """Solve the most promising value, correct the curve by it, and try once more."""
        centre = min(self.found, key=lambda value: self.quote(value).cost)
        values = sorted(self.found, key=lambda v: abs(self.place(v) - self.place(centre)))[:_FITTED]
        places = [self.place(value) for value in values]
        logs = np.log([self.found[value].position for value in values])
        curve = np.polynomial.Polynomial.fit(places, logs, min(2, len(values) - 1), domain=[-1, 1])
        grid = self.place(centre) + _STRIDE * np.linspace(-1, 1, _CANDIDATES)
        candidates = set(map(self.value, grid.clip(min(places), max(places))))
        designs = {
            v: simulations for v in sorted(candidates | {centre}) if (simulations := self.design(v))
        }
        solved, shift = dict[float, Solution](), 0.0
        for _ in range(2):
            needed = {value: float(np.exp(curve(self.place(value)) + shift)) for value in designs}
            promised = {value: _promise(designs[value], needed[value]) for value in designs}
            value = min(promised, key=promised.__getitem__)
            to_beat = _WORTH_TRYING * min(map(_price, solved.values()), default=inf)
            if value in solved or promised[value] > to_beat:
                break
            solved[value] = yield from solve(designs[value], needed[value])
            if found := solved[value].found:
                shift += log(found.position / needed[value])
        best = min(solved.values(), key=_price)
        self.spent += sum(solution.replicates for solution in solved.values()) - best.replicates
        return best


def _promise(simulations: Simulations, needed: float) -> float:
    """The cost in whole units. One that only just suffices would not be shown to."""
    question = simulations.question
    units = simulations.positions.nearest(ceil(needed * (1 + question.effort.precision / 2)))
    return question.cost(int(question.axis.value(units)))


def _price(solution: Solution) -> float:
    return solution.cost if solution.solved and solution.cost is not None else inf


def _no_minimum(market: _Market, ends: list[float]) -> str:
    name, costs = market.name, [market.quote(value).cost for value in market.found]
    if max(costs) < _DEARER * min(costs):
        tried = f"from {number(min(market.found))} to {number(max(market.found))}"
        return f"`{name}` hardly moves the cost, {tried}. Vary another setting."
    way = "rises" if ends[0] > market.own else "falls"
    return (
        f"no design is the cheapest, since the cost does not rise again as `{name}` {way} to "
        f"{number(ends[0])}. Add the cost that holds it back, or choose its value yourself."
    )
