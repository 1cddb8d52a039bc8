"""`simstudy run factory` on two workers, by the clock, projected from a tenth of its replicates."""

from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.commands import clock_seconds
from benchmarks.measure import Row, clock_seconds_of
from simstudy.engine.runner import Engine
from simstudy.study import load_study

PARTS = 10


def rows() -> Iterator[Row]:
    study = load_study("factory")
    cells = [*study.cells, *study.added_cells]
    wanted = {cell: study.most_replicates(cell.method, cell.scenario) for cell in cells}
    with TemporaryDirectory() as folder:
        # Start-up and the report, which do not grow with the replicates.
        fixed = clock_seconds("run factory --replicates 2 --workers 2", folder)
    with TemporaryDirectory() as folder, Engine(folder, workers=2, progress=False) as engine:
        engine.fill(dict.fromkeys(cells, 1))
        part = {cell: 1 + count // PARTS for cell, count in wanted.items()}
        seconds = clock_seconds_of(partial(engine.fill, part))
    yield Row("`simstudy run factory` on two cores, projected", fixed + PARTS * seconds)
