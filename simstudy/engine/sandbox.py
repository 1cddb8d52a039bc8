"""Run tasks that hold users' code in another process, so that a crash or hang costs one test.

This is the caller's end; the other end is `supervisor`.
"""

import os
import pickle
import subprocess
import threading

from simstudy.engine.processes import cause_of_death, start_module, stop_with_children
from simstudy.engine.tasks import Parcel, Task
from simstudy.support.errors import RunError

AVAILABLE = hasattr(os, "fork")
_TRIES = 3  # the sandbox itself may be killed from outside

_of_thread = threading.local()


def run_guarded(task: Task) -> Parcel:
    """In this thread's sandbox. It lasts from task to task, and so does what users' code loads."""
    for _ in range(_TRIES):
        if not hasattr(_of_thread, "process"):
            _of_thread.process = start_module("simstudy.engine.supervisor", stdout=subprocess.PIPE)
        process = _of_thread.process
        try:
            pickle.dump(task, process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            cause = cause_of_death(process.wait())
            close_sandbox()
            continue
        if isinstance(answer, str):
            raise RunError(answer)
        return answer
    raise RunError(f"A worker could not load or run the study's code: {cause}.")


def close_sandbox() -> None:
    if (process := vars(_of_thread).pop("process", None)) is not None:
        stop_with_children(process)
