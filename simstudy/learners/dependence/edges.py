"""Where each turn of a recurring peak begins and ends, if its calendar may be a little off.

A mark that is wider than its peak leaves part of that peak in outcome and signal alike.
"""

import numpy as np
from scipy import ndimage

from simstudy.core.data import Floats, Mask

_PRICE = 1.5  # in log-likelihood, of a moment that departs from the calendar
_ROUNDS = 5
_TINY = 1e-9


def with_fitted_edges(marked: Mask, series: Floats, slack: int) -> Mask:
    """For the outcome and then the signals, as (variables, moments)."""
    reach = 2 * slack + 1
    doubtful = ndimage.maximum_filter1d(marked, reach) > ndimage.minimum_filter1d(marked, reach)
    pair = series[[0, 1 + int(np.abs(series[1:] @ marked).argmax())]]
    inside, left = marked, pair
    for _ in range(_ROUNDS):
        gains, left = _gains_of_changing(inside, pair, left)
        gains = doubtful * (gains - np.where(inside == marked, _PRICE, -_PRICE))
        # Neighbours are judged by each other, so only one of them changes at a time.
        changed = inside ^ ((gains > 0) & (gains == ndimage.maximum_filter1d(gains, 3)))
        inside = changed if changed.any() else inside
    return inside


def _gains_of_changing(inside: Mask, pair: Floats, left: Floats) -> tuple[Floats, Floats]:
    """For each moment; and what the peak leaves, which is taken to follow its last value."""
    memory = (np.vecdot(left[:, 1:], left[:, :-1]) / (np.vecdot(left, left) + _TINY))[:, None]
    peak = inside - inside.mean()
    term, news = (own[..., 1:] - memory * own[..., :-1] for own in (peak, pair))
    heights = (np.vecdot(term, news) / (np.vecdot(term, term) + _TINY))[:, None]
    errors = np.pad(news - heights * term, ((0, 0), (1, 1)))
    steps = heights * np.where(inside, -1, 1)
    gains = steps * (errors[:, :-1] - memory * errors[:, 1:]) - (1 + memory**2) * steps**2 / 2
    return (gains / (errors.var(axis=1, keepdims=True) + _TINY)).sum(axis=0), pair - heights * peak
