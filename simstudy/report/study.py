"""The report of a study, part by part."""

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.wording import counted, listed
from simstudy.report import curves, estimates, row_figures, scorecard, tables
from simstudy.report.design import add_design
from simstudy.report.document import Document
from simstudy.report.findings import cautions, findings
from simstudy.report.pilot import add_pilot
from simstudy.report.size_figure import size_figure
from simstudy.report.view import view_of
from simstudy.summary.cell_rows import rows_by_cell
from simstudy.summary.ranking import choices_by_n, n_to_show
from simstudy.summary.recommendation import Choices
from simstudy.summary.table import Summary

_INTERVALS_SHOWN = 100
_PVALUES_SHOWN = 10_000


def study_document(summary: Summary) -> Document:
    outline, sizes = summary.outline, listed(f"{n:,}" for n in summary.sizes)
    own = sum(not scenario.added for scenario in outline.scenarios)
    scope = f"{counted(own, 'scenario')}, {counted(len(outline.methods), 'method')}"
    document = Document(outline.title, f"{scope}, n = {sizes}; alpha = {outline.alpha:g}")
    choices = choices_by_n(summary)
    n = n_to_show(summary, choices)
    estimators = estimates.compares_estimators(summary)
    _findings(document, summary, choices, estimators)
    if estimators:
        _estimates(document, summary, summary.sizes[-1], leading=True)
    if summary.ragged:
        _scorecard(document, summary)
    elif summary.frame["rejection_rate"].notna().any() or not estimators:
        _choice(document, summary, choices)
        _power(document, summary, n)
    _section(document, "Claims", tables.claim_table(summary))
    if not summary.ragged:
        _signals(document, summary, n)
        _size(document, summary, n)
        if not estimators:
            _estimates(document, summary, n)
    _failures(document, summary)
    _data(document, summary)
    add_design(document, summary)
    return document


def _section(document: Document, title: str, *shown: tables.ShortTable) -> None:
    """A section that stays empty is left out."""
    document.heading(title)
    for table in shown:
        table.add_to(document)


def _findings(document: Document, summary: Summary, choices: Choices, estimators: bool) -> None:
    document.heading("Findings")
    for caution in cautions(summary):
        document.paragraph(caution, "warning")
    if choices.lead and not estimators:
        document.paragraph(" ".join(choices.answer()), "lead")
    document.bullets(findings(summary, estimators))
    document.paragraph(
        "A rate is followed by its Monte Carlo error in points, or at 0% and 100% by the other "
        "end of its 95% interval. It is that of a single test unless a correction is named.",
        "aside",
    )


def _scorecard(document: Document, summary: Summary) -> None:
    if summary.frame["rejection_rate"].notna().any():
        _section(document, "Which test keeps its level", scorecard.score_table(summary))
        _section(document, "Size on each null", scorecard.size_table(summary))
        _section(document, "Power on each link", scorecard.power_table(summary))


def _choice(document: Document, summary: Summary, choices: Choices) -> None:
    if not (lead := choices.lead):
        table = tables.whole_table(summary, summary.sizes[-1])
        _section(document, "How often each test rejects", table)
        return
    _section(document, "Which test finds which link", tables.main_table(summary, lead.n))
    document.heading("Recommendation")
    document.bullets(lead.advice())
    tables.ranking_table(lead).add_to(document)
    if len(choices.by_n) > 1:
        tables.choice_by_n_table(choices.by_n).add_to(document)


def _power(document: Document, summary: Summary, n: int) -> None:
    document.heading("Power")
    curves.add_power(document, view_of(summary, "rejection_rate"), n)


def _signals(document: Document, summary: Summary, n: int) -> None:
    shown = tables.signals_table(summary, n), tables.importance_table(summary, n)
    _section(document, "Which signal gets the credit", *shown)


