"""The kinds of link that the test looks for, and the share of the level that each one gets."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from simstudy.methods.omnibus.ranks import NORMAL_SCORES

POWERS, WAVES = range(2)
FAMILIES = np.array([NORMAL_SCORES, -np.cos(np.pi * ndtr(NORMAL_SCORES / 1.5))])


class Probe(NamedTuple):
    family: int
    lowest: int
    highest: int
    outcome: int
    by_group: int
    weight: float
    kind: str


PROBES = (
    Probe(POWERS, 1, 1, 0, 0, 0.22, "straight"),
    Probe(POWERS, 2, 2, 0, 0, 0.12, "curved"),
    Probe(WAVES, 1, 4, 0, 0, 0.12, "curved"),
    Probe(WAVES, 1, 8, 0, 0, 0.05, "curved"),
    Probe(WAVES, 1, 20, 0, 0, 0.03, "curved"),
    Probe(POWERS, 1, 1, 0, 1, 0.28, "differs by group"),
    Probe(WAVES, 1, 3, 0, 1, 0.07, "differs by group"),
    Probe(POWERS, 1, 1, 1, 0, 0.04, "spread"),
    Probe(WAVES, 1, 4, 1, 0, 0.04, "spread"),
    Probe(WAVES, 1, 2, 1, 1, 0.02, "spread"),
    Probe(WAVES, 1, 4, 2, 0, 0.01, "shape"),
)
