"""Which of the files that users' code touches are its inputs, and what they hold."""

import glob
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b, file_digest
from pathlib import Path
from stat import S_ISREG
from typing import Any

from simstudy.support.files import short_hash
from simstudy.usercode.listening import Touched, listening

# Some compiled readers open these unheard, so such a file counts wherever the code names it.
DATA_SUFFIXES = (".parquet", ".feather", ".arrow", ".h5", ".hdf5", ".nc", ".duckdb")
# In place of a digest: a file that was not there, and an input that the code itself has changed.
ABSENT, WRITTEN = "absent", "written"
_CLOCK_TICK = 0.005  # by which a file's time may lag

Reads = dict[str, dict[str, str]]  # for each owner or home of an `Origin`, a digest of each file


@dataclass(frozen=True)
class Origin:
    """Some code of the user's: a name for it, its modules, and the data files that it names."""

    owner: str
    homes: frozenset[str]
    named: tuple[str, ...] = ()


class Recorder:
    """What has been read in one process during one run.

    A file that is not opened in every call may have been kept, where the other functions of the
    same modules can get at it. It then counts for all of them.
    """

    def __init__(self) -> None:
        self._news: Reads = defaultdict(dict)
        self._unshared: Reads = defaultdict(dict)
        self._inputs: set[str] = set()
        self._scratch: set[str] = set()

    def news(self) -> Reads:
        """What has been read since the last call."""
        news, self._news = self._news, defaultdict(dict)
        return news

    def importing(self, origin: Origin) -> AbstractContextManager[None]:
        """What is read as a module is imported is kept."""
        return self.watching(Origin("", origin.homes), calls=sys.maxsize)

    @contextmanager
    def watching(self, origin: Origin, calls: int) -> Iterator[None]:
        """Around so many `calls` of the code."""
        if not origin.homes:
            yield
            return
        with listening() as touched:
            touched.read.update(dict.fromkeys(origin.named, calls))
            yield
        self._enter(origin, touched, calls)

    def _enter(self, origin: Origin, touched: Touched, calls: int) -> None:
        unshared = self._unshared[origin.owner]
        for path in touched.read | touched.written:
            if state := self._state(path, touched):
                self._inputs.add(path)
                unshared[path] = state
                if origin.owner:
                    self._news[origin.owner][path] = state
        for path in [path for path in unshared if touched.read[path] < calls]:
            state = unshared.pop(path)
            for home in origin.homes:
                self._news[home][path] = state

    def _state(self, path: str, touched: Touched) -> str | None:
        """None for a file that is no input: one that the code, or a program it starts, writes."""
        known = path in self._inputs
        if path in touched.written or (not known and _changed_since(path, touched.began)):
            self._scratch.add(path)
        if path in self._scratch:
            return WRITTEN if known else None
        return digest_of(path) or (ABSENT if known or path in touched.sought else None)


@lru_cache(maxsize=4)
def recorder_of(run: str) -> Recorder:
    return Recorder()


def named_files(words: Iterable[str], folders: Iterable[str]) -> list[str]:
    names = [word for word in words if word.lower().endswith(DATA_SUFFIXES)]
    paths = {os.path.abspath(Path(folder, name)) for folder in ("", *folders) for name in names}  # noqa: PTH100
    return sorted(filter(os.path.isfile, paths))


def unchanged(files: Mapping[str, str]) -> bool:
    return all((digest_of(path) or ABSENT) == state for path, state in files.items())


def digests_of(paths: Iterable[str]) -> dict[str, str]:
    """Of those that exist."""
    return {path: digest for path in paths if (digest := digest_of(path))}


def digest_of(path: str) -> str | None:
    """Of a file's contents, or of the names that match a pattern. None if there are none."""
    if _is_pattern(path):
        names = sorted(Path(match).name for match in _matches(path))
        return short_hash(repr(names).encode()) if names else None
    try:
        status = Path(path).stat()
        # A file that has just changed could change again within the same tick of its clock.
        fresh = time.time() - status.st_ctime < 2 * _CLOCK_TICK and time.time()
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, fresh
        empty_log = path.endswith("-wal") and not status.st_size  # SQLite's readers leave one
        return _digest(path, stamp) if S_ISREG(status.st_mode) and not empty_log else None
    except (OSError, ValueError):
        return None


def _is_pattern(path: str) -> bool:
    return any(sign in path for sign in "*?[") and not os.path.lexists(path)


def _matches(path: str) -> list[str]:
    return glob.glob(path, recursive=True) if _is_pattern(path) else [path]  # noqa: PTH207


@lru_cache(maxsize=2**16)
def _digest(path: str, stamp: Any) -> str:
    with Path(path).open("rb") as file:
        return file_digest(file, lambda: blake2b(digest_size=10)).hexdigest()


def _changed_since(path: str, moment: float) -> bool:
    with suppress(OSError, ValueError):
        times = (Path(match).stat().st_mtime for match in _matches(path))
        return any(moment - _CLOCK_TICK <= changed <= time.time() for changed in times)
    return False
