"""Answer one question: search, check the size there, and see what a correction would cost."""

from collections import Counter
from dataclasses import replace
from math import ceil

from scipy.special import ndtr

from simstudy.core.rates import Rate, covers, rejects, size_word
from simstudy.core.wording import counted, nominal, number, percent
from simstudy.engine.driving import Rounds, together
from simstudy.engine.runner import Engine
from simstudy.planning.axis import Axis
from simstudy.planning.ceiling import Ceiling, ceiling
from simstudy.planning.effort import SearchEffort
from simstudy.planning.headcount import Headcount
from simstudy.planning.obstacles import blind_spot, lacks_output, obstacle
from simstudy.planning.positions import Positions, cell_for
from simstudy.planning.question import Question
from simstudy.planning.search import Search
from simstudy.planning.simulations import Simulations
from simstudy.planning.solution import ALL_FAILED, Estimate, Solution
from simstudy.planning.survey import survey

_LEAST_BUDGET = 10  # if a survey has taken it all


def solve(simulations: Simulations, start: float | None = None) -> Rounds[Solution]:
    """`start` is a position near the answer, if one is known."""
    question = simulations.question
    if reason := obstacle(question):
        return Solution(question, reason=reason)
    if question.blind and question.margin is None:
        near = simulations.near(simulations.positions.start, (0, 1, 3))
        yield from simulations.run(dict.fromkeys(near, question.effort.glimpse))
        return _not_reached(simulations, blind_spot(question))
    effort = question.effort.searching
    unanswered = None if question.axis.surveyed else (yield from survey(simulations, effort.budget))
    if unanswered:
        # Failures at far-fetched values alone are no fault of the scenario.
        sound = not simulations.rows[simulations.positions.start].failed.any()
        unanswered = _from_search(simulations, unanswered)
        return replace(unanswered, failures=Counter()) if sound else unanswered
    question = simulations.question
    search, top = yield from _search(
        simulations, replace(effort, budget=effort.budget - simulations.spent), start
    )
    if simulations.gives_nothing:
        return Solution(question, reason=lacks_output(question), replicates=simulations.spent)
    if search is None and top:
        reason = _levels_off(question, top)
        return _from_search(simulations, Solution(question, None, reason, top.value, ceiling=top))
    if search is None or (found := _estimate(search, question)) is None:
        return replace((yield from _unsolved(simulations, search)), ceiling=top)
    there, power = question.at(found.value), _power_at(simulations, search, found.value)
    count = Headcount.of(there.scenario, there.n or 0, there.signal)
    answered = replace(question, scenario=there.scenario)
    solution = _from_search(simulations, Solution(answered, found, None, power, None, top, count))
    checked, stricter = yield from together(
        [_size(simulations.engine, there), _corrected(simulations, found)]
    )
    return replace(
        solution,
        size=checked.size,
        null_replicates=checked.replicates,
        corrected=stricter.found or stricter.reason,
        replicates=solution.replicates + checked.replicates + stricter.replicates,
    )


def roughly(
    simulations: Simulations, near: Estimate | None, change: float
) -> Rounds[Estimate | None]:
    """An answer on the side, which is expected at this `change` from the one that is `near`."""
    question = simulations.question
    axis = simulations.question.axis
    effort = simulations.question.effort.rough
    start = near and question.goal.moved(axis.position(near.value), change)
    if near and axis.setting not in ("n", question.scenario.effect_setting):
        start = None  # a survey holds only for the question that it was made for
        simulations.start_along(Axis.unknown(axis.setting, near.value, axis.whole))
        if (yield from survey(simulations, effort.budget)):
            return None
    search, _ = yield from _search(simulations, effort, start)
    return _estimate(search, simulations.question) if search else None


