"""Check every promise in a study, and compare its rates with a baseline."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from simstudy.core.settings import as_list
from simstudy.core.wording import counted
from simstudy.engine import Engine
from simstudy.study import Study, load_study
from simstudy.support.errors import InputError, unknown
from simstudy.testing.baseline import (
    MEASURES,
    Entry,
    Key,
    compare,
    entries_of,
    read_baseline,
    refuse_unfit_to_update,
    write_baseline,
)
from simstudy.testing.cases import Case, study_cases
from simstudy.testing.claims import coverage_claims, size_claims
from simstudy.testing.deciding import Reproduce, decide, reproducible
from simstudy.testing.findings import Report
from simstudy.testing.options import Options
from simstudy.testing.reproduce import of_study


def check_study(
    study: Study | str | Path,
    baseline: str | Path | None = None,
    update_baseline: bool = False,
    *,
    scenario: str | None = None,
    method: str | None = None,
    n: Any = None,
    **keywords: Any,
) -> Report:
    """Judge size, blind-spot size and coverage in every cell, with `replicates` as the budget.

    `scenario`, `method` and `n` pick some of the study's cells. The further keywords are those of
    the assertions. Nothing is raised for a failure: see `Report.raise_unless_passed`.
    """
    return examine_study(study, baseline, update_baseline, (scenario, method, n), keywords)


def examine_study(
    given: Study | str | Path,
    baseline: str | Path | None,
    update: bool,
    picks: tuple[Any, Any, Any],
    keywords: Mapping[str, Any],
    **defaults: Any,
) -> Report:
    study, source = (given, None) if isinstance(given, Study) else (load_study(given), str(given))
    own = {"alpha": study.alpha, "seed": study.seed, "timeout": study.timeout}
    options = Options.of(keywords, **own, **defaults)
    path = None if baseline is None else Path(baseline)
    _refuse_unfit(options, path, update, any(picks))
    recorded = read_baseline(path, options.alpha) if path and not update else None
    cases = _picked(study_cases(study, options, with_nulls=True), *picks)
    if path and update:
        refuse_unfit_to_update(path, cases)
    claims = [c for make in (size_claims, coverage_claims) for k in cases for c in make(k, options)]
    compared = 0 if recorded is None else sum(len(case.cell.outputs) for case in cases)
    share = options.false_alarm / max(1, len(claims) + len(MEASURES) * compared)
    reproduce = partial(of_study, source, None if update else path, options)
    with options.engine() as engine:
        entries = _entries(engine, study, cases, options) if path else {}
        report = decide(engine, claims, share, options.miss, reproduce, stop_at_failure=False)
    if recorded is not None:
        _add_comparisons(report, entries, recorded, share, reproduce, whole=not any(picks))
    elif path:
        write_baseline(path, options.alpha, [entry for own in entries.values() for entry in own])
        report.notes.append(f"Wrote the baseline {path}.")
    return _with_unjudged_noted(report, cases, required=not update)


def _refuse_unfit(options: Options, baseline: Path | None, update: bool, picked: bool) -> None:
    if options.at_least is not None:
        raise InputError("A study promises no power. Remove `at_least`, or use a baseline.")
    if update and (baseline is None or baseline.is_dir()):
        raise InputError("Say which file to write, with --baseline FILE.")
    if update and picked:
        raise InputError("A baseline holds the whole study. Remove --scenario, --method and --n.")


def _picked(cases: list[Case], scenario: str | None, method: str | None, n: Any) -> list[Case]:
    """A scenario goes by its label, or by its name for all of a sweep."""
    for what, wanted, names in (
        ("scenario", scenario, lambda case: (case.label, case.cell.scenario.name)),
        ("method", method, lambda case: (case.cell.method.name,)),
        ("n", n, lambda case: (str(case.cell.n),)),
    ):
        chosen = [str(one) for one in as_list(wanted or [])]
        known = dict.fromkeys(name for case in cases for name in names(case))
        for name in chosen:
            if name not in known:
                raise unknown(f"{what} in this study:", name, known)
        cases = [case for case in cases if not chosen or set(names(case)) & set(chosen)]
    return cases


def _entries(
    engine: Engine, study: Study, cases: list[Case], options: Options
) -> dict[Case, list[Entry]]:
    """At a fixed count, since a rate at which a sequential test stopped is biased."""
    counts = {c: options.max_replicates or study.most_replicates(c.cell.method) for c in cases}
    engine.fill({case.cell: count for case, count in counts.items()})
    return {c: list(entries_of(engine, c, count, options.alpha)) for c, count in counts.items()}


def _add_comparisons(
    report: Report,
    entries: Mapping[Case, list[Entry]],
    recorded: dict[Key, Entry],
    false_alarm_each: float,
    reproduce: Reproduce,
    whole: bool,
) -> None:
    for case, own in entries.items():
        for entry in own:
            found = compare(case, entry, recorded.pop(entry.key, None), false_alarm_each)
            report.findings.extend(reproducible(finding, case, reproduce) for finding in found)
    if recorded and whole:
        report.notes.append(f"The baseline has {counted(len(recorded), 'row')} not in the study.")


def _with_unjudged_noted(report: Report, cases: list[Case], required: bool) -> Report:
    if required and not report.findings:
        raise InputError(
            "There is nothing to check. The study needs a p-value on a true null (a plug-in "
            "scenario says `linked = []`), or an interval for a value that the scenario knows."
        )
    judged = {finding.method for finding in report.findings}
    for name in dict.fromkeys(case.cell.method.name for case in cases):
        if name not in judged:
            report.notes.append(f"Method {name!r} promises nothing that can be checked here.")
    return report
