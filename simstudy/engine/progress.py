"""Tell the user how far a run is, on stderr."""

import sys
import time
from typing import Any

from simstudy.core.wording import duration
from simstudy.support.progress import QUIET_SECONDS, start_bar
from simstudy.support.terminal import note

_LOG_EVERY_SECONDS = 10


class Progress:
    """A bar on a terminal or in a notebook, and a line now and then in a log."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown
        self.began = self.logged = time.monotonic()
        self.bar: Any = None

    def note(self, text: str) -> None:
        if self.shown:
            note(text)

    def update(self, done: int, total: int, seconds_left: float) -> None:
        now = time.monotonic()
        if not self.shown or done == total or now - self.began < QUIET_SECONDS:
            return
        left = f", about {duration(max(seconds_left, 1))} left" if seconds_left else ""
        text = f"{done:,} of {total:,} replicates{left}"
        if sys.stderr.isatty() or "ipykernel" in sys.modules:
            self.bar = self.bar or start_bar()
            # By time, since one method's replicate may cost a thousand of another's.
            spent = now - self.began
            fill = {"completed": spent, "total": spent + seconds_left} if seconds_left else {}
            self.bar.update(self.bar.task_ids[0], description=text, **fill)
        elif now - self.logged > _LOG_EVERY_SECONDS:
            self.logged = now
            self.note(text)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            self.bar = None
