"""Choose and draw the data sets that a report shows."""

from collections.abc import Sequence

import numpy as np

from simstudy.core.data import Data
from simstudy.core.scenario import Scenario
from simstudy.study.outline import Picture, ScenarioEntry

_ROWS = 400
_MOST = 12


def pictures(
    scenarios: Sequence[Scenario], entries: Sequence[ScenarioEntry], seed: int
) -> list[Picture]:
    """One for each scenario's name, at its largest effect."""
    chosen: dict[str, tuple[Scenario, ScenarioEntry]] = {}
    for scenario, entry in zip(scenarios, entries, strict=False):
        if entry.name not in chosen or _strength(entry) > _strength(chosen[entry.name][1]):
            chosen[entry.name] = scenario, entry
    return [
        _picture(scenario.example or scenario.sample(max(_ROWS, scenario.min_rows), seed), entry)
        for scenario, entry in list(chosen.values())[:_MOST]
    ]


def _strength(entry: ScenarioEntry) -> float:
    return abs(entry.effect or 0)


def _picture(data: Data, entry: ScenarioEntry) -> Picture:
    layout = data.layout
    signal = (*entry.involved, layout.signal_names[0])[0]
    rows = np.linspace(0, data.n - 1, min(data.n, _ROWS)).astype(int)
    x, y = (
        [float(f"{value:.7g}") for value in values[rows]]
        for values in (data.x[layout.signal_names.index(signal)], data.y)
    )
    groups = []
    if layout.categorical_z:
        column = layout.categorical_z[0]
        levels = layout.conditions[column].levels or ()
        groups = [str(levels[int(code)]) for code in data.z[column, rows]]
    return Picture(entry.label, signal, layout.outcome.name, x, y, groups)
