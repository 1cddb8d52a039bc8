"""Put a design, its signals and a link together as a scenario."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, wraps
from math import sqrt
from typing import Any

import numpy as np

from simstudy.core.data import Batch, Floats
from simstudy.core.factories import scenario_factory
from simstudy.core.normals import normals
from simstudy.core.scenario import Scenario
from simstudy.core.shares import rows_for_two_each
from simstudy.core.truth import Link, SignalTruth, Truth
from simstudy.scenarios.factory.design import Design
from simstudy.scenarios.factory.outcomes import (
    Curve,
    DiscreteLink,
    MeanLink,
    SpreadLink,
    same_slopes,
)
from simstudy.scenarios.factory.shapes import Law
from simstudy.scenarios.factory.signals import Drawn
from simstudy.support.errors import InputError

OutcomeLink = MeanLink | DiscreteLink | SpreadLink
_UNRELATED = SignalTruth(values={"beta": 0.0})


def factory_kind(build: Callable[..., Scenario]) -> Callable[..., Any]:
    """Make a factory of `build(design, ...)` that takes every setting of `Design` too."""
    shared = inspect.signature(Design).parameters
    own = dict(list(inspect.signature(build).parameters.items())[1:])

    @wraps(build)
    def from_settings(**settings: Any) -> Scenario:
        design = Design(**{name: settings[name] for name in shared})
        scenario = build(design, **{name: settings[name] for name in own})
        return replace(scenario, only=partial(_with_fewer_signals, factory, settings))

    merged = [*own.values(), *(entry for name, entry in shared.items() if name not in own)]
    from_settings.__signature__ = inspect.Signature(merged)  # type: ignore[attr-defined]
    factory = scenario_factory(from_settings)
    return factory


def _with_fewer_signals(factory: Any, settings: dict[str, Any], names: Sequence[str]) -> Scenario:
    last = max(int(name.removeprefix("x")) for name in names)
    try:
        return factory(**settings | {"signals": max(last, settings.get("linked", 1))})
    except InputError:  # a kind that is built on a pair of signals
        return factory(**settings | {"signals": 2})


def check_room(design: Design, effect: float, linked: int, signals_needed: int) -> None:
    if design.signals < signals_needed:
        raise InputError(
            f"This scenario needs {signals_needed} signals but has {design.signals}. "
            "Raise `signals`."
        )
    if design.outcome == "continuous" and abs(effect) * sqrt(linked) >= design.sd:
        each = f" on each of {linked} signals" if linked > 1 else ""
        raise InputError(
            f"An effect of {effect:g}{each} leaves no room for noise within sd = {design.sd:g}, "
            "which is the outcome's whole spread. Lower `effect` or raise `sd`."
        )


def mean_link(
    design: Design,
    effect: float,
    function: Callable[[Floats], Any],
    law: Law,
    linked: int = 1,
    slopes: Callable[[Floats], Floats] = same_slopes,
) -> MeanLink | DiscreteLink:
    link = MeanLink(design, effect, Curve.under(law, function), linked, slopes)
    if design.outcome == "continuous":
        return link
    if linked > 1:
        raise InputError(f"A {design.outcome} outcome takes one linked signal. Remove `linked`.")
    return DiscreteLink.like(link, law)


def straight_line(
    design: Design, effect: float, law: Law, signals_needed: int
) -> tuple[MeanLink | DiscreteLink, Link, float]:
    """The link along one driver with this law, its truth, and its beta."""
    check_room(design, effect, 1, signals_needed)
    link = mean_link(design, effect, np.positive, law)
    return link, *link.truth(law)


def line_in_x1(design: Design, effect: float, law: Law, signals: Callable[..., Drawn]) -> Scenario:
    link, truth, beta = straight_line(design, effect, law, signals_needed=1)
    return assemble(link, signals, [SignalTruth(truth, truth, values={"beta": beta})], truth)


def assemble(
    link: OutcomeLink, signals: Callable[..., Drawn], leading: Sequence[SignalTruth], joint: Link
) -> Scenario:
    """`leading` holds the truths of x1, x2, ...; the other signals are unrelated to everything."""
    design = link.design
    truths = [*leading, *[_UNRELATED] * (design.signals - len(leading))]
    return Scenario(
        draw=partial(_draw, link, signals),
        layout=design.layout,
        truth=Truth(dict(zip(design.layout.signal_names, truths, strict=True)), joint),
        min_rows=rows_for_two_each(design.group_shares),
    )


def _draw(
    link: OutcomeLink, signals: Callable[..., Drawn], n: int, sets: int, rng: np.random.Generator
) -> Batch:
    design = link.design
    groups, shares = design.draw_groups(n, sets, rng)
    x, drivers = signals(normals(rng, sets, design.signals, n), design.signal_shape, rng)
    y = link.draw(drivers, groups, shares, rng)
    x += design.signal_means.take(groups, axis=1).swapaxes(0, 1)
    return Batch(design.layout, x, y, groups[:, None].astype(float))
