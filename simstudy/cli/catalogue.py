"""`simstudy list`"""

import inspect
import tomllib
from typing import Annotated, Any

import typer

from simstudy.cli.common import say

Kind = Annotated[
    str | None, typer.Argument(metavar="[KIND]", help="Describe this scenario or method in full.")
]


def catalogue(kind: Kind = None) -> None:
    """List the scenarios, methods, learners and shipped studies."""
    from simstudy import methods, scenarios
    from simstudy.learners import LEARNERS
    from simstudy.study.file import shipped_studies
    from simstudy.study.specs import kinds
    from simstudy.support.errors import unknown

    factories = kinds(scenarios) | kinds(methods)
    if kind is not None:
        if kind.lower() not in factories:
            raise unknown("scenario or method", kind, factories)
        _describe(factories[kind.lower()])
        return
    studies = {name: path.read_text("utf-8") for name, path in shipped_studies().items()}
    sections = {
        "Scenarios": {name: _first_line(made) for name, made in kinds(scenarios).items()},
        "Methods": {name: _first_line(made) for name, made in kinds(methods).items()},
        "Learners": LEARNERS,
        "Studies": {name: tomllib.loads(text).get("title", "") for name, text in studies.items()},
    }
    for heading, entries in sections.items():
        print(heading)
        for name, description in sorted(entries.items()):
            say(description, f"  {name:<24}")
        print()
    print("`simstudy list KIND` gives a scenario's or a method's settings.")


def _first_line(factory: Any) -> str:
    return (inspect.getdoc(factory) or "").partition("\n")[0]


def _describe(factory: Any) -> None:
    print(f"{factory.__name__}\n\n{inspect.getdoc(factory)}\n\nSettings and their defaults")
    for name, entry in inspect.signature(factory).parameters.items():
        print(f"  {name}", "(required)" if entry.default is entry.empty else f"= {entry.default!r}")
