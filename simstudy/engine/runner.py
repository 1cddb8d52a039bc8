"""The one loop that fills cells with rows, for studies, plans and checks alike."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field

from simstudy.core.result import Rows, join_rows
from simstudy.core.settings import Whole, checked
from simstudy.engine import sandbox
from simstudy.engine.identity import Identities
from simstudy.engine.jobs import Job
from simstudy.engine.pools import DaskPool, HerePool
from simstudy.engine.progress import Progress
from simstudy.engine.schedule import Costs, Schedule
from simstudy.engine.shipping import PackedJob
from simstudy.engine.store import FolderStore, Store
from simstudy.engine.tasks import Task
from simstudy.study.cells import Cell
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_WORKERS

# In seconds.
_SHORTEST_TASK, _LONGEST_TASK = 0.15, 1.0
_WORTH_A_CLUSTER = 6.0


class Engine:
    """Use as a context manager. Rows are kept in `folder`, or in memory without one.

    `client` is a Dask client or a scheduler's address. Otherwise `workers` local processes are
    started; 0 runs everything in this process; and None starts one for each core as soon as the
    work proves long enough to repay that. The rows are the same in every case.
    """

    def __init__(
        self,
        folder: Path | str | None = None,
        workers: int | None = None,
        client: Any = None,
        timeout: float | None = None,
        progress: bool = True,
    ) -> None:
        allowed: Any = Annotated[Whole, Field(ge=0, le=MAX_WORKERS)] | None
        self.workers = checked("workers", workers, allowed)
        if client is not None and workers is not None:
            raise InputError("A running cluster has its own workers. Give one or the other.")
        if timeout is not None and not sandbox.AVAILABLE:
            raise InputError("`timeout` needs Linux or macOS. Remove it.")
        self.client, self.timeout = client, timeout
        self.identities, self.costs, self.progress = Identities(), Costs(), Progress(progress)
        self.store = Store() if folder is None else FolderStore(Path(folder), writing=True)
        self.store.timeout = timeout
        self._pool: HerePool | DaskPool = HerePool()
        self._stack = ExitStack()
        for close in (self.store.close, self.progress.close, sandbox.close_sandbox):
            self._stack.callback(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        if self.workers == 0:
            self.identities.excuse_own_changes()

    def fill(self, wanted: Mapping[Cell, int]) -> None:
        """Make sure that each cell has its first so many replicates. Only missing ones run."""
        missing = self.missing_jobs(wanted)
        schedule = Schedule(missing, self.costs)
        total = sum((job.stop - job.start) * len(job.cells) for job in missing)
        done, waiting_noted = 0, False
        while done < total:
            self._choose_pool(schedule)
            self._submit(schedule)
            if not self._pool.slots and not waiting_noted:
                self.progress.note("The cluster has no workers. Waiting for one to join.")
                waiting_noted = True
            done += self._collect(schedule)
            self.progress.update(done, total, schedule.seconds_left() / max(1, self._pool.slots))
        self.progress.close()

    def rows(self, cell: Cell, start: int, stop: int) -> Rows:
        """Replicates that `fill` has made sure of."""
        pieces = self.store.pieces(self.identities.key(cell), start, stop)
        return join_rows([rows for _, rows in pieces])

    def missing_jobs(self, wanted: Mapping[Cell, int]) -> list[Job]:
        """Cells that lack the same replicates of the same data sets share a job."""
        counts: dict[str, tuple[int, Cell]] = {}
        for cell, count in wanted.items():
            key = self.identities.key(cell)
            if key not in counts or count > counts[key][0]:
                counts[key] = count, cell
        shared: dict[Any, list[Cell]] = defaultdict(list)
        for key, (count, cell) in counts.items():
            for run in self.store.missing(key, count):
                shared[id(cell.scenario), cell.n, cell.seed, run].append(cell)
        return [Job(tuple(cells), *run) for (*_, run), cells in shared.items()]

    @property
    def slots(self) -> int:
        """How many tasks would run at once on a long job."""
        if self.client is not None:
            self._start_cluster()
            return max(1, self._pool.slots)
        return _cores() if self.workers is None else max(1, self.workers)

    def _choose_pool(self, schedule: Schedule) -> None:
        if self._pool.remote or self.workers == 0:
            return
        ahead = schedule.seconds_left(settled_only=True)
        long_enough = max(ahead, self.costs.seconds) > _WORTH_A_CLUSTER
        if self.workers or self.client is not None or (long_enough and _cores() > 1):
            self._start_cluster()

    def _start_cluster(self) -> None:
        if self._pool.remote:
            return
        sandbox.close_sandbox()
        if self.client is None:
            self._pool = DaskPool.local_cluster(self.workers or _cores(), self._stack)
        else:
            self._pool = DaskPool.at(self.client, self._stack)

    def _submit(self, schedule: Schedule) -> None:
        while len(self._pool.running) < self._pool.capacity:
            # Tasks shrink near the end, so that workers finish together.
            share = schedule.seconds_left() / (2 * self._pool.capacity)
            jobs = schedule.next_jobs(min(max(share, _SHORTEST_TASK), _LONGEST_TASK))
            if not jobs:
                return
            self._pool.submit(jobs, self._task(jobs))

    def _collect(self, schedule: Schedule) -> int:
        replicates = 0
        for jobs, parcel in self._pool.collect():
            self.store.add(parcel)
            for job, seconds in zip(jobs, parcel.seconds, strict=True):
                schedule.done(job, seconds)
                replicates += (job.stop - job.start) * len(job.cells)
        return replicates

    def _task(self, jobs: list[Job]) -> Task:
        risky = any(self.identities.has_user_code(cell) for job in jobs for cell in job.cells)
        guarded = sandbox.AVAILABLE and (self.timeout is not None or (risky and self.workers != 0))
        return Task(
            jobs=[self._packed(job) for job in jobs] if guarded or self._pool.remote else jobs,
            keys=[[self.identities.key(cell) for cell in job.cells] for job in jobs],
            as_file=isinstance(self.store, FolderStore),
            guarded=guarded,
            timeout=self.timeout,
        )

    def _packed(self, job: Job) -> PackedJob:
        packed, first = self.identities.packed, job.cells[0]
        methods = tuple((packed(cell.method), cell.alpha) for cell in job.cells)
        return PackedJob(packed(first.scenario), methods, first.n, first.seed, job.start, job.stop)


def _cores() -> int:
    """Those that this process may use, within its affinity and its container's quota."""
    from dask.system import CPU_COUNT

    return CPU_COUNT
