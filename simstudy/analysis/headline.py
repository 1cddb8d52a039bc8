"""The opening sentences: what is linked, in which direction, by how much and in what unit."""

from math import exp, isnan

from simstudy.analysis import units, wording
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.running import MethodFinding
from simstudy.analysis.verdicts import Verdict
from simstudy.analysis.wording import in_words
from simstudy.core.method import SLOPE
from simstudy.core.wording import to_precision_of

_MOST_REASONS = 3
_LARGEST_LOG = 12


def headline(evidence: Evidence) -> str:
    target = evidence.table.formula.outcome + wording.given(evidence)
    tested = [verdict for verdict in evidence.verdicts if verdict.tested]
    if tested:
        sentences = [_opening(tested, target, evidence), _ruled_out(evidence), _undecided(tested)]
    elif evidence.joint or evidence.verdicts:
        sentences = [wording.together(evidence)]
    elif all(finding.error for finding in evidence.findings):
        sentences = [f"No test gave a result: {evidence.findings[0].error}."]
    else:
        fault = f"No method here tests a signal's own link to {target}, so there is no verdict."
        sentences = [fault, "Add auto."]
    return " ".join(filter(None, [*sentences, *_untested(evidence)]))


def _are(names: list[str]) -> str:
    return f"{in_words(names)} {'is' if len(names) == 1 else 'are'}"


def _opening(tested: list[Verdict], target: str, evidence: Evidence) -> str:
    """With the size of the clearest link, or of what comes nearest to one."""
    linked = [verdict.signal for verdict in tested if verdict.word == "linked"]
    clearest = min(tested, key=lambda verdict: verdict.strongest.pvalue)
    if linked:
        claim = f"{_are(linked)} linked to {target}"
        which = f", most clearly {clearest.signal}" * (len(linked) > 1)
    else:
        few = " or ".join(verdict.signal for verdict in tested)
        names = few if len(tested) < 3 else f"any of the {len(tested)} signals"
        claim = f"There is no evidence that {names} is linked to {target}"
        which = f"; {clearest.signal} comes nearest" * (len(tested) > 1)
    size = _size(clearest, evidence)
    sentence = f"{claim}{which * bool(size)}{size}."
    if clearest.off_zero and not linked:
        sentence += " That interval leaves out 0, but is not corrected for all that was tested."
    return sentence


def _size(verdict: Verdict, evidence: Evidence) -> str:
    """A clause to follow the claim. A direction is stated only where the interval shows one."""
    table, pattern = evidence.table, wording.pattern(verdict, evidence)
    found = verdict.slope or next((t for t in verdict.tests if not isnan(t.estimate)), None)
    if found is None or isnan(found.estimate):
        return f" (pattern: {pattern})" * bool(pattern)
    size = wording.signed(found.estimate, found) + units.after_number(found, table)
    bounds = f"{wording.interval_name(evidence)} {wording.interval(found)}"
    if verdict.word == "linked" and units.is_difference(found.method) and verdict.off_zero:
        return f": {_direction(found, evidence)} ({size}; {bounds})"
    shape = f"the pattern is “{pattern}”, and " * (pattern not in ("", "straight"))
    stated = f"{shape}the {units.quantity(found.method, table)} is {size}"
    return f": {stated}" + f" ({bounds}{_as_ratio(found)})" * (not isnan(found.low))


def _as_ratio(found: MethodFinding) -> str:
    """Few readers think in logarithms."""
    logs = (found.estimate, found.low, found.high)
    if not (found.method.unit and found.method.unit.ratio and max(map(abs, logs)) < _LARGEST_LOG):
        return ""
    ratio, low, high = map(exp, logs)
    texts = (to_precision_of(value, min(low, high - low)) for value in (ratio, low, high))
    return "; as a ratio {}, from {} to {}".format(*texts)


def _direction(found: MethodFinding, evidence: Evidence) -> str:
    table, way = evidence.table, "higher" if found.estimate > 0 else "lower"
    if units.is_share(table) and table.contrast(found.signal):
        points = to_precision_of(100 * abs(found.estimate), 100 * (found.high - found.low))
        way = f"{points} percentage point{'s' * (points != '1')} {way}"
    *_, value = table.signal_values.get(found.signal, ["higher"])
    return f"{units.outcome_in_words(table)} is {way} where {found.signal} is {value}"


def _ruled_out(evidence: Evidence) -> str:
    if not (ruled_out := evidence.with_word("ruled out")):
        return ""
    many = f"{'all ' * (len(ruled_out) == len(evidence.verdicts))}{len(ruled_out)} signals"
    which = in_words(verdict.signal for verdict in ruled_out) if len(ruled_out) < 4 else many
    measure = wording.measure(ruled_out, evidence)
    size = f"±{evidence.settings.margin:g}"
    slopes = [v.slope for v in ruled_out if v.slope and v.slope.method.unit not in (SLOPE, None)]
    if len(slopes) == len(ruled_out) and len({slope.method.unit for slope in slopes}) == 1:
        steps = {units.step(slope, evidence.table) for slope in slopes}
        size += " per unit" * (steps == {"per unit"})
        quantity = units.quantity(slopes[0].method, evidence.table)
        return f"For {which}, any {quantity} of {size} or more is ruled out."
    return f"For {which}, an {measure} of {size} or more is ruled out."


def _undecided(tested: list[Verdict]) -> str:
    undecided = [verdict.signal for verdict in tested if verdict.word == "undecided"]
    if len(undecided) == len(tested):
        return "That is not evidence of no link."
    return f"{_are(undecided)} undecided." * bool(undecided)


def _untested(evidence: Evidence) -> list[str]:
    """Signals whose tests all failed, with the reason."""
    by_reason: dict[str, list[str]] = {}
    for verdict in evidence.verdicts:
        if not verdict.tested:
            by_reason.setdefault(str(verdict.tests[0].error), []).append(verdict.signal)
    return [
        f"{_are(signals)} undecided: {reason.rstrip('.')}."
        for reason, signals in list(by_reason.items())[:_MOST_REASONS]
    ]
