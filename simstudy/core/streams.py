"""Random streams named by their coordinates, so that no draw depends on how work is split."""

from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rng = np.random.Generator


def stream(*coordinates: str | int) -> Rng:
    """The generator for a tuple such as (seed, purpose, scenario, n, block).

    Coordinates are hashed to a fixed length because numpy pads short seeds with zeros, which
    would give [1, 2] and [1, 2, 0] the same stream.
    """
    text = "\x1f".join(map(str, coordinates))
    entropy = np.frombuffer(blake2b(text.encode(), digest_size=16).digest(), "<u4")
    return np.random.Generator(np.random.SFC64(entropy))


def random_words(rng: Rng, sets: int, count: int) -> NDArray[np.uint32]:
    """For each set, more than `count` words of 32 random bits."""
    bits: Any = rng.bit_generator.random_raw((sets, count // 2 + 1))
    return bits.view(np.uint32)
