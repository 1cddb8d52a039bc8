"""`simstudy check`: pass or fail, for continuous integration."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from simstudy.cli import common
from simstudy.cli.common import note, option, plain, print_json, print_table

_EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


def check(
    study: Annotated[
        str | None, typer.Argument(metavar="[STUDY]", help="A study file, or a shipped study.")
    ] = None,
    baseline: Annotated[Path | None, option("FILE", "Compare the rates with these.")] = None,
    update_baseline: Annotated[
        bool, typer.Option("--update-baseline", help="Write the baseline instead.")
    ] = False,
    junit: Annotated[Path | None, option("FILE", "Also write JUnit XML.")] = None,
    json: common.Json = False,
    method: Annotated[str | None, option("SPEC", "The method; in a study, its name.")] = None,
    scenario: Annotated[
        str | None, option("SPEC", "In place of the battery; in a study, its name.")
    ] = None,
    n: Annotated[list[int] | None, option("N", "The sample size; may be repeated.")] = None,
    what: Annotated[
        Literal["size", "power", "coverage", "contract"] | None,
        typer.Option(help="What to check without a study. [default: size]"),
    ] = None,
    data: Annotated[
        Literal["all", "continuous", "discrete", "groups"] | None,
        typer.Option(help="The type of data that the method is meant for. [default: all]"),
    ] = None,
    rows: Annotated[
        Literal["independent", "clusters", "time", "dependent"] | None,
        typer.Option(help="How the rows of the nulls depend on each other. [default: independent]"),
    ] = None,
    at_least: Annotated[float | None, option("P", "The power or coverage needed.")] = None,
    alpha: Annotated[float | None, option("A", "The level of tests and intervals.")] = None,
    levels: Annotated[
        list[float] | None, option("A", "Judge size here; may be repeated.", "--level")
    ] = None,
    false_alarm: Annotated[
        float | None, option("P", "The chance that a good method fails. [default: 0.001]")
    ] = None,
    miss: Annotated[
        float | None, option("P", "The chance that a clearly bad one passes. [default: 0.001]")
    ] = None,
    tolerance: Annotated[float | None, option("D", "How far off a good rate may be.")] = None,
    gap: Annotated[float | None, option("D", "How much further is clearly bad.")] = None,
    max_replicates: Annotated[
        int | None, option("R", "The most that a cell may spend.", "--replicates")
    ] = None,
    seed: Annotated[int | None, option("S", "The seed of all random draws.")] = None,
    timeout: Annotated[float | None, option("SECONDS", "The most for one test.")] = None,
    workers: common.Workers = None,
    client: common.Scheduler = None,
) -> None:
    """Check the size and coverage of a study's methods, or of one method.

    The exit status is 0 for a pass, 1 for a failure, and 3 if there were too few replicates.
    """
    from simstudy.support.errors import InputError
    from simstudy.testing.examining import examine
    from simstudy.testing.junit import refuse_unfit_junit, write_junit
    from simstudy.testing.studies import examine_study

    given = locals() | {"progress": True}
    subject = str(Path(study or method or ""))
    if junit is not None:
        refuse_unfit_junit(junit, subject)
        if baseline is not None and baseline.resolve() == junit.resolve():
            raise InputError("--junit and --baseline name the same file. Give each its own.")
    if study is not None and what is None:
        report = examine_study(given, workers=None)
    elif study is None and method is not None and not (baseline or update_baseline):
        report = examine(what or "size", given, workers=None)
    else:
        raise InputError(
            "Give a STUDY, with --baseline if you wish; or no study but --method, with --what."
        )
    if json:
        print_json(map(vars, report.findings))
        note(str(report))
    else:
        _print_findings(report)
    if junit is not None:
        write_junit(junit, report, subject)
    raise typer.Exit(_EXIT_STATUS[report.verdict])


def _print_findings(report: Any) -> None:
    """The signals of a cell share a line where they pass."""
    lines: dict[Any, list[Any]] = {}
    for found in report.findings:
        alone = found.verdict == "fail" and found.signal
        key = found.method, found.label, found.n, found.check, found.level, found.verdict, alone
        lines.setdefault(key, []).append(found)
    header = "verdict method scenario check signal n rate allowed replicates failed"
    print_table(header.split(), map(_line, lines.values()), text_columns=5)
    print(f"\n{plain(report)}")


def _line(findings: list[Any]) -> list[Any]:
    from simstudy.core.wording import percent, span

    first = findings[0]
    rates = sorted(found.rate for found in findings if found.rate is not None)
    return [
        first.verdict,
        first.method,
        first.label,
        f"{first.check} at {first.level:g}" if first.level else first.check,
        first.signal if len(findings) == 1 else f"{len(findings)} signals",
        first.n,
        span(map(percent, rates[:1] + rates[-1:])),
        first.allowed,
        f"{first.replicates:,}",
        f"{max(found.failed for found in findings):,}",
    ]
