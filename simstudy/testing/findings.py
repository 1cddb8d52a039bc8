"""What checks find, and how a failure is told."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from simstudy.core.rates import wilson
from simstudy.core.wording import counted, percent
from simstudy.testing.sequential import Verdict, worst

_MOST_TOLD = 5


@dataclass(frozen=True)
class Finding:
    """One check of one signal in one cell. `label` is the scenario with its swept settings.

    `rate` is taken over the replicates that gave a result, and `low` and `high` are its 95%
    Wilson interval. `reproduce` is filled in unless the verdict is a pass.
    """

    scenario: str
    effect: float | None
    label: str
    n: int
    method: str
    signal: str
    check: str
    verdict: Verdict
    replicates: int
    failed: int = 0
    level: float | None = None
    rate: float | None = None
    low: float | None = None
    high: float | None = None
    allowed: str = ""
    reason: str = ""
    reproduce: str = ""

    @property
    def title(self) -> str:
        level = f" at level {self.level:g}" if self.level else ""
        return f"{self.check}{level} on {self.label}, n = {self.n}, signal {self.signal}"

    def __str__(self) -> str:
        told = f"{self.verdict.upper()} {self.method}: {self.title}\n  {self.reason}"
        return f"{told}\n  Reproduce: {self.reproduce}" if self.reproduce else told


@dataclass(frozen=True, repr=False)
class Report:
    """`notes` say what was left unchecked, and why."""

    findings: list[Finding]
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return worst([finding.verdict for finding in self.findings])

    @property
    def replicates(self) -> int:
        """All that were spent."""
        spent: dict[Any, int] = {}
        for found in self.findings:
            cell = found.label, found.n, found.method
            spent[cell] = max(spent.get(cell, 0), found.replicates)
        return sum(spent.values())

    def raise_unless_passed(self) -> "Report":
        __tracebackhide__ = True
        if self.verdict != "pass":
            raise (CheckFailed if self.verdict == "fail" else Inconclusive)(self)
        return self

    def __repr__(self) -> str:
        decisive = [finding for finding in self.findings if finding.verdict == self.verdict]
        checks, spent = counted(len(self.findings), "check"), counted(self.replicates, "replicate")
        outcome = {"pass": "passed", "fail": "failed", "inconclusive": "inconclusive"}[self.verdict]
        lines = [f"{len(decisive):,} of {checks} {outcome}, after {spent}."]
        if self.verdict != "pass":
            lines += map(str, _one_for_each_cell(decisive)[:_MOST_TOLD])
        return "\n".join([*lines, *self.notes])


class CheckFailed(AssertionError):
    """A check did not pass. `report` holds every finding."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


class Inconclusive(CheckFailed):
    """The budget ran out before the evidence decided."""


def measured(hits: int, total: int) -> dict[str, Any]:
    """A finding's rate and interval; none without a result."""
    if not total:
        return {}
    low, high = wilson(hits, total)
    return {"rate": hits / total, "low": float(low), "high": float(high)}


def rate_text(hits: int, total: int) -> str:
    rate, low, high = map(percent, measured(hits, total).values())
    return f"{rate} of {counted(total, 'replicate')} (95% interval {low} to {high})"


def _one_for_each_cell(findings: Iterable[Finding]) -> list[Finding]:
    """The signals and levels of a cell mostly tell the same story, as do cells with one error."""
    first: dict[Any, Finding] = {}
    for found in findings:
        first.setdefault((found.label, found.n, found.method, found.check), found)
    told: dict[Any, Finding] = {}
    for found in first.values():
        told.setdefault((found.method, found.check, found.reason), found)
    return list(told.values())
