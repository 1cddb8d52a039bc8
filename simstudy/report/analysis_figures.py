"""Figures of an analysis's results. Values come as {series: {row: value}} unless stated."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from simstudy.core.data import Floats
from simstudy.report.data_figures import draw_bins, rows_to_draw
from simstudy.report.style import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    label,
    legend_above,
    looks,
    panels,
    plot_style,
)

Series = Mapping[str, Mapping[str, float]]
_VERDICT_LOOKS = {"linked": (RED, "D"), "undecided": (ORANGE, "s"), "ruled out": (BLUE, "o")}
_SMALLEST_PVALUE = 1e-6


class Slope(NamedTuple):
    """`step` is the change in the signal that the estimate goes with, such as "per SD"."""

    signal: str
    step: str
    estimate: float
    low: float
    high: float
    verdict: str


class NullScores(NamedTuple):
    title: str
    scores: Floats
    observed: float
    metric: str


def _listing(rows: Sequence[str], axis_name: str, height: float = 0.27) -> tuple[Figure, Axes]:
    """One panel with a line for each row, the first at the top."""
    figure, [axes] = panels(1, size=(7.0, 0.5 + height * max(3, len(rows))))
    axes.set_yticks(range(len(rows)), [label(row) for row in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=label(axis_name, 80))
    return figure, axes


def _rows_of(series: Series) -> list[str]:
    return list(dict.fromkeys(row for values in series.values() for row in values))


@plot_style()
def effects(slopes: Sequence[Slope], margin: float | None, quantity: str) -> Figure:
    name, steps = quantity[0].upper() + quantity[1:], {slope.step for slope in slopes}
    if len(steps) == 1:
        rows, name = [slope.signal for slope in slopes], ", ".join(filter(None, [name, *steps]))
    else:
        rows = [f"{slope.signal}, {slope.step}" for slope in slopes]
    figure, axes = _listing(rows, name)
    handles: dict[str, object] = {}
    for row, slope in enumerate(slopes):
        colour, marker = _VERDICT_LOOKS[slope.verdict]
        axes.plot([slope.low, slope.high], [row, row], color=colour, linewidth=2)
        [handles[slope.verdict]] = axes.plot(slope.estimate, row, marker, color=colour)
    if margin:
        band = axes.axvspan(-margin, margin, color=BLUE, alpha=0.1, linewidth=0)
        handles["too small to act on"] = band
    axes.axvline(0, color=GREY, linewidth=1, zorder=1)
    legend_above(figure, handles.values(), handles)
    return figure


@plot_style()
def likeness(names: Sequence[str], correlations: Floats | None, shares: Floats | None) -> Figure:
    """Of the outcome and then the signals: correlations by lag, and shares between clusters."""
    count = (correlations is not None) + (shares is not None)
    height = max(2.2, 0.24 * len(names)) if shares is not None else 2.6
    figure, all_axes = panels(count, size=(7.0 / count, height))
    colours = [RED, *[BLUE] * (len(names) - 1)]
    if correlations is not None:
        axes, lags = all_axes[0], np.arange(1, correlations.shape[1] + 1)
        signals = axes.plot(lags, correlations[1:].T, ".-", color=BLUE, alpha=0.5, linewidth=1)
        [outcome] = axes.plot(lags, correlations[0], "D-", color=RED, markersize=4, linewidth=2)
        axes.axhline(0, color=GREY, linewidth=1, zorder=1)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="Steps apart", ylabel="Correlation")
        others = names[1] if len(names) == 2 else "each signal"
        legend_above(figure, [outcome, signals[0]], [names[0], others])
    if shares is not None:
        axes = all_axes[-1]
        drawn = axes.barh(range(len(names)), shares, 0.6, color=colours)
        axes.bar_label(drawn, fmt="%.2f", padding=3, fontsize=8)
        axes.set_yticks(range(len(names)), [label(name) for name in names])
        axes.set(xlabel="Share between clusters", xlim=(0, 1.12), ylim=(len(names) - 0.4, -0.6))
        axes.grid(axis="y", visible=False)
    return figure


@plot_style()
def dots(series: Series, axis_name: str, reference: float = 0.0) -> Figure:
    rows = {row: position for position, row in enumerate(_rows_of(series))}
    figure, axes = _listing(list(rows), axis_name)
    handles = {}
    for place, (name, look) in enumerate(looks(list(series)).items()):
        nudge = 0.5 * ((place + 0.5) / len(series) - 0.5)
        heights = [rows[row] + nudge for row in series[name]]
        [handles[name]] = axes.plot(list(series[name].values()), heights, ls="", ms=5, **look)
    axes.axvline(reference, color=GREY, linewidth=1, linestyle="--", zorder=1)
    legend_above(figure, handles.values(), handles)
    return figure


@plot_style()
def corrected_pvalues(series: Series, alpha: float) -> Figure:
    floored = {
        name: {row: max(value, _SMALLEST_PVALUE) for row, value in values.items()}
        for name, values in series.items()
    }
    figure = dots(floored, "Corrected p-value (stronger evidence to the right)", alpha)
    [axes] = figure.axes
    smallest = min(alpha / 5, *(min(values.values()) for values in floored.values()))
    axes.set(xscale="log", xlim=(1.15, smallest / 1.5))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(_pvalue_tick))
    return figure


def _pvalue_tick(value: float, position: int) -> str:
    digits = f"{value:f}".rstrip("0").rstrip(".")
    return digits if value > 2 * _SMALLEST_PVALUE else f"≤{digits}"


@plot_style()
def bars(series: Series, axis_name: str, number_format: str) -> Figure:
    rows, thickness, handles = _rows_of(series), 0.8 / len(series), {}
    figure, axes = _listing(rows, axis_name, 0.2 + 0.16 * len(series))
    for place, (name, look) in enumerate(looks(list(series)).items()):
        values = np.array([series[name].get(row, np.nan) for row in rows])
        heights = np.arange(len(rows)) - 0.4 + (place + 0.5) * thickness
        handles[name] = axes.barh(heights, values, thickness, color=look["color"])
        axes.bar_label(handles[name], fmt=number_format, padding=3, fontsize=8)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.use_sticky_edges = min(axes.dataLim.intervalx) >= 0
    axes.margins(x=0.12)
    axes.grid(axis="y", visible=False)
    legend_above(figure, handles.values(), handles)
    return figure


@plot_style()
def predicted_against_actual(pairs: Mapping[str, tuple[Floats, Floats]]) -> Figure:
    figure, all_axes = panels(len(pairs), size=(3.0, 2.6), sharex=True, sharey=True)
    for axes, (title, (actual, predicted)) in zip(all_axes, pairs.items(), strict=True):
        shown, ends = rows_to_draw(len(actual)), [actual.min(), actual.max()]
        axes.plot(actual[shown], predicted[shown], ".", color=BLUE, alpha=0.5, markersize=4)
        axes.plot(ends, ends, "--", color=GREY, linewidth=1)
        axes.set(title=label(title), xlabel="Actual residual")
    all_axes[0].set_ylabel("Predicted residual")
    return figure


@plot_style()
def rates_against_predicted(pairs: Mapping[str, tuple[Floats, Floats]]) -> Figure:
    """For an outcome with two values, whose own residuals would make two stripes."""
    figure, all_axes = panels(len(pairs), size=(3.0, 2.6), sharex=True, sharey=True)
    for axes, (title, (actual, predicted)) in zip(all_axes, pairs.items(), strict=True):
        ends = draw_bins(axes, predicted, actual, rate=False, color=BLUE)[[0, -1]]
        axes.plot(ends, ends, "--", color=GREY, linewidth=1)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set(title=label(title), xlabel="Predicted residual")
    all_axes[0].set_ylabel("Mean actual residual")
    return figure


@plot_style()
def null_distributions(nulls: Sequence[NullScores]) -> Figure:
    size = (2.4, 1.7) if len(nulls) > 2 else (4.0, 2.4)
    figure, all_axes = panels(len(nulls), 4, size)
    for axes, null in zip(all_axes, nulls, strict=True):
        axes.hist(null.scores, bins=20, color=BLUE, alpha=0.55, histtype="stepfilled")
        axes.axvline(null.observed, color=RED, linewidth=2)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.set(title=label(null.title, 30), xlabel=label(null.metric), yticks=[])
    return figure
