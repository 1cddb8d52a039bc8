"""Choose and draw the data sets that a report shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simstudy.core.data import Data, Floats
from simstudy.core.scenario import Scenario
from simstudy.study.outline import Picture, ScenarioEntry

_POINTS = 400
_TREND_ROWS = 60_000
_MOST_PICTURES = 12
_MOST_GROUPS = 6
_FEWEST_IN_SLICE = 10


def shown_scenarios(
    scenarios: Sequence[Scenario], entries: Sequence[ScenarioEntry]
) -> list[tuple[Scenario, ScenarioEntry]]:
    """One for each scenario's name, at its largest effect."""
    chosen: dict[str, tuple[Scenario, ScenarioEntry]] = {}
    for scenario, entry in zip(scenarios, entries, strict=False):
        if entry.name not in chosen or entry.strength > chosen[entry.name][1].strength:
            chosen[entry.name] = scenario, entry
    return list(chosen.values())[:_MOST_PICTURES]


def picture(scenario: Scenario, entry: ScenarioEntry, seed: int) -> Picture:
    signal = (*entry.involved, scenario.layout.signal_names[0])[0]
    smaller = (scenario.only and scenario.only((signal,))) or scenario
    data = scenario.example or smaller.sample(_rows_to_draw(smaller), seed)
    position = data.layout.signal_names.index(signal)
    data = data.rows(np.isfinite(data.x[position] + data.y + data.z.sum(axis=0)))
    x, y, groups = data.x[position], data.y, _group_names(data)
    shown = np.linspace(0, data.n - 1, min(data.n, _POINTS)).astype(int)
    return Picture(
        label=entry.label,
        signal=signal,
        outcome=data.layout.outcome.name,
        x=_rounded(x[shown]),
        y=_rounded(y[shown]),
        groups=groups[shown].tolist(),
        trends={g: _trend(x[groups == g], y[groups == g]) for g in dict.fromkeys(groups.tolist())},
    )


def _rows_to_draw(scenario: Scenario) -> int:
    affordable = 20 * _TREND_ROWS // len(scenario.layout.signals)
    return max(scenario.min_rows, _POINTS, min(_TREND_ROWS, affordable))


def _group_names(data: Data) -> Any:
    """Each row's; all blank if there are no groups, or too many to colour."""
    if 1 < len(data.group_names) <= _MOST_GROUPS:
        return np.array(data.group_names)[data.groups]
    return np.full(data.n, "")


def _trend(x: Floats, y: Floats) -> list[Any]:
    """Slices of equal width, since a link often shows in the tails."""
    low, high = np.quantile(x, [0.003, 0.997])
    edges = np.linspace(low, high, 13 if len(x) > 2000 else 6)
    slices = np.digitize(x, edges[1:-1])
    parts = ((x[slices == k], y[slices == k]) for k in range(len(edges) - 1))
    return [
        tuple(_rounded([at.mean(), outcome.mean(), outcome.std()]))
        for at, outcome in parts
        if len(at) >= _FEWEST_IN_SLICE
    ]


def _rounded(values: Any) -> list[float]:
    return [float(f"{value:.7g}") for value in values]
