"""Describe a study in its store, and say what has changed since it last ran there."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from simstudy.core.scenario import Scenario
from simstudy.core.settings import show
from simstudy.core.wording import listed
from simstudy.engine.identity import Identities
from simstudy.study.cells import Cell
from simstudy.study.labels import added_label, scenario_label, swept
from simstudy.study.outline import CellEntry, MethodEntry, Outline, RecordEntry, ScenarioEntry
from simstudy.study.pictures import picture, shown_scenarios
from simstudy.study.pilot_comparison import compare_pilot
from simstudy.study.study import Study
from simstudy.support.errors import InputError
from simstudy.support.files import write_whole
from simstudy.support.interrupts import interruptible
from simstudy.support.version import __version__

FILE = "study.json"


@interruptible()
def outline_of(study: Study, identities: Identities) -> Outline:
    """With no cells yet: see `with_cells`."""
    scenarios = _scenario_entries(study, identities)
    shown = shown_scenarios(study.scenarios, scenarios)
    return Outline(
        **{key: getattr(study, key) for key in ("title", "seed", "alpha", "adjust", "margin")},
        target_mcse=study.target_mcse,
        timeout=study.timeout,
        versions=_versions(study, identities),
        scenarios=scenarios,
        methods=_method_entries(study, identities),
        cells=[],
        claims=list(study.claims),
        pictures=[picture(scenario, entry, study.seed) for scenario, entry in shown],
        pilots=[pilot for scenario, _ in shown if (pilot := compare_pilot(scenario, study.seed))],
    )


def with_cells(
    outline: Outline, study: Study, wanted: Mapping[Cell, int], identities: Identities
) -> Outline:
    scenarios = _positions([*study.scenarios, *study.added_nulls])
    methods = _positions(study.methods)
    cells = [
        CellEntry(scenarios[id(c.scenario)], c.n, methods[id(c.method)], identities.key(c), count)
        for c, count in wanted.items()
    ]
    return replace(outline, cells=cells)


def save_outline(store: Path, outline: Outline) -> None:
    # A swept setting, such as degrees of freedom, may be infinite.
    write_whole(store / FILE, to_json(_adapter().dump_python(outline), inf_nan_mode="constants"))


def load_outline(store: Path) -> Outline:
    try:
        return _adapter().validate_json((store / FILE).read_bytes())
    except (OSError, ValidationError):
        raise InputError(f"{store.parent} holds no readable study. Run the study first.") from None


def changes(before: Outline, now: Outline, edited_files: Sequence[str]) -> list[str]:
    """Each reason why rows stored for `before` cannot serve `now`."""
    if not before.methods[0].code:
        return ["simstudy was upgraded from 0.1, which did not record all that rows depend on"]
    old, new = ({"the seed": o.seed, "alpha": o.alpha, **o.versions} for o in (before, now))
    moved = [what for what in new if what != "simstudy" and old.get(what, new[what]) != new[what]]
    found = [f"{what} changed from {old[what]} to {new[what]}" for what in moved]
    found += [f"{os.path.relpath(path)} changed" for path in edited_files]
    own = [[entry for entry in outline.scenarios if not entry.added] for outline in (before, now)]
    found += _changed_entries("scenario", *own)
    found += _changed_entries("method", before.methods, now.methods)
    return list(dict.fromkeys(found))


def _changed_entries(
    what: str, before: Sequence[RecordEntry], now: Sequence[RecordEntry]
) -> Iterator[str]:
    old_digests, new_digests = ({(e.digest, e.code) for e in side} for side in (before, now))
    gone = {(e.name, e.spec): e for e in before if (e.digest, e.code) not in new_digests}
    by_name = {entry.name: entry for entry in gone.values()}
    for new in now:
        old = gone.get((new.name, new.spec), by_name.get(new.name))
        if old is not None and (new.digest, new.code) not in old_digests:
            yield f"{what} {new.name!r} changed: {_difference(old, new)}"


def _difference(old: RecordEntry, new: RecordEntry) -> str:
    if old.digest == new.digest:
        return "simstudy's code for it is different"
    settings = [
        f"{key} was {old.settings.get(key)} and is {new.settings.get(key)}"
        for key in old.settings | new.settings
        if old.settings.get(key) != new.settings.get(key)
    ]
    files = [
        f"{name.replace('.', '/')}.py was edited"
        for name, digest in new.files.items()
        if old.files.get(name, digest) != digest
    ]
    if "table" in new.settings:
        return listed(settings + files) or f"the table {new.settings['table']} was edited"
    return listed(settings + files) or "its code, or a value that it uses, is different"


def _scenario_entries(study: Study, identities: Identities) -> list[ScenarioEntry]:
    everyone = [*study.scenarios, *study.added_nulls]
    positions = _positions(everyone)
    nulls = [*study.nulls, *study.added_nulls]
    differing = [*swept(study.scenarios), *({} for _ in study.added_nulls)]
    labels = [*_labels(study.scenarios, differing), *map(added_label, study.added_nulls)]
    return [
        ScenarioEntry(
            **_common(scenario, own, identities),
            label=labels[position],
            effect=scenario.effect,
            truth=scenario.truth,
            null=positions.get(id(null)),
            added=position >= len(study.scenarios),
            notes=scenario.notes,
            effect_setting=scenario.effect_setting,
            no_effect=scenario.no_effect,
        )
        for position, (scenario, own, null) in enumerate(
            zip(everyone, differing, nulls, strict=True)
        )
    ]


def _method_entries(study: Study, identities: Identities) -> list[MethodEntry]:
    copied = ("null", "estimand", "smallest_pvalue", "stops_early", "signals")
    return [
        MethodEntry(
            **_common(method, method.swept, identities),
            **{key: getattr(method, key) for key in copied},
        )
        for method in study.methods
    ]


def _common(record: Any, own: Mapping[str, Any], identities: Identities) -> dict[str, Any]:
    settings = {**record.settings, **({"signals": s} if (s := vars(record).get("signals")) else {})}
    return {
        "name": record.name,
        "spec": record.spec,
        "settings": {key: show(value) for key, value in settings.items()},
        "swept": {key: _plain(value) for key, value in own.items()},
        "digest": identities.of(record).own.digest,
        "files": identities.of(record).own.files,
        "code": identities.of(record).built_in.digest,
        "has_user_code": identities.of(record).own.has_user_code,
    }


def _plain(value: Any) -> Any:
    """A number stays one, so that it can stand on an axis."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else show(value)


def _labels(scenarios: Sequence[Scenario], differing: Sequence[Mapping[str, Any]]) -> list[str]:
    """With numbers to six digits, unless it takes more to tell two scenarios apart."""
    short, full = (
        [scenario_label(s, own, digits) for s, own in zip(scenarios, differing, strict=False)]
        for digits in (6, 17)
    )
    return short if len(set(short)) == len(short) else full


def _positions(records: Sequence[Any]) -> dict[int, int]:
    return {id(record): position for position, record in enumerate(records)}


def _versions(study: Study, identities: Identities) -> dict[str, str]:
    """Of the libraries that the study's code uses."""
    found = {"simstudy": __version__}
    records: list[Any] = [*study.scenarios, *study.methods]
    for record in records:
        found |= identities.of(record).releases
    return found


@cache
def _adapter() -> TypeAdapter[Outline]:
    return TypeAdapter(Outline)
