"""How the outcome and the signals differ between the levels of a factor. Evidence is -log p."""

from math import log

import numpy as np
from scipy.special import betainc, fdtrc

from simstudy.core.data import Floats, Integers
from simstudy.core.groups import group_means
from simstudy.learners.dependence.evidence import by_levels, standardised

_ALIKE, _BREAKING = 0.05, 0.01  # levels of significance
_FOLLOWING = 0.1  # a correlation
_AT_ALL = -log(0.4)
_TINY = 1e-12


def against_link(values: Floats, codes: Integers) -> Floats:
    """Three rows for the signals, which follow the outcome in these filtered `values`.

    They are the share of each that varies within levels, the standard errors between its slopes
    within and between them, and the evidence that the outcome differs by level beyond a link.
    """
    y, x, means = values[0], values[1:], level_means(values, codes)
    taken, slopes = np.mean(means[1:] ** 2, axis=1), x @ y / len(y)
    kept = (1 - taken).clip(0)
    errors = np.sqrt((len(y) * taken * kept * (1 - slopes**2)).clip(0)) + 1e-9
    gaps = np.abs(x @ means[0] - len(y) * slopes * taken) / errors
    evidence = between_levels(np.vstack([y, y - slopes[:, None] * x]), codes)[:, 0]
    return np.array([kept, gaps * np.sqrt(kept), np.minimum(evidence[0], evidence[1:])])


def slopes_apart(values: Floats, codes: Integers) -> Floats:
    """For each signal, the standard errors between the outcome's slopes within and between levels.

    Each level is one draw, which may follow the one before it.
    """
    sizes = np.bincount(codes)
    means = np.array([np.bincount(codes, own) for own in values]) / sizes
    inner = values - means[:, codes]
    within, within_variance = _slopes(inner[0], inner[1:], len(codes) - len(sizes))
    means = (means - values.mean(axis=1, keepdims=True)) * np.sqrt(sizes)
    x, y = means[1:], means[0] - within[:, None] * means[1:]
    memory = (np.vecdot(y[:, 1:], y[:, :-1]) / np.vecdot(y, y).clip(_TINY)).clip(0)[:, None]
    y, x = (own[:, 1:] - memory * own[:, :-1] for own in (y, x))
    gap, variance = _slopes(y, x, len(sizes) - 2)
    return np.abs(gap) / np.sqrt(variance + within_variance + _TINY)


def runs_on(values: Floats, codes: Integers) -> bool:
    """Whether values in order follow their neighbours, and pass smoothly from level to level."""
    inside, inner = np.diff(codes) == 0, values - level_means(values[None], codes)[0]
    if (inner[1:] * inner[:-1]) @ inside <= _FOLLOWING * (inner @ inner):
        return False
    steps = np.diff(values) ** 2
    ratio = steps[~inside].mean() / steps[inside].mean()
    return bool(fdtrc(np.sum(~inside), np.sum(inside), ratio) > _BREAKING)


def _slopes(y: Floats, x: Floats, free: int) -> tuple[Floats, Floats]:
    """And their variances, for centred variables that have so many degrees of freedom."""
    squares = np.vecdot(x, x).clip(_TINY)
    slopes = np.vecdot(x, y) / squares
    return slopes, (np.vecdot(y, y) / squares - slopes**2).clip(0) / max(free - 1, 1)


def alike_by_level(values: Floats, codes: Integers) -> Floats:
    """For each signal, that it and the outcome differ by level in one pattern; 0 unless each does.

    Their sum is tested, with the sign of their correlation, which keeps the test exact.
    """
    y, x = values[0], values[1:]
    each = between_levels(values, codes)[:, 0] > _AT_ALL
    together = between_levels(y + np.where(x @ y < 0, -1, 1)[:, None] * x, codes)[:, 0]
    return together * each[0] * each[1:]


def as_replicates(values: Floats, codes: Integers, units: Integers) -> tuple[Floats, Integers]:
    """The values and codes of what counts as one draw from a level: a row, or a unit's rows there.

    Rows count singly unless the units within a level differ, as days with levels of their own do.
    """
    _, firsts, cells = np.unique(units * (codes.max() + 1) + codes, True, True)
    if not codes.max() + 1 < len(firsts) < len(codes):
        return values, codes
    in_levels, in_cells = (np.var(values - level_means(values, c), axis=1) for c in (codes, cells))
    left = np.minimum((in_cells + 1e-12) / (in_levels + 1e-12), 1)
    chances = betainc((len(codes) - len(firsts)) / 2, (len(firsts) - codes.max() - 1) / 2, left)
    if chances.min() * len(chances) > _ALIKE:
        return values, codes
    return level_scores(values, cells), codes[firsts]


def level_scores(values: Floats, codes: Integers) -> Floats:
    """A standardised score for each level, which all have rows."""
    sums = np.array([np.bincount(codes, own) for own in values])
    return standardised(sums / np.sqrt(np.bincount(codes)))


def share_within(values: Floats, codes: Integers) -> Floats:
    """For each standardised variable, the share of its variance that the levels leave."""
    return 1 - np.mean(level_means(values, codes) ** 2, axis=1)


def level_means(values: Floats, codes: Integers) -> Floats:
    """For each row, those of its level."""
    return np.array([group_means(own, codes) for own in values])


def between_levels(values: Floats, codes: Integers) -> Floats:
    order = np.argsort(codes, kind="stable")
    return by_levels(values[:, order], np.flatnonzero(np.diff(codes[order], prepend=-1, append=-1)))
