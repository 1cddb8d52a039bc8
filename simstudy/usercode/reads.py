"""Notice which files users' code reads, through Python's audit hooks."""

import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from hashlib import blake2b, file_digest
from importlib.util import source_from_cache
from pathlib import Path
from stat import S_ISREG
from types import FrameType
from typing import Any

from simstudy.usercode.sources import is_local_path

# Compiled readers open files unseen, so a file of these kinds counts wherever the code names it.
DATA_SUFFIXES = (
    ".parquet",
    ".feather",
    ".arrow",
    ".h5",
    ".hdf5",
    ".nc",
    ".duckdb",
    ".csv",
    ".xlsx",
)
# In place of a digest: a file that was not there, and an input that the code itself has changed.
ABSENT, WRITTEN = "absent", "written"
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/")
_CACHES = (".nbi", ".nbc")  # numba's
_SOURCE_READERS = ("tokenize", "linecache")  # for warnings and tracebacks
# Events that name files for others to open, such as a script for R, and where they name them.
_GIVEN_FILES = {"sqlite3.connect": 0, "subprocess.Popen": 1}
_CLOCK_TICK = 0.005  # by which a file's time may lag

Reads = dict[str, dict[str, str]]  # for each owner or home of an `Origin`, a digest of each file


@dataclass(frozen=True)
class Origin:
    """Some code of the user's: a name for it, its modules, and the data files that it names."""

    owner: str
    homes: frozenset[str]
    named: tuple[str, ...] = ()


@dataclass
class _Touched:
    began: float = field(default_factory=time.time)
    read: Counter[str] = field(default_factory=Counter)
    written: Counter[str] = field(default_factory=Counter)
    sought: set[str] = field(default_factory=set)  # and not found


_listening: list[_Touched] = []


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
        _install_hook()
        _listening.append(touched := _Touched(read=Counter(dict.fromkeys(origin.named, calls))))
        try:
            yield
        finally:
            _listening.pop()
            self._enter(origin, touched, calls)

    def _enter(self, origin: Origin, touched: _Touched, calls: int) -> None:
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

    def _state(self, path: str, touched: _Touched) -> str | None:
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
    try:
        status = Path(path).stat()
        # A file that has just changed could change again within the same tick of its clock.
        fresh = time.time() - status.st_ctime < 2 * _CLOCK_TICK and time.time()
        stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, fresh
        return _digest(path, stamp) if S_ISREG(status.st_mode) else None
    except (OSError, ValueError):
        return None


@lru_cache(maxsize=2**16)
def _digest(path: str, stamp: Any) -> str:
    with Path(path).open("rb") as file:
        return file_digest(file, lambda: blake2b(digest_size=10)).hexdigest()


def _changed_since(path: str, moment: float) -> bool:
    with suppress(OSError, ValueError):
        return moment - _CLOCK_TICK <= Path(path).stat().st_mtime <= time.time()
    return False


@cache
def _install_hook() -> None:
    """Python has no way to remove a hook, so there is one, and it is idle between tests."""
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _listening:
        writing = arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        path = _note(arguments[0], _listening[-1].written if writing else _listening[-1].read)
        if path and not os.path.lexists(path):
            _listening[-1].sought.add(path)
    elif event in _GIVEN_FILES and _listening:
        given = arguments[_GIVEN_FILES[event]]
        for file in given if isinstance(given, list | tuple) else [given]:
            _note(file, _listening[-1].read)


def _note(file: Any, noted: Counter[str]) -> str | None:
    """Count the file in `noted` and give its path, if it can be the user's data."""
    with suppress(OSError, TypeError, ValueError):  # it would be raised in the user's code
        path = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
        path = source_from_cache(path) if path.endswith(".pyc") else path
        if path in noted or (_is_data(path) and not _is_plumbing(sys._getframe())):
            noted[path] += 1
            return path
    return None


def _is_data(path: str) -> bool:
    return not path.startswith(_SYSTEM) and not path.endswith(_CACHES) and is_local_path(path)


def _is_plumbing(frame: FrameType | None) -> bool:
    """Whether a library is reading its settings as it is imported, or Python a line to show."""
    while frame is not None:
        module = frame.f_globals.get("__name__")
        if module in _SOURCE_READERS:
            return True
        if frame.f_code.co_name == "<module>":
            return module != "__main__" and not is_local_path(frame.f_code.co_filename)
        frame = frame.f_back
    return False
