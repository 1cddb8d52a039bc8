"""Carry out a task: in this process, or in the sandbox if it holds users' code."""

import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import lru_cache, partial

from threadpoolctl import ThreadpoolController

from simstudy.core.normals import normals
from simstudy.core.streams import stream
from simstudy.engine import guarded
from simstudy.engine.jobs import Step, gather, run_steps
from simstudy.engine.needs import difference
from simstudy.engine.tasks import Chunk, Order, Parcel, Task
from simstudy.support.errors import RunError
from simstudy.support.files import write_partial
from simstudy.usercode.reads import Reads, recorder_of
from simstudy.usercode.runner import Runner
from simstudy.usercode.sandbox import run_guarded


def run_task(task: Task) -> Parcel:
    if task.guarded:
        return run_guarded(task.run, partial(_fill_guarded, task), task.imports)
    # BLAS gives other last bits with other thread counts. Users' prints must stay off stdout.
    with _thread_pools(len(sys.modules)).limit(limits=1), redirect_stdout(sys.stderr):
        return _fill(task, partial(_steps_here, task.run))


def warm_up() -> None:
    """Start the compiler, which a first draw would have to wait for."""
    normals(stream("warm-up"), 2)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def _steps_here(run: str, order: Order) -> list[Step]:
    with order.opened(recorder_of(run)) as job:
        return list(run_steps(job, recorder_of(run)))


def _fill_guarded(task: Task, runner: Runner) -> Parcel:
    warm_up()  # what is loaded here, every runner inherits
    return _fill(task, partial(guarded.steps_of, runner, task.timeout))


def _fill(task: Task, steps_of: Callable[[Order], list[Step]]) -> Parcel:
    if task.needs and (fault := difference(task.needs)):
        raise RunError(f"A worker has {fault}")
    chunks, parts, seconds = [], [], []
    reads: list[Reads] = []
    for order in task.orders:
        started = time.perf_counter()
        steps = steps_of(order)
        for key, (rows, effort) in zip(order.keys, gather(steps, len(order.keys)), strict=True):
            chunks.append(Chunk(key, order.start, order.stop, rows.shape[1], effort))
            parts.append(rows)
        seconds.append(time.perf_counter() - started)
        reads += [step.reads for step in steps if step.reads]
    if not task.as_file:
        return Parcel(chunks, parts, seconds, reads)
    from simstudy.engine.row_files import encode

    file = encode(chunks, parts)
    return Parcel(chunks, write_partial(task.spool, file) if task.spool else file, seconds, reads)
