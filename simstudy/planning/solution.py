"""What the simulations for one question came to."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import NamedTuple

from simstudy.core.rates import Rate, SizeWord, size_word
from simstudy.core.wording import number, to_precision_of
from simstudy.planning.ceiling import Ceiling
from simstudy.planning.headcount import Headcount
from simstudy.planning.question import Question
from simstudy.scenarios.pilot.noise import PilotDoubt, doubt_about

ALL_FAILED = "every replicate failed."


class Estimate(NamedTuple):
    """What was solved for, with its 95% interval.

    `at_bound` says that no fewer rows can be tested. `position` is on the axis, and not rounded.
    """

    value: float
    low: float
    high: float
    precise: bool
    at_bound: bool
    position: float

    def words(self) -> list[str]:
        """The value and its interval's ends, with more digits if three do not tell those apart."""
        plain = [number(value) for value in self[:3]]
        if isinstance(self.value, int) or plain[0] not in plain[1:]:
            return plain
        return [to_precision_of(value, self.high - self.low) for value in self[:3]]


class Quote(NamedTuple):
    """What the target power costs at one value of a setting, with the 95% interval, and its n."""

    cost: float
    low: float
    high: float
    n: int


@dataclass(frozen=True)
class Solution:
    """`found` is where the power reaches its target, even if an inflated size makes that no answer.

    `corrected` is roughly the same after Bonferroni's correction, or why there is no such place.
    `best` is the value with the most power, and its rate, where none is found. `size` is over those
    of the `null_replicates` that gave a result. `failures` counts the messages of the search's
    failed replicates, which all count as misses. `quotes` are by the value of the varied setting.
    `passed` says that none is found because the power is above the target throughout.
    """

    question: Question
    found: Estimate | None = None
    reason: str | None = None
    power: float | None = None
    best: tuple[float, Rate] | None = None
    ceiling: Ceiling | None = None
    headcount: Headcount | None = None
    size: Rate = field(default_factory=Rate)
    null_replicates: int = 0
    corrected: Estimate | str | None = None
    failures: Counter[str] = field(default_factory=Counter)
    search_replicates: int = 0
    replicates: int = 0
    quotes: Mapping[float, Quote] = field(default_factory=dict)
    passed: bool = False

    @property
    def size_word(self) -> SizeWord:
        return size_word(self.size, self.question.level)

    @property
    def solved(self) -> Estimate | None:
        return None if self.size_word == "inflated" else self.found

    @property
    def cost(self) -> float | None:
        prices = self.question.prices
        return self.headcount.cost(prices) if prices and self.headcount and self.solved else None

    @cached_property
    def doubt(self) -> PilotDoubt | None:
        return doubt_about(self.question.scenario)

    @property
    def pilot_range(self) -> tuple[float, float] | None:
        """Where the pilot's size leaves the answer: n follows a variance, and an effect an SD."""
        axis, found = self.question.axis, self.solved
        if not (found and self.doubt) or axis.origin or axis.may_level:
            return None
        if axis.whole:
            low, high = (ceil(found.position * factor) for factor in self.doubt.factors)
            return axis.value(low), axis.value(high)
        low, high = sorted(found.value * factor**0.5 for factor in self.doubt.factors)
        return low, high

    def setting(self, name: str) -> float | None:
        """As it was given, solved for or chosen."""
        if name == self.question.axis.setting:
            return self.solved.value if self.solved else None
        return self.question.setting(name) if self.solved or name != self.question.vary else None
