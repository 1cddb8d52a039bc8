"""Signs of time that are enough where a table has dates, though not in the order of its rows.

Dates cannot come from sorting. So a signal that only rises with them was truly set by the time, and
a likeness between neighbours needs less proof.
"""

from math import log

import numpy as np
from scipy.special import log_ndtr

from simstudy.core.data import Floats, Integers
from simstudy.core.groups import constant_within
from simstudy.learners.dependence.designs import is_set_in_blocks
from simstudy.learners.dependence.evidence import standardised
from simstudy.learners.dependence.examination import FEWEST_EXAMINED, Examination, arranged
from simstudy.learners.dependence.sorting import SHORTEST_HOLD

# In standard errors. An outcome that moves less with a step is in no danger of being called linked.
# One that steps beyond a trend, and has none of its own, shows a link and no more.
_MOVES, _BEYOND_A_TREND, _OWN_TREND = 1.3, 1.75, 2.0
# Evidence is -log p, for each variable and for the two together.
_EACH, _TOGETHER = -log(0.16), -log(0.003)
# A longer series shows any likeness that could mislead a test.
_SHORT = 200
_DEGREE = 3
FEWEST_DATED = 8
_BACK, _IN_STEPS = 0.2, 0.75  # shares of a signal's moves
# In fewer rows than are examined, for each variable and for the two together.
_EACH_OF_FEW, _FEW_TOGETHER = -log(0.1), -log(0.002)


def dated_signals(table: Examination, time: Floats, in_z: bool, times: int) -> tuple[int, ...]:
    """The signals that call for this one of some `times`, which may itself be `in_z`."""
    order, where = arranged(None, time, len(time))
    count = where.moments.shape[1] - 1
    if count < FEWEST_DATED:
        return ()
    if len(order) < FEWEST_EXAMINED:
        return _in_a_few_rows(table, order, time[order], times)
    owners, signals = table.owners[::2], table.data.x[:, order]
    steps = [j for j, values in enumerate(signals) if _steps_one_way(values, time[order])]
    # In a design that is run in standard order, some factor always changes just once.
    if any(is_set_in_blocks(values) for j, values in enumerate(signals) if j not in steps):
        return ()
    rows, trend = table.residuals[:, order], time[order] - time[order].mean()
    parts = [(j - 1, x) for j, x in zip(owners, rows, strict=True) if j - 1 in steps]
    outcomes = rows[owners == 0]
    found = {j for j, x in parts if in_z or any(_may_be_a_trend(y, x, trend) for y in outcomes)}
    if FEWEST_EXAMINED <= count <= _SHORT:
        levels = standardised(where.moment_scores(table.scores[::2, order]))
        outcome, price = levels[owners == 0], log(times * (len(owners) - 1))
        found |= {
            j - 1 for j, x in zip(owners, levels, strict=True) if j and _alike(outcome, x, price)
        }
    return tuple(sorted(map(int, found)))


def _in_a_few_rows(
    table: Examination, order: Integers, time: Floats, times: int
) -> tuple[int, ...]:
    """So few cannot show that the outcome drifts beyond a link, so it need only drift.

    A test along time then costs little, unless the signal is a series of doses.
    """
    owners, series = table.owners[::2], standardised(table.residuals[:, order])
    trends = np.array([_score(values, time - time.mean(), []) for values in series])
    found = np.array([_by_neighbours(series), -log_ndtr(-np.abs(trends)) - log(2)])
    outcome = found[:, owners == 0].max(axis=1, keepdims=True)
    own = found - log(times * (len(owners) - 1))
    shared = (np.minimum(own, outcome) > _EACH_OF_FEW) & (own + outcome > _FEW_TOGETHER)
    free = [j for j, values in enumerate(table.data.x[:, order]) if not _may_be_doses(values)]
    return tuple(np.intersect1d(owners[shared.any(axis=0)] - 1, free).astype(int).tolist())


def _may_be_doses(values: Floats) -> bool:
    """Whether they only go one way, or do so in a few large steps with a little noise between."""
    steps = np.diff(values[~np.isnan(values)])
    back, on = sorted((way * steps).clip(0).sum() for way in (1, -1))
    largest = np.sort(np.abs(steps))[2 * len(steps) // 3 :].sum()
    return bool(not back or (back < _BACK * on and largest > _IN_STEPS * (back + on)))


def _by_neighbours(series: Floats) -> Floats:
    """Taking out the mean lowers a lag's products by about 1."""
    return -log_ndtr(-(np.vecdot(series[:, 1:], series[:, :-1]) + 1) / np.sqrt(series.shape[1]))


def _steps_one_way(values: Floats, time: Floats) -> bool:
    """Whether the time sets the values, which are held for a while and only rise or only fall."""
    known = ~np.isnan(values)
    steps = np.diff(values[known])
    one_way = (steps > 0).any() != (steps < 0).any()
    held = SHORTEST_HOLD * np.count_nonzero(steps) < len(steps)
    return bool(one_way and held and constant_within(values[None, known], time[known])[0])


def _may_be_a_trend(outcome: Floats, step: Floats, trend: Floats) -> bool:
    if abs(_score(outcome, step, [])) < _MOVES:
        return False
    beyond = _score(outcome, step, [trend]) * np.sign(outcome @ step)
    return bool(beyond < _BEYOND_A_TREND or abs(_score(outcome, trend, [step])) > _OWN_TREND)


def _score(outcome: Floats, term: Floats, given: list[Floats]) -> float:
    """The t statistic of one term, beside a constant and some `given` ones."""
    others, pair = np.transpose([np.ones(len(term)), *given]), np.transpose([outcome, term])
    y, x = standardised((pair - others @ np.linalg.lstsq(others, pair)[0]).T)
    correlation = x @ y / len(x)
    return float(correlation * np.sqrt((len(x) - 3) / max(1 - correlation**2, 1e-12)))


def _alike(outcomes: Floats, signal: Floats, price: float) -> bool:
    """Whether both follow their last values, or both have a trend, beyond a link between them."""
    n, powers = len(signal), np.vander(signal, _DEGREE + 1)
    left = outcomes - (powers @ np.linalg.lstsq(powers, outcomes.T, 1e-6)[0]).T
    series, line = standardised(np.vstack([signal, left])), np.arange(n, dtype=float)
    slopes = [_score(signal, line, []), *(_score(y, line, [signal]) for y in outcomes)]
    for found in (_by_neighbours(series), -log_ndtr(-np.abs(slopes)) - log(2)):
        own, other = found[0] - price, found[1:].max() - log(len(outcomes))
        if min(own, other) > _EACH and own + other > _TOGETHER:
            return True
    return False
