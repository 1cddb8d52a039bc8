"""The report of a plan. Its extra simulations leave the answers as they were."""

from collections.abc import Sequence
from dataclasses import replace

from simstudy.core.rates import Rate
from simstudy.core.wording import listed, nominal, number
from simstudy.engine.driving import Rounds, drive, together
from simstudy.engine.runner import Engine
from simstudy.planning import overview
from simstudy.planning.obstacles import obstacle
from simstudy.planning.positions import Positions
from simstudy.planning.question import Question
from simstudy.planning.sentences import interval, protocol, sentences
from simstudy.planning.simulations import Simulations
from simstudy.planning.solution import Estimate, Solution
from simstudy.planning.solve import roughly
from simstudy.report.document import Document
from simstudy.report.pilot import add_pilot
from simstudy.report.plan_figures import cost_figure, plan_figure
from simstudy.study.pilot_comparison import compare_pilot
from simstudy.support.errors import InputError

_CURVE = (-0.7, -0.5, -0.3, -0.15, 0, 0.15, 0.35)  # as `Goal.moved` takes them
_FACTORS = (2 / 3, 0.8, 1.25, 1.5)

PowerCurve = dict[float, Rate]  # by the value of what was solved for
Variants = dict[float, Estimate]  # by the value of what was varied


def plan_document(solutions: Sequence[Solution], engine: Engine, title: str | None) -> Document:
    first = solutions[0].question
    kind = "Cheapest design" if first.vary else "Sample size"
    if first.n:
        effect = first.axis.setting == first.scenario.effect_setting
        kind = f"{'Detectable' if effect else 'Needed'} {first.axis.setting}"
    subtitle = f"Target {nominal(first.power)}, alpha {first.alpha:g}, seed {first.seed}"
    labels = listed(dict.fromkeys(solution.question.label for solution in solutions), 3)
    document = Document(f"{kind}: {title or labels}", subtitle)
    _add_summary(document, solutions)
    shown = [solution for solution in solutions if solution.power is not None or solution.quotes]
    works = [_simulated(engine, solution) for solution in shown]
    for parts in drive(engine, together(works, engine, "figures")):
        _add_solution(document, *parts)
    for scenario in {id(s.question.scenario): s.question.scenario for s in solutions}.values():
        if pilot := compare_pilot(scenario, first.seed):
            add_pilot(document, pilot)
    if notes := overview.notes(solutions):
        document.heading("Notes")
        document.bullets(notes)
    return document


def _add_summary(document: Document, solutions: Sequence[Solution]) -> None:
    if len(solutions) == 1:
        [only] = solutions
        document.paragraph(" ".join(sentences(only)), "lead" if only.solved else "warning")
        return
    for line in overview.warnings(solutions):
        document.paragraph(line, "warning")
    if conclusions := " ".join(overview.conclusions(solutions)):
        document.paragraph(conclusions, "lead")
    header, *rows = overview.table(solutions)
    caption = "Where the target is not reached, the power is the best that was seen."
    document.table(header, rows, caption, text_columns=2)
    document.bullets(overview.reasons(solutions))


def _add_solution(
    document: Document, solution: Solution, curve: PowerCurve, variants: Variants
) -> None:
    question, found = solution.question, solution.solved
    solved, varied = question.axis.setting, _varied(question)
    if curve or solution.quotes:
        document.heading(question.title)
    if solution.quotes:
        _add_costs(document, solution)
    if not curve:
        return
    caption = "The simulated rate with its pointwise 95% band; the dashed line is the target."
    if solution.found and not found:
        caption += " The size is inflated, so this is not power."
    if solution.ceiling:
        caption += " The dotted line is the ceiling that these clusters set."
    if variants:
        caption += f" On the right, how the {solved} that is needed changes with the {varied}."
    names = solved, "Power" if question.margin is None else "Ruled out", varied
    top = solution.ceiling.value if solution.ceiling else None
    document.figure(
        "plan", plan_figure(names, curve, question.power, found, variants, top), caption
    )
    if variants:
        rows = [[number(x), number(e.value), interval(e)] for x, e in variants.items()]
        document.table([varied, f"{solved} needed", "95% interval"], rows, text_columns=0)
    if paragraph := protocol(solution):
        document.heading("For the study protocol", 3)
        document.paragraph(paragraph, "quote")


def _add_costs(document: Document, solution: Solution) -> None:
    name, quotes = solution.question.vary or "", solution.quotes
    value, cost = solution.setting(name), solution.cost
    caption = f"What the target power costs at each {name}, from rough searches, with 95% bands."
    caption += " The diamond is the chosen design, which was solved precisely." * bool(cost)
    document.figure(
        "cost", cost_figure(name, quotes, (value, cost) if value and cost else None), caption
    )
    rows = [[number(x), number(quote.n), number(quote.cost)] for x, quote in quotes.items()]
    document.table([name, "n, roughly", "Cost"], rows, text_columns=0)


def _simulated(engine: Engine, solution: Solution) -> Rounds[tuple[Solution, PowerCurve, Variants]]:
    """The power curve, and the answer at other values of what was assumed."""
    question, found = solution.question, solution.solved
    if not (axis := question.axis).surveyed:
        return solution, {}, {}
    if axis.encloses:  # the curve may go beyond what the search needed
        question = replace(question, axis=replace(axis, low=min(axis.low, 1), high=2 * axis.high))
    simulations = Simulations(engine, question, Positions(question))
    if solution.ceiling and not solution.found:
        positions = sorted({simulations.positions.nearest(2**k) for k in range(1, 9)})
        centre = question.axis.value(positions[-1])
    elif seen := solution.found or solution.best:
        centre = seen[0]
        changes = [change for change in _CURVE if solution.found or change <= 0]
        positions = sorted(simulations.near(question.axis.position(centre), changes))
    else:
        return solution, {}, {}
    effort = question.effort_at(centre)
    count = effort.checks if solution.found or solution.ceiling else effort.glimpse
    yield from simulations.run(dict.fromkeys(positions, count))
    curve = {question.axis.value(at): simulations.rate(at) for at in positions}
    if not (own := question.setting(_varied(question))) or found is None:
        return solution, curve, {}
    tried = yield from together([_variant(engine, question, own, found, f) for f in _FACTORS])
    others = list(filter(None, tried))
    return solution, curve, dict(sorted([(own, found), *others])) if others else {}


def _varied(question: Question) -> str:
    return "margin" if question.margin else "n" if question.n else question.scenario.effect_setting


def _variant(
    engine: Engine, question: Question, own: float, found: Estimate, factor: float
) -> Rounds[tuple[float, Estimate] | None]:
    """None where the changed setting is impossible, or the target out of reach."""
    name = _varied(question)
    ratio = name == question.scenario.effect_setting and question.scenario.no_effect == 1
    value = float(f"{own**factor if ratio else own * factor:.3g}")
    value = round(own * factor**2) if name == "n" else value
    try:
        question = question.with_setting(name, value)
        simulations = Simulations(engine, question, Positions(question))
    except InputError:
        return None
    other = None if obstacle(question) else (yield from roughly(simulations, found, 1 / factor - 1))
    return other and (value, other)
