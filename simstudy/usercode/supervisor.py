"""The sandbox's own process. It keeps a runner for each run, and never loads users' code itself.

Forking from here, where the libraries are imported and no thread has been started, takes
milliseconds. A fork after users' code had started OpenMP's threads would abort.
"""

import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from simstudy.support.errors import RunError
from simstudy.support.processes import adopt_orphans
from simstudy.usercode.runner import Runner

_MOST_RUNNERS = 4  # a client that is killed never says that its run has ended


@dataclass(frozen=True)
class SandboxRequest:
    """`work` is called with the runner of this `run`, after `preload` is imported; None ends it."""

    run: str
    work: Callable[[Runner], Any] | None
    preload: tuple[str, ...] = ()


def main() -> None:
    # Keep the two pipes for ourselves: users' code may read its input or print.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    os.register_at_fork(after_in_child=answers.close)
    adopt_orphans()
    runners: dict[str, Runner] = {}
    try:
        with suppress(EOFError, BrokenPipeError):
            while True:
                pickle.dump(_answer(pickle.load(requests), runners, requests), answers)
                answers.flush()
    finally:
        for runner in runners.values():
            runner.stop()


def _answer(request: SandboxRequest, runners: dict[str, Runner], requests: Any) -> Any:
    runner = runners.pop(request.run, None) or Runner(requests)
    if request.work is None:
        return runner.stop()
    runners[request.run] = runner
    if len(runners) > _MOST_RUNNERS:
        runners.pop(next(iter(runners))).stop()
    for name in request.preload:
        with suppress(Exception):  # the runner reports it, if the code really needs that module
            import_module(name)
    try:
        return request.work(runner)
    except RunError as error:
        return error
