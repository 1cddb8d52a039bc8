"""The settings that all kinds of the family share: groups, signals and noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from simstudy.core.data import Column, Floats, Integers, Layout
from simstudy.core.settings import Count, Number, Positive
from simstudy.core.shares import sizes_by_share
from simstudy.scenarios.factory.shapes import Shape
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_GROUPS, MAX_SIGNALS

Groups = Annotated[Count, Field(le=MAX_GROUPS)] | Annotated[tuple[str, ...], Field(min_length=1)]
Outcome = Literal["continuous", "binary", "count"]

_BALLS = ("football", "volleyball", "basketball")
_BALL_SHARES = (0.45, 0.35, 0.20)
_SCRAP_MEANS = (1.8, 3.2, 4.9)
_BINARY_MEANS = (0.2, 0.35, 0.5)
# How far each signal in turn moves, in SDs, from the middle group to an end group.
_SIGNAL_SHIFTS = (1.25, -1.0, 1.5, -1.25, 1.0, -1.5)


@dataclass(frozen=True)
class Design:
    signals: Annotated[Count, Field(le=MAX_SIGNALS)] = 12
    sd: Positive = 0.6
    groups: Groups | None = None
    shares: tuple[Positive, ...] | None = None
    means: tuple[Number, ...] | None = None
    confounding: Number = 1.0
    group_sizes: Literal["fixed", "random"] = "fixed"
    noise: Shape = "normal"
    signal_shape: Shape = "normal"
    outcome: Outcome = "continuous"

    def __post_init__(self) -> None:
        count = len(self.names)
        for setting, values in (("shares", self.shares), ("means", self.means)):
            if values is not None and len(values) != count:
                raise InputError(
                    f"There are {count} groups but {len(values)} {setting}. Give one for each."
                )
        if len(set(self.names)) < count:
            raise InputError("Two groups have the same name. Rename one.")
        if self.shares is not None and abs(sum(self.shares) - 1) > 1e-6:
            raise InputError(f"The shares add up to {sum(self.shares):g}. Make them add up to 1.")
        if self.outcome != "continuous":
            self._check_discrete()

    def _check_discrete(self) -> None:
        if (self.sd, self.noise) != (Design.sd, Design.noise):
            raise InputError(
                f"A {self.outcome} outcome has its own noise. Remove `sd` and `noise`."
            )
        ceiling = 1 if self.outcome == "binary" else np.inf
        if not ((self.group_means > 0) & (self.group_means < ceiling)).all():
            allowed = "between 0 and 1" if self.outcome == "binary" else "above 0"
            raise InputError(f"The means of a {self.outcome} outcome must be {allowed}.")

    @cached_property
    def names(self) -> tuple[str, ...]:
        if isinstance(self.groups, tuple):
            return self.groups
        count = self.groups or len(self.shares or self.means or _BALLS)
        return _BALLS if count == len(_BALLS) else tuple(f"g{i + 1}" for i in range(count))

    @cached_property
    def group_shares(self) -> Floats:
        count = len(self.names)
        shares = np.array(self.shares or (_BALL_SHARES if count == len(_BALLS) else [1.0] * count))
        return shares / shares.sum()

    @cached_property
    def group_means(self) -> Floats:
        usual = _BINARY_MEANS if self.outcome == "binary" else _SCRAP_MEANS
        spread_out = np.interp(np.linspace(0, 2, len(self.names)), [0, 1, 2], usual)
        return spread_out if self.means is None else np.array(self.means)

    @cached_property
    def signal_means(self) -> Floats:
        """(signals, groups), in the order of the outcome's means, so that each signal tracks it."""
        places = np.linspace(-1, 1, len(self.names))[self.group_means.argsort().argsort()]
        return self.confounding * np.outer(np.resize(_SIGNAL_SHIFTS, self.signals), places)

    @cached_property
    def layout(self) -> Layout:
        signals = tuple(Column(f"x{i + 1}") for i in range(self.signals))
        return Layout(Column("y"), signals, (Column("z", self.names),))

    def draw_groups(self, n: int, sets: int, rng: np.random.Generator) -> tuple[Integers, Floats]:
        """Each row's group, in order, as (1 or sets, n); and the shares that hold on average."""
        codes = np.arange(len(self.names))
        if self.group_sizes == "fixed":
            sizes = sizes_by_share(self.group_shares, n)
            return codes.repeat(sizes)[None], sizes / n
        sizes = rng.multinomial(n, self.group_shares, sets)
        return np.tile(codes, sets).repeat(sizes.ravel()).reshape(sets, n), self.group_shares
