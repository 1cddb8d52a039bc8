"""Which release of each library some code would run on, found without importing it."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from simstudy.usercode.sources import is_local_path

PYTHON = "Python"
ABSENT = "none"
# The well-known libraries that compute, with the names under which they are installed.
NUMERICAL = {
    "numpy": ("numpy",),
    "scipy": ("scipy",),
    "pandas": ("pandas",),
    "numba": ("numba",),
    "sklearn": ("scikit-learn",),
    "xgboost": ("xgboost-cpu", "xgboost"),
    "statsmodels": ("statsmodels",),
    "torch": ("torch",),
}
_FOUNDATIONS = {"numpy", "scipy", "pandas", "numba"}  # which add no others
# These check settings, compile, draw or print, which changes no result.
_PLUMBING = {
    *("__main__", "simstudy", "pydantic", "pydantic_core", "annotated_types", "llvmlite"),
    *("matplotlib", "seaborn", "tqdm", "rich", "packaging", "setuptools", "typing_extensions"),
}
_loaded: dict[str, str] = {}


def releases(imports: Iterable[str]) -> dict[str, str]:
    """Of Python, and of the installed libraries that these modules belong to."""
    packages = {name.partition(".")[0] for name in imports} - _PLUMBING - sys.stdlib_module_names
    packages = {package for package in packages if package in NUMERICAL or _folder(package)}
    waiting = packages - _FOUNDATIONS
    while waiting:
        required = _requirements(waiting.pop()) - packages
        packages |= required
        waiting |= required - _FOUNDATIONS
    return {name: release(name) for name in (PYTHON, *sorted(packages))}


def outdated(installed: Mapping[str, str]) -> list[str]:
    """Those of these libraries that this process was seen to have loaded in another release."""
    loaded = installed.keys() & sys.modules.keys()
    return [name for name in loaded if _loaded.setdefault(name, installed[name]) != installed[name]]


def release(package: str) -> str:
    if package == PYTHON:
        return f"{sys.version_info.major}.{sys.version_info.minor}"
    # What is loaded is what runs, even after an upgrade. Not every library's own word is true.
    if package in NUMERICAL and package in sys.modules:
        return str(sys.modules[package].__version__)
    if installed := _distribution(package):
        return installed.version
    if not find_spec(package):
        return ABSENT
    return str(getattr(import_module(package), "__version__", "unknown"))


def _folder(package: str) -> str | None:
    """Where the library is installed; None for the user's own code, or if it is absent."""
    try:
        spec = find_spec(package)
    except (ImportError, ValueError):
        return None
    places = spec and [*(spec.submodule_search_locations or ()), spec.origin]
    if not places or places[0] is None or is_local_path(places[0]):
        return None
    return str(Path(places[0]).parent)


def _distribution(package: str) -> metadata.Distribution | None:
    if (folder := _folder(package)) is None:
        return None
    found = (
        one for name in _names(package) for one in metadata.distributions(name=name, path=[folder])
    )
    return next(found, None)


def _names(package: str) -> Iterator[str]:
    yield from NUMERICAL.get(package, (package,))
    yield from _names_by_package().get(package, ())


@cache
def _names_by_package() -> dict[str, list[str]]:
    """Slow, since it reads every library's list of files."""
    return dict(metadata.packages_distributions())


def _requirements(package: str) -> set[str]:
    """The installed packages that it needs. Of a well-known library's, only the like matter."""
    installed = _distribution(package)
    lines = (line for line in (installed and installed.requires) or () if "extra ==" not in line)
    required = {_plain(re.split(r"[^\w.-]", line)[0]) for line in lines}
    known = NUMERICAL if package in NUMERICAL else _names_by_package()
    needed = {name for name, names in known.items() if required.intersection(map(_plain, names))}
    return {name for name in needed - _PLUMBING if name.isidentifier() and _folder(name)}


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
