"""The findings as plain sentences. A link is never called a cause."""

from collections.abc import Iterable, Iterator
from math import isnan

from simstudy.analysis.evidence import Evidence
from simstudy.analysis.running import MethodFinding
from simstudy.analysis.verdicts import Verdict, combined_pvalue
from simstudy.core.method import SLOPE, Method, permutations_needed
from simstudy.core.rates import ADJUST_NAMES
from simstudy.core.wording import counted, listed, nominal, p_is, to_precision_of
from simstudy.tables.patterns import conditions_in_short
from simstudy.tables.text import named_rows

_MOST_NAMED = 12


def beside_interval(value: float, finding: MethodFinding) -> str:
    return to_precision_of(value, finding.high - finding.low)


def signed(value: float, finding: MethodFinding) -> str:
    text = beside_interval(value, finding)
    return text if text.startswith("-") else f"+{text}"


def interval(finding: MethodFinding) -> str:
    ends = (beside_interval(end, finding) or f"{end}" for end in (finding.low, finding.high))
    return "" if isnan(finding.low) else " to ".join(ends)


def interval_name(evidence: Evidence) -> str:
    return f"{nominal(1 - evidence.settings.alpha)} interval"


def in_words(names: Iterable[str]) -> str:
    return listed(names, _MOST_NAMED)


def method_label(method: Method) -> str:
    """Shorter than the name, for methods that differ only in their learner."""
    learner = method.settings.get("learner")
    plain = (method.kind, f"{method.kind}(learner={learner!r})")
    return f"{method.kind} ({learner})" if learner and method.name in plain else method.name


def given(evidence: Evidence) -> str:
    """Such as " once ball_type is known"; empty with no conditioning."""
    names = conditions_in_short(evidence.table)
    names += ["the uneven shocks"] * bool(evidence.table.own_terms)
    if any(v.tests[0].method.null.scope == "given_others" for v in evidence.verdicts):
        names.append("the other signals")
    # A calendar's factor may be named "some days of the month in date".
    plural = len(names) > 1 or any(
        name.startswith(("the other signals", "the uneven", "some ")) for name in names
    )
    return f" once {in_words(names)} {'are' if plural else 'is'} known" if names else ""


def measure(verdicts: list[Verdict], evidence: Evidence) -> str:
    """What these signals' intervals bound: "average slope", "average difference" or either."""
    slopes = [verdict.slope for verdict in verdicts if verdict.slope]
    if any(slope.method.unit != SLOPE for slope in slopes):
        return "estimated effect"
    nouns = {"difference" if evidence.table.contrast(s.signal) else "slope" for s in slopes}
    return f"average {' or '.join(sorted(nouns, reverse=True))}"


def pattern(verdict: Verdict, evidence: Evidence) -> str:
    """The shape of a link that was found, if a method names one. Two values have no shape."""
    alpha = evidence.settings.alpha
    kinds = (t.details.get("kind") for t in verdict.tests if t.adjusted_pvalue <= alpha)
    kind = str(next(filter(None, kinds), "")) * (verdict.word == "linked")
    return "" if kind == "straight" and evidence.table.contrast(verdict.signal) else kind


def together(evidence: Evidence) -> str:
    """What the tests of all signals together say, and whether they agree."""
    if not (tests := evidence.joint):
        return ""
    alpha, combined = evidence.settings.alpha, combined_pvalue(tests)
    found = "the signals are" if combined <= alpha else "there is no evidence that the signals are"
    sentence = f"Taken together, {found} linked to {evidence.table.formula.outcome}"
    if len(tests) == 1:
        return f"{sentence} ({p_is(combined)})."
    rejecting = sum(test.pvalue <= alpha for test in tests)
    return (
        f"{sentence} ({p_is(combined)}, corrected for {len(tests)} model tests, of which "
        f"{rejecting or 'none'} {'reject' if rejecting > 1 else 'rejects'} before correction)."
    )


def reason(verdict: Verdict, evidence: Evidence) -> str:
    """Why the signal has its verdict."""
    if not verdict.tested:
        return f"No result: {str(verdict.tests[0].error).rstrip('.')}."
    measured = measure([verdict], evidence)
    if verdict.word == "linked":
        shape = pattern(verdict, evidence)
        small = f" Its {measured} is inside the margin." * verdict.inside
        found = f"Found by {verdict.strongest.method.name}."
        return found + f" Pattern: {shape}." * bool(shape) + small
    if verdict.word == "ruled out":
        if verdict.off_zero:
            return "Inside the margin; off zero only before correction."
        return f"The {measured} is inside the margin."
    if verdict.slope is None:
        return "No link was found, and no interval bounds one."
    if verdict.off_zero and not verdict.inside:
        return "Off zero only before correction for all that was tested."
    if evidence.settings.margin is None:
        return "No link was found, and no margin is set."
    if verdict.inside:
        return "Inside the margin, but not once the number of signals is allowed for."
    return "The interval reaches past the margin."


def correction(evidence: Evidence) -> str:
    settings, verdicts = evidence.settings, evidence.verdicts
    names = evidence.deciders
    parts = ["the number of methods (Bonferroni)"] * (len(names) > 1)
    if len(verdicts) > 1 and settings.adjust != "none":
        parts.append(f"the {len(verdicts)} signals ({ADJUST_NAMES[settings.adjust]})")
    corrected = f", corrected for {' and for '.join(parts)}" if parts else ""
    lax = " They are not corrected for the number of signals."
    careless = [m.name for m in evidence.methods if m.name in names and m.dependence == "ignore"]
    ignored = f" As asked, {in_words(careless)} ignored the rows' dependence."
    return (
        f"The verdicts rest on {in_words(names)} at the {nominal(settings.alpha)} level{corrected}."
        + lax * (len(verdicts) > 1 and settings.adjust == "none")
        + ignored * bool(careless and evidence.table.dependent_in_part)
    )


