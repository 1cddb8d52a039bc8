"""Several solutions side by side, and the n that covers all scenarios."""

from collections.abc import Iterable, Iterator, Sequence

from simstudy.core.wording import listed, number, percent
from simstudy.planning.sentences import cautions, interval, opening, why_not
from simstudy.planning.solution import Estimate, Solution


def table(solutions: Sequence[Solution]) -> list[list[str]]:
    """Its first row is the header."""
    rows = [_row(solution) for solution in solutions]
    header = list(dict.fromkeys(key for row in rows for key in row))
    header.sort(key=lambda key: key in ("power", "size"))
    header = [key for key in header if key != "Bonferroni" or any(row[key] for row in rows)]
    return [header, *([row.get(key, "") for key in header] for row in rows)]


def _row(solution: Solution) -> dict[str, str]:
    question, found, corrected = solution.question, solution.solved, solution.corrected
    count, name = solution.headcount if found else None, question.axis.setting
    row = {
        "scenario": question.label
        + (f", rule out ±{question.margin:g}" if question.margin else ""),
        "method": question.method.name,
        "n": number(question.n or 0),
        name: found.words()[0] if found else "always passed" if solution.passed else "not reached",
        "95% interval": interval(found) if found else "",
        "Bonferroni": f"≈ {number(corrected.value)}"
        if found and isinstance(corrected, Estimate)
        else "",
    }
    design = {"clusters": count and count.clusters, "cost": solution.cost}
    design |= {question.vary: solution.setting(question.vary)} if question.vary else {}
    row |= {key: number(value) for key, value in design.items() if value}
    power = "" if solution.power is None else percent(solution.power)
    return row | {
        "power": power,
        "size": percent(solution.size.value) if solution.size.count else "",
    }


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
    return _once_each(("", s, line) for s in solutions for line in cautions(s))


def reasons(solutions: Sequence[Solution]) -> list[str]:
    return _once_each((opening(s), s, why) for s in solutions if (why := why_not(s)))


def _once_each(lines: Iterable[tuple[str, Solution, str]]) -> list[str]:
    """Each distinct line, after its opening and the questions that it concerns."""
    concerned: dict[tuple[str, str], list[str]] = {}
    for start, solution, line in lines:
        concerned.setdefault((start, line), []).append(solution.question.title)
    return [f"{start}{listed(titles, 4)}: {line}" for (start, line), titles in concerned.items()]
