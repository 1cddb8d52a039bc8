"""The report of a study, part by part. Tables and figures show the largest n unless they say so."""

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.rates import ADJUST_NAMES
from simstudy.core.wording import counted, listed
from simstudy.report import rate_figures, row_figures, scorecard, tables
from simstudy.report.document import Document
from simstudy.report.findings import cautions, findings
from simstudy.report.pilot import add_pilot
from simstudy.summary.ranking import recommend
from simstudy.summary.table import Summary

_MOST_SIZES = 12
_INTERVALS_SHOWN = 100
_PVALUES_SHOWN = 10_000


def study_document(summary: Summary) -> Document:
    outline, sizes = summary.outline, listed(f"{n:,}" for n in summary.sizes)
    own = sum(not scenario.added for scenario in outline.scenarios)
    scope = f"{counted(own, 'scenario')}, {counted(len(outline.methods), 'method')}"
    document = Document(outline.title, f"{scope}, n = {sizes}; alpha = {outline.alpha:g}")
    parts = [_scorecard] if summary.ragged else [_choice, _power, _signals, _size, _estimates]
    for add in (_findings, *parts, _failures, _data, _design):
        add(document, summary, summary.sizes[-1])
    return document


def _section(document: Document, title: str, *shown: tables.ShortTable) -> None:
    """A section that stays empty is left out."""
    document.heading(title)
    for table in shown:
        table.add_to(document)


def _findings(document: Document, summary: Summary, n: int) -> None:
    document.heading("Findings")
    for caution in cautions(summary):
        document.paragraph(caution, "warning")
    if len(summary.outline.methods) > 1 and not summary.ragged and (best := recommend(summary, n)):
        document.paragraph(" ".join(best.answer()), "lead")
    document.bullets(findings(summary))
    document.paragraph(
        "A rate is followed by its Monte Carlo error in points, or at 0% and 100% by the other "
        "end of its 95% interval. It is that of a single test unless a correction is named.",
        "aside",
    )


def _scorecard(document: Document, summary: Summary, n: int) -> None:
    _section(document, "Which test keeps its level", scorecard.score_table(summary))
    _section(document, "Size on each null", scorecard.size_table(summary))
    _section(document, "Power on each link", scorecard.power_table(summary))
    _section(document, "Claims", tables.claim_table(summary))


def _choice(document: Document, summary: Summary, n: int) -> None:
    compared = summary.sizes[-_MOST_SIZES:] if len(summary.outline.methods) > 1 else []
    choices = [choice for size in compared if (choice := recommend(summary, size))]
    _section(document, "Which test finds which link", tables.main_table(summary, n))
    if choices:
        document.heading("Recommendation")
        document.bullets(choices[-1].advice())
        tables.ranking_table(choices[-1]).add_to(document)
    if len(choices) > 1:
        tables.choice_by_n_table(choices).add_to(document)
    _section(document, "Claims", tables.claim_table(summary))


def _power(document: Document, summary: Summary, n: int) -> None:
    cells, outline = summary.focus, summary.outline
    cells = cells[~cells["added"] & cells["rejection_rate"].notna()]
    if (links := cells[cells["reading"] != "size"]).empty:
        return
    document.heading("Power")
    bands = "Bands are 95% intervals; dashed lines mark alpha and 80%."
    if max(links["label"].nunique(), links["method"].nunique()) > rate_figures.MOST_PANELS:
        bands += " Where not all fit, an even selection is shown; summary.csv has the rest."
    figure = rate_figures.power_figure(links.assign(panel=links["label"]), "n", outline.alpha)
    document.figure("power-by-n", figure, f"Rejection rate by sample size. {bands}")
    names = [scenario.label_without_effect for scenario in outline.scenarios]
    swept = cells.assign(panel=[names[i] for i in cells["scenario_id"]])[cells["n"] == n]
    swept = swept[swept.groupby(["panel", "method"])["effect"].transform("nunique") > 1]
    if len(swept):
        caption = f"Rejection rate by effect, at n = {n:,}. {bands}"
        figure = rate_figures.power_figure(swept, "effect", outline.alpha)
        document.figure("power-by-effect", figure, caption)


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
    document.figure(
        "size",
        rate_figures.size_figure(cells, summary.outline.alpha),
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


def _estimates(document: Document, summary: Summary, n: int) -> None:
    _section(document, "Estimates and intervals", tables.estimation_table(summary, n))
    cells, shown = summary.at(n), []
    cells = cells[cells["focus"] & cells["coverage"].notna() & ~cells["added"]]
    for _, row in cells.head(6).iterrows():
        low, high = (_first(summary, row, _INTERVALS_SHOWN, end) for end in ("low", "high"))
        shown.append((f"{row['method']} on {row['label']}", row["truth"], low, high))
    if shown:
        caption = f"The first replicates' intervals at n = {n:,}, sorted. The thick orange ones "
        caption += "miss the true value, which is the black line."
        document.figure("intervals", row_figures.interval_figure(shown), caption)


def _first(summary: Summary, row: pd.Series, count: int, name: str) -> Floats:
    """The first stored numbers behind one row of the summary, less those that failed."""
    cell, kept = summary.outline.cells[row["cell"]], np.empty(0)
    output = summary.outline.outputs(cell).index(row["signal"])
    for rows in summary.source.windows(cell.key, cell.replicates):
        kept = np.append(kept, rows[name][~np.isnan(rows[name][:, output]), output])
        if len(kept) >= count:
            break
    return kept[:count]


def _failures(document: Document, summary: Summary, n: int) -> None:
    shown = tables.failure_table(summary), tables.warning_table(summary)
    _section(document, "Failures and warnings", *shown)


def _data(document: Document, summary: Summary, n: int) -> None:
    pictures = summary.outline.pictures
    caption = "One simulated data set of each scenario, at its largest effect. Lines and bands "
    caption += "give the outcome's mean ± one SD along the signal"
    caption += ", within each group." if any(any(p.groups) for p in pictures) else "."
    document.heading("The data")
    document.figure("data", row_figures.data_figure(pictures), caption)
    for pilot in summary.outline.pilots:
        add_pilot(document, pilot)


def _design(document: Document, summary: Summary, n: int) -> None:
    outline = summary.outline
    precision = f" The target for each rate's Monte Carlo error was {outline.target_mcse}."
    document.heading("Design")
    document.paragraph(
        f"Seed {outline.seed}. Every method saw the same data sets, and rejects at p ≤ "
        f"{outline.alpha:g}. Correction across signals: "
        f"{ADJUST_NAMES.get(outline.adjust, 'none')}.{precision if outline.target_mcse else ''}"
    )
    tables.scenario_table(summary).add_to(document)
    tables.method_table(summary).add_to(document)
    versions = ", ".join(f"{name} {version}" for name, version in outline.versions.items())
    document.paragraph(f"Versions: {versions}.")
