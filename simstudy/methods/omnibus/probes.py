"""The kinds of link that the test looks for, and the share of the level that each one gets."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from simstudy.core.data import Floats, Integers
from simstudy.methods.omnibus.ranks import NORMAL_SCORES, Cells
from simstudy.methods.omnibus.sums import BY_SIZE, EVENLY, POOLED, fill_scores, fill_sums

# Polynomials in the normal score stress the tails. Polynomials in a cosine are bounded waves;
# its argument lies between the normal score and the rank, to resolve both middle and tails.
POWERS, WAVES = range(2)
FAMILIES = np.array([NORMAL_SCORES, -np.cos(np.pi * ndtr(NORMAL_SCORES / 1.5))])

LEVEL, SPREAD, SKEW, TAILS, RIPPLE = range(5)
OUTCOME_SCORES = 5
_FEW_GROUPS = 5


class Probe(NamedTuple):
    """The signal's polynomials of degrees `lowest` to `highest` against one outcome score.

    `weight` is its share of the level in `omnibus`, and `beside_slope` its share in `auto`.
    """

    family: int
    lowest: int
    highest: int
    outcome: int
    groups: int
    weight: float
    beside_slope: float
    kind: str

    @property
    def curved(self) -> bool:
        return self.kind.startswith("curved")


STRAIGHT = "straight"

# Simpler kinds come first.
PROBES = (
    Probe(POWERS, 1, 1, LEVEL, POOLED, 0.15, 0.1, STRAIGHT),
    Probe(POWERS, 2, 2, LEVEL, POOLED, 0.055, 0.01, "curved"),
    Probe(POWERS, 1, 4, LEVEL, POOLED, 0.02, 0.002, "curved"),
    Probe(WAVES, 1, 3, LEVEL, POOLED, 0.16, 0.025, "curved"),
    Probe(WAVES, 1, 6, LEVEL, POOLED, 0.03, 0.006, "curved"),
    Probe(WAVES, 1, 12, LEVEL, POOLED, 0.02, 0.003, "curved"),
    Probe(WAVES, 1, 20, LEVEL, POOLED, 0.01, 0.001, "curved"),
    Probe(WAVES, 1, 1, LEVEL, BY_SIZE, 0.25, 0.13, "differs by group"),
    Probe(POWERS, 1, 1, LEVEL, EVENLY, 0.05, 0.01, "differs by group"),
    Probe(WAVES, 1, 2, LEVEL, EVENLY, 0.03, 0.1, "curved, differs by group"),
    Probe(WAVES, 1, 3, LEVEL, BY_SIZE, 0.12, 0.17, "curved, differs by group"),
    Probe(WAVES, 1, 6, LEVEL, EVENLY, 0.01, 0.002, "curved, differs by group"),
    Probe(POWERS, 1, 1, SPREAD, POOLED, 0.025, 0.008, "spread"),
    Probe(WAVES, 1, 4, SPREAD, POOLED, 0.02, 0.005, "spread"),
    Probe(WAVES, 1, 2, SPREAD, BY_SIZE, 0.025, 0.02, "spread, differs by group"),
    Probe(WAVES, 1, 4, SKEW, POOLED, 0.015, 0.003, "skew or tails"),
    Probe(WAVES, 1, 6, TAILS, POOLED, 0.006, 0.001, "skew or tails"),
    Probe(WAVES, 1, 6, RIPPLE, POOLED, 0.004, 0.001, "skew or tails"),
)


def share_by_group(groups: Any) -> Any:
    """Among many groups a probe by group has little power, and `auto` gives it less weight."""
    return np.minimum(_FEW_GROUPS / groups, 1)


def outcome_scores(cells: Cells, bounds: Integers, counts: Floats | None = None) -> Floats:
    """(sets, scores, n): the normal score, then polynomials in the rank, which are bounded."""
    scores, level = (np.zeros((len(cells), k, cells.shape[1])) for k in (OUTCOME_SCORES, 1))
    fill_scores(cells, bounds, ndtr(NORMAL_SCORES), scores, counts)
    fill_scores(cells, bounds, NORMAL_SCORES, level, counts)
    scores[:, LEVEL] = level[:, 0]
    return scores


def probe_sums(
    cells: Cells,
    scores: Floats,
    bounds: Integers,
    probes: tuple[Probe, ...],
    counts: Floats | None = None,
) -> Floats:
    """(sets, signals, probes, 4): each statistic, and its null mean, variance, third cumulant."""
    table = np.array([probe[:5] for probe in probes])
    degrees = np.array([max(p.highest for p in probes if p.family == f) for f in (POWERS, WAVES)])
    sums = np.zeros((*cells.shape[:2], len(probes), 4))
    fill_sums(cells, scores, bounds, counts, FAMILIES, degrees, table, sums)
    return sums
