"""The report of an analysis: the findings first, then the evidence for them."""

from dataclasses import replace
from importlib.metadata import version

import numpy as np

from simstudy.analysis import overview, units, wording
from simstudy.analysis.dependence import arrangement, worth_sentence
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.headline import headline
from simstudy.analysis.report_models import add_extras, add_null_scores
from simstudy.core.data import Column, Data
from simstudy.core.wording import counted, percent
from simstudy.methods.residuals import given_z
from simstudy.report import analysis_figures as figures
from simstudy.report.data_figures import Trend, outcome_by_z, trends
from simstudy.report.document import Document
from simstudy.support.version import __version__
from simstudy.tables import Table
from simstudy.tables.patterns import conditions_in_short

_MOST_PANELS = 12
_MOST_ROWS = 40
_STEPS = {
    "per SD": "with one standard deviation of the signal",
    "per unit": "with one unit of the signal",
}
_BARS = "Thin lines are 95% intervals."


def build_report(evidence: Evidence) -> Document:
    table = evidence.table
    title = f"What is linked to {table.formula.outcome}{wording.given(evidence)}?"
    sizes = f"{table.n:,} rows, {counted(len(table.formula.signals), 'signal')}"
    document = Document(title, f"{table.name}: {sizes}. Formula: {evidence.formula}")
    for add in (_findings, _slopes, _dependence, _data, _tests, _left_open, _record, add_extras):
        add(document, evidence)
    return document


def _shown(evidence: Evidence, most: int) -> str:
    count = len(evidence.table.formula.signals)
    return f" The {most} of {count:,} signals with the strongest evidence." * (count > most)


def _findings(document: Document, evidence: Evidence) -> None:
    document.heading("Findings")
    document.paragraph(headline(evidence), "lead")
    if not evidence.verdicts:
        return
    together = [wording.together(evidence)] if evidence.joint else []
    notes = f"{counted(len(evidence.notes), 'note')} below: how the table was read and tested."
    together += filter(None, [evidence.table.finding])
    document.bullets([*together, *wording.next_steps(evidence), *[notes] * bool(evidence.notes)])
    header, rows, text_columns = overview.verdicts(evidence)
    leading = set(evidence.leading_signals(_MOST_ROWS))
    caption = wording.correction(evidence) + _shown(evidence, _MOST_ROWS)
    if ruled_out := evidence.with_word("ruled out"):
        caption += f' "Ruled out" covers the {wording.measure(ruled_out, evidence)} only.'
    document.table(header, (row for row in rows if row[0] in leading), caption, text_columns)


def _slopes(document: Document, evidence: Evidence) -> None:
    """A figure for each quantity, since a plug-in's estimates share no axis with others."""
    table, margin = evidence.table, evidence.settings.margin
    leading = set(evidence.leading_signals(_MOST_ROWS))
    by_quantity: dict[str, list[figures.Slope]] = {}
    for v in evidence.verdicts:
        if (found := v.slope) and v.signal in leading:
            step = units.step(found, table)
            slope = figures.Slope(v.signal, step, found.estimate, found.low, found.high, v.word)
            by_quantity.setdefault(units.quantity(found.method, table), []).append(slope)
    if by_quantity:
        document.heading("How large could each link be?")
    for quantity, slopes in by_quantity.items():
        steps = {slope.step for slope in slopes if slope.step}
        ways = [words for step, words in _STEPS.items() if step in steps]
        ways += ["with the change between a signal's two values"] * bool(steps - set(_STEPS))
        goes = f" It is the average that goes {', or '.join(ways)}." * bool(ways)
        document.paragraph(f"Each point is the {quantity}{wording.given(evidence)}.{goes}")
        document.figure(
            "effects",
            figures.effects(slopes, margin, quantity),
            f"Each signal's estimate with its {wording.interval_name(evidence)}."
            + f" The band holds effects too small to act on: ±{margin or 0:g}." * bool(margin)
            + _shown(evidence, _MOST_ROWS),
        )


def _dependence(document: Document, evidence: Evidence) -> None:
    if (found := evidence.likeness) is None:
        return
    table, captions = evidence.table, []
    document.heading("How the rows depend on each other")
    document.paragraph(
        f"{worth_sentence(table, found)} A test that took them for independent would find links "
        "too often, wherever a signal shares the outcome's dependence."
    )
    if found.correlations is not None:
        captions.append("the correlation of rows so many steps apart")
    if found.shares is not None:
        captions.append("the share of the variance that lies between clusters (the ICC)")
    document.figure(
        "dependence",
        figures.likeness(found.names, found.correlations, found.shares),
        f"For the outcome and each signal{wording.given(evidence)}: {', and '.join(captions)}. "
        "Independent rows would be near 0." + _shown(evidence, _MOST_PANELS),
    )


def _to_draw(table: Table, signals: list[str]) -> Data:
    """An outcome with two values is coded 0 and 1 whatever they are, and so drawn as a rate."""
    data, name = table.data(signals), table.formula.outcome
    if not (values := table.outcome_values):
        return data
    events = (table.frame[name] == values[1]).to_numpy(float)[table.complete(signals)]
    return replace(data, y=events, layout=replace(data.layout, outcome=Column(name, values)))


