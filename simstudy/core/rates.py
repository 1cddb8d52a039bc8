"""Uncertainty of a rate, and correction for testing several signals."""

from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from simstudy.core.data import Floats

Adjust = Literal["none", "bonferroni", "holm", "bh"]
ADJUST_NAMES = {"bonferroni": "Bonferroni", "holm": "Holm", "bh": "Benjamini–Hochberg"}


def normal_quantile(level: float) -> float:
    """The multiple of a standard error in a two-sided interval that misses `level` of the time."""
    return NormalDist().inv_cdf(1 - level / 2)


def wilson(count: Any, total: Any, level: float = 0.05) -> tuple[Any, Any]:
    """Wilson's interval for arrays of counts (scipy's takes one count at a time)."""
    square = normal_quantile(level) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.sqrt(square * (np.divide(count * (total - 1.0 * count), total) + square / 4))
    low, high = ((count + square / 2 + sign * spread) / (total + square) for sign in (-1, 1))
    return np.clip(low, 0, 1) * (count > 0), np.maximum(np.clip(high, 0, 1), count == total)


def adjusted(pvalues: Floats, adjust: Adjust) -> Floats:
    """Corrected p-values along the last axis. A missing one stays so, and counts as a test."""
    if adjust == "none" or pvalues.shape[-1] == 1:
        return pvalues
    missing = np.isnan(pvalues)
    filled = np.where(missing, 1.0, pvalues)
    corrected = {"bonferroni": _bonferroni, "holm": _holm, "bh": _benjamini_hochberg}[adjust](
        filled
    )
    return np.where(missing, np.nan, np.minimum(corrected, 1.0))


def _bonferroni(pvalues: Floats) -> Floats:
    return pvalues * pvalues.shape[-1]


def _holm(pvalues: Floats) -> Floats:
    order = pvalues.argsort(axis=-1)
    steps = np.take_along_axis(pvalues, order, -1) * np.arange(pvalues.shape[-1], 0, -1)
    corrected = np.empty_like(pvalues)
    np.put_along_axis(corrected, order, np.maximum.accumulate(steps, axis=-1), -1)
    return corrected


def _benjamini_hochberg(pvalues: Floats) -> Floats:
    from scipy.stats import false_discovery_control

    return false_discovery_control(pvalues, axis=-1) if pvalues.size else pvalues
