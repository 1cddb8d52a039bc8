"""The part of a report that sets a pilot beside data simulated from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from simstudy.core.data import Data, Floats
from simstudy.core.scenario import Scenario
from simstudy.methods.residuals import centred
from simstudy.report.data_figures import group_names
from simstudy.report.document import Document
from simstudy.report.style import BLUE, GREY, ORANGE, label, panels, plot_style
from simstudy.scenarios.pilot.kind import PilotDraw

_SIMULATED_ROWS = 10_000
_MOST_GROUPS = 12
_MOST_SIGNALS = 30


def add_pilot_comparison(document: Document, scenario: Scenario, seed: int) -> None:
    """Does nothing for a scenario that is not a pilot."""
    if not isinstance(scenario.draw, PilotDraw):
        return
    real, linked = scenario.draw.fit.data, scenario.draw.linked
    # A whole multiple of the pilot, so that every group keeps its exact share.
    simulated = scenario.sample(real.n * -(-_SIMULATED_ROWS // real.n), seed)
    document.heading(f"Pilot and simulated data ({scenario.name})", 3)
    document.paragraph(
        f"The pilot's {real.n:,} rows beside {simulated.n:,} simulated from them. Any link in the "
        f"pilot is removed, and the chosen one is added to {real.layout.signal_names[linked]}."
    )
    measures = (f"Mean of {real.layout.outcome.name}", f"SD of {real.layout.outcome.name}")
    header = ["Group", "Share", *(f"{m}: {s}" for m in measures for s in ("pilot", "simulated"))]
    groups = int(real.groups.max()) + 1
    caption = f"The {_MOST_GROUPS} largest of {groups:,} groups." * (groups > _MOST_GROUPS)
    document.table(header, _group_rows(real, simulated), caption)
    with plot_style():
        document.figure(
            "pilot",
            _comparison(real, simulated, linked),
            "Pilot and simulated data, each less its group's mean. Correlations between signals "
            "that the pilot cannot tell from chance are simulated as zero.",
        )


def _group_rows(real: Data, simulated: Data) -> Iterator[list[str]]:
    sizes, names = np.bincount(real.groups), group_names(real)
    for group in np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]:
        both = [data.y[data.groups == group] for data in (real, simulated)]
        means = [f"{y.mean():,.4g}" for y in both]
        spreads = [f"{y.std(ddof=1):,.3g}" if len(y) > 1 else "" for y in both]
        yield [names[group], f"{sizes[group] / real.n:.1%}", *means, *spreads]


def _comparison(real: Data, simulated: Data, linked: int) -> Figure:
    layout = real.layout
    shown = [linked, *(j for j in range(len(real.x)) if j != linked)][:_MOST_SIGNALS]
    ours, theirs = (centred([d.y, *d.x[shown]], d.groups) for d in (real, simulated))
    figure, axes = panels(2 + (len(shown) > 1), size=(3.1, 2.4))
    for row, name in enumerate((layout.outcome.name, layout.signal_names[linked])):
        bins = np.histogram_bin_edges(ours[row], int(np.clip(real.n**0.5, 8, 30))).tolist()
        axes[row].hist(ours[row], bins, density=True, color=BLUE, alpha=0.45, label="pilot")
        look: dict[str, Any] = {"histtype": "step", "color": ORANGE, "linewidth": 2}
        axes[row].hist(theirs[row], bins, density=True, label="simulated", **look)
        axes[row].set(xlabel=label(name), yticks=[])
        axes[row].xaxis.set_major_locator(MaxNLocator(5))
    if len(shown) > 1:
        axes[2].axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
        axes[2].plot(_correlations(ours[1:]), _correlations(theirs[1:]), ".", color=BLUE)
        axes[2].set(xlabel="Correlation of two signals: pilot", ylabel="simulated")
        axes[2].set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _correlations(signals: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.corrcoef(signals))[np.triu_indices(len(signals), 1)]
