"""The kinds of the factory family. Each also takes every setting of `Design`."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from math import sqrt
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from simstudy.core.data import Floats
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Count, Number, Positive, Share
from simstudy.core.truth import UNLINKED, SignalTruth
from simstudy.scenarios.factory import signals
from simstudy.scenarios.factory.assembly import (
    assemble,
    check_room,
    factory_kind,
    line_in_x1,
    mean_link,
    straight_line,
)
from simstudy.scenarios.factory.design import Design, Groups
from simstudy.scenarios.factory.outcomes import (
    SpreadLink,
    cancelling_slopes,
    refuse_discrete_spread,
    same_slopes,
)
from simstudy.scenarios.factory.shapes import Law, law_of
from simstudy.support.errors import InputError

EFFECT = 0.09
Correlation = Annotated[Number, Field(gt=-1, lt=1)]


@factory_kind
def null(design: Design, effect: Number = 0.0) -> Scenario:
    """No link: the groups alone drive the signals and the outcome."""
    if effect:
        raise InputError("`null` has no link. Remove `effect`, or use `linear`.")
    return _along(np.positive, design, 0.0)


@factory_kind
def linear(design: Design, effect: Number = EFFECT, linked: Count = 1) -> Scenario:
    """A straight line with the same slope in every group."""
    return _along(np.positive, design, effect, linked)


@factory_kind
def u_shaped(design: Design, effect: Number = EFFECT, linked: Count = 1) -> Scenario:
    """The outcome rises as the signal leaves its group's mean either way."""
    return _along(np.square, design, effect, linked)


@factory_kind
def opposite_slopes(design: Design, effect: Number = EFFECT, linked: Count = 1) -> Scenario:
    """Slopes in the first two groups that cancel on average."""
    if len(design.names) < 2:
        raise InputError("Opposite slopes need at least two groups. Add one.")
    return _along(np.positive, design, effect, linked, cancelling_slopes)


@factory_kind
def threshold(
    design: Design, effect: Number = EFFECT, linked: Count = 1, at: Number = 1.0
) -> Scenario:
    """A step where the signal passes `at` SDs above its group's mean."""
    return _along(partial(np.less, at), design, effect, linked)


@factory_kind
def saturating(
    design: Design, effect: Number = EFFECT, linked: Count = 1, steepness: Positive = 2.0
) -> Scenario:
    """A rise that levels off on both sides: tanh(steepness * signal)."""
    return _along(partial(saturate, steepness), design, effect, linked)


@factory_kind
def custom_link(
    design: Design, link: Callable[..., Any], effect: Number = EFFECT, linked: Count = 1
) -> Scenario:
    """Your own function `link` of the standardised signal, centred and scaled to `effect`."""
    return _along(link, design, effect, linked)


@factory_kind
def many_groups(
    design: Design, effect: Number = EFFECT, linked: Count = 1, groups: Groups = 40
) -> Scenario:
    """A straight line with the rows spread over many small groups."""
    return _along(np.positive, design, effect, linked)


@factory_kind
def variance_only(design: Design, effect: Number = EFFECT, linked: Count = 1) -> Scenario:
    """The signal changes the outcome's spread and leaves its mean alone."""
    check_room(design, effect, 1, linked)
    refuse_discrete_spread(design.outcome)
    link = SpreadLink(design, effect, linked)
    truth, beta = link.truth(law_of("normal"))
    leading = [SignalTruth(truth, truth, values={"beta": beta})] * linked
    scenario = assemble(link, partial(signals.by_normal_score, linked), leading, truth)
    return _matched_by_null(scenario, design)


@factory_kind
def correlated(design: Design, effect: Number = EFFECT, correlation: Correlation = 0.8) -> Scenario:
    """A straight line in x1; x2 follows x1 and has no effect of its own."""
    link, truth, beta = straight_line(design, effect, law_of(design.signal_shape), signals_needed=2)
    tied = correlation != 0
    cause = SignalTruth(truth, truth, tied, {"beta": beta})
    proxy = SignalTruth(truth if tied else UNLINKED, UNLINKED, tied, {"beta": correlation * beta})
    return assemble(link, partial(signals.with_proxy, correlation), [cause, proxy], truth)


@factory_kind
def suppressor(design: Design, effect: Number = EFFECT, correlation: Correlation = 0.7) -> Scenario:
    """x1 measures the true cause with an error; x2 records that error and is itself unlinked."""
    link, truth, beta = straight_line(design, effect, law_of(design.signal_shape), signals_needed=2)
    tied = correlation != 0
    gauge = SignalTruth(truth, truth, tied, {"beta": beta * sqrt(1 - correlation**2)})
    error = SignalTruth(UNLINKED, truth if tied else UNLINKED, tied, {"beta": 0.0})
    return assemble(link, partial(signals.with_suppressor, correlation), [gauge, error], truth)


@factory_kind
def interaction(design: Design, effect: Number = EFFECT) -> Scenario:
    """The outcome is higher when x1 and x2 are both high or both low; neither is linked alone."""
    either_sign = Law(np.array([-1.0, 1.0]), np.array([0.5, 0.5]))
    link, truth, _ = straight_line(design, effect, either_sign, signals_needed=2)
    given_partner = replace(truth, average_covariance=False)
    leading = [SignalTruth(UNLINKED, given_partner, values={"beta": 0.0})] * 2
    joint = replace(given_partner, covariance=False)
    return _matched_by_null(assemble(link, signals.agreeing_signs, leading, joint), design)


@factory_kind
def outliers(
    design: Design, effect: Number = EFFECT, share: Share = 0.01, size: Positive = 10.0
) -> Scenario:
    """A straight line in x1, of whose values a `share` lie `size` times as far out."""
    law = signals.law_with_outliers(share, size, law_of(design.signal_shape))
    return line_in_x1(design, effect, law, partial(signals.with_outliers, share, size))


def _along(
    function: Callable[[Floats], Any],
    design: Design,
    effect: float,
    linked: int = 1,
    slopes: Callable[[Floats], Floats] = same_slopes,
) -> Scenario:
    """Independent signals, the first `linked` of which move the mean along `function`."""
    check_room(design, effect, linked, linked)
    law = law_of(design.signal_shape)
    link = mean_link(design, effect, function, law, linked, slopes)
    truth, beta = link.truth(law)
    leading = [SignalTruth(truth, truth, values={"beta": beta})] * linked
    scenario = assemble(link, partial(signals.independent, linked), leading, truth)
    return _matched_by_null(scenario, design)


def _matched_by_null(scenario: Scenario, design: Design) -> Scenario:
    """Kinds that are alike at effect 0 share one null, so a study need run it only once."""
    return replace(scenario, without_link=partial(null, **asdict(design)))


def saturate(steepness: float, signal: Floats) -> Floats:
    return np.tanh(steepness * signal)
