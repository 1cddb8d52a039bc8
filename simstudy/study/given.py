"""How scenarios and methods may be given: as records, SPECs or plug-in functions, or in lists."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.core.settings import as_list
from simstudy.study.specs import build
from simstudy.support.errors import InputError

Methods: TypeAlias = Method | str | Callable[..., object] | Sequence["Methods"]
Scenarios: TypeAlias = Scenario | str | Callable[..., object] | Sequence["Scenarios"]


def as_records(given: Any, registry: Any, record: type) -> tuple[Any, ...]:
    made: list[Any] = []
    for item in (one for many in as_list(given) for one in as_list(many)):
        if isinstance(item, str):
            made += build(registry, item)
        elif isinstance(item, record):
            made.append(item)
        else:
            is_kind = any(item is getattr(registry, kind) for kind in registry.__all__)
            made += as_list(item() if is_kind else registry.plugin(item))
    if not made:
        raise InputError(f"The study has no {record.__name__.lower()}. Add one.")
    return tuple(made)
