"""Spread work over threads without changing its order."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def in_threads(job: Callable[[Any], Any], items: Iterable[Any], threads: int) -> Iterator[Any]:
    """As `map`. With one thread, an item is not worked on until its answer is asked for."""
    if threads == 1:
        yield from map(job, items)
        return
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(job, items)
