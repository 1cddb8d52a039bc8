"""Keep Ctrl-C from being lost, or mistaken for a failure."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def interruptible() -> Iterator[None]:
    """End with `KeyboardInterrupt` if one was raised inside, whatever became of it there.

    A bare `except` swallows it, an import turns it into another error, and so does numba's
    compiler, whose callbacks cannot raise.
    """
    handler, hook = signal.getsignal(signal.SIGINT), sys.unraisablehook
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupted = False

    def remember(*arguments: Any) -> None:
        nonlocal interrupted
        try:
            handler(*arguments)
        except KeyboardInterrupt:
            interrupted = True
            raise

    signal.signal(signal.SIGINT, remember)
    sys.unraisablehook = lambda lost: None if interrupted else hook(lost)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        sys.unraisablehook = hook
        if interrupted and not isinstance(sys.exception(), KeyboardInterrupt):
            raise KeyboardInterrupt
