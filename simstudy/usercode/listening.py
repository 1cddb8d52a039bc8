"""Hear which files some code touches, chiefly through Python's audit hooks.

A listing of a folder is noted as a pattern, such as "/data/*.csv".
"""

import atexit
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from tempfile import TemporaryFile
from threading import get_ident
from types import FrameType
from typing import IO, Any

from simstudy.usercode.sources import is_local_path

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/", "/usr/lib/")
_CACHES = (".nbi", ".nbc")  # numba's
_PLUMBING = ("tokenize", "linecache", "joblib.memory")  # lines for warnings; a disk cache
# These open files in compiled code, unheard, but first pass each name to `os.path.expanduser`.
_COMPILED_READERS = ("pyarrow", "pandas", "polars", "xarray")
_expanduser = os.path.expanduser


@dataclass
class Touched:
    """How often each path was read or written. Those `sought` count even where they are absent."""

    began: float = field(default_factory=time.time)
    process: int = field(default_factory=os.getpid)
    read: Counter[str] = field(default_factory=Counter)
    written: Counter[str] = field(default_factory=Counter)
    sought: Counter[str] = field(default_factory=Counter)


_listeners: list[Touched] = []
_hearing: set[int] = set()  # the threads in our hook, which touches files itself


@contextmanager
def listening() -> Iterator[Touched]:
    log = _start(os.getpid())
    _listeners.append(touched := Touched())
    os.path.expanduser = _heard_expanduser  # type: ignore[assignment]
    try:
        yield touched
    finally:
        os.path.expanduser = _expanduser
        _listeners.pop()
        if os.fstat(log.fileno()).st_size:
            log.seek(0)
            for entry in log.read().split(b"\0")[:-1]:
                how, path = os.fsdecode(entry).split(" ", 1)
                getattr(touched, how)[path] += 1
            log.truncate(log.seek(0))


@cache
def _start(process: int) -> IO[bytes]:
    """The log in which forked children say what they touch. Python cannot remove a hook."""
    if not _start.cache_info().currsize:
        sys.addaudithook(_hear)
    log = TemporaryFile(buffering=0)  # noqa: SIM115
    atexit.register(log.close)
    return log


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and _listeners and (thread := get_ident()) not in _hearing:
        _hearing.add(thread)
        try:
            with suppress(OSError, TypeError, ValueError):  # it would be raised in the user's code
                _EVENTS[event](*arguments)
        finally:
            _hearing.discard(thread)


def _opened(file: Any, mode: Any, flags: int) -> None:
    if flags & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC):
        _note(file, "written")
    elif (path := _note(file)) and not os.path.lexists(path):
        _note(path, "sought")


def _connected(database: Any) -> None:
    path = os.fsdecode(database).removeprefix("file:").partition("?")[0]
    if Path(path).is_file():
        for file, how in ((path, "read"), (f"{path}-wal", "read"), (f"{path}-wal", "sought")):
            _note(file, how)


def _started(program: Any, arguments: Any, folder: Any = None, environment: Any = None) -> None:
    """Any word of a command may name a file, such as a script for R and its data."""
    given = [*map(os.fsdecode, arguments if isinstance(arguments, list | tuple) else [arguments])]
    for word in {*given, *re.split(r"""[\s'"<>|;=(),]+""", " ".join(given))}:
        if os.path.isfile(path := Path(folder or "", word)):  # noqa: PTH113
            _note(path)


def _listed(folder: Any) -> None:
    callers = sys._getframe(2), sys._getframe(3)
    direct = callers[callers[0].f_code.co_name == "iterdir"].f_code.co_filename
    if direct.endswith(".py") and is_local_path(direct):  # imports list folders too
        _note(Path(folder or "", "*"))


def _given_to_a_reader(table: Any) -> None:
    """A table may be a folder of files."""
    _opened(table, None, os.O_RDONLY)
    for part in [Path(table, "**", "*"), *Path(table).rglob("*")] if Path(table).is_dir() else []:
        _note(part)


_EVENTS: dict[str, Any] = {
    "simstudy.table": _given_to_a_reader,
    "open": _opened,
    "sqlite3.connect": _connected,
    "subprocess.Popen": _started,
    "os.system": lambda command: _started(None, command),
    "os.listdir": _listed,
    "glob.glob": lambda pattern, recursive: _note(pattern),
    "pathlib.Path.glob": lambda folder, pattern: _note(Path(folder, pattern)),
    "pathlib.Path.rglob": lambda folder, pattern: _note(Path(folder, "**", pattern)),
}


def _heard_expanduser(name: Any) -> Any:
    path, caller = _expanduser(name), sys._getframe(1).f_globals.get("__name__", "")
    if caller.partition(".")[0] in _COMPILED_READERS and name != "~":
        _hear("simstudy.table", (path,))
    return path


def _note(file: Any, how: str = "read") -> str | None:
    """Count the file and give its path, if it can be the user's data."""
    touched, path = _listeners[-1], os.path.abspath(os.fsdecode(file))  # noqa: PTH100
    path = source_from_cache(path) if path.endswith(".pyc") else path
    noted = getattr(touched, how)
    if path not in noted and (not _is_data(path) or _is_plumbing(sys._getframe())):
        return None
    if path not in noted and touched.process != os.getpid():
        _start(touched.process).write(os.fsencode(f"{how} {path}\0"))
    noted[path] += 1
    return path


def _is_data(path: str) -> bool:
    return not path.startswith(_SYSTEM) and not path.endswith(_CACHES) and is_local_path(path)


def _is_plumbing(frame: FrameType | None) -> bool:
    """Whether a library opens it for its own ends, as when it reads its settings on import."""
    while frame is not None:
        file = frame.f_code.co_filename
        if not file.startswith("<frozen") and is_local_path(file):
            return False
        if frame.f_globals.get("__name__") in _PLUMBING or frame.f_code.co_name == "<module>":
            return frame.f_globals.get("__name__") != "__main__"
        frame = frame.f_back
    return False
