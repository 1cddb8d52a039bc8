"""The parts of the report that show what fitted models found."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from simstudy.analysis import overview, wording
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.running import MethodFinding
from simstudy.analysis.sketch import FEWEST_ROWS, MOST_SIGNALS, sketch
from simstudy.core.wording import p_is
from simstudy.report import analysis_figures as figures
from simstudy.report.document import Document

_MOST_PANELS = 12
_MOST_BARS = 20
_ASIDES = {
    "importance": " Importance asks what a model uses.",
    "comparison": " The standard tests hold only if Z acts as their models say.",
    "unadjusted": " Correlation takes no account of the conditions: it shows what an unadjusted "
    "analysis would report.",
}


def add_extras(document: Document, evidence: Evidence) -> None:
    """The report's last part. It has a quick look by forests if the user chose no model."""
    document.heading("Further views, which decide no verdict")
    blocks = len(document.blocks)
    _other_tests(document, evidence)
    deciders = evidence.deciders
    if not any(method.exhibit for method in evidence.methods):
        evidence = _sketched(document, evidence)
    for add in (_four_models, _residuals, _skill_by_group, _importance):
        add(document, evidence)
    shuffled = [f for f in evidence.showing("null_scores") if f.method.name not in deciders]
    add_null_scores(document, evidence, shuffled, 3)
    if len(document.blocks) == blocks:
        document.blocks.pop()  # the heading has nothing under it


def _other_tests(document: Document, evidence: Evidence) -> None:
    header, rows, _ = overview.agreement(evidence, _MOST_BARS, deciding=False)
    if rows:
        roles = {method.role for method in evidence.methods if method.name not in evidence.deciders}
        asides = "".join(aside for role, aside in _ASIDES.items() if role in roles)
        caption = f"P-values, {wording.adjustment(evidence)}; * marks a rejection.{asides}"
        document.heading("Other tests of each signal", 3)
        document.table(header, rows, caption)
    header, rows, _ = overview.joint_tests(evidence)
    if rows:
        document.heading("Do the signals improve predictions?", 3)
        document.paragraph(wording.together(evidence))
        document.table(header, rows, "P-values by learner, uncorrected; * marks a rejection.")


def _sketched(document: Document, evidence: Evidence) -> Evidence:
    more = "Run with --all to test with these models, on three learners."
    if (drawn := sketch(evidence)) is None:
        why = (
            f"A quick look needs {FEWEST_ROWS} complete rows, at most {MOST_SIGNALS} signals, and "
            "a signal that forests cannot foretell from the conditions."
        )
        document.paragraph(f"{why} {more}")
        return evidence
    used, rows = len(drawn.table.frame), evidence.table.n
    document.paragraph(
        f"What small random forests see, on {f'{used:,} of ' * (used < rows)}the {rows:,} rows. "
        "The permutation test shows the signal with the strongest evidence, and that choice "
        f"flatters its p-value. {more}"
    )
    return drawn


def _by_learner(findings: Iterable[MethodFinding]) -> dict[str, MethodFinding]:
    named: dict[str, MethodFinding] = {}
    for finding in findings:
        learner = finding.details["learner"]
        named[finding.method.name if learner in named else learner] = finding
    return named


def _four_models(document: Document, evidence: Evidence) -> None:
    if not (found := _by_learner(evidence.showing("four_models"))):
        return
    formula = evidence.table.formula
    z = wording.in_words(formula.conditions) or "no conditions"
    inputs = {"nothing": "nothing", "x": "the signals", "z": z, "x_and_z": f"{z} and the signals"}
    errors = {
        learner: {name: finding.details["errors"][key] for key, name in inputs.items()}
        for learner, finding in found.items()
    }
    changes = wording.in_words(
        f"{np.mean(folds):+.2g} with {learner} (SD over folds {np.std(folds, ddof=1):.2g})"
        for learner, finding in found.items()
        for folds in [finding.details["fold_differences"]]
    )
    document.heading("Four models", 3)
    document.figure(
        "four-models",
        figures.bars(errors, f"Held-out mean absolute error of {formula.outcome}", "{:.3g}"),
        f"Lower is better. Adding the signals changes the error by {changes}."
        + " These models predict the median, which few links move in an outcome of two values."
        * bool(evidence.table.outcome_values),
    )