def _data(document: Document, evidence: Evidence) -> None:
    table = evidence.table
    document.heading("The data")
    if table.counts is not None:
        table = table.in_rows()
        evidence = replace(evidence, table=table)
        document.paragraph(f"{table.notes[-1]} This section shows those; the tests used all.")
    _outcome(document, replace(evidence, table=_by_named_conditions(table)))
    if table.layout.outcome.classes <= 2:
        _trends(document, evidence)


def _by_named_conditions(table: Table) -> Table:
    """A found factor, such as the date, would cut the user's groups into single rows."""
    named = tuple(name for name in table.formula.conditions if name not in table.factors)
    return replace(table, formula=replace(table.formula, conditions=named)) if named else table


def _outcome(document: Document, evidence: Evidence) -> None:
    table, outcome = evidence.table, evidence.table.formula.outcome
    by = f" by {wording.in_words(conditions_in_short(table))}" * bool(table.formula.conditions)
    if table.outcome_values:
        caption = f"The share of rows with {outcome} = {table.outcome_values[1]}{by}. {_BARS}"
    else:
        caption = f"The distribution of {outcome}{by}."
    if table.layout.continuous_z and table.layout.outcome.classes <= 2:
        caption += " Each point on a line stands for equally many rows."
    data = _to_draw(table, [])
    if table.outcome_values and not by:  # one rate needs no figure
        event = f"{outcome} = {table.outcome_values[1]}"
        document.paragraph(f"{percent(data.y.mean())} of the {data.n:,} rows have {event}.")
    else:
        document.figure("outcome", outcome_by_z(data), caption)
    if table.layout.categorical_z and not (table.layout.outcome.levels or table.outcome_values):
        header, rows, text_columns = overview.groups(evidence, _MOST_PANELS)
        document.table(header, rows, text_columns=text_columns)


def _trends(document: Document, evidence: Evidence) -> None:
    table, conditions = evidence.table, wording.in_words(conditions_in_short(evidence.table))
    sets = (_to_draw(table, [name]) for name in evidence.leading_signals(_MOST_PANELS))
    untested = {verdict.signal for verdict in evidence.verdicts if not verdict.tested}
    drawn = [
        _trend(data, data.layout.signals[0].name not in untested)
        for data in sets
        if data.n > 2 and data.layout.signals[0].classes <= _MOST_PANELS
    ]
    if not drawn:
        return
    caption = f"Each signal against {table.formula.outcome}."
    if any(trend.data.layout.signals[0].classes <= 2 for trend in drawn):
        caption += " The dashed line is the trend over all rows"
        caption += (
            f", and a solid one is the trend{wording.given(evidence)}. Where the dashed line is "
            f"steep and the solid ones are flat, the signal only tracks {conditions}."
            if conditions
            else "."
        )
    if table.outcome_values or any(trend.data.layout.signals[0].levels for trend in drawn):
        means = "the rates in bins of the signal" if table.outcome_values else "means"
        caption += f" Large points are {means}. {_BARS}"
    document.figure("trends", trends(drawn), caption + _shown(evidence, _MOST_PANELS))


def _trend(data: Data, tested: bool) -> Trend:
    """Where no test could take Z out, no trend given Z is drawn."""
    y, x = given_z([data.y, *data.x], data).values if tested else np.zeros((2, data.n))
    return Trend(data, np.bincount(data.groups, x * y), np.bincount(data.groups, x * x))


def _tests(document: Document, evidence: Evidence) -> None:
    """The p-values of a single method stand in the verdicts already."""
    if len(evidence.deciders) > 1:
        _agreement(document, evidence)
    shuffled = evidence.showing("null_scores")
    add_null_scores(document, evidence, [f for f in shuffled if f.method.name in evidence.deciders])


def _agreement(document: Document, evidence: Evidence) -> None:
    header, rows, _ = overview.agreement(evidence, _MOST_ROWS, deciding=True)
    adjusted, leading = wording.adjustment(evidence), set(evidence.leading_signals(_MOST_ROWS))
    document.heading("Where the methods agree")
    caption = f"Each method's p-values, {adjusted}; * marks a rejection."
    document.table(header, rows, caption + _shown(evidence, _MOST_ROWS))
    pvalues: dict[str, dict[str, float]] = {}
    for test in (t for v in evidence.verdicts if v.signal in leading for t in v.tests):
        if not test.error:
            pvalues.setdefault(test.method.name, {})[test.signal] = test.adjusted_pvalue
    if len(leading) > 1 and pvalues:
        document.figure(
            "pvalues",
            figures.corrected_pvalues(pvalues, evidence.settings.alpha),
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
            ["Rows", arrangement(evidence.table).removeprefix("as ")],
            ["Seed", str(settings.seed)],
            ["Versions", f"simstudy {__version__}, {libraries}"],
        ],
        "Every result is in analysis.csv, and every verdict in verdicts.csv.",
        text_columns=2,
    )