def _search(
    simulations: Simulations, effort: SearchEffort, start: float | None
) -> Rounds[tuple[Search | None, Ceiling | None]]:
    """There is no search under a ceiling that is not shown to be above the target."""
    question = simulations.question
    positions = simulations.positions
    top = None
    before = simulations.spent
    if question.axis.may_level:
        top = yield from ceiling(simulations, min(effort.precision, 0.05), effort.budget // 2)
        if top and top.low <= question.power:
            return None, top
    budget = max(effort.budget - (simulations.spent - before), _LEAST_BUDGET)
    search = Search(
        question.goal, question.axis, positions.nearest, start or positions.start, effort, budget
    )
    while not simulations.gives_nothing and (more := search.next_round(simulations.seen())):
        yield from simulations.run(more)
        search.effort = effort.at(positions.cell(next(iter(more))).n)
    return search, top


def _estimate(search: Search, question: Question) -> Estimate | None:
    """The fewest rows that can be tested are an answer, but no other setting's bound is.

    Nor is the place at which the budget ended a walk towards that bound.
    """
    if (found := search.found) is None:
        return None
    at, low, high, axis = search.answer, found.low, found.high, question.axis
    at_bound = at == search.nearest(0)
    walking = low == search.nearest(0) and not (search.smooth or axis.encloses)
    if question.n and (at_bound or walking):
        return None
    if axis.whole:
        low, high = ceil(low), ceil(high)
    values = [axis.value(position) for position in (at, max(low, search.nearest(low)), high)]
    value, *ends = (round(v) if axis.whole else float(f"{v:.7g}") for v in values)
    return Estimate(value, min(ends), max(ends), search.precise, at_bound, found.value)


def _power_at(simulations: Simulations, search: Search, value: float) -> float:
    position = simulations.question.axis.position(value)
    if search.found is None or not search.smooth:
        return float(
            simulations.rate(min(simulations.rows, key=lambda at: abs(at - position))).value
        )
    change = (position / search.found.value) ** search.goal.exponent - 1
    return float(ndtr(search.goal.probit + search.found.slope * change))


def _size(engine: Engine, question: Question) -> Rounds[Solution]:
    """With the link taken out, if it can be. A rate that is a little high gets more replicates."""
    if (null := question.scenario.matching_null) is None:
        return Solution(question)
    # With no link anywhere, a stepwise correction starts at Bonferroni's level.
    adjust = "bonferroni" if question.stepwise else question.adjust
    cell = cell_for(replace(question, scenario=null, adjust=adjust, effect_sd=None), "plan null")
    count = question.effort.at(cell.n).checks
    while True:
        yield {cell: count}
        rows = engine.rows(cell, 0, count)
        if question.margin is None:
            size = Rate.of(rejects(rows["pvalue"][:, 0] * question.tests, question.alpha))
        else:  # it is intervals that are too narrow which would buy this kind of power
            size = Rate.of(covers(rows, 0)[:, 0]).misses
        settled = size_word(size, question.level) != "a little high"
        if settled or 2 * count > question.effort.most_checks:
            return Solution(question, size=size, replicates=count)
        count *= 2


def _corrected(simulations: Simulations, found: Estimate) -> Rounds[Solution]:
    """Roughly the answer after Bonferroni's correction, if none was asked for."""
    question = replace(simulations.question, adjust="bonferroni")
    if simulations.question.adjust != "none" or question.tests == 1:
        return Solution(question)
    if reason := obstacle(question):
        return Solution(question, reason=reason)
    if question.margin is None:  # the p-values at hand serve any level
        stricter = replace(simulations, question=question, rows=dict(simulations.rows))
    else:
        stricter = Simulations(simulations.engine, question, Positions(question))
    before = stricter.spent
    change = question.goal.usual_slope / simulations.question.goal.usual_slope
    rough = yield from roughly(stricter, found, change - 1)
    reason = "none was found within the bounds and a tenth of the budget."
    return Solution(question, rough, reason, replicates=stricter.spent - before)


def _unsolved(simulations: Simulations, search: Search | None) -> Rounds[Solution]:
    question, passed = simulations.question, bool(search and search.found)
    edge = min(simulations.rows) if passed else max(simulations.rows)
    if (lacking := question.effort.glimpse - len(simulations.rows[edge])) > 0:
        yield from simulations.run({edge: lacking})
    if not passed:
        return _not_reached(simulations, _out_of_reach(simulations, edge))
    power = float(simulations.rate(edge).value)
    reason = (
        f"the target of {nominal(question.power)} is passed at every value, as far as "
        f"{question.place(question.axis.value(edge))}, where the power is {percent(power, 0)}. "
        "Lower n."
    )
    return _from_search(simulations, Solution(question, None, reason, power, passed=True))


def _levels_off(question: Question, top: Ceiling) -> str:
    side = "below" if top.high < question.power else "not clearly above"
    return (
        f"with {counted(int(question.axis.step), 'cluster')}, power stops at {top}, however many "
        f"rows each has. That is {side} the target of {nominal(question.power)}. Add clusters."
    )


def _out_of_reach(simulations: Simulations, edge: float) -> str:
    question, axis = simulations.question, simulations.question.axis
    if simulations.failures().total() == simulations.spent:
        return ALL_FAILED
    target, value = f"the target of {nominal(question.power)}", number(axis.value(edge))
    if simulations.positions.nearest(2 * edge) > edge * 1.0001:
        spent = counted(simulations.spent, "replicate")
        return f"{spent} did not show that {target} is ever passed. Raise the budget."
    if question.n:
        return f"{target} is not passed as far as {axis.setting} = {value}. Raise n."
    if edge < axis.high:
        return f"{target} is not passed by n = {value}, the most that can be simulated here."
    mend = "Raise --max-n (`max_n`) if power is still rising."
    return f"{target} is not passed by n = {value}, where the search stops. {mend}"


def _not_reached(simulations: Simulations, reason: str) -> Solution:
    """The best power is the one with the highest lower bound, lest a lucky few pass for it."""
    at = max(simulations.rows, key=lambda at: simulations.rate(at).interval(0.001)[0])
    best = simulations.question.axis.value(at), simulations.rate(at)
    return _from_search(
        simulations, Solution(simulations.question, None, reason, float(best[1].value), best)
    )


def _from_search(simulations: Simulations, solution: Solution) -> Solution:
    spent = simulations.spent
    return replace(
        solution, failures=simulations.failures(), search_replicates=spent, replicates=spent
    )
