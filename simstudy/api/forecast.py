"""What a study would cost, from a few timed replicates. Nothing is written."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from typing import Any

from simstudy.api.running import try_each_cell
from simstudy.core.result import Rows
from simstudy.core.wording import counted, duration, percent
from simstudy.engine.driving import Rounds, drive
from simstudy.engine.runner import Engine
from simstudy.engine.schedule import Schedule, likeness
from simstudy.engine.store import stored_in
from simstudy.study import Study
from simstudy.study.cells import Cell

# Each kind of job is timed for its share of `_ALL_SECONDS`, within these bounds.
_ALL_SECONDS, _FEWEST_SECONDS, _MOST_SECONDS = 0.4, 0.01, 0.05
_GROWTH = 4


@dataclass(frozen=True)
class Forecast:
    study: Study
    cells: int
    replicates: int
    seconds: float
    workers: int
    megabytes: float

    def __str__(self) -> str:
        bound = "at most " if self.study.target_mcse else ""
        fewest = min(self.study.most_replicates(c.method, c.scenario) for c in self.study.cells)
        errors = (
            f"±{percent(sqrt(rate * (1 - rate) / fewest), 2)} at a rate of {percent(rate, 0)}"
            for rate in (self.study.alpha, 0.5, 0.8)
        )
        return "\n".join(
            [
                f"Work:      {counted(self.cells, 'cell')}, {bound}{self.replicates:,} replicates "
                "still to run",
                f"Time:      {bound or 'about '}{duration(max(1, self.seconds / self.workers))} on "
                f"{counted(self.workers, 'worker')}, and a few seconds to start and report",
                f"Disk:      {bound or 'about '}{max(self.megabytes, 0.1):,.1f} MB of rows",
                f"Precision: {fewest:,} replicates give a Monte Carlo error of {', '.join(errors)}",
            ]
        )


def forecast(study: Study, out: Path, client: Any = None, workers: int | None = None) -> Forecast:
    cells = [*study.cells, *study.added_cells]
    wanted = {cell: study.most_replicates(cell.method, cell.scenario) for cell in cells}
    with Engine(None, workers, client, study.timeout) as engine:
        engine.starts_workers = False  # a new worker's first task is no guide to the rest
        drive(engine, _timing(engine, wanted))
        sizes = {cell: _bytes_per_replicate(engine.rows(cell, 0, 1)) for cell in cells}
        engine.use(stored_in(out))
        missing = engine.missing_jobs(wanted)
        each = [(cell, job.stop - job.start) for job in missing for cell in job.cells]
        return Forecast(
            study,
            cells=len(cells),
            replicates=sum(count for _, count in each),
            seconds=Schedule(missing, engine.costs).seconds_left(),
            workers=engine.slots,
            megabytes=sum(sizes[cell] * count for cell, count in each) / 1e6,
        )


def _timing(engine: Engine, wanted: Mapping[Cell, int]) -> Rounds[None]:
    """For each kind of job, ever more replicates until they take long enough to time."""
    yield from try_each_cell(engine, wanted)
    jobs = {likeness(job.cells): job for job in engine.missing_jobs(wanted)}.values()
    enough = min(max(_ALL_SECONDS / max(len(jobs), 1), _FEWEST_SECONDS), _MOST_SECONDS)
    for job in jobs:
        count, seconds = job.start, 0.0
        while count < job.stop and seconds < enough:
            count, started = min(job.stop, _GROWTH * count), time.monotonic()
            yield dict.fromkeys(job.cells, count)
            seconds = time.monotonic() - started


def _bytes_per_replicate(rows: Rows) -> int:
    return 8 * len(rows.values) * rows.shape[1]
