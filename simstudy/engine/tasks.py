"""A task: about a second's worth of jobs, and the parcel of rows that comes back."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simstudy.engine.jobs import Effort, Job
from simstudy.study.cells import Cell
from simstudy.usercode.reads import Origin, Reads, Recorder
from simstudy.usercode.shipping import Packed, Unpacked


@dataclass(frozen=True)
class Chunk:
    """Where one cell's run of replicates belongs."""

    key: str
    start: int
    stop: int
    outputs: int
    effort: Effort


@dataclass(frozen=True)
class Order:
    """A job as a task holds it.

    `records` and `origins` have the methods and then the scenario. `keys` names the cells in the
    store, and `alphas` gives their levels.
    """

    records: Sequence[Packed | Unpacked]
    origins: Sequence[Origin]
    keys: Sequence[str]
    alphas: Sequence[float]
    n: int
    seed: int
    start: int
    stop: int

    @contextmanager
    def opened(self, recorder: Recorder) -> Iterator[Job]:
        """The job, while the modules that came with it can be imported."""
        with ExitStack() as stack:
            records = []
            for record, origin in zip(self.records, self.origins, strict=True):
                with recorder.importing(origin):
                    records.append(stack.enter_context(record.opened()))
            pairs = zip(records, self.alphas, strict=False)
            cells = (Cell(records[-1], self.n, m, self.seed, alpha) for m, alpha in pairs)
            yield Job(tuple(cells), self.start, self.stop, self.origins)


@dataclass(frozen=True)
class Task:
    """`guarded` asks for the sandbox, which first loads `imports`.

    `needs` is what another process must share with the one that made the task. With `spool`, the
    file is left there, since it need not travel.
    """

    run: str
    orders: Sequence[Order]
    as_file: bool
    guarded: bool
    timeout: float | None
    needs: str | None
    imports: frozenset[str]
    spool: Path | None = None


@dataclass(frozen=True)
class Parcel:
    """`content` is each chunk's rows, or a file that holds them. `seconds` is by job."""

    chunks: list[Chunk]
    content: Any
    seconds: list[float]
    reads: list[Reads] = field(default_factory=list)
    working_folder: Path = field(default_factory=Path.cwd)
