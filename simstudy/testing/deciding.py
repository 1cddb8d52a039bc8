"""Run all cells side by side, each until its claims are decided or its budget is spent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from simstudy.engine import Engine
from simstudy.testing.cases import Case
from simstudy.testing.claims import Claim, Evidence
from simstudy.testing.findings import Finding, Report
from simstudy.testing.sequential import next_look

Reproduce = Callable[[Case], str]


@dataclass
class _Trial:
    case: Case
    evidence: list[Evidence] = field(default_factory=list)
    spent: int = 0
    note: str = ""

    @property
    def undecided(self) -> bool:
        verdicts = (evidence.verdict for evidence in self.evidence)
        return self.spent < self.case.budget and "inconclusive" in verdicts

    @property
    def wanted(self) -> int:
        return min(next_look(self.spent), self.case.budget)

    def advance(self, engine: Engine) -> None:
        rows = engine.rows(self.case.cell, self.spent, self.wanted)
        if self.case.optional and not self.spent and rows.failed.all():
            self.evidence, self.note = [], declined(self.case, rows.messages[0, 0])
        for evidence in self.evidence:
            evidence.add(rows)
        self.evidence = [evidence for evidence in self.evidence if evidence.promised]
        self.spent += len(rows)


def decide(
    engine: Engine,
    claims: Sequence[Claim],
    false_alarm_each: float,
    miss: float,
    reproduce: Reproduce,
    stop_at_failure: bool,
) -> Report:
    """A false alarm may come from any claim, so they share its chance. A miss needs the bad claim
    itself to pass, so each has the whole of `miss`. Neither asks that claims be independent.
    """
    trials = {claim.case: _Trial(claim.case) for claim in claims}
    for claim in claims:
        trials[claim.case].evidence.append(Evidence(claim, false_alarm_each, miss))
    while running := [trial for trial in trials.values() if trial.undecided]:
        engine.fill({trial.case.cell: trial.wanted for trial in running})
        for trial in running:
            trial.advance(engine)
        if stop_at_failure and any(e.verdict == "fail" for t in running for e in t.evidence):
            break
    findings = [
        reproducible(evidence.finding(), case, reproduce)
        for case, trial in trials.items()
        for evidence in trial.evidence
    ]
    return Report(findings, [trial.note for trial in trials.values() if trial.note])


def reproducible(finding: Finding, case: Case, reproduce: Reproduce) -> Finding:
    return finding if finding.verdict == "pass" else replace(finding, reproduce=reproduce(case))


def declined(case: Case, message: str) -> str:
    name = case.cell.method.name
    return f"Not checked on {case.label}. Method {name!r} gives no result there: {message}"
