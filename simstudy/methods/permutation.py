"""What permutation tests share: shuffles within groups, and a p-value that can stop early."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import floor, isfinite
from typing import Literal

import numpy as np

from simstudy.core.adapters import Untestable
from simstudy.core.data import Floats

Tail = Literal["left", "right"]

# Scores this close, relative to the observed one, differ only by rounding.
_TIE = 1e-10


@dataclass(frozen=True)
class Permuted:
    """A p-value and the permuted scores that were computed for it."""

    pvalue: float
    scores: Floats


def permutation_pvalue(
    observed: float,
    scores: Iterable[float],
    permutations: int,
    tail: Tail,
    stop_above: float | None = None,
) -> Permuted:
    """(b + 1) / (B + 1), where b of the B permuted scores are as far into `tail` as the observed.

    `scores` should be lazy. With `stop_above`, it is read only until b reaches the count h at
    which the p-value must exceed that level. If that takes L scores, the p-value is h / L, and at
    least (h + 1) / (B + 1): still valid, and no decision at or below the level changes.

    Besag and Clifford (1991), Biometrika 78(2).
    """
    if not isfinite(observed):
        raise Untestable("the score is not finite")
    enough = None if stop_above is None else max(1, floor(stop_above * (permutations + 1) + 1e-9))
    sign, seen, beaten = (1 if tail == "right" else -1), [], 0
    for _, score in zip(range(permutations), scores, strict=False):
        if not isfinite(score):
            raise Untestable("a permuted score is not finite")
        seen.append(score)
        beaten += sign * (score - observed) >= -_TIE * abs(observed)
        if beaten == enough:
            pvalue = max(beaten / len(seen), (beaten + 1) / (permutations + 1))
            return Permuted(float(pvalue), np.array(seen))
    return Permuted(float((beaten + 1) / (len(seen) + 1)), np.array(seen))
