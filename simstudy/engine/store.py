"""Keep rows by cell and replicate: in memory, or in a folder that survives any crash."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from math import inf
from pathlib import Path
from uuid import uuid4

from filelock import BaseFileLock, FileLock, Timeout

from simstudy.core.result import Rows, join_rows
from simstudy.engine.jobs import Effort
from simstudy.engine.tasks import Chunk, Parcel
from simstudy.support.errors import InputError, RunError
from simstudy.support.files import PARTIAL_SUFFIX, write_whole

FORMAT = 1
_WINDOW_ROWS = 2**17

Reader = Callable[[int, int], Rows]  # of a chunk's replicates, counted from its own start


class Store:
    """Rows in memory. Rows are only ever added.

    A chunk in which a test was cut off by a shorter limit than `timeout` counts as missing.
    """

    def __init__(self) -> None:
        self._chunks: dict[str, list[tuple[Chunk, Reader]]] = defaultdict(list)
        self.timeout: float | None = None

    def add(self, parcel: Parcel) -> None:
        for chunk, rows in zip(parcel.chunks, parcel.content, strict=True):
            self._chunks[chunk.key].append((chunk, rows.sets))

    def close(self) -> None:
        pass

    def missing(self, key: str, count: int) -> list[tuple[int, int]]:
        """The runs of the first `count` replicates that the cell lacks."""
        edges = [0, *(e for start, stop, _, _ in self._runs(key, 0, count) for e in (start, stop))]
        runs = zip(edges[::2], [*edges[1::2], count], strict=True)
        return [(start, stop) for start, stop in runs if start < stop]

    def pieces(self, key: str, start: int, stop: int) -> Iterator[tuple[int, Rows]]:
        """The stored rows in this range, in order, each piece with its first replicate's number."""
        for first, last, chunk, read in self._runs(key, start, stop):
            step = max(1, _WINDOW_ROWS // chunk.outputs)
            for at in range(first, last, step):
                yield at, read(at - chunk.start, min(at + step, last) - chunk.start)

    def windows(self, key: str, count: int) -> Iterator[Rows]:
        """The same rows in runs of a fixed length, so that sums over them never vary in a bit."""
        held: list[Rows] = []
        for _, rows in self.pieces(key, 0, count):
            held.append(rows)
            size = max(1, _WINDOW_ROWS // rows.shape[1])
            if (excess := sum(map(len, held)) - size) >= 0:
                cut = len(rows) - excess
                yield join_rows([*held[:-1], rows.sets(0, cut)])
                held = [rows.sets(cut, len(rows))] if excess else []
        if held:
            yield join_rows(held)

    def effort(self, key: str, count: int) -> Effort:
        total = Effort()
        for _, _, chunk, _ in self._runs(key, 0, count):
            total.add(chunk.effort)
        return total

    def _runs(self, key: str, start: int, stop: int) -> Iterator[tuple[int, int, Chunk, Reader]]:
        """What each chunk adds to the range. A replicate that was saved twice counts once."""
        for chunk, read in sorted(self._chunks.get(key, ()), key=lambda entry: entry[0].start):
            first, last = max(start, chunk.start), min(stop, chunk.stop)
            if first < last and (chunk.effort.cut_at or inf) >= (self.timeout or inf):
                yield first, last, chunk, read
                start = last


class FolderStore(Store):
    """Rows in DIR/store. `damaged` lists files that could not be read; their rows are missing."""

    def __init__(self, folder: Path, writing: bool) -> None:
        from simstudy.engine.row_files import read_chunks

        super().__init__()
        self.folder = folder.absolute() / "store"
        self._lock = _locked(self.folder) if writing else None
        self.damaged: list[Path] = []
        try:
            _check_format(self.folder, writing)
        except BaseException:
            self.close()
            raise
        for path in sorted(self.folder.glob("rows/*.parquet")):
            try:
                self._index(path, read_chunks(path))
            except (OSError, ValueError):
                self.damaged.append(path)

    def add(self, parcel: Parcel) -> None:
        path = self.folder / "rows" / f"{uuid4().hex}.parquet"
        write_whole(path, parcel.content)
        self._index(path, parcel.chunks)

    def close(self) -> None:
        if self._lock is not None:
            self._lock.release()

    def _index(self, path: Path, chunks: list[Chunk]) -> None:
        offset = 0
        for chunk in chunks:
            self._chunks[chunk.key].append((chunk, partial(_read, path, offset, chunk.outputs)))
            offset += (chunk.stop - chunk.start) * chunk.outputs


def stored_in(folder: Path, timeout: float | None) -> Store:
    """What a folder holds, to read; nothing if no study has run there."""
    store = FolderStore(folder, writing=False) if (folder / "store/format").is_file() else Store()
    store.timeout = timeout
    return store


def _read(path: Path, offset: int, outputs: int, start: int, stop: int) -> Rows:
    from simstudy.engine.row_files import read_rows

    try:
        return read_rows(path, offset + start * outputs, stop - start, outputs)
    except (OSError, ValueError) as error:
        raise RunError(f"Cannot read {path}. Move it away and run the study again.") from error


def _locked(folder: Path) -> BaseFileLock:
    """The system releases the lock when its holder dies, however it dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "lock", timeout=0)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another run is using {folder.parent}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write into {folder.parent}: {error.strerror}. Choose another folder."
        ) from None
    for leftover in folder.rglob(f".*{PARTIAL_SUFFIX}"):
        leftover.unlink()
    return lock


def _check_format(folder: Path, writing: bool) -> None:
    marker = folder / "format"
    if marker.is_file():
        if (found := marker.read_text().strip()) != str(FORMAT):
            raise InputError(
                f"{folder.parent} is in format {found}, and this simstudy reads format {FORMAT}. "
                "Upgrade simstudy."
            )
    elif writing:
        write_whole(marker, f"{FORMAT}\n".encode())
    else:
        raise InputError(f"{folder.parent} holds no results. Give the folder that `run` wrote.")
