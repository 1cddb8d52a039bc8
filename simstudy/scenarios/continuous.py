"""Kinds with continuous confounders, after the examples of the CCI package for R.

They have one signal and no groups unless asked for more. The link acts on the signal's own part,
which no confounder explains, and adds to a noise whose SD stays as it is.
"""

from functools import partial
from typing import Annotated

from pydantic import Field

from simstudy.core.scenario import Scenario
from simstudy.core.settings import Count, Number
from simstudy.scenarios.confounders import BentFirst, Covariates, Waves
from simstudy.scenarios.design import Design, Style, compose
from simstudy.scenarios.links import LINKS, LinkChoice, link_shape
from simstudy.scenarios.presets import matched_by, preset
from simstudy.support.errors import InputError

Dimension = Annotated[Count, Field(le=100)]
Omitted = Annotated[int, Field(ge=0)]  # `true` counts as 1

_DIMENSION = 2
_SMALL_NOISE = 0.2
_continuous_preset = partial(preset, signals=1, sd=None)


@_continuous_preset
def normal_confounders(
    design: Design,
    effect: Number = 0.0,
    dimension: Dimension = _DIMENSION,
    omitted: Omitted = 0,
    link: LinkChoice = "linear",
) -> Scenario:
    """The signal and the outcome are each the sum of normal confounders, plus noise of SD 1.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> list(scenarios.normal_confounders(noise="heavy", groups=2).sample(50).to_frame())
    ['y', 'z', 'z1', 'z2', 'x1']
    """
    style = Style(noise_sd=1.0, covariates=_covariates(Covariates, design, dimension, omitted))
    scenario = compose(design, link_shape(link), effect, style)
    return matched_by(normal_confounders, design, scenario, dimension=dimension)


@_continuous_preset
def nonlinear_confounders(
    design: Design,
    effect: Number = 0.0,
    dimension: Dimension = _DIMENSION,
    omitted: Omitted = 0,
    link: LinkChoice = "linear",
) -> Scenario:
    """The signal follows h = sin(z1) cos(z2) and the outcome follows its square.

    Each has noise of SD 0.2. Beyond two dimensions, h adds up the pairs (z1, z2), (z3, z4), ...
    and keeps its spread.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.nonlinear_confounders(effect=0.1, link="u_shaped").truth.joint.covariance
    False
    """
    waves = _covariates(Waves, design, dimension, omitted)
    style = Style(signal_sd=_SMALL_NOISE, noise_sd=_SMALL_NOISE, covariates=waves)
    scenario = compose(design, link_shape(link), effect, style)
    return matched_by(nonlinear_confounders, design, scenario, dimension=dimension)


@_continuous_preset
def three_classes(
    design: Design,
    effect: Number = 0.0,
    dimension: Dimension = _DIMENSION,
    omitted: Omitted = 0,
    link: LinkChoice = "linear",
) -> Scenario:
    """The outcome is low, medium or high by a score of the confounders, which the link moves.

    `effect`, `sd`, `noise` and `means` are those of the score, which has no noise unless `sd` is
    given.

    Parameters
    ----------
    outcome : {"continuous"}
        The score's type. The outcome is always its three classes.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenarios.three_classes().layout.outcome.levels
    ('low', 'medium', 'high')
    """
    if design.family:
        raise InputError("The outcome of `three_classes` is its classes. Remove `outcome`.")
    if design.sd is None and (design.noise != Design.noise or link == "variance_only"):
        raise InputError("The score of `three_classes` has no noise to change. Give it an `sd`.")
    style = Style(
        signal_sd=_SMALL_NOISE,
        noise_sd=0.0,
        covariates=_covariates(BentFirst, design, dimension, omitted),
        classes=("low", "medium", "high"),
        cuts=(0.0, 0.5),
    )
    scenario = compose(design, link_shape(link), effect, style)
    return matched_by(three_classes, design, scenario, dimension=dimension)


@_continuous_preset
def sine(design: Design, effect: Number = 0.7) -> Scenario:
    """The outcome follows sin(2 x1), which is nearly uncorrelated with x1. There is no Z.

    The noise has an SD of 0.5. Confounders may be added, as to any other kind.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> round(scenarios.sine().truth.value("beta", "x1"), 2)
    0.27
    """
    style = Style(noise_sd=0.5, covariates=Covariates(design.covariates or 0))
    return matched_by(sine, design, compose(design, LINKS["sine"], effect, style), effect=0.0)


@_continuous_preset
def numeric_z(design: Design, effect: Number = 0.0, link: LinkChoice = "linear") -> Scenario:
    """One normal confounder, named z like the factory's groups, that acts along straight lines.

    Groups, if there are any, are then in a column named group.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> list(scenarios.numeric_z().sample(50).to_frame())
    ['y', 'z', 'x1']
    """
    count = 1 if design.covariates is None else design.covariates
    style = Style(noise_sd=1.0, covariates=Covariates(count), sole_name="z")
    return compose(design, link_shape(link), effect, style)


def _covariates(sort: type[Covariates], design: Design, dimension: int, omitted: int) -> Covariates:
    count = dimension if design.covariates is None else design.covariates
    if dimension not in (count, _DIMENSION):
        raise InputError(
            f"`dimension` is {dimension} and `covariates` is {count}, but they count the same "
            f"confounders. Set dimension={count} in place of `covariates`."
        )
    if not count:
        raise InputError("This kind is built on its confounders. Raise `covariates`.")
    if omitted >= count:
        raise InputError(
            f"Omitting {omitted} of {count} confounders leaves none to condition on. "
            "Lower `omitted`, or raise `dimension`."
        )
    if sort is not Covariates and design.covariate_shape != Design.covariate_shape:
        raise InputError(
            "The confounders of this kind have a shape of their own. Remove `covariate_shape`, or "
            "use `normal_confounders`."
        )
    return sort(count, omitted=omitted)
