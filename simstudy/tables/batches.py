"""A table with no column for its batches, whose signals are set anew for each of them.

A test along time learns from changes between neighbours, and such signals have very few. The runs
of rows that share a setting are the true units, so they serve better as clusters.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from simstudy.core.data import FEWEST_CLUSTERS, Floats
from simstudy.core.groups import group_means
from simstudy.core.wording import listed
from simstudy.learners.dependence.measures import available_residuals
from simstudy.learners.dependence.sorting import SHORTEST_HOLD
from simstudy.tables.found_notes import with_advice
from simstudy.tables.table import Table

# Likeness between neighbouring batches, in the outcome times a signal, that does little harm.
_HARMLESS = 0.06
_FOLLOWING = 0.3  # likeness between neighbouring batches that marks a slow drift
_PLAIN = 2.0  # standard errors
_NEAR = 3  # rows


def with_batches(table: Table) -> Table | None:
    """With the runs of equal settings for clusters, unless the outcome is a series through them."""
    signals = table.formula.signals
    if table.cluster is not None:
        return None
    known = table.in_only(table.frame[list(signals)].notna().to_numpy().any(axis=1))
    runs = _runs(known.frame[list(signals)])
    if runs is None or runs[-1] + 1 < FEWEST_CLUSTERS:
        return None
    data = known.data_with_gaps(signals)
    left = np.nan_to_num([available_residuals(data, values) for values in (data.y, *data.x)])
    outcome, *others = (_likeness(values, runs) for values in left)
    if outcome * max(others) > _HARMLESS or _is_a_series(left, runs):
        return None
    note = with_advice(
        f"Runs of rows with one value of {listed(signals, 4)} are alike in {table.formula.outcome}"
        f" too, so the {runs[-1] + 1} runs are tested as batches",
        "cluster() of a batch column",
    )
    batches = pd.Series(runs, known.frame.index, name=f"run of {signals[0]}")
    batches = batches.reindex(table.frame.index).ffill().bfill().astype(np.int64)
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


def _is_a_series(variables: Floats, runs: np.ndarray) -> bool:
    """Whether the outcome, which comes first, drifts within the runs in a way a filter can use.

    Neighbouring batches with one setting also make a run uneven. But they do so by rare jumps,
    which hardly part rows that are near, and they leave each run unlike the next.
    """
    y, inside = variables[0], np.diff(runs) == 0
    left, steps = y - group_means(y, runs), np.mean(np.diff(y)[inside] ** 2) / 2
    error = _PLAIN / np.sqrt(inside.sum())
    if steps >= (1 - error) * (left @ left) / inside.sum():
        return False
    longer = (y[_NEAR:] - y[:-_NEAR])[runs[_NEAR:] == runs[:-_NEAR]]
    if steps * len(longer) < (1 - np.sqrt(2) * error) * (longer @ longer) / 2:
        return True
    slopes = np.linalg.lstsq(variables[1:].T, y)[0]
    return _likeness(y - slopes @ variables[1:], runs) > _FOLLOWING
