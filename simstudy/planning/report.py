"""The report of a plan. Its extra simulations leave the answers as they were."""

from dataclasses import replace

import numpy as np

from simstudy.core.rates import wilson
from simstudy.core.wording import listed
from simstudy.engine import Engine
from simstudy.engine.driving import Rounds, drive, together
from simstudy.planning.answer import Answer, Estimate
from simstudy.planning.plans import Plan
from simstudy.planning.question import Question, obstacle
from simstudy.planning.sentences import interval, number, protocol, sentences
from simstudy.planning.solve import estimate, run_search
from simstudy.planning.trials import Axis, Trials
from simstudy.report.document import Document
from simstudy.report.pilot import add_pilot_comparison
from simstudy.report.plan_figures import Band, Panel, plan_figure
from simstudy.report.style import plot_style
from simstudy.support.errors import InputError
from simstudy.support.outputs import OutputFolder

_CURVE = (-0.7, -0.5, -0.3, -0.15, 0, 0.15, 0.35)  # as `Goal.moved` takes them
_FACTORS = (2 / 3, 0.8, 1.25, 1.5)

Variants = dict[float, Estimate]  # by the value of what was varied


def write_report(plan: Plan, engine: Engine, folder: OutputFolder, title: str | None) -> None:
    shown = [answer for answer in plan if answer.found or answer.best]
    jobs = [together([_curve(engine, a), _sensitivity(engine, a)]) for a in shown]
    first = plan[0].question
    kind = "Sample size" if first.n is None else "Detectable effect"
    subtitle = f"Target {100 * first.power:g}%, alpha {first.alpha:g}, seed {first.seed}"
    labels = listed(dict.fromkeys(answer.question.label for answer in plan), 3)
    document = Document(f"{kind}: {title or labels}", subtitle)
    _add_summary(document, plan)
    with plot_style():
        figures = drive(engine, together(jobs, engine, "figures"))
        for answer, (curve, variants) in zip(shown, figures, strict=True):
            _add_answer(document, answer, curve, variants)
        for scenario in {id(a.question.scenario): a.question.scenario for a in plan}.values():
            add_pilot_comparison(document, scenario, first.seed)
    if notes := plan.notes():
        document.heading("Notes")
        document.bullets(notes)
    document.write(folder, {"plan.csv": plan.table()})


def _add_summary(document: Document, plan: Plan) -> None:
    if len(plan) == 1:
        document.paragraph(" ".join(sentences(plan[0])), "lead" if plan[0].solved else "warning")
        return
    for line in plan.warnings():
        document.paragraph(line, "warning")
    if conclusions := plan.conclusions():
        document.paragraph(" ".join(conclusions), "lead")
    caption = "Where the target is not reached, the power is the best that was seen."
    document.table(plan.header, plan.cells(), caption, text_columns=2)
    document.bullets(plan.reasons())


def _add_answer(document: Document, answer: Answer, curve: Band, variants: Variants) -> None:
    question, found = answer.question, answer.solved
    solved, varied = "n" if question.n is None else "effect", _varied(question)[0]
    at = f" at n = {question.n:,}" if question.n else ""
    document.heading(f"{answer.method} on {question.label}{at}")
    rate = "Power" if question.margin is None else "Ruled out"
    panels = [Panel(curve, solved, rate, question.power, found[:3] if found else None)]
    caption = "The simulated rate with its pointwise 95% band; the dashed line is the target."
    if answer.inflated:
        caption += " The size is inflated, so this is not power."
    if len(variants) > 1:
        band = Band(list(variants), *zip(*(entry[:3] for entry in variants.values()), strict=True))
        panels.append(Panel(band, varied, f"{solved} needed"))
        caption += f" On the right, how the {solved} that is needed changes with the {varied}."
    document.figure("plan", plan_figure(panels), caption)
    if len(variants) > 1:
        rows = [[number(x), number(e.value), interval(e)] for x, e in variants.items()]
        document.table([varied, f"{solved} needed", "95% interval"], rows, text_columns=0)
    if paragraph := protocol(answer):
        document.heading("For the study protocol", 3)
        document.paragraph(paragraph, "quote")


def _curve(engine: Engine, answer: Answer) -> Rounds[Band]:
    question = answer.question
    trials = Trials(engine, question, Axis(question))
    centre = answer.found.value if answer.found else answer.best.position if answer.best else 0
    changes = _CURVE if answer.found else [change for change in _CURVE if change <= 0]
    positions = sorted({trials.axis.nearest(trials.goal.moved(centre, c)) for c in changes})
    effort = question.effort.at(question.n or centre)
    count = effort.checks if answer.found else effort.glimpse
    yield from trials.run(dict.fromkeys(positions, count))
    hits = np.array([trials.hits(at) for at in positions])
    return Band(positions, hits / count, *wilson(hits, count))


def _varied(question: Question) -> tuple[str, float | None]:
    if question.margin is not None:
        return "margin", question.margin
    return ("n", question.n) if question.n else ("effect", question.scenario.effect)


def _sensitivity(engine: Engine, answer: Answer) -> Rounds[Variants]:
    own, found = _varied(answer.question)[1], answer.solved
    if not own or found is None:
        return {}
    others = yield from together([_variant(engine, answer.question, found, f) for f in _FACTORS])
    return dict(sorted([(own, found), *filter(None, others)]))


def _variant(
    engine: Engine, question: Question, found: Estimate, factor: float
) -> Rounds[tuple[float, Estimate] | None]:
    """None where the changed setting is impossible, or the target out of reach."""
    name, own = _varied(question)
    assert own is not None
    value = round(own * factor**2) if name == "n" else float(f"{own * factor:.3g}")
    try:
        if name == "effect":
            question = replace(question, scenario=question.scenario.with_settings(effect=value))
        else:
            question = replace(question, **{name: value})  # type: ignore[arg-type]
        trials = Trials(engine, question, Axis(question))
    except InputError:
        return None
    if obstacle(question):
        return None
    start = trials.goal.moved(found.value, 1 / factor - 1)
    other = estimate((yield from run_search(trials, question.effort.rough, start)))
    return other and (value, other)
