"""Exact SHAP values of our trees, with absent inputs averaged over the training rows' paths.

A leaf adds its value times a product, over the columns on its path, of 1 or 0 where the column is
known and of the share of rows that go the leaf's way where it is not. The Shapley value of such a
product is the integral of a polynomial over (0, 1), which Gauss-Legendre quadrature gives exactly.
"""

from functools import cache
from typing import Any

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.trees import Trees
from simstudy.support.compiled import kernel

_MOST_POINTS = 16  # exact for paths of up to 32 different columns, and near enough beyond


def tree_shap(trees: Trees, x: Floats) -> Floats:
    """The sum over the trees, as (rows, columns)."""
    nodes = np.arange(trees.roots[-1])
    splits = nodes[trees.left[nodes] != nodes]
    parents = np.full(len(nodes), -1)
    parents[trees.left[splits]] = parents[trees.left[splits] + 1] = splits
    parts = np.zeros(x.shape)
    _add_leaves(trees, parents, np.require(x, float, ["C", "W"]), _quadratures(), parts)
    return parts


@cache
def _quadratures() -> Floats:
    """Entry k holds the k + 1 points in (0, 1), and their weights."""
    table = np.zeros((_MOST_POINTS, 2, _MOST_POINTS))
    for k in range(_MOST_POINTS):
        points, weights = np.polynomial.legendre.leggauss(k + 1)
        table[k, :, : k + 1] = (points + 1) / 2, weights / 2
    return table


@kernel
def _add_leaves(trees: Trees, parents: Any, x: Floats, quadratures: Floats, parts: Floats) -> None:
    columns, path, meets = (
        np.empty(x.shape[1], np.int64),
        np.empty((3, x.shape[1])),
        np.empty(x.shape[1]),
    )
    low, high, share = path[0], path[1], path[2]
    for leaf in range(len(parents)):
        if trees.left[leaf] != leaf or parents[leaf] < 0:
            continue
        count = _read_path(trees, parents, leaf, columns, path)
        rule = min((count - 1) // 2, _MOST_POINTS - 1)
        for row in range(len(x)):
            for i in range(count):
                meets[i] = low[i] < x[row, columns[i]] <= high[i]
            for point in range(rule + 1):
                t, term = quadratures[rule, 0, point], quadratures[rule, 1, point]
                for i in range(count):
                    term *= share[i] + t * (meets[i] - share[i])
                for i in range(count):
                    step = meets[i] - share[i]
                    parts[row, columns[i]] += (
                        trees.value[leaf, 0] * term * step / (share[i] + t * step)
                    )


@kernel
def _read_path(trees: Trees, parents: Any, node: int, columns: Any, path: Floats) -> int:
    """Note each column on the way to `node`, with its range and its share of rows; count them."""
    count = 0
    while parents[node] >= 0:
        i, parent = 0, parents[node]
        while i < count and columns[i] != trees.column[parent]:
            i += 1
        if i == count:
            columns[i], count = trees.column[parent], count + 1
            path[0, i], path[1, i], path[2, i] = -np.inf, np.inf, 1.0
        if trees.left[parent] == node:
            path[1, i] = min(path[1, i], trees.threshold[parent])
        else:
            path[0, i] = max(path[0, i], trees.threshold[parent])
        path[2, i] *= trees.weight[node] / trees.weight[parent]
        node = parent
    return count
