"""Run tasks that hold users' code in another process, so that a crash or hang costs one test.

This is the caller's end; the other end is `supervisor`.
"""

import os
import pickle
import subprocess
import threading
from typing import Any

from simstudy.core.errors import RunError
from simstudy.engine.processes import cause_of_death, start_module, stop_with_children
from simstudy.engine.tasks import Parcel, Task

AVAILABLE = hasattr(os, "fork")

_of_thread = threading.local()


class Sandbox:
    def __init__(self) -> None:
        self.process: Any = start_module("simstudy.engine.supervisor", stdout=subprocess.PIPE)

    def run(self, task: Task) -> Parcel:
        try:
            pickle.dump(task, self.process.stdin)
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            cause = cause_of_death(self.process.wait())
            raise RunError(f"A worker could not load or run the study's code: {cause}.") from None
        if isinstance(answer, str):
            raise RunError(answer)
        return answer


def sandbox() -> Sandbox:
    """This thread's sandbox. It lasts from task to task, and so does what users' code loads."""
    current = getattr(_of_thread, "sandbox", None)
    if current is None or current.process.poll() is not None:
        current = _of_thread.sandbox = Sandbox()
    return current


def close_sandbox() -> None:
    if (current := vars(_of_thread).pop("sandbox", None)) is not None:
        stop_with_children(current.process)
