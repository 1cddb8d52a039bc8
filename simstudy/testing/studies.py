"""Check every promise in a study, and compare its rates with a baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simstudy.core.settings import as_list
from simstudy.core.wording import counted
from simstudy.engine.driving import Rounds, drive
from simstudy.engine.runner import Engine
from simstudy.study import Study, load_study
from simstudy.support.errors import InputError, unknown
from simstudy.testing import baseline as baselines
from simstudy.testing.cases import Case, study_cases
from simstudy.testing.deciding import decide
from simstudy.testing.findings import Report
from simstudy.testing.options import Options
from simstudy.testing.promises import coverage_promises, size_promises
from simstudy.testing.reproduce import Reproducer
from simstudy.usercode.trials import trials_limited_to

if TYPE_CHECKING:
    from distributed import Client


def check_study(
    study: Study | str | Path,
    baseline: str | Path | None = None,
    update_baseline: bool = False,
    *,
    scenario: str | None = None,
    method: str | None = None,
    n: int | Sequence[int] | None = None,
    alpha: float | None = None,
    levels: float | Sequence[float] | None = None,
    false_alarm: float = 0.001,
    miss: float = 0.001,
    tolerance: float | None = None,
    gap: float | None = None,
    max_replicates: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    client: "Client | str | None" = None,
    timeout: float | None = None,
    progress: bool = False,
) -> Report:
    """Judge size, blind-spot size and coverage in every cell of a study.

    Nothing is raised for a failure: see `Report.raise_unless_passed`.

    Parameters
    ----------
    study : Study, str or Path
        A study, its file, or the name of a shipped one.
    baseline : str or Path, optional
        A file of recorded rates, with which every rate is compared.
    update_baseline : bool
        Whether to write that file instead.
    scenario, method : str, optional
        Check only the cells of this name.
    n : int or list of int, optional
        Check only the cells of this size.
    alpha : float, optional
        The level of tests, and one minus that of intervals; by default the study's.
    levels : float or list of float, optional
        The levels at which size is judged; by default `alpha`.
    false_alarm, miss : float
        The most chance that a good method fails, and that a clearly bad one passes.
    tolerance, gap : float, optional
        How far off a good rate may be, and how much further is clearly bad.
    max_replicates : int, optional
        The budget of each cell; by default the study's `replicates`.
    seed : int, optional
        By default the study's.
    workers : int, optional
        A number of local processes. By default everything runs in this one.
    client : distributed.Client or str, optional
        A Dask client or a scheduler's address, in place of `workers`.
    timeout : float, optional
        The most seconds for one test.
    progress : bool
        Whether to show progress.

    Returns
    -------
    Report
        Every finding.

    Examples
    --------
    >>> from simstudy.testing import check_study
    >>> from simstudy import Study
    >>> report = check_study(Study("null(signals=1)", "gcm", n=100, replicates=2000))
    >>> [(found.check, found.verdict) for found in report.findings]
    [('size', 'pass'), ('coverage', 'pass')]
    """
    return examine_study(locals())


def examine_study(given: Mapping[str, Any], **defaults: Any) -> Report:
    """`given` has the arguments of `check_study`."""
    named, update = given["study"], given["update_baseline"]
    source = None if isinstance(named, Study) else str(named)
    with trials_limited_to(Options.of(given).timeout):
        study = named if source is None else load_study(named)
    path = None if given["baseline"] is None else Path(given["baseline"])
    picks = given["scenario"], given["method"], given["n"]
    asked = Options.of(given, alpha=study.alpha, seed=study.seed, timeout=study.timeout, **defaults)
    lines = Reproducer(asked)
    options = replace(asked, reproduce=partial(lines.of_study, source, None if update else path))
    _refuse_unfit(options, path, update, any(picks))
    recorded = baselines.read(path, options.alpha) if path and not update else None
    cases = _picked(study_cases(study, options, with_nulls=True), *picks)
    if path and update:
        baselines.refuse_unfit_to_update(path, cases)
    promises = [p for of in (size_promises, coverage_promises) for case in cases for p in of(case)]
    lines.checks.update(promise.case for promise in promises)
    if recorded is not None:
        lines.checks.update({c: len(baselines.MEASURES) * len(c.cell.outputs) for c in cases})
    judged = lines.checks.total()
    with options.engine() as engine:
        entries = drive(engine, _entries(engine, study, cases)) if path else []
        report = drive(engine, decide(engine, promises, judged, brief=False))
    if recorded is not None:
        for case, now in entries:
            then = recorded.pop(now.key, None)
            report.findings.extend(baselines.compare(case, now, then, options.false_alarm / judged))
        if recorded and not any(picks):
            rows = counted(len(recorded), "row")
            report.notes.append(f"The baseline has {rows} not in the study.")
    elif path:
        baselines.write(path, options.alpha, [entry for _, entry in entries])
        report.notes.append(f"Wrote the baseline {path}.")
    return _with_unjudged_noted(report, cases, required=not update)


def _refuse_unfit(options: Options, baseline: Path | None, update: bool, picked: bool) -> None:
    if options.at_least is not None:
        raise InputError("A study promises no power. Remove `at_least`, or use a baseline.")
    if (options.data, options.rows) != (Options.data, Options.rows):
        raise InputError("A study has its own scenarios. Remove --data and --rows.")
    if update and (baseline is None or baseline.is_dir()):
        raise InputError("Say which file to write, with --baseline FILE.")
    if update and picked:
        raise InputError("A baseline holds the whole study. Remove --scenario, --method and --n.")


def _picked(cases: list[Case], scenario: str | None, method: str | None, n: Any) -> list[Case]:
    """A scenario goes by its label, or by its name for all of a sweep."""
    for what, wanted, names in (
        ("scenario", scenario, lambda case: (case.label, case.scenario.name)),
        ("method", method, lambda case: (case.method.name,)),
        ("n", n, lambda case: (str(case.n),)),
    ):
        chosen = [str(one) for one in as_list(wanted or [])]
        known = dict.fromkeys(name for case in cases for name in names(case))
        for name in chosen:
            if name not in known:
                raise unknown(f"{what} in this study:", name, known)
        cases = [case for case in cases if not chosen or set(names(case)) & set(chosen)]
    return cases


def _entries(
    engine: Engine, study: Study, cases: list[Case]
) -> Rounds[list[tuple[Case, baselines.Recorded]]]:
    """At a fixed count, since a rate at which a sequential test stopped is biased."""
    counts = {
        c: c.options.max_replicates or study.most_replicates(c.method, c.scenario) for c in cases
    }
    yield {case.cell: count for case, count in counts.items()}
    return [(c, entry) for c in cases for entry in baselines.entries_of(engine, c, counts[c])]


def _with_unjudged_noted(report: Report, cases: list[Case], required: bool) -> Report:
    if required and not report.findings:
        raise InputError(
            "There is nothing to check. The study needs a p-value on a true null (a plug-in "
            "scenario says `linked = []`), or an interval for a value that the scenario knows."
        )
    judged = {finding.method for finding in report.findings}
    for name in dict.fromkeys(case.method.name for case in cases):
        if name not in judged:
            report.notes.append(f"Method {name!r} promises nothing that can be checked here.")
    return report
