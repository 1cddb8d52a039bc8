"""Start our own Python processes.

They are started by module name, never by `multiprocessing`, which would run the user's script
again. Each ends when its standard input closes, so none outlives a killed parent.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def start_module(module: str, **options: Any) -> subprocess.Popen[bytes]:
    """In a session of its own, so that Ctrl-C reaches only the parent, which then stops it."""
    environment = {
        **os.environ,
        **dict.fromkeys(_THREAD_LIMITS, "1"),
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    command = [sys.executable, "-P", "-c", f"from {module} import main; main()"]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, env=environment, start_new_session=True, **options
    )


def stop_with_children(process: subprocess.Popen[bytes]) -> None:
    import psutil

    if process.poll() is None:
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
    process.kill()
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
    process.wait()


def cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"the process exited with status {exit_code}"
    return (
        f"the process crashed: {signal.strsignal(-exit_code)} ({signal.Signals(-exit_code).name})"
    )
