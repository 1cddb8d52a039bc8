"""The data on which a test is tried when no scenario is named."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import sqrt
from typing import NamedTuple

from simstudy import scenarios
from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.support.errors import InputError
from simstudy.testing.cases import Case, Unchecked, unchecked_notes
from simstudy.testing.options import DataKind, Options

_USUAL_N = 150
_DEPENDENT_N = 400
_STRONG_RISK = 0.2  # per SD: a risk has no room for the effects that suit a number
_YES_OR_NO = {"outcome": "binary", "signal_shape": "binary"}


class Exercise(NamedTuple):
    """A scenario at its usual n. A sound test may have no answer for an `optional` one."""

    scenario: Scenario
    n: int
    optional: bool = False


# For so many signals, rows (0 for the usual ones) and a type of data.
Exercises = Callable[[int, int, DataKind], list[Exercise]]


def battery(
    exercises: Exercises, methods: Sequence[Method], sizes: Sequence[int] | None, options: Options
) -> tuple[list[Case], list[str]]:
    """The cases that each method does not refuse outright, and notes on those that it does."""
    cases, refused = [], []
    for method in (replace(method, signals=None) for method in methods):
        signals = 1 if method.null.scope == "each" else 3
        for size in sizes or [0]:
            offered = exercises(signals, size, options.data)
            chosen = [one for one in offered if options.data in data_kinds(one.scenario)]
            for position, (usual, usual_n, optional) in enumerate(chosen):
                usual.refuse_unfit(n := size or usual_n)
                try:
                    scenario = suited(usual, method)
                    scenario.refuse_unfit(n)
                    method.refuse_unfit(scenario.layout, n, options.alpha)
                except InputError as refusal:
                    refused.append(Unchecked(method.name, usual.name, str(refusal)))
                else:
                    # No test may decline the plainest data of its own type.
                    optional &= position > 0
                    cases.append(Case(scenario, n, method, options, scenario.name, optional))
    return cases, unchecked_notes(refused)


def data_kinds(scenario: Scenario) -> set[DataKind]:
    """The values of `data` that take in this scenario."""
    layout, two_valued = scenario.layout, scenario.settings["signal_shape"] == "binary"
    measured = scenario.outcome_type == "continuous" and not two_valued
    counted = scenario.outcome_type in ("binary", "ordinal") and two_valued
    fitting: dict[DataKind, bool] = {
        "all": True,
        "continuous": measured and not layout.categorical_z,
        "discrete": counted and not layout.continuous_z,
        "groups": not layout.continuous_z,
    }
    return {kind for kind, fits in fitting.items() if fits}


def suited(scenario: Scenario, method: Method) -> Scenario:
    """With the type of data that the method needs, unless it has clusters of its own."""
    if not method.suited_by or (scenario.layout.cluster and "cluster_size" in method.suited_by):
        return scenario
    settings = dict(method.suited_by)
    strongest = _STRONG_RISK * (2 if settings.get("signal_shape") == "binary" else 1)
    if settings.get("outcome") == "binary" and scenario.settings.get("effect", 0) > strongest:
        settings["effect"] = strongest
    return scenario.with_settings(**settings)


def confounded_nulls(signals: int, n: int, data: DataKind) -> list[Exercise]:
    """The plainest come first. Each usual n keeps a sound asymptotic test within the tolerance."""
    null = plain("groups", signals)
    flags = partial(null, **_YES_OR_NO, confounding=0.5)
    rare = flags(name="rare events", groups=2, means=(0.04, 0.06), treated=0.25, confounding=0.1)
    factors = flags(name="several factors", groups=1, means=(0.5,), factors=(2, 2, 2))
    spreads = scenarios.unequal_spreads(name="unequal spreads", effect=0, signals=signals)
    ties = scenarios.tied_signals(name="ties", outcome="count", effect=0, signals=signals)
    one_z, skewed = plain("continuous", 1), {"noise": "skewed", "signal_shape": "skewed"}
    return [
        Exercise(null(name="unequal groups", shares=(0.75, 0.15, 0.1)), _USUAL_N),
        Exercise(one_z(name="continuous Z"), 80, True),
        Exercise(flags(name="yes or no"), 200, True),
        Exercise(flags(name="ratings", outcome="ordinal"), 300, True),
        Exercise(scenarios.normal_confounders(name="several Z", dimension=3), 120, True),
        Exercise(factors, 500, True),
        Exercise(one_z(name="groups and a continuous Z", groups=3), _USUAL_N, True),
        Exercise(one_z(name="curved confounding", covariate_shape="smooth"), _USUAL_N, True),
        Exercise(null(name="heavy tails", noise="heavy", signal_shape="heavy"), _USUAL_N),
        Exercise(null(name="skew", **skewed), _USUAL_N),
        Exercise(one_z(name="skew with a continuous Z", **skewed), _USUAL_N, True),
        Exercise(ties, _USUAL_N),
        Exercise(spreads, _USUAL_N),
        Exercise(one_z(name="spreads that follow Z", covariate_shape="spread"), _USUAL_N, True),
        Exercise(rare, 200, True),
        Exercise(null(name="small n"), 30, True),
        Exercise(null(name="groups of two rows", groups=max(1, (n or 40) // 2)), 40, True),
    ]


def plain(data: DataKind, signals: int, effect: float = 0) -> Callable[..., Scenario]:
    """Makes the plainest scenario of a type, with a straight link or none."""
    if data == "continuous":
        return partial(scenarios.numeric_z, signals=signals, effect=effect)
    settings = _YES_OR_NO if data == "discrete" else {}
    kind = partial(scenarios.linear, effect=effect) if effect else scenarios.null
    return partial(kind, signals=signals, **settings)


def nulls_in_clusters(signals: int, n: int, data: DataKind) -> list[Exercise]:
    null = partial(plain(data, signals), cluster_size=10, icc=0.2, signal_icc=0.5)
    arms = partial(null, icc=0.1, signal_icc=1, cluster_size=20)
    uneven = partial(null, cluster_cv=1)
    if data != "continuous":
        arms, uneven = partial(arms, signal_shape="binary"), partial(uneven, outcome="binary")
    return [
        Exercise(null(name="clusters"), _DEPENDENT_N),
        Exercise(null(name="repeated measures", cluster_size=4, icc=0.6), _DEPENDENT_N),
        Exercise(uneven(name="uneven clusters"), _DEPENDENT_N),
        Exercise(arms(name="a cluster trial"), _DEPENDENT_N),
        Exercise(arms(name="few clusters", cluster_size=None, clusters=8), 160, True),
    ]


def nulls_in_time(signals: int, n: int, data: DataKind) -> list[Exercise]:
    null = plain(data, signals)
    return [
        Exercise(null(name="autocorrelation", autocorrelation=0.5), _DEPENDENT_N),
        Exercise(null(name="strong autocorrelation", autocorrelation=0.9), _DEPENDENT_N),
        Exercise(null(name="drift", drift=0.36), _DEPENDENT_N),
        Exercise(null(name="gaps in time", autocorrelation=0.8, dropout=0.2), _DEPENDENT_N, True),
    ]


def dependent_nulls(signals: int, n: int, data: DataKind) -> list[Exercise]:
    panel = plain(data, signals)(name="a panel", cluster_size=10, icc=0.3, autocorrelation=0.6)
    apart = [*nulls_in_clusters(signals, n, data), *nulls_in_time(signals, n, data)]
    return [*apart, Exercise(panel, _DEPENDENT_N, True)]


NULLS = {
    "independent": confounded_nulls,
    "clusters": nulls_in_clusters,
    "time": nulls_in_time,
    "dependent": dependent_nulls,
}


def faint_links(signals: int, n: int, data: DataKind) -> list[Exercise]:
    """So faint that p-values have room to move either way."""
    root = sqrt(n or _USUAL_N)
    groups = plain("groups" if data == "continuous" else data, signals, round(0.9 / root, 3))
    continuous = scenarios.numeric_z(effect=round(1.5 / root, 3), name="continuous Z")
    return [Exercise(groups(name="groups"), _USUAL_N), Exercise(continuous, _USUAL_N, True)]


def strong_link(signals: int, n: int, data: DataKind) -> list[Exercise]:
    effect = {"continuous": 1.5, "discrete": 2 * _STRONG_RISK}.get(data, 0.5)
    link = plain(data, signals, effect)(name="a strong link")
    return [Exercise(link, _DEPENDENT_N if data == "discrete" else _USUAL_N)]
