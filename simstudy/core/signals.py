"""Change which columns of a data set are its signals, and which its conditions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from simstudy.core.data import Column, Data


def with_only_signals(data: Data, kept: Sequence[int]) -> Data:
    """With the signals at these positions alone."""
    layout = replace(data.layout, signals=tuple(data.layout.signals[j] for j in kept))
    return replace(data, layout=layout, x=data.x[list(kept)])


def with_signals_in_z(data: Data, chosen: Sequence[int]) -> Data:
    """With the signals at these positions among the conditions too, as numbers."""
    numeric = tuple(Column(data.layout.signal_names[j]) for j in chosen)
    layout = replace(data.layout, conditions=data.layout.conditions + numeric)
    return replace(data, layout=layout, z=np.vstack([data.z, data.x[list(chosen)]]))


def with_only_conditions(data: Data, conditions: list[int]) -> Data:
    layout = replace(data.layout, conditions=tuple(data.layout.conditions[i] for i in conditions))
    return replace(data, layout=layout, z=data.z[conditions])


def without_conditions(data: Data, left_out: list[int]) -> Data:
    return (
        with_only_conditions(data, [i for i in range(len(data.z)) if i not in left_out])
        if left_out
        else data
    )
