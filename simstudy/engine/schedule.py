"""Cut missing work into tasks of about a second, learning its cost on the way."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from math import log2

from simstudy.engine.jobs import Job
from simstudy.study.cells import Cell

_JOB_SECONDS = 0.001  # what a job costs however few its replicates
_TRUSTED_SECONDS = 0.05  # a shorter job is mostly overhead, so it can only lower an estimate
_MOST_TASK_ROWS = 2**19


def likeness(cells: tuple[Cell, ...]) -> Hashable:
    """Jobs that agree in this cost about the same for each row of data."""
    scenario, n = cells[0].scenario, cells[0].n
    methods = tuple(cell.method.spec for cell in cells)
    return scenario.kind, len(scenario.layout.signals), round(log2(n)), methods


class Costs:
    """Seconds by the clock for each row of data drawn and tested."""

    def __init__(self) -> None:
        self.per_row: dict[Hashable, float] = {}
        self.measured: dict[Hashable, int] = defaultdict(int)
        self.seconds = 0.0  # of all jobs so far

    def learn(self, job: Job, seconds: float) -> None:
        like = likeness(job.cells)
        cost = max(seconds, 1e-6) / ((job.stop - job.start) * job.cells[0].n)
        if seconds >= _TRUSTED_SECONDS or cost < self.per_row.get(like, cost * 2):
            self.per_row[like] = cost
        self.measured[like] += 1
        self.seconds += seconds

    def settled(self, like: Hashable) -> bool:
        """A first job pays for imports, and a second may still be a single replicate."""
        return self.measured[like] > 2


@dataclass
class _Queued:
    cells: tuple[Cell, ...]
    start: int
    stop: int
    like: Hashable


class Schedule:
    """Takes turns over the cells, so that a stopped study has rows for all of them."""

    def __init__(self, missing: Iterable[Job], costs: Costs) -> None:
        self.costs = costs
        self.lines = deque(_Queued(j.cells, j.start, j.stop, likeness(j.cells)) for j in missing)
        self.waiting: dict[Hashable, list[_Queued]] = {}  # for a first measurement
        self.rows_left: dict[Hashable, int] = defaultdict(int)
        for line in self.lines:
            self.rows_left[line.like] += (line.stop - line.start) * line.cells[0].n

    def seconds_left(self, settled_only: bool = False) -> float:
        """Of one worker's time, as far as costs are known."""
        return sum(
            rows * self.costs.per_row.get(like, 0)
            for like, rows in self.rows_left.items()
            if not settled_only or self.costs.settled(like)
        )

    def next_jobs(self, seconds: float) -> list[Job]:
        """The jobs of one task; none if all that is left is under way or waiting."""
        jobs: list[Job] = []
        room, rows_room = seconds, _MOST_TASK_ROWS
        while self.lines and room > seconds / 5 and rows_room > 0:
            line = self.lines.popleft()
            if line.like in self.waiting:
                self.waiting[line.like].append(line)
            elif line.like not in self.costs.per_row:
                self.waiting[line.like] = [line]
                return [*jobs, self._cut(line, 1)]
            else:
                each = self.costs.per_row[line.like] * line.cells[0].n
                outputs = sum(len(cell.outputs) for cell in line.cells)
                jobs.append(self._cut(line, int(min(room / each, _MOST_TASK_ROWS / outputs))))
                room -= (jobs[-1].stop - jobs[-1].start) * each + _JOB_SECONDS
                rows_room -= (jobs[-1].stop - jobs[-1].start) * outputs
                self._requeue([line])
        return jobs

    def done(self, job: Job, seconds: float) -> None:
        like = likeness(job.cells)
        self.costs.learn(job, seconds)
        self.rows_left[like] -= (job.stop - job.start) * job.cells[0].n
        self._requeue(self.waiting.pop(like, []))

    def _requeue(self, lines: list[_Queued]) -> None:
        self.lines.extend(line for line in lines if line.start < line.stop)

    def _cut(self, line: _Queued, replicates: int) -> Job:
        """Ends on a block's edge where it can, since part of a block costs the whole to draw."""
        block = line.cells[0].scenario.block_size(line.cells[0].n)
        stop = line.start + max(1, replicates)
        if replicates >= block:
            stop -= stop % block
        job = Job(line.cells, line.start, min(stop, line.stop))
        line.start = job.stop
        return job
