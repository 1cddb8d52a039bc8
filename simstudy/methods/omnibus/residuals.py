"""The probes where Z has a continuous part: ranks of residuals take the place of ranks."""

from collections.abc import Callable

import numpy as np

from simstudy.core.data import Data, Floats, Integers
from simstudy.methods.omnibus.probes import (
    LEVEL,
    OUTCOME_SCORES,
    PROBES,
    WAVES,
    Probe,
    outcome_scores,
    probe_sums,
)
from simstudy.methods.omnibus.ranks import NORMAL_SCORES, Cells, rank_cells
from simstudy.methods.omnibus.sums import POOLED
from simstudy.methods.residuals import given_z, some_rows

_VARYING_WEIGHT = 0.15
_DISCRETE_SHARE = 0.1


def probes_given(columns: int) -> tuple[Probe, ...]:
    """The usual probes, and one for a link that changes along each continuous column."""
    return PROBES + tuple(
        Probe(WAVES, 1, 2, OUTCOME_SCORES + i, POOLED, _VARYING_WEIGHT / columns, "changes with Z")
        for i in range(columns)
    )


def residual_sums(x: list[Floats], y: Floats, data: Data) -> tuple[Floats, Cells]:
    """One data set's sums, and the cells of its outcome's and its signals' residuals."""
    order = np.argsort(data.groups, kind="stable")
    values, data = np.stack([y, *x])[:, order], some_rows(data, order)
    z, bounds = data.continuous, np.append(0, np.bincount(data.groups).cumsum())[None]
    residuals, spent, without_z = given_z(values, data)
    cells = _cells(_without_rounding_error(residuals), bounds)
    # The residuals of a discrete outcome are ordered by Z within each of its values.
    outcome = _cells(values[:1], bounds) if _is_discrete(y) else cells[:1]
    scores = outcome_scores(outcome, bounds)[0]
    along_z = scores[LEVEL] * NORMAL_SCORES[_cells(z, bounds)]
    scores = without_z(np.vstack([scores, along_z]))
    probes = probes_given(len(z))
    sums = probe_sums(cells[None, 1:], scores[None], bounds, probes)[0]
    inflation = _shared_spread(NORMAL_SCORES[cells[1:]], scores, without_z)
    left = max(len(y) - spent - 1, 0) / max(len(y) - bounds.shape[1], 1)
    sums[..., 0] *= left / inflation[:, [probe.outcome for probe in probes]]
    return sums, cells


def _cells(values: Floats, bounds: Integers) -> Cells:
    return rank_cells(values, bounds.repeat(len(values), axis=0))


def _without_rounding_error(residuals: Floats) -> Floats:
    """Rows that are alike must stay tied."""
    size = np.abs(residuals).mean(axis=1, keepdims=True)
    return np.rint(1e5 * residuals / np.where(size > 0, size, 1))


def _is_discrete(values: Floats) -> bool:
    commonest = np.unique(values, return_counts=True)[1].max()
    return bool(commonest > max(1, _DISCRETE_SHARE * len(values)))


def _shared_spread(
    signals: Floats, scores: Floats, without_z: Callable[[Floats], Floats]
) -> Floats:
    """(signals, scores): how much more products vary where both spreads follow Z; at least 1."""
    squares = scores**2
    fitted = squares - without_z(squares)
    leverages = np.stack([signals**2, (signals**2 - 1) ** 2])
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = leverages @ fitted.T / leverages.sum(axis=2, keepdims=True) / squares.mean(axis=1)
    return np.fmax(ratios.max(axis=0), 1)
