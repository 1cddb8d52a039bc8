"""A task: about a second's worth of jobs, and the parcel of rows that comes back."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from simstudy.core.result import Rows
from simstudy.engine.jobs import Effort, Job, gather, run_steps
from simstudy.engine.shipping import PackedJob


@dataclass(frozen=True)
class Chunk:
    """Where one cell's run of replicates belongs."""

    key: str
    start: int
    stop: int
    outputs: int
    effort: Effort


@dataclass(frozen=True)
class Task:
    """`keys` names each job's cells in the store. `guarded` asks for the sandbox."""

    jobs: Sequence[Any]  # of Job in this process, of PackedJob for another
    keys: Sequence[Sequence[str]]
    as_file: bool
    guarded: bool
    timeout: float | None


@dataclass(frozen=True)
class Parcel:
    """`content` is each chunk's rows, or a file's bytes that hold them. `seconds` is by job."""

    chunks: list[Chunk]
    content: Any
    seconds: list[float]


JobRunner = Callable[[Any], list[tuple[Rows, Effort]]]


def run_task(task: Task) -> Parcel:
    if task.guarded:
        from simstudy.engine.sandbox import run_guarded

        return run_guarded(task)
    # BLAS gives other last bits with other thread counts. Users' prints must stay off stdout.
    with _thread_pools(len(sys.modules)).limit(limits=1), redirect_stdout(sys.stderr):
        return fill_parcel(task, _run_job)


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def fill_parcel(task: Task, run_job: JobRunner) -> Parcel:
    chunks, parts, seconds = [], [], []
    for job, keys in zip(task.jobs, task.keys, strict=True):
        started = time.perf_counter()
        for key, (rows, effort) in zip(keys, run_job(job), strict=True):
            chunks.append(Chunk(key, job.start, job.stop, rows.shape[1], effort))
            parts.append(rows)
        seconds.append(time.perf_counter() - started)
    if not task.as_file:
        return Parcel(chunks, parts, seconds)
    from simstudy.engine.row_files import encode

    return Parcel(chunks, encode(chunks, parts), seconds)


def _run_job(job: Job | PackedJob) -> list[tuple[Rows, Effort]]:
    if isinstance(job, PackedJob):
        with job.opened() as opened:
            return _run_job(opened)
    return gather(job, list(run_steps(job)))
