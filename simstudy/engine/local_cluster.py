"""A Dask cluster on this machine, on loopback only, that replaces workers which die."""

import logging
import subprocess
from contextlib import ExitStack
from typing import Any

from simstudy.engine.processes import start_module, stop_with_children
from simstudy.engine.worker import LOOPBACK, QUIET_SETTINGS
from simstudy.support.errors import RunError

_DEATHS_PER_WORKER = 10


class LocalWorkers:
    """Dask's nannies are left out: they run the user's script again and are slow to stop."""

    def __init__(self, count: int, stack: ExitStack) -> None:
        self.processes = [self._start() for _ in range(count)]
        self.deaths = 0
        try:
            self.address = _start_scheduler(stack)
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
        return start_module("simstudy.engine.worker", stdout=subprocess.DEVNULL, bufsize=0)

    def _connect(self, process: Any) -> None:
        if process.poll() is None:
            process.stdin.write(f"{self.address}\n".encode())


def _start_scheduler(stack: ExitStack) -> str:
    import dask
    from distributed import LocalCluster

    stack.enter_context(dask.config.set(QUIET_SETTINGS))
    cluster = LocalCluster(
        n_workers=0,
        host=LOOPBACK,
        protocol="tcp://",
        # Without an address here, the scheduler's HTTP server listens on every interface.
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
        silence_logs=logging.CRITICAL,
    )
    return stack.enter_context(cluster).scheduler_address
