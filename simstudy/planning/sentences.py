"""A solution in words."""

from collections.abc import Iterator

from simstudy.core.wording import counted, nominal, number, percent, rate_with_interval
from simstudy.planning.question import Question
from simstudy.planning.solution import Estimate, Solution
from simstudy.scenarios.pilot.reading import TOO_SMALL


def interval(found: Estimate) -> str:
    return f"{number(found.low)} to {number(found.high)}"


def sentences(solution: Solution) -> list[str]:
    """Whatever undermines the answer comes before it."""
    question, found, corrected = solution.question, solution.solved, solution.corrected
    if found is None:
        return [f"Not reached for {question.title}: {why_not(solution)}", *cautions(solution)]
    needs = f"needs {question.place(found.value)} (95% interval {interval(found)})"
    lines = [*cautions(solution), f"{question.title} {needs} {_aim(question)}."]
    after = f"After Bonferroni's correction over {question.family} signals"
    if isinstance(corrected, Estimate):
        place = question.place(corrected.value)
        lines.append(f"{after} it needs about {place} ({interval(corrected)}).")
    elif corrected:
        lines.append(f"{after} there is no answer: {corrected}")
    spent = f"Simulated {counted(solution.replicates, 'replicate')} with seed {question.seed}."
    return [*lines, *_sound_size(solution), spent]


def _aim(question: Question) -> str:
    target, signal = nominal(question.power), question.signal
    level = f"alpha = {question.alpha:g}"
    if question.tests > 1:
        level += f" after {question.correction}'s correction over {question.tests} signals"
    if question.margin is not None:
        return f"to rule out ±{question.margin:g} for {signal} {target} of the time, at {level}"
    link = "the link" if question.method.joint else signal
    if effect := question.setting("effect"):
        link += f" (effect {effect:g})"
    return f"to detect {link} with {target} power, at {level}"


def why_not(solution: Solution) -> str | None:
    place = solution.question.place
    if solution.found and not solution.solved:
        return (
            f"the size is inflated. Power passes the target at {place(solution.found.value)}, but "
            f"there {_null_rate(solution)}. Use a method that holds its level."
        )
    if solution.best is None or solution.failures.total() == solution.replicates:
        return solution.reason
    value, rate = solution.best
    return (
        f"{solution.reason} The best power seen was {percent(rate.value)}, at {place(value)} "
        f"({counted(rate.count, 'replicate')})."
    )


def cautions(solution: Solution) -> Iterator[str]:
    question, found, failures = solution.question, solution.solved, solution.failures
    if found and not solution.size.count:
        tried = solution.null_replicates
        why = "every null replicate failed" if tried else "the link cannot be taken out"
        yield f"The size is unchecked, because {why}."
    elif found and (word := solution.size_word):
        yield f"The size is {word}, which flatters the power: {_null_rate(solution)}."
    if failures:
        yield (
            f"{failures.total():,} of the search's {solution.search_replicates:,} replicates "
            f"failed, and count as misses. Most often: {failures.most_common(1)[0][0]}."
        )
    if found is None:
        return
    if found.at_bound:
        end = "smallest" if question.axis.direction > 0 else "largest"
        yield f"The target is passed already at the {end} value that can be simulated."
    elif not found.precise and question.effort.asked:
        wanted = question.effort_at(found.value).precision
        yield f"The budget ran out before the interval was within ±{100 * wanted:.2g}%."
    if question.blind:
        yield "The link is in this method's blind spot, so its interval does not bound it."
    if question.reading == "off_target":
        yield f"{question.signal} is rejected here though it has no link of its own."
    yield from (note for note in question.scenario.notes if note.startswith(TOO_SMALL))


def protocol(solution: Solution, found: Estimate) -> str:
    """A paragraph for a study protocol."""
    question = solution.question
    value, spread = number(found.value), f"(95% Monte Carlo interval {interval(found)})"
    needed = f"A sample of {value} observations {spread} is needed"
    if question.n:
        needed = f"With {question.n:,} observations, the {question.axis.setting} must be "
        needed += f"{value} {spread}"
    opening = (
        f"The study was planned by simulation with simstudy ({solution.replicates:,} data sets, "
        f"seed {question.seed}), from the scenario {question.scenario.spec}, analysed with "
        f"{question.method.spec}. {needed} {_aim(question)}."
    )
    return " ".join([opening, *_sound_size(solution), *cautions(solution)])


def _null_rate(solution: Solution) -> str:
    failed = solution.null_replicates - solution.size.count
    return (
        f"the test rejects {rate_with_interval(solution.size, 'null data set')}, against a nominal "
        f"{nominal(solution.question.level)}" + f"; another {failed:,} failed" * bool(failed)
    )


def _sound_size(solution: Solution) -> list[str]:
    sound = solution.size.count and not solution.size_word
    return [f"At this n {_null_rate(solution)}."] if sound else []
