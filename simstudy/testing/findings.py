"""What checks find, and how a failure is told."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from simstudy.core.wording import counted
from simstudy.testing.sequential import CheckVerdict, worst

_MOST_TOLD = {"fail": 20, "inconclusive": 5}


@dataclass(frozen=True)
class Finding:
    """One check of one signal in one cell. It prints as it is told in a failure.

    Attributes
    ----------
    scenario, label : str
        The scenario's name, and that with its swept settings.
    effect : float or None
        The scenario's effect.
    n : int
        The sample size.
    method, signal : str
        What was checked.
    check : str
        Such as "size", "power", "coverage", or a part of the contract.
    verdict : {"pass", "fail", "inconclusive"}
        What the evidence decided.
    replicates, failed : int
        The replicates that ran, and those of them that gave no result.
    level : float or None
        The level of the test or interval.
    rate, low, high : float or None
        The rate among the replicates with a result, and its 95% Wilson interval.
    allowed, reason : str
        What was allowed and what was seen, in words.
    reproduce : str
        A command or call that repeats this cell; empty for a pass.

    Examples
    --------
    >>> from simstudy.testing import assert_power
    >>> [found] = assert_power("gcm", "linear(effect=0.3, signals=1)", n=100).findings
    >>> found.verdict, found.title
    ('pass', 'power at level 0.05 on linear (effect=0.3), n = 100, signal x1')
    """

    scenario: str
    effect: float | None
    label: str
    n: int
    method: str
    signal: str
    check: str
    verdict: CheckVerdict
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
        """What was checked, and where."""
        level = f" at level {self.level:g}" if self.level else ""
        return f"{self.check}{level} on {self.label}, n = {self.n}, signal {self.signal}"

    def __str__(self) -> str:
        told = f"{self.verdict.upper()} {self.method}: {self.title}\n  {self.reason}"
        return f"{told}\n  Reproduce: {self.reproduce}" if self.reproduce else told


@dataclass(frozen=True, repr=False)
class Report:
    """All that an assertion or `check_study` found. It prints as a short account.

    Attributes
    ----------
    findings : list of Finding
        One for each check of each signal in each cell. A battery's plainest nulls come first.
    notes : list of str
        What was left unchecked and why, and which size passed though a little high.

    Examples
    --------
    >>> from simstudy.testing import assert_calibrated
    >>> report = assert_calibrated("gcm", "null(signals=1)", n=50)
    >>> report.verdict, [found.level for found in report.findings]
    ('pass', [0.05, 0.01, 0.1])
    """

    findings: list[Finding]
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> CheckVerdict:
        """The worst of the findings' verdicts: "fail", "inconclusive" or "pass"."""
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
        """Turn a report into an assertion.

        Returns
        -------
        Report
            This one, if every check passed.

        Raises
        ------
        CheckFailed
            If one failed; or its subclass `Inconclusive`, if one was left undecided.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("null(signals=1)", "gcm", n=100, replicates=2000)
        >>> simstudy.testing.check_study(study).raise_unless_passed().verdict
        'pass'
        """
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
            lines += _told(decisive, _MOST_TOLD[self.verdict])
        return "\n".join([*lines, *self.notes])


class CheckFailed(AssertionError):
    """A check did not pass.

    Parameters
    ----------
    report : Report
        Every finding. It is kept as the attribute `report`.

    Examples
    --------
    >>> from simstudy.testing import CheckFailed, assert_calibrated
    >>> try:
    ...     assert_calibrated("correlation")
    ... except CheckFailed as failure:
    ...     print(failure.report.verdict)
    fail
    """

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report


class Inconclusive(CheckFailed):
    """The budget ran out before the evidence decided.

    Parameters
    ----------
    report : Report
        Every finding. It is kept as the attribute `report`.

    Examples
    --------
    >>> from simstudy.testing import Inconclusive, assert_calibrated
    >>> try:
    ...     assert_calibrated("gcm", max_replicates=25)
    ... except Inconclusive as failure:
    ...     print(failure.report.verdict)
    inconclusive
    """


def _told(findings: Iterable[Finding], most: int) -> Iterator[str]:
    """The signals and levels of a cell mostly tell the same story, as do cells with one error."""
    first: dict[Any, Finding] = {}
    for found in findings:
        first.setdefault((found.label, found.n, found.method, found.check), found)
    alike: dict[Any, list[Finding]] = {}
    for found in first.values():
        story = found.reason if found.rate is None else found
        alike.setdefault((found.method, found.check, story), []).append(found)
    stories = list(alike.values())
    for leader, *others in stories[:most]:
        yield str(leader)
        if others:
            yield f"  The same on: {'; '.join(map(_place, others))}."
    if rest := [found for story in stories[most:] for found in story]:
        yield f"Likewise: {'; '.join(f'{found.method} on {_place(found)}' for found in rest)}."


def _place(found: Finding) -> str:
    return f"{found.label} (n = {found.n})"
