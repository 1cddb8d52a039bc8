"""`simstudy analyze`"""

from typing import Annotated, Any

import typer

from simstudy.cli.common import (
    Json,
    Margin,
    Out,
    Seed,
    note,
    option,
    print_json,
    print_table,
    say,
    tell_report,
)
from simstudy.support.errors import RunError

_MOST_RESULTS_LISTED = 12


def analyze(
    table: Annotated[
        str,
        typer.Argument(
            metavar="TABLE",
            help="A text, Excel, Parquet, Feather, SPSS, Stata or SAS file; - for standard input.",
        ),
    ],
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help='Such as "scrap ~ . | ball_type".')
    ],
    method: Annotated[
        list[str] | None, option("SPEC", "A method to run; repeat for more. [default: auto]")
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", help="Run every method, the models with three learners.")
    ] = False,
    adjust: Annotated[
        str, option("NAME", "Across signals: holm, bonferroni, bh or none.")
    ] = "holm",
    margin: Margin = None,
    dependence: Annotated[
        str, option("NAME", "auto looks for dependent rows; declared trusts the formula alone.")
    ] = "auto",
    missing: Annotated[
        list[str] | None,
        option(
            "CODE", "A code for a missing value, or COLUMN=CODE; repeat for more. none: no others."
        ),
    ] = None,
    encoding: Annotated[str | None, option("NAME", "The file's code page, such as cp1251.")] = None,
    alpha: Annotated[float, option("A", "The level of the tests.")] = 0.05,
    seed: Seed = 1,
    out: Out = None,
    json: Json = False,
) -> None:
    """Test the signals in your own table. The exit status is 1 if no test gives a result."""
    import simstudy
    from simstudy.analysis.running import done_once

    methods = [*(method or []), *["all"] * every]
    options: dict[str, Any] = {"adjust": adjust, "margin": margin, "seed": seed, "alpha": alpha}
    options |= {"dependence": dependence, "missing": missing or None, "encoding": encoding}
    with done_once():
        result = simstudy.analyze(table, formula, methods, out=out, **options)
    for line in result.notes:
        note(f"Note: {line}")
    if json:
        print_json(result.to_dict("records"))
    else:
        _print(result, by_method=bool(methods))
    tell_report(out)
    if result.error.notna().all():
        raise RunError("No test gave a result. The notes above say why.")


def _print(result: Any, by_method: bool) -> None:
    from simstudy.analysis import overview

    evidence = result.evidence
    many = len(evidence.methods) > 1 and len(result) > _MOST_RESULTS_LISTED
    tables = [overview.agreement, overview.joint_tests] if many else [overview.all_results]
    tables = [*tables, overview.verdicts] if by_method else [overview.verdicts]
    for header, rows, text_columns in (make(evidence) for make in tables):
        if rows:
            print_table(header, rows, text_columns)
            print()
    for line in result.summary().splitlines():
        say(line)