def _residuals(document: Document, evidence: Evidence) -> None:
    if not (found := _by_learner(evidence.showing("predictions"))):
        return
    panels = {
        f"{learner}: skill {f.details['skill']:+.1%}": (f.details["actual"], f.details["predicted"])
        for learner, f in found.items()
    }
    rates = bool(evidence.table.outcome_values)
    document.heading("Predicted against actual residuals", 3)
    document.figure(
        "residuals",
        (figures.rates_against_predicted if rates else figures.predicted_against_actual)(panels),
        f"What is left of {evidence.table.formula.outcome}{wording.given(evidence)}, on held-out "
        "rows. A link would tilt the points towards the dashed line. Skill is the share of that "
        "variance that is predicted; below zero, the model does worse than predicting no change.",
    )


def _skill_by_group(document: Document, evidence: Evidence) -> None:
    if not (found := _by_learner(evidence.showing("skill_by_group"))):
        return
    table = evidence.table
    data = table.data([], table.complete(table.formula.signals))
    sizes, names = np.bincount(data.groups, data.counts).astype(int), data.group_names
    largest = np.argsort(-sizes, kind="stable")[:_MOST_PANELS]
    skill = {
        learner: {
            f"{names[g]} ({sizes[g]:,})": f.details["skill_by_group"][g] * 100 for g in largest
        }
        for learner, f in found.items()
    }
    document.heading("Skill by group", 3)
    document.figure(
        "skill-by-group",
        figures.bars(skill, "Held-out variance predicted within the group (%)", "{:+.1f}"),
        "Each group has a model of its own; its rows are in brackets. A bar to the right of zero "
        "means that the signals help there."
        + f" The {_MOST_PANELS} largest groups."
        * (len(sizes) > _MOST_PANELS),
    )


def _importance(document: Document, evidence: Evidence) -> None:
    shuffled, shap = evidence.showing("rise_in_error"), evidence.showing("shares")
    if not shuffled and not shap:
        return
    document.heading("What the models use", 3)
    document.paragraph(
        "Importance describes a model, and has no threshold. Two signals that move together share "
        "it, and a signal with no link of its own gets some if it corrects another."
    )
    if shuffled:
        document.figure(
            "permutation-importance",
            figures.dots(_estimates(shuffled, 1), "Rise in held-out error when shuffled"),
            "Permutation importance: the rise in root mean squared error.",
        )
    if shap:
        shares = {f.details["learner"]: f.details["z_share"] for f in shap}
        of_z = wording.in_words(f"{share:.0%} with {name}" for name, share in shares.items())
        conditions = wording.in_words(evidence.table.formula.conditions)
        document.figure(
            "shap-importance",
            figures.dots(_estimates(shap, 100), "Share of absolute SHAP values (%)"),
            "SHAP importance." + f" The share of {conditions} is {of_z}." * bool(conditions),
        )


def _estimates(findings: list[MethodFinding], unit: float) -> dict[str, dict[str, float]]:
    """By method and signal, for the signals that score highest."""
    ranked = dict.fromkeys(f.signal for f in sorted(findings, key=lambda f: -f.estimate))
    shown = set(list(ranked)[:_MOST_BARS])
    values: dict[str, dict[str, float]] = {}
    for finding in (finding for finding in findings if finding.signal in shown):
        name = wording.method_label(finding.method).removeprefix(f"{finding.method.kind} ")
        values.setdefault(name.strip("()"), {})[finding.signal] = finding.estimate * unit
    return values


def add_null_scores(
    document: Document, evidence: Evidence, found: list[MethodFinding], level: Literal[2, 3] = 2
) -> None:
    if not found:
        return
    strongest = {id(f) for f in sorted(found, key=lambda f: f.pvalue)[:_MOST_PANELS]}
    several = len({finding.method.name for finding in found}) > 1
    panels = [
        figures.NullScores(
            f"{f'{f.method.name}, ' * several}{f.signal}: {p_is(f.pvalue)}",
            *(f.details["null_scores"], f.statistic, f.details["metric"]),
        )
        for f in found
        if id(f) in strongest
    ]
    document.heading("The predictive permutation test (CCI)", level)
    document.paragraph(wording.cci_summary(min(found, key=lambda f: f.pvalue), evidence))
    document.figure(
        "cci-null",
        figures.null_distributions(panels),
        "The null distribution: a model's held-out score with the signal shuffled. The line is the "
        f"score with the real signal; a link would put it in the {found[0].details['tail']} tail. "
        "The p-values are uncorrected.",
    )
