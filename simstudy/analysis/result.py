"""What `analyze` returns."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.analysis import units, wording
from simstudy.analysis.dependence import worth_sentence
from simstudy.analysis.evidence import Evidence
from simstudy.analysis.headline import headline
from simstudy.analysis.running import MethodFinding, done_once
from simstudy.support.files import short_hash
from simstudy.support.outputs import OutputFolder, Purpose, relative
from simstudy.support.progress import progress_line, tell
from simstudy.tables import Table

_NUMBERS = ("statistic", "pvalue", "adjusted_pvalue", "estimate", "low", "high", "rows_used", "se")
_DETAILS = ("null_mean", "null_sd", "metric", "tail", "sample_share")


class Analysis(pd.DataFrame):
    """A DataFrame with a row for each method and signal, which also knows what the rows mean.

    Anything derived from it, such as a selection of rows, is a plain DataFrame. docs/analyses.md
    describes the columns.

    Attributes
    ----------
    verdicts : DataFrame
        A row for each signal: linked, ruled out or undecided, and why.
    notes : tuple of str
        How the table was read, what was left out, and which tests failed.
    details : dict
        Whatever else a method computed, by (method, signal).

    Examples
    --------
    >>> from simstudy import analyze
    >>> result = analyze("factory.csv", "scrap ~ x1 | ball_type", margin=0.15)
    >>> result.verdicts[["signal", "verdict"]]
      signal    verdict
    0     x1  ruled out
    """

    _metadata = ["evidence"]  # noqa: RUF012
    evidence: Evidence

    @classmethod
    def of(cls, evidence: Evidence) -> "Analysis":
        """The rows of this evidence. `analyze` calls it."""
        words = {verdict.signal: verdict.word for verdict in evidence.verdicts}
        rows = [
            {"method": finding.method.name, "signal": finding.signal}
            | {name: getattr(finding, name) for name in _NUMBERS}
            | {"verdict": None if finding.method.joint else words.get(finding.signal)}
            | {"error": finding.error}
            | _meaning(finding, finding.signal, evidence.table)
            | {name: finding.details[name] for name in _DETAILS if name in finding.details}
            for finding in evidence.findings
        ]
        analysis = cls(rows)
        analysis.evidence = evidence
        return analysis

    @property
    def notes(self) -> tuple[str, ...]:
        """How the table was read, what was left out, and which tests failed."""
        return self.evidence.notes

    @property
    def details(self) -> dict[tuple[str, str], Mapping[str, Any]]:
        """Whatever else a method computed, by (method, signal)."""
        return {(f.method.name, f.signal): f.details for f in self.evidence.findings}

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each signal: linked, ruled out or undecided, and why."""
        evidence, columns = self.evidence, ("estimate", "low", "high")
        rows = [
            (
                *(verdict.signal, verdict.word, verdict.pvalue),
                *(getattr(verdict.slope, name, float("nan")) for name in columns),
                *(verdict.further_rows, wording.reason(verdict, evidence)),
                getattr(verdict.slope, "se", float("nan")),
                *_meaning(verdict.slope, verdict.signal, evidence.table).values(),
            )
            for verdict in evidence.verdicts
        ]
        names = ["signal", "verdict", "corrected_pvalue", *columns, "further_rows", "reason"]
        names += ["se", "unit", "contrast"]
        return pd.DataFrame(rows, columns=names).astype({"further_rows": "Int64"})

    def summary(self) -> str:
        """The findings in sentences.

        Returns
        -------
        str
            A paragraph to a line.

        Examples
        --------
        >>> from simstudy import analyze
        >>> result = analyze("factory.csv", "scrap ~ x1 | ball_type", margin=0.15)
        >>> print(result.summary())
        There is no evidence that x1 is linked to scrap once ball_type is known: the difference
        in scrap is -0.0... per SD of x1 (95% interval ...
        """
        evidence = self.evidence
        lines = [wording.cci_summary(f, evidence) for f in evidence.showing("null_scores")]
        lines = lines if len(evidence.methods) == 1 or len(lines) == 1 else []
        lines = [headline(evidence), *lines, wording.together(evidence) * bool(evidence.verdicts)]
        lines.append(worth_sentence(evidence.table, evidence.likeness))
        if evidence.verdicts:
            lines += [wording.correction(evidence), *wording.next_steps(evidence)]
        return "\n".join(dict.fromkeys(filter(None, lines)))

    def report(self, out: Path | str) -> Path:
        """Write the report, its figures, and the rows and verdicts as CSV.

        Parameters
        ----------
        out : path
            The folder. Only an earlier report of the same table and formula is replaced in it.

        Returns
        -------
        Path
            The report's HTML page.

        Examples
        --------
        >>> from simstudy import analyze
        >>> result = analyze("factory.csv", "scrap ~ x1 | ball_type", margin=0.15)
        >>> result.report("findings").name
        'report.html'
        """
        from simstudy.analysis.report import build_report

        folder = report_folder(out, self.evidence.table)
        tables = {"analysis.csv": self, "verdicts.csv": self.verdicts}
        with progress_line("Writing the report"), done_once():
            document = build_report(self.evidence)
            tell("Drawing the report's figures")
            return document.write(folder, tables)


def _meaning(finding: MethodFinding | None, signal: str, table: Table) -> dict[str, str | None]:
    contrast = None if finding and finding.method.joint else table.contrast(signal)
    return {"unit": units.unit(finding, table) if finding else None, "contrast": contrast}


def report_folder(out: Path | str, table: Table) -> OutputFolder:
    """One table with the same roles is one job, whatever the methods and settings.

    A DataFrame has no name. It is known by a few of its rows, so that others may be mended.
    """
    roles = table.formula.outcome, table.formula.signals, table.formula.conditions
    if table.file:
        marks = [relative(table.file, Path(out))]
    else:
        marks = pd.util.hash_pandas_object(table.frame, index=False).nsmallest(16).tolist()
    subjects = frozenset(short_hash(repr((mark, *roles)).encode()) for mark in marks)
    folder = OutputFolder(out, Purpose("analysis", subjects))
    folder.refuse_unfit_for_report()
    return folder
