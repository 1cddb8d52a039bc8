"""Tied signals on dependent rows.

Signals that share a donor all follow their neighbours through one of them alone. Where correlated
normal values describe their ties, each takes its own donor, and so keeps its own dependence.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from simstudy.core.data import Floats
from simstudy.scenarios.pilot.fit import Fit, tied_blocks
from simstudy.scenarios.pilot.resemblance import Resemblance

_NODES = 64
_MOST_RANKS = 20_000
_LEAST_OWN = 1e-4


def loosened(fit: Fit, alike: Resemblance, linked: int) -> tuple[Fit, Floats | None]:
    """The fit without the blocks that normal values can tie, and the matrix that mixes those."""
    block, mixing = fit.block.copy(), np.eye(len(fit.data.x))
    for number in np.flatnonzero(np.bincount(block[1:]) > 1):
        members = np.flatnonzero(fit.block[1:] == number)
        members = members[np.argsort(members != linked, kind="stable")]
        # Normal values understate the ties of a signal with few values, which has no blur.
        if alike.whole[members + 1].any() or not fit.blur[members + 1].any(axis=1).all():
            continue
        scores = np.array([_normal_scores(fit, j) for j in members.tolist()])[:, : fit.data.n]
        correlations = np.corrcoef(scores)
        if np.linalg.eigvalsh(correlations)[0] < _LEAST_OWN:
            continue
        root, pairs = np.linalg.cholesky(correlations), np.ix_(members, members)
        inflation = alike.inflation[1:, 1:][pairs]
        apart = tied_blocks(np.linalg.solve(root, scores), fit.spent, inflation)
        if len(set(apart)) == len(members):
            mixing[pairs], block[members + 1] = root, block.max() + 1 + apart
    return replace(fit, block=block), None if (block == fit.block).all() else mixing


def mean_beside(fit: Fit, signal: int, linked: int, correlation: float) -> Floats:
    """A signal's mean at each donor of the linked one, when their normal values correlate so.

    It changes smoothly with the donor's rank, so a large pilot has it interpolated.
    """
    pools, order = fit.pools, fit.orders[linked + 1]
    evenly = np.arange(0, len(order), 1 + len(order) // _MOST_RANKS)
    ranks = np.unique([*evenly, *pools.bounds[:-1], *pools.bounds[1:] - 1])
    nodes = ndtri((np.arange(_NODES)[:, None] + 0.5) / _NODES)
    normal = correlation * _normal_scores(fit, linked)[order[ranks]]
    normal = normal + np.sqrt(max(1 - correlation**2, 0)) * nodes / nodes.std()
    values = fit.stock[signal + 1][fit.ranked(signal + 1, pools.of_donor[ranks], normal)]
    means = np.empty(len(order))
    means[order] = np.interp(np.arange(len(order)), ranks, values.mean(axis=0))
    return means


def _normal_scores(fit: Fit, signal: int) -> Floats:
    """The mean normal value by which each donor's value is drawn from its pool."""
    scores = []
    for values in np.split(fit.stock[signal + 1], fit.pools.bounds[1:-1]):
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        densities = np.exp(-(ndtri(np.append(0, counts.cumsum()) / len(values)) ** 2) / 2)
        scores.append((-np.diff(densities) * len(values) / counts)[codes] / np.sqrt(2 * np.pi))
    return np.concatenate(scores)
