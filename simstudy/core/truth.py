"""What a method's null says, what a scenario makes true, and so what a rejection means."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.result import TRUTH, Rows

Aspect = Literal["distribution", "mean", "median", "covariance", "average_covariance"]
Scope = Literal["each", "joint", "given_others", "isolated"]
Reading = Literal["size", "power", "blind_spot", "off_target", "unknown"]

JOINT_SIGNAL = "all"
ANY_SIGNAL = "any"


@dataclass(frozen=True)
class Null:
    """A null hypothesis: this aspect of the outcome, given Z, does not change with the signal.

    The scope is `each` signal alone, all signals `joint`ly, each signal `given_others`, or each
    signal `isolated`: independent of the outcome and of the other signals alike.
    """

    aspect: Aspect = "distribution"
    scope: Scope = "each"


@dataclass(frozen=True)
class Link:
    """Which aspects of the outcome a signal moves. None is "not known"."""

    distribution: bool | None
    mean: bool | None
    median: bool | None
    covariance: bool | None
    average_covariance: bool | None

    def __or__(self, other: "Link") -> "Link":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Link(*(either(pair) for pair in pairs))


UNLINKED = Link(False, False, False, False, False)
LINKED = Link(True, True, True, True, True)
UNKNOWN = Link(None, None, None, None, None)


def either(claims: Iterable[bool | None]) -> bool | None:
    """A three-valued "or"."""
    seen = set(claims)
    return True if True in seen else None if None in seen else False


@dataclass(frozen=True)
class SignalTruth:
    """One signal's link given Z `alone`, and `given_others` too.

    `tied_to_others` says whether it depends on another signal given Z. `values` holds the true
    value of each estimand that is known, such as `beta`.
    """

    alone: Link = UNLINKED
    given_others: Link = UNLINKED
    tied_to_others: bool | None = False
    values: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Truth:
    """Everything a scenario knows about its own links.

    Attributes
    ----------
    signals : mapping of str to SignalTruth
        Each signal's link to the outcome given Z, alone and given the other signals too, and its
        true values.
    joint : Link
        Which aspects of the outcome all the signals together move.
    drawn : str or None
        The estimand whose true value comes with each data set, if there is one.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> truth = scenarios.u_shaped().truth
    >>> truth.linked, truth.joint.mean, truth.joint.covariance
    (['x1'], True, False)
    """

    signals: Mapping[str, SignalTruth]
    joint: Link
    drawn: str | None = None

    @property
    def linked(self) -> list[str]:
        """The signals that are known not to be independent of the outcome given Z."""
        return [name for name, signal in self.signals.items() if signal.alone.distribution]

    @property
    def is_null(self) -> bool:
        """Whether it is known that the signals have no link at all, alone or together."""
        return self.joint.distribution is False

    def reading(self, null: Null, signal: str) -> Reading:
        """What a rejection of `null` for `signal` means here.

        Parameters
        ----------
        null : Null
            A method's null hypothesis.
        signal : str
            The signal's name; it does not matter for a joint null.

        Returns
        -------
        {"size", "power", "blind_spot", "off_target", "unknown"}

        Examples
        --------
        >>> from simstudy import methods, scenarios
        >>> scenarios.u_shaped().truth.reading(methods.gcm().null, "x1")
        'blind_spot'
        """
        if null.scope == "joint":
            return _read(getattr(self.joint, null.aspect), self.joint.distribution)
        truth = self.signals[signal]
        link = truth.alone if null.scope == "each" else truth.given_others
        null_fails = getattr(link, null.aspect)
        if null.scope == "isolated":
            null_fails = either([link.distribution, truth.alone.distribution, truth.tied_to_others])
        return _read(null_fails, truth.alone.distribution)

    def value(self, estimand: str | None, signal: str) -> float | None:
        """The true value of what a method estimates.

        Parameters
        ----------
        estimand : str or None
            Its name. "beta" is the change in the outcome's mean for one SD of the signal given Z,
            or between the signal's values if it has two. "slope" is that change for one unit of
            the signal. "log_odds_ratio" is conditional on all of Z, and "common_log_odds_ratio"
            on its categories alone; they and "log_rate_ratio" are for one unit too.
        signal : str
            The signal's name.

        Returns
        -------
        float or None
            None where the scenario does not know it, or draws it with each data set.

        Examples
        --------
        >>> from simstudy import scenarios
        >>> scenarios.linear(effect=0.2).truth.value("beta", "x1")
        0.2
        """
        if estimand is None or signal not in self.signals:
            return None
        return self.signals[signal].values.get(estimand)


@dataclass(frozen=True)
class TrueValues:
    """What a method's estimates aim at: for each output a `fixed` value, or NaN.

    If they are `drawn`, the values that are stored with the rows come first.
    """

    fixed: Floats
    drawn: bool = False

    @classmethod
    def of(cls, truth: Truth, estimand: str | None, outputs: Iterable[str]) -> "TrueValues":
        fixed = np.array([truth.value(estimand, name) for name in outputs], float)
        return cls(fixed, estimand is not None and truth.drawn == estimand)

    def at(self, rows: Rows) -> Floats:
        """In a shape that broadcasts to that of the rows."""
        if not self.drawn:
            return self.fixed
        return np.where(np.isnan(rows[TRUTH]), self.fixed, rows[TRUTH])


def _read(null_fails: bool | None, dependent: bool | None) -> Reading:
    if null_fails is None or dependent is None:
        return "unknown"
    if null_fails:
        return "power" if dependent else "off_target"
    return "blind_spot" if dependent else "size"


def reading_of_any(readings: Iterable[Reading]) -> Reading:
    """The meaning of "at least one signal was rejected"."""
    seen = set(readings)
    ranked: tuple[Reading, ...] = ("power", "unknown", "off_target", "blind_spot")
    return next((reading for reading in ranked if reading in seen), "size")
