"""The answer for one scenario and method."""

from collections import Counter
from dataclasses import dataclass, field
from math import copysign
from typing import Any, Literal, NamedTuple

from simstudy.planning.question import Question
from simstudy.planning.sentences import sentences, why_not
from simstudy.planning.size import Size


class Estimate(NamedTuple):
    """What was solved for, with its 95% interval. `smallest`: nothing smaller can be simulated."""

    value: float
    low: float
    high: float
    precise: bool
    smallest: bool


class Rate(NamedTuple):
    """How often the goal was met at one n or effect."""

    position: float
    hits: int
    total: int

    @property
    def value(self) -> float:
        return self.hits / self.total


@dataclass(frozen=True, repr=False)
class Answer:
    """Has the fields of `simstudy plan --json` as attributes, and prints as sentences.

    `found` is where the power reaches its target, even if an inflated size makes that no answer.
    `corrected` is roughly the same after Bonferroni's correction, or why there is no such place.
    `failures` counts the messages of the search's failed replicates, which all count as misses.
    """

    question: Question
    found: Estimate | None = None
    reason: str | None = None
    power: float | None = None
    best: Rate | None = None
    checked: Size | None = None
    corrected: Estimate | str | None = None
    failures: Counter[str] = field(default_factory=Counter)
    search_replicates: int = 0
    replicates: int = 0

    @property
    def scenario(self) -> str:
        return self.question.scenario.name

    @property
    def method(self) -> str:
        return self.question.method.name

    @property
    def inflated(self) -> bool:
        return self.checked is not None and self.checked.inflated

    @property
    def solved(self) -> Estimate | None:
        return None if self.inflated else self.found

    @property
    def status(self) -> Literal["reached", "not_reached"]:
        return "reached" if self.solved else "not_reached"

    @property
    def n(self) -> int | None:
        return self.question.n or (int(self.solved.value) if self.solved else None)

    @property
    def effect(self) -> float | None:
        if self.question.n is None:
            return self.question.scenario.effect
        return self._signed(self.solved.value) if self.solved else None

    @property
    def low(self) -> float | None:
        return min(map(self._signed, self.solved[1:3])) if self.solved else None

    @property
    def high(self) -> float | None:
        return max(map(self._signed, self.solved[1:3])) if self.solved else None

    @property
    def size(self) -> float | None:
        return self.checked.rate if self.checked and self.checked.known else None

    @property
    def failed(self) -> int:
        on_null = self.checked.replicates - self.checked.known if self.checked else 0
        return self.failures.total() + on_null

    def row(self) -> dict[str, Any]:
        question, corrected = self.question, self.corrected
        row = {name: getattr(self, name) for name in _FIELDS} | {
            "signal": question.signal,
            "solved_for": "n" if question.n is None else "effect",
            "target": question.power,
            "level": question.level,
            "adjust": question.adjust,
            "margin": question.margin,
            "corrected": (
                self._signed(corrected.value)
                if self.solved and isinstance(corrected, Estimate)
                else None
            ),
            "reason": why_not(self),
            "text": " ".join(sentences(self)),
        }
        return row | {key: value for key, value in question.swept.items() if key not in row}

    def __repr__(self) -> str:
        return self.row()["text"]

    def _signed(self, value: float) -> float:
        question = self.question
        return value if question.n is None else copysign(value, question.scenario.effect or 1)


_FIELDS = (
    *("scenario", "method", "status", "n", "effect", "low", "high", "power", "size"),
    *("replicates", "search_replicates", "failed"),
)
