"""Make methods and scenarios from a kind and its keys, or from a SPEC such as "gcm(...)"."""

import ast
from collections.abc import Mapping
from itertools import accumulate
from math import prod
from pathlib import Path
from types import ModuleType
from typing import Any

from simstudy import methods, scenarios
from simstudy.core.factories import CODE_SETTINGS
from simstudy.core.scenario import Scenario
from simstudy.core.settings import as_list, is_sweep, parameters
from simstudy.support.errors import InputError, unknown
from simstudy.support.limits import refuse_nested
from simstudy.usercode.sources import is_reference, load_reference
from simstudy.usercode.trials import load_tried

_WORDS = {"true": True, "false": False, "none": None}


def kinds(registry: ModuleType) -> dict[str, Any]:
    """The built-in kinds of `simstudy.methods` or `simstudy.scenarios`, by name."""
    return {kind: getattr(registry, kind) for kind in registry.__all__ if kind != "plugin"}


def parse_scenario(spec: str) -> Scenario:
    made = build(scenarios, spec)
    if len(made) > 1:
        raise InputError(f"{spec} is a sweep of {len(made)}. Give one value, or use a study file.")
    return made[0]


def build(
    registry: ModuleType, spec: str, keys: Mapping[str, Any] | None = None, folder: Path = Path()
) -> list[Any]:
    """A record for each swept combination. Paths are taken relative to `folder`."""
    kind, written = _split_call(spec.strip())
    keys = {key: _located(key, value, folder) for key, value in {**written, **(keys or {})}.items()}
    if is_reference(kind):
        return as_list(registry.plugin(load_tried(kind, folder), **keys))
    if kind.endswith(".py"):
        raise InputError(f"Name the function too, as in '{kind}:my_function'.")
    known = kinds(registry)
    if kind.lower() not in known:
        raise unknown("method" if registry is methods else "scenario", kind, known)
    return as_list(known[kind.lower()](**keys))


def sweep_size(registry: ModuleType, spec: str, keys: Mapping[str, Any]) -> int:
    """How many records `build` gives for a built-in kind, without making them; otherwise 1."""
    kind, written = _split_call(spec.strip())
    known = kinds(registry).get(kind.lower())
    settings, given = parameters(known) if known else {}, {**written, **keys}
    swept = (key for key in given if key in settings and is_sweep(given[key], settings[key]))
    return prod(len(given[key]) for key in swept)


def _split_call(spec: str) -> tuple[str, dict[str, Any]]:
    if is_reference(spec) or "(" not in spec:
        return spec, {}
    opening = spec.index("(")
    refuse_nested(_bracket_depth(spec))
    try:
        call = ast.parse("kind" + spec[opening:], mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            keys = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}
            return spec[:opening].strip(), keys
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass  # Python's parser has all these ways to say that it is no literal
    shortened = spec if len(spec) <= 200 else f"{spec[:200]}..."
    raise InputError(
        f"Cannot read {shortened!r}. Write a name, or a call with literal keywords such as "
        "linear(effect=0.1, noise='heavy')."
    )


def _bracket_depth(spec: str) -> int:
    return max(accumulate((letter in "([{") - (letter in ")]}") for letter in spec))


def _literal(node: ast.expr) -> Any:
    """A bare word is text, since shells eat quotes."""
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.lower(), node.id)
    return ast.literal_eval(node)


def _located(key: str, value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_located(key, item, folder) for item in value]
    if key == "table" and isinstance(value, str):
        return str(folder / value)
    return load_reference(value, folder) if key in CODE_SETTINGS and is_reference(value) else value
