"""The one place in which a generated scenario's truth is worked out from its ingredients."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import hypot, isclose, isfinite, sqrt

import numpy as np

from simstudy.core.data import Floats, Layout
from simstudy.core.truth import UNKNOWN, UNLINKED, Link, SignalTruth, Truth
from simstudy.scenarios.laws import Law

Exceptions = Mapping[str, bool | None]  # the aspects in which a link is not its driver's
_NEGLIGIBLE = 1e-8  # of the effect


@dataclass(frozen=True)
class Influence:
    """What a link does to the outcome.

    `covariances` takes a variable with mean 0 given Z, at the points of the driver's law, to its
    covariance with the outcome in each stratum. An `additive` outcome is the sum of its parts.
    `ratios` holds the log ratios for one unit of the driver, by estimand, where they are constant.
    """

    mean: bool | None
    median: bool | None
    covariances: Callable[[Floats], Floats]
    additive: bool = True
    ratios: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Role:
    """How a signal stands to a driver, `alone` and `given_others`; None is unrelated.

    `points` is the signal's mean at each point of the driver's `law`, less its mean given Z. Beta
    is its covariance with the outcome over `scale`: its SD given Z, or its variance if it has two
    values.
    """

    law: Law | None = None
    points: Floats | None = None
    alone: Exceptions | None = None
    given_others: Exceptions | None = None
    tied: bool = False
    scale: float = 1.0

    @property
    def is_driver(self) -> bool:
        if self.law is None or self.points is None:
            return False
        return np.allclose(self.points, self.law.centred(self.law.points), rtol=0, atol=1e-9)


@dataclass(frozen=True)
class Cast:
    """The law of each driver, the roles of signals by position, and their `joint` link.

    `units` holds what each signal's beta is for: its SD given Z, or 1 if it has two values.
    """

    laws: Sequence[Law]
    roles: Mapping[int, Role]
    joint: Exceptions = field(default_factory=dict)
    units: Floats | float = np.nan


@dataclass(frozen=True)
class Hidden:
    """Confounders that the data leave out. Each signal has its loading times their part in it.

    That part has this `variance`, and this `covariance` with the outcome. `signal_sd` is the SD of
    a signal's own part, or None if signals have two values. With `normal`, all of them are normal
    and linear, so a covariance of 0 is independence.
    """

    variance: float
    covariance: float
    loadings: Floats
    signal_sd: float | None
    normal: bool


def values_without_link(layout: Layout) -> dict[str, float]:
    """The true values of a signal that is independent of the outcome given Z."""
    names = ["beta", "slope", "log_odds_ratio", "log_rate_ratio"]
    # The categories alone may leave some of the confounding in.
    return dict.fromkeys(names + ["common_log_odds_ratio"] * (not layout.continuous_z), 0.0)


def derive_truth(
    layout: Layout,
    cast: Cast,
    influences: Mapping[Law, Influence],
    shares: Floats,
    effect: float,
    hidden: Hidden | None,
) -> Truth:
    """Every signal's links and values. What the ingredients do not settle is left unknown."""
    classes = layout.outcome.classes > 2

    def along(law: Law, points: Floats) -> tuple[Link, float]:
        influence = influences[law]
        covariances = influence.covariances(points)
        average, least = float(shares @ covariances), _NEGLIGIBLE * abs(effect)
        # A score that is uncorrelated with the signal may give classes that are not.
        zero = None if classes else False
        moved = (bool(np.abs(v).max() > least) or zero for v in (covariances, average))
        link = Link(True, influence.mean, influence.median, *moved)
        return link, average if link.average_covariance else 0.0

    own = {law: along(law, law.centred(law.points))[0] for law in influences if effect}

    def of_role(role: Role, unit: float) -> SignalTruth:
        alone, given_others, covariance = UNLINKED, UNLINKED, 0.0
        if effect and role.law and role.points is not None and role.alone is not None:
            link, covariance = along(role.law, role.points)
            alone = replace(link, **role.alone)
        if effect and role.law and role.given_others is not None:
            given_others = replace(own[role.law], **role.given_others)
        beta = covariance / role.scale
        values = {"beta": beta, "slope": beta and beta / unit}
        if alone == UNLINKED:
            values = values_without_link(layout)
        if role.law and role.law in influences and role.is_driver:
            values |= {name: ratio / unit for name, ratio in influences[role.law].ratios.items()}
        if "log_odds_ratio" in values and not layout.continuous_z:
            values.setdefault("common_log_odds_ratio", values["log_odds_ratio"])
        known = {name: float(f"{value:.10g}") for name, value in values.items() if isfinite(value)}
        return SignalTruth(alone, given_others, role.tied, known)

    unrelated, units = Role(), np.resize(cast.units, len(layout.signals)).tolist()
    truths = list(
        map(cache(of_role), (cast.roles.get(j, unrelated) for j in range(len(units))), units)
    )
    joint = replace(own[cast.laws[0]], **cast.joint) if effect else UNLINKED
    if hidden is not None and hidden.loadings.any():
        additive = influences[cast.laws[0]].additive
        truths = [_confounded(truth, j, hidden, additive) for j, truth in enumerate(truths)]
        joint = truths[0].alone
    named = {
        column.name: replace(truth, values={}) if classes or column.classes > 2 else truth
        for column, truth in zip(layout.signals, truths, strict=True)
    }
    return Truth(named, joint)


def _confounded(truth: SignalTruth, signal: int, hidden: Hidden, additive: bool) -> SignalTruth:
    """A confounder that is left out links each signal to the outcome, and to the others."""
    loading, sole = float(hidden.loadings[signal]), len(hidden.loadings) == 1
    link, values = Link(True, True, None, None, None), {}
    if additive and hidden.signal_sd is not None:
        through_z, direct = loading * hidden.covariance, hidden.signal_sd * truth.values["beta"]
        total = 0.0 if isclose(through_z, -direct) else through_z + direct
        link = Link(True, True, True, True, bool(total))
        if through_z and not total:
            link = UNLINKED if hidden.normal and sole else UNKNOWN
        sd = hypot(loading * sqrt(hidden.variance), hidden.signal_sd)
        values = {"beta": total / sd, "slope": total / sd**2}
    return SignalTruth(link, link if sole else UNKNOWN, not sole, values)
