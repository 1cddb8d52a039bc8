"""Rules such as "over 65 and overweight": a regression tree that is fitted beside straight lines.

Steps that are sought one at a time miss these, since each is faint until the others are in place.
So the tree grows on past splits that gain little, and each split moves the cuts above it.
"""

from collections.abc import Sequence
from math import log, sqrt
from typing import NamedTuple

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.learners.adaptive.cuts import PLACES
from simstudy.learners.adaptive.variables import Levels, Variable, numeric_columns, relabelled
from simstudy.support.compiled import vector_kernel

_MOST_SPLITS = 24
_ROWS_PER_SPLIT = 12
_PATIENCE = 5  # splits in a row that do not pay their toll
_FEWEST_ROWS = 4
_MOST_LEVELS = 6
_OUTLYING = 3.5
_COLUMN, _LEFT, _PARENT = range(3)  # of a node; the right child follows the left, and a leaf has 0


class Tree(NamedTuple):
    """`fitted` is the part of the fit that the leaves make."""

    leaves: Levels
    fitted: Floats


def tree(variables: Sequence[Variable], residual: Floats) -> Tree | None:
    """The tree that fits `residual` best, if it has more than one split."""
    curves = numeric_columns(variables)
    if not curves or not residual.any():
        return None
    flags = [
        (factor.codes == code).astype(float)
        for factor in variables
        if isinstance(factor, Levels) and factor.outline.role != "view"
        if factor.outline.pieces < _MOST_LEVELS
        for code in range(factor.outline.pieces + (factor.outline.pieces > 1))
    ]
    reach = _OUTLYING * residual.std()
    table = np.array([*(curve.values for curve in curves), *flags, residual.clip(-reach, reach)])
    orders = np.array([*(curve.order for curve in curves), *map(np.argsort, flags)])
    most = min(len(residual) // _ROWS_PER_SPLIT, _MOST_SPLITS)
    nodes, fitted = _grow(table, orders, most, 2 * log(PLACES * len(orders)) + 2)
    codes = relabelled(np.cumsum(np.bincount(nodes) > 0)[nodes] - 1, residual)
    return Tree(Levels.of(codes, "inert"), fitted) if codes.max() > 1 else None


@vector_kernel
def _grow(table: Floats, orders: Integers, most: int, toll: float) -> tuple[Integers, Floats]:
    """Each row's leaf, and its level. The last row of `table` is fitted on the others."""
    n, size = table.shape[1], 2 * most + 1
    nodes, cuts = np.zeros((size, 3), np.int64), np.zeros(size)
    leaf, fit = np.zeros(n, np.int64), np.empty((len(table), n + size))
    best, least, kept = leaf.copy(), n * log(_refit(table, leaf, fit)), 0
    for split in range(1, most + 1):
        node, column, cut = _best_split(table, orders, leaf, fit)
        if node < 0 or split > 4 * kept + _PATIENCE:
            break
        left = 2 * split - 1
        nodes[node, _COLUMN], nodes[node, _LEFT], cuts[node] = column, left, cut
        nodes[left, _PARENT] = nodes[left + 1, _PARENT] = node
        for i in range(n):
            leaf[i] = _leaf_of(table, i, leaf[i], nodes, cuts)
        squares, moved = _refit(table, leaf, fit), False
        while node:
            node = nodes[node, _PARENT]
            moved |= _move_cut(table, orders[nodes[node, _COLUMN]], node, nodes, cuts, leaf, fit)
        cost = n * log(_refit(table, leaf, fit) if moved else squares) + toll * split
        if cost < least:
            best, least, kept = leaf.copy(), cost, split
    _refit(table, best, fit)
    return best, fit[-1, n:][best]


@vector_kernel
def _refit(table: Floats, leaf: Integers, fit: Floats) -> float:
    """Fit a mean for each leaf and a line in each column, and return the squares that are left.

    Each row of `fit` gets that row of `table` less its means and the rows above, then the means.
    The columns are left with length 1.
    """
    n, squares = len(leaf), 0.0
    counts = np.zeros(fit.shape[1] - n)
    for i in range(n):
        counts[leaf[i]] += 1
    for k in range(len(table)):
        row, centred, means = fit[k], fit[k, :n], fit[k, n:]
        means[:] = 0
        for i in range(n):
            means[leaf[i]] += table[k, i]
        for node in range(len(means)):
            means[node] /= max(counts[node], 1)
        for i in range(n):
            centred[i] = table[k, i] - means[leaf[i]]
        for above in fit[:k]:
            slope = _dot(centred, above)
            for i in range(len(row)):
                row[i] -= slope * above[i]
        squares, rounding = _dot(centred, centred), 1e-10 * _dot(table[k], table[k])
        if k < len(table) - 1:
            row *= 1 / sqrt(squares) if squares > rounding else 0.0
    return squares + rounding


@vector_kernel
def _best_split(
    table: Floats, orders: Integers, leaf: Integers, fit: Floats
) -> tuple[int, int, float]:
    """The leaf, column and cut whose step explains most, with the lines fitted again."""
    n, lines = len(leaf), len(orders)
    counts, best, found = np.zeros(fit.shape[1] - n), 0.0, (-1, 0, 0.0)
    squares = np.zeros(len(counts))
    for i in range(n):
        counts[leaf[i]] += 1
        squares[leaf[i]] += fit[lines, i] ** 2
    # Of two splits that are as good, rounding must not choose: the noisier leaf wins.
    favour = 1 + 1e-3 * squares / squares.sum()
    for column in range(lines):
        sums, last = np.zeros((len(counts), lines + 1)), np.zeros(len(counts))
        seen = np.zeros(len(counts))
        for i in orders[column]:
            node, value = leaf[i], table[column, i]
            below, above = seen[node], counts[node] - seen[node]
            if min(below, above) >= _FEWEST_ROWS and value > last[node] + 1e-12:
                novelty = below * above / counts[node]
                for k in range(lines):
                    novelty -= sums[node, k] ** 2
                gain = sums[node, lines] ** 2 * favour[node]
                if novelty > 1e-6 and gain > best * novelty * (1 + 1e-9):
                    best, found = gain / novelty, (node, column, (value + last[node]) / 2)
            for k in range(lines + 1):
                sums[node, k] += fit[k, i]
            seen[node], last[node] = below + 1, value
    return found


@vector_kernel
def _move_cut(
    table: Floats,
    order: Integers,
    node: int,
    nodes: Integers,
    cuts: Floats,
    leaf: Integers,
    fit: Floats,
) -> bool:
    """Put a cut where the branches below it fit best as they stand; say whether a row moved."""
    values, left = table[nodes[node, _COLUMN]], nodes[node, _LEFT]
    residuals, means = fit[-1], fit[-1, len(leaf) :]
    under = np.zeros(len(nodes), np.bool_)
    for other in range(left, len(nodes)):
        under[other] = nodes[other, _PARENT] == node or under[nodes[other, _PARENT]]
    rows, count = np.empty(len(leaf) + 1, np.int64), 0
    for i in order:
        rows[count] = i
        count += under[leaf[i]]
    loss, least, last, old = 0.0, np.inf, np.inf, cuts[node]
    for i in rows[:count]:
        if loss < least and values[i] > last + 1e-12:
            least, cuts[node] = loss, (values[i] + last) / 2
        across = _leaf_of(table, i, left + (values[i] <= old), nodes, cuts)
        gain = residuals[i] ** 2 - (residuals[i] + means[leaf[i]] - means[across]) ** 2
        loss, last = loss + (gain if values[i] <= old else -gain), values[i]
    moved = False
    for i in rows[:count]:
        if (values[i] <= old) != (values[i] <= cuts[node]):
            across = _leaf_of(table, i, node, nodes, cuts)
            residuals[i] += means[leaf[i]] - means[across]
            leaf[i], moved = across, True
    return moved


@vector_kernel
def _leaf_of(table: Floats, row: int, node: int, nodes: Integers, cuts: Floats) -> int:
    while nodes[node, _LEFT]:
        node = nodes[node, _LEFT] + (table[nodes[node, _COLUMN], row] > cuts[node])
    return node


@vector_kernel
def _dot(first: Floats, second: Floats) -> float:
    """Over the length of the first."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
