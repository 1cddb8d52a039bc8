"""A Dask cluster on this machine, that admits only its own run and replaces workers which die.

It listens on loopback, and every connection must show a TLS certificate that was made for this
run and is passed to its workers through a pipe. It serves no HTTP.
"""

import logging
import os
import pickle
import subprocess
from contextlib import ExitStack, suppress
from tempfile import TemporaryDirectory
from typing import Any

from simstudy.engine.worker import LOOPBACK, QUIET_SETTINGS
from simstudy.support.errors import RunError
from simstudy.support.processes import start_module, stop_with_children

_DEATHS_PER_WORKER = 10


class LocalWorkers:
    """Dask's nannies are left out: they run the user's script again and are slow to stop."""

    def __init__(self, count: int, stack: ExitStack) -> None:
        self.processes = [self._start() for _ in range(count)]
        self.deaths = 0
        try:
            from distributed import Security  # while the workers load it too

            # Dask imports from its scratch folder, which by default all users share.
            self.scratch = stack.enter_context(TemporaryDirectory(prefix="simstudy-dask-"))
            self.security = Security.temporary()
            self.address = _start_scheduler(self.security, self.scratch, stack)
        finally:
            stack.callback(self.stop)
        for process in self.processes:
            self._connect(process)

    def replace_the_dead(self) -> None:
        for position, process in enumerate(self.processes):
            if process.poll() is not None:
                self.deaths += 1
                if self.deaths > _DEATHS_PER_WORKER * len(self.processes):
                    raise RunError("Workers keep dying. If memory is short, use fewer of them.")
                stop_with_children(process)
                self.processes[position] = self._start()
                self._connect(self.processes[position])

    def stop(self) -> None:
        for process in self.processes:
            stop_with_children(process)

    def _start(self) -> subprocess.Popen[bytes]:
        return start_module(
            "simstudy.engine.worker", "distributed", stdout=subprocess.DEVNULL, bufsize=0
        )

    def _connect(self, process: Any) -> None:
        options = {"security": self.security, "local_directory": self.scratch}
        with suppress(OSError):  # it has died already, and will be replaced
            process.stdin.write(pickle.dumps((os.getpid(), self.address, options)))


def _start_scheduler(security: Any, scratch: str, stack: ExitStack) -> str:
    import dask
    from distributed import LocalCluster

    stack.enter_context(dask.config.set({**QUIET_SETTINGS, "temporary-directory": scratch}))
    cluster = LocalCluster(
        n_workers=0,
        host=LOOPBACK,
        protocol="tls://",
        security=security,
        # Without an address here, the scheduler's HTTP server listens on every interface.
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
        silence_logs=logging.CRITICAL,
    )
    stack.enter_context(cluster).loop.add_callback(cluster.scheduler.http_server.stop)
    return cluster.scheduler_address
