"""A pilot beside data simulated from it, as plain figures that hold none of the pilot's rows."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.data import Data, Floats
from simstudy.core.scenario import Scenario
from simstudy.methods.residuals import centred
from simstudy.scenarios.pilot.ingredients import borrowed_signals
from simstudy.scenarios.pilot.pools import in_named_groups

_SIMULATED_ROWS = 10_000
_MOST_GROUPS = 12
_MOST_SIGNALS = 30

Both = tuple[list[float], list[float]]  # the pilot's, then the simulation's


@dataclass(frozen=True)
class Histogram:
    name: str
    edges: list[float]
    densities: Both


@dataclass(frozen=True)
class PilotComparison:
    """`groups` names the largest of `group_count`. A group of one row has an SD of 0.

    `histograms` are of the outcome and the linked signal, each less its group's mean.
    """

    scenario: str
    rows: tuple[int, int]
    group_count: int
    groups: list[str]
    shares: list[float]
    means: Both
    sds: Both
    histograms: list[Histogram]
    correlations: Both


def compare_pilot(scenario: Scenario, seed: int) -> PilotComparison | None:
    """None for a scenario that is not a pilot."""
    if (signals := borrowed_signals(scenario)) is None:
        return None
    real, linked = signals.fit.data, signals.linked
    if scenario.settings.get("dropout"):  # which could empty a small group
        scenario = scenario.with_settings(dropout=0.0)
    # A whole multiple of the pilot, so that every group keeps its exact share.
    drawn = _with_levels_of(real, scenario.sample(real.n * -(-_SIMULATED_ROWS // real.n), seed))
    both = real, _ = in_named_groups(real), in_named_groups(drawn)
    sizes, names = np.bincount(real.groups), real.group_names
    largest = np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]
    means, sds = zip(*(_outcome_by_group(data, largest) for data in both), strict=True)
    shown = [linked, *(j for j in range(len(real.x)) if j != linked)][:_MOST_SIGNALS]
    ours, theirs = (centred([data.y, *data.x[shown]], data.groups) for data in both)
    variables = real.layout.outcome.name, real.layout.signal_names[linked]
    return PilotComparison(
        scenario=scenario.name,
        rows=(real.n, both[1].n),
        group_count=len(sizes),
        groups=[names[group] for group in largest],
        shares=(sizes[largest] / real.n).tolist(),
        means=means,
        sds=sds,
        histograms=[_histogram(name, ours[i], theirs[i]) for i, name in enumerate(variables)],
        correlations=(_correlations(ours[1:]), _correlations(theirs[1:])),
    )


def _with_levels_of(real: Data, simulated: Data) -> Data:
    """Each new subject goes by the name of the pilot's on which it is modelled."""
    z = simulated.z.copy()
    for i in real.layout.categorical_z:
        z[i] %= real.layout.conditions[i].classes
    return replace(simulated, layout=real.layout, z=z)


def _outcome_by_group(data: Data, groups: np.ndarray) -> tuple[list[float], list[float]]:
    outcomes = [data.y[data.groups == group] for group in groups]
    sds = [float(y.std(ddof=1)) if len(y) > 1 else 0.0 for y in outcomes]
    return [float(y.mean()) for y in outcomes], sds


def _histogram(name: str, real: Floats, simulated: Floats) -> Histogram:
    edges = np.histogram_bin_edges(real, int(np.clip(len(real) ** 0.5, 8, 30)))
    ours, theirs = (np.histogram(v, edges)[0] / len(v) / np.diff(edges) for v in (real, simulated))
    return Histogram(name, edges.tolist(), (ours.tolist(), theirs.tolist()))


def _correlations(signals: Floats) -> list[float]:
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.atleast_2d(np.corrcoef(signals))
    return np.nan_to_num(matrix[np.triu_indices(len(signals), 1)]).round(4).tolist()
