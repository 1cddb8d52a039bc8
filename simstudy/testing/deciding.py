"""Run all cells side by side, each until its promises are decided or its budget is spent."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from simstudy.engine import Engine
from simstudy.engine.driving import Rounds
from simstudy.testing.cases import Case
from simstudy.testing.findings import Finding, Report
from simstudy.testing.promises import Hearing
from simstudy.testing.sequential import next_look

Reproduce = Callable[[Case], str]


def decide(
    engine: Engine, hearings: Sequence[Hearing], reproduce: Reproduce, stop_at_failure: bool
) -> Rounds[Report]:
    by_case: dict[Case, list[Hearing]] = {}
    for hearing in hearings:
        by_case.setdefault(hearing.promise.case, []).append(hearing)
    running, spent, notes = list(by_case), 0, []
    while running:
        wanted = {case: min(next_look(spent), case.budget) for case in running}
        yield {case.cell: count for case, count in wanted.items()}
        for case, count in wanted.items():
            rows = engine.rows(case.cell, spent, count)
            if case.optional and not spent and rows.failed.all():
                by_case[case] = []
                notes.append(declined(case, rows.messages[0, 0]))
            for hearing in by_case[case]:
                hearing.add(rows)
            by_case[case] = [hearing for hearing in by_case[case] if hearing.promised]
        verdicts = {case: {hearing.verdict for hearing in by_case[case]} for case in running}
        if stop_at_failure and any("fail" in own for own in verdicts.values()):
            break
        spent = next_look(spent)
        running = [c for c in running if spent < c.budget and "inconclusive" in verdicts[c]]
    heard = [hearing for own in by_case.values() for hearing in own]
    findings = [reproducible(h.finding(), h.promise.case, reproduce) for h in heard]
    high = (found for h, found in zip(heard, findings, strict=True) if h.size_word())
    told = {f.method: f"{f.method}: {f.title}. {f.reason}" for f in high if f.verdict == "pass"}
    return Report(findings, [*notes, *told.values()])


def reproducible(finding: Finding, case: Case, reproduce: Reproduce) -> Finding:
    return finding if finding.verdict == "pass" else replace(finding, reproduce=reproduce(case))


def declined(case: Case, message: str) -> str:
    name = case.cell.method.name
    return f"Not checked on {case.label}. Method {name!r} gives no result there: {message}"
