"""The report of an analysis: the findings first, then the evidence for them."""

from importlib.metadata import version

import numpy as np

from simstudy.analysis import overview, wording
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.report_models import add_models
from simstudy.core.data import Data
from simstudy.core.rates import ADJUST_NAMES
from simstudy.core.wording import counted
from simstudy.methods.residuals import given_z
from simstudy.report import analysis_figures as figures
from simstudy.report.data_figures import Trend, outcome_by_z, trends
from simstudy.report.document import Document
from simstudy.support.version import __version__

_MOST_PANELS = 12
_MOST_ROWS = 40


def build_report(evidence: Evidence) -> Document:
    table = evidence.table
    title = f"What is linked to {table.formula.outcome}{wording.given(evidence)}?"
    sizes = f"{len(table.frame):,} rows, {counted(len(table.formula.signals), 'signal')}"
    document = Document(title, f"{table.name}: {sizes}. Formula: {evidence.formula}")
    for add in (_findings, _slopes, _data, _tests, add_models, _left_open, _record):
        add(document, evidence)
    return document


def _shown(evidence: Evidence, most: int) -> str:
    count = len(evidence.table.formula.signals)
    return f" The {most} of {count:,} signals with the strongest evidence." * (count > most)


def _findings(document: Document, evidence: Evidence) -> None:
    document.heading("Findings")
    document.paragraph(wording.headline(evidence), "lead")
    if not evidence.verdicts:
        return
    together = [wording.together(evidence)] if evidence.joint else []
    notes = f"{counted(len(evidence.notes), 'note')} at the end: how the table was read and tested."
    document.bullets([*together, *wording.next_steps(evidence), *[notes] * bool(evidence.notes)])
    header, rows, text_columns = overview.verdicts(evidence)
    leading = set(evidence.leading_signals(_MOST_ROWS))
    caption = wording.correction(evidence) + _shown(evidence, _MOST_ROWS)
    if evidence.with_word("ruled out"):
        caption += ' "Ruled out" covers the average slope only.'
    document.table(header, (row for row in rows if row[0] in leading), caption, text_columns)


def _slopes(document: Document, evidence: Evidence) -> None:
    leading, settings = set(evidence.leading_signals(_MOST_ROWS)), evidence.settings
    slopes = [
        figures.Slope(v.signal, v.slope.estimate, v.slope.low, v.slope.high, v.word)
        for v in evidence.verdicts
        if v.slope and v.signal in leading
    ]
    if not slopes:
        return
    outcome = evidence.table.layout.outcome
    moved = f"the share of {outcome.levels[-1]}" if outcome.levels else outcome.name
    document.heading("How large could each link be?")
    document.paragraph(
        f"The slope is the difference in {moved} that goes with one standard deviation of the "
        f"signal{wording.given(evidence)}, averaged over all rows."
    )
    band = f" The band holds slopes too small to act on: ±{settings.margin or 0:g}."
    document.figure(
        "effects",
        figures.effects(slopes, settings.margin, moved),
        f"Each signal's slope with its {wording.interval_name(evidence)}."
        + band * bool(settings.margin)
        + _shown(evidence, _MOST_ROWS),
    )


def _data(document: Document, evidence: Evidence) -> None:
    table, outcome = evidence.table, evidence.table.formula.outcome
    conditions = wording.in_words(table.formula.conditions)
    document.heading("The data")
    caption = f"The distribution of {outcome}{f' by {conditions}' * bool(conditions)}."
    if table.layout.continuous_z and table.layout.outcome.classes <= 2:
        caption += " The line joins the means of equally many rows."
    document.figure("outcome", outcome_by_z(table.data([])), caption)
    if table.layout.categorical_z and not table.layout.outcome.categorical:
        header, rows, text_columns = overview.groups(evidence, _MOST_PANELS)
        document.table(header, rows, text_columns=text_columns)
    numeric = {column.name for column in table.layout.signals if column.classes <= 2}
    names = [name for name in evidence.leading_signals(_MOST_PANELS) if name in numeric]
    drawn = [_trend(data) for name in names if (data := table.data([name])).n > 2]
    if not drawn or table.layout.outcome.classes > 2:
        return
    caption = f"Each signal against {outcome}, with the trend over all rows (dashed)"
    if conditions:
        caption += (
            f" and the trend{wording.given(evidence)} (solid). Where the dashed line is steep and "
            f"the solid ones are flat, the signal only tracks {conditions}"
        )
    document.figure("trends", trends(drawn), f"{caption}.{_shown(evidence, _MOST_PANELS)}")


def _trend(data: Data) -> Trend:
    y, x = given_z([data.y, *data.x], data).values
    return Trend(data, np.bincount(data.groups, x * y), np.bincount(data.groups, x * x))


def _tests(document: Document, evidence: Evidence) -> None:
    settings = evidence.settings
    header, rows, _ = overview.agreement(evidence, _MOST_ROWS)
    if not rows:
        return
    document.heading("Where the methods agree" if len(header) > 2 else "The tests")
    adjustment = ADJUST_NAMES.get(settings.adjust)
    adjusted = (
        f"corrected for the number of signals ({adjustment})" if adjustment else "uncorrected"
    )
    roles = {method.role for method in evidence.methods if method.smallest_pvalue is not None}
    asides = {
        "importance": " Importance asks what a model uses, and decides no verdict.",
        "unadjusted": " Correlation takes no account of the conditions: it shows what an "
        "unadjusted analysis would report.",
    }
    caption = f"Each method's p-values, {adjusted}; * marks a rejection."
    caption += "".join(aside for role, aside in asides.items() if role in roles)
    document.table(header, rows, caption + _shown(evidence, _MOST_ROWS))
    leading = set(evidence.leading_signals(_MOST_ROWS))
    pvalues: dict[str, dict[str, float]] = {}
    for test in (
        t for v in evidence.verdicts if v.signal in leading for t in v.tests if not t.error
    ):
        pvalues.setdefault(test.method.name, {})[test.signal] = test.adjusted_pvalue
    if len(leading) > 1 and pvalues:
        document.figure(
            "pvalues",
            figures.corrected_pvalues(pvalues, settings.alpha),
            f"The p-values of the methods behind the verdicts, {adjusted}. Points to the right of "
            "the dashed line reject.",
        )


def _left_open(document: Document, evidence: Evidence) -> None:
    document.heading("What the result leaves open")
    undecided = wording.in_words(verdict.signal for verdict in evidence.with_word("undecided"))
    opening = [f"{undecided}: neither linked nor ruled out."] * bool(undecided)
    document.bullets([*opening, *wording.left_open(evidence)])


def _record(document: Document, evidence: Evidence) -> None:
    document.heading("Notes and settings")
    document.bullets(evidence.notes)
    settings = evidence.settings
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "pandas"))
    document.table(
        ["Setting", "Value"],
        [
            ["Methods", "; ".join(method.spec for method in evidence.methods)],
            ["Level and correction", f"{settings.alpha:g}, {settings.adjust}"],
            ["Margin", "none" if settings.margin is None else f"{settings.margin:g}"],
            ["Seed", str(settings.seed)],
            ["Versions", f"simstudy {__version__}, {libraries}"],
        ],
        "Every result is in analysis.csv, and every verdict in verdicts.csv.",
        text_columns=2,
    )
