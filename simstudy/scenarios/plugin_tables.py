"""Call a plug-in scenario once, and read what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.adapters import Untestable
from simstudy.core.data import Data
from simstudy.core.formula import Formula, find_column
from simstudy.usercode.global_streams import global_streams_kept, point_global_streams_at


@dataclass(frozen=True)
class DrawnTable:
    """A data set, any `truths` that came with it, and the columns that the formula leaves out."""

    data: Data
    truths: Mapping[str, float]
    unused: Sequence[str]

    @property
    def has_truth(self) -> tuple[str, ...]:
        return tuple(sorted(self.truths))


def drawn_table(function: Any, formula: Formula, n: int, rng: np.random.Generator) -> DrawnTable:
    import pandas as pd

    from simstudy.core.frames import data_from_frame, with_structure

    with global_streams_kept():
        point_global_streams_at(rng)
        answer = function(n, rng)
    frame, truth = answer if isinstance(answer, tuple) and len(answer) == 2 else (answer, None)
    if not isinstance(frame, pd.DataFrame):
        raise Untestable(f"it returned {type(answer).__name__}, not a DataFrame")
    if not 0 < len(frame) <= n:
        raise Untestable(f"it returned {len(frame)} rows when asked for {n}")
    frame = frame if frame.columns.inferred_type == "string" else frame.rename(columns=str)
    formula = formula.against(frame.columns)
    data = data_from_frame(frame, formula)
    if any(column.classes == 2 for column in (data.layout.outcome, *data.layout.signals)):
        from simstudy.tables.contrasts import with_contrasts

        data = data_from_frame(with_contrasts(data.to_frame(), formula), formula)
    data = with_structure(data, *_structure(frame, formula))
    if any(np.isinf(values).any() for values in (data.x, data.y, data.z)):
        raise Untestable("its table has an infinite value")
    named = set(formula.names)
    unused = [name for name in frame.columns.tolist() if name not in named]
    return DrawnTable(data, _truths(truth, data.layout.signal_names), unused)


def _truths(truth: Any, signals: Sequence[str]) -> dict[str, float]:
    if truth is None:
        return {}
    if not hasattr(truth, "items") and len(signals) > 1:
        example = {signals[0]: 0.3}
        raise Untestable(f"it has several signals, so its truth must name them, as in {example}")
    found = {}
    for name, value in truth.items() if hasattr(truth, "items") else [(signals[0], truth)]:
        number = np.asarray(value)
        if number.size != 1 or number.dtype.kind not in "fiu" or not np.isfinite(number).all():
            raise Untestable("the truth that it returned is not one finite number for each signal")
        found[find_column(str(name), signals, "signal")] = float(number.item())
    return found


def _structure(frame: Any, formula: Formula) -> tuple[Any, Any]:
    """The columns of clusters and of times, or None for one that the formula does not name."""
    cluster, time = (frame[name] if name else None for name in (formula.cluster, formula.time))
    if any(column is not None and column.isna().any() for column in (cluster, time)):
        raise Untestable("a row of its table has no cluster, or no time")
    if time is not None and time.dtype.kind not in "fiumM":
        raise Untestable(f"its column {time.name!r} holds neither numbers nor dates")
    return cluster, time
