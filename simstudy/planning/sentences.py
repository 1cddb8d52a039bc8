"""An answer in words."""

from typing import TYPE_CHECKING

from simstudy.core.wording import counted, percent
from simstudy.planning.question import Question
from simstudy.scenarios.pilot.kind import TOO_SMALL

if TYPE_CHECKING:
    from simstudy.planning.answer import Answer, Estimate


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.3g}"


def place(question: Question, value: float) -> str:
    return f"{'n' if question.n is None else 'effect'} = {number(value)}"


def interval(found: "Estimate") -> str:
    return f"{number(found.low)} to {number(found.high)}"


def sentences(answer: "Answer") -> list[str]:
    """Whatever undermines the answer comes before it."""
    question, found = answer.question, answer.solved
    subject = f"{question.method.name} on {question.label}"
    if found is None:
        return [f"Not reached for {subject}: {why_not(answer)}", *cautions(answer)]
    verdict = f"needs {place(question, found.value)}"
    if question.n is not None:
        verdict = f"at n = {question.n:,} needs an effect of {number(found.value)}"
    return [
        *cautions(answer),
        f"{subject} {verdict} (95% interval {interval(found)}) {aim(question)}.",
        *_corrected(answer),
        *_size(answer),
        f"Simulated {counted(answer.replicates, 'replicate')} with seed {question.seed}.",
    ]


def aim(question: Question) -> str:
    target, signal = f"{100 * question.power:g}%", question.signal
    level = f"alpha = {question.alpha:g}"
    if question.tests > 1:
        level += f" after {question.correction}'s correction over {question.tests} signals"
    if question.margin is not None:
        return f"to rule out ±{question.margin:g} for {signal} {target} of the time, at {level}"
    link = "the link" if question.method.joint else signal
    if question.n is None and question.scenario.effect:
        link += f" (effect {question.scenario.effect:g})"
    return f"to detect {link} with {target} power, at {level}"


def why_not(answer: "Answer") -> str | None:
    question, best = answer.question, answer.best
    if answer.inflated and answer.found:
        return (
            f"the size is inflated. Power passes the target at "
            f"{place(question, answer.found.value)}, but there {_null_rate(answer)}. "
            "Use a method that holds its level."
        )
    if best is None or answer.failures.total() == answer.replicates:
        return answer.reason
    return (
        f"{answer.reason} The best power seen was {percent(best.value)}, at "
        f"{place(question, best.position)} ({counted(best.total, 'replicate')})."
    )


def cautions(answer: "Answer") -> list[str]:
    question, found, lines = answer.question, answer.solved, []
    if found and answer.size is None:
        why = "every null replicate failed" if answer.checked else "the link cannot be taken out"
        lines.append(f"The size is unchecked, because {why}.")
    elif found and answer.checked and answer.checked.high:
        lines.append(f"The size is a little high, which flatters the power: {_null_rate(answer)}.")
    if answer.failures:
        lines.append(
            f"{answer.failures.total():,} of the search's {answer.search_replicates:,} replicates "
            f"failed, and count as misses. Most often: {answer.failures.most_common(1)[0][0]}."
        )
    if found is None:
        return lines
    if found.smallest:
        lines.append("The target is passed already at the smallest value that can be simulated.")
    elif not found.precise and question.effort.asked:
        wanted = f"±{100 * question.effort.at(answer.n or 0).precision:.2g}%"
        lines.append(f"The budget ran out before the interval was within {wanted}.")
    if question.blind:
        lines.append("The link is in this method's blind spot, so its interval does not bound it.")
    if question.reading == "off_target":
        lines.append(f"{question.signal} is rejected here though it has no link of its own.")
    return lines + [note for note in question.scenario.notes if note.startswith(TOO_SMALL)]


def protocol(answer: "Answer") -> str | None:
    """A paragraph for a study protocol."""
    question, found = answer.question, answer.solved
    if found is None:
        return None
    spread = f"(95% Monte Carlo interval {interval(found)})"
    result = f"A sample of {number(found.value)} observations {spread} is needed"
    if question.n is not None:
        result = f"With {question.n:,} observations, an effect of {number(found.value)} {spread} "
        result += "is needed"
    opening = (
        f"The study was planned by simulation with simstudy ({answer.replicates:,} data sets, seed "
        f"{question.seed}), from the scenario {question.scenario.spec}, analysed with "
        f"{question.method.spec}. {result} {aim(question)}."
    )
    return " ".join([opening, *_size(answer), *cautions(answer)])


def _null_rate(answer: "Answer") -> str:
    assert answer.checked is not None
    size = answer.checked
    rate, low, high, level = (f"{100 * x:.3g}%" for x in (size.rate, *size.interval(), size.level))
    failed = f"; {size.replicates - size.known:,} failed" if size.known < size.replicates else ""
    return (
        f"the test rejects {rate} of data sets with no link (interval {low} to {high}{failed}), "
        f"against a nominal {level}"
    )


def _size(answer: "Answer") -> list[str]:
    if answer.size is None or answer.checked is None or answer.checked.high:
        return []
    return [f"At this n {_null_rate(answer)}."]


def _corrected(answer: "Answer") -> list[str]:
    question, corrected = answer.question, answer.corrected
    opening = f"After Bonferroni's correction over {question.family} signals"
    if corrected is None or isinstance(corrected, str):
        return [f"{opening} there is no answer: {corrected}"] if corrected else []
    return [f"{opening} it needs about {place(question, corrected.value)} ({interval(corrected)})."]
