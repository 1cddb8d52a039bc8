"""One thing to solve for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from simstudy.core.method import Method
from simstudy.core.rates import ADJUST_NAMES, Adjust
from simstudy.core.scenario import Scenario
from simstudy.core.truth import JOINT_SIGNAL, Reading
from simstudy.core.wording import number
from simstudy.planning.axis import Axis
from simstudy.planning.curve import Goal
from simstudy.planning.effort import SearchEffort
from simstudy.planning.headcount import Headcount, Prices
from simstudy.planning.settings import changed
from simstudy.study.labels import setting_text
from simstudy.support.errors import InputError, unknown

_OWN_SETTINGS = ("n", "margin")  # the others are the scenario's
_MARGIN_STEEPNESS = 1.45  # the slope of 2 * ndtr(t - 1.96) - 1 where that is 80%, over a z-test's


@dataclass(frozen=True)
class Question:
    """Where along `axis` is the `power` reached? With `margin`, that is to rule it out.

    `n` is None while it is what is solved for. `swept` holds the settings that tell this scenario
    from others of its name. The effect is uncertain if it has an `effect_sd`. With `vary`, that
    setting is to take the value that is cheapest at these `prices`.
    """

    scenario: Scenario
    method: Method
    signal: str
    power: float
    alpha: float
    adjust: Adjust
    margin: float | None
    n: int | None
    seed: int
    axis: Axis
    effort: SearchEffort
    swept: Mapping[str, Any]
    effect_sd: float | None = None
    prices: Prices | None = None
    vary: str | None = None

    def setting(self, name: str) -> float | None:
        """As it was given; None for the one that is solved for."""
        value = getattr(self, name) if name in _OWN_SETTINGS else self.scenario.settings.get(name)
        return value if name != self.axis.setting and isinstance(value, int | float) else None

    def with_setting(self, name: str, value: Any) -> "Question":
        if name in _OWN_SETTINGS:
            return replace(self, **{name: value})
        return replace(self, scenario=changed(self.scenario, name, value))

    def at(self, value: float) -> "Question":
        """With this value for what is solved for."""
        return self.with_setting(self.axis.setting, round(value) if self.axis.whole else value)

    def cost(self, n: int) -> float:
        return Headcount.of(self.scenario, n, self.signal).cost(self.prices or {})

    def effort_at(self, value: float) -> SearchEffort:
        return self.effort.at(self.n or value)

    def place(self, value: float) -> str:
        return f"{self.axis.setting} = {number(round(value) if self.axis.whole else value)}"

    @property
    def goal(self) -> Goal:
        steepness = _MARGIN_STEEPNESS if self.margin else 1.0
        return Goal(self.power, self.level, self.axis.exponent, steepness)

    @property
    def title(self) -> str:
        return f"{self.method.name} on {self.label}" + (f" at n = {self.n:,}" if self.n else "")

    @property
    def label(self) -> str:
        name = self.scenario.name
        return f"{name}({setting_text(self.swept)})" if self.swept else name

    @property
    def family(self) -> int:
        """How many tests the method makes of one data set."""
        return len(self.method.outputs(self.scenario.layout))

    @property
    def tests(self) -> int:
        """How many tests are corrected for."""
        return 1 if self.adjust == "none" else self.family

    @property
    def level(self) -> float:
        """The level of this signal's test when no other signal is rejected."""
        return self.alpha / self.tests

    @property
    def stepwise(self) -> bool:
        """Whether the decision on this signal depends on the other signals' p-values."""
        return self.adjust in ("holm", "bh") and self.tests > 1 and self.margin is None

    @property
    def correction(self) -> str:
        """Intervals have no stepwise correction, so they always take Bonferroni's."""
        return ADJUST_NAMES[self.adjust if self.stepwise else "bonferroni"]

    @property
    def reading(self) -> Reading:
        return self.scenario.truth.reading(self.method.null, self.signal)

    @property
    def unlinked(self) -> bool:
        return self.scenario.truth.is_null

    @property
    def blind(self) -> bool:
        """The scenario has a link, and the method's null is true all the same."""
        return self.reading in ("blind_spot", "size") and not self.unlinked


def signal_for(scenario: Scenario, method: Method, asked: str | None) -> str:
    """The first linked signal that the method tests, unless the user names another."""
    if asked is not None and asked not in (*scenario.layout.signal_names, JOINT_SIGNAL):
        raise unknown("signal", asked, scenario.layout.signal_names)
    if method.joint:
        return JOINT_SIGNAL
    tested, truths = method.outputs(scenario.layout), scenario.truth.signals
    if asked is not None and asked not in tested:
        raise InputError(f"Method {method.name!r} does not test {asked!r}. Name one that it does.")
    return asked or max(
        tested,
        key=lambda s: (truths[s].alone.distribution is True, truths[s].given_others.mean is True),
    )
