"""Keep rows by cell and replicate: in memory, or in a folder that survives any crash."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from uuid import uuid4

import numpy as np

from simstudy.core.result import MEASURED, NumberNames, Rows, join_rows
from simstudy.engine.jobs import Effort
from simstudy.engine.locks import LOCKS, locked
from simstudy.engine.tasks import Chunk, Parcel
from simstudy.support.errors import InputError, RunError
from simstudy.support.files import PARTIAL_SUFFIX, link, move, write_partial, write_whole

FORMAT = 3
_READABLE = ("1", "2", "3")
_WINDOW_ROWS = 2**17
_UNIQUE = "[0-9a-f]" * 32  # how we name a file

Reader = Callable[[int, int, NumberNames], Rows]  # of a chunk's replicates, counted from its start


class Store:
    """Rows in memory. Rows are only ever added.

    A chunk in which a test was cut off by a shorter limit than `timeout` counts as missing.
    """

    folder: Path | None = None
    spool: Path | None = None  # beside which a worker on this machine may leave its file

    def __init__(self) -> None:
        self._chunks: dict[str, list[tuple[Chunk, Reader]]] = defaultdict(list)
        self.timeout: float | None = None

    def add(self, parcel: Parcel) -> None:
        for chunk, rows in zip(parcel.chunks, parcel.content, strict=True):
            self._chunks[chunk.key].append((chunk, partial(_from_memory, rows)))

    def close(self) -> None:
        pass

    def missing(self, key: str, count: int) -> list[tuple[int, int]]:
        """The runs of the first `count` replicates that the cell lacks."""
        edges = [0, *(e for start, stop, _, _ in self._runs(key, 0, count) for e in (start, stop))]
        runs = zip(edges[::2], [*edges[1::2], count], strict=True)
        return [(start, stop) for start, stop in runs if start < stop]

    def pieces(
        self, key: str, start: int, stop: int, names: NumberNames = None
    ) -> Iterator[tuple[int, Rows]]:
        """The stored rows in this range, in order, each piece with its first replicate's number."""
        for first, last, chunk, read in self._runs(key, start, stop):
            step = max(1, _WINDOW_ROWS // chunk.outputs)
            for at in range(first, last, step):
                yield at, read(at - chunk.start, min(at + step, last) - chunk.start, names)

    def windows(self, key: str, count: int) -> Iterator[Rows]:
        """Their `MEASURED` numbers in runs of a fixed length, so that sums never vary in a bit."""
        held: list[Rows] = []
        for _, rows in self.pieces(key, 0, count, MEASURED):
            held.append(rows)
            size = max(1, _WINDOW_ROWS // rows.shape[1])
            if (excess := sum(map(len, held)) - size) >= 0:
                cut = len(rows) - excess
                yield _by_output([*held[:-1], rows.sets(0, cut)])
                held = [rows.sets(cut, len(rows))] if excess else []
        if held:
            yield _by_output(held)

    def effort(self, key: str, count: int) -> Effort:
        total = Effort()
        for _, _, chunk, _ in self._runs(key, 0, count):
            total.add(chunk.effort)
        return total

    def _chunks_of(self, key: str) -> list[tuple[Chunk, Reader]]:
        return self._chunks.get(key, [])

    def _runs(self, key: str, start: int, stop: int) -> Iterator[tuple[int, int, Chunk, Reader]]:
        """What each chunk adds to the range. A replicate that was saved twice counts once."""
        for chunk, read in sorted(self._chunks_of(key), key=lambda entry: entry[0].start):
            first, last = max(start, chunk.start), min(stop, chunk.stop)
            if first < last and (chunk.effort.cut_at or inf) >= (self.timeout or inf):
                yield first, last, chunk, read
                start = last


class FolderStore(Store):
    """Rows in DIR/store. A file is checked in full before any of its rows count.

    `damaged` lists those that have failed so far. Their rows are missing.
    """

    folder: Path

    def __init__(self, folder: Path, writing: bool) -> None:
        from simstudy.engine.row_files import DAMAGE, read_chunks

        super().__init__()
        self.folder = folder.absolute() / "store"
        self.spool = self.folder / "rows" / "next.parquet"
        self.damaged: list[Path] = []
        self._files: dict[str, set[Path]] = defaultdict(set)
        self._unchecked: dict[Path, list[Chunk]] = {}
        _refuse_unfit(self.folder, writing)
        self._lock = locked(self.folder) if writing else None
        if writing:
            _mark_format(self.folder)
            self._clear_leftovers()
        for path in self.folder.glob("rows/*.parquet"):
            try:
                self._unchecked[path] = read_chunks(path)
            except DAMAGE:
                self._set_aside(path)
            for chunk in self._unchecked.get(path, ()):
                self._files[chunk.key].add(path)

    def add(self, parcel: Parcel) -> None:
        path, file = self.folder / "rows" / f"{uuid4().hex}.parquet", parcel.content
        move(file if isinstance(file, Path) else write_partial(path, file), path)
        self._index(path, parcel.chunks)

    def close(self) -> None:
        if self._lock is not None:
            self._clear_leftovers()
            self._lock.release()
            self._lock = None

    @property
    def left_out(self) -> list[Path]:
        """The damaged files whose rows no run has yet set out to replace."""
        return [path for path in self.damaged if path.exists()]

    def holds(self, key: str) -> bool:
        return bool(self._files.get(key))

    def share(self, keys: Iterable[str], folder: Path) -> None:
        """Give another folder a store with the rows of these cells, which takes no more space."""
        _mark_format(folder / "store")
        for path in set().union(*(self._files.get(key, ()) for key in keys)) - {*self.damaged}:
            link(path, folder / "store" / "rows" / path.name)

    def _chunks_of(self, key: str) -> list[tuple[Chunk, Reader]]:
        from simstudy.engine.row_files import is_sound

        for path in sorted(self._files.get(key, set()) & self._unchecked.keys()):
            chunks = self._unchecked.pop(path)
            if is_sound(path, sum((chunk.stop - chunk.start) * chunk.outputs for chunk in chunks)):
                self._index(path, chunks)
            else:
                self._set_aside(path)
        return super()._chunks_of(key)

    def _index(self, path: Path, chunks: list[Chunk]) -> None:
        offset = 0
        for chunk in chunks:
            self._chunks[chunk.key].append((chunk, partial(_read, path, offset, chunk.outputs)))
            offset += (chunk.stop - chunk.start) * chunk.outputs

    def _set_aside(self, path: Path) -> None:
        if not path.match(f"{_UNIQUE}.parquet"):  # it is none of ours
            return
        self.damaged.append(path)
        if self._lock is not None:
            move(path, path.with_suffix(".damaged"))

    def _clear_leftovers(self) -> None:
        for leftover in self.folder.rglob(f".{_UNIQUE}{PARTIAL_SUFFIX}"):
            leftover.unlink(missing_ok=True)


def stored_in(folder: Path) -> Store:
    """What a folder holds, to read; nothing if no study has run there."""
    return FolderStore(folder, writing=False) if (folder / "store/format").is_file() else Store()


def _by_output(parts: list[Rows]) -> Rows:
    """Joined with each output's numbers side by side, where sums are several times faster."""
    joined = join_rows([replace(part, values={}) for part in parts])
    values = {name: np.empty(joined.shape, order="F") for part in parts for name in part.values}
    for name, array in values.items():
        np.concatenate([part[name] for part in parts], out=array)
    return replace(joined, values=values)


def _from_memory(rows: Rows, start: int, stop: int, names: NumberNames) -> Rows:
    return rows.sets(start, stop)


def _read(path: Path, offset: int, outputs: int, start: int, stop: int, names: NumberNames) -> Rows:
    from simstudy.engine.row_files import DAMAGE, read_rows

    try:
        return read_rows(path, offset + start * outputs, stop - start, outputs, names)
    except DAMAGE as error:
        raise RunError(
            f"{path} is damaged or gone. Run the study again to replace its rows."
        ) from error


def _refuse_unfit(store: Path, writing: bool) -> None:
    marker = store / "format"
    found = marker.read_text(errors="replace").strip() if marker.is_file() else ""
    if found in _READABLE:
        return
    if found.isdecimal():
        raise InputError(
            f"{store.parent} is in format {found}, and this simstudy reads up to format {FORMAT}. "
            "Upgrade simstudy."
        )
    if not writing:
        raise InputError(f"{store.parent} holds no results. Give the folder that `run` wrote.")
    # A run that was killed at its very start may have left its lock.
    if store.is_file() or any(
        p.name not in LOCKS and p.suffix != PARTIAL_SUFFIX for p in store.glob("*")
    ):
        raise InputError(f"{store} is not simstudy's own. Choose another folder with --out.")


def _mark_format(store: Path) -> None:
    write_whole(store / "format", f"{FORMAT}\n".encode())
