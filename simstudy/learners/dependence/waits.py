"""A filter for rows that are unevenly apart: the longer the wait, the less the past foretells.

It is Kalman's, for a level that fades exponentially with time and is measured with noise.
"""

from dataclasses import dataclass
from math import log, sqrt

import numpy as np

from simstudy.core.data import Floats
from simstudy.support.compiled import kernel

# How many usual waits the level lasts, and the noise's variance beside what is new in one wait.
_LIFETIMES = 4.0 ** np.arange(-1, 6)
_NOISES = np.array([0.002, 0.03, 0.3, 2, 15, 100])
_NOTABLE_GAIN = 8.0
_ROWS_TO_FIT = 20_000


@dataclass(frozen=True)
class WaitFilter:
    """The share of the level that is `kept` over each (sets, n) wait, and each set's `noise`."""

    kept: Floats
    noise: Floats

    @classmethod
    def fitted(cls, residuals: Floats, waits: Floats) -> "WaitFilter":
        """It changes nothing in a set of which the waits say no more than the order does."""
        lifetimes, noise = _fit(*(values[:, :_ROWS_TO_FIT] for values in (residuals, waits))).T
        # A level with no lifetime is not kept even over a wait of nothing.
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return cls(np.nan_to_num(np.exp(-waits / lifetimes[:, None])), noise.copy())

    def __call__(self, values: Floats) -> Floats:
        """(sets, variables, n) values, filtered. A first axis of 1 serves all sets."""
        filtered = np.empty((len(self.noise), *values.shape[1:]))
        _apply(np.ascontiguousarray(values), self.kept, self.noise, filtered)
        return filtered


@kernel
def _surprises(values: Floats, kept: Floats, noise: float, out: Floats) -> float:
    """Fill `out` with errors of prediction, all scaled to their typical size; give the deviance."""
    level = doubt = squares = logs = 0.0
    product = 1.0
    for i in range(len(values)):
        level, doubt = kept[i] * level, 1 - kept[i] ** 2 * (1 - doubt)
        error, variance = values[i] - level, doubt + noise
        out[i], gain = error / sqrt(variance), doubt / variance
        level, doubt = level + gain * error, noise * gain
        squares, product = squares + out[i] ** 2, product * variance
        if i % 16 == 15:  # logarithms are slow
            logs, product = logs + log(product), 1.0
    logs += log(product)
    out *= np.exp(logs / (2 * len(values)))
    return len(values) * np.log(squares) + logs


@kernel
def _fit(residuals: Floats, waits: Floats) -> Floats:
    chosen, out = np.zeros((len(residuals), 2)), np.empty(residuals.shape[1])
    for s in range(len(residuals)):
        own, by_waits, by_order = waits[s % len(waits)], np.inf, np.inf
        for lifetime in _LIFETIMES:
            kept = np.exp(-own / lifetime)
            evenly = np.where(np.isinf(own), 0, np.exp(-1 / lifetime))
            for noise in _NOISES / max(lifetime, 1):
                by_order = min(by_order, _surprises(residuals[s], evenly, noise, out))
                deviance = _surprises(residuals[s], kept, noise, out)
                if deviance < by_waits:
                    by_waits, chosen[s, 0], chosen[s, 1] = deviance, lifetime, noise
        if not by_waits < by_order - _NOTABLE_GAIN:
            chosen[s] = 0
    return chosen


@kernel
def _apply(values: Floats, kept: Floats, noise: Floats, out: Floats) -> None:
    for s in range(len(out)):
        for j in range(values.shape[1]):
            _surprises(values[s % len(values), j], kept[s], noise[s], out[s, j])
