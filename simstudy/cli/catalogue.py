"""`simstudy list`"""

import inspect
import re
import tomllib
from typing import Annotated, Any

import typer

from simstudy.cli.common import say

KindArgument = Annotated[
    str | None, typer.Argument(metavar="[KIND]", help="Describe this scenario or method in full.")
]


def catalogue(kind: KindArgument = None) -> None:
    """List the scenarios, methods, learners and shipped studies."""
    from simstudy import methods, scenarios
    from simstudy.learners import LEARNERS
    from simstudy.study.file import shipped_studies
    from simstudy.study.specs import kinds
    from simstudy.support.errors import unknown

    known = kinds(scenarios) | kinds(methods)
    if kind is not None:
        if kind.lower() not in known:
            raise unknown("scenario or method", kind, known)
        _describe(known[kind.lower()])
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


def _first_line(kind: Any) -> str:
    return (inspect.getdoc(kind) or "").partition("\n")[0]


def _describe(kind: Any) -> None:
    """The docstring, less the parts that are about Python, with each default beside its name."""
    from simstudy.core.factories import sections

    parts = sections(kind.__doc__)
    print(f"{kind.__name__}\n\n{parts['']}\n\nSettings and their defaults")
    entries = re.findall(r"^(\w.*?) : (.*)((?:\n .*)*)", parts.get("Parameters", ""), re.M)
    meanings = {name: entry for names, *entry in entries for name in names.split(", ")}
    for name, setting in inspect.signature(kind).parameters.items():
        takes, meaning = meanings.get(name, ("", ""))
        default = "(required)" if setting.default is setting.empty else f"= {setting.default!r}"
        takes = re.sub(r", (optional|default\b.*)", "", takes)
        print(f"  {name} {default}".ljust(32), takes + meaning.replace("\n", "\n  "))
    for title in ("Notes", "References"):
        if title in parts:
            print(f"\n{parts[title]}")
