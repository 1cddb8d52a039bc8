"""Figures of single replicates: intervals, p-values under the null, and the data themselves."""

from collections.abc import Sequence

import numpy as np
import seaborn
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import betaincinv

from simstudy.core.data import Floats
from simstudy.report.style import (
    BLUE,
    GREY,
    RED,
    band,
    label,
    legend_above,
    looks,
    panels,
    plot_style,
)
from simstudy.study.outline import Picture


@plot_style()
def interval_figure(cells: Sequence[tuple[str, float, Floats, Floats]]) -> Figure:
    """Each cell is a title, the truth, and the ends of its intervals."""
    figure, axes = panels(len(cells), size=(3.3, 2.5))
    for axis, (title, truth, low, high) in zip(axes, cells, strict=True):
        ends = np.r_[truth, low, high]
        finite = ends[np.isfinite(ends)]
        room = np.ptp(finite) or 1  # an endless interval is drawn a little beyond the others
        low, high = np.clip([low, high], finite.min() - room / 4, finite.max() + room / 4)
        order = np.argsort(low + high)
        low, high = low[order], high[order]
        misses = (low > truth) | (high < truth)
        colours, widths = np.where(misses, RED, "#9DB4C6").tolist(), np.where(misses, 1.7, 0.8)
        axis.hlines(np.arange(len(low)), low, high, colors=colours, linewidths=widths)
        axis.locator_params(axis="x", nbins=5)
        axis.axvline(truth, color="black", linewidth=0.9)
        axis.set(title=label(title), yticks=[], xlabel=f"{misses.sum()} of {len(low)} miss")
    return figure


@plot_style()
def qq_figure(cells: Sequence[tuple[str, Floats]]) -> Figure:
    """Each cell is a title and its p-values."""
    figure, axes = panels(len(cells), 5, size=(2.0, 2.05), sharex=True, sharey=True)
    for axis, (title, pvalues) in zip(axes, cells, strict=True):
        count = len(pvalues)
        ranks = np.unique(np.geomspace(1, count, 150).round().astype(int))
        expected = ranks / (count + 1)
        low, high = (betaincinv(ranks, count + 1 - ranks, tail) for tail in (0.025, 0.975))
        observed = np.sort(pvalues)[ranks - 1].clip(1e-4)
        axis.fill_between(*-np.log10([expected, low, high]), color=GREY, alpha=0.2, linewidth=0)
        axis.plot([0, 4], [0, 4], color=GREY, linewidth=0.8)
        axis.plot(*-np.log10([expected, observed]), ".", color=BLUE, markersize=3.5)
        axis.set(xlim=(0, 4.1), ylim=(0, 4.1), xticks=range(5), yticks=range(5))
        axis.set_title(label(title, 24), size="medium")
    figure.supxlabel("Expected −log10 p", size="medium")
    figure.supylabel("Observed −log10 p", size="medium")
    return figure


@plot_style()
def data_figure(pictures: Sequence[Picture]) -> Figure:
    figure, axes = panels(len(pictures), 2 if len(pictures) == 4 else 3, size=(3.3, 2.9))
    styles = looks(list(dict.fromkeys(group for p in pictures for group in p.trends if group)))
    for axis, picture in zip(axes, pictures, strict=True):
        x, y = _apart(picture.x, axis.xaxis, 0), _apart(picture.y, axis.yaxis, 1)
        groups = np.array(picture.groups)
        for group, points in picture.trends.items():
            rows, style = groups == group, styles.get(group, {"color": BLUE})
            seaborn.scatterplot(x=x[rows], y=y[rows], **style, s=11, alpha=0.35, lw=0, ax=axis)
            at, mean, sd = np.reshape(points, (-1, 3)).T
            sd = sd * (len(set(picture.y)) > 2)  # a rate says it all, and has no room for a band
            band(axis, at, mean, mean - sd, mean + sd, color=style["color"], linewidth=2)
        axis.set(title=label(picture.label), xlabel=label(picture.signal))
        axis.set_ylabel(label(picture.outcome))
    if styles:
        handles = [Line2D([], [], **style, linestyle="") for style in styles.values()]
        legend_above(figure, handles, styles, 20)
    return figure


def _apart(values: list[float], scale: Axis, seed: int) -> Floats:
    """Two values are jittered, so that their rows do not hide each other, and are the ticks."""
    points = np.array(values)
    if len(ticks := np.unique(points)) != 2:
        return points
    scale.set_ticks(ticks)
    return points + np.ptp(ticks) * np.random.default_rng(seed).uniform(-0.08, 0.08, len(points))
