"""A worker of the local cluster. It reads its scheduler's address from standard input."""

import asyncio
import logging
import os
import sys
import threading
from typing import Any

LOOPBACK = "127.0.0.1"
# Dask's own polling would cost each process 2% of a core.
QUIET_SETTINGS = {
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.worker-ttl": None,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


async def _work(address: str) -> None:
    from distributed import Worker

    local: Any = {"host": LOOPBACK, "protocol": "tcp://", "dashboard_address": f"{LOOPBACK}:0"}
    async with Worker(address, nthreads=1, memory_limit=0, **local) as worker:
        await worker.finished()


def main() -> None:
    import dask
    import distributed  # noqa: F401  (loaded while the scheduler starts)

    logging.disable(logging.CRITICAL)
    dask.config.set(QUIET_SETTINGS)
    if address := sys.stdin.readline().strip():
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        asyncio.run(_work(address))
    os._exit(0)
