"""Make users' code reproducible even where it draws from numpy's or Python's global generator."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_numpy: Any = np.random  # its type stubs leave these documented functions out


def global_random_state() -> object:
    """The object behind `np.random.normal` and its kin."""
    return _numpy.normal.__self__


@contextmanager
def global_streams_kept() -> Iterator[None]:
    """Hand the caller's global generators back as they were."""
    generator, state = _numpy.get_bit_generator(), random.getstate()
    try:
        yield
    finally:
        _numpy.set_bit_generator(generator)
        random.setstate(state)


def point_global_streams_at(rng: np.random.Generator) -> None:
    random.seed(rng.bit_generator.random_raw())
    _numpy.set_bit_generator(rng.bit_generator)
