"""`simstudy report`"""

from pathlib import Path
from typing import Any

from simstudy.cli.common import FolderArgument, Out, note, plain, print_table, say, text_width

_MOST_SIZES = 6


def report(folder: FolderArgument, out: Out = None) -> None:
    """Write the report again from a result folder, finished or not."""
    from simstudy.api import load_results

    show_results(load_results(folder), out)


def show_results(results: Any, out: Path | None = None) -> None:
    """Write the report, and print its main table and recommendation."""
    from simstudy.report.findings import cautions

    path = results.report(out)
    say(results.outline.title)
    ragged = results.measures.ragged
    (_print_scorecard if ragged else _print_rates)(results)
    for caution in cautions(results.measures):
        say(caution, "! ")
    if len(results.outline.methods) > 1 and not ragged and (choice := results.recommendation()):
        for line in choice.advice():
            say(line, "- ")
    if warnings := results.measures.warnings.total():
        note(f"Warnings were raised {warnings:,} times; the report lists them.")
    print(f"\nReport: {plain(path)}")


def _print_scorecard(results: Any) -> None:
    from simstudy.report.scorecard import score_table

    table = score_table(results.measures)
    rows = ([getattr(entry, "text", entry) for entry in row] for row in table.rows)
    say("The report has every size and power.")
    if table.rows:
        print_table(table.header, rows, table.text_columns)
        say(table.caption)


def _print_rates(results: Any) -> None:
    """One table for all sample sizes, or for the largest if that would not fit a screen."""
    from simstudy.cli.rate_table import legend, rate_lines
    from simstudy.report.tables import MOST_ROWS, main_table

    sizes = sorted({cell.n for cell in results.outline.cells})
    tables = {sizes[-1]: main_table(results.measures, sizes[-1])}
    largest = tables[sizes[-1]]
    if len(sizes) <= _MOST_SIZES and len(sizes) * len(largest.rows) <= MOST_ROWS:
        tables = {n: main_table(results.measures, n) for n in sizes}
    at = "" if len(tables) > 1 else f" at n = {sizes[-1]:,}"
    say(f"Rejection rates{at} ± Monte Carlo error. With no link, a rate is the test's size.")
    if marks := legend(tables):
        say(marks)
    print("", *rate_lines(tables, text_width()), sep="\n")
    if largest.left_out:
        say(f"Another {largest.left_out:,} rows or columns are in summary.csv.")
