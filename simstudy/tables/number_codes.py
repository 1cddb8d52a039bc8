"""Whether a column of repeating numbers holds the codes of clusters, or ages, ratings and the like.

Rows that share a rating or an age are alike too, but then so are those that are near in it.
"""

from math import log

import numpy as np
import pandas as pd

from simstudy.core.data import Floats, Integers
from simstudy.core.frames import as_numbers
from simstudy.learners.dependence.levels import between_levels, level_scores

FEWEST_JUDGED = 6  # with fewer levels, only a design makes clusters
MOST_RATINGS = 11
_ROUND, _DENSE, _SPARSE, _SKEWED = 100, 0.8, 0.1, 5
_TREND, _BEYOND_TREND, _EVEN, _JUMPING = 0.002, 0.01, 1e-3, 0.005  # levels of significance
_HEAPED, _ON_ROUND = 5, 0.5
_SMOOTH = 0.4  # a correlation between the means at neighbouring numbers
_MOST_NUMBERS, _MOST_ROWS = 200, 5000


def are_codes(labels: pd.Series, named: bool, variables: pd.DataFrame) -> bool:
    """Numbers that are `named` so or look like it, and along which the outcome has no trend.

    The `variables` are the outcome and then some of the formula's other columns.
    """
    numbers = labels.cat.categories.to_numpy(float)
    if named and not FEWEST_JUDGED <= len(numbers) <= MOST_RATINGS:
        return True
    sizes = labels.value_counts(sort=False).to_numpy()
    if not named and (numbers % 1).any():
        return False
    if not (named or _repeat_like_codes(numbers, sizes) or _jump(labels, sizes, variables)):
        return False
    return _has_no_trend(as_numbers(variables.iloc[:, 0]), labels, named)


def _repeat_like_codes(numbers: Floats, sizes: Integers) -> bool:
    """Codes count up from a round number, or repeat though far apart, or have equally many rows."""
    from scipy.special import chdtr

    span, count = np.ptp(numbers) + 1, len(numbers)
    if numbers[0] >= 0 and numbers[0] % _ROUND <= 1 and count >= _DENSE * span:
        return True
    if np.median(sizes) < 2:
        return False
    if np.mean(sizes == np.median(sizes)) >= _DENSE:
        return True
    if count < _SPARSE * span:  # as amounts are too, but those are skewed or mostly round
        return bool(numbers[-1] < _SKEWED * np.median(numbers) and np.mean(numbers % 5 > 0) > 0.2)
    mean = sizes.sum() / span
    return bool(chdtr(span - 1, sizes @ sizes / mean - sizes.sum()) < _EVEN)


def _jump(labels: pd.Series, sizes: Integers, variables: pd.DataFrame) -> bool:
    """Whether some variable plainly differs between the numbers, and as much between neighbours."""
    if np.median(sizes) < 2 or _are_heaped(labels.cat.categories.to_numpy(float), sizes):
        return False
    codes = labels.cat.codes.to_numpy(np.int64)
    rows = np.flatnonzero((codes >= 0) & (codes < _MOST_NUMBERS))[:_MOST_ROWS]
    for _, column in variables.iloc[rows].items():
        ranks = pd.Series(as_numbers(column)).rank().to_numpy(float)
        known = ~np.isnan(ranks)
        values, own = ranks[None, known], np.unique(codes[rows[known]], return_inverse=True)[1]
        if not len(own) or own.max() < FEWEST_JUDGED or not np.ptp(values):
            continue
        means = level_scores(values - values.mean(), own)[0]
        rough = means[1:] @ means[:-1] < _SMOOTH * len(means)
        if rough and between_levels(values, own).item() > -log(_JUMPING / variables.shape[1]):
            return True
    return False


def _are_heaped(numbers: Floats, sizes: Integers) -> bool:
    """As amounts are, on a few values or on round ones, with gaps between them."""
    on_round = sizes[numbers % 5 == 0].sum() / sizes.sum()
    heaped = sizes.max() > _HEAPED * np.median(sizes) or on_round > _ON_ROUND
    return bool(heaped and len(numbers) < _DENSE * (np.ptp(numbers) + 1))


def _has_no_trend(outcome: Floats, labels: pd.Series, named: bool) -> bool:
    """Unnamed numbers that are as few as ratings must also differ plainly beyond any trend."""
    from scipy.special import betainc, fdtrc

    numbers = labels.cat.categories.to_numpy(float)
    by_code = pd.Series(outcome, labels.index).groupby(labels, observed=True)
    means, weights = by_code.mean().to_numpy(), np.sqrt(by_code.size().to_numpy())
    fits = (np.polynomial.Polynomial.fit(numbers, means, degree, w=weights) for degree in (0, 2))
    flat, curved = (np.sum((weights * (means - fit(numbers))) ** 2) for fit in fits)
    free = len(means) - 3
    if not (curved > 0 and fdtrc(2, free, (flat - curved) / 2 / (curved / free)) > _TREND):
        return False
    # A trend that levels off at its ends is no parabola, but it keeps the means in order.
    with np.errstate(invalid="ignore"):  # equal means have no correlation
        straight = np.corrcoef([numbers, means, pd.Series(means).rank()])[0, 1:] ** 2
    if betainc(len(means) / 2 - 1, 0.5, max(1 - straight.max(), 0)) < _TREND:
        return False
    if named or len(numbers) > MOST_RATINGS or numbers[0] > _ROUND:
        return True
    within, left = (by_code.var(ddof=0) * weights**2).sum(), labels.count() - len(means)
    return bool(betainc(left / 2, free / 2, within / (within + curved)) < _BEYOND_TREND)
