"""Tell the scenarios and methods of a study apart, by the settings in which they differ."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.core.settings import show
from simstudy.support.errors import InputError


def swept(records: Sequence[Any]) -> list[dict[str, Any]]:
    """For each record, the settings in which it differs from others of its name."""
    shown = [{key: show(value) for key, value in r.settings.items()} for r in records]
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for record, settings in zip(records, shown, strict=True):
        for key, text in settings.items():
            values[record.name, key].add(text)
        if "dependence" not in settings:  # a method lists it only where it is "ignore"
            values[record.name, "dependence"].add("")
    return [
        {key: value for key, value in r.settings.items() if len(values[r.name, key]) > 1}
        for r in records
    ]


def setting_text(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{k}={v if isinstance(v, str) else show(v)}" for k, v in settings.items())


def scenario_label(scenario: Scenario, own: Mapping[str, Any], digits: int = 17) -> str:
    """Its name, with its effect and the settings `own` that tell it from its namesakes."""
    linked = scenario.effect not in (None, scenario.no_effect)
    shown = {scenario.effect_setting: scenario.effect, **own} if linked else own
    shown = {k: float(f"{v:.{digits}g}") if isinstance(v, float) else v for k, v in shown.items()}
    return f"{scenario.name} ({setting_text(shown)})" if shown else scenario.name


def added_label(null: Scenario) -> str:
    """For a null that the study lacks, and that is run to check the size."""
    return f"{null.spec}, added"


def with_distinct_names(methods: Sequence[Method]) -> tuple[Method, ...]:
    """Methods that share a name are told apart by the settings in which they differ."""
    named = tuple(
        replace(method, name=f"{method.name}({setting_text(own)})", swept=own) if own else method
        for method, own in zip(methods, swept(methods), strict=True)
    )
    for name, count in Counter(method.name for method in named).items():
        if count > 1:
            raise InputError(f"Two methods are called {name!r}. Give one of them another `name`.")
    return named


def refuse_repeats(scenarios: Sequence[Scenario]) -> None:
    labels = zip(scenarios, swept(scenarios), strict=True)
    for (name, _), count in Counter((s.name, setting_text(own)) for s, own in labels).items():
        if count > 1:
            raise InputError(
                f"Scenario {name!r} stands twice with the same settings. Remove one, or give it "
                "another `name`."
            )
