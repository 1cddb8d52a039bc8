"""What the simulations for one question came to."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from simstudy.core.rates import Rate, SizeWord, size_word
from simstudy.planning.question import Question


class Estimate(NamedTuple):
    """What was solved for, with its 95% interval. `at_bound`: no less power can be simulated."""

    value: float
    low: float
    high: float
    precise: bool
    at_bound: bool


@dataclass(frozen=True)
class Solution:
    """`found` is where the power reaches its target, even if an inflated size makes that no answer.

    `corrected` is roughly the same after Bonferroni's correction, or why there is no such place.
    `best` is the value with the most power, and its rate, where none is found. `size` is over those
    of the `null_replicates` that gave a result. `failures` counts the messages of the search's
    failed replicates, which all count as misses.
    """

    question: Question
    found: Estimate | None = None
    reason: str | None = None
    power: float | None = None
    best: tuple[float, Rate] | None = None
    size: Rate = field(default_factory=Rate)
    null_replicates: int = 0
    corrected: Estimate | str | None = None
    failures: Counter[str] = field(default_factory=Counter)
    search_replicates: int = 0
    replicates: int = 0

    @property
    def size_word(self) -> SizeWord:
        return size_word(self.size, self.question.level)

    @property
    def solved(self) -> Estimate | None:
        return None if self.size_word == "inflated" else self.found

    def setting(self, name: str) -> float | None:
        """As it was given or solved for."""
        if name == self.question.axis.setting:
            return self.solved.value if self.solved else None
        return self.question.setting(name)