def _size(document: Document, summary: Summary, n: int) -> None:
    """Showing the highest of many sound sizes would show only how high chance can push one."""
    if (sizes := summary.frame[summary.frame["is_size"]]).empty:
        return
    excess = -sizes["rejection_rate"] * (sizes["size_word"] != "") - sizes["inflated"]
    ranked = sizes.assign(excess=excess).sort_values(["excess", "has_link"], kind="stable")
    cells = ranked.drop_duplicates(["method", "n"]).sort_values(["method_id", "n"])
    document.heading("Error rate")
    curves.add_sizes(document, view_of(summary, "rejection_rate"), n)
    document.figure(
        "size",
        size_figure(cells, summary.outline.alpha),
        "How often each method rejects a true null, with 95% intervals, against alpha (dashed). "
        "Every unlinked signal of every scenario is checked. The worst size is shown where one is "
        "too high, in orange if inflated; otherwise the first null's first signal.",
    )
    tables.any_signal_table(summary, n).add_to(document)
    largest = cells.drop_duplicates("method", keep="last").head(20)
    pvalues = [_first(summary, row, _PVALUES_SHOWN, "pvalue") for _, row in largest.iterrows()]
    document.figure(
        "null-pvalues",
        row_figures.qq_figure(list(zip(largest["method"], pvalues, strict=True))),
        f"P-values under the null at n = {largest['n'].max():,}, against uniform ones with a "
        "pointwise 95% band. Points above the band are too small: the test is liberal. Points "
        "below it are conservative, as when a permutation test reaches its smallest p-value.",
    )


def _estimates(document: Document, summary: Summary, n: int, leading: bool = False) -> None:
    """Figures compare the methods only where each of them has an estimate."""
    document.heading("Estimates and intervals")
    if leading or estimates.all_estimate(summary):
        curves.add_estimates(document, estimates.headline_view(summary), n)
    estimates.estimation_table(summary, n, every_n=leading).add_to(document)
    cells, shown = summary.at(n), []
    cells = cells[cells["focus"] & cells["coverage"].notna() & ~cells["added"]]
    for _, row in cells.head(6).iterrows():
        title, truth = f"{row['method']} on {row['label']}", row["truth"]
        low, high = (_first(summary, row, _INTERVALS_SHOWN, end) for end in ("low", "high"))
        if summary.outline.scenarios[row["scenario_id"]].truth.drawn:
            title, truth = f"{title}, less its truth", 0
        shown.append((title, truth, low, high))
    if shown:
        caption = f"The first replicates' intervals at n = {n:,}, sorted. The thick orange ones "
        caption += "miss the true value, which is the black line."
        document.figure("intervals", row_figures.interval_figure(shown), caption)


def _first(summary: Summary, row: pd.Series, count: int, name: str) -> Floats:
    """The first stored numbers behind one row of the summary, less those that failed.

    Where each data set has its own truth, the ends of intervals are measured from that.
    """
    cell, kept = rows_by_cell(summary.outline, summary.source)[row["cell"]], np.empty(0)
    output = cell.outputs.index(row["signal"])
    for rows in cell.windows():
        centred = name != "pvalue" and cell.scenario.truth.drawn
        numbers = (rows[name] - (cell.truth.at(rows) if centred else 0))[:, output]
        kept = np.append(kept, numbers[~np.isnan(numbers)])
        if len(kept) >= count:
            break
    return kept[:count]


def _failures(document: Document, summary: Summary) -> None:
    shown = tables.failure_table(summary), tables.warning_table(summary)
    _section(document, "Failures and warnings", *shown)


def _data(document: Document, summary: Summary) -> None:
    pictures = summary.outline.pictures
    caption = "One simulated data set of each scenario, at its largest effect. Lines and bands "
    caption += "give the outcome's mean ± one SD along the signal"
    caption += ", within each group." if any(any(p.groups) for p in pictures) else "."
    document.heading("The data")
    document.figure("data", row_figures.data_figure(pictures), caption)
    for pilot in summary.outline.pilots:
        add_pilot(document, pilot)
