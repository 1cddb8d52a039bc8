"""Advance many searches at once, so that each call of the engine has work for a whole cluster.

A job is a generator that yields the replicates it wants, and goes on once they exist.
"""

import time
from collections.abc import Generator, Sequence
from typing import Any, TypeVar

from simstudy.engine import Engine
from simstudy.study.cells import Cell

Outcome = TypeVar("Outcome")
Job = Generator[dict[Cell, int], None, Outcome]

_NOTE_EVERY_SECONDS = 5


def together(jobs: Sequence[Job[Any]]) -> Job[list[Any]]:
    outcomes: dict[int, Any] = {}
    while wanted := _advance(jobs, outcomes):
        yield wanted
    return [outcomes[number] for number in range(len(jobs))]


def finish(jobs: Sequence[Job[Outcome]], engine: Engine, noun: str) -> list[Outcome]:
    """The engine shows how far one round is. How many will follow is not known beforehand."""
    outcomes: dict[int, Outcome] = {}
    rounds, noted = 0, time.monotonic()
    while wanted := _advance(jobs, outcomes):
        rounds += 1
        if time.monotonic() - noted > _NOTE_EVERY_SECONDS:
            noted = time.monotonic()
            done = f": {len(outcomes)} of {len(jobs)} {noun} done" * (len(jobs) > 1)
            engine.progress.note(f"Round {rounds} of the search{done}")
        engine.fill(wanted)
    return [outcomes[number] for number in range(len(jobs))]


def _advance(jobs: Sequence[Job[Any]], outcomes: dict[int, Any]) -> dict[Cell, int]:
    """What the unfinished jobs want next. Those that end are entered in `outcomes`."""
    wanted: dict[Cell, int] = {}
    for number, job in enumerate(jobs):
        if number not in outcomes:
            try:
                wanted |= next(job)
            except StopIteration as end:
                outcomes[number] = end.value
    return wanted
