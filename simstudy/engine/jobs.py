"""The work itself: draw a run of replicates and test each with every method."""

import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from simstudy.core import gaps
from simstudy.core.adapters import describe
from simstudy.core.data import Batch
from simstudy.core.result import TRUTH, Rows, failed_rows, join_rows
from simstudy.study.cells import Cell
from simstudy.usercode.reads import Origin, Reads, Recorder

# Told of each piece of work before it starts, as (cell's position, replicate, output). It answers
# with a message if that piece is known to kill its process.
Watch = Callable[[int, int, int], str | None]
DRAWING = -1  # in place of a cell's position
WHOLE_BATCH = -1  # in place of an output
SCENARIO_FAILED = "the scenario failed: "
_KEPT_WARNINGS = 5

_warm_methods: set[str] = set()


@dataclass(frozen=True)
class Job:
    """Replicates `start` to `stop` of cells that share their data sets.

    Once it is to run, it has the `origins` of each cell's method, and then of the scenario.
    """

    cells: tuple[Cell, ...]
    start: int
    stop: int
    origins: Sequence[Origin] = ()


@dataclass
class Effort:
    """The CPU time of `timed` replicates, and the warnings of all.

    `cut_at` is the timeout, if one ended any of them.
    """

    seconds: float = 0.0
    timed: int = 0
    warnings: Counter[str] = field(default_factory=Counter)
    cut_at: float | None = None

    def add(self, other: "Effort") -> None:
        self.seconds += other.seconds
        self.timed += other.timed
        self.warnings.update(other.warnings)
        self.cut_at = self.cut_at or other.cut_at


@dataclass(frozen=True)
class Step:
    """One cell's results on one block of data sets, and the files read since the step before."""

    position: int
    rows: Rows
    effort: Effort
    reads: Reads


def _unwatched(position: int, replicate: int, output: int) -> str | None:
    return None


def run_steps(
    job: Job, recorder: Recorder, watch: Watch = _unwatched, skip: int = 0
) -> Iterator[Step]:
    """The job's steps in order, less the first `skip`."""
    keep_freed_memory()
    size = job.cells[0].scenario.block_size(job.cells[0].n)
    skipped_blocks, first_position = divmod(skip, len(job.cells))
    for block in range(job.start // size + skipped_blocks, (job.stop - 1) // size + 1):
        start, stop = max(job.start, block * size), min(job.stop, (block + 1) * size)
        with _counted_warnings() as of_drawing, recorder.watching(job.origins[DRAWING], 1):
            drawn = watch(DRAWING, start, WHOLE_BATCH) or _draw(job.cells[0], start, stop)
        for position in range(first_position, len(job.cells)):
            cell, effort = job.cells[position], Effort(warnings=of_drawing.copy())
            if isinstance(drawn, str):
                shape = (stop - start, len(cell.outputs))
                rows = failed_rows(shape, SCENARIO_FAILED + drawn)
            else:
                with recorder.watching(job.origins[position], stop - start):
                    rows = _test(cell, drawn, start, partial(watch, position), effort)
                rows = _with_truth(rows, cell, drawn)
            yield Step(position, rows, effort, recorder.news())
        first_position = 0


def gather(steps: list[Step], cells: int) -> list[tuple[Rows, Effort]]:
    """Each cell's rows over the whole job."""
    gathered = []
    for position in range(cells):
        own, effort = steps[position::cells], Effort()
        for step in own:
            effort.add(step.effort)
        effort.warnings = Counter(dict(effort.warnings.most_common(_KEPT_WARNINGS)))
        gathered.append((join_rows([step.rows for step in own]), effort))
    return gathered


@cache
def keep_freed_memory() -> None:
    """glibc keeps freed memory up to twice the largest piece freed so far; see mallopt(3).

    Otherwise each block of data sets goes back to the system and is faulted in again, which can
    double the cost of a cheap replicate.
    """
    np.empty(30 * 2**20, np.uint8)


def _draw(cell: Cell, start: int, stop: int) -> Batch | str:
    """The data sets, or why there are none."""
    block, offset = divmod(start, cell.scenario.block_size(cell.n))
    try:
        return cell.scenario.block(cell.seed, cell.n, block).sets(offset, offset + stop - start)
    except (Exception, SystemExit) as error:
        return describe(error)


def _test(
    cell: Cell, batch: Batch, first: int, watch: Callable[[int, int], str | None], effort: Effort
) -> Rows:
    if cell.method.spec not in _warm_methods:
        # A first call loads libraries and kernels, which is no part of the method's cost.
        _warm_methods.add(cell.method.spec)
        parts = [_test(cell, batch.sets(0, 1), first, watch, effort)]
        effort.seconds, effort.timed = 0.0, 0
        if len(batch) > 1:
            parts.append(_test(cell, batch.sets(1, len(batch)), first + 1, watch, effort))
        return join_rows(parts)
    shape, started = (len(batch), len(cell.outputs)), time.thread_time()
    if fault := watch(first, WHOLE_BATCH) or _unfit(cell, batch):
        return failed_rows(shape, fault)
    with _counted_warnings() as raised:
        rows = gaps.test_available(cell.method, batch, cell.context(first=first, watch=watch))
    effort.add(Effort(time.thread_time() - started, len(batch), raised))
    return Rows(shape, rows.values, rows.errors)


def _with_truth(rows: Rows, cell: Cell, batch: Batch) -> Rows:
    if batch.truths is None or cell.method.joint:
        return rows
    truths = batch.truths[:, cell.method.tested(batch.layout)]
    return Rows(rows.shape, {**rows.values, TRUTH: truths}, rows.errors)


def _unfit(cell: Cell, batch: Batch) -> str | None:
    """A plug-in scenario may draw fewer rows, or a rare category that it did not show at first."""
    if not batch.gaps and (batch.layout != cell.scenario.layout or batch.n != cell.n):
        return gaps.why_refused(cell.method, batch.layout, batch.n, cell.alpha)
    return None


@contextmanager
def _counted_warnings() -> Iterator[Counter[str]]:
    counts: Counter[str] = Counter()
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = lambda message, *_, **__: counts.update([describe(message)])
        yield counts
