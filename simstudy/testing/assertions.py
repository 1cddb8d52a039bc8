"""One-line assertions about a method.

A `method` is a function `(x, y, z, rng)`, a record from `simstudy.methods` or a SPEC, and a
`scenario` likewise. Either, and `n`, may be a list. Each assertion returns a `Report`, or raises
`CheckFailed`, which is an `AssertionError`. The further keywords are those of `Options`.
"""

from dataclasses import replace
from functools import partial
from typing import Any

from simstudy import scenarios
from simstudy.core.method import Method
from simstudy.core.settings import Share, checked
from simstudy.study import Study
from simstudy.study.study import SETTINGS
from simstudy.support.errors import InputError
from simstudy.testing import contract
from simstudy.testing.battery import battery
from simstudy.testing.cases import Case, study_cases
from simstudy.testing.claims import coverage_claims, power_claims, size_claims
from simstudy.testing.deciding import decide
from simstudy.testing.findings import Report
from simstudy.testing.options import Options
from simstudy.testing.reproduce import of_assertion

_USUAL_N = 400
_USUAL_POWER = 0.8
_MANY_LEVELS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5)
_CLAIMS = {"size": size_claims, "power": power_claims, "coverage": coverage_claims}
_NEEDS = {
    "size": "a p-value, and a scenario with a true null (a plug-in's says `linked = []`)",
    "power": "a p-value, and a scenario with a linked signal",
    "coverage": "an interval, and a scenario that knows the true value of the method's estimand",
}


def assert_calibrated(method: Any, scenario: Any = None, n: Any = None, **options: Any) -> Report:
    """The method rejects true nulls no more often than its level allows.

    Without a `scenario`, it is tried on a battery of confounded nulls. The `levels` are by default
    `alpha`, a fifth of it and twice it. At 0.05, a test of size up to 6% fails with a chance of at
    most `false_alarm`, and one of 10% or more passes with a chance of at most `miss`; both are
    0.001 by default. A test that never rejects is calibrated: see `check_method`.
    """
    __tracebackhide__ = True
    return examine("size", method, scenario, n, options).raise_unless_passed()


def assert_valid_pvalues(
    method: Any, scenario: Any = None, n: Any = None, **options: Any
) -> Report:
    """`assert_calibrated` at seven levels, from 0.005 to 0.5."""
    __tracebackhide__ = True
    return assert_calibrated(method, scenario, n, **{"levels": _MANY_LEVELS, **options})


def assert_power(
    method: Any, scenario: Any = None, n: Any = None, at_least: float = _USUAL_POWER, **options: Any
) -> Report:
    """The method finds each linked signal, at level `alpha`, `at_least` this often."""
    __tracebackhide__ = True
    options["at_least"] = at_least
    return examine("power", method, scenario, n, options).raise_unless_passed()


def assert_coverage(
    method: Any, scenario: Any = None, n: Any = None, level: float | None = None, **options: Any
) -> Report:
    """The method's intervals of this `level`, by default 0.95, cover the true value often enough.

    Covering more often is no failure. Without a `scenario`, the battery and one link are used.
    """
    __tracebackhide__ = True
    if level is not None:
        options["alpha"] = round(1 - checked("level", level, Share), 12)
    return examine("coverage", method, scenario, n, options).raise_unless_passed()


def check_method(method: Any, scenario: Any = None, n: Any = None, **options: Any) -> Report:
    """The contract that every method keeps, whatever its size.

    The same seed gives the same result; units, row order and group labels do not matter; inputs
    are not changed; and a strong link is found. A `scenario` of your own must hold such a link.
    """
    __tracebackhide__ = True
    return examine("contract", method, scenario, n, options).raise_unless_passed()


def examine(
    check: str, method: Any, scenario: Any, n: Any, keywords: dict[str, Any], **defaults: Any
) -> Report:
    """What the assertions and `simstudy check` share. Stops at the first failure."""
    scenario = keywords.pop("scenarios", scenario)
    options = Options.of(keywords, **defaults)
    reproduce = partial(of_assertion, check, options)
    options = _completed(check, options)
    sizes = None if n is None else checked("n", n, SETTINGS["n"])
    if check == "contract" and scenario is None:
        whole = partial(reproduce, with_scenario=False)
        return contract.on_usual_data(_methods(method, options), sizes, options, whole)
    cases, notes = _cases(check, method, scenario, sizes, options)
    if check == "contract":
        return contract.on_cases(cases, cases, options, reproduce)
    claims = [claim for case in cases for claim in _CLAIMS[check](case, options)]
    with options.engine() as engine:
        share = options.false_alarm / max(1, len(claims))
        report = decide(engine, claims, share, options.miss, reproduce, stop_at_failure=True)
    # In a list of methods, one that cannot be judged must not pass with the others.
    unjudged = {case.cell.method.name for case in cases} - {f.method for f in report.findings}
    if unjudged or not cases:
        reason = " ".join([*notes, *report.notes][:1])
        raise InputError(f"A check of {check} needs {_NEEDS[check]}. {reason}".strip())
    return replace(report, notes=[*notes, *report.notes])


def _completed(check: str, options: Options) -> Options:
    if options.at_least is not None and check not in ("power", "coverage"):
        raise InputError("`at_least` is for power and coverage. Remove it, or set `tolerance`.")
    if options.levels is not None and check != "size":
        raise InputError("`levels` is for size. Set `alpha` instead.")
    if check == "size" and options.levels is None:
        levels = (options.alpha, round(options.alpha / 5, 12), 2 * options.alpha)
        return replace(options, levels=tuple(v for v in levels if v <= max(0.5, options.alpha)))
    if check == "power" and options.at_least is None:
        return replace(options, at_least=_USUAL_POWER)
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
    cases, notes = battery(methods, sizes, options)
    if check == "coverage":
        linked = Study([scenarios.linear()], methods, sizes or [_USUAL_N], alpha=options.alpha)
        cases += study_cases(linked, options, with_nulls=False)
    return cases, notes


def _methods(given: Any, options: Options) -> list[Method]:
    """A study knows every way to name a method, and refuses one that can never reject."""
    return list(Study([scenarios.null()], given, [_USUAL_N], alpha=options.alpha).methods)
