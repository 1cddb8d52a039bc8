"""The kind `trial`."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from math import ceil, log, sqrt
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from simstudy.core.data import Floats
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Number, Positive
from simstudy.core.shares import rows_for_two_each, sizes_by_share
from simstudy.scenarios.confounders import (
    BaselineZ,
    Covariates,
    Groups,
    MadeUpConfounders,
    index_law,
)
from simstudy.scenarios.design import (
    Design,
    Style,
    dependence_of,
    group_names,
    layout_of,
    refuse_idle_settings,
)
from simstudy.scenarios.discrete import Ratings
from simstudy.scenarios.generator import Outcome, Recipe, generate
from simstudy.scenarios.links import LINKS, Strata
from simstudy.scenarios.outcomes import Continuous, ShapedNoise
from simstudy.scenarios.presets import preset
from simstudy.scenarios.trials.arms import Assignment
from simstudy.scenarios.trials.outcomes import ControlArm, Events, Rates, Shifted
from simstudy.support.errors import InputError

_RANDOM = (
    "A trial has one signal, the arm, which is assigned at random. Use a kind such as `linear`."
)
_FIXED = {"signals": 1, "signal_shape": "binary", "confounding": 0.0, "signal_icc": 0.0, "sd": None}
_REFUSALS = dict.fromkeys(("signals", "signal_shape", "confounding", "linked"), _RANDOM) | {
    "signal_icc": 'Say assigned="cluster" or assigned="row".',
    "effect": "Give one of `difference`, `cohens_d`, `odds_ratio` and `risk_ratio`.",
}


class _Meaning(NamedTuple):
    """An effect's value where there is `none`, the `outcomes` that have it, and why no more do."""

    none: float
    outcomes: tuple[str, ...]
    reason: str = ""


_EFFECTS = {
    "difference": _Meaning(0.0, ("continuous", "binary", "count", "ordinal")),
    "cohens_d": _Meaning(0.0, ("continuous",), "the SD of others changes with their mean"),
    "odds_ratio": _Meaning(1.0, ("binary", "ordinal"), "others have no odds"),
    "risk_ratio": _Meaning(1.0, ("binary", "count"), "others have no risk or rate"),
}
_BASELINES = {"continuous": 0.0, "binary": 0.3, "count": 2.0}
_TYPICAL = 2**8  # values of Z, at which the ICC is matched
Ratio = Annotated[Positive, Field(ge=1e-6, le=1e6)]


