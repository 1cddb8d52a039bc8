"""Users' own code, held as source so that it can travel to workers that share no disk."""

import ast
import importlib
import importlib.util
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, partial, reduce
from importlib.machinery import ModuleSpec, PathFinder
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

from simstudy.support.errors import InputError, unknown

_REFERENCE = re.compile(r"(?P<place>.+\.py|[\w.]+):(?P<name>[\w.]+)")


@dataclass(frozen=True)
class Source:
    """A module's text. A folder with no `__init__.py` is a package with no text."""

    path: str
    text: bytes
    package: bool

    @property
    def folder(self) -> str:
        return str(Path(self.path).parent)


@dataclass(eq=False)
class Bundle:
    """The user's modules that some code imports. It is also their importer."""

    sources: dict[str, Source]
    modules: dict[str, ModuleType] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_bundle, (tuple(self.sources.items()),)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if (source := self.sources.get(name)) is None:
            return None
        return ModuleSpec(name, self, origin=source.path, is_package=source.package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source = self.sources[module.__name__]
        module.__file__ = source.path
        if source.package:  # where the disk is shared, compiled submodules are found there
            module.__path__ = [source.path.removesuffix("__init__.py")]
        exec(compile(source.text, source.path, "exec"), vars(module))

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Within this block the bundle's names import its own modules, and no older namesakes."""
        if self in sys.meta_path:  # several records share it
            yield
            return
        others = _take_modules(self.sources)
        sys.modules.update(self.modules)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            self.modules = _take_modules(self.sources)
            sys.modules.update(others)


@cache
def _shared_bundle(sources: tuple[tuple[str, Source], ...]) -> Bundle:
    """A process runs the same sources once, however many tasks bring them."""
    return Bundle(dict(sources))


def _take_modules(names: Iterable[str]) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in names if name in sys.modules}


class FileObject:
    """A function or class in one of the user's files. Calling this calls it."""

    def __init__(self, bundle: Bundle, module: str, name: str) -> None:
        self.bundle, self.module, self.__name__ = bundle, module, name

    @cached_property
    def __wrapped__(self) -> Any:
        with self.bundle.importable(), redirect_stdout(sys.stderr):
            return _attribute(importlib.import_module(self.module), self.__name__)

    def renew(self) -> None:
        """Import it again when next needed, since it may hold what a file used to contain."""
        self.bundle.modules = {}
        vars(self).pop("__wrapped__", None)

    def __reduce__(self) -> tuple[Any, ...]:
        return _imported, (self.bundle, self.module, self.__name__)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        function = self.__wrapped__
        with self.bundle.importable():
            return function(*arguments, **keywords)


def _imported(bundle: Bundle, module: str, name: str) -> FileObject:
    made = FileObject(bundle, module, name)
    _ = made.__wrapped__
    return made


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and _REFERENCE.fullmatch(value) is not None


def load_reference(reference: str, folder: Path = Path()) -> Any:
    """The object named by "file.py:name" or "package.module:name", looked for in `folder` first."""
    place, name = reference.rsplit(":", 1)
    try:
        if place.endswith(".py"):
            return _load(partial(_file_sources, folder / place), name)
        find = partial(_module_sources, place, [str(folder.absolute()), str(Path.cwd())])
        return _load(find, name) if find()[0] else _attribute(importlib.import_module(place), name)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        fault = f"{type(error).__name__}: {error}"
        raise InputError(f"Could not load {reference!r}: {fault}. Mend that first.") from error


def _load(find: Callable[[], tuple[dict[str, Source], str]], name: str) -> FileObject:
    """Twice, since a module may add its helpers' folder to `sys.path` as it runs."""
    for _ in range(2):
        sources, module = find()
        loaded = _imported(_shared_bundle(tuple(sources.items())), module, name)
    return loaded


def _module_sources(module: str, folders: list[str]) -> tuple[dict[str, Source], str]:
    return local_sources([module], [*folders, *sys.path]), module


