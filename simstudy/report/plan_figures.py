"""The figures of a plan: the power curve, the answer at other assumptions, and the cost."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from simstudy.core.rates import Rate
from simstudy.core.wording import number
from simstudy.report.style import BLUE, GREY, RED, band, panels, plot_style

_TITLES = {"n": "Sample size n", "n needed": "Sample size needed"}

Estimated = tuple[Any, ...]  # it starts with a value and the ends of its interval


@plot_style()
def plan_figure(
    names: tuple[str, str, str],
    curve: Mapping[float, Rate],
    target: float,
    answer: Estimated | None,
    variants: Mapping[float, Estimated],
    ceiling: float | None = None,
) -> Figure:
    """`names` are those of what was solved for, of the rate, and of what `variants` varies."""
    solved, rate, varied = names
    figure, axes = panels(1 + bool(variants), size=(4.2, 2.6))
    _draw(axes[0], {x: (r.value, *r.interval()) for x, r in curve.items()}, solved, rate)
    axes[0].axhline(target, color=GREY, linewidth=0.8, linestyle="--")
    if ceiling is not None:
        axes[0].axhline(ceiling, color=RED, linewidth=1, linestyle=":")
    axes[0].set_ylim(0, 1.03)
    axes[0].yaxis.set_major_formatter(PercentFormatter(1))
    if answer is not None:
        value, low, high = answer[:3]
        axes[0].axvspan(low, high, color=RED, alpha=0.2, linewidth=0)
        axes[0].axvline(value, color=RED, linewidth=1)
        axes[0].annotate(number(value), (high, 0.05), (4, 0), textcoords="offset points", color=RED)
    if variants:
        _draw(axes[1], variants, varied, f"{solved} needed")
        axes[1].set_ylim(min(0, axes[1].get_ylim()[0]), max(0, axes[1].get_ylim()[1]))
    return figure


@plot_style()
def cost_figure(
    name: str, costs: Mapping[float, Estimated], chosen: tuple[float, float] | None
) -> Figure:
    """Cost along the setting `name`. `chosen` is the cheapest design's value and cost."""
    figure, [axes] = panels(1, size=(5.4, 2.6))
    _draw(axes, costs, name, "Cost")
    if max(costs) > 1:
        axes.set_xscale("log")
        axes.minorticks_off()
    axes.set_xticks(list(costs), [number(value) for value in costs])
    if chosen is not None:
        axes.plot(*chosen, "D", color=RED)
        text = f"{number(chosen[1])} at {number(chosen[0])}"
        axes.annotate(text, chosen, (0, -16), textcoords="offset points", color=RED, ha="center")
    axes.set_ylim(0)
    return figure


def _draw(axes: Axes, points: Mapping[float, Estimated], x_name: str, y_name: str) -> None:
    y, low, high, *_ = zip(*points.values(), strict=True)
    band(axes, list(points), y, low, high, color=BLUE, marker="o")
    for axis, name in ((axes.xaxis, x_name), (axes.yaxis, y_name)):
        axis.set_label_text(
            _TITLES.get(name)
            or (name.capitalize() if name.startswith(("effect", "margin")) else name)
        )
        axis.set_major_formatter(StrMethodFormatter("{x:,.8g}"))
    axes.locator_params("x", nbins=6)
