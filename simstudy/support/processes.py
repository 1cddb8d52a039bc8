"""Start our own Python processes, and end them with all that they have started.

They are started by module name, never by `multiprocessing`, which would run the user's script
again. Each watches its parent, so none outlives a killed one.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import psutil

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_SET_CHILD_SUBREAPER = 36  # see prctl(2)


def start_module(module: str, *preload: str, **options: Any) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C reaches only the parent, which then stops it."""
    environment = {
        **os.environ,
        **dict.fromkeys(_THREAD_LIMITS, "1"),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    # Looking for garbage among modules, which stay for good, is a sixth of the time to start.
    imports = f"import gc; gc.disable(); import {', '.join([*preload, module])}; gc.freeze()"
    command = [sys.executable, "-P", "-c", f"{imports}; gc.enable(); {module}.main()"]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, env=environment, start_new_session=True, **options
    )


def stop_with_children(process: subprocess.Popen[bytes]) -> None:
    """Those that it has orphaned by dying are known by its session."""
    if process.poll() is None:
        kill_descendants(process.pid)
    elif hasattr(os, "getsid"):
        _kill(other for other in psutil.process_iter() if _session(other.pid) == process.pid)
    process.kill()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
    process.wait()


def adopt_orphans() -> None:
    """On Linux, keep as descendants even those that leave their parent, group and session."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_descendants(pid: int, sparing: Iterable[int] = ()) -> list[psutil.Process]:
    """All but the processes in `sparing` and their own. Returns those that were killed."""
    spared, killed = set(sparing), []
    with suppress(psutil.NoSuchProcess):
        # Again and again, since one may start another before it is killed.
        while found := [p for p in _descendants(pid, spared) if p not in killed]:
            killed += _kill(found)
    return killed


def _descendants(pid: int, spared: set[int]) -> list[psutil.Process]:
    everyone = psutil.Process(pid).children(recursive=True)
    kept = [one for one in everyone if one.pid in spared]
    kept += [child for one in kept for child in one.children(recursive=True)]
    return [one for one in everyone if one not in kept]


def _kill(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    processes = list(processes)
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    return processes


def _session(pid: int) -> int | None:
    with suppress(OSError):
        return os.getsid(pid)
    return None


def cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"the process exited with status {exit_code}"
    return (
        f"the process crashed: {signal.strsignal(-exit_code)} ({signal.Signals(-exit_code).name})"
    )
