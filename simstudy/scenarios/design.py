"""The settings that every made-up kind takes, and the ingredients that they stand for."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from simstudy.core.data import Column, Floats, Layout
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Count, Number, Positive, Share, Whole, as_list
from simstudy.scenarios.binary_signals import binary_signals
from simstudy.scenarios.confounders import Covariates, CovariateShape, Groups, MadeUpConfounders
from simstudy.scenarios.discrete import FAMILIES, USUAL_MEANS, Discrete, Family, refuse_spread
from simstudy.scenarios.generator import Outcome, Recipe, Signals, generate
from simstudy.scenarios.laws import Shape
from simstudy.scenarios.links import LinkShape, Strata
from simstudy.scenarios.outcomes import Continuous, ShapedNoise
from simstudy.scenarios.processes import Process
from simstudy.scenarios.signals import NormalScores, NumericSignals, Pattern
from simstudy.scenarios.truths import Hidden
from simstudy.scenarios.units import DependenceModel, EvenSteps
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_GROUPS, MAX_SIGNALS

GroupCount = Annotated[Count, Field(le=MAX_GROUPS)]
GroupChoice = GroupCount | Annotated[tuple[str, ...], Field(min_length=1)]
CovariateCount = Annotated[Whole, Field(ge=0, le=100)]
LevelCounts = tuple[Annotated[GroupCount, Field(ge=2)], ...]
Dropout = Annotated[Number, Field(ge=0, lt=1)]
Correlation = Annotated[Number, Field(gt=-1, lt=1)]
OutcomeType: Any = Literal[("continuous", *FAMILIES)]

_BALLS = ("football", "volleyball", "basketball")
_BALL_SHARES = (0.45, 0.35, 0.20)
# How far each signal in turn follows the confounders, and how far an end group moves the first.
_LOADINGS = (1.0, -0.8, 1.2, -1.0, 0.8, -1.2)
_END_GROUP = 1.25


@dataclass(frozen=True, kw_only=True)
class Design:
    """The settings that every made-up kind takes. `presets.py` describes each."""

    signals: Annotated[Count, Field(le=MAX_SIGNALS)] = 12
    sd: Positive | None = 0.6
    groups: GroupChoice | None = None
    shares: Annotated[tuple[Positive, ...], BeforeValidator(as_list)] | None = None
    means: Annotated[tuple[Number, ...], BeforeValidator(as_list)] | None = None
    confounding: Number = 1.0
    group_sizes: Literal["fixed", "random"] = "fixed"
    noise: Shape = "normal"
    signal_shape: Literal[Shape, "binary"] = "normal"
    outcome: OutcomeType = "continuous"
    levels: Annotated[Count, Field(ge=3, le=20)] = 5
    treated: Share = 0.5
    covariates: CovariateCount | None = None
    covariate_shape: CovariateShape = "linear"
    factors: Annotated[LevelCounts, BeforeValidator(as_list), Field(max_length=100)] = ()
    dropout: Dropout = 0.0
    cluster_size: Count | None = None
    clusters: Annotated[Count, Field(ge=2)] | None = None
    cluster_cv: Annotated[Number, Field(ge=0, le=3)] = 0.0
    icc: Annotated[Number, Field(ge=0, lt=1)] = 0.0
    signal_icc: Annotated[Number, Field(ge=0, le=1)] = 0.0
    autocorrelation: Correlation = 0.0
    drift: Annotated[Number, Field(ge=0, le=1)] = 0.0

    def __post_init__(self) -> None:
        self._refuse_unfit_clusters()
        if self.treated != Design.treated and self.signal_shape != "binary":
            raise InputError(
                f"`treated` is a share of ones, but these signals are {self.signal_shape}. Give it "
                'only with signal_shape="binary", in a scenario of its own.'
            )
        if self.levels != Design.levels and self.outcome != "ordinal":
            raise InputError(
                f"`levels` counts the ratings of an ordinal outcome, but this is {self.outcome}. "
                'Remove it, or use a kind such as `linear` or `trial` with outcome="ordinal".'
            )
        if self.family and (self.sd not in (None, Design.sd) or self.noise != Design.noise):
            raise InputError(
                f"The noise of {self.outcome} outcomes follows from their mean. Remove `sd` and "
                "`noise`."
            )
        if self.shares is not None and abs(sum(self.shares) - 1) > 1e-6:
            raise InputError(f"The shares add up to {sum(self.shares):g}. Make them add up to 1.")

    def _refuse_unfit_clusters(self) -> None:
        if self.cluster_size and self.clusters:
            raise InputError("n counts rows, so `cluster_size` settles `clusters`. Remove one.")
        for setting in ("cluster_cv", "icc", "signal_icc"):
            if getattr(self, setting) and not self.clustered:
                raise InputError(
                    f"`{setting}` describes clusters, but there are none. Set `cluster_size` or "
                    "`clusters`."
                )
        if self.assigned_whole and self.confounding not in (0, Design.confounding):
            raise InputError(
                "Whole clusters are assigned to two values at random, so Z cannot move the "
                "signals. Remove `confounding`, or lower `signal_icc`."
            )

    def refuse_impossible(self, means: Iterable[float], opening: str = "The") -> None:
        low, high = self.family.ends if self.family else (-np.inf, np.inf)
        if not all(low < mean < high for mean in means):
            allowed = f"between {low:g} and {high:g}"
            raise InputError(f"{opening} means of {self.outcome} outcomes must be {allowed}.")

    @property
    def clustered(self) -> bool:
        return bool(self.cluster_size or self.clusters)

    @property
    def timed(self) -> bool:
        return bool(self.autocorrelation or self.drift)

    @property
    def assigned_whole(self) -> bool:
        """Whether each cluster has one of a signal's two values."""
        return self.signal_shape == "binary" and self.signal_icc == 1

    @cached_property
    def family(self) -> Family | None:
        return FAMILIES[self.outcome](self.levels) if self.outcome in FAMILIES else None


