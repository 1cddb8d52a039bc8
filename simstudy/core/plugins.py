"""What plug-in methods and scenarios share: declarations, keywords and sweeps."""

import inspect
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from simstudy.core.settings import as_list, combinations
from simstudy.support.errors import InputError, unknown
from simstudy.usercode.sources import is_reference, load_reference

Function = TypeVar("Function")
_SEQUENCES = re.compile(r"\b(list|tuple|sequence)\b", re.IGNORECASE)


def declare(**keys: object) -> Callable[[Function], Function]:
    """Keep a plug-in's declarations with its code.

    Parameters
    ----------
    **keys
        Any keys of `methods.plugin` or `scenarios.plugin`, or values for the function's own
        keywords. Keys given there, or in a study file, win over these.

    Returns
    -------
    callable
        A decorator, which gives back the same function.

    Examples
    --------
    >>> import simstudy
    >>> @simstudy.declare(null="mean", name="mine")
    ... def my_test(x, y, z, rng):
    ...     return rng.uniform()
    >>> simstudy.methods.plugin(my_test).name
    'mine'
    """

    def attach(function: Function) -> Function:
        function.simstudy_declarations = keys  # type: ignore[attr-defined]
        return function

    return attach


def open_plugin(function: Any, keys: Mapping[str, Any]) -> tuple[Any, str, dict[str, Any]]:
    """The function, its name, and its own declarations overlaid with `keys`."""
    function = load_reference(function) if is_reference(function) else function
    own = getattr(function, "__wrapped__", function)
    try:
        inspect.signature(function)
    except (TypeError, ValueError):
        raise InputError(
            f"A plug-in is a Python function or 'file.py:function', not {reprlib.repr(own)}."
        ) from None
    named = getattr(function, "func", function)
    name = getattr(named, "__name__", type(named).__name__).strip("<>")
    declared = getattr(function, "simstudy_declarations", getattr(own, "simstudy_declarations", {}))
    return function, name, {**declared, **keys}


def keyword_sets(
    function: Any,
    fixed: Sequence[str],
    given: Mapping[str, Any],
    also_valid: Sequence[str],
    supplied: Sequence[str] = (),
) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """For each combination of swept keywords: those with the defaults, and those alone.

    Each call passes the `fixed` arguments by position, and the `supplied` ones by name.
    """
    signature = inspect.signature(function)
    entries = signature.parameters
    further = {
        name: entry
        for name, entry in list(entries.items())[len(fixed) :]
        if entry.kind not in (entry.VAR_KEYWORD, entry.VAR_POSITIONAL) and name not in supplied
    }
    takes_any = any(entry.kind is entry.VAR_KEYWORD for entry in entries.values())
    for name in given:
        if name not in further and not takes_any:
            raise unknown("setting", name, [*further, *also_valid])
    try:
        signature.bind(*fixed, **dict.fromkeys(supplied), **given)
    except TypeError as error:
        wanted = ", ".join(fixed)
        raise InputError(
            f"A plug-in is called with ({wanted}) and its keys, but this one takes {signature}: "
            f"{error}. Give it all of those parameters, even if it leaves one unused."
        ) from None
    defaults = {name: e.default for name, e in further.items() if e.default is not e.empty}
    values = {
        name: as_list(value) if _is_plugin_sweep(value, further.get(name)) else [value]
        for name, value in sorted(given.items())
    }
    return [(defaults | chosen, chosen) for chosen in combinations(values)]


def _is_plugin_sweep(value: Any, entry: inspect.Parameter | None) -> bool:
    """A list is a sweep unless the parameter's default or annotation is a list itself.

    A range or an array may well be meant whole, so it is a sweep only in place of one number.
    """
    if isinstance(value, range | np.ndarray) and np.ndim(value) == 1 and len(value):
        return entry is not None and isinstance(entry.default, int | float)
    if not isinstance(value, list) or not value:
        return False
    if entry is None:
        return True
    annotated = _SEQUENCES.search(str(entry.annotation))  # which may be text, or optional
    return not annotated and not isinstance(entry.default, list | tuple)
