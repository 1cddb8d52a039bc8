"""Follow some code into simstudy's own: which definitions and libraries can it run?

It goes by definition, not by file, so that a change to one method or learner leaves the rows of
the others standing. A member of a class or module counts once any code in reach uses its name.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from simstudy.support.files import short_hash
from simstudy.usercode.fingerprint import Fingerprint, built_in, fingerprint, is_built_in, members

# Python calls a class's other special methods without naming them. These change no result.
_IDLE_METHODS = {"__repr__", "__str__", "__hash__", "__eq__", "__setattr__", "__delattr__"}
# These ask for rows or read them. A plug-in's file names them if it is also a script.
_AROUND_ROWS = tuple(
    f"simstudy.{package}"
    for package in ("api", "engine", "planning", "report", "summary", "testing")
)


@dataclass(frozen=True, eq=False)
class Reach:
    """A digest of each of simstudy's definitions, one of them all, and the modules in use."""

    definitions: dict[str, str]
    digest: str
    imports: frozenset[str]


def reach(*starts: Fingerprint) -> Reach:
    built_ins, imports, words = (
        frozenset().union(*(getattr(start, part) for start in starts))
        for part in ("built_ins", "imports", "words")
    )
    return _reach(built_ins, imports, words)


@cache
def definition(name: str) -> Fingerprint:
    value = built_in(name)
    if isinstance(value, ModuleType):
        return Fingerprint(imports={value.__name__})
    return fingerprint(value, opened=value)


@lru_cache(maxsize=256)
def _reach(built_ins: frozenset[str], imports: frozenset[str], words: frozenset[str]) -> Reach:
    digests: dict[str, str] = {}
    candidates: dict[str, str] = {}
    # simstudy's own code says `test` and `run` of other things, and never means the package's.
    unmeant = {name for name, word in _members("simstudy").items() if word not in words}
    waiting = _behind_rows(built_ins | _own_modules(imports))
    while waiting:
        found = {name: definition(name) for name in waiting}
        digests |= {name: one.digest for name, one in found.items()}
        imports = imports.union(*(one.imports for one in found.values()))
        words = words.union(*(one.words for one in found.values()))
        for name in found:
            candidates |= _members(name)
        used = {name for name, word in candidates.items() if word in words or word.endswith("__")}
        named = (used - unmeant).union(
            *(one.built_ins for one in found.values()), _own_modules(imports)
        )
        waiting = _behind_rows(named - digests.keys())
    definitions = dict(sorted(digests.items()))
    imports |= {name.partition(":")[0] for name in definitions}
    return Reach(definitions, short_hash(repr(definitions).encode()), imports)


def _behind_rows(names: Iterable[str]) -> set[str]:
    return {name for name in names if not name.startswith(_AROUND_ROWS)}


def _own_modules(imports: frozenset[str]) -> set[str]:
    """`from module import name` may mean a module of that name, or a definition."""
    return {name for name in imports if is_built_in(name) and _is_module(name)}


@cache
def _is_module(name: str) -> bool:
    try:
        return find_spec(name) is not None
    except ImportError:
        return False


@cache
def _members(name: str) -> dict[str, str]:
    """The full name of each member of a class or module, and the word that code would use."""
    value: Any = built_in(name)
    if isinstance(value, type) and name == f"{value.__module__}:{value.__qualname__}":
        return {f"{name}.{word}": word for word in members(value).keys() - _IDLE_METHODS}
    if ":" in name:
        return {}
    # Its other values are its state, or submodules that happen to have been imported so far.
    plain = [word for word, member in vars(value).items() if word.isupper() or callable(member)]
    listed = getattr(value, "__all__", plain)
    return {f"{name}:{word}": word for word in listed if not word.endswith("__")}
