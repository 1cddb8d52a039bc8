"""Random streams named by their coordinates, so that no draw depends on how work is split."""

from hashlib import blake2b

import numpy as np


def stream(*coordinates: str | int) -> np.random.Generator:
    """The generator for a tuple such as (seed, purpose, scenario, n, block).

    Coordinates are hashed to a fixed length because numpy pads short seeds with zeros, which
    would give [1, 2] and [1, 2, 0] the same stream.
    """
    text = "\x1f".join(map(str, coordinates))
    entropy = np.frombuffer(blake2b(text.encode(), digest_size=16).digest(), "<u4")
    return np.random.Generator(np.random.SFC64(entropy))


def stream_signature() -> str:
    """Changes when a numpy release changes what a seed draws."""
    rng = stream("signature")
    draws = [
        rng.random(8),
        rng.standard_normal(600),
        rng.integers(1000, size=8),
        rng.permutation(20),
        rng.choice(50, 5, replace=False),
        rng.multinomial(400, [0.5, 0.3, 0.2]),
        rng.binomial([5, 500], 0.3),
        rng.poisson([2.0, 50.0]),
        rng.standard_gamma([0.5, 3.0]),
        rng.standard_t(5, 8),
        rng.standard_exponential(8),
    ]
    # Single precision, so that the last bits of another maths library do not count.
    return blake2b(np.concatenate(draws).astype("<f4").tobytes(), digest_size=6).hexdigest()
