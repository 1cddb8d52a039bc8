"""The one loop that drives the engine, for runs, forecasts, plans and checks.

Whatever decides from the rows so far what to simulate next is written as a generator. It yields
the replicates that it wants, goes on once they exist, and returns its outcome.
"""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from typing import TypeVar

from simstudy.engine.runner import Engine
from simstudy.study.cells import Cell

Returned = TypeVar("Returned")
Rounds = Generator[Mapping[Cell, int], None, Returned]

_NOTE_EVERY_SECONDS = 5


def drive(engine: Engine, work: Rounds[Returned]) -> Returned:
    """Fill each round that `work` asks for. If the engine raises, `work` is closed."""
    with closing(work):
        while True:
            try:
                wanted = next(work)
            except StopIteration as end:
                return end.value
            engine.fill(wanted)


def together(
    works: Sequence[Rounds[Returned]], engine: Engine | None = None, noun: str = ""
) -> Rounds[list[Returned]]:
    """Advance all side by side, so that each round has work for a whole cluster.

    The engine shows how far one round is. Given the `engine`, a note now and then also says how
    many of these `noun` are done, since the rounds to come are not known beforehand.
    """
    outcomes: dict[int, Returned] = {}
    rounds, noted = 0, time.monotonic()
    while True:
        wanted = _advance(works, outcomes)
        if len(outcomes) == len(works):
            return [outcomes[number] for number in range(len(works))]
        rounds += 1
        if engine and time.monotonic() - noted > _NOTE_EVERY_SECONDS:
            noted = time.monotonic()
            done = f": {len(outcomes)} of {len(works)} {noun} done" * (len(works) > 1)
            engine.progress.note(f"Round {rounds}{done}")
        yield wanted


def _advance(works: Sequence[Rounds[Returned]], outcomes: dict[int, Returned]) -> dict[Cell, int]:
    """What the unfinished ones want next. Those that end are entered in `outcomes`."""
    wanted: dict[Cell, int] = {}
    for number, work in enumerate(works):
        if number not in outcomes:
            try:
                for cell, count in next(work).items():
                    wanted[cell] = max(count, wanted.get(cell, 0))
            except StopIteration as end:
                outcomes[number] = end.value
    return wanted
