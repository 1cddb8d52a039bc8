"""What every benchmark shares. Each topic is a module whose `rows()` yields `Row`s."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Row:
    """Seconds for the same job, ours and a peer's. A job with no peer leaves those empty."""

    job: str
    ours: float
    peer: str = ""
    theirs: float | None = None


def clock_seconds_of(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def cpu_seconds(job: Callable[[], object], budget: float = 1.0, warm_up: bool = True) -> float:
    """The least CPU time of `job` on one thread, repeated for about `budget` seconds."""
    if warm_up:
        job()
    times: list[float] = []
    with threadpool_limits(1):
        while sum(times) < budget and len(times) < 200:
            start = time.process_time()
            job()
            times.append(time.process_time() - start)
    return min(times)
