"""Check the keywords given to a kind against its annotations, and expand sweeps."""

import inspect
import reprlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import product
from math import prod
from typing import Annotated, Any

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
)

from simstudy.support.errors import InputError, unknown
from simstudy.support.limits import MAX_CELLS, refuse_above

_CONFIG = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


def as_list(value: Any) -> Any:
    """Let one value stand where a list may."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


Number = Annotated[float, BeforeValidator(_not_a_flag)]
Whole = Annotated[int, BeforeValidator(_not_a_flag)]
Count = Annotated[Whole, Field(ge=1)]
Share = Annotated[Number, Field(gt=0, lt=1)]
Positive = Annotated[Number, Field(gt=0)]
Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Codes = Annotated[tuple[int | float | str, ...], BeforeValidator(as_list)]
Sizes = Annotated[
    tuple[Count, ...],
    Field(min_length=1),
    BeforeValidator(as_list),
    AfterValidator(lambda sizes: tuple(sorted(set(sizes)))),
]


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(tuple[annotation], config=_CONFIG)


def checked(name: str, value: Any, annotation: Any) -> Any:
    """`value` as `annotation` describes it, or an `InputError` that names the setting."""
    try:
        return _adapter(annotation).validate_python((value,))[0]
    except ValidationError as error:
        problem = error.errors()[0]
    if isinstance(value, str):  # a choice typed in another letter case
        with suppress(ValidationError):
            return _adapter(annotation).validate_python((value.strip().lower(),))[0]
    if problem["type"] == "too_short" and not problem["input"]:
        raise InputError(f"{name} is empty. Give at least one value.")
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    raise InputError(f"{name} = {reprlib.repr(value)} is not valid: {reason.rstrip('.')}.")


@cache
def parameters(kind: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """A kind's own settings, with the annotations that its public signature leaves out."""
    return inspect.signature(getattr(kind, "build", kind)).parameters


def choices(
    kind: Callable[..., Any], given: Mapping[str, Any], also_valid: Iterable[str] = ()
) -> dict[str, list[Any]]:
    """The values that each setting takes: several where a list stands for one value.

    A kind's `refusals` say why it lacks settings that its relatives have.
    """
    declared = parameters(kind)
    for name in given:
        if name not in declared:
            if reason := getattr(kind, "refusals", {}).get(name):
                raise InputError(f"`{name}` cannot be set here. {reason}")
            raise unknown("setting", name, [*declared, *also_valid])
    values = {}
    for name, entry in declared.items():
        if name in given:
            listed = as_list(given[name]) if is_sweep(given[name], entry) else [given[name]]
            values[name] = [checked(name, value, entry.annotation) for value in listed]
        elif entry.default is entry.empty:
            raise InputError(f"The setting {name!r} is missing. Add it.")
        else:
            values[name] = [entry.default]
    return values


def is_sweep(value: Any, setting: inspect.Parameter) -> bool:
    """Whether this is a list, where the setting takes one value."""
    if not isinstance(value, list | tuple | range | np.ndarray) or len(value) == 0:
        return False
    try:
        checked(setting.name, as_list(value), setting.annotation)  # older numpy takes [9] for 9
    except InputError:
        return True
    return setting.annotation is Any


def combinations(values: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    count = prod(map(len, values.values()))
    refuse_above(MAX_CELLS, count, "The number of swept settings", "Sweep fewer values.")
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def show(value: Any) -> str:
    """A setting as it would be typed, with no memory address, so the same in every run."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {show(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(show, value)) + "]"
    if isinstance(value, np.ndarray | np.generic):
        return show(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return repr(value)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return " ".join(repr(value).split(" at 0x")[0].split())
    return getattr(value, "__name__", type(value).__name__)


def call_text(kind: str, settings: Mapping[str, Any]) -> str:
    """The SPEC that gives `kind` with these settings."""
    arguments = ", ".join(f"{name}={show(value)}" for name, value in settings.items())
    return f"{kind}({arguments})" if arguments else kind
