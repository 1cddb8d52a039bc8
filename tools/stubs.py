"""Write the stubs of `simstudy.scenarios` and `simstudy.methods` from the kinds themselves.

No annotation on a decorator can say "the same keywords, or a list for any of them, and then a list
comes back". So each kind gets two overloads: one for single values, and one for a sweep.
"""

import inspect
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path
from types import ModuleType, NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from simstudy import methods, scenarios
from simstudy.core.settings import as_list, parameters
from simstudy.study.specs import kinds

WIDTH = 100
RECORDS = {scenarios: "Scenario", methods: "Method"}
# The keywords that the decorators add. None can be swept.
COMMON = {
    "name": "str | None",
    "signals": "str | _List[str] | None",
    "replicates": "int | None",
    "skip": "str | _List[str]",
    "only": "str | _List[str]",
    "max_n": "int | None",
    "dependence": "Literal['allow', 'ignore']",
}
# What stands for Any in the settings that a function of their own checks.
OPAQUE = {
    "learner": "str | _Estimator | Callable[..., Any]",
    "table": "str | PathLike[str] | DataFrame",
}
# A checker with no stubs for pandas takes a DataFrame for Any. If the overloads differed in such a
# setting, the call would fit both, and its result would be Any too.
ALIKE_IN_BOTH = {"table"}
# Each is written only if the stub uses its name.
IMPORTS = {
    "Callable": "collections.abc",
    "Mapping": "collections.abc",
    "Sequence": "collections.abc",
    "PathLike": "os",
    "Any": "typing",
    "Literal": "typing",
    "Protocol": "typing",
    "TypeAlias": "typing",
    "TypedDict": "typing",
    "TypeVar": "typing",
    "Unpack": "typing",
    "overload": "typing",
    "NDArray": "numpy.typing",
    "DataFrame": "pandas",
}
HEADER = """\
# Written by `make stubs`. Change the kinds, not this file.
# mypy: disable-error-code="overload-overlap"
# ruff: noqa
"""
ALIASES = """\
__all__: list[str]
_T = TypeVar("_T")
_List: TypeAlias = Sequence[_T] | NDArray[Any]
_Sweep: TypeAlias = _T | _List[_T]
"""
ESTIMATOR = """\
class _Estimator(Protocol):
    def fit(self, x: Any, y: Any, /) -> object: ...
"""
# A list is a sweep unless the plug-in's own parameter takes one, which no checker can know.
PLUGIN = """\
@overload
def plugin(function: Callable[..., Any] | str, /, *,
    {listed},
    **keys: str | float | Mapping[str, object] | Callable[..., object] | None) -> {record}: ...
@overload
def plugin(function: Callable[..., Any] | str, /, **keys: object) -> {record} | list[{record}]: ...
"""
PLUGIN_LISTS = {
    "Scenario": "linked: str | _List[str] = ...",
    "Method": "signals: str | _List[str] | None = None, skip: str | _List[str] = (), "
    "only: str | _List[str] = ()",
}


class Keyword(NamedTuple):
    name: str
    single: str
    swept: str


def written(annotation: Any, name: str) -> str:
    """What a user may pass for the setting `name`, as a type with nothing of pydantic's."""
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        text = written(inner[0], name)
        if any(getattr(check, "func", None) is as_list for check in inner[1:]):
            return f"{written(get_args(inner[0])[0], name)} | {text}"
        return text
    if origin in (Union, UnionType):
        return " | ".join(dict.fromkeys(written(option, name) for option in inner))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, inner))}]"
    if origin in (tuple, list):
        return f"_List[{written(inner[0], '')}]"
    if origin is dict:
        return f"dict[{written(inner[0], '')}, Any]"
    if origin is Callable:
        return "Callable[..., Any] | str"  # or "file.py:function"
    if annotation is Any:
        return OPAQUE[name] if name else "Any"
    if annotation in (bool, int, float, str):
        return annotation.__name__
    if annotation is NoneType:
        return "None"
    raise TypeError(f"Teach {__file__} to write {annotation!r}, the type of {name!r}.")


@cache
def aliases() -> dict[str, str]:
    """By setting, the long types that several kinds have, which are written once."""
    counts = Counter(
        (name, written(entry.annotation, name))
        for registry in RECORDS
        for kind in kinds(registry).values()
        for name, entry in parameters(kind).items()
        if entry.kind is not entry.KEYWORD_ONLY
    )
    return {name: text for (name, text), count in counts.items() if count > 2 and len(text) > 30}


def alias_of(name: str) -> str:
    return f"_{name.title().replace('_', '')}"


