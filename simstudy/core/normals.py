"""Standard normal draws, several times faster than numpy's own.

Drawing is most of the cost of a closed-form study. numpy supplies the random bits, and the
Box-Muller transform turns each 64 of them into two normals. The logarithm and sine are written as
series in single precision, so that the loop runs on eight values at a time. Each draw is within
about 1e-6 of the exact transform's, and the draws reach 6.6 SD.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import factorial, log, pi, prod, sqrt
from typing import Any

import numpy as np
from numpy import float32, int32, uint64

from simstudy.core.data import Floats
from simstudy.support.compiled import exact_kernel

_PAIRS_AT_ONCE = 2**14  # whose bits stay in the cache

_ATANH_SERIES = tuple(float32(2 / (2 * k + 1)) for k in reversed(range(4)))
_SINE_SERIES = tuple(float32((-1) ** k / factorial(2 * k + 1)) for k in reversed(range(6)))
_COSINE_SERIES = tuple(float32((-1) ** k / factorial(2 * k)) for k in reversed(range(7)))
_ROOT_HALF = float32(sqrt(0.5)).view(int32)
_HALF, _ONE, _TWO, _LOG_TWO = map(float32, (0.5, 1, 2, log(2)))
_TO_UNIT, _TO_HALF_ANGLE = float32(2.0**-31), float32(pi / 2**32)


def normals(rng: np.random.Generator, *shape: int) -> Floats:
    """Independent standard normal values, in an array of the given shape."""
    size = prod(shape)
    values = np.empty(size + size % 2)
    with _raw_words(rng.bit_generator) as next_words:
        for start in range(0, size, 2 * _PAIRS_AT_ONCE):
            part = values[start : start + 2 * _PAIRS_AT_ONCE]
            words = next_words(part.view(uint64)[: len(part) // 2])
            _box_muller(words.view(int32).reshape(2, -1), part.reshape(2, -1))
    return values[:size].reshape(shape)


@contextmanager
def _raw_words(source: Any) -> Iterator[Callable[[Any], Any]]:
    """Gives `source.random_raw` for as many words as an array has room for.

    Our own streams fill that very array, in a loop that takes less time than numpy's.
    """
    if not isinstance(source, np.random.SFC64):
        yield lambda room: source.random_raw(len(room))
        return
    state = source.state
    yield partial(_sfc64, state["state"]["state"])
    source.state = state


@exact_kernel
def _sfc64(state: Any, words: Any) -> Any:
    """The next words of Doty-Humphrey's small fast chaotic generator. It advances `state`."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    for i in range(len(words)):
        words[i] = word = a + b + counter
        turned = c << uint64(24) | c >> uint64(40)
        a, b, c, counter = b ^ b >> uint64(11), c * uint64(9), turned + word, counter + uint64(1)
    state[0], state[1], state[2], state[3] = a, b, c, counter
    return words


@exact_kernel
def _series(coefficients: tuple[Any, ...], square: Any) -> Any:
    total = float32(0)
    for coefficient in coefficients:
        total = total * square + coefficient
    return total


@exact_kernel
def _log(value: Any) -> Any:
    """A power of two, and a series for what is left, which lies near 1."""
    bits = float32(value).view(int32)
    exponent = int32(int32(bits - _ROOT_HALF) >> 23)
    rest = int32(bits - (exponent << 23)).view(float32)
    ratio = (rest - _ONE) / (rest + _ONE)
    return float32(exponent) * _LOG_TWO + ratio * _series(_ATANH_SERIES, ratio * ratio)


@exact_kernel
def _box_muller(words: Any, out: Floats) -> None:
    """Separate short loops run faster than one long one, and let `words` lie within `out`."""
    pairs = words.shape[1]
    parts = np.empty((3, pairs), float32)
    radii, cosines, sines = parts[0], parts[1], parts[2]
    for i in range(pairs):
        uniform = (float32(int32(words[0, i] & 0x7FFFFFFF)) + _HALF) * _TO_UNIT
        radii[i] = np.sqrt(-_TWO * _log(uniform))
    for i in range(pairs):
        # Half of the angle, so that the series need only cover -pi/2 to pi/2.
        half = float32(words[1, i]) * _TO_HALF_ANGLE
        sine = half * _series(_SINE_SERIES, half * half)
        cosines[i] = _ONE - _TWO * sine * sine
        sines[i] = _TWO * sine * _series(_COSINE_SERIES, half * half)
    for i in range(pairs):
        out[0, i], out[1, i] = np.float64(radii[i]) * cosines[i], np.float64(radii[i]) * sines[i]
