"""The factory family: groups that confound every signal, and a link of a chosen shape."""

from simstudy.core.scenario import Scenario
from simstudy.core.settings import Count, Number, Positive, Share
from simstudy.scenarios.design import Correlation, Design, GroupChoice, Style, compose
from simstudy.scenarios.links import AT, LINKS, STEEPNESS, LinkChoice, LinkShape, link_shape
from simstudy.scenarios.presets import matched_by, preset
from simstudy.scenarios.signals import AgreeingSigns, Outliers, Pattern, Proxy, Rounded, Suppressor
from simstudy.support.errors import InputError

EFFECT = 0.09
_LINE = LINKS["linear"]


@preset
def null(design: Design, effect: Number = 0.0) -> Scenario:
    """No link: the confounders alone drive the signals and the outcome.

    Parameters
    ----------
    effect : float
        Always 0.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.null(covariates=2, noise="heavy").truth.linked
    []
    """
    if effect:
        raise InputError("`null` has no link. Remove `effect`, or use `linear`.")
    return _along(_LINE, design, 0.0, 1)


@preset
def linear(design: Design, effect: Number = EFFECT, linked: Count = 1) -> Scenario:
    """A straight line with the same slope in every group.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.linear(effect=0.2, signal_shape="binary").truth.value("beta", "x1")
    0.2
    """
    return _along(_LINE, design, effect, linked)


@preset
def u_shaped(design: Design, effect: Number = EFFECT, linked: Count = 1) -> Scenario:
    """The outcome rises as the signal leaves its mean given Z either way.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.u_shaped(covariates=2).truth.value("beta", "x1")
    0.0
    """
    return _along(LINKS["u_shaped"], design, effect, linked)


@preset
def opposite_slopes(design: Design, effect: Number = EFFECT, linked: Count = 1) -> Scenario:
    """Slopes in the first two groups that cancel on average.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.opposite_slopes().truth.value("beta", "x1")
    0.0
    """
    return _along(LINKS["opposite_slopes"], design, effect, linked)


@preset
def threshold(
    design: Design, effect: Number = EFFECT, linked: Count = 1, at: Number = AT
) -> Scenario:
    """A step where the signal passes `at` SDs above its mean given Z.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> round(scenarios.threshold(effect=0.2, at=0).truth.value("beta", "x1"), 2)
    0.16
    """
    return _along(link_shape("threshold", at=at), design, effect, linked)


@preset
def saturating(
    design: Design, effect: Number = EFFECT, linked: Count = 1, steepness: Positive = STEEPNESS
) -> Scenario:
    """A rise that levels off on both sides: tanh(steepness * signal).

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.saturating(linked=2).truth.linked
    ['x1', 'x2']
    """
    return _along(link_shape("saturating", steepness=steepness), design, effect, linked)


@preset
def custom_link(
    design: Design, link: LinkChoice, effect: Number = EFFECT, linked: Count = 1
) -> Scenario:
    """Your own function `link` of the standardised signal, centred and scaled to `effect`.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.custom_link(link=abs, effect=0.2).truth.linked
    ['x1']
    """
    return _along(link_shape(link), design, effect, linked)


@preset
def many_groups(
    design: Design, effect: Number = EFFECT, linked: Count = 1, groups: GroupChoice = 40
) -> Scenario:
    """A straight line with the rows spread over many small groups.

    Parameters
    ----------
    groups : int or list of str
        The number of groups, or their names.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> len(scenarios.many_groups().sample(200).group_names)
    40
    """
    return _along(_LINE, design, effect, linked)


@preset
def variance_only(design: Design, effect: Number = EFFECT, linked: Count = 1) -> Scenario:
    """The signal changes the outcome's spread and leaves its mean alone.

    The noise's SD is multiplied by exp(effect / sd) for each SD of the signal, or between its two
    values.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.variance_only().truth.joint.mean
    False
    """
    return _along(LINKS["variance_only"], design, effect, linked)


@preset
def correlated(design: Design, effect: Number = EFFECT, correlation: Correlation = 0.8) -> Scenario:
    """A straight line in x1; x2 follows x1 and has no effect of its own.

    Parameters
    ----------
    correlation : float
        That of x1 and x2 given Z. For binary signals, that of the normal ones behind them.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.correlated(effect=0.2).truth.value("beta", "x2")
    0.16
    """
    return compose(design, _LINE, effect, Style(Proxy(correlation=correlation)))


@preset
def suppressor(design: Design, effect: Number = EFFECT, correlation: Correlation = 0.7) -> Scenario:
    """x1 measures the true cause with an error; x2 records that error and is itself unlinked.

    Parameters
    ----------
    correlation : float
        That of x1 and its error, given Z.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.suppressor().truth.linked
    ['x1']
    """
    return compose(design, _LINE, effect, Style(Suppressor(correlation=correlation)))


@preset
def interaction(design: Design, effect: Number = EFFECT) -> Scenario:
    """The outcome is higher when x1 and x2 are both high or both low; neither is linked alone.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.interaction().truth.joint.mean
    True
    """
    return matched_by(null, design, compose(design, _LINE, effect, Style(AgreeingSigns())))


@preset
def outliers(
    design: Design, effect: Number = EFFECT, share: Share = 0.01, size: Positive = 10.0
) -> Scenario:
    """A straight line in x1, of whose values a `share` lie `size` times as far out.

    Parameters
    ----------
    share : float
        The share of the values of x1 that are outliers.
    size : float
        How many times as far from the mean they lie.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.outliers(share=0.05).truth.value("beta", "x1")
    0.09
    """
    return compose(design, _LINE, effect, Style(Outliers(share=share, size=size)))


@preset
def unequal_spreads(design: Design, effect: Number = EFFECT, ratio: Positive = 3.0) -> Scenario:
    """A straight line; signals and outcome spread `ratio` times as wide in the last group.

    Parameters
    ----------
    ratio : float
        The last group's SD over the first's. Binary signals keep their two values.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.unequal_spreads(ratio=5).truth.value("beta", "x1")
    0.09
    """
    return compose(design, _LINE, effect, Style(ratio=ratio))


@preset
def tied_signals(design: Design, effect: Number = EFFECT) -> Scenario:
    """A straight line in x1, with every signal recorded only to the nearest SD.

    It is the signal's distance from its mean given Z that is rounded, so covariates part the ties.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> len(set(scenarios.tied_signals(groups=1).sample(100).x[0])) < 10
    True
    """
    return compose(design, _LINE, effect, Style(Rounded.of(design.signal_shape)))


def _along(link: LinkShape, design: Design, effect: float, linked: int) -> Scenario:
    """Independent signals, of which the first `linked` have this link."""
    return matched_by(null, design, compose(design, link, effect, Style(Pattern(linked))))
