"""The answers for every scenario and method, and the n that covers all scenarios."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from simstudy.core.wording import listed, percent
from simstudy.planning.answer import Answer
from simstudy.planning.sentences import cautions, interval, number, why_not

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Plan:
    """A sequence of answers. With only one, its fields can be read here: `plan.n`."""

    answers: tuple[Answer, ...]

    def __iter__(self) -> Iterator[Answer]:
        return iter(self.answers)

    def __len__(self) -> int:
        return len(self.answers)

    def __getitem__(self, index: int) -> Answer:
        return self.answers[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "answers":
            raise AttributeError(name)
        if len(self) > 1:
            raise AttributeError(f"This plan has {len(self)} answers. Use plan[0].{name}.")
        return getattr(self.answers[0], name)

    def __repr__(self) -> str:
        notes = [f"Note: {note}" for note in self.notes()]
        if len(self) == 1:
            return "\n".join([repr(self.answers[0]), *notes])
        table = [self.header, *self.cells()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        after = *self.conclusions(), *self.reasons(), *notes
        return "\n".join([*self.warnings(), *lines, "", *after])

    @property
    def covering(self) -> dict[str, int | None]:
        """For each method, the n that is enough for every scenario; None if one is not reached."""
        return {
            method: max(a.n or 0 for a in own) if all(a.solved for a in own) else None
            for method, own in self._by_method().items()
        }

    def rows(self) -> list[dict[str, Any]]:
        """As `simstudy plan --json` prints them."""
        covering = self.covering
        return [answer.row() | {"covering_n": covering.get(answer.method)} for answer in self]

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows())

    @property
    def header(self) -> list[str]:
        solved = ["n"] if self.answers[0].question.n is None else ["n", "effect"]
        return ["scenario", "method", *solved, "95% interval", "Bonferroni", "power", "size"]

    def cells(self) -> list[list[str]]:
        return [_cells(answer) for answer in self]

    def conclusions(self) -> list[str]:
        lines, covering = [], self.covering
        for method, own in sorted(
            self._by_method().items(), key=lambda item: covering[item[0]] or float("inf")
        ):
            if found := covering[method] and max(own, key=lambda answer: answer.n or 0):
                hardest = found.question.label
                lines.append(f"{method} covers all scenarios at n = {found.n:,}, set by {hardest}.")
            else:
                missed = listed(answer.question.label for answer in own if not answer.solved)
                lines.append(f"{method} has no n that covers all scenarios: it misses {missed}.")
        return lines

    def notes(self) -> list[str]:
        """What the scenarios say that no answer does, such as how a pilot was read."""
        told = {line for answer in self for line in cautions(answer)}
        notes = dict.fromkeys(note for answer in self for note in answer.question.scenario.notes)
        return [note for note in notes if note not in told]

    def warnings(self) -> list[str]:
        told = _once_each((answer, line) for answer in self for line in cautions(answer))
        return [f"{names}: {line}" for names, line in told]

    def reasons(self) -> list[str]:
        told = _once_each((answer, why) for answer in self if (why := why_not(answer)))
        return [f"Not reached for {names}: {why}" for names, why in told]

    def _by_method(self) -> dict[str, list[Answer]]:
        """A null counts only where a margin is ruled out: a method may have no interval."""
        grouped: dict[str, list[Answer]] = {}
        for answer in self:
            question = answer.question
            if question.n is None and (answer.solved or not question.unlinked):
                grouped.setdefault(answer.method, []).append(answer)
        return grouped


def _once_each(lines: Iterable[tuple[Answer, str]]) -> list[tuple[str, str]]:
    """Each distinct line, after the names of the answers that it concerns."""
    concerned: dict[str, list[str]] = {}
    for answer, line in lines:
        concerned.setdefault(line, []).append(_name(answer))
    return [(listed(names, 4), line) for line, names in concerned.items()]


def _name(answer: Answer) -> str:
    at = f" at n = {answer.n:,}" if answer.question.n else ""
    return f"{answer.method} on {answer.question.label}{at}"


def _cells(answer: Answer) -> list[str]:
    question, found, corrected = answer.question, answer.solved, answer.corrected
    scenario = question.label + (f", rule out ±{question.margin:g}" if question.margin else "")
    shown = ["not reached", "", ""]
    if found:
        stricter = f"≈ {number(corrected.value)}" if isinstance(corrected, tuple) else ""
        shown = [number(found.value), interval(found), stricter]
    rates = ("" if rate is None else percent(rate) for rate in (answer.power, answer.size))
    return [scenario, answer.method, *([f"{question.n:,}"] if question.n else []), *shown, *rates]
