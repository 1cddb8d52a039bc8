"""Run all cells side by side, each until its promises are decided or its budget is spent."""

from collections.abc import Sequence

from simstudy.engine.driving import Rounds
from simstudy.engine.runner import Engine
from simstudy.testing.cases import Case, Unchecked, unchecked_notes
from simstudy.testing.findings import Report
from simstudy.testing.promises import Hearing, Promise
from simstudy.testing.sequential import next_look

# The verdict is settled by then, and this is enough to find any other cell that is clearly bad.
_MOST_AFTER_A_FAILURE = 3000


def decide(engine: Engine, promises: Sequence[Promise], judged: int, brief: bool) -> Rounds[Report]:
    """`judged` checks, these among them, share the chance of a false alarm.

    If `brief`, a cell ends at its first failure, and the others' budgets are then cut.
    """
    by_case: dict[Case, list[Hearing]] = {}
    for promise in promises:
        by_case.setdefault(promise.case, []).append(Hearing(promise, judged))
    running, spent, declined, failed = list(by_case), 0, list[Unchecked](), set[Case]()
    while running:
        wanted = {case: min(next_look(spent), case.budget) for case in running}
        yield {case.cell: count for case, count in wanted.items()}
        for case, count in wanted.items():
            rows = engine.rows(case.cell, spent, count)
            if case.optional and not spent and rows.failed.all():
                by_case[case] = []
                declined.append(case.declined(rows.messages[0, 0]))
            for hearing in by_case[case]:
                hearing.add(rows)
            by_case[case] = [hearing for hearing in by_case[case] if hearing.promised]
        verdicts = {case: {hearing.verdict for hearing in by_case[case]} for case in running}
        spent = next_look(spent)
        running = [c for c in running if spent < c.budget and "inconclusive" in verdicts[c]]
        failed |= {case for case, own in verdicts.items() if brief and "fail" in own}
        if failed:
            running = [c for c in running if c not in failed and spent < _MOST_AFTER_A_FAILURE]
    findings = {hearing: hearing.finding() for own in by_case.values() for hearing in own}
    high = (found for hearing, found in findings.items() if hearing.size_word())
    told = {f.method: f"{f.method}: {f.title}. {f.reason}" for f in high if f.verdict == "pass"}
    return Report(list(findings.values()), [*unchecked_notes(declined), *told.values()])
