"""A user's function of the rows, as a measure."""

from collections.abc import Callable
from functools import cache, partial
from math import nan, sqrt
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.adapters import describe
from simstudy.core.data import Floats
from simstudy.summary.cell_rows import REPLICATE
from simstudy.summary.statistics import Samples, Statistic, Unanswerable, resampled_error
from simstudy.support.errors import InputError

OwnMeasure = Callable[[pd.DataFrame], Any]


class FunctionFailed(Unanswerable):
    """The user's function raised, as it does on a method that lacks one of its columns."""


def own_statistic(name: str, function: OwnMeasure) -> Statistic:
    numbers = partial(_numbers, name, function)
    return Statistic(partial(_value, numbers), partial(_error, numbers))


def mean_of(column: str) -> Statistic:
    def numbers(samples: Samples) -> Floats:
        return samples.own[column]

    return Statistic(partial(_value, numbers), partial(_error, numbers), needs=(column,))


def _value(numbers: Callable[[Samples], Floats], samples: Samples, alpha: float = nan) -> float:
    found = numbers(samples)
    known = found[~np.isnan(found)]
    return float(known.mean()) if known.size else nan


def _error(numbers: Callable[[Samples], Floats], samples: Samples, alpha: float) -> float:
    found = numbers(samples)
    if found.ndim == 0:
        return resampled_error(partial(_value, numbers), [samples])
    known = found[~np.isnan(found)]
    return float(known.std(ddof=1) / sqrt(len(known))) if len(known) > 1 else nan


def _numbers(name: str, function: OwnMeasure, samples: Samples) -> Floats:
    """The function's one number, or its number for each replicate."""
    rows = _frame(samples)
    try:
        answer = function(rows)
    except Exception as error:
        method, columns = samples.cell.method.name, ", ".join(rows.columns)
        raise FunctionFailed(
            f"it raised {describe(error)} on the rows of {method}, which have {columns}"
        ) from error
    found = np.asarray(nan if answer is None or answer is pd.NA else answer)
    if found.dtype.kind in "fiub" and found.size == 1:
        return found.astype(float).reshape(())
    if found.dtype.kind in "fiub" and found.shape == samples.own[REPLICATE].shape:
        return found.astype(float)
    shape = f" of shape {found.shape}" if found.ndim else ""
    raise InputError(
        f"Measure {name!r} gave {type(answer).__name__}{shape}. Return one number, or one for each "
        "row."
    )


def _frame(samples: Samples) -> pd.DataFrame:
    """A copy in one block of numbers, which is several times quicker to make than a mixed table."""
    cell = samples.cell
    settings = {**cell.method.swept, **cell.scenario.swept, "effect": cell.scenario.effect}
    numeric = {key: value for key, value in settings.items() if isinstance(value, Real)}
    columns = numeric | {"n": cell.cell.n} | samples.own
    block = np.empty((len(columns), len(samples.own[REPLICATE])))
    for row, values in zip(block, columns.values(), strict=True):
        row[:] = values
    return pd.DataFrame(block.T, columns=_labels(*columns).view(), copy=False)


@cache
def _labels(*names: str) -> pd.Index:
    return pd.Index(names, dtype=object)
