"""The setting that a plan solves for."""

from dataclasses import dataclass
from math import exp, inf, log

_FIRST_N = 100
_RANGE = 1e9  # either side of an effect's first guess
_LARGEST_LOG = 30.0
_MOST_WHOLE = 64  # times a whole setting's own value, since each unit may cost memory


@dataclass(frozen=True)
class Axis:
    """A search moves along positive positions, from `low` to `high`, and power rises with them.

    The setting is `origin + step * position`, or the exponential of that if it is a `ratio`. So the
    step is negative for one that costs power. The search begins at the first of `starts` that can
    be simulated. A z-test's probit is straight in `position ** exponent`. Power `may_level` off
    below 1. One that `encloses` the answer has been shown to. One that is not `surveyed` is just
    the setting, and promises none of this.
    """

    setting: str
    starts: tuple[float, ...]
    low: float
    high: float
    origin: float = 0
    step: float = 1
    whole: bool = False
    ratio: bool = False
    exponent: float = 1.0
    may_level: bool = False
    encloses: bool = False
    surveyed: bool = True

    @classmethod
    def of_rows(cls, most: int, together: int = 1, may_level: bool = False) -> "Axis":
        """Rows that are recruited so many `together`: a new cluster, or one for each cluster."""
        high = max(1, most // together)
        starts = tuple(min(-(-_FIRST_N // together) * 2**k, high) for k in range(18))
        return cls("n", starts, 1, high, 0, together, True, exponent=0.5, may_level=may_level)

    @classmethod
    def of_effect(cls, setting: str, guess: float, ratio: bool) -> "Axis":
        """Positions are multiples of a `guess` at the answer, so they have no unit."""
        starts = tuple(2.0**-k for k in range(30))
        high = _LARGEST_LOG / abs(guess) if ratio else _RANGE
        return cls(setting, starts, 1 / _RANGE, high, step=guess, ratio=ratio)

    @classmethod
    def unknown(cls, setting: str, value: float, whole: bool) -> "Axis":
        reach = _MOST_WHOLE * max(abs(value), 16) if whole else inf
        return cls(setting, (value,), -reach, reach, whole=whole, surveyed=False)

    def value(self, position: float) -> float:
        value = self.origin + self.step * position
        return exp(value) if self.ratio else value

    def position(self, value: float) -> float:
        return ((log(value) if self.ratio else value) - self.origin) / self.step

    def rounded(self, position: float) -> float:
        """The nearest position within the bounds that is worth telling from its neighbours."""
        position = min(max(position, self.low), self.high)
        return round(position) if self.whole else float(f"{position:.6g}")

    def span(self, position: float) -> float:
        """The distance of which a precision is a share: the setting's own size, or less."""
        size = 1 if self.ratio else self.value(position)
        return min(position, abs(size / self.step))