def keywords(kind: Callable[..., Any]) -> list[Keyword]:
    own = parameters(kind)
    found = []
    for name in inspect.signature(kind).parameters:
        single = written(own[name].annotation, name) if name in own else COMMON[name]
        single = alias_of(name) if single == aliases().get(name) else single
        sweeps = name in own and name not in ALIKE_IN_BOTH
        found.append(Keyword(name, single, f"_Sweep[{single}]" if sweeps else single))
    return found


def shared_keywords(all_kinds: dict[str, Any]) -> dict[str, list[Keyword]]:
    """For each kind, the keywords that it takes from a TypedDict.

    Each list is the start of one list, commonest first, so each TypedDict can extend another.
    """
    named_only = {
        name: [
            keyword
            for keyword in keywords(kind)
            if inspect.signature(kind).parameters[keyword.name].kind.name == "KEYWORD_ONLY"
        ]
        for name, kind in all_kinds.items()
    }
    counts = Counter(keyword for own in named_only.values() for keyword in own)
    ranked = [keyword for keyword, count in counts.most_common() if count > len(all_kinds) / 3]
    return {name: list(takewhile(own.__contains__, ranked)) for name, own in named_only.items()}


def typed_dicts(shared: dict[str, list[Keyword]]) -> tuple[list[str], dict[tuple[int, str], str]]:
    """The classes' lines, and their names by the number of keywords and the overload."""
    ranked = max(shared.values(), key=len)
    ends = sorted({len(own) for own in shared.values()})
    lines, names = [], {}
    for form, title in (("single", "_Settings"), ("swept", "_Sweeps")):
        base = "TypedDict"
        for number, (start, end) in enumerate(pairwise([0, *ends]), 1):
            if form == "swept" and all(keyword.single == keyword.swept for keyword in ranked[:end]):
                base = names[end, form] = names[end, "single"]
                continue
            lines.append(f"class {title}{number}({base}, total=False):")
            lines += [f"    {key.name}: {getattr(key, form)}" for key in ranked[start:end]]
            lines.append("")
            base = names[end, form] = f"{title}{number}"
    return lines, names


def definition(kind: Any, form: str, shared: list[Keyword], unpacked: str, result: str) -> str:
    entries = inspect.signature(kind).parameters
    arguments = []
    for keyword in keywords(kind):
        if keyword not in shared:
            entry = entries[keyword.name]
            if entry.kind is entry.KEYWORD_ONLY and "*" not in arguments:
                arguments.append("*")
            default = "" if entry.default is entry.empty else f" = {entry.default!r}"
            arguments.append(f"{keyword.name}: {getattr(keyword, form)}{default}")
    pieces = [f"{argument}," for argument in arguments]
    pieces.append(f"**settings: Unpack[{unpacked}]) -> {result}: ...")
    lines = [f"def {kind.__name__}({pieces[0]}"]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) < WIDTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(f"    {piece}")
    return "\n".join(lines)


def stub(registry: ModuleType) -> str:
    record, all_kinds = RECORDS[registry], kinds(registry)
    shared = shared_keywords(all_kinds)
    lines, names = typed_dicts(shared)
    for name, kind in all_kinds.items():
        forms = {"single": record} | ({"swept": f"list[{record}]"} if parameters(kind) else {})
        for form, result in forms.items():
            lines += ["@overload"] if len(forms) > 1 else []
            unpacked = names[len(shared[name]), form]
            lines.append(definition(kind, form, shared[name], unpacked, result))
        lines.append("")
    lines.append(PLUGIN.format(record=record, listed=PLUGIN_LISTS[record]))
    body = "\n".join(lines)
    named = [
        f"{alias_of(name)}: TypeAlias = {text}\n"
        for name, text in aliases().items()
        if re.search(rf"\b{alias_of(name)}\b", body)
    ]
    body = "\n".join(["".join([ALIASES, *named]), body])
    body += f"\n{ESTIMATOR}" if "_Estimator" in body else ""
    used = [name for name in IMPORTS if re.search(rf"\b{name}\b", body)]
    imports = [
        f"from {module} import {', '.join(name for name in used if IMPORTS[name] == module)}"
        for module in dict.fromkeys(map(IMPORTS.get, used))
    ]
    imports.append(f"from simstudy.core.{record.lower()} import {record}")
    return "\n".join([HEADER, *imports, "", body])


def stub_path(registry: ModuleType) -> Path:
    return Path(inspect.getfile(registry)).with_suffix(".pyi")


if __name__ == "__main__":
    for registry in RECORDS:
        stub_path(registry).write_text(stub(registry), "utf-8")