def _file_sources(path: Path) -> tuple[dict[str, Source], str]:
    """The file with its helpers, and its name as a module of the package that it may lie in."""
    if not path.is_file():
        raise InputError(f"There is no file {str(path)!r}. Check the path.")
    path = path.parent.resolve() / path.name
    packages = list(takewhile(_is_package, path.parents))
    module = ".".join([*(f.name for f in reversed(packages)), path.stem.replace(".", "_")])
    # A file called `statistics.py` must not hide that module from the libraries that it uses.
    module = f"_{module}" if module in sys.stdlib_module_names else module
    source = Source(str(path), path.read_bytes(), package=False)
    search_path = [str(path.parents[len(packages)]), str(path.parent), *sys.path]
    helpers = local_sources([module.rpartition(".")[0], *imports_of(module, source)], search_path)
    return helpers | {module: source}, module


def _is_package(folder: Path) -> bool:
    importable = folder.name.isidentifier() and folder.name not in sys.stdlib_module_names
    return importable and (folder / "__init__.py").is_file()


def _attribute(module: ModuleType, name: str) -> Any:
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        defined = [key for key, value in vars(module).items() if callable(value)]
        raise unknown(f"name in {module.__name__}:", name, defined) from None


def local_sources(names: Iterable[str], search_path: list[str]) -> dict[str, Source]:
    """Those of the named modules that are the user's own, with all of theirs that they import."""
    found: dict[str, Source] = {}
    waiting, seen = sorted(names), set()
    PathFinder.invalidate_caches()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if source := _find_local(name, search_path):
            found[name] = source
            waiting += [name.rpartition(".")[0], *imports_of(name, source)]
    return dict(sorted(found.items()))


def _find_local(name: str, search_path: list[str]) -> Source | None:
    """Find a module's file without running any code."""
    top, *rest = name.split(".")
    if top in ("", "simstudy", "__main__") or top in sys.stdlib_module_names:
        return None
    spec = PathFinder.find_spec(top, search_path)
    if spec is None or not is_local_path(spec.origin or _folders(spec)[0]):
        return None
    for part in rest:
        if (spec := PathFinder.find_spec(part, _folders(spec))) is None:
            return None
    if spec.origin is None:
        return Source(_folders(spec)[0], b"", package=True)
    if not spec.origin.endswith(".py"):
        return None
    return Source(spec.origin, Path(spec.origin).read_bytes(), package=bool(_folders(spec)))


def _folders(spec: ModuleSpec) -> list[str]:
    return list(spec.submodule_search_locations or ())


def imports_of(name: str, source: Source) -> list[str]:
    """Every module that the source may import, inside functions too."""
    package = name if source.package else name.rpartition(".")[0]
    names: list[str] = []
    with suppress(SyntaxError):  # reported, with its line, if the module is really imported
        for node in ast.walk(ast.parse(source.text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                taken = [alias.name for alias in node.names]
                names += imported_by(node.level, node.module or "", taken, package)
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
                names += [str(a.value) for a in node.args[:1] if isinstance(a, ast.Constant)]
    return names


def imported_by(dots: int, module: str, taken: Iterable[str], package: str) -> list[str]:
    """The modules that `from ..module import taken` may load, where it stands in `package`."""
    try:
        base = importlib.util.resolve_name("." * dots + module, package)
    except ImportError:  # reported if that line really runs
        return []
    return [base, *(f"{base}.{name}" for name in taken)]


@cache
def is_local_path(path: str) -> bool:
    """Whether a file is the user's own, rather than part of Python, a library or simstudy.

    The plug-ins of a shipped study count as the user's own, as they do in a checkout.
    """
    installed = [
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        str(Path(__file__).parents[1]),
    ]
    file = Path(path).resolve()
    if file.is_relative_to(Path(__file__).resolve().parents[1] / "study" / "shipped"):
        return True
    if any(file.is_relative_to(Path(root).resolve()) for root in installed):
        return False
    # Libraries may also lie anywhere on the search path, as after `pip install --target`.
    roots = (root for root in {Path(entry).resolve() for entry in sys.path} if root in file.parents)
    return not any(file.relative_to(root).parts[0] in _installed_in(root) for root in roots)


@cache
def _installed_in(folder: Path) -> set[str]:
    lists = (record.read_text(errors="replace") for record in folder.glob("*.dist-info/RECORD"))
    return {name for text in lists for name in re.findall(r"^[^/,\n]+", text, re.MULTILINE)}


def is_local_module(name: str | None) -> bool:
    """Whether the module of this name is the user's own, or one that workers cannot import."""
    module = sys.modules.get(name or "")
    if module is None or name == "__main__":
        return True
    path = vars(module).get("__file__")
    return path is not None and path.endswith(".py") and is_local_path(path)
