"""Several solutions side by side, and the n that covers all scenarios."""

from collections.abc import Iterable, Iterator, Sequence

from simstudy.core.wording import listed, number, percent
from simstudy.planning.sentences import cautions, interval, why_not
from simstudy.planning.solution import Estimate, Solution


def table(solutions: Sequence[Solution]) -> list[list[str]]:
    """Its first row is the header."""
    settings = dict.fromkeys(["n", solutions[0].question.axis.setting])
    header = ["scenario", "method", *settings, "95% interval", "Bonferroni", "power", "size"]
    return [header, *map(_row, solutions)]


def _row(solution: Solution) -> list[str]:
    question, found, corrected = solution.question, solution.solved, solution.corrected
    scenario = question.label + (f", rule out ±{question.margin:g}" if question.margin else "")
    shown = ["not reached", "", ""]
    if found:
        stricter = f"≈ {number(corrected.value)}" if isinstance(corrected, Estimate) else ""
        shown = [number(found.value), interval(found), stricter]
    given = [number(question.n)] if question.n else []
    power = "" if solution.power is None else percent(solution.power)
    size = percent(solution.size.value) if solution.size.count else ""
    return [scenario, question.method.name, *given, *shown, power, size]


def covering(solutions: Sequence[Solution]) -> dict[str, int | None]:
    return {
        method: int(max(map(_rows_needed, own))) if all(s.solved for s in own) else None
        for method, own in _by_method(solutions).items()
    }


def conclusions(solutions: Sequence[Solution]) -> Iterator[str]:
    enough, by_method = covering(solutions), _by_method(solutions)
    for method in sorted(enough, key=lambda method: enough[method] or float("inf")):
        if n := enough[method]:
            hardest = max(by_method[method], key=_rows_needed).question.label
            yield f"{method} covers all scenarios at n = {n:,}, set by {hardest}."
        else:
            missed = listed(s.question.label for s in by_method[method] if not s.solved)
            yield f"{method} has no n that covers all scenarios: it misses {missed}."


def _rows_needed(solution: Solution) -> float:
    return solution.setting("n") or 0


def _by_method(solutions: Sequence[Solution]) -> dict[str, list[Solution]]:
    """A null counts only where a margin is ruled out: a method may have no interval."""
    grouped: dict[str, list[Solution]] = {}
    for solution in solutions:
        question = solution.question
        if question.axis.setting == "n" and (solution.solved or not question.unlinked):
            grouped.setdefault(question.method.name, []).append(solution)
    return grouped


def notes(solutions: Sequence[Solution]) -> list[str]:
    told = {line for solution in solutions for line in cautions(solution)}
    own = dict.fromkeys(note for s in solutions for note in s.question.scenario.notes)
    return [note for note in own if note not in told]


def warnings(solutions: Sequence[Solution]) -> list[str]:
    return _once_each("", ((s, line) for s in solutions for line in cautions(s)))


def reasons(solutions: Sequence[Solution]) -> list[str]:
    return _once_each("Not reached for ", ((s, why) for s in solutions if (why := why_not(s))))


def _once_each(opening: str, lines: Iterable[tuple[Solution, str]]) -> list[str]:
    """Each distinct line, after the questions that it concerns."""
    concerned: dict[str, list[str]] = {}
    for solution, line in lines:
        concerned.setdefault(line, []).append(solution.question.title)
    return [f"{opening}{listed(titles, 4)}: {line}" for line, titles in concerned.items()]
