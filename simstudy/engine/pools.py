"""Where tasks run: one at a time in this process, or on a Dask cluster."""

import logging
import pickle
import threading
from asyncio import CancelledError
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from typing import Any
from uuid import uuid4

from simstudy.core.streams import stream_signature
from simstudy.engine.jobs import Job, keep_freed_memory
from simstudy.engine.local_cluster import LocalWorkers
from simstudy.engine.sandbox import AVAILABLE
from simstudy.engine.tasks import Parcel, Task, run_task
from simstudy.support.errors import InputError, RunError
from simstudy.support.interrupts import interruptible
from simstudy.support.version import __version__

Finished = list[tuple[list[Job], Parcel]]
Answer = tuple[bytes, bytes | None] | str  # a parcel and its file, or a message
_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 0.5
_TRIES = 3
_THIS_PROCESS = uuid4().hex


class HerePool:
    remote = False
    slots = 1
    capacity = 1

    def __init__(self) -> None:
        self.running: list[tuple[list[Job], Task]] = []

    def submit(self, jobs: list[Job], task: Task) -> None:
        self.running.append((jobs, task))

    def collect(self) -> Finished:
        jobs, task = self.running.pop()
        with interruptible():
            return [(jobs, run_task(task))]


class DaskPool:
    """`slots` follows the cluster, whose workers may join and leave."""

    remote = True

    def __init__(self, client: Any, local: LocalWorkers | None, stack: ExitStack) -> None:
        self.client, self.local = client, local
        self.running: dict[Any, tuple[list[Job], bytes, int]] = {}
        self._news = threading.Event()
        keep_freed_memory()
        self.slots = self._count_slots()
        self._entry, self._sender = _entry_point(), (__version__, stream_signature(), _THIS_PROCESS)
        stack.callback(self._release_running)

    @classmethod
    def local_cluster(cls, workers: int, stack: ExitStack) -> "DaskPool":
        local = LocalWorkers(workers, stack)
        # Only here is it sure that the workers can be reached without the scheduler's help.
        pool = cls(_connect(local.address, stack, direct_to_workers=True), local, stack)
        stack.callback(local.stop)  # first, or closing the client would wait for running tasks
        return pool

    @classmethod
    def at(cls, client: Any, stack: ExitStack) -> "DaskPool":
        return cls(client if hasattr(client, "submit") else _connect(client, stack), None, stack)

    @property
    def capacity(self) -> int:
        """A second task waits at each slot, so that no worker idles while we save."""
        return 2 * max(1, self.slots)

    def submit(self, jobs: list[Job], task: Task) -> None:
        self._submit(jobs, pickle.dumps(task), 1)

    def collect(self) -> Finished:
        """Whatever finishes soon, perhaps nothing."""
        self._news.wait(_PATIENCE_SECONDS)
        self._news.clear()
        try:
            finished = [self._take(future) for future in list(self.running) if future.done()]
            self.slots = self._count_slots()
        except RunError:
            raise
        except (Exception, CancelledError) as error:
            raise RunError(
                f"The cluster failed ({type(error).__name__}: {error}). Finished work is saved; "
                "run the same command again to go on."
            ) from error
        return [entry for entry in finished if entry is not None]

    def _submit(self, jobs: list[Job], content: bytes, attempt: int) -> None:
        key = f"simstudy-{uuid4().hex}"
        future = self.client.submit(self._entry, *self._sender, content, key=key)
        self.running[future] = jobs, content, attempt
        future.add_done_callback(lambda _: self._news.set())

    def _take(self, future: Any) -> tuple[list[Job], Parcel] | None:
        from distributed import KilledWorker

        jobs, content, attempt = self.running.pop(future)
        try:
            answer = future.result(_CONNECT_SECONDS if self.local else None)
        except TimeoutError:  # its worker died with the result; another must be started first
            self.running[future] = jobs, content, attempt
            return None
        except KilledWorker:
            # Users' code cannot kill a worker, so this task was most likely only a bystander.
            if attempt == _TRIES:
                raise
            self._submit(jobs, content, attempt + 1)
            return None
        if isinstance(answer, str):
            raise RunError(answer)
        label, content = answer
        parcel = pickle.loads(label)
        return jobs, replace(parcel, content=content or parcel.content)

    def _count_slots(self) -> int:
        if self.local is None:
            return sum(self.client.nthreads().values())
        self.local.replace_the_dead()
        return len(self.local.processes)

    def _release_running(self) -> None:
        for future in self.running:
            future.release()


def _connect(address: Any, stack: ExitStack, **options: Any) -> Any:
    """To an address, or to a cluster object."""
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, **options)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. Check the address, and that it runs."
        ) from error
    # We report a lost scheduler in a sentence; the client would add its own tracebacks.
    log = logging.getLogger("distributed.client")
    stack.callback(log.setLevel, log.level)
    log.setLevel(logging.CRITICAL)
    stack.callback(client.close, timeout=2)
    return client


def _entry_point() -> Callable[..., Answer]:
    """Nested, so that it travels by value: a worker that cannot unpickle its task just closes."""

    def run_on_worker(version: str, streams: str, sender: str, content: bytes) -> Answer:
        from distributed import get_worker

        worker = get_worker()
        mend = f"Install simstudy {version} and the same numpy on every worker."
        try:
            found = import_module("simstudy").__version__
        except ImportError:
            return f"Worker {worker.address} has no simstudy. {mend}"
        if found != version:
            return f"Worker {worker.address} has another simstudy version, {found}. {mend}"
        from simstudy.engine.pools import run_packed

        return run_packed(content, streams, sender, worker.state.nthreads)

    return run_on_worker


def run_packed(content: bytes, streams: str, sender: str, threads: int) -> Answer:
    if streams != stream_signature():
        return "A worker's numpy draws other numbers than the one here. Install the same release."
    task = pickle.loads(content)
    # Threads of one process would share its interpreter lock, warning filters and BLAS settings.
    task = replace(task, guarded=AVAILABLE) if threads > 1 or sender == _THIS_PROCESS else task
    try:
        parcel = run_task(task)
    except RunError as error:
        return str(error)
    if task.as_file:  # beside the pickle, which spares a copy of megabytes at each end
        return pickle.dumps(replace(parcel, content=None)), parcel.content
    return pickle.dumps(parcel), None
