"""The one generator: units, confounders, signals, link, outcome and loss of rows, in that order.

A driver is the variable that a link acts on, most often a signal less its mean given Z. A stratum
is a set of rows that share a link's constants: a group, or a pool of a pilot's rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Protocol

import numpy as np

from simstudy.core.data import Batch, Floats, Integers, Layout
from simstudy.core.scenario import Scenario
from simstudy.core.streams import Rng, random_words
from simstudy.scenarios.laws import Law
from simstudy.scenarios.links import LinkShape, Strata
from simstudy.scenarios.processes import normal_correlation
from simstudy.scenarios.truths import Cast, Hidden, Influence, derive_truth
from simstudy.scenarios.units import DependenceModel, Units
from simstudy.support.compiled import kernel
from simstudy.support.errors import InputError


@dataclass(frozen=True)
class Background:
    """Z, and what it does to each row. A first axis of 1 stands for all sets.

    `level` is the outcome's mean before any link, on the scale of its line if it is discrete.
    `spread` multiplies signals and outcome about their means, and has a mean square of 1.
    `shares` are those of the strata, where rounding to whole rows has moved them. `layout` is
    given where a condition has more levels the more rows there are.
    """

    units: Units
    z: Floats
    stratum: Integers
    signal_means: Floats
    level: Floats
    spread: Floats | None = None
    shares: Floats | None = None
    layout: Layout | None = None


class Confounders(Protocol):
    @property
    def min_rows(self) -> int: ...

    def draw(self, units: Units, rng: Rng) -> Background: ...


class Signals(Protocol):
    def draw(self, rows: Background, rng: Rng) -> tuple[Floats, Floats]:
        """The signals' own part, and the (sets, drivers, n) drivers, which may be a view of it."""

    def recorded(self, own: Floats, rows: Background) -> Floats:
        """The signals as the data hold them. May overwrite `own`."""


class Outcome(Protocol):
    def linked(
        self, link: LinkShape, effect: float, laws: Sequence[Law], strata: Strata
    ) -> tuple["Outcome", dict[Law, Influence]]:
        """This outcome with a link along each driver, and what each link does to it."""

    def draw(self, drivers: Floats, rows: Background, rng: Rng) -> Floats: ...

    def at_scores(self, strata: Strata) -> Floats | None:
        """At evenly likely Z, what each of the normal `SCORES` becomes; None if it stays normal."""


@dataclass(frozen=True)
class Recipe:
    """A scenario's `draw`. It holds every number that it needs, so a worker reads no file."""

    layout: Layout
    confounders: Confounders
    signals: Signals
    outcome: Outcome
    dropout: float = 0.0
    dependence: DependenceModel | None = None

    @property
    def min_rows(self) -> int:
        kept = ceil(round(self.confounders.min_rows / (1 - self.dropout), 8))
        return max(kept, self.dependence.arranger.min_rows) if self.dependence else kept

    def __call__(self, n: int, sets: int, rng: Rng) -> Batch:
        units = self.dependence.units(n, sets) if self.dependence else Units(sets, n)
        rows = self.confounders.draw(units, rng)
        own, drivers = self.signals.draw(rows, rng)
        y = self.outcome.draw(drivers, replace(rows, units=units.along(drivers)), rng)
        x = self.signals.recorded(own, rows)
        batch = Batch(rows.layout or self.layout, x, y, rows.z, units.cluster, units.time)
        return _after_loss(batch, self.dropout, rng) if self.dropout else batch


def generate(
    recipe: Recipe,
    link: LinkShape,
    effect: float,
    cast: Cast,
    strata: Strata,
    hidden: Hidden | None = None,
) -> Scenario:
    """The scenario that adds this link to a recipe that has none."""
    outcome, influences = recipe.outcome.linked(link, effect, cast.laws, strata)
    dependence = recipe.dependence and _on_the_outcomes_scale(recipe.dependence, outcome, strata)
    return Scenario(
        draw=replace(recipe, outcome=outcome, dependence=dependence),
        layout=recipe.layout,
        truth=derive_truth(recipe.layout, cast, influences, strata.shares, effect, hidden),
        min_rows=recipe.min_rows,
        dropout=recipe.dropout,
    )


def _on_the_outcomes_scale(
    dependence: DependenceModel, outcome: Outcome, strata: Strata
) -> DependenceModel:
    """A plan rests on the outcome's own ICC, which is below that of the normal values behind it."""
    if not dependence.icc or (values := outcome.at_scores(strata)) is None:
        return dependence
    between = normal_correlation(np.full(1, dependence.icc), values)
    if between.max() == 1:
        raise InputError(
            f"With this outcome and these confounders, no ICC is as high as {dependence.icc:g}. "
            "Lower `icc`."
        )
    return dependence.with_noise_between(between)


def _after_loss(batch: Batch, dropout: float, rng: Rng) -> Batch:
    """Each set loses other rows, but as many, so that the batch stays one array."""
    words = random_words(rng, len(batch), batch.n)
    return batch.rows(_remaining(batch.n, round(batch.n * (1 - dropout)), words))


@kernel
def _remaining(n: int, kept: int, words: Any) -> Integers:
    """Each row in turn stays with the chance that the number still wanted has among those left."""
    positions = np.empty((len(words), kept), np.int64)
    for s in range(len(words)):
        found = i = 0
        while found < kept:
            positions[s, found] = i
            found += int(np.int64(words[s, i]) * (n - i) >> 32 < kept - found)
            i += 1
    return positions
