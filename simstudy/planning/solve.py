"""Answer one question: search, check the size there, and see what a correction would cost."""

from dataclasses import replace
from math import ceil

import numpy as np
from scipy.special import ndtr

from simstudy.core.rates import wilson
from simstudy.core.wording import counted, percent
from simstudy.engine.driving import Rounds, together
from simstudy.planning.answer import Answer, Estimate, Rate
from simstudy.planning.effort import Effort
from simstudy.planning.question import blind_spot, lacks_output, obstacle
from simstudy.planning.search import Search
from simstudy.planning.sentences import number
from simstudy.planning.size import check_size
from simstudy.planning.trials import Axis, Trials


def solve(trials: Trials) -> Rounds[Answer]:
    question = trials.question
    if reason := obstacle(question):
        return Answer(question, reason=reason)
    if question.blind and question.margin is None:
        steps = (trials.goal.moved(trials.axis.start, change) for change in (0, 1, 3))
        yield from trials.run({trials.axis.nearest(at): question.effort.glimpse for at in steps})
        return _not_reached(trials, blind_spot(question))
    search = yield from run_search(trials, question.effort.searching, trials.axis.start)
    if trials.mute:
        return Answer(question, reason=lacks_output(question), replicates=trials.spent)
    if (found := estimate(search)) is None:
        edge = max(trials.rows)
        if (lacking := question.effort.glimpse - len(trials.rows[edge])) > 0:
            yield from trials.run({edge: lacking})
        return _not_reached(trials, _out_of_reach(trials, edge))
    failures, spent = trials.failures(), trials.spent
    power = _power_at(trials, search, found.value)
    scenario, n = trials.axis.scenario(found.value), question.n or int(found.value)
    size, (corrected, more) = yield from together(
        [check_size(trials.engine, question, scenario, n), _corrected(trials, found.value)]
    )
    return Answer(
        question,
        found=found,
        power=power,
        checked=size,
        corrected=corrected,
        failures=failures,
        search_replicates=spent,
        replicates=spent + more + (size.replicates if size else 0),
    )


def run_search(trials: Trials, effort: Effort, start: float) -> Rounds[Search]:
    axis = trials.axis
    search = Search(trials.goal, axis.nearest, axis.whole, start, effort.precision, effort.budget)
    while not trials.mute and (more := search.next_round(trials.seen())):
        yield from trials.run(more)
        search.precision = effort.at(trials.question.n or next(iter(more))).precision
    return search


def estimate(search: Search) -> Estimate | None:
    """Rows are rounded up: the answer is the first whole n that reaches the target."""
    if (found := search.found) is None:
        return None
    value, low, high = (
        ceil(x) if search.whole else x for x in (found.value, found.low, found.high)
    )
    smallest = value == search.nearest(0)
    return Estimate(value, max(low, search.nearest(low)), high, search.precise, smallest)


def _power_at(trials: Trials, search: Search, position: float) -> float:
    if search.found is None or not search.smooth:
        return trials.hits(position) / len(trials.rows[position])
    change = (position / search.found.value) ** search.goal.exponent - 1
    return float(ndtr(search.goal.probit + search.found.slope * change))


def _corrected(trials: Trials, position: float) -> Rounds[tuple[Estimate | str | None, int]]:
    """Roughly the answer after Bonferroni, or why there is none; and the replicates that took."""
    question = replace(trials.question, adjust="bonferroni")
    if trials.question.adjust != "none" or question.tests == 1:
        return None, 0
    if reason := obstacle(question):
        return reason, 0
    if question.margin is None:  # the p-values at hand serve any level
        stricter = replace(trials, question=question, rows=dict(trials.rows))
    else:
        stricter = Trials(trials.engine, question, Axis(question))
    before, goal = stricter.spent, trials.goal
    start = goal.moved(position, stricter.goal.usual_slope / goal.usual_slope - 1)
    search = yield from run_search(stricter, question.effort.rough, start)
    reason = "none was found within the bounds and a tenth of the budget."
    return estimate(search) or reason, stricter.spent - before


def _out_of_reach(trials: Trials, edge: float) -> str:
    question, failures = trials.question, trials.failures()
    if failures.total() == trials.spent:
        return "every replicate failed."
    target = f"the target of {percent(question.power, 0)}"
    if trials.axis.nearest(2 * edge) > edge:
        spent = counted(trials.spent, "replicate")
        return f"{spent} did not show that {target} is ever passed. Raise the budget."
    if question.n is not None:
        return f"{target} is not passed at the largest effect, {number(edge)}. Raise n."
    if edge < question.effort.max_n:
        return f"{target} is not passed by n = {number(edge)}, the most that can be simulated here."
    mend = "Raise --max-n (`max_n`) if power is still rising."
    return f"{target} is not passed by n = {number(edge)}, where the search stops. {mend}"


def _not_reached(trials: Trials, reason: str) -> Answer:
    """The best power is the one with the highest lower bound, lest a lucky few pass for it."""
    rates = [Rate(at, trials.hits(at), len(rows)) for at, rows in trials.rows.items()]
    best = rates[int(np.argmax([wilson(rate.hits, rate.total, 0.001)[0] for rate in rates]))]
    return Answer(
        trials.question,
        reason=reason,
        power=best.value,
        best=best,
        failures=trials.failures(),
        search_replicates=trials.spent,
        replicates=trials.spent,
    )
