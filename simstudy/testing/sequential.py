"""Wald's sequential probability ratio test of how often something goes wrong.

While the true rate is at most `allowed`, the likelihood ratio of `clearly_bad` to `allowed` is a
supermartingale, so by Ville's inequality it ever reaches 1 / a with a chance of at most a. Its
reciprocal is one from `clearly_bad` up. Both error rates are thus bounds, at any budget.

Wald (1945), Annals of Mathematical Statistics 16(2).
"""

from dataclasses import dataclass
from math import log
from typing import Literal

import numpy as np
from numpy.typing import NDArray

CheckVerdict = Literal["pass", "fail", "inconclusive"]


@dataclass(frozen=True)
class Limits:
    """Rates of faults. Between the two, either verdict may come."""

    allowed: float
    clearly_bad: float


class SequentialTest:
    """Looks after every replicate, so the verdict is the same however they are handed over."""

    def __init__(self, limits: Limits, false_alarm: float, miss: float) -> None:
        self.verdict: CheckVerdict = "inconclusive"
        self._fault = log(limits.clearly_bad / limits.allowed)
        self._no_fault = log((1 - limits.clearly_bad) / (1 - limits.allowed))
        self._fail_at, self._pass_at = -log(false_alarm), log(miss)
        self._seen = self._faults = 0

    def add(self, faults: NDArray[np.bool_]) -> None:
        if self.verdict != "inconclusive":
            return
        counts = self._faults + faults.cumsum()
        seen = self._seen + np.arange(1, len(faults) + 1)
        evidence = counts * self._fault + (seen - counts) * self._no_fault
        decisive = evidence[(evidence >= self._fail_at) | (evidence <= self._pass_at)]
        if len(decisive):
            self.verdict = "fail" if decisive[0] > 0 else "pass"
        self._seen, self._faults = seen[-1], counts[-1]


def worst(verdicts: list[CheckVerdict]) -> CheckVerdict:
    """Only passes make a pass."""
    if "fail" in verdicts:
        return "fail"
    return "inconclusive" if "inconclusive" in verdicts else "pass"


def next_look(replicates: int) -> int:
    """Rounds of at most a quarter of what is spent: little is wasted, and rounds are few."""
    return replicates + 25 * max(1, replicates // 100)
