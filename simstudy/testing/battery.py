"""The confounded nulls on which a test is tried when no scenario is named."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from simstudy import scenarios
from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.support.errors import InputError
from simstudy.testing.cases import Case
from simstudy.testing.options import Options

_PAIRS = "groups of two rows"
_CONTINUOUS = "continuous Z"
_SMALL = "small n"
_OPTIONAL = (_PAIRS, _CONTINUOUS, _SMALL)  # a sound test may have no answer for these

# Name, kind, n and settings. Sizes are such that a sound asymptotic test is within the tolerance.
_NULLS: tuple[tuple[str, Any, int, dict[str, Any]], ...] = (
    ("unequal groups", scenarios.null, 150, {"shares": (0.75, 0.15, 0.1)}),
    ("heavy tails", scenarios.null, 150, {"noise": "heavy", "signal_shape": "heavy"}),
    ("skew", scenarios.null, 150, {"noise": "skewed", "signal_shape": "skewed"}),
    ("unequal spreads", scenarios.unequal_spreads, 150, {"effect": 0}),
    ("ties", scenarios.tied_signals, 150, {"effect": 0, "outcome": "count"}),
    (_SMALL, scenarios.null, 30, {}),
    (_PAIRS, scenarios.null, 40, {}),
    (_CONTINUOUS, scenarios.numeric_z, 80, {}),
)


def battery(
    methods: Sequence[Method], sizes: Sequence[int] | None, options: Options
) -> tuple[list[Case], list[str]]:
    """The cases that each method does not refuse outright, and a note for each that it does."""
    cases, notes = [], []
    for method in (replace(method, signals=None) for method in methods):
        for scenario, n in _nulls(signals_for(method), sizes):
            scenario.refuse_unfit(n)
            optional = scenario.name in _OPTIONAL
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


def _nulls(signals: int, sizes: Sequence[int] | None) -> Iterator[tuple[Scenario, int]]:
    for name, kind, usual_size, settings in _NULLS:
        for n in sizes or [usual_size]:
            shape = {} if name == _CONTINUOUS else {"signals": signals}
            shape |= {"groups": max(1, n // 2)} if name == _PAIRS else {}
            yield kind(name=name, **settings, **shape), n
