"""One signal and continuous confounders, after the examples of the CCI package for R.

`dimension` confounders drive the signal and the outcome, and the last `omitted` of them are left
out of the data, which links the two even at effect 0. `effect` is the SD of the link's share of
the outcome. The link acts on the signal's own noise: the part that no confounder explains.
"""

from collections.abc import Callable
from functools import partial
from math import exp, sin, sqrt
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from simstudy.core.data import Batch, Column, Floats, Layout
from simstudy.core.factories import scenario_factory
from simstudy.core.normals import normals
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Count, Number
from simstudy.core.truth import LINKED, UNLINKED, Link, SignalTruth, Truth
from simstudy.support.errors import InputError

Dimension = Annotated[Count, Field(le=100)]
Omitted = Annotated[int, Field(ge=0)]  # `true` counts as 1
Variables = tuple[Floats, Floats, Floats]  # x and y as (sets, n), z as (sets, dimension, n)

_NUMERIC = Column("y")
_CLASSES = Column("y", ("low", "medium", "high"))
_SMALL_NOISE = 0.2
_SINE_SD = sqrt((1 - exp(-8)) / 2)


@scenario_factory
def normal_confounders(
    effect: Number = 0.0, dimension: Dimension = 2, omitted: Omitted = 0
) -> Scenario:
    """The signal and the outcome are each the sum of normal confounders, plus noise."""
    beta = (omitted + effect) / sqrt(1 + omitted)
    return _scenario(
        partial(_normal, effect, dimension),
        _layout(_NUMERIC, dimension, omitted),
        _truth(LINKED if beta else UNLINKED, beta=beta),
        partial(normal_confounders, dimension=dimension),
    )


@scenario_factory
def nonlinear_confounders(
    effect: Number = 0.0,
    dimension: Dimension = 2,
    omitted: Omitted = 0,
    link: Literal["linear", "u_shaped"] = "linear",
) -> Scenario:
    """The signal follows h = sin(z1) cos(z2) and the outcome follows its square."""
    layout = _layout(_NUMERIC, dimension, omitted)
    slope = effect if link == "linear" else 0.0
    # h is symmetric about 0, so what is omitted of it adds no average covariance with its square.
    beta = slope * _SMALL_NOISE / sqrt(_SMALL_NOISE**2 + _hidden_variance(dimension, omitted))
    moved = bool(effect or omitted)
    return _scenario(
        partial(_nonlinear, effect, dimension, link),
        layout,
        _truth(Link(moved, moved, moved, bool(slope or omitted), bool(slope)), beta=beta),
        partial(nonlinear_confounders, dimension=dimension),
    )


@scenario_factory
def three_classes(effect: Number = 0.0, dimension: Dimension = 2, omitted: Omitted = 0) -> Scenario:
    """The outcome is low, medium or high by a score of the confounders, which the link moves."""
    linked = omitted + _SMALL_NOISE * effect != 0
    return _scenario(
        partial(_classes, effect, dimension),
        _layout(_CLASSES, dimension, omitted),
        _truth(LINKED if linked else UNLINKED),
        partial(three_classes, dimension=dimension),
    )


@scenario_factory
def sine(effect: Number = 0.7) -> Scenario:
    """The outcome follows sin(2 x1), which is nearly uncorrelated with x1. There is no Z."""
    return _scenario(
        partial(_sine, effect),
        Layout(_NUMERIC, (Column("x1"),), ()),
        _truth(LINKED if effect else UNLINKED, beta=effect * 2 * exp(-2) / _SINE_SD),
        partial(sine, effect=0.0),
    )


def _normal(effect: float, dimension: int, n: int, sets: int, rng: Any) -> Variables:
    z, (own, noise) = normals(rng, sets, dimension, n), normals(rng, 2, sets, n)
    shared = z.sum(axis=1)
    return shared + own, shared + effect * own + noise, z


def _nonlinear(effect: float, dimension: int, link: str, n: int, sets: int, rng: Any) -> Variables:
    """Beyond two dimensions, h adds up the pairs (z1, z2), (z3, z4), ... and keeps its spread."""
    z, (own, noise) = rng.uniform(-2, 2, (sets, dimension, n)), normals(rng, 2, sets, n)
    waves = np.sin(z[:, ::2])
    waves[:, : dimension // 2] *= np.cos(z[:, 1::2])
    h = waves.sum(axis=1) / sqrt(waves.shape[1])
    shape = own if link == "linear" else (own**2 - 1) / sqrt(2)
    return h + _SMALL_NOISE * own, h**2 + effect * shape + _SMALL_NOISE * noise, z


def _hidden_variance(dimension: int, omitted: int) -> float:
    """The mean variance of h given the confounders that are kept."""
    sine_square, cosine_square, cosine_mean = 0.5 - sin(4) / 8, 0.5 + sin(4) / 8, sin(2) / 2
    kept, firsts = dimension - omitted, range(0, dimension, 2)
    whole = sum(cosine_square if i + 1 < dimension else 1 for i in firsts if i >= kept)
    split = cosine_square - cosine_mean**2 if omitted and kept % 2 else 0
    return sine_square * (whole + split) / len(firsts)


def _classes(effect: float, dimension: int, n: int, sets: int, rng: Any) -> Variables:
    z, own = normals(rng, sets, dimension, n), normals(rng, sets, n)
    first, others = z[:, 0], z[:, 1:].sum(axis=1)
    score = np.log1p(np.abs(first)) + others + effect * own
    classes = np.add(score > 0, score > 0.5, dtype=float)
    return np.exp(first) + others + _SMALL_NOISE * own, classes, z


def _sine(effect: float, n: int, sets: int, rng: Any) -> Variables:
    x, noise = normals(rng, 2, sets, n)
    return x, effect / _SINE_SD * np.sin(2 * x) + 0.5 * noise, np.empty((sets, 0, n))


def _layout(outcome: Column, dimension: int, omitted: int) -> Layout:
    if omitted >= dimension:
        raise InputError(
            f"Omitting {omitted} of {dimension} confounders leaves none to condition on. "
            "Lower `omitted` or raise `dimension`."
        )
    conditions = tuple(Column(f"z{i + 1}") for i in range(dimension - omitted))
    return Layout(outcome, (Column("x1"),), conditions)


def _truth(link: Link, **values: float) -> Truth:
    return Truth({"x1": SignalTruth(link, link, values=values)}, link)


def _scenario(
    variables: Callable[..., Variables], layout: Layout, truth: Truth, null: Callable[[], Scenario]
) -> Scenario:
    draw = partial(_draw, variables, layout)
    return Scenario(draw, layout, truth, min_rows=len(layout.conditions) + 4, without_link=null)


def _draw(
    variables: Callable[..., Variables], layout: Layout, n: int, sets: int, rng: Any
) -> Batch:
    x, y, z = variables(n, sets, rng)
    return Batch(layout, x[:, None], y, z[:, : len(layout.conditions)])
