"""The columns that name a cell, and which of a summary's columns are settings and measures."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from simstudy.study.outline import Outline, ScenarioEntry
from simstudy.summary.measures import error_column


def settings_of(frame: pd.DataFrame) -> list[str]:
    """The scenario, the effect, the swept settings, n, the method and any alpha."""
    return list(frame.columns[: list(frame.columns).index("signal")])


def measures_of(frame: pd.DataFrame) -> list[str]:
    """The columns that have a Monte Carlo error."""
    later = frame.columns[len(settings_of(frame)) :]
    return [name for name in later if error_column(name) in frame]


def cell_columns(outline: Outline, taken: Collection[str], of_methods: bool = True) -> pd.DataFrame:
    """What names each cell. A swept setting whose name is in use gets a prefix."""
    scenarios = [outline.scenarios[cell.scenario] for cell in outline.cells]
    methods = [outline.methods[cell.method] for cell in outline.cells]
    effects = np.array([scenario.effect for scenario in scenarios], float)
    columns: dict[str, Any] = {"scenario": [s.name for s in scenarios], "effect": effects}
    by_scenario = _swept_by_scenario(outline.scenarios)
    swept = {"scenario": [by_scenario[cell.scenario] for cell in outline.cells]}
    swept["method"] = [method.swept for method in methods if of_methods]
    for owner, entries in swept.items():
        for key in dict.fromkeys(key for entry in entries for key in entry):
            if (owner, key) != ("scenario", "effect"):
                in_use = key in (*columns, *taken, "n", "method")
                columns[f"{owner}_{key}" if in_use else key] = [e.get(key) for e in entries]
    columns |= {"n": [cell.n for cell in outline.cells], "method": [m.name for m in methods]}
    columns |= {"label": [s.label for s in scenarios], "added": [s.added for s in scenarios]}
    columns["has_link"] = [scenario.has_link for scenario in scenarios]
    columns["scenario_id"] = [cell.scenario for cell in outline.cells]
    columns["method_id"] = [cell.method for cell in outline.cells]
    return pd.DataFrame(columns)


def _swept_by_scenario(scenarios: list[ScenarioEntry]) -> list[dict[str, Any]]:
    """An added null has those settings of the scenarios that it serves which it shares."""
    swept = [dict(scenario.swept) for scenario in scenarios]
    for scenario in scenarios:
        if scenario.null is not None and (null := scenarios[scenario.null]).added:
            shared = (k for k in scenario.swept if null.settings.get(k) == scenario.settings[k])
            swept[scenario.null] |= {key: scenario.swept[key] for key in shared}
    return swept
