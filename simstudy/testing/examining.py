"""What the assertions and `simstudy check` share: one kind of check, on some methods."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from simstudy import methods as method_registry
from simstudy import scenarios
from simstudy.core.method import Method
from simstudy.core.settings import checked
from simstudy.engine.driving import drive
from simstudy.study import Study
from simstudy.study.given import as_records
from simstudy.study.labels import with_distinct_names
from simstudy.study.study import SETTINGS
from simstudy.support.errors import InputError
from simstudy.testing.battery import NULLS, battery, faint_links, plain, strong_link, suited
from simstudy.testing.cases import Case, study_cases
from simstudy.testing.contract import check_contract
from simstudy.testing.deciding import decide
from simstudy.testing.findings import Report
from simstudy.testing.options import Options
from simstudy.testing.promises import coverage_promises, power_promises, size_promises
from simstudy.testing.reproduce import Reproducer
from simstudy.usercode.trials import trials_limited_to

_USUAL_N = 400
_SIGNALS, _EFFECT = 3, 0.09  # of the one link on which coverage is checked
USUAL_POWER = 0.8
_ON_NULLS = ("size", "coverage")
_PROMISES = {"size": size_promises, "power": power_promises, "coverage": coverage_promises}
_NEEDS = {
    "size": "a p-value, and a scenario with a true null (a plug-in's says `linked = []`)",
    "power": "a p-value, and a scenario with a linked signal",
    "coverage": "an interval, and a scenario that knows the true value of the method's estimand",
}


def examine(check: str, given: Mapping[str, Any], **defaults: Any) -> Report:
    """`given` has the `method`, `scenario`, `n` and options."""
    method, scenario, asked = given["method"], given["scenario"], Options.of(given, **defaults)
    usual_contract = check == "contract" and scenario is None
    lines = Reproducer(asked, sized=given["n"] is not None)
    reproduce = partial(lines.of_assertion, check, not usual_contract)
    options = replace(_completed(check, asked), reproduce=reproduce)
    sizes = None if given["n"] is None else checked("n", given["n"], SETTINGS["n"])
    _refuse_idle_choice(check, scenario, options)
    with trials_limited_to(options.timeout):
        cases, notes = _cases(check, method, scenario, sizes, options)
    if check == "contract":
        linked = _strongly_linked(method, sizes, options) if usual_contract else cases
        report = check_contract(cases, linked, options.false_alarm)
    else:
        promises = [promise for case in cases for promise in _PROMISES[check](case)]
        lines.checks.update(promise.case for promise in promises)
        with options.engine() as engine:
            report = drive(engine, decide(engine, promises, len(promises), brief=True))
    # In a list of methods, one that cannot be judged must not pass with the others.
    unjudged = {case.method.name for case in cases} - {f.method for f in report.findings}
    if unjudged or not cases:
        reason = " ".join([*notes, *report.notes][:1])
        raise InputError(f"A check of {check} needs {_NEEDS[check]}. {reason}".strip())
    if scenario is None and report.verdict == "fail":
        notes = [*_advice(report, options), *notes]
    return replace(report, notes=[*notes, *report.notes])


def _refuse_idle_choice(check: str, scenario: Any, options: Options) -> None:
    if options.rows != Options.rows and (scenario is not None or check not in _ON_NULLS):
        raise InputError(
            "`rows` chooses the nulls on which size or coverage is checked where no scenario is "
            "given. Remove it, and give a scenario with `clusters` or `autocorrelation`."
        )
    if options.data != Options.data and scenario is not None:
        raise InputError("`data` chooses the battery where no scenario is given. Remove one.")


def _advice(report: Report, options: Options) -> Iterator[str]:
    """Where a method did hold, which tells its author what it is good for."""
    for name in dict.fromkeys(f.method for f in report.findings if f.verdict == "fail"):
        own = [found for found in report.findings if found.method == name]
        doubted = {found.label for found in own if found.verdict != "pass"}
        failed = {found.label for found in own if found.verdict == "fail"}
        held = dict.fromkeys(found.label for found in own if found.label not in doubted)
        for words, labels in (("passed", held), ("was left undecided", sorted(doubted - failed))):
            if labels:
                yield f"{name} {words} on: {'; '.join(labels)}."
        if options.data == Options.data:
            yield (
                f"If {name} is meant for one type of data, say which with "
                'data="continuous", "discrete" or "groups" (--data).'
            )


def _completed(check: str, options: Options) -> Options:
    if options.at_least is not None and check not in ("power", "coverage"):
        raise InputError("`at_least` is for power and coverage. Remove it, or set `tolerance`.")
    if options.levels is not None and check != "size":
        raise InputError("`levels` is for size. Set `alpha` instead.")
    if check == "size" and options.levels is None:
        levels = (options.alpha, round(options.alpha / 5, 12), 2 * options.alpha)
        return replace(options, levels=tuple(v for v in levels if v <= max(0.5, options.alpha)))
    if check == "power" and options.at_least is None:
        return replace(options, at_least=USUAL_POWER)
    return options


def _cases(
    check: str, method: Any, scenario: Any, sizes: Any, options: Options
) -> tuple[list[Case], list[str]]:
    if scenario is not None:
        study = Study(scenario, method, sizes or [_USUAL_N], alpha=options.alpha)
        return study_cases(study, options, with_nulls=check == "size"), []
    if check == "power":
        raise InputError("Power needs a scenario, such as linear(effect=0.09). Give one.")
    methods = _methods(method, options)
    exercises = faint_links if check == "contract" else NULLS[options.rows]
    cases, notes = battery(exercises, methods, sizes, options)
    if check == "coverage" and options.rows == Options.rows:
        for one in methods:
            link = suited(plain(options.data, _SIGNALS, _EFFECT)(), one)
            linked = Study([link], [one], sizes or [_USUAL_N], alpha=options.alpha)
            cases += study_cases(linked, options, with_nulls=False)
    return cases, notes


def _strongly_linked(method: Any, sizes: Any, options: Options) -> list[Case]:
    cases, refusals = battery(strong_link, _methods(method, options), sizes, options)
    if refusals:
        raise InputError(refusals[0])
    return cases


def _methods(given: Any, options: Options) -> list[Method]:
    """A study of each refuses one that can never reject."""
    found = with_distinct_names(as_records(given, method_registry, Method))
    found = tuple(replace(method, skip=(), only=()) for method in found)
    for method in found:
        Study([suited(scenarios.null(), method)], [method], [_USUAL_N], alpha=options.alpha)
    return list(found)
