"""The shapes that a link can have, and their scaling to an effect."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from typing import Any, Literal

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.scenarios.laws import Law, steady
from simstudy.support.compiled import kernel
from simstudy.support.errors import InputError


@dataclass(frozen=True)
class LinkShape:
    """A `function` of the driver, or None for a straight line.

    `setting` names a setting that is passed to it first. It moves the outcome's mean, or with
    `spread` the logarithm of its SD. `opposed` slopes cancel between two groups.
    """

    function: Callable[..., Any] | None = None
    setting: str | None = None
    spread: bool = False
    opposed: bool = False

    def __call__(self, driver: Floats) -> Floats:
        return driver if self.function is None else np.asarray(self.function(driver), float)


def _saturate(steepness: float, driver: Floats) -> Floats:
    return np.tanh(steepness * driver)


def _wave(driver: Floats) -> Floats:
    return np.sin(2 * driver)


LINKS = {
    "linear": LinkShape(),
    "u_shaped": LinkShape(np.square),
    "opposite_slopes": LinkShape(opposed=True),
    "variance_only": LinkShape(spread=True),
    "threshold": LinkShape(np.less, "at"),
    "saturating": LinkShape(_saturate, "steepness"),
    "sine": LinkShape(_wave),
}
LinkChoice: Any = Literal[tuple(LINKS)] | Callable[..., Any]
AT, STEEPNESS = 1.0, 2.0


def link_shape(link: Any, at: float = AT, steepness: float = STEEPNESS) -> LinkShape:
    """The shape with this name, or that of a user's function."""
    if callable(link):
        return LinkShape(partial(_on_a_copy, link))
    shape = LINKS[link]
    if shape.function is None or shape.setting is None:
        return shape
    value = {"at": at, "steepness": steepness}[shape.setting]
    return replace(shape, function=partial(shape.function, value))


def _on_a_copy(function: Callable[[Floats], Any], driver: Floats) -> Floats:
    """A user's function gets a flat array, and may overwrite it."""
    return np.asarray(function(driver.flatten()), float).reshape(driver.shape)


@dataclass(frozen=True)
class Strata:
    """What a link needs to know of Z.

    `levels` holds `Background.level` at evenly likely values of Z, and broadcasts with a `Law`.
    `sides` is 1 and -1 in the two groups that may have opposite slopes, and 0 elsewhere. `pooled`
    strata give a discrete outcome one slope between them, rather than one effect each.
    """

    shares: Floats
    levels: Floats
    sides: Floats
    pooled: bool = False


@dataclass(frozen=True)
class Curve:
    """How far a driver moves the outcome: a shape, with a centre and a slope for each stratum.

    Slopes that cancel keep the `shares` at which they do.
    """

    shape: LinkShape
    centres: Floats
    slopes: Floats
    shares: Floats | None

    @classmethod
    def of(cls, shape: LinkShape, effect: float, law: Law, strata: Strata) -> "Curve":
        """Its SD given Z is `effect`; for a two-valued driver, its difference is."""
        if law.two_valued and shape.function is not None:
            raise InputError(
                "A signal with two values has no curve, only a difference. Use a linear link."
            )
        values, shares = _checked_values(shape, law), strata.shares
        centres, variances = law.means(values), law.variances(values) * np.ones(len(shares))
        slopes = _cancelling(strata, variances) if shape.opposed else np.ones(len(shares))
        size = sqrt(shares @ (slopes**2 * variances))
        if not size > 1e-10 * np.abs(slopes * centres).max():
            raise InputError("The link is flat over the signal's values, but must vary.")
        unit = sqrt(shares @ variances)
        slopes *= effect / size * (unit if law.two_valued else 1)
        centres = (centres / unit).round(12) * steady(np.array(unit)) + np.zeros(len(shares))
        return cls(shape, centres, steady(slopes), shares if shape.opposed else None)

    def add(self, total: Floats, driver: Floats, stratum: Integers, shares: Floats | None) -> None:
        """Add the link to `total`. Opposite slopes are made to cancel at these `shares`."""
        slopes = self.slopes
        if self.shares is not None and shares is not None:
            slopes = slopes * self.shares / shares
            slopes *= sqrt(self.shares @ self.slopes**2 / (shares @ slopes**2))
        values = np.ascontiguousarray(self.shape(driver))
        centres = self.centres[stratum if self.centres.any() else stratum[:1]]
        _add_scaled(total, values, centres, slopes[stratum])


@kernel
def _add_scaled(total: Floats, values: Floats, centres: Floats, slopes: Floats) -> None:
    """In one pass over the rows. `centres` and `slopes` may have one row for all sets."""
    for s in range(len(total)):
        out, own = total[s], values[s]
        centre, slope = centres[min(s, len(centres) - 1)], slopes[min(s, len(slopes) - 1)]
        for i in range(len(out)):
            out[i] += (own[i] - centre[i]) * slope[i]


def _checked_values(shape: LinkShape, law: Law) -> Floats:
    try:
        with np.errstate(all="ignore"):
            values = shape(law.points)
            finite = np.isfinite(law.variances(values)).all()
    except Exception as error:
        fault = f"{type(error).__name__}: {error}"
        raise InputError(f"The link must map an array to an array, but gave {fault}") from error
    if not finite:
        raise InputError("The link must be finite for every value of the signal.")
    return values


def _cancelling(strata: Strata, variances: Floats) -> Floats:
    """Slopes whose covariances with the driver add up to 0."""
    rising, falling = ((strata.shares * variances)[strata.sides == s].sum() for s in (1, -1))
    if not (rising and falling):
        raise InputError(
            "Opposite slopes need two groups with rows enough for the signal to vary. Add a group."
        )
    return strata.sides / np.where(strata.sides > 0, rising, falling)
