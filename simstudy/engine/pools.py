"""Where tasks run: one at a time in this process, or on a Dask cluster."""

import logging
import pickle
import threading
import warnings
from asyncio import CancelledError
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any
from uuid import uuid4

from simstudy.engine import remote
from simstudy.engine.execution import run_task
from simstudy.engine.jobs import Job, keep_freed_memory
from simstudy.engine.local_cluster import LocalWorkers
from simstudy.engine.tasks import Parcel, Task
from simstudy.support.errors import InputError, RunError
from simstudy.support.interrupts import interruptible
from simstudy.support.version import __version__
from simstudy.usercode.reads import digests_of
from simstudy.usercode.releases import PYTHON, release

Finished = list[tuple[list[Job], Parcel]]
_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 0.5
_TRIES = 3
_NO_SIMSTUDY = f"no simstudy, or another version of it. Install simstudy {__version__} there."


class HerePool:
    remote = False
    slots = 1
    capacity = 1
    shares_disk = True
    digests_of = staticmethod(digests_of)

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
        self.client, self.local, self.shares_disk = client, local, local is not None
        self.running: dict[Any, tuple[list[Job], Task, int]] = {}
        self._news = threading.Event()
        self._workers: set[str] = set()
        self._vetted: dict[str | None, set[str]] = {}
        keep_freed_memory()
        self.slots = self._count_slots()
        stack.callback(self._release_running)

    @classmethod
    def local_cluster(cls, workers: int, stack: ExitStack) -> "DaskPool":
        local = LocalWorkers(workers, stack)
        # Only here is it sure that the workers can be reached without the scheduler's help.
        client = _connect(local.address, stack, security=local.security, direct_to_workers=True)
        stack.callback(local.stop)  # first, or closing the client would wait for running tasks
        return cls(client, local, stack)

    @classmethod
    def at(cls, client: Any, run: str, stack: ExitStack) -> "DaskPool":
        client = client if hasattr(client, "submit") else _connect(client, stack)
        stack.callback(_end_run, client, run)
        with _failures_told():
            return cls(client, None, stack)

    @property
    def capacity(self) -> int:
        """A second task waits at each slot, so that no worker idles while we save."""
        return 2 * self.slots

    def submit(self, jobs: list[Job], task: Task) -> None:
        with _failures_told():
            self._submit(jobs, task, 1)

    def collect(self) -> Finished:
        """Whatever finishes soon, perhaps nothing."""
        self._news.wait(_PATIENCE_SECONDS)
        self._news.clear()
        with _failures_told():
            finished = [self._take(future) for future in list(self.running) if future.done()]
            self.slots = self._count_slots()
        return [entry for entry in finished if entry is not None]

    def digests_of(self, paths: Iterable[str]) -> dict[str, str]:
        """Of the workers' own files; one that differs between them has a digest like no other."""
        paths = sorted(paths)
        with _failures_told():
            answers = self._ask(self._workers, remote.digests_of, paths).values()
        seen = {path: {one[path] for one in answers if path in one} for path in paths}
        theirs = {path: "".join(digests) for path, digests in seen.items() if digests}
        return theirs if answers else digests_of(paths)

    def _submit(self, jobs: list[Job], task: Task, attempt: int) -> None:
        self._vet(task.needs)
        call = remote.request(
            remote.run_packed, task.needs, remote.this_process(), pickle.dumps(task)
        )
        future = self.client.submit(*call, key=f"simstudy-{uuid4().hex}")
        self.running[future] = jobs, task, attempt
        future.add_done_callback(lambda _: self._news.set())

    def _vet(self, needs: str | None) -> None:
        """Before any code is sent. One that joins and takes a waiting task checks for itself."""
        vetted = self._vetted.setdefault(needs, set())
        for worker, fault in self._ask(self._workers - vetted, remote.difference, needs).items():
            if fault:
                raise RunError(f"Worker {worker} has {fault}")
            vetted.add(worker)

    def _ask(self, workers: set[str], function: Any, *arguments: Any) -> dict[str, Any]:
        """The answer of each of them that still lives."""
        if not workers:
            return {}
        call = remote.request(function, *arguments)
        answers = self.client.run(*call, workers=list(workers), on_error="return")
        for worker, answer in answers.items():
            if isinstance(answer, ImportError | AttributeError):
                raise RunError(f"Worker {worker} has {_NO_SIMSTUDY}")
        return {worker: a for worker, a in answers.items() if not isinstance(a, BaseException)}

    def _take(self, future: Any) -> tuple[list[Job], Parcel] | None:
        from distributed import KilledWorker

        jobs, task, attempt = self.running.pop(future)
        try:
            answer = future.result(_CONNECT_SECONDS if self.local else None)
        except TimeoutError:  # its worker died with the result; another must be started first
            self.running[future] = jobs, task, attempt
            return None
        except (KilledWorker, ImportError):
            # Users' code cannot kill a worker, so this task was most likely only a bystander.
            # If a new worker lacks simstudy, the next submission names it.
            if attempt == _TRIES:
                raise
            self._count_slots()
            self._submit(jobs, task, attempt + 1)
            return None
        if isinstance(answer, str):
            raise RunError(answer)
        label, content = answer
        parcel = pickle.loads(label)
        return jobs, replace(parcel, content=content or parcel.content)

    def _count_slots(self) -> int:
        if self.local is not None:
            self.local.replace_the_dead()
            return len(self.local.processes)
        threads = self.client.nthreads()
        if threads.keys() - self._workers:
            _refuse_other_pythons(self.client)
        self._workers = set(threads)
        return sum(threads.values())

    def _release_running(self) -> None:
        for future in self.running:
            future.release()


def _refuse_other_pythons(client: Any) -> None:
    """Dask knows this of its workers even where simstudy is not installed."""
    for worker, versions in client.get_versions()["workers"].items():
        theirs = ".".join(versions["host"]["python"].split(".")[:2])
        if theirs != release(PYTHON):
            raise RunError(
                f"Worker {worker} has Python {theirs}, where the study has Python "
                f"{release(PYTHON)}. Start every worker with the same."
            )


def _end_run(client: Any, run: str) -> None:
    """The workers live on, and must not keep this run's processes."""
    with suppress(Exception, CancelledError):
        if client.status == "running":
            client.run(*remote.request(remote.end_run, run), on_error="ignore")


@contextmanager
def _failures_told() -> Iterator[None]:
    try:
        yield
    except RunError:
        raise
    except (Exception, CancelledError) as error:
        raise RunError(
            f"The cluster failed ({type(error).__name__}: {error}). Finished work is saved; "
            "run the same command again to go on."
        ) from error


def _connect(address: Any, stack: ExitStack, **options: Any) -> Any:
    """To an address, or to a cluster object."""
    from distributed import Client, Security

    secure = str(address).startswith("tls:")
    if secure and not options and not Security().get_tls_config_for_role("client")["cert"]:
        raise InputError(f"{address} needs your certificates, in Dask's configuration. Set them.")
    try:
        with warnings.catch_warnings(action="ignore"):  # we name the releases that matter
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, **options)
    except (OSError, TypeError, ValueError, RuntimeError) as error:
        tls = " and your certificates" * secure
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. Check the address{tls}, and that it runs."
        ) from error
    # We report a lost scheduler in a sentence; the client would add its own tracebacks.
    log = logging.getLogger("distributed.client")
    stack.callback(log.setLevel, log.level)
    log.setLevel(logging.CRITICAL)
    stack.callback(client.close, timeout=2)
    return client
