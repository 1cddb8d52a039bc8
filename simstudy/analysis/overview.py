"""The tables that the terminal and the report share: a header, rows, and how many are text."""

from math import isnan

from simstudy.analysis import units, wording
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.running import MethodFinding
from simstudy.core.wording import number, pvalue
from simstudy.report.document import Entry

Overview = tuple[list[str], list[list[str | Entry]], int]


def _without_empty_columns(header: list[str], rows: list[list[str | Entry]], text: int) -> Overview:
    kept = [i for i in range(len(header)) if i < text or any(row[i] for row in rows)]
    return [header[i] for i in kept], [[row[i] for i in kept] for row in rows], text


def _estimate_header(evidence: Evidence) -> list[str]:
    return ["Estimate", "Measured", wording.interval_name(evidence)]


def _estimate_cells(finding: MethodFinding | None, evidence: Evidence) -> list[str]:
    if finding is None or not units.unit(finding, evidence.table):
        return ["", "", ""]
    estimate = wording.beside_interval(finding.estimate, finding)
    return [estimate, units.step(finding, evidence.table), wording.interval(finding)]


def verdicts(evidence: Evidence) -> Overview:
    header = ["Signal", "Verdict", "Why", *_estimate_header(evidence), "Corrected p", "Rows"]
    rows: list[list[str | Entry]] = [
        [
            verdict.signal,
            Entry(verdict.word, mark="warning" if verdict.word == "linked" else "good"),
            wording.reason(verdict, evidence),
            *_estimate_cells(verdict.slope, evidence),
            pvalue(verdict.pvalue),
            f"{verdict.tests[0].rows_used:,}",
        ]
        for verdict in evidence.verdicts
    ]
    return _without_empty_columns(header, rows, 3)


def all_results(evidence: Evidence) -> Overview:
    header = ["Method", "Signal", "Statistic", "p", "Adjusted p", *_estimate_header(evidence)]
    rows: list[list[str | Entry]] = [
        [
            finding.method.name,
            finding.signal,
            number(finding.statistic),
            "failed" if finding.error else pvalue(finding.pvalue),
            pvalue(finding.adjusted_pvalue),
            *_estimate_cells(finding, evidence),
            f"{finding.rows_used:,}",
        ]
        for finding in evidence.findings
    ]
    return _without_empty_columns([*header, "Rows"], rows, 2)


def groups(evidence: Evidence, most: int) -> Overview:
    """A numeric outcome in the largest groups."""
    table, outcome = evidence.table, evidence.table.layout.outcome
    keys = [table.layout.conditions[i].name for i in table.layout.categorical_z]
    grouped = table.frame.groupby(keys, observed=True)[outcome.name]
    summary = grouped.agg(["size", "mean", "std"])
    largest = summary.nlargest(most, "size").reset_index(allow_duplicates=True)
    rows: list[list[str | Entry]] = [
        [*map(str, row[: len(keys)]), *map(number, row[len(keys) :])]
        for row in largest.itertuples(index=False)
    ]
    measures = ["Rows", f"Mean of {outcome.name}", "SD"]
    return [*keys, *measures], rows, len(keys)


def _tested(finding: MethodFinding | None, alpha: float) -> Entry:
    if finding is None or isnan(finding.pvalue):
        return Entry("failed" if finding and finding.error else "–", mark="muted")
    rejects = finding.adjusted_pvalue <= alpha
    text = pvalue(finding.adjusted_pvalue) + " *" * rejects
    raw = f"raw {pvalue(finding.pvalue)}" if finding.pvalue <= alpha and not rejects else ""
    return Entry(text, raw, "warning" if rejects else "")


def agreement(evidence: Evidence, most: int = 10_000, deciding: bool | None = None) -> Overview:
    """Each method's adjusted p-value for each signal, starred where it rejects.

    `deciding` keeps only the methods on which verdicts rest, or only the others.
    """
    found = {
        (f.method.name, f.signal): f for f in evidence.findings if not isnan(f.pvalue) or f.error
    }
    named = {name for name, _ in found if deciding in (None, name in evidence.deciders)}
    methods = [method for method in evidence.methods if method.name in named and not method.joint]
    alpha = evidence.settings.alpha
    rows: list[list[str | Entry]] = [
        [signal, *(_tested(found.get((method.name, signal)), alpha) for method in methods)]
        for signal in evidence.leading_signals(most)
        if any((method.name, signal) in found for method in methods)
    ]
    labels = [wording.method_label(method).replace("permutation_", "") for method in methods]
    return ["Adjusted p of", *labels], rows, 1


def joint_tests(evidence: Evidence) -> Overview:
    """The p-value of each test of all signals together, by learner."""
    found = {}
    for finding in (finding for finding in evidence.findings if finding.method.joint):
        method, learner = finding.method, finding.details.get("learner", "p")
        name = method.kind if (method.kind, learner) not in found else method.name
        found[name, learner] = finding
    names, learners = (list(dict.fromkeys(key[part] for key in found)) for part in (0, 1))
    alpha = evidence.settings.alpha
    rows: list[list[str | Entry]] = [
        [name, *(_tested(found.get((name, learner)), alpha) for learner in learners)]
        for name in names
    ]
    return ["All signals together", *learners], rows, 1
