"""Answer one question: search, check the size there, and see what a correction would cost."""

from dataclasses import replace
from math import ceil

from scipy.special import ndtr

from simstudy.core.rates import Rate, covers, rejects, size_word
from simstudy.core.wording import counted, nominal, number
from simstudy.engine.driving import Rounds, together
from simstudy.engine.runner import Engine
from simstudy.planning.effort import SearchEffort
from simstudy.planning.positions import Positions, cell_for
from simstudy.planning.question import Question, blind_spot, lacks_output, obstacle
from simstudy.planning.search import Search
from simstudy.planning.solution import Estimate, Solution
from simstudy.planning.trials import Trials


def solve(trials: Trials) -> Rounds[Solution]:
    question, start = trials.question, trials.positions.start
    if reason := obstacle(question):
        return Solution(question, reason=reason)
    if question.blind and question.margin is None:
        yield from trials.run(dict.fromkeys(trials.near(start, (0, 1, 3)), question.effort.glimpse))
        return _not_reached(trials, blind_spot(question))
    search = yield from _search(trials, question.effort.searching, start)
    if trials.mute:
        return Solution(question, reason=lacks_output(question), replicates=trials.spent)
    if (found := _estimate(search, question)) is None:
        edge = max(trials.rows)
        if (lacking := question.effort.glimpse - len(trials.rows[edge])) > 0:
            yield from trials.run({edge: lacking})
        return _not_reached(trials, _out_of_reach(trials, edge))
    power = _power_at(trials, search, question.axis.position(found.value))
    solution = _from_search(trials, Solution(question, found, power=power))
    checked, stricter = yield from together(
        [_size(trials.engine, question.at(found.value)), _corrected(trials, found)]
    )
    return replace(
        solution,
        size=checked.size,
        null_replicates=checked.replicates,
        corrected=stricter.found or stricter.reason,
        replicates=solution.replicates + checked.replicates + stricter.replicates,
    )


def roughly(trials: Trials, near: Estimate, change: float) -> Rounds[Estimate | None]:
    """An answer on the side, which is expected at this `change` from the one that is `near`."""
    question = trials.question
    start = question.goal.moved(question.axis.position(near.value), change)
    return _estimate((yield from _search(trials, question.effort.rough, start)), question)


def _search(trials: Trials, effort: SearchEffort, start: float) -> Rounds[Search]:
    question, nearest = trials.question, trials.positions.nearest
    whole = question.axis.whole
    search = Search(question.goal, nearest, whole, start, effort.precision, effort.budget)
    while not trials.mute and (more := search.next_round(trials.seen())):
        yield from trials.run(more)
        search.precision = effort.at(trials.positions.cell(next(iter(more))).n).precision
    return search


def _estimate(search: Search, question: Question) -> Estimate | None:
    """Whole units are rounded up: the answer is the first that reaches the target."""
    if (found := search.found) is None:
        return None
    at, low, high = (ceil(x) if search.whole else x for x in (found.value, found.low, found.high))
    low, high = sorted(map(question.axis.value, (max(low, search.nearest(low)), high)))
    return Estimate(question.axis.value(at), low, high, search.precise, at == search.nearest(0))


def _power_at(trials: Trials, search: Search, position: float) -> float:
    if search.found is None or not search.smooth:
        return float(trials.rate(trials.positions.nearest(position)).value)
    change = (position / search.found.value) ** search.goal.exponent - 1
    return float(ndtr(search.goal.probit + search.found.slope * change))


def _size(engine: Engine, question: Question) -> Rounds[Solution]:
    """With the link taken out, if it can be. A rate that is a little high gets more replicates."""
    if (null := question.scenario.matching_null) is None:
        return Solution(question)
    # With no link anywhere, a stepwise correction starts at Bonferroni's level.
    adjust = "bonferroni" if question.stepwise else question.adjust
    cell = cell_for(replace(question, scenario=null, adjust=adjust))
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


def _corrected(trials: Trials, found: Estimate) -> Rounds[Solution]:
    """Roughly the answer after Bonferroni's correction, if none was asked for."""
    question = replace(trials.question, adjust="bonferroni")
    if trials.question.adjust != "none" or question.tests == 1:
        return Solution(question)
    if reason := obstacle(question):
        return Solution(question, reason=reason)
    if question.margin is None:  # the p-values at hand serve any level
        stricter = replace(trials, question=question, rows=dict(trials.rows))
    else:
        stricter = Trials(trials.engine, question, Positions(question))
    before, change = stricter.spent, question.goal.usual_slope / trials.question.goal.usual_slope
    rough = yield from roughly(stricter, found, change - 1)
    reason = "none was found within the bounds and a tenth of the budget."
    return Solution(question, rough, reason, replicates=stricter.spent - before)


def _out_of_reach(trials: Trials, edge: float) -> str:
    question, axis = trials.question, trials.question.axis
    if trials.failures().total() == trials.spent:
        return "every replicate failed."
    target, value = f"the target of {nominal(question.power)}", number(axis.value(edge))
    if trials.positions.nearest(2 * edge) > edge:
        spent = counted(trials.spent, "replicate")
        return f"{spent} did not show that {target} is ever passed. Raise the budget."
    if question.n:
        end = "largest" if axis.direction > 0 else "smallest"
        return f"{target} is not passed at the {end} {axis.setting}, {value}. Raise n."
    if edge < axis.high:
        return f"{target} is not passed by n = {value}, the most that can be simulated here."
    mend = "Raise --max-n (`max_n`) if power is still rising."
    return f"{target} is not passed by n = {value}, where the search stops. {mend}"


def _not_reached(trials: Trials, reason: str) -> Solution:
    """The best power is the one with the highest lower bound, lest a lucky few pass for it."""
    at = max(trials.rows, key=lambda at: trials.rate(at).interval(0.001)[0])
    best = trials.question.axis.value(at), trials.rate(at)
    return _from_search(trials, Solution(trials.question, None, reason, float(best[1].value), best))


def _from_search(trials: Trials, solution: Solution) -> Solution:
    spent = trials.spent
    return replace(solution, failures=trials.failures(), search_replicates=spent, replicates=spent)
