"""The figure of each method's size."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from simstudy.report.style import GREY, RED, label, panels, plot_style
from simstudy.report.view import evenly_spaced


@plot_style()
def size_figure(cells: pd.DataFrame, alpha: float) -> Figure:
    """Each method's size, a panel for each n. A size beyond the axis is written out."""
    sizes, methods = (
        evenly_spaced(np.sort(cells["n"].unique()), 4),
        cells["method"].unique()[:40].tolist(),
    )
    height = 0.9 + 0.24 * len(methods)
    figure, axes = panels(len(sizes), 4, (2.0, height - 0.6), sharey=True)
    figure.set_figwidth(2.2 + 2.0 * max(2, len(sizes)))
    edge = min(1.0, 3 * alpha)
    for axis, n in zip(axes, sizes, strict=True):
        axis.axvline(alpha, color=GREY, linewidth=0.9, linestyle="--")
        for _, row in cells[(cells["n"] == n) & cells["method"].isin(methods)].iterrows():
            _size_point(axis, row, methods.index(row["method"]), edge)
        axis.set(xlim=(0, edge * 1.04), title=f"n = {n:,}", xlabel="Size")
        axis.set_xticks(np.linspace(0, edge, 4))
        axis.xaxis.set_major_formatter(PercentFormatter(1, decimals=0 if alpha >= 0.01 else 1))
    axes[0].set_yticks(range(len(methods)), [label(name, 60) for name in methods])
    axes[0].set_ylim(len(methods) - 0.5, -0.5)
    return figure


def _size_point(axis: Axes, row: pd.Series, place: int, edge: float) -> None:
    rate, colour = row["rejection_rate"], RED if row["inflated"] else "#1D2733"
    if rate > edge:
        axis.plot(edge, place, marker=">", color=colour)
        axis.text(edge * 0.94, place, f"{rate:.0%}", ha="right", va="center", color=colour)
        return
    axis.hlines(place, row["rejection_low"], row["rejection_high"], color=colour, linewidth=1.3)
    axis.plot(rate, place, marker="X" if row["inflated"] else "o", color=colour, markersize=5)
