"""Sums of products of a signal and the outcome, each centred within its group."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.core.data import Floats, GroupedRows, Integers
from simstudy.core.result import Rows
from simstudy.support.compiled import vector_kernel


@dataclass(frozen=True)
class Moments:
    """Sums over centred x and y, as (sets, signals), or (sets, signals, groups) if kept apart."""

    xy: Floats
    xxyy: Floats
    xx: Floats
    yy: Floats
    xxxy: Floats
    xxxx: Floats

    def failing_constants(self, rows: Rows) -> Rows:
        """Fail the tests whose signal or outcome is constant in every group."""
        groups = tuple(range(2, self.xx.ndim))
        rows = rows.failing(~self.yy.any(axis=groups), CONSTANT_OUTCOME)
        return rows.failing(~self.xx.any(axis=groups), CONSTANT_SIGNAL)


def moments(rows: GroupedRows, tested: tuple[int, ...], by_group: bool = False) -> Moments:
    slots = rows.bounds.shape[1] - 1 if by_group else 1
    sums: Any = np.zeros((6, len(rows.y), len(tested), slots))
    _add_moments(rows.x, rows.y, rows.bounds, np.array(tested), sums)
    return Moments(*(sums if by_group else sums[..., 0]))


def as_one_group(x: Floats, y: Floats) -> GroupedRows:
    bounds = np.tile([0, y.shape[1]], (len(y), 1))
    return GroupedRows(np.ascontiguousarray(x), np.ascontiguousarray(y), bounds)


@vector_kernel
def _mean_offset(values: Floats) -> float:
    """The mean less the first value: exactly 0 for a constant, and precise far from zero."""
    total, first = 0.0, values[0]
    for i in range(len(values)):
        total += values[i] - first
    return total / len(values)


@vector_kernel
def _add_moments(x: Floats, y: Floats, bounds: Integers, tested: Integers, sums: Floats) -> None:
    centred = np.empty(y.shape[1])
    for s in range(len(y)):
        for group in range(bounds.shape[1] - 1):
            start, stop = bounds[s, group], bounds[s, group + 1]
            if stop - start < 2:
                continue
            slot = group if sums.shape[3] > 1 else 0
            outcome = y[s, start:stop]
            mean, yy = outcome[0] + _mean_offset(outcome), 0.0
            for i in range(len(outcome)):
                centred[i] = outcome[i] - mean
                yy += centred[i] * centred[i]
            for j in range(len(tested)):
                signal = x[s, tested[j], start:stop]
                mean = signal[0] + _mean_offset(signal)
                xy = xxyy = xx = xxxy = xxxx = 0.0
                for i in range(len(signal)):
                    deviation = signal[i] - mean
                    product, square = deviation * centred[i], deviation * deviation
                    xy += product
                    xxyy += product * product
                    xx += square
                    xxxy += square * product
                    xxxx += square * square
                sums[0, s, j, slot] += xy
                sums[1, s, j, slot] += xxyy
                sums[2, s, j, slot] += xx
                sums[3, s, j, slot] += yy
                sums[4, s, j, slot] += xxxy
                sums[5, s, j, slot] += xxxx
