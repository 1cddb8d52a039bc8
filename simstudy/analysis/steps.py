"""From a table and a formula to an `Analysis`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from simstudy.analysis.choice import choose, given_methods
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.result import Analysis, report_folder
from simstudy.analysis.running import Settings, run_method
from simstudy.analysis.wording import cautions
from simstudy.core.rates import Adjust
from simstudy.core.settings import Positive, Share, Whole, checked
from simstudy.tables import read_table


def analyze(
    table: Any,
    formula: str,
    methods: Any = None,
    adjust: Adjust = "holm",
    margin: float | None = None,
    seed: int = 1,
    alpha: float = 0.05,
    out: Path | str | None = None,
    progress: Callable[[str], None] | None = None,
) -> Analysis:
    """Test the signals of a formula on your own table.

    `table` is a DataFrame, or the path of a CSV, TSV, Excel or Parquet file. `methods` holds
    methods, SPECs or your own functions; "all" runs every method, the models with three learners.
    By default one test of the average slope and one of any shape are chosen to suit the table.
    `margin` is the smallest slope worth acting on, and is needed to rule a signal out. With `out`,
    the report is written there. `progress` is called with each method's name before it runs.

    >>> result = analyze("factory.csv", "scrap ~ . | ball_type", margin=0.15)
    >>> result.verdicts.query("verdict != 'ruled out'")
    """
    settings = Settings(
        checked("adjust", adjust, Adjust),
        checked("margin", margin, Positive | None),
        checked("seed", seed, Whole),
        checked("alpha", alpha, Share),
    )
    given = given_methods(methods)
    read = read_table(table, formula)
    if out is not None:
        report_folder(out, read)  # refused now, if at all, and not after the work
    notes = [*read.notes, *read.missing_notes()]
    chosen, findings = choose(given, read, settings.alpha, notes), []
    for method in chosen:
        if progress:
            progress(method.name)
        findings += run_method(method, read, settings)
    complete = int(read.complete(read.formula.signals).sum())
    if complete < len(read.frame) and any(method.null.scope != "each" for method in chosen):
        notes.append(
            f"Methods that model all signals use the {complete:,} rows that have them all."
        )
    notes += cautions(findings, settings.alpha, settings.adjust)
    analysis = Analysis.of(Evidence(read, formula, settings, chosen, findings, tuple(notes)))
    if out is not None:
        analysis.report(out)
    return analysis
