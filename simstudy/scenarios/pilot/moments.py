"""Rows of one series that share a time, such as a day's orders: a moment."""

from dataclasses import dataclass, field

import numpy as np

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.normals import normals
from simstudy.scenarios.processes import Process
from simstudy.scenarios.units import Arranger

_FEWEST_ROWS = 1.25  # a moment, on average: rarer ties cannot show how alike their rows are


def shared_moments(data: Data) -> Integers | None:
    """Each row's moment, in order of cluster and time. None if each row is a step of its own."""
    if data.time is None:
        return None
    times = np.unique(data.time, return_inverse=True)[1]
    keys = times if data.cluster is None else data.cluster * np.int64(data.n) + times
    moments = np.unique(keys, return_inverse=True)[1]
    return moments if data.n >= _FEWEST_ROWS * (moments.max() + 1) else None


@dataclass(frozen=True)
class ByMoments(Process):
    """An autoregression that steps from moment to moment of this `arranger`'s rows.

    Of each column's variance within clusters, the share `own` is each row's alone.
    """

    arranger: Arranger = field(kw_only=True)
    own: Floats = field(kw_only=True)

    def within_series(
        self, shape: tuple[int, int], bounds: Integers, rng: np.random.Generator
    ) -> Floats:
        rows = int(bounds[-1])
        time = self.arranger.roster(rows).time
        assert time is not None
        edges = np.union1d(np.flatnonzero(np.diff(time)) + 1, bounds)
        shared = (
            super().within_series(shape, edges.searchsorted(bounds), rng).repeat(np.diff(edges), 2)
        )
        own = self.own[:, None]
        return np.sqrt(1 - own) * shared + np.sqrt(own) * normals(rng, *shape, rows)
