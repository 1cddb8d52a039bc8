"""Data that break a test's unspoken assumptions: unequal spreads, ties, a Z that is a number."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import sqrt

import numpy as np

from simstudy.core.data import Batch, Column, Floats, Layout
from simstudy.core.factories import scenario_factory
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Number, Positive
from simstudy.scenarios.continuous import normal_confounders
from simstudy.scenarios.factory import signals
from simstudy.scenarios.factory.assembly import factory_kind, line_in_x1
from simstudy.scenarios.factory.design import Design
from simstudy.scenarios.factory.kinds import EFFECT
from simstudy.scenarios.factory.outcomes import refuse_discrete_spread
from simstudy.scenarios.factory.shapes import Law, Shape, law_of, shaped

Rng = np.random.Generator
Draw = Callable[[int, int, Rng], Batch]


@factory_kind
def unequal_spreads(design: Design, effect: Number = EFFECT, ratio: Positive = 3.0) -> Scenario:
    """A straight line; signals and outcome spread `ratio` times as wide in the last group."""
    refuse_discrete_spread(design.outcome)
    line = line_in_x1(design, effect, law_of(design.signal_shape), partial(signals.independent, 1))
    return replace(line, draw=partial(_with_spreads, line.draw, design, ratio))


@factory_kind
def tied_signals(design: Design, effect: Number = EFFECT) -> Scenario:
    """A straight line in x1, with every signal recorded only to the nearest SD."""
    smooth = law_of(design.signal_shape)
    steps = np.round(smooth.points)
    centre = round(smooth.mean(steps), 12)
    scale = round(sqrt(smooth.mean((steps - centre) ** 2)), 12)
    law = Law((steps - centre) / scale, smooth.weights)
    return line_in_x1(design, effect, law, partial(_rounded, centre, scale))


@scenario_factory
def numeric_z(effect: Number = 0.0) -> Scenario:
    """One normal confounder, named z like the factory's groups, that acts along straight lines."""
    base = normal_confounders(effect=effect, dimension=1)
    layout = replace(base.layout, conditions=(Column("z"),))
    draw = partial(_with_layout, base.draw, layout)
    return replace(base, draw=draw, layout=layout, without_link=None, stream_name="")


def _with_spreads(draw: Draw, design: Design, ratio: float, n: int, sets: int, rng: Rng) -> Batch:
    """The mean square of the spreads is 1, which leaves `sd` and beta as they were."""
    batch, shares = draw(n, sets, rng), design.group_shares
    groups = batch.z[:, 0].astype(np.int64)
    if design.group_sizes == "fixed":
        shares = np.bincount(groups[0], minlength=len(shares)) / n
    spreads = np.geomspace(1, ratio, len(shares))
    spreads = (spreads / sqrt(shares @ spreads**2))[groups]
    x_means = design.signal_means.take(groups, axis=1).swapaxes(0, 1)
    y_means = design.group_means[groups]
    x = batch.x
    x -= x_means
    x *= spreads[:, None]
    x += x_means
    return replace(batch, y=y_means + (batch.y - y_means) * spreads)


def _rounded(centre: float, scale: float, normal: Floats, shape: Shape, rng: Rng) -> signals.Drawn:
    recorded = (np.round(shaped(normal, shape)) - centre) / scale
    return recorded, recorded[:, :1]


def _with_layout(draw: Draw, layout: Layout, n: int, sets: int, rng: Rng) -> Batch:
    return replace(draw(n, sets, rng), layout=layout)
