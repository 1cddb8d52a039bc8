"""Run users' code in another process, so that a crash or a hang harms nothing else.

This is the caller's end; the other end is `supervisor`. Each thread has its own.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from simstudy.support.errors import RunError
from simstudy.support.processes import cause_of_death, start_module, stop_with_children
from simstudy.usercode.runner import Runner
from simstudy.usercode.supervisor import SandboxRequest

AVAILABLE = hasattr(os, "fork")
_TRIES = 3  # the sandbox itself may be killed from outside
_SAFE_TO_FORK = {"simstudy", "numpy", "scipy", "pandas", "sklearn", "statsmodels"}


def _surroundings() -> Any:
    return os.getcwd(), dict(os.environ), list(sys.path)  # noqa: PTH109


@dataclass
class _Sandbox:
    process: Any = field(
        default_factory=lambda: start_module("simstudy.usercode.supervisor", stdout=subprocess.PIPE)
    )
    surroundings: Any = field(default_factory=_surroundings)
    runs: set[str] = field(default_factory=set)
    busy: bool = False
    turn: threading.Lock = field(default_factory=threading.Lock)

    def ask(self, request: SandboxRequest) -> Any:
        with self.turn:
            self.busy = True
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
            self.busy = False
        return answer


_of_thread: dict[int, _Sandbox] = {}
if AVAILABLE:
    os.register_at_fork(after_in_child=_of_thread.clear)


def run_guarded(run: str, work: Callable[[Runner], Any], imports: Iterable[str] = ()) -> Any:
    """What `work` returns in the supervisor. What users' code loads lasts until `end_run`."""
    preload = tuple(sorted(name for name in imports if name.partition(".")[0] in _SAFE_TO_FORK))
    for _ in range(_TRIES):
        sandbox = _open(run)
        try:
            answer = sandbox.ask(SandboxRequest(run, work, preload))
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            cause = cause_of_death(sandbox.process.wait())
            if run not in sandbox.runs:
                raise RunError("The run was ended.") from None
            continue
        finally:
            if sandbox.busy:  # dead, or interrupted with its answer still to come
                _close(threading.get_ident())
        if isinstance(answer, RunError):
            raise answer
        return answer
    raise RunError(f"A worker could not load or run the study's code: {cause}.")


def end_run(run: str) -> None:
    """End its processes in every thread, and each sandbox that serves no other."""
    for thread, sandbox in list(_of_thread.items()):
        if run in sandbox.runs:
            sandbox.runs.remove(run)
            if not sandbox.runs:
                _close(thread)
            elif not sandbox.busy:
                with suppress(EOFError, OSError):
                    sandbox.ask(SandboxRequest(run, None))


def _open(run: str) -> _Sandbox:
    thread = threading.get_ident()
    sandbox = _of_thread.get(thread)
    if sandbox is None or sandbox.surroundings != _surroundings():
        _close(thread)
        sandbox = _of_thread[thread] = _Sandbox()
    sandbox.runs.add(run)
    return sandbox


def _close(thread: int) -> None:
    if (sandbox := _of_thread.pop(thread, None)) is not None:
        stop_with_children(sandbox.process)


@atexit.register
def _close_all() -> None:
    for thread in list(_of_thread):
        _close(thread)
