"""The setting that a plan solves for."""

from dataclasses import dataclass
from math import copysign
from typing import Literal

_FIRST_N = 100
_RANGE = 1e6  # either side of a setting's own value


@dataclass(frozen=True)
class Axis:
    """A search moves along positive positions, from `low` to `high`, and power rises with them.

    The setting is `sign * position ** direction`, so the direction is -1 for one that costs power.
    The search begins at the first of `starts` that can be simulated. A z-test's probit is straight
    in `position ** exponent`.
    """

    setting: str
    starts: tuple[float, ...]
    low: float
    high: float
    direction: Literal[1, -1] = 1
    sign: float = 1
    whole: bool = False
    exponent: float = 1.0

    @classmethod
    def of_rows(cls, most: int) -> "Axis":
        starts = tuple(min(_FIRST_N * 2**k, most) for k in range(18))
        return cls("n", starts, 1, most, whole=True, exponent=0.5)

    @classmethod
    def around(cls, setting: str, value: float, direction: Literal[1, -1] = 1) -> "Axis":
        """For a setting of the scenario, which keeps the sign of its own `value`."""
        start = abs(value) ** direction
        return cls(setting, (start,), start / _RANGE, start * _RANGE, direction, copysign(1, value))

    def value(self, position: float) -> float:
        return self.sign * position**self.direction

    def position(self, value: float) -> float:
        return abs(value) ** self.direction

    def rounded(self, position: float) -> float:
        """The nearest position within the bounds that is worth telling from its neighbours."""
        position = min(max(position, self.low), self.high)
        return round(position) if self.whole else float(f"{position:.5g}")
