"""One thing to solve for, and what can be said of it before anything is simulated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from simstudy import methods
from simstudy.core.method import Method, permutations_needed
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

_AMPLE_ROWS = 100_000
_OWN_SETTINGS = ("n", "margin")  # the others are the scenario's
_MARGIN_STEEPNESS = 1.45  # the slope of 2 * ndtr(t - 1.96) - 1 where that is 80%, over a z-test's
_ASPECTS = {
    "distribution": "distribution",
    "mean": "mean",
    "median": "median",
    "covariance": "covariance with the signal in each group",
    "average_covariance": "average covariance with the signal",
}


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
        return self.scenario.truth.joint.distribution is False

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


def lacks_output(question: Question) -> str:
    if question.margin is None:
        return f"{question.method.name} gives no p-value, so it never rejects. Use a test."
    return f"{question.method.name} gives no interval to compare with the margin. Use gcm."


def obstacle(question: Question) -> str | None:
    """Why no simulation could give an answer."""
    method, margin = question.method, question.margin
    if margin is not None:
        return _obstacle_to_ruling_out(question, margin)
    if question.unlinked:
        mend = "Give it an effect, or give a margin to plan for ruling one out."
        return f"the scenario has no link to detect. {mend}"
    if method.smallest_pvalue is None:
        return lacks_output(question)
    # Under Benjamini-Hochberg, linked signals help each other over the bar.
    helpers = max(1, len(question.scenario.truth.linked)) if question.adjust == "bh" else 1
    if method.smallest_pvalue * question.tests > question.alpha * helpers:
        return (
            f"the smallest p-value of {method.name}, {method.smallest_pvalue:.3g}, cannot pass the "
            f"correction over {question.tests} signals. Use at least "
            f"{permutations_needed(question.level)} permutations."
        )
    return None


def _obstacle_to_ruling_out(question: Question, margin: float) -> str | None:
    method = question.method
    if method.estimand is None:
        return lacks_output(question)
    if method.is_plugin and question.tests > 1:
        return "a plug-in's interval cannot be widened for a correction. Plan with no `adjust`."
    truth = question.scenario.truth.value(method.estimand, question.signal)
    if truth is not None and abs(truth) >= margin:
        return (
            f"the true {method.estimand} is {truth:.3g}, which is not inside ±{margin:g}. Plan on "
            "a scenario with a smaller effect, or none."
        )
    return None


def blind_spot(question: Question) -> str:
    """Names what the method misses, and a built-in method that sees it."""
    scenario, method, signal = question.scenario, question.method, question.signal
    if question.reading == "size" and scenario.truth.linked:
        return f"{signal} has no link to detect. Plan for {scenario.truth.linked[0]}."
    if question.reading == "size":
        why = f"it tests {signal} alone, and the link needs several signals together"
    else:
        others = " given the other signals" if method.null.scope == "given_others" else ""
        aspect = f"{_ASPECTS[method.null.aspect]}{others}"
        why = f"it tests the outcome's {aspect}, which this link does not change"
    built_in = (getattr(methods, kind)() for kind in methods.__all__ if kind != "plugin")
    seers = [other for other in built_in if _sees(other, scenario, signal)]
    mend = "No built-in method is known to see it."
    if seers:
        mend = f"Use {min(seers, key=lambda seer: seer.cost).name}, which sees it."
    return f"this link is a blind spot of {method.name} at any n: {why}. {mend}"


def _sees(method: Method, scenario: Scenario, signal: str) -> bool:
    try:
        method.refuse_unfit(scenario.layout, _AMPLE_ROWS, 0.05)
    except InputError:
        return False
    own = signal_for(scenario, method, None if signal == JOINT_SIGNAL else signal)
    decides = method.role in ("test", "approximate")
    return decides and scenario.truth.reading(method.null, own) == "power"
