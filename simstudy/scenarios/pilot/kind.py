"""The kind `pilot`."""

from dataclasses import fields, replace
from functools import partial
from os import PathLike, fspath
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from simstudy.core.data import Floats
from simstudy.core.factories import scenario_factory
from simstudy.core.formula import DependenceSearch
from simstudy.core.groups import constant_within
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Codes, Names, Number, Positive
from simstudy.scenarios.design import Design, Dropout, OutcomeType
from simstudy.scenarios.factory import EFFECT
from simstudy.scenarios.generator import Recipe, generate
from simstudy.scenarios.laws import Shape
from simstudy.scenarios.links import AT, STEEPNESS, LinkChoice, link_shape
from simstudy.scenarios.pilot.borrowed_noise import BorrowedNoise
from simstudy.scenarios.pilot.dependence import fitted_dependence
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.ingredients import BorrowedConfounders, BorrowedSignals
from simstudy.scenarios.pilot.moments import shared_moments
from simstudy.scenarios.pilot.noise import without_own_link
from simstudy.scenarios.pilot.outcomes import fitted_outcome, outcome_type
from simstudy.scenarios.pilot.reading import (
    PilotTable,
    cautions_about,
    read_pilot,
    signal_position,
    tiny_effect,
)
from simstudy.scenarios.pilot.resemblance import Resemblance
from simstudy.scenarios.pilot.slopes import SlopeSpread
from simstudy.scenarios.pilot.ties import loosened
from simstudy.scenarios.presets import Build, described
from simstudy.scenarios.units import DependenceModel
from simstudy.support.errors import InputError
from simstudy.support.progress import progress_line, tell

_SPREAD_REACH = 3.0  # in SDs: beyond it, one extreme row would set the whole variance


def _one_table(value: Any) -> Any:
    if isinstance(value, list | tuple):
        raise ValueError("it should be a path or a DataFrame")
    return fspath(value) if isinstance(value, PathLike) else value


def _without_made_up_settings(build: Build) -> Build:
    reason = "A pilot takes that from its table. Remove it, or use a made-up kind such as `linear`."
    build.refusals = {setting.name: reason for setting in fields(Design)}  # type: ignore[attr-defined]
    return build


