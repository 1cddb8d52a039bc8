"""`simstudy report`"""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

from simstudy.cli.common import (
    FolderArgument,
    Out,
    note,
    option,
    plain,
    print_table,
    say,
    text_width,
)

Figures = Annotated[
    list[str] | None, option("FORMAT", "Also write each figure as pdf or svg; repeat for both.")
]
Tables = Annotated[
    str | None, option("FORMAT", "With latex, write a table of each measure and its error.")
]


def report(
    folder: FolderArgument, out: Out = None, figures: Figures = None, tables: Tables = None
) -> None:
    """Write the report again from a result folder, finished or not."""
    from simstudy.api import load_results
    from simstudy.support.outputs import FIGURES, TABLES

    results = load_results(folder)
    path = results.report(out, figures or (), tables or ())
    _print_results(results, path)
    for title, asked, inner in (("Figures", figures, FIGURES), ("Tables", tables, TABLES)):
        if asked:
            print(f"{title}: {plain(path.parent / inner)}")


def show_results(results: Any) -> None:
    """Write the report, and print its main table and recommendation, but no note of the run's."""
    told = {line for scenario in results.outline.scenarios for line in scenario.notes}
    _print_results(results, results.report(), told)


def _print_results(results: Any, path: Path, told: Collection[str] = ()) -> None:
    from simstudy.report.estimates import compares_estimators, estimation_table
    from simstudy.report.findings import cautions
    from simstudy.report.scorecard import score_table
    from simstudy.summary.ranking import choices_by_n, n_to_show

    summary = results.measures
    choices = choices_by_n(summary)
    say(results.outline.title)
    if compares_estimators(summary):
        _print_short(estimation_table(summary, summary.sizes[-1], every_n=True, brief=True))
    elif summary.ragged:
        say("The report has every size and power.")
        _print_short(score_table(summary))
    else:
        _print_rates(summary, n_to_show(summary, choices))
    for caution in cautions(summary):
        if caution not in told:
            say(caution, "! ")
    if lead := choices.lead:
        for line in dict.fromkeys([*choices.answer(), *lead.advice()]):
            say(line, "- ")
    if warnings := summary.warnings.total():
        note(f"Warnings were raised {warnings:,} times; the report lists them.")
    print(f"\nReport: {plain(path)}")


def _print_short(table: Any) -> None:
    if table.rows:
        print_table(table.header, table.rows, table.text_columns)
        say(table.caption)


def _print_rates(summary: Any, n: int) -> None:
    """One table for all sample sizes, or for this one if that would not fit a screen."""
    from simstudy.cli.rate_table import legend, rate_lines
    from simstudy.report.tables import whole_table

    table = whole_table(summary, n)
    at = "" if table.text_columns > 1 else f" at n = {n:,}"
    say(f"Rejection rates{at} ± Monte Carlo error. With no link, a rate is the test's size.")
    if marks := legend(table):
        say(marks)
    print("", *rate_lines(table, text_width()), sep="\n")
    if table.left_out:
        say(f"Another {table.left_out:,} rows or columns are in summary.csv.")
