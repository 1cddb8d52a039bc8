"""Telling a table that was sorted by a column from one whose rows are in the order of time."""

import numpy as np

from simstudy.core.data import Floats, Integers

# The shares of all steps that may go the wrong way, and that must remain to judge by.
_MOST_RESTARTS = 0.1
_FEWEST_STEPS = 8
_MOST_TIES = 0.05
_MOST_LEVELS = 12
_IN_STEP = 0.85
SHORTEST_HOLD = 3


def is_sorted(values: Floats, groupings: list[Integers]) -> bool:
    """Whether the values only rise or only fall: overall, in some groups, or in a few long runs."""
    known = ~np.isnan(values)
    return _runs_one_way(np.diff(values[known])) or any(
        is_sorted_within(values, codes) for codes in groupings
    )


def is_sorted_within(values: Floats, groups: Integers) -> bool:
    steps = steps_within(values[None], groups)[0]
    return bool(len(steps) >= _FEWEST_STEPS and (steps > 0).any() != (steps < 0).any())


def in_one_run_each(values: Floats) -> bool:
    """Whether each combination of the (variables, n) values has one run of rows.

    So it has for measurements that are held for a while, so the first two must have few levels.
    """
    values = values[:, ~np.isnan(values).any(axis=0)]
    runs = values[:, np.diff(values, prepend=np.nan).any(axis=0)]
    if runs.shape[1] > values.shape[1] / 2 or any(
        len(np.unique(own)) > _MOST_LEVELS for own in runs[:2]
    ):
        return False
    return np.unique(runs, axis=1).shape[1] == runs.shape[1]


def sorting_key(values: Floats) -> Floats:
    """The values; or whether each is the least, where a table lists its zeros apart."""
    least = np.where(np.isnan(values), np.nan, values == np.fmin.reduce(values))
    one_border = np.count_nonzero(np.diff(least[~np.isnan(least)])) == 1
    apart = one_border and np.nansum(least) >= _FEWEST_STEPS and not is_sorted(values, [])
    return least if apart and not _is_held(values[least == 0]) else values


def _is_held(values: Floats) -> bool:
    """Whether they come in runs and seldom return, as the settings of batches do."""
    runs = 1 + np.count_nonzero(np.diff(values))
    return bool(1 < runs <= min(2 * len(np.unique(values)), len(values) / SHORTEST_HOLD))


def _runs_one_way(steps: Floats) -> bool:
    """A smooth series also has long runs, but it turns back step by step and not in one jump."""
    steps = steps[steps != 0]
    against = steps < 0 if 2 * np.count_nonzero(steps < 0) < len(steps) else steps > 0
    if not against.any():
        return bool(len(steps))
    return against.mean() <= _MOST_RESTARTS and not (against[1:] & against[:-1]).any()


def steps_within(values: Floats, groups: Integers) -> Floats:
    """From each row to the next of its group, for (variables, n) values; a gap is stepped over."""
    order = np.argsort(groups, kind="stable")
    order = order[~np.isnan(values[:, order]).any(axis=0)]
    return np.diff(values[:, order])[:, np.diff(groups[order]) == 0]


def is_smooth(steps: Floats) -> bool:
    """Whether the values turn far less often than independent ones, with or without a trend."""
    if len(steps) < _FEWEST_STEPS or np.mean(steps == 0) > _MOST_TIES:
        return False
    rising = steps[steps != 0] > 0
    turns, count = np.count_nonzero(rising[1:] != rising[:-1]), len(rising) - 1
    return bool(turns < 2 * count / 3 - 4.5 * np.sqrt(8 * count / 45))


def grow_apart(steps: Floats) -> bool:
    """Whether two columns only rise or fall, as totals do, and neither sets the other's pace."""
    if (
        steps.shape[1] < _FEWEST_STEPS
        or (np.abs(np.sign(steps).mean(axis=1)) < 1 - _MOST_TIES).any()
    ):
        return False
    speeding = np.diff(np.abs(steps)) > 0
    return bool(np.mean(speeding[0] == speeding[1]) < _IN_STEP)
