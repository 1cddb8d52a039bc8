"""Find the few rows that widen a signal's interval or dominate its spread."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.analysis.running import MethodFinding, Settings, run_on
from simstudy.core.data import Floats
from simstudy.core.method import SLOPE
from simstudy.core.rates import normal_quantile
from simstudy.methods.residuals import given_z
from simstudy.tables import Table

_MOST_ROWS = 8
_FEW_VALUES = 12
_NARROWER = 0.85
_LARGE_SHARE = 0.25


@dataclass(frozen=True)
class Extremes:
    """`without` is the slope with these rows left out: a diagnosis, never the result."""

    rows: tuple[Any, ...]
    without: MethodFinding
    widen: bool


def find_extremes(slope: MethodFinding, table: Table, settings: Settings) -> Extremes | None:
    """Rows far out in the signal or the outcome, if they weigh heavily on the result."""
    if slope.method.null.scope != "each" or slope.method.unit != SLOPE or table.counts is not None:
        return None
    kept = table.complete([slope.signal])
    data = table.data([slope.signal], kept)
    y, x = given_z([data.y, *data.x], data).values
    if not (x * y).any():
        return None
    far = np.flatnonzero(_far_out(x, data.x[0]) | _far_out(y, data.y))
    noise, spread = ((x * y) ** 2 / ((x * y) ** 2).sum(), x**2 / (x**2).sum())
    weights = np.maximum(noise, spread)
    worst = far[np.argsort(-weights[far], kind="stable")[:_MOST_ROWS]]
    worst = worst[weights[worst] > 0.01]
    # A signal with two values is not measured in its SD.
    dominate = spread[worst].sum() > _LARGE_SHARE and not table.contrast(slope.signal)
    if not dominate and noise[worst].sum() <= _LARGE_SHARE:
        return None
    positions = np.sort(np.flatnonzero(kept)[worst])
    kept[positions] = False
    [without] = run_on(slope.method, table.data([slope.signal], kept), settings)
    widen = without.high - without.low < _NARROWER * (slope.high - slope.low)
    if without.error or not (widen or dominate):
        return None
    return Extremes(tuple(table.frame.index[positions].unique().tolist()), without, widen)


def _far_out(residuals: Floats, values: Floats) -> np.ndarray:
    """Beyond what normal noise of the same median size shows in one table of a hundred."""
    spread = np.median(np.abs(residuals)) / 0.6745
    far = np.abs(residuals) > normal_quantile(0.01 / len(residuals)) * spread
    return far & (far.any() and len(np.unique(values)) > _FEW_VALUES)
