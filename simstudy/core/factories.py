"""Decorators that make a plain function a public factory of methods or scenarios.

The function is written for one checked value of each parameter. The factory adds the checking,
the keywords that every method or scenario takes, sweeps, and the record's name and settings.
A sweep returns a list of records.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, wraps
from typing import Annotated, Any

from pydantic import Field

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.core.settings import (
    Count,
    Names,
    call_text,
    checked,
    choices,
    combinations,
    parameters,
    show,
)
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_REPLICATES
from simstudy.usercode.sources import is_reference, load_reference

# Settings whose text may point at the user's own code, as "file.py:name" or "module:name".
CODE_SETTINGS = ("learner", "link", "metric")
METHOD_KEYS = ("name", "signals", "replicates", "skip")

Label = Annotated[str, Field(min_length=1, max_length=200)]
Replicates = Annotated[Count, Field(le=MAX_REPLICATES)]


def method_factory(build: Callable[..., Method]) -> Callable[..., Any]:
    """Also accepts `name`, `signals` (test only these), `replicates` and `skip` (scenarios)."""

    @wraps(build)
    def factory(*values: Any, **given: Any) -> Method | list[Method]:
        common = {key: given.pop(key) for key in METHOD_KEYS if key in given}
        made = [
            finish_method(build(**settings), build.__name__, settings, changed, **common)
            for settings, changed in _each_setting(build, values, given, METHOD_KEYS)
        ]
        return one_or_list(made)

    return factory


def scenario_factory(build: Callable[..., Scenario]) -> Callable[..., Any]:
    """Also accepts `name`."""

    @wraps(build)
    def factory(*values: Any, name: str | None = None, **given: Any) -> Scenario | list[Scenario]:
        made = [
            finish_scenario(build(**settings), build.__name__, settings, changed, name, factory)
            for settings, changed in _each_setting(build, values, given, ("name",))
        ]
        return one_or_list(made)

    return factory


def one_or_list(made: list[Any]) -> Any:
    return made[0] if len(made) == 1 else made


def finish_method(
    method: Method,
    kind: str,
    settings: Mapping[str, Any],
    changed: Mapping[str, Any],
    name: str | None = None,
    signals: Any = None,
    replicates: int | None = None,
    skip: Any = (),
) -> Method:
    if signals is not None and method.joint:
        raise InputError(f"{kind} tests all signals together, so it takes no `signals`. Remove it.")
    if signals is not None:
        signals = checked("signals", signals, Annotated[Names, Field(min_length=1)])
        changed = {**changed, "signals": signals}
    return replace(
        method,
        kind=kind,
        name=checked("name", name or kind, Label),
        settings=settings,
        spec=call_text(kind, changed),
        signals=signals,
        replicates=None if replicates is None else checked("replicates", replicates, Replicates),
        skip=checked("skip", skip, Names),
    )


def finish_scenario(
    scenario: Scenario,
    kind: str,
    settings: Mapping[str, Any],
    changed: Mapping[str, Any],
    name: str | None,
    factory: Callable[..., Any],
) -> Scenario:
    """A scenario that sets its own `stream_name` keeps it: a path must not decide the draws."""
    spec = call_text(kind, changed)
    return replace(
        scenario,
        kind=kind,
        name=checked("name", name or kind, Label),
        settings=settings,
        spec=spec,
        stream_name=scenario.stream_name or spec,
        remake=partial(factory, name=name, **changed),
    )


def _each_setting(
    build: Callable[..., Any], values: tuple[Any, ...], given: dict[str, Any], common: Any
) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """All settings of each combination, and those of them that are not at their default."""
    declared = parameters(build)
    if len(values) > len(declared):
        raise InputError(f"{build.__name__} takes at most {len(declared)} settings.")
    given = dict(zip(declared, values, strict=False)) | given
    given |= {key: _with_code(given[key]) for key in CODE_SETTINGS if key in given}
    return [
        (settings, {key: v for key, v in settings.items() if show(v) != show(declared[key][1])})
        for settings in combinations(choices(build, given, common))
    ]


def _with_code(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_code(item) for item in value]
    return load_reference(value) if is_reference(value) else value
