import pytest

from simstudy import methods, scenarios
from simstudy.engine.driving import drive, together
from simstudy.engine.runner import Engine
from simstudy.study.cells import Cell

CELL = Cell(scenarios.null(signals=1), 30, methods.gcm(), seed=1)


def rows_seen(engine, *counts):
    seen = []
    for count in counts:
        yield {CELL: count} if count else {}
        seen.append(len(engine.rows(CELL, 0, count)) if count else 0)
    return seen


def test_each_gets_its_rows_though_they_share_a_cell_and_end_at_different_times():
    with Engine(workers=0, progress=False) as engine:
        works = [rows_seen(engine, 9), rows_seen(engine, 3, 0, 20), rows_seen(engine)]
        assert drive(engine, together(works)) == [[9], [3, 0, 20], []]


def test_work_is_closed_when_the_engine_raises():
    closed = []

    def work():
        try:
            yield {"no cell": 1}
        finally:
            closed.append(True)

    held = work()
    with Engine(workers=0, progress=False) as engine, pytest.raises(AttributeError):
        drive(engine, held)
    assert closed
