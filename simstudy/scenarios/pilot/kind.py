"""The kind `pilot`."""

from dataclasses import fields, replace
from functools import partial
from os import PathLike, fspath
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator

from simstudy.core.data import Data, Floats, Layout
from simstudy.core.factories import scenario_factory
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Names, Number, Positive
from simstudy.scenarios.design import Design, Dropout
from simstudy.scenarios.factory import EFFECT
from simstudy.scenarios.generator import Recipe, generate
from simstudy.scenarios.laws import Shape
from simstudy.scenarios.links import AT, STEEPNESS, LinkChoice, link_shape
from simstudy.scenarios.pilot.fit import Fit
from simstudy.scenarios.pilot.ingredients import BorrowedConfounders, BorrowedSignals
from simstudy.scenarios.pilot.outcomes import fitted_outcome
from simstudy.scenarios.pilot.pools import FEWEST_ROWS
from simstudy.scenarios.presets import Build, described
from simstudy.support.errors import InputError, unknown

_SPREAD_REACH = 3.0  # in SDs: beyond it, one extreme row would set the whole variance
TOO_SMALL = "The pilot is too small to trust"  # opens the notes that qualify an answer
_TRUSTED_ROWS = 100
_TRUSTED_GROUP_ROWS = 10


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
    effect: Number = EFFECT,
    signal: str | None = None,
    signals: Names | None = None,
    at: Number = AT,
    steepness: Positive = STEEPNESS,
    noise: Shape | None = None,
    dropout: Dropout = 0.0,
) -> Scenario:
    """Data like your own table's, with any link in it removed and a chosen one added.

    Group shares, means and spreads, the signals' joint distribution and the shape of the noise
    come from `table`.

    Parameters
    ----------
    table : path or pandas.DataFrame
        The pilot data. Rows with a missing value are left out.
    formula : str
        The columns' roles, such as "scrap ~ . | ball_type".
    signal : str, optional
        The linked signal; by default the first that is numeric or has two categories.
    signals : list of str, optional
        Draw only these, beside the linked one.
    noise : {"normal", "heavy", "skewed"}, optional
        Give a continuous outcome's noise this shape in place of the pilot's, at the same SD.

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
    data, notes = _read(table, formula)
    fit = Fit.of(data)
    linked = _linked_position(signal, data.layout)
    notes += [*_cautions(fit), *_tiny_effect(fit, effect)]
    if signals is not None:
        kept = sorted({linked, *(_position(name, data.layout) for name in signals)})
        fit, linked = fit.with_signals(kept), kept.index(linked)
    shape = link_shape(link, at, steepness)
    borrowed, cast = BorrowedSignals.of(
        fit, linked, straight=shape.function is None and not shape.opposed
    )
    if shape.spread:
        shape = replace(shape, function=_within_reach)
    outcome, levels = fitted_outcome(fit, noise)
    confounders = BorrowedConfounders(fit, levels)
    recipe = Recipe(fit.data.layout, confounders, borrowed, outcome, dropout)
    name = getattr(link, "__name__", "own") if callable(link) else link
    return replace(
        generate(recipe, shape, effect, cast, confounders.strata(pooled=not shape.opposed)),
        only=partial(_only, settings),
        notes=tuple(notes),
        stream_name=f"pilot {data.n} {len(fit.data.x)} {linked} {name} {effect}",
    )


def _within_reach(driver: Floats) -> Floats:
    return np.clip(driver, -_SPREAD_REACH, _SPREAD_REACH)


def _only(settings: dict[str, Any], names: tuple[str, ...]) -> Scenario:
    return pilot(**settings | {"signals": names})


def _read(source: Any, formula: str) -> tuple[Data, list[str]]:
    from simstudy.tables import read_table

    table = read_table(source, formula)
    notes, rows = list(table.notes), table.complete(table.formula.signals)
    if not rows.all():
        notes.append(f"The pilot uses the {rows.sum():,} of {len(rows):,} rows with every signal.")
    if rows.sum() < FEWEST_ROWS:
        raise InputError("The pilot has too few complete rows. Add rows, or name fewer signals.")
    data = table.data(table.formula.signals, rows)
    outcome = data.layout.outcome
    if outcome.classes > 2 or not np.ptp(data.y):
        raise InputError(
            f"A pilot's outcome must be a number that varies or have two categories, but "
            f"{outcome.name!r} has {len(np.unique(data.y))} value(s). Recode it."
        )
    return data, notes


def _linked_position(signal: str | None, layout: Layout) -> int:
    if signal is not None:
        return _position(signal, layout)
    return next((i for i, column in enumerate(layout.signals) if column.classes <= 2), 0)


def _position(name: str, layout: Layout) -> int:
    if name not in layout.signal_names:
        raise unknown("signal", name, layout.signal_names)
    return layout.signal_names.index(name)


def _cautions(fit: Fit) -> list[str]:
    data, sizes, cautions = fit.data, np.bincount(fit.data.groups), []
    free = data.n - fit.spent
    if free < _TRUSTED_ROWS - 10:
        cautions.append(
            f"{TOO_SMALL} closely: {data.n} rows fix the outcome's variance "
            f"only to about ±{196 * np.sqrt(2 / free):.0f}%, and a sample size planned from it is "
            "as uncertain. Plan for the upper end, or gather more pilot rows."
        )
    if small := int((sizes < _TRUSTED_GROUP_ROWS).sum()):
        cautions.append(
            f"{TOO_SMALL} in {small:,} of its {len(sizes):,} groups, which "
            f"have under {_TRUSTED_GROUP_ROWS} rows. A group with under {FEWEST_ROWS} takes its "
            "spread from the whole pilot."
        )
    return cautions


def _tiny_effect(fit: Fit, effect: float) -> list[str]:
    sd = fit.sds[0]
    if not 0 < abs(effect) < sd / 100:
        return []
    return [
        f"An effect of {effect:g} is tiny beside the outcome's SD of {sd:.3g} given Z. Set "
        f"`effect` in the units of {fit.data.layout.outcome.name!r}."
    ]
