"""Weighted nearest neighbours: Samworth (2012), Annals of Statistics 40(5)."""

from typing import Any, ClassVar, Literal

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.core.settings import Count
from simstudy.learners.contract import FitRequest, Learner, Predict
from simstudy.learners.features import Scaling
from simstudy.support.compiled import kernel

_CACHED_VALUES = 30_000


class Neighbours(Learner):
    """Columns are scaled by their training SD. Rows at equal distance are taken in random order."""

    PARAMETERS: ClassVar = {
        "n_neighbors": (Count, 15),
        "weights": (Literal["samworth", "uniform", "distance"], "samworth"),
    }

    def _fit(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        inputs, k = Scaling.of(x), min(self.setting("n_neighbors"), len(y))
        order = np.random.default_rng(task.seed).permutation(len(y))
        search, y = _searcher(inputs.apply(x[order]), k, task.threads), y[order]

        def predict(x_test: Floats) -> Floats:
            distances, nearest = search(np.ascontiguousarray(inputs.apply(x_test)))
            return _summarise(y[nearest], self._weights(distances, x.shape[1]), task)

        return predict

    def _weights(self, distances: Floats, columns: int) -> Floats:
        if self.setting("weights") == "samworth":
            return np.broadcast_to(samworth_weights(distances.shape[1], columns), distances.shape)
        weights = np.ones_like(distances)
        if self.setting("weights") == "distance":  # exact matches, if any, share all the weight
            np.divide(distances[:, :1], distances, out=weights, where=distances > 0)
        return weights / weights.sum(axis=1, keepdims=True)


def samworth_weights(k: int, columns: int) -> Floats:
    """The weights by rank that are asymptotically best. They add up to 1."""
    steps = np.diff(np.arange(k + 1) ** (1 + 2 / columns))
    return (1 + columns / 2 - columns / (2 * k ** (2 / columns)) * steps) / k


def _summarise(outcomes: Floats, weights: Floats, task: FitRequest) -> Floats:
    if task.target == "mean":
        return np.einsum("ij,ij->i", outcomes, weights)
    if task.target == "median":
        return np.quantile(outcomes, 0.5, axis=1, weights=weights, method="inverted_cdf")
    cells = outcomes.astype(np.int64) + task.classes * np.arange(len(outcomes))[:, None]
    votes: Any = np.bincount(cells.ravel(), weights.ravel(), len(outcomes) * task.classes)
    return votes.reshape(-1, task.classes)


def _searcher(x: Floats, k: int, threads: int) -> Any:
    """A function from rows to the distances and positions of their k nearest, nearest first."""
    rows, columns = x.shape
    if rows > max(2000, 30 * 2**columns):  # below this a tree cannot skip enough rows to pay
        from scipy.spatial import KDTree

        tree = KDTree(x)
        return lambda x_test: tree.query(x_test, range(1, k + 1), workers=threads)
    if x.size > _CACHED_VALUES:  # matrix products then beat a pass over x for each row
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors(n_neighbors=k, algorithm="brute").fit(x).kneighbors
    by_column = np.ascontiguousarray(x.T)
    return lambda x_test: _nearest_of_all(by_column, x_test, k)


@kernel
def _nearest_of_all(columns: Floats, x_test: Floats, k: int) -> tuple[Floats, Integers]:
    rows = columns.shape[1]
    distances, nearest = np.empty((len(x_test), k)), np.zeros((len(x_test), k), np.int64)
    squares, lows = np.empty(rows), np.empty(min(rows, max(64, 2 * k)))
    close, kept = np.empty(rows + 1, np.uint32), np.empty(rows + 1)
    for test in range(len(x_test)):
        squares[:] = 0
        for column in range(len(columns)):
            value = x_test[test, column]
            for row in range(rows):
                squares[row] += (columns[column, row] - value) ** 2
        reach, count = _reach(squares, lows, k), np.uint64(0)
        for row in range(rows):
            close[count], kept[count] = row, squares[row]
            count += np.uint64(squares[row] <= reach)
        _keep_nearest(kept[:count], close, distances[test], nearest[test])
    return np.sqrt(distances), nearest


@kernel
def _reach(squares: Floats, lows: Floats, k: int) -> float:
    """A value that at least k of `squares`, and seldom many more, do not exceed.

    It is the k-th lowest of the minima of a few subsets, all found by vector instructions.
    """
    width = len(lows)
    lows[:] = np.inf
    for start in range(0, len(squares) - width + 1, width):
        part = squares[start : start + width]
        for i in range(width):
            lows[i] = min(lows[i], part[i])
    reach = -np.inf
    for low in lows:
        below = 0
        for i in range(width):
            below += lows[i] < low
        reach = max(reach, low if below < k else reach)
    return reach


@kernel
def _keep_nearest(squares: Floats, rows: Any, distances: Floats, nearest: Integers) -> None:
    """An insertion sort that keeps only the first few."""
    k = len(distances)
    distances[:] = np.inf
    for i in range(len(squares)):
        if squares[i] < distances[k - 1]:
            place = min(i, k - 1)
            while place and distances[place - 1] > squares[i]:
                distances[place], nearest[place] = distances[place - 1], nearest[place - 1]
                place -= 1
            distances[place], nearest[place] = squares[i], rows[i]
