"""The contract that every method keeps. It runs in this process, on a few data sets."""

from collections.abc import Iterator, Sequence
from itertools import count
from math import comb

import numpy as np
from threadpoolctl import threadpool_limits

from simstudy.core.data import Data
from simstudy.core.rates import Rate, rejects
from simstudy.core.wording import listed
from simstudy.testing.cases import Case, unchecked_notes
from simstudy.testing.findings import Finding, Report
from simstudy.testing.subject import Subject
from simstudy.testing.variants import VARIANTS, Variant, with_a_link

_SETS = 5
_SETS_TO_SEE_CHANCE = 20  # coarse p-values can agree a few times by luck
_OTHER_STREAMS = 10**6
_DISSENTERS = 2  # pairs that may go the other way in a drift
_NO_LINK = "Finding a link was not checked: {!r} gives no p-value on {!r}."

Faults = dict[str, str | None]  # by check


def check_contract(compared: Sequence[Case], linked: Sequence[Case], false_alarm: float) -> Report:
    """Results must hold still on the cases that are `compared`, and find the others' link."""
    findings, notes = [], []
    pairs = _pairs_for(false_alarm / (len(compared) * len(VARIANTS)))
    with threadpool_limits(1):
        for case in dict.fromkeys([*compared, *linked]):
            subject = Subject(case)
            errors = [subject.usual(i).error for i in range(_SETS)]
            if case.optional and all(errors):
                notes += unchecked_notes([case.declined(str(errors[0]))])
                continue
            error = next(filter(None, errors), None)
            findings += _findings(case, {"result": error and f"It gives no result: {error}."})
            if case in compared and not error:
                findings += _findings(case, _faults(subject, pairs))
            if case in linked and not error:
                links = list(_link_findings(subject))
                findings += links
                notes += [] if links else [_NO_LINK.format(case.method.name, case.label)]
    return Report(findings, notes)


def _findings(case: Case, faults: Faults) -> list[Finding]:
    signals = listed(case.cell.outputs, most=3)
    return [
        case.finding(
            signals, check, "fail" if fault else "pass", replicates=_SETS, reason=fault or ""
        )
        for check, fault in faults.items()
    ]


def _faults(subject: Subject, pairs: int) -> Faults:
    faults: Faults = {"seed": _unrepeatable(subject)}
    if not faults["seed"]:  # or nothing could be compared
        for variant in VARIANTS:
            if _applies(subject, variant):
                faults[variant.check] = faults.get(variant.check) or _moved(subject, variant, pairs)
    spoilt = listed(sorted(subject.spoilt))
    return faults | {"inputs": spoilt and f"It changes {spoilt} in place. Work on a copy."}


def _applies(subject: Subject, variant: Variant) -> bool:
    """An estimate may well be in the data's units, and categories and counts have none."""
    case = subject.case
    counts = case.method.suited_by.get("outcome") == "count" and "the outcome" in variant.text
    unitless = counts or case.options.data == "discrete" or not subject.usual(0).tests
    return not (unitless and variant.check == "units") and bool(variant.change(subject.data(0)))


def _unrepeatable(subject: Subject) -> str | None:
    for i in range(_SETS):
        first, again = subject.usual(i), subject.answer(subject.data(i), i)
        if not np.allclose(first.values, again.values, rtol=1e-9, atol=0, equal_nan=True):
            return f"The same data and seed give {first}, then {again}. Draw only from `rng`."
    return None


def _moved(subject: Subject, variant: Variant, pairs: int) -> str | None:
    """One data set may differ, since rounding can tip a near tie."""
    changed = (subject.answer(_varied(subject, variant, i), i) for i in range(_SETS))
    differing = [
        f"With {variant.text}, {subject.usual(i)} becomes {answer}."
        for i, answer in enumerate(changed)
        if not answer.agrees_with(subject.usual(i))
    ]
    if len(differing) <= 1:
        return None
    if variant.exact or not _is_random(subject) or _drifts(subject, variant, pairs):
        return differing[0]
    return None


def _varied(subject: Subject, variant: Variant, replicate: int) -> Data:
    return variant.change(subject.data(replicate)) or subject.data(replicate)


def _is_random(subject: Subject) -> bool:
    return any(
        not subject.answer(subject.data(i), _OTHER_STREAMS + i).agrees_with(subject.usual(i))
        for i in range(_SETS_TO_SEE_CHANCE)
    )


def _drifts(subject: Subject, variant: Variant, pairs: int) -> bool:
    """A sign test. If the change does not matter, results from two streams are exchangeable."""
    lower = higher = 0
    for i in range(2 * pairs):
        usual = subject.usual(i).values[0]
        changed = subject.answer(_varied(subject, variant, i), _OTHER_STREAMS + i).values[0]
        usual, changed = np.nan_to_num([usual, changed], nan=np.inf)
        lower, higher = lower + (changed < usual), higher + (changed > usual)
        if min(lower, higher) > _DISSENTERS:
            return False
        if lower + higher == pairs:
            return True
    return False


def _pairs_for(false_alarm: float) -> int:
    """The fewest untied pairs among which so few dissenters are rarer than `false_alarm`."""
    ways = range(_DISSENTERS + 1)
    return next(m for m in count(1) if 2 * sum(comb(m, k) for k in ways) / 2**m <= false_alarm)


def _link_findings(subject: Subject) -> Iterator[Finding]:
    """Where the scenario has no link that the method could find, one is planted."""
    case, alpha = subject.case, subject.case.options.alpha
    outputs = [output for output, reading in enumerate(case.readings) if reading == "power"]
    answers, link = [subject.usual(i) for i in range(_SETS)], "the link"
    if not answers[0].tests:
        return
    if not outputs:
        signal = case.method.tested(case.scenario.layout)[0]
        answers = [subject.answer(with_a_link(subject.data(i), signal), i) for i in range(_SETS)]
        outputs, link = [0], "a strong link, planted in this scenario's data,"
    for output in outputs:
        pvalues = np.array([answer.values[output] for answer in answers])
        hits = Rate.of(rejects(pvalues, alpha)).hits
        yield case.finding(
            case.cell.outputs[output],
            "strong_link",
            "pass" if hits >= _SETS - 1 else "fail",
            Rate(hits, _SETS),
            level=alpha,
            replicates=_SETS,
            allowed=f"at least {_SETS - 1} of {_SETS}",
            reason=f"It finds {link} in {hits} of {_SETS} data sets, and {_SETS - 1} are "
            f"needed. Its p-values are {listed(f'{pvalue:.3g}' for pvalue in pvalues)}.",
        )
