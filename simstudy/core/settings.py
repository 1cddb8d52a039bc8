"""Check the keywords given to a factory against its annotations, and expand sweeps."""

import inspect
import reprlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from math import prod
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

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
def parameters(factory: Callable[..., Any]) -> dict[str, tuple[Any, Any]]:
    """Each parameter's annotation and default."""
    signature = inspect.signature(factory).parameters
    return {name: (entry.annotation, entry.default) for name, entry in signature.items()}


def choices(
    factory: Callable[..., Any], given: Mapping[str, Any], also_valid: Sequence[str]
) -> dict[str, list[Any]]:
    """The values that each parameter takes: several where a list stands for one value."""
    declared = parameters(factory)
    for name in given:
        if name not in declared:
            raise unknown("setting", name, [*declared, *also_valid])
    values = {}
    for name, (annotation, default) in declared.items():
        if name in given:
            values[name] = _one_or_many(name, given[name], annotation)
        elif default is inspect.Parameter.empty:
            raise InputError(f"The setting {name!r} is missing. Add it.")
        else:
            values[name] = [default]
    return values


def _one_or_many(name: str, value: Any, annotation: Any) -> list[Any]:
    listed = isinstance(value, list | tuple | range | np.ndarray) and len(value) > 0
    if listed and annotation is Any:
        return as_list(value)
    try:
        return [checked(name, value, annotation)]
    except InputError:
        if not listed:
            raise
    return [checked(name, item, annotation) for item in as_list(value)]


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
