"""Experiments that are typed in blocks, whose settings make neighbouring outcomes alike."""

from itertools import combinations

import numpy as np
from scipy.special import betainc

from simstudy.core.data import Floats

_MOST_LEVELS = 10
_UNEVEN = 0.25  # the share by which a block may be longer or shorter, as rows get lost
_MOST_CROSSED = 5
_PLAIN_BEND = 0.01  # a level of significance


def is_set_in_blocks(values: Floats) -> bool:
    """Whether a signal has few values, and changes after about the same number of rows."""
    lengths = _block_lengths(values)
    usual = np.median(lengths)
    even = np.all(np.abs(lengths - usual) <= _UNEVEN * usual)
    return bool(even) and 1 < len(np.unique(values)) <= _MOST_LEVELS


def effects_of(settings: Floats, outcome: Floats) -> Floats:
    """Terms for the settings' effects: a line in each, products of two, and a mean for each level.

    Levels that come only once get at most a parabola, since means would take out any drift as well.
    """
    lines = settings - settings.mean(axis=1, keepdims=True)
    lines /= lines.std(axis=1, keepdims=True)
    pairs = combinations(lines, 2) if len(lines) <= _MOST_CROSSED else ()
    terms = [*lines, *(first * second for first, second in pairs)]
    for values, line in zip(settings, lines, strict=True):
        if len(_block_lengths(values)) >= 2 * len(levels := np.unique(values)):
            terms += [*(values == levels[2:, None])]
        elif _bends(outcome, line):
            terms.append(line**2)
    return np.array(terms, float)


def _bends(outcome: Floats, setting: Floats) -> bool:
    """Whether a parabola fits the levels' means plainly better than a line does."""
    known = ~np.isnan(outcome)
    levels, codes = np.unique(setting[known], return_inverse=True)
    if len(levels) <= 3:
        return False
    means = np.bincount(codes, outcome[known]) / np.bincount(codes)
    straight, bent = (np.polyfit(levels, means, degree, full=True)[1].sum() for degree in (1, 2))
    return bool(
        bent < straight and betainc((len(levels) - 3) / 2, 0.5, bent / straight) < _PLAIN_BEND
    )


def _block_lengths(values: Floats) -> Floats:
    return np.diff(np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan)))
