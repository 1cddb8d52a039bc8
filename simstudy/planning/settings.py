"""Change one numeric setting of a scenario, and choose the axis along which to search it."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from math import copysign, sqrt

import numpy as np

from simstudy.core.scenario import Scenario
from simstudy.core.streams import stream
from simstudy.methods.residuals import centred
from simstudy.planning.axis import Axis
from simstudy.support.errors import InputError, unknown

CLUSTERING = ("clusters", "cluster_size")
FIRST_CLUSTERING = 20
# A built-in kind takes one setting of each group.
_RIVALS = (CLUSTERING, ("difference", "cohens_d", "odds_ratio", "risk_ratio"))
_FIRST_VALUES = (0, 1, 0.3, 4, 64)
_SAMPLED_ROWS = 2000


def changed(scenario: Scenario, name: str, value: float) -> Scenario:
    rivals = next((group for group in _RIVALS if name in group and scenario.batched), ())
    cleared = {rival: None for rival in rivals if scenario.settings.get(rival) is not None}
    return scenario.with_settings(**{**cleared, name: value})


def own_name(scenario: Scenario, name: str) -> str:
    """The name "effect" stands for whichever setting holds the scenario's effect."""
    return scenario.effect_setting if name == "effect" else name


def having(scenarios: Sequence[Scenario], name: str) -> list[Scenario]:
    """Those that have this setting. Raises `InputError` if none has."""
    found = [scenario for scenario in scenarios if own_name(scenario, name) in scenario.settings]
    if not found and name == "effect":
        raise InputError("No scenario has an `effect`. Name one of its own settings instead.")
    if not found and len(scenarios) == 1 and scenarios[0].batched:
        changed(scenarios[0], name, 0)  # its kind's refusal may say why it lacks the setting
    if not found:
        raise unknown("setting", name, (key for s in scenarios for key in s.settings))
    return found


def with_a_value(scenario: Scenario, name: str) -> Scenario:
    """The scenario with a number for this setting, to start from."""
    value = scenario.settings[name]
    if value is not None:
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise InputError(f"`{name}` is not a number here. Name a setting that is one.")
        return scenario
    faults = []
    for value in (FIRST_CLUSTERING,) if name in CLUSTERING else _FIRST_VALUES:
        try:
            return changed(scenario, name, value)
        except InputError as fault:
            faults.append(fault)
    raise faults[-1]


def is_whole(scenario: Scenario, name: str) -> bool:
    """It is if it is declared an `int`, or is given as one and cannot take a fraction."""
    value = scenario.settings[name]
    if not isinstance(value, int):
        return False
    for function in getattr(scenario.remake, "args", ()):  # a plug-in's
        declared = inspect.signature(function).parameters.get(name)
        if declared and declared.annotation in (int, "int"):
            return True
    for fraction in (0.01, -0.01):
        with suppress(InputError):
            changed(scenario, name, value + fraction)
            return False
    return True


def with_axis(given: Scenario, name: str, n: int) -> tuple[Scenario, Axis] | None:
    """The axis of a setting, and the scenario at its start; None if no effect makes a link."""
    scenario = with_a_value(given, name)
    if name != scenario.effect_setting:
        return scenario, Axis.unknown(name, scenario.settings[name], is_whole(scenario, name))
    # Of the effect that was given, only its side counts.
    null, ratio = changed(scenario, name, scenario.no_effect), scenario.no_effect == 1
    unit = 1.0 if ratio or name == "cohens_d" else _outcome_sd(null)
    guess = copysign(3 * unit / sqrt(n), (given.effect or given.no_effect) - given.no_effect)
    axis = Axis.of_effect(name, guess, ratio)
    for start in axis.starts:
        with suppress(InputError):
            linked = changed(null, name, axis.value(start))
            return None if linked.truth.is_null else (linked, axis)
    return None


def _outcome_sd(scenario: Scenario) -> float:
    """Within groups. A plug-in has an example, so that its code need not run here."""
    rows = max(_SAMPLED_ROWS, scenario.min_rows)
    data = scenario.example or scenario.draw(rows, 1, stream("plan")).dataset(0)
    data = data.rows(~np.isnan(data.y))
    return float(centred([data.y], data.groups).std()) or 1.0