@partial(preset, fixed=_FIXED, refusals=_REFUSALS)
def trial(
    design: Design,
    difference: Number | None = None,
    cohens_d: Number | None = None,
    odds_ratio: Ratio | None = None,
    risk_ratio: Ratio | None = None,
    baseline: Number | None = None,
    sd: Positive | None = None,
    r2: Annotated[Number, Field(ge=0, lt=1)] = 0.0,
    assigned: Literal["cluster", "row"] | None = None,
) -> Scenario:
    """A randomised trial with two arms. The signal x1 is 1 for the treated.

    Give the effect in one of four ways; with none, there is no effect. `baseline`, `sd`, `r2` and
    `icc` describe the control arm.

    Parameters
    ----------
    difference : float, optional
        The treated arm's mean less the control arm's: for a risk, 0.1 is ten points.
    cohens_d : float, optional
        That difference over `sd`, for a continuous outcome.
    odds_ratio : float, optional
        The odds ratio between rows with the same Z, averaged over clusters. Where Z matters, that
        between the whole arms is nearer to 1. For a binary outcome, or at each cut of an ordinal.
    risk_ratio : float, optional
        The treated arm's mean over the control arm's, for a binary outcome or a count.
    baseline : float, optional
        The control arm's mean: by default 0, or 0.3 if binary, 2 if a count, and the middle rating.
    sd : float, optional
        The SD within an arm and group, before covariates are allowed for: 1 by default. A count is
        Poisson without it, and negative binomial with it.
    r2 : float
        The share of that variance which the covariates and factors explain together.
    assigned : {"cluster", "row"}, optional
        Assign whole clusters, the default where there are any, or the rows within each.
    treated : float
        The share that is treated. It is met as nearly as whole numbers allow: in all, and in each
        stratum and cluster within which rows are assigned.
    groups : int or list of str, optional
        The number of strata, or their names. They differ only if `means` says so.
    shares : list of float, optional
        Each group's share of the rows; by default they are equal.
    means : list of float, optional
        The control arm's mean in each group, in place of `baseline`.
    covariates : int, optional
        How many standard normal baseline covariates there are, named z1, z2, ...
    covariate_shape : {"linear", "smooth", "step", "spread"}
        How each covariate moves the outcome: along a line, along sin(2 z), by a step at 0, or along
        a line while it also widens the noise.
    factors : list of int
        Further strata f1, f2, ..., by the number of levels of each.
    autocorrelation : float
        Put the rows in time order, with this lag-one correlation in the noise.
    drift : float
        Put the rows in time order, with this share of the noise's variance wandering slowly.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenario = scenarios.trial(cohens_d=0.5, sd=4, treated=2 / 3)
    >>> scenario.truth.value("slope", "x1"), int(scenario.sample(90).x.sum())
    (2.0, 60)
    """
    given = dict(zip(_EFFECTS, (difference, cohens_d, odds_ratio, risk_ratio), strict=True))
    effect = _Effect.of(given, design.outcome)
    if assigned == "cluster" and not design.clustered:
        raise InputError("There are no clusters to assign. Set `cluster_size` or `clusters`.")
    if r2 and not (design.covariates or design.factors):
        raise InputError(
            "`r2` is what covariates and factors explain, but there are none. Set `covariates`. "
            "Groups differ by their `means`."
        )
    names = group_names(design, usual=1)
    refuse_idle_settings(design, Style(), len(names), design.covariates or 0)
    z = _baseline_z(design, _control_means(design, baseline, len(names)))
    outcome, z, shift = (_discrete if design.family else _continuous)(design, z, effect, sd, r2)

    whole = design.clustered and assigned != "row"
    layout = layout_of(design, Style(), names, z)
    arms = Assignment(layout, design.treated, whole, bool(design.factors))
    recipe = Recipe(layout, z, arms, outcome, design.dropout, dependence_of(design, Style()))
    levels = z.typical(_TYPICAL if design.family and r2 and design.icc else 1, False)[1]
    strata = Strata(z.groups.shares, levels, np.zeros(len(names)))
    scenario = generate(recipe, LINKS["linear"], shift, arms.cast, strata)

    others = {key: value for key, value in asdict(design).items() if key not in _FIXED}
    return replace(
        scenario,
        outcome_type=design.outcome,
        effect_setting=effect.setting,
        no_effect=_EFFECTS[effect.setting].none,
        min_rows=max(scenario.min_rows, _rows_for_both_arms(design, whole)),
        without_link=partial(trial, baseline=baseline, sd=sd, r2=r2, assigned=assigned, **others),
    )


@dataclass(frozen=True)
class _Effect:
    setting: str
    value: float

    @classmethod
    def of(cls, given: dict[str, float | None], outcome: str) -> "_Effect":
        chosen = [cls(setting, value) for setting, value in given.items() if value is not None]
        if len(chosen) > 1:
            first, second = (effect.setting for effect in chosen[:2])
            raise InputError(f"`{first}` and `{second}` both give the effect. Remove one.")
        effect = chosen[0] if chosen else cls("difference", 0.0)
        _, outcomes, reason = _EFFECTS[effect.setting]
        if outcome not in outcomes:
            fit = " or ".join(
                f"`{name}`" for name, entry in _EFFECTS.items() if outcome in entry.outcomes
            )
            raise InputError(
                f"`{effect.setting}` is for {' and '.join(outcomes)} outcomes, as {reason}, and "
                f"this one is {outcome}. Set `outcome`, or use {fit}."
            )
        return effect


def _control_means(design: Design, baseline: float | None, groups: int) -> Floats:
    if baseline is not None and design.means is not None:
        raise InputError("`baseline` and `means` both give the control arm's mean. Remove one.")
    usual = _BASELINES.get(design.outcome, (1 + design.levels) / 2)
    means = np.array(design.means or [usual if baseline is None else baseline] * groups)
    design.refuse_impossible(means, "The" if design.means else f"`baseline` is {baseline}, but the")
    return means


