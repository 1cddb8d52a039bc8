"""A digest of a function with everything of the user's that it uses, stable between runs.

A pickle will not do: it names an importable function without its code, and holds file names,
line numbers and object identities that change while the behaviour does not. simstudy's own
definitions and the libraries are only noted here; `reach` follows them.
"""

import pickle
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache, cached_property
from hashlib import blake2b
from importlib import import_module
from os import PathLike
from types import CellType, CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from simstudy.support.files import short_hash
from simstudy.usercode import bytecode
from simstudy.usercode.global_streams import global_random_state
from simstudy.usercode.reads import DATA_SUFFIXES
from simstudy.usercode.sources import FileObject, Source, imports_of, is_local_module, local_sources

_TRUSTED_PACKAGES = {"numpy", "pandas", "numba", "scipy", *sys.stdlib_module_names}


@dataclass
class Fingerprint:
    """A digest, and what was met on the way to it.

    `homes` names the modules and packages that the user's code comes from. `files` gives a digest
    of each of those modules that was taken in whole, and `folders` where they lie. `modules` are
    the imported ones, `sources` the text of those that a worker may need, and `late` those that
    are imported at call time. `renewals` make that code forget what it has cached. `built_ins`
    names simstudy's definitions as "module:name", `imports` the other modules in use, and `words`
    every name and text in the code.
    """

    digest: str = ""
    homes: set[str] = field(default_factory=set)
    files: dict[str, str] = field(default_factory=dict)
    modules: set[str] = field(default_factory=set)
    sources: dict[str, Source] = field(default_factory=dict)
    late: set[str] = field(default_factory=set)
    renewals: list[Callable[[], None]] = field(default_factory=list)
    built_ins: set[str] = field(default_factory=set)
    imports: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)

    @property
    def has_user_code(self) -> bool:
        return bool(self.homes)


def fingerprint(value: Any, opened: Any = None) -> Fingerprint:
    """`opened` is a definition of simstudy's to take in, where others are only named."""
    digest, found = blake2b(digest_size=10), Fingerprint()
    _Digester(SimpleNamespace(write=digest.update), found, opened).dump(value)
    found.digest = digest.hexdigest()
    return found


def is_built_in(module: Any) -> bool:
    return str(module).partition(".")[0] == "simstudy"


def built_in(name: str) -> Any:
    """The module or definition of this name in `Fingerprint.built_ins`; None if there is none."""
    module, _, path = name.partition(":")
    value: Any = import_module(module)
    for part in filter(None, path.split(".")):
        value = members(value).get(part) if isinstance(value, type) else getattr(value, part, None)
    return value


@cache
def _compiled(source: Source) -> CodeType | None:
    try:
        return compile(source.text, source.path, "exec", dont_inherit=True)
    except SyntaxError:  # reported, with its line, if the module is really imported
        return None


