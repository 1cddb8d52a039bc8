"""Standard normal draws, several times faster than numpy's own.

Drawing is most of the cost of a closed-form study. numpy supplies the random bits, and the
Box-Muller transform turns each 64 of them into two normals. The logarithm and sine are written
as series because calls to the maths library would keep the loop from using vector instructions.
"""

from math import factorial, log, pi, prod, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.compiled import fused_kernel
from simstudy.core.data import Floats

# 40 bits set the radius, which reaches 7.5 SD, and 24 bits the angle.
ANGLE_BITS = 24
RADIUS_BITS = 64 - ANGLE_BITS

_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in reversed(range(7)))
_SINE_SERIES = tuple((-1) ** k / factorial(2 * k + 1) for k in reversed(range(9)))
_COSINE_SERIES = tuple((-1) ** k / factorial(2 * k) for k in reversed(range(9)))
_TWO_TO_52 = int(np.float64(2.0**52).view(np.int64))
_ROOT_HALF = int(np.float64(sqrt(0.5)).view(np.int64))
_LOG_TWO = log(2)


def normals(rng: np.random.Generator, *shape: int) -> Floats:
    """Independent standard normal values, in an array of the given shape."""
    size = prod(shape)
    bits: Any = rng.bit_generator.random_raw((size + 1) // 2)
    values = np.empty(2 * len(bits))
    box_muller(bits.view(np.int64), values)
    return values[:size].reshape(shape)


@fused_kernel
def _series(coefficients: tuple[float, ...], square: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * square + coefficient
    return total


@fused_kernel
def _to_float(whole: int) -> float:
    """Exact for 0 <= whole < 2^52; most processors have no vector instruction for the cast."""
    return np.int64(whole | _TWO_TO_52).view(np.float64) - 2.0**52


@fused_kernel
def _log(value: float) -> tuple[float, float]:
    """Split a value above 1 into its power of two and the logarithm of what is left."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    rest = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (rest - 1.0) / (rest + 1.0)
    return _to_float(exponent), ratio * _series(_ATANH_SERIES, ratio * ratio)


@fused_kernel
def box_muller(bits: NDArray[np.int64], out: Floats) -> None:
    for i in range(len(bits)):
        odd = _to_float(((bits[i] >> (ANGLE_BITS - 1)) & (2 ** (RADIUS_BITS + 1) - 1)) | 1)
        exponent, log_rest = _log(odd)
        radius = sqrt(2.0 * ((RADIUS_BITS + 1 - exponent) * _LOG_TWO - log_rest))
        # Half of the angle, so that the series need only cover -pi/2 to pi/2.
        half = (_to_float(bits[i] & (2**ANGLE_BITS - 1)) + 0.5) * (pi / 2**ANGLE_BITS) - pi / 2
        sine = half * _series(_SINE_SERIES, half * half)
        cosine = _series(_COSINE_SERIES, half * half)
        out[2 * i] = radius * (1.0 - 2.0 * sine * sine)
        out[2 * i + 1] = radius * 2.0 * sine * cosine