def adjustment(evidence: Evidence) -> str:
    name = ADJUST_NAMES.get(evidence.settings.adjust)
    return f"corrected for the number of signals ({name})" if name else "uncorrected"


def next_steps(evidence: Evidence) -> Iterator[str]:
    """For each undecided signal, the rows that would settle it; and any extreme rows."""
    undecided = [v for v in evidence.with_word("undecided") if v.slope]
    if evidence.settings.margin is None and undecided:
        yield "To rule links out, set a margin: the smallest effect worth acting on."
    promising = sorted((v for v in undecided if v.further_rows), key=lambda v: v.further_rows or 0)
    if promising:
        needs = in_words(f"{v.further_rows:,} for {v.signal}" for v in promising)
        seen = (evidence.table.recast_for([v.signal]) or evidence.table for v in promising)
        where = ", in new clusters," * all(one.cluster is not None for one in seen)
        yield (
            f"Further rows{where} that would settle an undecided signal four times in five, if its "
            f"effect is as estimated: about {needs}."
        )
    for signal, extremes in list(evidence.extremes.items())[:_MOST_NAMED]:
        harm = "widen its interval" if extremes.widen else "set much of its SD, and so of its slope"
        yield (
            f"{signal}: extreme values in {named_rows(extremes.rows, 8)} {harm}. Without them the "
            f"interval would be {interval(extremes.without)}. They are kept, so check them."
        )


def left_open(evidence: Evidence) -> Iterator[str]:
    outcome = evidence.table.formula.outcome
    if evidence.with_word("linked") or combined_pvalue(evidence.joint) <= evidence.settings.alpha:
        yield (
            f"Why a link is there. Something unrecorded may move both a signal and {outcome}, or "
            f"the signal may follow {outcome}. Only an experiment can tell."
        )
    if ruled_out := evidence.with_word("ruled out"):
        yield (
            f'"Ruled out" covers the {measure(ruled_out, evidence)} only. It does not bound links '
            "of other shapes, such as effects that cancel between groups or a change in spread."
        )
    tested = [test.method for verdict in evidence.verdicts for test in verdict.tests]
    if any(method.null.aspect in ("distribution", "mean") for method in tested):
        yield "Small links of other shapes. The tests would find only large ones."
    elif tested:
        yield "Links whose average slope is zero. No test here sees them; auto does."
    if evidence.table.formula.conditions and any(method.additive_z for method in tested):
        yield (
            "Confounding that the model misses. It takes Z to act through straight lines and main "
            "effects; unless the signal was randomised, a curve in Z can pass for a link. auto "
            "assumes less."
        )
    if len(evidence.table.formula.signals) > 1:
        yield (
            "Signals that act only in combination, and which of two signals that move together "
            "matters. Each verdict is about one signal."
        )
    yield (
        f"Anything that is not in the table. What moves {outcome} and leaves no trace in the "
        "signals cannot be found here."
    )
    if evidence.table.dependent_in_part:
        yield "Other ways in which rows depend on each other than the one that is allowed for."
    else:
        yield (
            "Rows that depend on each other, as in clusters or a time series. The tests took them "
            "to be independent; cluster() and time() in the formula say otherwise."
        )


def cautions(findings: list[MethodFinding], alpha: float, adjust: str) -> Iterator[str]:
    """What methods note, failed tests, and permutation tests too coarse for the correction."""
    failed: dict[tuple[str, str], list[str]] = {}
    noted: dict[tuple[str, str], list[str]] = {}
    by_method: dict[str, list[MethodFinding]] = {}
    for finding in findings:
        by_method.setdefault(finding.method.name, []).append(finding)
        if finding.error:
            failed.setdefault((finding.method.name, finding.error), []).append(finding.signal)
        for note in [] if finding.method.is_plugin else finding.details.get("notes", []):
            noted.setdefault((finding.method.name, note), []).append(finding.signal)
    for (name, note), signals in noted.items():
        yield f"{name}, for {in_words(signals)}: {note}."
    for (name, error), signals in failed.items():
        yield f"{name} gave no result for {in_words(signals)}: {error.rstrip('.')}."
    for name, own in by_method.items():
        level = alpha / (1 if adjust == "none" else len(own))
        if (own[0].method.smallest_pvalue or 0) > level:
            yield (
                f"{name} has too few permutations for one signal to pass the correction over "
                f"{counted(len(own), 'signal')}. Use at least {permutations_needed(level)}."
            )


def cci_summary(finding: MethodFinding, evidence: Evidence) -> str:
    formula, details = evidence.table.formula, finding.details
    return (
        f"{finding.method.name}, {formula.outcome} ~ {finding.signal} | "
        f"{' + '.join(formula.conditions) or 1}: learner {details['learner']}, "
        f"{len(details['null_scores']):,} permutations, {details['sample_share']:.0%} of "
        f"{finding.rows_used:,} rows in each. {details['metric']} is {finding.statistic:.4g} "
        f"against a null mean of {details['null_mean']:.4g} (SD {details['null_sd']:.2g}); "
        f"{details['tail']} tail, {p_is(finding.pvalue)}."
    )
