"""Experiments that are typed in blocks, whose settings make neighbouring outcomes alike."""

from itertools import combinations

import numpy as np

from simstudy.core.data import Floats

_MOST_LEVELS = 10
_UNEVEN = 0.25  # the share by which a block may be longer or shorter, as rows get lost
_MOST_CROSSED = 5


def is_set_in_blocks(values: Floats) -> bool:
    """Whether a signal has few values, and changes after about the same number of rows."""
    lengths = _block_lengths(values)
    usual = np.median(lengths)
    even = np.all(np.abs(lengths - usual) <= _UNEVEN * usual)
    return bool(even) and 1 < len(np.unique(values)) <= _MOST_LEVELS


def effects_of(settings: Floats) -> Floats:
    """Terms for the settings' effects: a line in each, products of two, and a mean for each level.

    Levels that come only once get no means, since those would take out any drift as well.
    """
    lines = settings - settings.mean(axis=1, keepdims=True)
    lines /= lines.std(axis=1, keepdims=True)
    pairs = combinations(lines, 2) if len(lines) <= _MOST_CROSSED else ()
    terms = [*lines, *(first * second for first, second in pairs)]
    for values in settings:
        if len(_block_lengths(values)) >= 2 * len(levels := np.unique(values)):
            terms += [*(values == levels[2:, None])]
    return np.array(terms, float)


def _block_lengths(values: Floats) -> Floats:
    return np.diff(np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan)))
