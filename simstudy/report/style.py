"""The look of every figure. A function that draws one is decorated with `@plot_style()`."""

import re
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import cycle
from math import ceil
from typing import Any

import matplotlib
import seaborn
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Okabe and Ito's colours less their yellow, then some of Tol's: safe for colour-blind readers.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#6B7682"
COLOURS = (BLUE, ORANGE, GREEN, RED, "#CC79A7", "#56B4E9", "#000000", "#882255", "#999933")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "h")

_DPI = 130
_FONT = "DejaVu Sans"
# So that the same results give the same bytes.
_UNDATED = {"png": {"Software": None}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
_SETTINGS = {
    "text.parse_math": False,  # a "$" in a user's name is a dollar sign
    "text.usetex": False,
    "pdf.fonttype": 42,  # journals refuse matplotlib's usual Type 3 fonts
    "svg.hashsalt": "simstudy",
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
    # The fonts that the user has named supply the letters that ours lacks, such as Chinese ones.
    own = [name for name in matplotlib.rcParams["font.family"] if name not in (_FONT, "sans-serif")]
    settings["font.family"] = [_FONT, *own]
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


class Drawn(Figure):
    """A notebook shows it even though pyplot does not know it."""

    def _repr_png_(self) -> bytes:
        return image(self)


@plot_style()
def image(figure: Figure, form: str = "png") -> bytes:
    """In the style too, since ticks are made only as a figure is rendered."""
    content = BytesIO()
    figure.savefig(content, format=form, dpi=_DPI, metadata=_UNDATED[form])
    return content.getvalue()


def panels(
    count: int, columns: int = 3, size: tuple[float, float] = (3.3, 2.6), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels of this size in inches, made without pyplot's global state."""
    rows = ceil(count / columns)
    columns = ceil(count / rows)
    inches = (max(5.5, size[0] * columns + 0.4), size[1] * rows + 0.6)
    figure = Drawn(figsize=inches, layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for position in range(count, len(axes)):
        axes[position].remove()
        axes[position - columns].tick_params(labelbottom=True)
    return figure, axes[:count]


def legend_above(
    figure: Any, handles: Iterable[Any], names: Iterable[object], width: int = 34
) -> None:
    """In as many columns as fit. The figure grows to make room for more than one row."""
    texts = [label(name, width) for name in names]
    fit = int(figure.get_figwidth() / (0.6 + 0.075 * min(width, max(map(len, texts), default=0))))
    columns = max(1, min(fit, len(texts)))
    figure.set_figheight(figure.get_figheight() + 0.2 * ((len(texts) - 1) // columns))
    figure.legend(list(handles), texts, loc="outside upper center", ncols=columns)


def band(axes: Axes, x: Any, y: Any, low: Any, high: Any, **look: Any) -> None:
    """A line within a pale band of its colour."""
    axes.fill_between(x, low, high, color=look["color"], alpha=0.16, linewidth=0)
    look = {"markersize": 4.5, "linewidth": 1.4, **look}
    axes.plot(x, y, **look)


def looks(names: Sequence[Any]) -> dict[Any, dict[str, Any]]:
    """A colour and a marker for each name, so that colour alone never tells two apart."""
    paired = zip(names, cycle(COLOURS), cycle(MARKERS), strict=False)
    return {name: {"color": colour, "marker": marker} for name, colour, marker in paired}


def label(text: object, width: int = 34, lines: int = 2) -> str:
    """A user's text, wrapped to at most so many lines."""
    breakable = str(text) if len(str(text)) <= width else re.sub(r"(?<=\w)\(", " (", str(text))
    return textwrap.fill(breakable, width, max_lines=lines, placeholder="…")
