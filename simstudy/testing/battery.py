"""The confounded nulls on which a test is tried when no scenario is named."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from simstudy import scenarios
from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.support.errors import InputError
from simstudy.testing.cases import Case
from simstudy.testing.options import Options


def battery(
    methods: Sequence[Method], sizes: Sequence[int] | None, options: Options
) -> tuple[list[Case], list[str]]:
    """The cases that each method does not refuse outright, and a note for each that it does."""
    cases, notes = [], []
    for method in (replace(method, signals=None) for method in methods):
        nulls = (null for n in sizes or [0] for null in _nulls(signals_for(method), n))
        for scenario, n, optional in nulls:
            scenario.refuse_unfit(n)
            try:
                method.refuse_unfit(scenario.layout, n, options.alpha)
            except InputError as refusal:
                notes.append(f"Not checked on {scenario.name}. {refusal}")
            else:
                cases.append(Case.of(scenario, n, method, options, optional=optional))
    return cases, notes


def signals_for(method: Method) -> int:
    """More than one only where the method looks at them together."""
    return 1 if method.null.scope == "each" else 3


def _nulls(signals: int, n: int) -> list[tuple[Scenario, int, bool]]:
    """Each with its n, and whether a sound test may have no answer for it.

    Unless n is given, it is such that a sound asymptotic test is within the tolerance.
    """
    null = partial(scenarios.null, signals=signals)
    required = (
        null(name="unequal groups", shares=(0.75, 0.15, 0.1)),
        null(name="heavy tails", noise="heavy", signal_shape="heavy"),
        null(name="skew", noise="skewed", signal_shape="skewed"),
        scenarios.unequal_spreads(name="unequal spreads", effect=0, signals=signals),
        scenarios.tied_signals(name="ties", outcome="count", effect=0, signals=signals),
    )
    return [
        *((scenario, n or 150, False) for scenario in required),
        (null(name="small n"), n or 30, True),
        (null(name="groups of two rows", groups=max(1, (n or 40) // 2)), n or 40, True),
        (scenarios.numeric_z(name="continuous Z"), n or 80, True),
    ]
