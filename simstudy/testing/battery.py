"""The data on which a test is tried when no scenario is named."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import sqrt

from simstudy import scenarios
from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.support.errors import InputError
from simstudy.testing.cases import Case
from simstudy.testing.options import Options

_USUAL_N = 150
_DEPENDENT_N = 400
_STRONG_RISK = 0.2  # per SD: a risk has no room for the effects that suit a number

# For so many signals and rows (0 for the usual ones): each scenario with its n, and whether a
# sound test may have no answer for it.
Samples = list[tuple[Scenario, int, bool]]


def battery(
    data: Callable[[int, int], Samples],
    methods: Sequence[Method],
    sizes: Sequence[int] | None,
    options: Options,
) -> tuple[list[Case], list[str]]:
    """The cases that each method does not refuse outright, and a note for each that it does."""
    cases, notes = [], []
    for method in (replace(method, signals=None) for method in methods):
        signals = 1 if method.null.scope == "each" else 3
        for usual, n, optional in (one for size in sizes or [0] for one in data(signals, size)):
            usual.refuse_unfit(n)
            try:
                scenario = suited(usual, method)
                scenario.refuse_unfit(n)
                method.refuse_unfit(scenario.layout, n, options.alpha)
            except InputError as refusal:
                notes.append(f"Not checked on {usual.name}. {refusal}")
            else:
                cases.append(Case(scenario, n, method, options, scenario.name, optional))
    return cases, notes


def suited(scenario: Scenario, method: Method) -> Scenario:
    """With the type of data that the method needs, unless it has clusters of its own."""
    if not method.suited_by or (scenario.layout.cluster and "cluster_size" in method.suited_by):
        return scenario
    settings = dict(method.suited_by)
    strongest = _STRONG_RISK * (2 if settings.get("signal_shape") == "binary" else 1)
    if settings.get("outcome") == "binary" and scenario.settings.get("effect", 0) > strongest:
        settings["effect"] = strongest
    return scenario.with_settings(**settings)


def confounded_nulls(signals: int, n: int) -> Samples:
    """Unless n is given, it is such that a sound asymptotic test is within the tolerance."""
    null = partial(scenarios.null, signals=signals)
    required = (
        null(name="unequal groups", shares=(0.75, 0.15, 0.1)),
        null(name="heavy tails", noise="heavy", signal_shape="heavy"),
        null(name="skew", noise="skewed", signal_shape="skewed"),
        scenarios.unequal_spreads(name="unequal spreads", effect=0, signals=signals),
        scenarios.tied_signals(name="ties", outcome="count", effect=0, signals=signals),
    )
    return [
        *((scenario, n or _USUAL_N, False) for scenario in required),
        (null(name="small n"), n or 30, True),
        (null(name="groups of two rows", groups=max(1, (n or 40) // 2)), n or 40, True),
        (scenarios.numeric_z(name="continuous Z"), n or 80, True),
    ]


def nulls_in_clusters(signals: int, n: int) -> Samples:
    null = partial(scenarios.null, signals=signals, cluster_size=10, icc=0.2, signal_icc=0.5)
    arms = partial(null, icc=0.1, signal_icc=1, signal_shape="binary", cluster_size=20)
    return [
        (null(name="clusters"), n or _DEPENDENT_N, False),
        (null(name="repeated measures", cluster_size=4, icc=0.6), n or _DEPENDENT_N, False),
        (null(name="uneven clusters", cluster_cv=1, outcome="binary"), n or _DEPENDENT_N, False),
        (arms(name="a cluster trial"), n or _DEPENDENT_N, False),
        (arms(name="few clusters", cluster_size=None, clusters=8), n or 160, True),
    ]


def nulls_in_time(signals: int, n: int) -> Samples:
    null, n = partial(scenarios.null, signals=signals), n or _DEPENDENT_N
    return [
        (null(name="autocorrelation", autocorrelation=0.5), n, False),
        (null(name="strong autocorrelation", autocorrelation=0.9), n, False),
        (null(name="drift", drift=0.36), n, False),
        (null(name="gaps in time", autocorrelation=0.8, dropout=0.2), n, True),
    ]


def dependent_nulls(signals: int, n: int) -> Samples:
    panel = scenarios.null(
        name="a panel", signals=signals, cluster_size=10, icc=0.3, autocorrelation=0.6
    )
    both = (panel, n or _DEPENDENT_N, True)
    return [*nulls_in_clusters(signals, n), *nulls_in_time(signals, n), both]


NULLS = {
    "independent": confounded_nulls,
    "clusters": nulls_in_clusters,
    "time": nulls_in_time,
    "dependent": dependent_nulls,
}


def faint_links(signals: int, n: int) -> Samples:
    """So faint that p-values have room to move either way."""
    n = n or _USUAL_N
    groups = scenarios.linear(effect=round(0.9 / sqrt(n), 3), signals=signals, name="groups")
    continuous = scenarios.numeric_z(effect=round(1.5 / sqrt(n), 3), name="continuous Z")
    return [(groups, n, False), (continuous, n, True)]


def strong_link(signals: int, n: int) -> Samples:
    link = scenarios.linear(effect=0.5, signals=signals, name="a strong link")
    return [(link, n or _USUAL_N, False)]
