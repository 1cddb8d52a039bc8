"""Simulation and power studies of conditional-independence tests."""

from importlib import import_module
from typing import TYPE_CHECKING

from simstudy.support.errors import InputError, RunError
from simstudy.support.version import __version__

if TYPE_CHECKING:
    from simstudy import methods, scenarios, testing
    from simstudy.analysis import analyze, register_with_causal_learn, test
    from simstudy.api import Results, load_results, run
    from simstudy.core.plugins import declare
    from simstudy.core.result import Result
    from simstudy.planning import plan
    from simstudy.study import Study, load_study

# Imported on first use, so that `simstudy --help` and each worker load only what they need.
_HOMES = {
    "Result": "core.result",
    "Results": "api",
    "Study": "study",
    "analyze": "analysis",
    "declare": "core.plugins",
    "load_results": "api",
    "load_study": "study",
    "plan": "planning",
    "register_with_causal_learn": "analysis",
    "run": "api",
    "test": "analysis",
}

__all__ = [
    "InputError",
    "Result",
    "Results",
    "RunError",
    "Study",
    "__version__",
    "analyze",
    "declare",
    "load_results",
    "load_study",
    "methods",
    "plan",
    "register_with_causal_learn",
    "run",
    "scenarios",
    "test",
    "testing",
]


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(f"simstudy.{_HOMES[name]}"), name)
        if name in __all__:
            return import_module(f"simstudy.{name}")
        raise AttributeError(f"module 'simstudy' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