@dataclass(frozen=True)
class Style:
    """What a kind fixes for itself, beside its link.

    Signals have this `pattern`, and their own part this `signal_sd`. `noise_sd` holds where the
    setting `sd` is None. A kind with its own `covariates` has no groups unless they are asked for,
    and calls a sole covariate `sole_name`. `classes` names the parts of the outcome between
    `cuts`. The last group spreads `ratio` times as wide as the first.
    """

    pattern: Pattern = Pattern()  # noqa: RUF009
    signal_sd: float = 1.0
    noise_sd: float = 0.6
    covariates: Covariates | None = None
    sole_name: str = "z1"
    classes: tuple[str, ...] | None = None
    cuts: tuple[float, ...] = ()
    ratio: float | None = None


def compose(design: Design, link: LinkShape, effect: float, style: Style) -> Scenario:
    """Choose the ingredients that these settings ask for, and hand them to the generator."""
    names = group_names(design, usual=1 if style.covariates else len(_BALLS))
    means = _group_means(design, len(names), about_zero=style.covariates is not None)
    confounders = _confounders(design, style, means)
    shares, loadings = confounders.groups.shares, confounders.loadings
    pattern = NormalScores(style.pattern.linked) if link.spread else style.pattern
    if design.signals < (needed := max(pattern.linked, 2 * pattern.pair)):
        raise InputError(
            f"This scenario needs {needed} signals but has {design.signals}. Raise `signals`."
        )
    signals: Signals
    if design.signal_shape == "binary":
        index, levels = confounders.typical(int(np.clip(2**17 // len(names), 64, 2**13)), True)
        signals, cast = binary_signals(
            pattern, style.signal_sd, design.treated, loadings, index, shares
        )
    else:
        levels = confounders.typical(64 if design.family else 1, False)[1]
        signals = NumericSignals(design.signals, pattern, design.signal_shape, style.signal_sd)
        cast = replace(pattern.cast(design.signal_shape), units=style.signal_sd)
    sides = np.append([1.0, -1.0], np.zeros(len(names)))[: len(names)]
    layout = layout_of(design, style, names, confounders)
    outcome, dependence = _outcome(design, style, means), dependence_of(design, style)
    recipe = Recipe(layout, confounders, signals, outcome, design.dropout, dependence)
    hidden = _hidden(design, link, style, confounders) if confounders.covariates.omitted else None
    scenario = generate(recipe, link, effect, cast, Strata(shares, levels, sides), hidden)
    return replace(
        scenario, outcome_type="ordinal" if layout.outcome.classes > 2 else design.outcome
    )


def dependence_of(design: Design, style: Style) -> DependenceModel | None:
    if not (design.clustered or design.timed):
        return None
    if not (design.sd or style.noise_sd) and (design.icc or design.timed):
        raise InputError("This kind has no noise that rows could share. Give it an `sd`.")
    steps = EvenSteps(design.timed, design.cluster_size, design.clusters, design.cluster_cv)
    noise = Process(np.full(1, design.icc), np.full((1, 1), design.autocorrelation), design.drift)
    signals = replace(noise, between=np.full(1, design.signal_icc), balanced=design.assigned_whole)
    return DependenceModel(steps, signals, noise, design.icc)


def _hidden(design: Design, link: LinkShape, style: Style, made: MadeUpConfounders) -> Hidden:
    shapes = (link, design.signal_shape, design.covariate_shape)
    own_sd = None if design.signal_shape == "binary" else style.signal_sd
    normal = shapes == (LinkShape(), "normal", "linear")
    return Hidden(*made.covariates.hidden, made.loadings, own_sd, normal)


def group_names(design: Design, usual: int) -> tuple[str, ...]:
    names = design.groups
    if not isinstance(names, tuple):
        count = names or len(design.shares or design.means or ()) or usual
        names = _BALLS if count == len(_BALLS) else tuple(f"g{i + 1}" for i in range(count))
    for setting, values in (("shares", design.shares), ("means", design.means)):
        if values is not None and len(values) != len(names):
            raise InputError(
                f"There are {len(names)} groups but {len(values)} {setting}. Give one for each."
            )
    if len(set(names)) < len(names):
        raise InputError("Two groups have the same name. Rename one.")
    return names


def _group_means(design: Design, count: int, about_zero: bool) -> Floats:
    family = design.family
    if design.means is None:
        places = np.ones(1) if about_zero and count == 1 else np.linspace(0, 2, count)
        means = np.interp(places, [0, 1, 2], family.usual_means if family else USUAL_MEANS)
        return means - USUAL_MEANS[1] if about_zero and not family else means
    design.refuse_impossible(design.means)
    return np.array(design.means)


def _confounders(design: Design, style: Style, means: Floats) -> MadeUpConfounders:
    count, family, beside = len(means), design.family, design.covariates or 0
    covariates = style.covariates or Covariates(beside, weight=1 / sqrt(beside or 1))
    covariates = replace(covariates, shape=design.covariate_shape)
    refuse_idle_settings(design, style, count, covariates.count)
    shares = np.array(design.shares or (_BALL_SHARES if count == len(_BALLS) else [1.0] * count))
    recorded = count > 1 or not (style.covariates or covariates.count or design.factors)
    groups = Groups(
        shares=shares / shares.sum(),
        # In the order of the outcome's means, so that each signal tracks it.
        places=recorded * _END_GROUP * np.linspace(-1, 1, count)[means.argsort().argsort()],
        levels=family.line(means) if family else means,
        spreads=None if style.ratio is None else np.geomspace(1, style.ratio, count),
        random=design.group_sizes == "random",
        recorded=recorded,
    )
    confounding = 0.0 if design.assigned_whole else design.confounding
    loadings = confounding * np.resize(_LOADINGS, design.signals)
    unit = 1.0 if family or style.covariates else design.sd or style.noise_sd
    return MadeUpConfounders(groups, covariates, design.factors, loadings, unit)


def refuse_idle_settings(design: Design, style: Style, groups: int, covariates: int) -> None:
    if design.covariate_shape != Design.covariate_shape and not covariates:
        raise InputError(
            "`covariate_shape` has no covariates to shape. Give it only where `covariates` is "
            "above 0, in a scenario of its own."
        )
    if groups == 1 and style.ratio not in (None, 1):
        raise InputError("One group has no other to differ from in spread. Raise `groups`.")
    no_z = groups == 1 and not (covariates or design.factors)
    if no_z and design.confounding not in (0, Design.confounding):
        raise InputError(
            "`confounding` has no Z to act through. Remove it, or set `groups` or `covariates`."
        )
    if design.family and (style.ratio is not None or design.covariate_shape == "spread"):
        raise refuse_spread(design.outcome)


def _outcome(design: Design, style: Style, means: Floats) -> Outcome:
    if design.family:
        return Discrete(design.outcome, design.family, means)
    noise = ShapedNoise(design.noise, design.sd or style.noise_sd, whole=design.sd is not None)
    return Continuous(noise, "Lower `effect` or raise `sd`.", style.cuts)


def layout_of(
    design: Design, style: Style, names: tuple[str, ...], confounders: MadeUpConfounders
) -> Layout:
    kept = confounders.covariates.kept
    conditions = [Column(f"z{i + 1}" if kept > 1 else style.sole_name) for i in range(kept)]
    if confounders.groups.recorded:
        conditions.insert(0, Column("group" if Column("z") in conditions else "z", names))
    for i, levels in enumerate(design.factors, 1):
        conditions.append(Column(f"f{i}", tuple(f"f{i}_{k + 1}" for k in range(levels))))
    signals = tuple(Column(f"x{i + 1}") for i in range(design.signals))
    cluster, time = "cluster" if design.clustered else None, "time" if design.timed else None
    return Layout(Column("y", style.classes), signals, tuple(conditions), cluster, time)
