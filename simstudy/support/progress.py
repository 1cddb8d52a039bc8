"""Show on stderr what long work is doing."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event, Thread
from typing import Any

from simstudy.support.terminal import plain

QUIET_SECONDS = 0.5  # work that ends sooner shows nothing
_REFRESHES_A_SECOND = 4


def start_bar(**options: Any) -> Any:
    """A bar with a line of text, which leaves nothing behind once it is stopped."""
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.TextColumn("{task.description}", markup=False)
    options |= {"transient": True, "refresh_per_second": _REFRESHES_A_SECOND}
    bar = progress.Progress(*columns, console=Console(stderr=True), **options)
    bar.add_task("")
    bar.start()
    return bar


@dataclass
class _Line:
    """`share` is the part of the present step that is done, if that is known."""

    text: str
    share: float | None = None
    over: Event = field(default_factory=Event)

    def show(self) -> None:
        """From a thread of its own, since one step may take minutes."""
        began = time.monotonic()
        if self.over.wait(QUIET_SECONDS):
            return
        # The streams are not this thread's to swap.
        bar = start_bar(redirect_stdout=False, redirect_stderr=False, auto_refresh=False)
        [task] = bar.tasks
        while True:
            task.description = f"{plain(self.text)} ({time.monotonic() - began:.0f} s)"
            task.total, task.completed = None if self.share is None else 1, self.share or 0
            bar.refresh()
            if self.over.wait(1 / _REFRESHES_A_SECOND):
                break
        bar.stop()


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


@contextmanager
def progress_line(text: str) -> Iterator[None]:
    """On a terminal, show this text and then what `tell` says. Logs and pipes get nothing."""
    if _line.get() or not (sys.stderr and sys.stderr.isatty()):
        tell(text)
        yield
        return
    line = _Line(text)
    before, thread = _line.set(line), Thread(target=line.show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        _line.reset(before)
        line.over.set()
        thread.join()


def tell(text: str, share: float | None = None) -> None:
    if line := _line.get():
        line.text, line.share = text, share
