"""Make users' code reproducible even where it draws from numpy's or Python's global generator."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def global_streams_kept() -> Iterator[None]:
    """Hand the caller's global generators back as they were."""
    generator, state = np.random.get_bit_generator(), random.getstate()
    try:
        yield
    finally:
        np.random.set_bit_generator(generator)
        random.setstate(state)


def point_global_streams_at(rng: np.random.Generator) -> None:
    random.seed(rng.bit_generator.random_raw())
    np.random.set_bit_generator(rng.bit_generator)
