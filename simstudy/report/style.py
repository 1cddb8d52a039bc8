"""The look of every figure. Draw, and add the figure to its document, inside `plot_style()`."""

import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib
import numpy as np
import seaborn
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours less their yellow, then some of Tol's: safe for colour-blind readers.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#6B7682"
COLOURS = (BLUE, ORANGE, GREEN, RED, "#CC79A7", "#56B4E9", "#000000", "#882255", "#999933")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "h")

_SETTINGS = {
    "text.parse_math": False,  # a "$" in a user's name is a dollar sign
    "font.family": "DejaVu Sans",
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.edgecolor": "#AAB3BD",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "grid.color": "#E9ECEF",
    "legend.frameon": False,
    "figure.constrained_layout.hspace": 0.07,
    "figure.constrained_layout.wspace": 0.04,
}


@contextmanager
def plot_style() -> Iterator[None]:
    """Leaves the caller's matplotlib settings as they were.

    Logarithmic axes need a plain tick formatter here, since no text is parsed as mathematics.
    """
    settings: Any = {**seaborn.axes_style("whitegrid"), **_SETTINGS}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(
    count: int, columns: int = 3, size: tuple[float, float] = (3.3, 2.6), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels of this size in inches, made without pyplot's global state."""
    rows = ceil(count / columns)
    columns = ceil(count / rows)
    inches = (max(5.5, size[0] * columns + 0.4), size[1] * rows + 0.6)
    figure = Figure(figsize=inches, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for position in range(count, len(axes)):
        axes[position].remove()
        axes[position - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def spread(items: Any, most: int) -> Any:
    """At most so many of an array's items, evenly spaced from its first to its last."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def looks(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each name, so that colour alone never tells two apart."""
    paired = zip(names, cycle(COLOURS), cycle(MARKERS), strict=False)
    return {name: {"color": colour, "marker": marker} for name, colour, marker in paired}


def label(text: object, width: int = 34) -> str:
    """A user's text, wrapped to at most two lines."""
    breakable = str(text) if len(str(text)) <= width else re.sub(r"(?<=\w)\(", " (", str(text))
    return textwrap.fill(breakable, width, max_lines=2, placeholder="…")
