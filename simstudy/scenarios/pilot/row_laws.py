"""The driver's law where the signals that go with it depend on their row, not just on its pool."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri

from simstudy.core.data import Floats, Integers
from simstudy.core.normals import normals
from simstudy.core.streams import stream
from simstudy.scenarios.laws import Law
from simstudy.scenarios.pilot.fit import Fit

_ROWS, _POINTS, _FEWEST_POINTS = 2500, 300_000, 16


@dataclass(frozen=True, eq=False)
class RowLaw(Law):
    """Each column is one of the pilot's `rows`, and so has a Z of its own."""

    rows: Integers = field(kw_only=True)

    def centred(self, values: Floats) -> Floats:
        return values - values.mean(axis=-2, keepdims=True)


def placed_law(fit: Fit) -> Law:
    """With the points of every signal, on the first axis: a column for each row, as it stands."""
    pool = fit.pools.of_row
    rows = np.argsort(pool, kind="stable")
    points = fit.data.x - np.array([placed.trend for placed in fit.placed if placed])
    return Law(points[:, None, rows], *_weights_and_bounds(pool[rows], 1))


def drawn_law(fit: Fit, linked: int, levels: Floats) -> Law:
    """With the points of every signal, on the first axis: many draws at each of some rows.

    The rows are evenly spread over the outcome's `levels`, and the donors over the linked signal.
    """
    pool, rng = fit.pools.of_row, stream("pilot law")
    by_pool = np.split(np.lexsort((levels, pool)), np.bincount(pool).cumsum()[:-1])
    rows = np.concatenate([_evenly(own, _ROWS * len(own) // len(pool) + 1) for own in by_pool])
    count = max(_FEWEST_POINTS, _POINTS // len(rows))
    ranks = ndtri((np.arange(count)[:, None] + rng.uniform(1e-9, 1, len(rows))) / count)
    donors = fit.with_signals([linked]).ranked(1, pool[rows], ranks)
    own = normals(rng, count, len(fit.data.x), len(rows))
    points = fit.lent(own, donors[:, None], rows[None]).swapaxes(0, 1)
    return RowLaw(points, *_weights_and_bounds(pool[rows], count), rows=rows)


def _evenly(rows: Integers, most: int) -> Integers:
    count = min(most, len(rows))
    return rows[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]


def _weights_and_bounds(pool: Integers, points: int) -> tuple[Floats, Integers]:
    sizes = np.bincount(pool)
    return 1 / (points * sizes[None, pool]), np.append(0, sizes.cumsum())
