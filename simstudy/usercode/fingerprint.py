"""A digest of a function with everything of the user's that it uses, stable between runs.

A pickle will not do: it names an importable function without its code, and holds file names,
line numbers and object identities that change while the behaviour does not.
"""

import dis
import pickle
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from hashlib import blake2b
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from simstudy.support.files import short_hash
from simstudy.usercode.global_streams import global_random_state
from simstudy.usercode.sources import (
    FileObject,
    Source,
    imported_by,
    is_local_module,
    local_sources,
)

_TRUSTED_PACKAGES = {"simstudy", "numpy", "pandas", "numba", *sys.stdlib_module_names}


@dataclass
class Fingerprint:
    """`files` gives a digest of each module of the user's that was taken in whole.

    `modules` are the user's imported modules that were met, and `sources` the text of those that
    may be imported at call time.
    """

    digest: str = ""
    has_user_code: bool = False
    files: dict[str, str] = field(default_factory=dict)
    modules: set[str] = field(default_factory=set)
    sources: dict[str, Source] = field(default_factory=dict)


def fingerprint(value: Any) -> Fingerprint:
    digest, found = blake2b(digest_size=10), Fingerprint()
    _Digester(SimpleNamespace(write=digest.update), found).dump(value)
    found.digest = digest.hexdigest()
    return found


class _Digester(pickle.Pickler):
    def __init__(self, sink: Any, found: Fingerprint) -> None:
        super().__init__(sink, protocol=5)
        self.fast = True  # no back-references, which depend on which equal objects are shared
        self.found = found
        self.seen: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> Any:
        """A stand-in for `value`, or None to pickle it as it is."""
        if value is None or isinstance(value, str | bytes | int | float | tuple):
            return None
        if value is global_random_state():  # held by scipy's distributions, and never the same
            return "numpy's global generator"
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, FileObject):
            return value.__name__, self._take_files(value.bundle.sources)
        if isinstance(value, ModuleType):
            return value.__name__, self._module(value)
        if isinstance(value, FunctionType | type):
            return value.__qualname__, self._definition(value)
        if is_dataclass(value) and not is_local_module(type(value).__module__):
            # Its fields alone, since what it has cached depends on what was asked of it.
            return type(value), [getattr(value, entry.name, None) for entry in fields(value)]
        return self._instance(value)

    def reducer_override(self, value: Any) -> Any:
        try:
            value.__reduce_ex__(5)
        except Exception:  # a lock or an open file: it can still run in this process
            return str, (type(value).__name__,)
        return NotImplemented

    def _first_visit(self, value: Any) -> bool:
        first = id(value) not in self.seen
        self.seen.setdefault(id(value), (len(self.seen), value))  # held, so its id stays its own
        return first

    def _instance(self, value: Any) -> Any:
        if not isinstance(value, list | dict) and not hasattr(value, "__dict__"):
            return None
        wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
        holds_own = is_local_module(getattr(wrapped, "__module__", "builtins"))
        if holds_own and not is_local_module(type(value).__module__):
            return (wrapped,)  # the user's function, in a library's cache or compiler
        # An object that is met again, perhaps within itself, is known by its place in the walk.
        return None if self._first_visit(value) else self.seen[id(value)][0]

    def _take_files(self, sources: dict[str, Source]) -> dict[str, str]:
        files = {name: short_hash(source.text) for name, source in sources.items()}
        self.found.files |= files
        self.found.has_user_code |= bool(files)
        return files

    def _take_imports(self, names: list[str]) -> dict[str, str]:
        sources = local_sources(names, sys.path) if names else {}
        self.found.sources |= sources
        return self._take_files(sources)

    def _module(self, module: ModuleType) -> Any:
        if not is_local_module(module.__name__) or not self._first_visit(module):
            return None
        self.found.modules.add(module.__name__)
        members = {key: value for key, value in vars(module).items() if not key.startswith("__")}
        return self._take_imports([module.__name__]), members

    def _installed(self, value: FunctionType | type) -> Any:
        """A library's function: known by its name, and by its release unless we depend on it."""
        closure = _closure(value) if "<locals>" in value.__qualname__ else None
        package = value.__module__.partition(".")[0]
        if package in _TRUSTED_PACKAGES:
            return value.__module__, closure
        self.found.has_user_code = True
        release = str(getattr(sys.modules.get(package), "__version__", ""))
        return value.__module__, release, getattr(value, "__code__", None), closure

    def _definition(self, value: FunctionType | type) -> Any:
        if not is_local_module(value.__module__):
            return self._installed(value)
        if not self._first_visit(value):
            return None
        self.found.has_user_code = True
        self.found.modules.add(value.__module__ or "__main__")  # `exec` may give it none
        if isinstance(value, type):
            return value.__bases__, _class_members(value)
        steps = list(_instructions(value.__code__))
        used = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
        return (
            value.__code__,
            value.__defaults__,
            value.__kwdefaults__,
            _closure(value),
            {name: value.__globals__[name] for name in used if name in value.__globals__},
            {key: v for key, v in vars(value).items() if key != "simstudy_declarations"},
            self._take_imports(_imports(steps, value.__globals__.get("__package__") or "")),
        )


def _closure(function: Any) -> list[Any]:
    cells = getattr(function, "__closure__", None) or ()
    return [cell.cell_contents for cell in cells if cell != CellType()]  # empty until assigned


def _class_members(cls: type) -> dict[str, Any]:
    members = {
        name: getattr(value, "__func__", None) or getattr(value, "fget", value)
        for name, value in vars(cls).items()
    }
    return {
        name: value
        for name, value in members.items()
        if isinstance(value, FunctionType) or not name.startswith("__")
    }


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of nested functions and classes too."""
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _imports(steps: list[dis.Instruction], package: str) -> list[str]:
    """An import follows two constants: its leading dots, and the names that it takes."""
    return [
        name
        for dots, taken, step in zip(steps, steps[1:], steps[2:], strict=False)
        if step.opname == "IMPORT_NAME"
        for name in imported_by(dots.argval, step.argval, taken.argval or (), package)
    ]