def _baseline_z(design: Design, means: Floats) -> MadeUpConfounders:
    """Z, which moves no signal. How it moves the outcome is settled with the outcome."""
    shares, count = np.array(design.shares or [1.0] * len(means)), design.covariates or 0
    random = design.group_sizes == "random"
    groups = Groups(shares / shares.sum(), 0 * shares, means, None, random, len(means) > 1)
    covariates = Covariates(count, design.covariate_shape, weight=1 / sqrt(count or 1))
    return BaselineZ(groups, covariates, design.factors, np.zeros(0), 1.0)


def _continuous(
    design: Design, z: MadeUpConfounders, effect: _Effect, sd: float | None, r2: float
) -> tuple[Outcome, MadeUpConfounders, float]:
    """The outcome, Z as it acts on it, and what treatment adds. The link is centred on 0."""
    sd = sd or 1.0
    shift = effect.value * (sd if effect.setting == "cohens_d" else 1)
    groups = replace(z.groups, levels=z.groups.levels + design.treated * shift)
    parts = bool(design.covariates) + bool(design.factors)
    noise = ShapedNoise(design.noise, sd * sqrt(1 - r2), whole=False)
    return (
        Continuous(noise, ""),
        replace(z, groups=groups, unit=sd * sqrt(r2 / (parts or 1))),
        shift,
    )


def _discrete(
    design: Design, z: MadeUpConfounders, effect: _Effect, sd: float | None, r2: float
) -> tuple[Outcome, MadeUpConfounders, float]:
    """The outcome, Z as it acts on its line, and what treatment adds to that line."""
    family = design.family if isinstance(design.family, Ratings) else Rates()
    family = Events((0, 1)) if design.outcome == "binary" else family
    if sd and isinstance(family, Ratings):
        raise InputError(
            f"The SD of {design.outcome} outcomes follows from their mean. Remove `sd`."
        )
    means, shares = z.groups.levels, z.groups.shares
    control = ControlArm(family, means, shares, *index_law(z.covariates, z.factors))
    weight = control.weight(r2, sd)
    lines = control.lines(weight)
    if effect.setting == "odds_ratio" or effect.value == _EFFECTS[effect.setting].none:
        shift = log(effect.value or 1)
    else:
        mean = float(shares @ means)
        mean = mean * effect.value if effect.setting == "risk_ratio" else mean + effect.value
        subject = f"This `{effect.setting}` makes the treated arm's mean {mean:.3g}, but the"
        design.refuse_impossible([mean], subject)
        shift = control.shift_to(mean, lines, shares)
    before, after = control.means_at(lines), control.means_at(lines + shift)
    ratios = _log_ratios(design, shift, before, after, shares, bool(r2 and design.covariates))
    family = control.with_sd(sd, weight) if sd else family
    outcome = Shifted(design.outcome, family, means, rises=after - before, ratios=ratios)
    groups = replace(z.groups, levels=control.levels(weight))
    return outcome, replace(z, groups=groups, unit=weight), shift


def _log_ratios(
    design: Design, shift: float, control: Floats, treated: Floats, shares: Floats, varied: bool
) -> dict[str, float]:
    """From each group's mean in each arm. `varied` says that covariates move the line.

    Under random assignment a Poisson regression finds the ratio of the arms' means.
    """
    ratios = {"log_rate_ratio": log(shares @ treated / (shares @ control))}
    if design.outcome == "binary":
        ratios["log_odds_ratio"] = shift
        if not (varied and shift):
            ratios["common_log_odds_ratio"] = shift
        elif not design.factors:
            rising, falling = shares @ (treated * (1 - control)), shares @ (control * (1 - treated))
            ratios["common_log_odds_ratio"] = log(rising / falling)
    return ratios


def _rows_for_both_arms(design: Design, whole: bool) -> int:
    """The n from which each arm has two rows after drop-out, or two clusters."""
    shares = np.array([1 - design.treated, design.treated])
    if whole and design.clusters and not sizes_by_share(shares, design.clusters).all():
        raise InputError(
            f"One arm gets none of the {design.clusters} clusters. Raise `clusters`, or move "
            "`treated` towards 0.5."
        )
    each = design.cluster_size if whole and design.cluster_size else 1 / (1 - design.dropout)
    return ceil(round(rows_for_two_each(shares) * each, 8))
