"""Fills cells with rows, for studies, plans and checks alike."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Self
from uuid import uuid4

from pydantic import Field

from simstudy.core.result import Rows, join_rows
from simstudy.core.settings import Whole, checked
from simstudy.engine.identity import Identities
from simstudy.engine.inputs import Inputs
from simstudy.engine.jobs import Job
from simstudy.engine.needs import needs_of
from simstudy.engine.pools import DaskPool, HerePool
from simstudy.engine.progress import Progress
from simstudy.engine.schedule import Costs, Schedule
from simstudy.engine.store import FolderStore, Store
from simstudy.engine.tasks import Order, Task
from simstudy.study.cells import Cell
from simstudy.support.cores import usable_cores
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_WORKERS
from simstudy.usercode import sandbox
from simstudy.usercode.trials import end_trials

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
        self.starts_workers = workers != 0
        self.costs, self.progress, self._run = Costs(), Progress(progress), uuid4().hex
        self._pool: HerePool | DaskPool = HerePool()
        self.use(Store() if folder is None else FolderStore(Path(folder), writing=True))
        self._stack = ExitStack()
        for close in (self.store.close, self.progress.close, self._close_sandbox):
            self._stack.callback(close)

    def use(self, store: Store) -> None:
        store.timeout = self.timeout
        self.store, self.identities = store, Identities(Inputs(store.folder, self._digests_of))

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
        return usable_cores() if self.workers is None else max(1, self.workers)

    def _choose_pool(self, schedule: Schedule) -> None:
        if self._pool.remote or (self.client is None and not self.starts_workers):
            return
        ahead = schedule.seconds_left(settled_only=True)
        long_enough = max(ahead, self.costs.seconds) > _WORTH_A_CLUSTER
        if self.workers or self.client is not None or (long_enough and usable_cores() > 1):
            self._start_cluster()

    def _start_cluster(self) -> None:
        if self._pool.remote:
            return
        self._close_sandbox()
        if self.client is None:
            self._pool = DaskPool.local_cluster(self.workers or usable_cores(), self._stack)
        else:
            self._pool = DaskPool.at(self.client, self._run, self._stack)

    def _close_sandbox(self) -> None:
        end_trials()
        sandbox.end_run(self._run)

    def _digests_of(self, paths: Iterable[str]) -> dict[str, str]:
        """A running cluster's workers read their own copies."""
        if self.client is not None:
            self._start_cluster()
        return self._pool.digests_of(paths)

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
            for reads in parcel.reads:
                self.identities.inputs.enter(reads, parcel.working_folder)
            self.identities.inputs.save()
            self.store.add(parcel)
            for job, seconds in zip(jobs, parcel.seconds, strict=True):
                schedule.done(job, seconds)
                replicates += (job.stop - job.start) * len(job.cells)
        return replicates

    def _task(self, jobs: list[Job]) -> Task:
        risky = any(self.identities.has_user_code(cell) for job in jobs for cell in job.cells)
        guarded = sandbox.AVAILABLE and (self.timeout is not None or (risky and self.workers != 0))
        travels = guarded or self._pool.remote
        used = [self.identities.of(record) for job in jobs for record in _records(job)]
        parts = frozenset((one.built_in, tuple(one.releases.items())) for one in used)
        return Task(
            run=self._run,
            orders=[self._order(job, travels) for job in jobs],
            as_file=self.store.folder is not None,
            guarded=guarded,
            timeout=self.timeout,
            needs=needs_of(parts) if travels else None,
            imports=frozenset().union(*(code.imports for code, _ in parts)),
            spool=self.store.spool if self._pool.shares_disk else None,
        )

    def _order(self, job: Job, travels: bool) -> Order:
        known = [self.identities.of(record) for record in _records(job)]
        return Order(
            [k.packed if travels else self.identities.for_this_process(k.record) for k in known],
            origins=[one.origin for one in known],
            keys=[self.identities.key(cell) for cell in job.cells],
            alphas=[cell.alpha for cell in job.cells],
            n=job.cells[0].n,
            seed=job.cells[0].seed,
            start=job.start,
            stop=job.stop,
        )


def _records(job: Job) -> list[Any]:
    return [*(cell.method for cell in job.cells), job.cells[0].scenario]
