"""A study's figures and tables as a paper takes them: from Python, or as files by the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from simstudy.core.settings import as_list
from simstudy.report.design import filled_measures
from simstudy.report.document import Document
from simstudy.report.grid import Grid
from simstudy.report.measure_table import ResultTable
from simstudy.report.roles import plot_roles, table_roles
from simstudy.report.view import WITHOUT_ERROR, View, places_shown, view_of, with_values
from simstudy.summary.columns import measures_of
from simstudy.summary.further import Places, further
from simstudy.summary.table import Summary
from simstudy.summary.wishes import wishes
from simstudy.support.errors import InputError
from simstudy.support.outputs import TABLES, OutputFolder

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OneOrMoreNames = str | Sequence[str]
_VECTOR_FORMS = ("pdf", "svg")
_PAGE_ZOOM = 0.72  # a paper is narrower than a report, and its figure's text must stay legible


def _summary_with(
    usual: Summary, shown: OneOrMoreNames, alpha: object, measures: object, only: Places
) -> Summary:
    """One that has the measures `shown`."""
    names = as_list(shown)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError("Name the measure, such as 'bias'. A function goes in `measures`.")
    own = [name for name, _ in wishes(measures)]
    given = (*measures_of(usual.frame), *WITHOUT_ERROR, *own)
    lacking = [name for name in names if name not in given]
    if alpha is None and measures is None and not lacking:
        return usual
    try:
        return further(usual, alpha, [lacking, measures], added=False, only=only)
    except InputError:
        if {"power", "size"}.isdisjoint(lacking):
            raise
        raise InputError(
            "Size and power are both the measure 'rejection_rate'. Pick their scenarios with "
            "`where`, as in where={'effect': 0}."
        ) from None


@dataclass(frozen=True)
class Selection:
    """What `Results.plot` and `Results.table` share: the results, and which of them to show."""

    summary: Summary
    measure: OneOrMoreNames
    where: Mapping[str, object] | None = None
    alpha: object = None
    measures: object = None

    def plot(self, x: str | None, hue: str | None, col: str | None, ax: "Axes | None") -> "Figure":
        from matplotlib.axes import Axes

        from simstudy.report.measure_figure import measure_figure

        if not isinstance(ax, Axes | None):
            raise InputError("`ax` takes one matplotlib Axes. Call `plot` for each, with `where`.")
        view = self._view([factor for factor in (x, hue, col) if factor is not None])
        roles = plot_roles(view, x, hue, col, one_panel=ax is not None)
        return measure_figure(view, roles, ax, _PAGE_ZOOM)

    def table(
        self, rows: OneOrMoreNames | None = None, columns: OneOrMoreNames | None = None
    ) -> ResultTable:
        down, across = (None if names is None else as_list(names) for names in (rows, columns))
        view = self._view([*(down or []), *(across or [])])
        return ResultTable(Grid(view, *table_roles(view, down, across)))

    def _view(self, placed: list[str]) -> View:
        only = places_shown(self.summary, placed, self.where)
        asked = _summary_with(self.summary, self.measure, self.alpha, self.measures, only)
        names = list(dict.fromkeys(as_list(self.measure)))
        return with_values(view_of(asked, names, placed, self.where, self.summary))


def paper_files(
    summary: Summary,
    document: Document,
    folder: OutputFolder,
    figures: OneOrMoreNames,
    tables: OneOrMoreNames,
) -> dict[str, bytes]:
    """In the forms asked for, and in those that the folder has, lest a paper's files go stale."""
    kept = {PurePosixPath(name).suffix[1:] for name in folder.own_files()}
    forms = _forms("format of figures", figures, ("png", *_VECTOR_FORMS)) | kept
    as_latex = _forms("format of tables", tables, ("latex",)) or "tex" in kept
    files: dict[str, bytes] = {}
    for form in filter(forms.__contains__, _VECTOR_FORMS):
        files |= document.drawings(form)
    for measure in filled_measures(summary) if as_latex else ():
        files[f"{TABLES}{measure}.tex"] = Selection(summary, measure).table().to_latex().encode()
    return files


def _forms(what: str, asked: OneOrMoreNames, known: Sequence[str]) -> set[str]:
    forms = [form.strip().lower() for entry in as_list(asked) for form in str(entry).split(",")]
    for form in forms:
        if form not in known:
            raise InputError(f"Unknown {what} {form!r}. Use one of: {', '.join(known)}.")
    return set(forms)
