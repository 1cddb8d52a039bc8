"""A solution in words."""

from collections.abc import Iterator

from simstudy.core.wording import counted, nominal, number, percent, rate_with_interval
from simstudy.planning.protocol import command, design, effect_words, margin_unit
from simstudy.planning.question import Question
from simstudy.planning.solution import ALL_FAILED, Estimate, Solution
from simstudy.scenarios.pilot.reading import TOO_SMALL

_FLAT = 1.1


def interval(found: Estimate) -> str:
    return " to ".join(found.words()[1:])


def sentences(solution: Solution) -> list[str]:
    """Whatever undermines the answer comes before it."""
    question, found, corrected = solution.question, solution.solved, solution.corrected
    if found is None:
        return [f"{opening(solution)}{question.title}: {why_not(solution)}", *cautions(solution)]
    needs = f"needs {question.axis.setting} = {found.words()[0]} (95% interval {interval(found)})"
    lines = [*cautions(solution), f"{question.title} {needs} {_aim(question, _link(question))}."]
    lines += [*_direction(question), *_design(solution), *_limits(solution)]
    after = f"After Bonferroni's correction over {question.family} signals"
    if isinstance(corrected, Estimate):
        place = question.place(corrected.value)
        lines.append(f"{after} it needs about {place} ({interval(corrected)}).")
    elif corrected:
        lines.append(f"{after} there is no answer: {corrected}")
    spent = f"Simulated {counted(solution.replicates, 'replicate')} with seed {question.seed}."
    return [*lines, *_sound_size(solution), spent]


def opening(solution: Solution) -> str:
    """Of the sentence that says why there is no answer."""
    return "No answer for " if solution.passed or solution.quotes else "Not reached for "


def _link(question: Question) -> str:
    link = "the link" if question.method.joint else question.signal
    name = question.scenario.effect_setting
    return link + (f" ({name} {effect:g})" if (effect := question.setting(name)) else "")


def _direction(question: Question) -> list[str]:
    axis = question.axis
    if axis.setting in ("n", question.scenario.effect_setting):
        return []
    return [f"Power {'rises' if axis.step > 0 else 'falls'} there as `{axis.setting}` rises."]


def _design(solution: Solution) -> list[str]:
    question, found, count = solution.question, solution.solved, solution.headcount
    lines = design(question.at(found.value), count) if found and count else []
    if name := question.vary:
        value, cost = solution.setting(name) or 0, solution.cost or 0
        alike = [value, *(v for v, quote in solution.quotes.items() if quote.cost < _FLAT * cost)]
        lines.append(f"It is the cheapest design, with {name} = {number(value)}.")
        if min(alike) < max(alike):
            ends = f"{number(min(alike))} to {number(max(alike))}"
            lines.append(f"Values from {ends} cost at most about {_FLAT - 1:.0%} more.")
    return lines


def _limits(solution: Solution) -> Iterator[str]:
    """What no further simulation would change."""
    if solution.ceiling:
        yield f"However many rows these clusters have, power stops at {solution.ceiling}."
    if (doubt := solution.doubt) is None:
        return
    size = counted(doubt.rows, "row") + f" in {doubt.clusters:,} clusters" * bool(doubt.clusters)
    if doubt.icc:
        icc, low, high = (f"{share:.2g}" for share in doubt.icc)
        yield f"The pilot's ICC is {icc} (95% interval {low} to {high})."
    moved = "the effect's variance could be {:.2g} to {:.2g} times as large".format(*doubt.factors)
    if ends := solution.pilot_range:
        name = solution.question.axis.setting
        moved = f"{name} could be anywhere from {number(ends[0])} to {number(ends[1])}"
    included = ", the ICC included" * bool(doubt.icc)
    yield f"Because the pilot has only {size}, {moved} (95% interval{included})."


def _aim(question: Question, link: str) -> str:
    target, signal = nominal(question.power), question.signal
    level = f"alpha = {question.alpha:g}"
    if question.tests > 1:
        level += f" after {question.correction}'s correction over {question.tests} signals"
    if question.margin is not None:
        return f"to rule out ±{question.margin:g} for {signal} {target} of the time, at {level}"
    if question.effect_sd:
        average = f"on average, if that effect is normal with SD {question.effect_sd:g}"
        return f"to detect {link} with {target} power {average}, at {level}"
    return f"to detect {link} with {target} power, at {level}"


def why_not(solution: Solution) -> str | None:
    place = solution.question.place
    if solution.found and not solution.solved:
        return (
            f"the size is inflated. Power passes the target at {place(solution.found.value)}, but "
            f"there {_null_rate(solution)}. Use a method that holds its level."
        )
    if solution.best is None or solution.reason == ALL_FAILED:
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
        yield "The target is passed already with the fewest rows that can be tested."
    elif not found.precise and question.effort.asked:
        wanted = question.effort_at(found.value).precision
        yield f"The budget ran out before the interval was within ±{100 * wanted:.2g}%."
    if question.blind:
        yield "The link is in this method's blind spot, so its interval does not bound it."
    if question.reading == "off_target":
        yield f"{question.signal} is rejected here though it has no link of its own."
    yield from (note for note in question.scenario.notes if note.startswith(TOO_SMALL))


def protocol(solution: Solution) -> str | None:
    """A paragraph for a study protocol, if there is an answer."""
    question, found, count = solution.question, solution.solved, solution.headcount
    if found is None or count is None:
        return None
    there, spread = question.at(found.value), f"(95% Monte Carlo interval {interval(found)})"
    axis, value, least = question.axis, found.words()[0], []
    if not question.n:
        needed = f"A sample of {value} observations {spread} is needed"
    elif axis.setting == question.scenario.effect_setting:
        needed = f"A sample of {question.n:,} observations is enough"
        least = [f"That is the smallest effect with this power {spread}."]
    else:
        side = "at least" if axis.step > 0 else "at most"
        needed = f"With {question.n:,} observations, {axis.setting} must be {side} {value} {spread}"
    lines = [
        f"The study was planned by simulation with simstudy ({solution.replicates:,} data sets, "
        f"seed {question.seed}), from the scenario {question.scenario.spec}.",
        f"{needed} {_aim(question, effect_words(there, count))}.",
        *least,
        *margin_unit(question, count),
        *_design(solution),
        *_sound_size(solution),
        *_limits(solution),
        *cautions(solution),
        f"The data will be analysed by {question.method.spec}, with the command: {command(there)}",
    ]
    return " ".join(lines)


def _null_rate(solution: Solution) -> str:
    failed = solution.null_replicates - solution.size.count
    return (
        f"the test rejects {rate_with_interval(solution.size, 'null data set')}, against a nominal "
        f"{nominal(solution.question.level)}" + f"; another {failed:,} failed" * bool(failed)
    )


def _sound_size(solution: Solution) -> list[str]:
    sound = solution.size.count and not solution.size_word
    return [f"At this n {_null_rate(solution)}."] if sound else []
