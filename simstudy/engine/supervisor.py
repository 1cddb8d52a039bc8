"""The sandbox's own process: it forks a runner, and forks another whenever that one dies.

The runner notes in shared memory which test it is about to start. When it dies or overruns, the
job goes on from its last finished step with that test marked as failed. Forking from here, where
there are no threads and the imports are done, takes milliseconds.
"""

import mmap
import os
import pickle
import signal
import struct
import sys
import threading
import time
import traceback
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

from simstudy.core.adapters import describe
from simstudy.core.normals import normals
from simstudy.core.result import Rows
from simstudy.core.streams import stream
from simstudy.engine.jobs import DRAWING, WHOLE_BATCH, Effort, Step, gather, run_steps
from simstudy.engine.processes import cause_of_death
from simstudy.engine.shipping import PackedJob
from simstudy.engine.tasks import fill_parcel
from simstudy.support.errors import RunError

Place = tuple[int, int, int]
_TIMED_OUT = "timed out"
_FROM_OUTSIDE = {cause_of_death(-number) for number in (signal.SIGKILL, signal.SIGTERM)}
_POLL_SECONDS = 0.05
_MOST_LOADING_SECONDS = 300
_LOADERS = ("importlib._bootstrap>", "numba/core/dispatcher.py")
_IDLE: Place = (DRAWING - 1, 0, WHOLE_BATCH)


class Marker:
    """The runner's present piece of work and when it began, in memory that both sides see."""

    _FORMAT = struct.Struct("dqqq")

    def __init__(self) -> None:
        self.memory = mmap.mmap(-1, self._FORMAT.size)
        self.set(_IDLE)

    def set(self, place: Place) -> None:
        self._FORMAT.pack_into(self.memory, 0, time.monotonic(), *place)

    def restart_clock(self) -> None:
        struct.pack_into("d", self.memory, 0, time.monotonic())

    def read(self) -> tuple[Place, float]:
        began, *place = self._FORMAT.unpack(self.memory[:])
        return tuple(place), time.monotonic() - began


class Supervisor:
    def __init__(self, requests: Any) -> None:
        self.requests, self.marker = requests, Marker()
        self.runner: tuple[int, Connection] | None = None

    def run_job(self, timeout: float | None, packed: PackedJob) -> list[tuple[Rows, Effort]]:
        steps: list[Step] = []
        deaths: dict[Place, str] = {}
        killed: set[Place] = set()
        with packed.opened() as job:
            while cause := self._attempt((packed, deaths, len(steps)), timeout, steps):
                place = self.marker.read()[0]
                if cause in _FROM_OUTSIDE and place not in killed:
                    killed.add(place)  # the test is to blame only if that happens again
                elif place == _IDLE or place in deaths:
                    raise RunError(f"A worker could not run the study: {cause}.")
                else:
                    deaths[place] = cause
            gathered = gather(job, steps)
        late = {place[0] for place, cause in deaths.items() if cause.startswith(_TIMED_OUT)}
        for position, (_, effort) in enumerate(gathered):
            effort.cut_at = timeout if late & {position, DRAWING} else None
        return gathered

    def _attempt(self, order: Any, timeout: float | None, steps: list[Step]) -> str | None:
        """Add the runner's steps to `steps`; return the cause if it dies before the last."""
        self.marker.set(_IDLE)
        self.runner = self.runner or self._fork()
        pipe = self.runner[1]
        with suppress(EOFError, OSError):
            pipe.send(order)
            while True:
                ready = wait([pipe, self.requests], _POLL_SECONDS)
                if self.requests in ready:  # its end: the caller is gone
                    self.stop_runner()
                    sys.exit()
                if not ready and self._overrun(timeout):
                    self.stop_runner()
                    return f"{_TIMED_OUT} after {timeout:g} s"
                if ready and (step := pipe.recv()) is None:
                    return None
                if ready:
                    steps.append(step)
        return cause_of_death(self.stop_runner())

    def _overrun(self, timeout: float | None) -> bool:
        (position, _, output), seconds = self.marker.read()
        one_draw_or_test = position == DRAWING or output != WHOLE_BATCH
        return timeout is not None and one_draw_or_test and seconds > timeout

    def _fork(self) -> tuple[int, Connection]:
        ours, theirs = Pipe()
        if (pid := os.fork()) == 0:
            ours.close()
            _serve(theirs, self.marker)
        theirs.close()
        return pid, ours

    def stop_runner(self) -> int:
        """The runner's exit code, which is its own if it died first."""
        if self.runner is None:
            return 0
        (pid, pipe), self.runner = self.runner, None
        os.kill(pid, signal.SIGKILL)
        pipe.close()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _serve(pipe: Any, marker: Marker) -> NoReturn:
    threading.Thread(target=_excuse_loading, args=(marker, os.getppid()), daemon=True).start()
    try:
        while True:
            packed, deaths, skip = pipe.recv()
            with packed.opened() as job:
                for step in run_steps(job, partial(_watch, marker, deaths), skip):
                    marker.set(_IDLE)
                    pipe.send(step)
            pipe.send(None)
    except (EOFError, BrokenPipeError):
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _watch(marker: Marker, deaths: dict[Place, str], *place: Any) -> str | None:
    marker.set(place)
    return deaths.get(place)


def _excuse_loading(marker: Marker, supervisor: int) -> None:
    """Keep importing and compiling, which happen once, from counting against a test's timeout."""
    excused = 0.0
    while os.getppid() == supervisor:
        time.sleep(_POLL_SECONDS)
        top = sys._current_frames()[threading.main_thread().ident or 0]
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(top))
        loading = any(file.endswith(_LOADERS) for file in files)
        if loading and excused < _MOST_LOADING_SECONDS:
            excused += _POLL_SECONDS
            marker.restart_clock()
    os._exit(1)


def main() -> None:
    # Keep the two pipes for ourselves: users' code may read its input or print.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    os.register_at_fork(after_in_child=answers.close)
    supervisor = Supervisor(requests)
    # What is loaded here, every runner inherits.
    import simstudy.core.frames  # noqa: F401

    normals(stream("warm-up"), 2)
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_answer(pickle.load(requests), supervisor), answers)
            answers.flush()
    supervisor.stop_runner()


def _answer(task: Any, supervisor: Supervisor) -> Any:
    """The task's parcel, or a message."""
    try:
        return fill_parcel(task, partial(supervisor.run_job, task.timeout))
    except RunError as error:
        return str(error)
    except Exception as error:
        return (
            f"A worker could not load the study's code: {describe(error)}. "
            "Install the same packages on the workers as here."
        )
