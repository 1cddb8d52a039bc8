"""Any measure by any factors, each value beside its Monte Carlo error, in the forms of a paper."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from math import nan

import pandas as pd

from simstudy.core.settings import Positive, checked
from simstudy.report.document import markdown_text
from simstudy.report.grid import MARKS, Grid, cell_texts, header_lines, table_notes, without_repeats
from simstudy.report.latex import latex_text
from simstudy.report.points import Point
from simstudy.report.tabular import Tabular
from simstudy.support.errors import InputError
from simstudy.support.terminal import plain


class ResultTable:
    """A measure by rows and columns, each value beside its Monte Carlo error.

    `Results.table` returns one. It prints as text, and shows as HTML in a notebook.

    Attributes
    ----------
    notes : list of str
        Sentences that say what the values are, and what any marks mean.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study("linear(effect=0.1, signals=1)", "gcm", [100, 200], replicates=200)
    >>> table = simstudy.run(study, workers=0, progress=False).table("rejection_rate", rows="n")
    >>> table.notes[0]
    'Rejection rate at alpha = 0.05 for linear (effect=0.1), gcm.'
    """

    def __init__(self, grid: Grid) -> None:
        texts = cell_texts(grid.view)
        self._grid, self._corner, self._heads = grid, grid.corner, grid.heads
        self._stubs = grid.stubs
        self._cells = [[texts[point] if point else "" for point in row] for row in grid.cells]
        self.notes = list(table_notes(grid.view, grid.placed))

    def to_latex(
        self,
        caption: str | None = None,
        label: str | None = None,
        booktabs: bool = False,
        notes: bool = True,
        width: float = 345,
    ) -> str:
        r"""The table as LaTeX, which needs no package unless `booktabs` is set.

        Parameters
        ----------
        caption : str, optional
            Plain text. With a caption the result is a floating ``table``; without one it is a bare
            ``tabular``, for a ``table`` of your own.
        label : str, optional
            The name by which ``\ref`` finds it. It needs a caption.
        booktabs : bool, default False
            Draw the rules with the booktabs package, as many journals ask.
        notes : bool, default True
            Put the notes in small type below it.
        width : float, default 345
            The width of the page's text in points; by default that of LaTeX's ``article``. A wider
            table is set in smaller type, and if need be in parts, one below the other.

        Returns
        -------
        str

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("null(signals=1)", "gcm", [50, 100], replicates=50)
        >>> table = simstudy.run(study, workers=0, progress=False).table("rejection_rate")
        >>> print(table.to_latex().splitlines()[0])
        \begin{tabular}{lr}
        """
        if label is not None and (caption is None or not re.fullmatch(r"[\w:./-]+", label, re.A)):
            raise InputError("A `label` needs a `caption`, and a plain name such as 'tab:size'.")
        tabular = Tabular(self._corner, self._heads, list(self._body()), booktabs)
        lines = tabular.within(checked("width", width, Positive))
        if notes:
            lines.append(rf"\par\smallskip{{\footnotesize {latex_text(' '.join(self.notes))}\par}}")
        if caption is not None:
            head = [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{latex_text(caption)}}}"]
            named = [rf"\label{{{label}}}"] if label else []
            lines = [*head, *named, r"\smallskip", *lines, r"\end{table}"]
        return "\n".join(lines) + "\n"

    def to_html(self) -> str:
        """The table as HTML, with its notes as the caption.

        Returns
        -------
        str

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("null(signals=1)", "gcm", [50, 100], replicates=50)
        >>> table = simstudy.run(study, workers=0, progress=False).table("rejection_rate")
        >>> table.to_html().splitlines()[0]
        '<table>'
        """

        def cell(tag: str, text: str, side: str, span: int = 1) -> str:
            wide = f' colspan="{span}"' if span > 1 else ""
            return f'<{tag}{wide} style="text-align: {side}">{escape(text)}</{tag}>'

        head = [
            [cell("th", name, "left") for name in corner]
            + [cell("th", text, "center" if span > 1 else "right", span) for text, span in spans]
            for corner, spans in header_lines(self._corner, self._heads)
        ]
        body = [
            [cell("td", name, "left") for name in stub] + [cell("td", t, "right") for t in texts]
            for stub, texts in self._body()
        ]
        notes = escape(" ".join(self.notes))
        lines = ["<table>", f'<caption style="caption-side: bottom">{notes}</caption>']
        for tag, rows in (("thead", head), ("tbody", body)):
            lines += [f"<{tag}>", *(f"<tr>{''.join(row)}</tr>" for row in rows), f"</{tag}>"]
        return "\n".join([*lines, "</table>\n"])

    def to_markdown(self) -> str:
        """The table as Markdown, with its notes below.

        Returns
        -------
        str

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("null(signals=1)", "gcm", [50, 100], replicates=50)
        >>> table = simstudy.run(study, workers=0, progress=False).table("rejection_rate")
        >>> table.to_markdown().splitlines()[0]
        '| n | Rejection rate |'
        """
        header = [*self._corner, *map(", ".join, self._heads)]
        rows = [[*stub, *texts] for stub, texts in zip(self._stubs, self._cells, strict=True)]
        lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in (header, *rows)]
        lines.insert(1, "|" + "---|" * len(self._corner) + "--:|" * len(self._heads))
        return "\n".join([*lines, "", markdown_text(" ".join(self.notes)), ""])

    def to_frame(self, errors: bool = False) -> pd.DataFrame:
        """The numbers, unrounded, in the table's rows and columns.

        Parameters
        ----------
        errors : bool, default False
            Give the Monte Carlo errors in place of the values.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("null(signals=1)", "gcm", [50, 100], replicates=50)
        >>> table = simstudy.run(study, workers=0, progress=False).table("rejection_rate")
        >>> table.to_frame().index.tolist()
        [50, 100]
        """
        grid = self._grid
        numbers = [[(p.error if errors else p.value) if p else nan for p in r] for r in grid.cells]
        across = _index(grid.across, grid.columns or ["measure"], grid.placed)
        return pd.DataFrame(numbers, _index(grid.down, grid.rows, grid.placed), across)

    def __repr__(self) -> str:
        heads = [
            [*corner, *(name for text, span in spans for name in (text, *[""] * (span - 1)))]
            for corner, spans in header_lines(self._corner, self._heads)
        ]
        rows = [[*map(plain, row)] for row in (*heads, *([*s, *t] for s, t in self._body()))]
        left = len(self._corner)
        room = max(len(text) - len(text.rstrip(MARKS)) for row in self._cells for text in row)
        for row in rows:  # marks hang to the right, so that the numbers line up
            row[left:] = [text.ljust(len(text.rstrip(MARKS)) + room) for text in row[left:]]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        sides = "<" * left + ">" * len(self._heads)
        form = "  ".join(f"{{:{side}{width}}}" for side, width in zip(sides, widths, strict=True))
        lines = [form.format(*row).rstrip() for row in rows]
        lines.insert(len(heads), "─" * (sum(widths) + 2 * len(widths) - 2))
        return "\n".join([*lines, "", *map(plain, self.notes)])

    def _repr_html_(self) -> str:
        return self.to_html()

    def _body(self) -> Iterator[tuple[list[str], list[str]]]:
        return zip(without_repeats(self._stubs, len(self._corner)), self._cells, strict=True)


def _index(points: list[Point], factors: Sequence[str], placed: Sequence[str]) -> pd.Index:
    levels = [
        [p.text(f, placed) if f in p.records else p.levels.get(f) for p in points] for f in factors
    ]
    index = pd.MultiIndex.from_arrays(levels, names=factors)
    return index if len(factors) > 1 else index.get_level_values(0)
