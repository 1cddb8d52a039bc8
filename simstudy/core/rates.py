"""What counts as a hit, how often hits come, and when a test's size is called inflated.

Hits are arrays of 1 and 0, with NaN for a replicate that gave nothing to decide on.
"""

from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from scipy.special import bdtrc

from simstudy.core.data import Floats
from simstudy.core.result import Rows

FALSE_ALARM = 0.001  # the most chance that a sound method is called inflated
USUAL_LEVEL = 0.05
_TOLERANCE = 0.01  # at the usual level
_HIGH_BY_CHANCE = 0.025

SizeWord = Literal["inflated", "a little high", ""]
Adjust = Literal["none", "bonferroni", "holm", "bh"]
ADJUST_NAMES = {"bonferroni": "Bonferroni", "holm": "Holm", "bh": "Benjamini–Hochberg"}


def normal_quantile(level: float) -> float:
    """The multiple of a standard error in a two-sided interval that misses `level` of the time."""
    return NormalDist().inv_cdf(1 - level / 2)


def rejects(pvalues: Floats, level: float) -> Floats:
    return np.where(np.isnan(pvalues), np.nan, pvalues <= level)


def covers(rows: Rows, truth: Floats | float) -> Floats:
    hit = (rows["low"] <= truth) & (truth <= rows["high"])
    return np.where(np.isnan(rows["low"]) | np.isnan(truth), np.nan, hit)


def rules_out(rows: Rows, margin: float) -> Floats:
    hit = (-margin < rows["low"]) & (rows["high"] < margin)
    return np.where(np.isnan(rows["low"]), np.nan, hit)


@dataclass(frozen=True)
class Rate:
    """`hits` among the `count` replicates that could be one: numbers, or arrays of them."""

    hits: Any = 0
    count: Any = 0

    @classmethod
    def of(cls, hits: Floats) -> "Rate":
        """Counted down each column."""
        counts = (hits == 1).sum(axis=0), (~np.isnan(hits)).sum(axis=0)
        return cls(*map(int, counts)) if hits.ndim == 1 else cls(*counts)

    def __add__(self, other: "Rate") -> "Rate":
        return Rate(self.hits + other.hits, self.count + other.count)

    @property
    def misses(self) -> "Rate":
        return Rate(self.count - self.hits, self.count)

    @property
    def value(self) -> Any:
        return self.hits / np.where(self.count > 0, self.count, np.nan)

    @property
    def mcse(self) -> Any:
        return np.sqrt(self.value * (1 - self.value) / self.count)

    def interval(self, level: float = 0.05) -> tuple[Any, Any]:
        """Wilson's, written out since scipy's takes one count at a time."""
        square = normal_quantile(level) ** 2
        spread = np.sqrt(square * (self.value * (self.count - self.hits) + square / 4))
        low, high = ((self.hits + square / 2 + s * spread) / (self.count + square) for s in (-1, 1))
        return low.clip(0) * (self.hits > 0), np.maximum(high.clip(max=1), self.hits == self.count)

    def exceeds(self, allowed: float, false_alarm: Any) -> Any:
        """Whether an exact binomial test shows the true rate to lie above `allowed`."""
        return bdtrc(self.hits - 1, self.count, min(allowed, 1)) <= false_alarm


def scaled(margin: float, given_at: float, wanted_at: float) -> float:
    """A distance from one rate, carried to another by the binomial SD: as easily seen there."""
    return margin * sqrt(wanted_at * (1 - wanted_at) / (given_at * (1 - given_at)))


def tolerated(nominal: float) -> float:
    """The most faults that a sound method may show where it promises `nominal`: 6% for 5%."""
    return nominal + scaled(_TOLERANCE, USUAL_LEVEL, nominal)


def size_word(
    size: Rate,
    level: float,
    judged: Any = 1,
    allowed: float | None = None,
    false_alarm: float = FALSE_ALARM,
) -> Any:
    """The `SizeWord` for rejections of a true null, which is one of `judged` such rates.

    It is inflated if shown to exceed what is `allowed`, by default what is tolerated. Short of
    that it is a little high if it seems to exceed the level itself.
    """
    inflated = size.exceeds(allowed or tolerated(level), false_alarm / judged)
    high = size.exceeds(level, _HIGH_BY_CHANCE / judged)
    return np.select([inflated, high], ["inflated", "a little high"], "").tolist()


def adjusted(pvalues: Floats, adjust: Adjust) -> Floats:
    """Corrected p-values along the last axis. A missing one stays so, and counts as a test."""
    if adjust == "none" or pvalues.shape[-1] == 1:
        return pvalues
    missing = np.isnan(pvalues)
    filled = np.where(missing, 1.0, pvalues)
    correct = {"bonferroni": _bonferroni, "holm": _holm, "bh": _benjamini_hochberg}[adjust]
    return np.where(missing, np.nan, np.minimum(correct(filled), 1.0))


def simes(pvalues: Floats) -> Floats:
    """One p-value for the last axis, by Simes's rule over the tests that gave one; else NaN."""
    tests, ranks = (~np.isnan(pvalues)).sum(axis=-1), np.arange(pvalues.shape[-1]) + 1
    return np.fmin.reduce(np.sort(pvalues) / ranks, axis=-1) * tests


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