class _Digester(pickle.Pickler):
    def __init__(self, sink: Any, found: Fingerprint, opened: Any) -> None:
        super().__init__(sink, protocol=5)
        self.fast = True  # no back-references, which depend on which equal objects are shared
        self.found, self.opened = found, opened
        self.seen: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> Any:
        """A stand-in for `value`, or None to pickle it as it is."""
        if isinstance(value, str | PathLike) and str(value).lower().endswith(DATA_SUFFIXES):
            self.found.words.add(str(value))
        if value is None or isinstance(value, str | bytes | int | float | tuple):
            return None
        if value is global_random_state():  # held by scipy's distributions, and never the same
            return "numpy's global generator"
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, np.ndarray) and self.opened is not None and value.dtype == float:
            return value.astype("<f4").tobytes()  # our tables' last bits vary with the processor
        if type(value).__module__.startswith("llvmlite"):  # its types keep notes as they are used
            return str(value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, FileObject):
            self.found.renewals.append(value.renew)
            return value.__name__, self._take_files(value.bundle.sources)
        if isinstance(value, ModuleType):
            return value.__name__, self._module(value)
        if isinstance(value, FunctionType | type) or _wraps_a_built_in(value):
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
        if callable(value) and isinstance(module := getattr(value, "__module__", None), str):
            self._note_modules([module])  # a compiled function, which is pickled by its name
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
            self._note_modules([type(value).__module__])
            self.found.renewals += [value.cache_clear] if hasattr(value, "cache_clear") else []
            return (wrapped,)  # the user's function, in a library's cache or compiler
        # An object that is met again, perhaps within itself, is known by its place in the walk.
        return None if self._first_visit(value) else self.seen[id(value)][0]

    def _note_modules(self, names: Iterable[str]) -> None:
        self.found.imports.update(names)

    def _take_files(self, sources: dict[str, Source]) -> dict[str, str]:
        for name, source in sources.items():
            self._note_modules(imports_of(name, source))
            self.found.folders.add(source.folder)
            if code := _compiled(source):
                self.found.words |= bytecode.words(code)
        files = {name: short_hash(source.text) for name, source in sources.items()}
        self.found.files |= files
        self.found.homes |= files.keys()
        return files

    def _take_imports(self, names: list[str]) -> dict[str, str]:
        self._note_modules(names)
        sources = local_sources(names, sys.path) if names else {}
        self.found.sources |= sources
        return self._take_files(sources)

    def _module(self, module: ModuleType) -> Any:
        if not is_local_module(module.__name__):
            return self._note_modules([module.__name__])
        if not self._first_visit(module):
            return None
        self.found.modules.add(module.__name__)
        own = {key: value for key, value in vars(module).items() if not key.startswith("__")}
        return self._take_imports([module.__name__]), own

    def _definition(self, value: Any) -> Any:
        if is_built_in(value.__module__):
            return self._built_in(value)
        if not is_local_module(value.__module__):
            return self._installed(value)
        if not self._first_visit(value):
            return None
        home = value.__module__ or "__main__"  # `exec` may give it none
        self.found.homes.add(home)
        self.found.modules.add(home)
        if isinstance(value, type):
            return value.__bases__, members(value)
        attributes = {key: v for key, v in vars(value).items() if key != "simstudy_declarations"}
        package = value.__globals__.get("__package__") or ""
        imported = self._take_imports(bytecode.imports(value.__code__, package))
        self.found.late |= imported.keys()
        return self._function(value, bytecode.globals_used(value.__code__)), attributes, imported

    def _installed(self, value: FunctionType | type) -> Any:
        """A library's function is known by its name and, through `reach`, its release."""
        self._note_modules([value.__module__])
        closure = _closure(value) if "<locals>" in value.__qualname__ else None
        package = value.__module__.partition(".")[0]
        if package in _TRUSTED_PACKAGES:
            return value.__module__, closure
        self.found.homes.add(package)
        return value.__module__, getattr(value, "__code__", None), closure

    def _built_in(self, value: Any) -> Any:
        name = f"{value.__module__}:{value.__qualname__}"
        if value is not self.opened and built_in(name) is value:
            self.found.built_ins.add(name)
            return name
        if not self._first_visit(value):
            return None
        if isinstance(value, type):
            return value.__bases__
        if not isinstance(value, FunctionType):  # compiled or cached
            return type(value), value.__wrapped__, getattr(value, "targetoptions", None)
        self._note_modules(bytecode.imports(value.__code__, ""))
        # Constants are in capitals. Any other value of a module is its state, which varies.
        shared = {word: value.__globals__.get(word) for word in bytecode.words(value.__code__)}
        used = [w for w, v in shared.items() if w.isupper() or callable(v) or type(v) is ModuleType]
        return self._function(value, sorted(used))

    def _function(self, value: FunctionType, used: list[str]) -> Any:
        self.found.words |= bytecode.words(value.__code__)
        return (
            bytecode.undocumented(value),
            value.__defaults__,
            value.__kwdefaults__,
            _closure(value),
            {name: value.__globals__[name] for name in used if name in value.__globals__},
        )


def _wraps_a_built_in(value: Any) -> bool:
    own = getattr(value, "__dict__", {})
    return "__wrapped__" in own and "__qualname__" in own and is_built_in(own.get("__module__"))


def _closure(function: Any) -> list[Any]:
    cells = getattr(function, "__closure__", None) or ()
    return [cell.cell_contents for cell in cells if cell != CellType()]  # empty until assigned


def members(cls: type) -> dict[str, Any]:
    """A class's own methods and values, with properties and their kin as plain functions."""
    plain = {name: _unbound(value) for name, value in vars(cls).items()}
    return {
        name: value
        for name, value in plain.items()
        if isinstance(value, FunctionType) or not name.startswith("__")
    }


def _unbound(member: Any) -> Any:
    if isinstance(member, cached_property):
        return member.func
    return getattr(member, "__func__", None) or getattr(member, "fget", member)
