"""Run all cells side by side, each until its promises are decided or its budget is spent."""

from collections.abc import Sequence

from simstudy.engine.driving import Rounds
from simstudy.engine.runner import Engine
from simstudy.testing.cases import Case
from simstudy.testing.findings import Report
from simstudy.testing.promises import Hearing, Promise
from simstudy.testing.sequential import next_look


def decide(
    engine: Engine, promises: Sequence[Promise], judged: int, stop_at_failure: bool
) -> Rounds[Report]:
    """`judged` checks, these among them, share the chance of a false alarm."""
    by_case: dict[Case, list[Hearing]] = {}
    for promise in promises:
        by_case.setdefault(promise.case, []).append(Hearing(promise, judged))
    running, spent, notes = list(by_case), 0, []
    while running:
        wanted = {case: min(next_look(spent), case.budget) for case in running}
        yield {case.cell: count for case, count in wanted.items()}
        for case, count in wanted.items():
            rows = engine.rows(case.cell, spent, count)
            if case.optional and not spent and rows.failed.all():
                by_case[case] = []
                notes.append(case.declined(rows.messages[0, 0]))
            for hearing in by_case[case]:
                hearing.add(rows)
            by_case[case] = [hearing for hearing in by_case[case] if hearing.promised]
        verdicts = {case: {hearing.verdict for hearing in by_case[case]} for case in running}
        if stop_at_failure and any("fail" in own for own in verdicts.values()):
            break
        spent = next_look(spent)
        running = [c for c in running if spent < c.budget and "inconclusive" in verdicts[c]]
    findings = {hearing: hearing.finding() for own in by_case.values() for hearing in own}
    high = (found for hearing, found in findings.items() if hearing.size_word())
    told = {f.method: f"{f.method}: {f.title}. {f.reason}" for f in high if f.verdict == "pass"}
    return Report(list(findings.values()), [*notes, *told.values()])
