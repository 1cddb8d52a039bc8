"""Telling a table that was sorted by a column from one whose rows are in the order of time."""

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from simstudy.core.data import Floats, Integers
from simstudy.learners.dependence.scores import rank_scores

# The shares of all steps that may go the wrong way, and that must remain to judge by.
_MOST_RESTARTS = 0.1
_FEWEST_STEPS = 8
_MOST_TIES = 0.05
_MOST_LEVELS = 12
_IN_STEP = 0.85
_ROWS_PER_BEND, _MOST_BENDS = 8, 16
_REWEIGHTINGS = 5
_HALF_TAKEN_BACK = -0.5
_EVEN, _LEAST_ROUGHNESS = 1e-6, 0.2  # shares of the mean step
_PLAIN, _IN_PROPORTION = 4.0, 2.0  # standard errors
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


def is_in_runs(codes: Integers) -> bool:
    """Whether each level has one run of rows."""
    return bool(np.count_nonzero(np.diff(codes)) < len(np.unique(codes)))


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
    return least if apart and not _comes_in_batches(values[least == 0]) else values


def _comes_in_batches(values: Floats) -> bool:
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


def wanders(steps: Floats, sorted_steps: Floats) -> bool:
    """Whether the values follow their neighbours beyond any smooth link to the sorted column.

    Independent noise takes half of each step back at the next, so that their correlation is -1/2.
    A link that is too intricate to fit raises that too, but shows in the sizes of the steps.
    """
    n = len(steps)
    if n < _FEWEST_STEPS or np.mean(steps == 0) > _MOST_TIES:
        return False
    left, spent = _beyond_a_link(steps, sorted_steps)
    if is_smooth(steps) and is_smooth(left):
        return True
    sizes = [rank_scores(size, size)[0] for size in np.abs([steps, sorted_steps])]
    kept = _next_step_correlation(left) * n / (n - spent) - _HALF_TAKEN_BACK
    return bool(kept > _PLAIN * np.sqrt(0.5 / n) and np.dot(*sizes) < _IN_PROPORTION * np.sqrt(n))


def _next_step_correlation(steps: Floats) -> float:
    scores = rank_scores(steps, steps)[0]
    return float(scores[1:] @ scores[:-1] / len(scores))


def _beyond_a_link(steps: Floats, sorted_steps: Floats) -> tuple[Floats, int]:
    """What a slowly changing slope leaves, and the terms spent. Outliers get little weight."""
    n, left = len(steps), steps
    degree = min(n // _ROWS_PER_BEND + 1, _MOST_BENDS)
    terms = sorted_steps[:, None] * chebvander(np.linspace(-1, 1, n), degree)
    for _ in range(_REWEIGHTINGS):
        weights = 1 / np.sqrt(np.maximum(np.abs(left), np.median(np.abs(left))) + 1e-300)
        left = steps - terms @ np.linalg.lstsq(terms * weights[:, None], steps * weights)[0]
    return left, degree + 1


def grow_apart(steps: Floats) -> bool:
    """Whether two columns only rise or fall, as totals do, and neither sets the other's pace."""
    if (
        steps.shape[1] < _FEWEST_STEPS
        or (np.abs(np.sign(steps).mean(axis=1)) < 1 - _MOST_TIES).any()
    ):
        return False
    # An even grid sets no pace, but noise about a steep link is taken back, and a total's is not.
    even = np.ptp(steps, axis=1) < _EVEN * np.abs(steps).mean(axis=1)
    if even.sum() == 1:
        other, grid = steps[np.argsort(even)]
        left = _beyond_a_link(other, grid)[0]
        rough = np.abs(left).sum() > _LEAST_ROUGHNESS * np.abs(other).sum()
        return bool(rough) and _next_step_correlation(left) > _HALF_TAKEN_BACK * 2 / 3
    speeding = np.diff(np.abs(steps)) > 0
    return bool(np.mean(speeding[0] == speeding[1]) < _IN_STEP)
