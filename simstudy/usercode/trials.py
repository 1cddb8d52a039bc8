"""Try users' code in the sandbox while a study loads, so that a crash or a hang gets a message."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from simstudy.support.errors import InputError
from simstudy.usercode import sandbox
from simstudy.usercode.fingerprint import fingerprint
from simstudy.usercode.reads import Origin, Recorder, unchanged
from simstudy.usercode.runner import TIMED_OUT, Marker, Runner
from simstudy.usercode.shipping import Packed, pack
from simstudy.usercode.sources import load_reference

Returned = TypeVar("Returned")

DEFAULT_SECONDS = 30.0
_RUN = "trial"
_time_limit: ContextVar[float | None] = ContextVar("time_limit", default=None)
_read: dict[str, str] = {}  # by the trials so far, which may have kept what they read


@contextmanager
def trials_limited_to(seconds: float | None) -> Iterator[None]:
    token = _time_limit.set(seconds or _time_limit.get())
    try:
        yield
    finally:
        _time_limit.reset(token)


def time_limit() -> float:
    return _time_limit.get() or DEFAULT_SECONDS


def load_tried(reference: str, folder: Path = Path()) -> Any:
    """As `load_reference`, once importing its module has proved harmless."""
    tried(partial(_load, reference, folder), repr(reference))
    return load_reference(reference, folder)


def tried(function: Callable[..., Returned], what: str) -> Returned:
    """`function(start_clock)`. Each call of `start_clock` grants the whole time limit again."""
    found = fingerprint(function)
    try:
        packed = pack(function, found) if sandbox.AVAILABLE else None
    except Exception:  # it can still run with 0 workers
        packed = None
    if packed is None:
        with redirect_stdout(sys.stderr):
            return function(lambda: None)
    if not unchanged(_read):
        end_trials()
    work = partial(_attempt, packed, time_limit())
    cause, results = sandbox.run_guarded(_RUN, work, found.imports | {"pandas"})
    if cause is None:
        outcome, read = results[0]
        _read.update(read)
        if not isinstance(outcome, InputError):
            return outcome
    end_trials()
    if cause is None:
        raise outcome
    slow = " If it is only slow, raise the study's `timeout`, or the plug-in's `trial_timeout`."
    mend = slow if cause.startswith(TIMED_OUT) else " Mend that first."
    raise InputError(f"{what} failed when it was first tried: {cause}.{mend}")


def end_trials() -> None:
    sandbox.end_run(_RUN)
    _read.clear()


def _load(reference: str, folder: Path, start_clock: Callable[[], None]) -> None:
    load_reference(reference, folder)


def _attempt(packed: Packed, timeout: float, runner: Runner) -> tuple[str | None, list[Any]]:
    results: list[Any] = []
    return runner.attempt(partial(_call, packed), timeout, results), results


def _call(packed: Packed, marker: Marker) -> Iterator[Any]:
    start_clock, recorder = partial(marker.set, (0, 0, 0), timed=True), Recorder()
    start_clock()
    try:
        with recorder.importing(Origin("", frozenset({_RUN}))), packed.opened() as function:
            outcome = function(start_clock)
    except InputError as error:
        outcome = error
    except Exception as error:
        outcome = InputError(f"A worker could not load it: {type(error).__name__}: {error}.")
    yield outcome, recorder.news().get(_RUN, {})
