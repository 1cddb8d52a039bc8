"""The process that runs users' code, as its supervisor sees it and from within.

The runner notes in shared memory which piece of work it is about to start, so its supervisor
knows what to blame when it dies or overruns.
"""

import mmap
import os
import signal
import struct
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from typing import Any, NoReturn

import psutil

from simstudy.support.errors import RunError
from simstudy.support.processes import cause_of_death, kill_descendants
from simstudy.usercode.sources import is_local_path

Place = tuple[int, int, int]
Work = Callable[["Marker"], Iterator[Any]]

IDLE: Place = (-2, 0, 0)
TIMED_OUT = "timed out"
_POLL_SECONDS = 0.05
_LOADERS = ("importlib._bootstrap>", "numba/core/dispatcher.py")
# Importing and compiling happen once, so these many seconds do not count against a timeout. The
# top level of the user's own file gets fewer, since it may be what hangs.
_EXCUSED_SECONDS = {"library": 300.0, "own": 15.0}


class Marker:
    """The runner's present piece of work and when it began, in memory that both sides see."""

    _FORMAT = struct.Struct("d?qqq")

    def __init__(self) -> None:
        self.memory = mmap.mmap(-1, self._FORMAT.size)
        self.set(IDLE)

    def set(self, place: Place, timed: bool = False) -> None:
        self._FORMAT.pack_into(self.memory, 0, time.monotonic(), timed, *place)

    def restart_clock(self) -> None:
        struct.pack_into("d", self.memory, 0, time.monotonic())

    @property
    def place(self) -> Place:
        return self._FORMAT.unpack(self.memory[:])[2:]

    def overran(self, timeout: float | None) -> bool:
        began, timed = self._FORMAT.unpack(self.memory[:])[:2]
        return timed and timeout is not None and time.monotonic() - began > timeout


class Runner:
    """Forked when first needed, and again after each death. `requests` ends with the caller."""

    living: set[int] = set()  # noqa: RUF012

    def __init__(self, requests: Any) -> None:
        self.requests, self.marker = requests, Marker()
        self.pid, self.pipe = 0, Pipe()[0]

    def attempt(self, order: Work, timeout: float | None, results: list[Any]) -> str | None:
        """Add what `order` yields to `results`; return the cause if it dies before its end."""
        self.marker.set(IDLE)
        if not self.pid:
            self._fork()
        with suppress(EOFError, OSError):
            self.pipe.send(order)
            while True:
                ready = wait([self.pipe, self.requests], _POLL_SECONDS)
                if self.requests in ready:
                    sys.exit()
                if ready and (result := self.pipe.recv()) is None:
                    return None
                if ready and isinstance(result, RunError):
                    raise result
                if ready:
                    results.append(result)
                elif self.marker.overran(timeout):
                    self.stop()
                    return f"{TIMED_OUT} after {timeout:g} s"
                elif self._has_ended():  # a process that it started may hold the pipe open
                    break
        return cause_of_death(self.stop())

    def stop(self) -> int:
        """End it with all that it started. Its exit code is its own if it died first."""
        if not (pid := self.pid):
            return 0
        self.pid = 0
        self.living.discard(pid)
        self.pipe.close()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        os.kill(pid, signal.SIGKILL)
        status = os.waitpid(pid, 0)[1]
        for orphan in kill_descendants(os.getpid(), sparing=self.living):
            with suppress(ChildProcessError):
                os.waitpid(orphan.pid, 0)
        return os.waitstatus_to_exitcode(status)

    def _has_ended(self) -> bool:
        return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE

    def _fork(self) -> None:
        self.pipe, theirs = Pipe()
        if (pid := os.fork()) == 0:
            self.pipe.close()
            os.setpgid(0, 0)
            os.register_at_fork(after_in_child=theirs.close)
            _serve(theirs, self.marker)
        theirs.close()
        self.pid = pid
        self.living.add(pid)


def _serve(pipe: Any, marker: Marker) -> NoReturn:
    threading.Thread(target=_keep_watch, args=(marker, os.getppid()), daemon=True).start()
    try:
        while True:
            order = pipe.recv()
            try:
                for result in order(marker):
                    marker.set(IDLE)
                    pipe.send(result)
                pipe.send(None)
            except RunError as error:
                pipe.send(error)
    except (EOFError, BrokenPipeError):
        _end_with_group()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _keep_watch(marker: Marker, supervisor: int) -> None:
    left = dict(_EXCUSED_SECONDS)
    while os.getppid() == supervisor:
        time.sleep(_POLL_SECONDS)
        if (what := _being_loaded()) and left[what] > 0:
            left[what] -= _POLL_SECONDS
            marker.restart_clock()
    _end_with_group()


def _being_loaded() -> str | None:
    top = sys._current_frames()[threading.main_thread().ident or 0]
    for frame, _ in traceback.walk_stack(top):
        file = frame.f_code.co_filename
        if file.endswith(_LOADERS):
            return "library"
        if frame.f_code.co_name == "<module>" and frame.f_back and is_local_path(file):
            return "own"
    return None


def _end_with_group() -> None:
    """The supervisor is gone, so nobody else will."""
    kill_descendants(os.getpid())
    os.killpg(0, signal.SIGKILL)
