"""A table with no column for its batches, whose signals are set anew for each of them.

A test along time learns from changes between neighbours, and such signals have very few. The runs
of rows that share a setting are the true units, so they serve better as clusters.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.groups import group_means
from simstudy.core.wording import listed
from simstudy.learners.dependence.measures import available_residuals
from simstudy.learners.dependence.sorting import SHORTEST_HOLD
from simstudy.tables.table import Table

_FEWEST_BATCHES = 6
# Likeness between neighbouring batches, in the outcome times a signal, that does little harm.
_HARMLESS = 0.06
_PLAIN = 2.0  # standard errors


def with_batches(table: Table, overrule: str) -> Table | None:
    """With the runs of equal settings for clusters, unless the outcome is a series through them."""
    signals = table.formula.signals
    runs = _runs(table.frame[list(signals)]) if table.cluster is None else None
    if runs is None or runs[-1] + 1 < _FEWEST_BATCHES:
        return None
    data = table.data_with_gaps(signals)
    left = np.nan_to_num([available_residuals(data, values) for values in (data.y, *data.x)])
    outcome, *others = (_likeness(values, runs) for values in left)
    if outcome * max(others) > _HARMLESS or _drifts_within(left[0], runs):
        return None
    note = (
        f"Runs of rows with one value of {listed(signals, 4)} are alike in {table.formula.outcome}"
        f" too, so the {runs[-1] + 1} runs are tested as batches; add cluster() of a batch column "
        f"to the formula to declare that, or overrule it with {overrule}."
    )
    batches = pd.Series(runs, table.frame.index, name=f"run of {signals[0]}")
    return replace(table, cluster=batches, notes=(note, *table.notes), finding=note)


def _runs(signals: pd.DataFrame) -> np.ndarray | None:
    """Each row's run of equal values, which a gap does not end. None if the runs are short."""
    changes = np.zeros(len(signals), bool)
    for _, column in signals.items():
        changes[1:] |= np.diff(pd.factorize(column.ffill().bfill())[0]) != 0
        if changes.sum() >= len(changes) / SHORTEST_HOLD:
            return None
    return changes.cumsum()


def _likeness(values: Floats, runs: np.ndarray) -> float:
    """The correlation of each run's mean with the next, which centring lowers by 1 / runs."""
    means = np.bincount(runs, values) / np.bincount(runs)
    means -= means.mean()
    return max(float(means[1:] @ means[:-1] / (means @ means or 1) + 1 / len(means)), 0)


def _drifts_within(values: Floats, runs: np.ndarray) -> bool:
    """Whether neighbours are more alike than other rows of their run, which a filter can use."""
    left, inside = values - group_means(values, runs), np.diff(runs) == 0
    variance = left @ left / inside.sum()
    steps = np.mean(np.diff(left)[inside] ** 2) / 2
    return bool(variance - steps > _PLAIN * variance / np.sqrt(inside.sum()))
