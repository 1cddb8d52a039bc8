"""From a table and a formula to an `Analysis`."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from simstudy.analysis.choice import choose, given_methods
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.result import Analysis, report_folder
from simstudy.analysis.running import Settings, done_once, run_method
from simstudy.analysis.wording import cautions
from simstudy.core.formula import DependenceSearch
from simstudy.core.method import Method
from simstudy.core.rates import Adjust
from simstudy.core.settings import Codes, Positive, Share, Whole, checked
from simstudy.support.progress import progress_line
from simstudy.tables import Table, read_table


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
    dependence: DependenceSearch = "auto",
    missing: Sequence[float | str] | float | str | None = None,
    encoding: str | None = None,
) -> Analysis:
    """Test the signals of a formula on your own table.

    Each signal gets a verdict: linked to the outcome given Z, ruled out, or undecided.

    Parameters
    ----------
    table : DataFrame or path
        The rows, or a text, Excel, Parquet, Feather, SPSS, Stata or SAS file of them. "-" is
        standard input.
    formula : str
        The outcome, the signals and Z, as in "y ~ x1 + x2 | z". A "." stands for every other
        column, and "| 1" conditions on nothing. `C(name)` marks categories, and
        `C(arm, reference="placebo")` names the one that the other is measured against. After the
        bar, `cluster(clinic)` or `(1 | clinic)` says that rows of one clinic depend on each other,
        and `time(date)` that rows depend on their neighbours in that order. `count(Freq)`
        says that each row stands for that many rows.
    methods : method, str, callable or a list of them, optional
        Methods, SPECs or your own functions. "all" runs every method that can take the table,
        the models with three learners. The default is `auto`, which tests for a link of any shape
        and estimates the average slope.
    adjust : {"holm", "bonferroni", "bh", "none"}
        The correction for testing several signals.
    margin : float, optional
        The smallest effect worth acting on, in the estimate's unit: per SD of a numeric signal,
        or between a signal's two values. For the standard tests it is per unit, and for a ratio
        it is the log. Without it no signal can be ruled out.
    seed : int
        Fixes the methods' splits and shuffles.
    alpha : float
        The level of tests and intervals.
    out : path, optional
        A folder to write the report into.
    progress : callable, optional
        Called with each method's name before it runs. Without it, long work shows a line of
        progress if stderr is a terminal.
    dependence : {"auto", "declared"}
        With "auto", the order of the rows, date columns and repeating identifiers are searched for
        dependence that the formula does not declare. What is found is allowed for, and the first
        note says so. With "declared", the formula alone is trusted.
    missing : list of numbers or str, optional
        Codes that mean a missing value, such as [-99]; "age=99" holds for one column. A value that
        may be such a code is refused until it is listed, or the list is empty or has "none".
    encoding : str, optional
        The code page of a file that is not in UTF-8, UTF-16 or Windows-1252, such as "cp1251".

    Returns
    -------
    Analysis
        A DataFrame with a row for each method and signal, and the verdicts.

    Examples
    --------
    >>> from simstudy import analyze
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", margin=0.15)
    >>> result.verdicts.verdict.tolist()
    ['ruled out', 'ruled out']
    """
    settings = Settings(
        checked("adjust", adjust, Adjust),
        checked("margin", margin, Positive | None),
        checked("seed", seed, Whole),
        checked("alpha", alpha, Share),
    )
    given = given_methods(methods)
    shown = nullcontext() if progress else progress_line("Reading the table")
    with shown, nullcontext() if out is None else done_once():
        read = read_table(
            table,
            formula,
            checked("dependence", dependence, DependenceSearch),
            checked("missing", missing, Codes | None),
            checked("encoding", encoding, str | None),
        )
        if out is not None:
            report_folder(out, read)  # refused now, if at all, and not after the work
        analysis = Analysis.of(_evidence(read, formula, given, settings, progress))
        if out is not None:
            analysis.report(out)
    return analysis


def _evidence(
    table: Table,
    formula: str,
    given: list[Method | str],
    settings: Settings,
    progress: Callable[[str], None] | None,
) -> Evidence:
    notes = [*table.notes, *table.missing_notes()]
    chosen, findings = choose(given, table, settings.alpha, notes), []
    for method in chosen:
        if progress:
            progress(method.name)
        findings += run_method(method, table, settings)
    complete = table.rows_in(table.complete(table.formula.signals))
    if complete < table.n and any(method.null.scope != "each" for method in chosen):
        notes.append(
            f"Methods that model all signals use the {complete:,} rows that have them all."
        )
    notes += cautions(findings, settings.alpha, settings.adjust)
    return Evidence(table, formula, settings, chosen, findings, tuple(notes))
