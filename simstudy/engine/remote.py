"""What a Dask worker is asked to do, and how it is asked.

A worker that cannot unpickle its task just closes, and compiled code from another Python crashes
it. So each request is `eval` of one fixed expression, with plain data.
"""

import pickle
from dataclasses import replace
from functools import cache
from typing import Any
from uuid import uuid4

from simstudy.engine.execution import run_task
from simstudy.engine.needs import difference, other_version
from simstudy.support.errors import RunError
from simstudy.usercode.reads import digests_of
from simstudy.usercode.sandbox import AVAILABLE, end_run

_CALL = "getattr(__import__('simstudy.engine.remote', fromlist=[name]), name)(*arguments)"
__all__ = ["difference", "digests_of", "end_run", "request", "run_packed", "this_process"]


@cache
def this_process() -> str:
    """A name that no other process has."""
    return uuid4().hex


def request(function: Any, *arguments: Any) -> tuple[Any, ...]:
    """What to give Dask to have a function of this module called."""
    return eval, _CALL, {"name": function.__name__, "arguments": arguments}


def run_packed(needs: str, sender: str, content: bytes) -> tuple[bytes, bytes | None] | str:
    """A parcel and its file, or a message."""
    from distributed import get_worker

    worker = get_worker()
    if fault := other_version(needs):
        return f"Worker {worker.address} has {fault}"
    task = pickle.loads(content)
    # Threads of one process would share its interpreter lock, warning filters and BLAS settings.
    if worker.state.nthreads > 1 or sender == this_process():
        task = replace(task, guarded=AVAILABLE)
    try:
        parcel = run_task(task)
    except RunError as error:
        return str(error).replace("A worker", f"Worker {worker.address}", 1)
    if isinstance(parcel.content, bytes):  # beside the pickle, which spares a copy at each end
        return pickle.dumps(replace(parcel, content=None)), parcel.content
    return pickle.dumps(parcel), None
