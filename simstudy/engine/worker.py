"""A worker of the local cluster. Its address and credentials come on standard input."""

import asyncio
import logging
import os
import pickle
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import psutil

from simstudy.engine.execution import warm_up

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
_POLL_SECONDS = 0.25


def _exit_with(client: int) -> None:
    """By polling: on Windows, a thread that waits on standard input stalls numpy's import."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(client)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_POLL_SECONDS)
    os._exit(0)


async def _work(address: str, **options: Any) -> None:
    from distributed import Worker

    options |= {"host": LOOPBACK, "protocol": "tls://", "dashboard_address": f"{LOOPBACK}:0"}
    async with Worker(address, nthreads=1, memory_limit=0, **options) as worker:
        worker.http_server.stop()
        await worker.finished()


def main() -> None:
    import dask

    logging.disable(logging.CRITICAL)
    dask.config.set(QUIET_SETTINGS)
    warm_up()  # all at once, rather than each at its first task
    with suppress(EOFError):
        client, address, options = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_exit_with, args=(client,), daemon=True).start()
        asyncio.run(_work(address, **options))
    os._exit(0)
