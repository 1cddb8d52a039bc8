"""Why a question can have no answer, as far as that is known before anything is simulated."""

from simstudy import methods
from simstudy.core.method import Method, permutations_needed
from simstudy.core.scenario import Scenario
from simstudy.core.truth import JOINT_SIGNAL
from simstudy.planning.question import Question, signal_for
from simstudy.support.errors import InputError

_AMPLE_ROWS = 100_000
_ASPECTS = {
    "distribution": "distribution",
    "mean": "mean",
    "median": "median",
    "covariance": "covariance with the signal in each group",
    "average_covariance": "average covariance with the signal",
}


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