@scenario_factory
@described
@_without_made_up_settings
def pilot(
    table: Annotated[Any, BeforeValidator(_one_table)],
    formula: str,
    link: LinkChoice = "linear",
    effect: Number | None = None,
    signal: str | None = None,
    signals: Names | None = None,
    at: Number = AT,
    steepness: Positive = STEEPNESS,
    noise: Shape | None = None,
    dropout: Dropout = 0.0,
    dependence: DependenceSearch = "auto",
    outcome: OutcomeType | None = None,
    missing: Codes | None = None,
    encoding: str | None = None,
) -> Scenario:
    """Data like your own table's, with any link in it removed and a chosen one added.

    Group shares, means and spreads, the signals' joint distribution and the shape of the noise
    come from `table`. So do any clusters and any order in time: more rows then mean more clusters,
    or a longer series.

    Parameters
    ----------
    table : path or pandas.DataFrame
        The pilot data. Rows that lack the outcome, Z or a signal that is drawn are left out.
    formula : str
        The columns' roles, such as "scrap ~ . | ball_type", with any `cluster()` and `time()`.
    effect : float, optional
        The size of the link, in the outcome's units. By default it is 0.09, or there is no link if
        the outcome cannot hold one so large.
    signal : str, optional
        The linked signal; by default the first that is numeric or has two categories.
    signals : list of str, optional
        Draw only these, beside the linked one.
    noise : {"normal", "heavy", "skewed"}, optional
        Give a continuous outcome's noise this shape in place of the pilot's, at the same SD.
    dependence : {"auto", "declared"}
        Whether to look for dependent rows as `analyze` does, or to trust the formula alone.
    outcome : {"continuous", "binary", "count", "ordinal"}, optional
        The type of outcome, where its values leave that in doubt.
    missing : list of numbers or str, optional
        Codes that mean a missing value, as in `analyze`. An empty list says that there are none.
    encoding : str, optional
        The file's code page, as in `analyze`.

    Examples
    --------
    >>> from simstudy import scenarios
    >>> scenario = scenarios.pilot("factory.csv", "scrap ~ . | ball_type", dropout=0.1)
    >>> scenario.truth.linked, scenario.sample(1000).n
    (['x1'], 900)
    """
    settings = dict(locals())
    for setting, usual, owner in (("at", AT, "threshold"), ("steepness", STEEPNESS, "saturating")):
        if settings[setting] != usual and link != owner:
            raise InputError(f'`{setting}` shapes another link. Remove it, or set link="{owner}".')
    needed = () if signals is None else (*filter(None, [signal]), *signals)
    with progress_line("Reading the pilot"):
        read = (
            table
            if isinstance(table, PilotTable)
            else read_pilot(table, formula, dependence, signal, needed, missing, encoding)
        )
        tell("Fitting the pilot")
        data, linked, growing, notes = read.data, read.linked, read.growing, list(read.notes)
        unlinked = without_own_link(data, linked, read.balanced.get(linked))
        kind = outcome_type(data, unlinked, outcome, notes)
        alike = Resemblance.of(replace(data, y=unlinked))
        fit = Fit.of(data, unlinked, kind != "continuous", alike, read.balanced, read.scheduled)
    effect = EFFECT if effect is None else effect
    notes += [*cautions_about(fit, bool(growing)), *tiny_effect(fit, effect)]
    if signals is not None:
        kept = sorted({linked, *(signal_position(name, data.layout) for name in signals)})
        fit, alike, linked = fit.with_signals(kept), alike.with_signals(kept), kept.index(linked)
    assigned = _assigned_whole(fit, alike)
    fit = fit.unconfounded(assigned)
    shape = link_shape(link, at, steepness)
    fit, mixing = loosened(fit, alike, linked) if data.dependent else (fit, None)
    straight = shape.function is None and not shape.opposed
    own_noise = BorrowedNoise.of(fit, alike, noise, kind != "continuous")
    fitted, levels = fitted_outcome(fit, kind, own_noise)
    borrowed, cast = BorrowedSignals.of(fit, linked, straight, mixing, levels)
    if shape.spread:
        shape = replace(shape, function=_within_reach)
    confounders = BorrowedConfounders(fit, levels, growing, borrowed.design_order)
    borrowed = replace(borrowed, assigned=tuple(assigned))
    recipe = Recipe(fit.data.layout, confounders, borrowed, fitted, dropout)
    if data.dependent or growing:
        recipe = replace(recipe, dependence=_dependence(borrowed, own_noise, alike, growing, notes))
    name = getattr(link, "__name__", "own") if callable(link) else link
    strata = confounders.strata(cast.laws[0], pooled=not shape.opposed)
    try:
        scenario = generate(recipe, shape, effect, cast, strata)
    except InputError:
        if settings["effect"] is not None:
            raise
        effect, scenario = 0.0, generate(recipe, shape, 0.0, cast, strata)
        notes.append(f"There is no link, as an effect of {EFFECT} does not fit. Set `effect`.")
    return replace(
        scenario,
        settings={"effect": effect},
        only=partial(_only, settings | {"table": read, "effect": effect}),
        notes=tuple(notes),
        outcome_type=kind,
        stream_name=f"pilot {data.n} {len(fit.data.x)} {linked} {name} {effect}",
    )


def _dependence(
    signals: BorrowedSignals,
    noise: BorrowedNoise,
    alike: Resemblance,
    growing: tuple[int, ...],
    notes: list[str],
) -> DependenceModel:
    fit, linked, values = signals.fit, signals.linked, noise.at_scores()
    if (spread := SlopeSpread.of(fit, linked)) is None:
        return fitted_dependence(fit, alike, growing, values)
    notes.append(spread.note(fit.data.layout, linked, signals.scale))
    alike = spread.taken_from(alike)
    model = fitted_dependence(fit, alike, growing, values)
    return spread.added_to(model, values, alike, signals.scale)


def _assigned_whole(fit: Fit, alike: Resemblance) -> list[int]:
    """The signals with one value a cluster or moment, which they would lose by following this Z."""
    data, assigned = fit.data, np.zeros(len(fit.data.x), bool)
    if data.cluster is not None and not constant_within(data.z, data.cluster).all():
        assigned |= alike.whole[1:]
    if (moments := shared_moments(data)) is not None and not constant_within(data.z, moments).all():
        assigned |= constant_within(data.x, moments) & [not own for own in fit.placed]
    return np.flatnonzero(assigned).tolist()


def _within_reach(driver: Floats) -> Floats:
    return np.clip(driver, -_SPREAD_REACH, _SPREAD_REACH)


def _only(settings: dict[str, Any], names: tuple[str, ...]) -> Scenario:
    return pilot(**settings | {"signals": names})
