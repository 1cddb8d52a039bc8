"""Rules such as "over 65 and overweight": a regression tree that is fitted beside straight lines.

Steps that are sought one at a time miss these, since each is faint until the others are in place.
So the tree grows on past splits that gain little, and each split moves the cuts above it.
Where a factor has many levels, a second tree starts with a root for each, so that one machine or
clinic can have a rule of its own.
A large table's tree is grown on a sample, and its cuts are then placed by all rows.
"""

from collections.abc import Sequence
from math import log, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.data import Floats, Integers
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.cuts import PLACES
from simstudy.learners.adaptive.variables import Levels, Polynomials, numeric_columns, relabelled
from simstudy.support.compiled import vector_kernel

# These have no sign, which spares a kernel the check for an index that counts from the end.
Leaves = NDArray[np.uint8]
Ranking = NDArray[np.uint32]

_MOST_SPLITS = 24
_ROWS_PER_SPLIT = 12
_PATIENCE = 5  # splits in a row that do not pay their toll
_FEWEST_ROWS = 4
_MOST_LEVELS = 6  # of a factor that is split like a column
_MOST_ROOTS = 60
_OUTLYING = 3.5
# The sample grows with the table, since a fainter rule can then bias a test.
_LEAST_SAMPLE, _SAMPLED_SHARE = 20_000, 0.1
_COLUMN, _LEFT, _PARENT = range(3)  # of a node; the right child follows the left, and a leaf has 0


class Tree(NamedTuple):
    """`fitted` is the part of the fit that the leaves make."""

    leaves: Levels
    fitted: Floats


def trees(basis: Basis, residual: Floats) -> list[Tree]:
    """Those that find rules: one for all rows, and one for each factor with many levels."""
    if not numeric_columns(basis.variables) or not residual.any():
        return []
    factors = [v for v in basis.variables if isinstance(v, Levels) and v.outline.role != "view"]
    few = [factor for factor in factors if factor.outline.pieces < _MOST_LEVELS]
    many = [basis.groups, *(v.codes for v in factors if v.outline.role == "column")]
    roots = [np.zeros(basis.n, np.uint8)]
    roots += [_widest_levels(codes, residual) for codes in many if _has_room_for_rules(codes)]
    table, orders = _table(numeric_columns(basis.variables), few, residual)
    return [tree for root in roots if (tree := _tree(table, orders, root, residual))]


def _has_room_for_rules(codes: Integers) -> bool:
    return codes.max() >= _MOST_LEVELS and np.bincount(codes).max() >= _ROWS_PER_SPLIT


def _widest_levels(codes: Integers, residual: Floats) -> Leaves:
    """A root for each level, though all but those with the most to explain share one."""
    counts = np.bincount(codes)
    excess = np.bincount(codes, residual**2 - np.mean(residual**2)) / np.sqrt(counts)
    return np.minimum(np.argsort(np.argsort(-excess)), _MOST_ROOTS - 1).astype(np.uint8)[codes]


def _table(
    curves: Sequence[Polynomials], factors: Sequence[Levels], residual: Floats
) -> tuple[Floats, Ranking]:
    """The columns that may be split and then the residual, and the order of each column."""
    flags = [
        (factor.codes == code).astype(float)
        for factor in factors
        for code in range(factor.outline.pieces + (factor.outline.pieces > 1))
    ]
    reach = _OUTLYING * residual.std()
    table = np.array([*(curve.values for curve in curves), *flags, residual.clip(-reach, reach)])
    return table, np.array([*(curve.order for curve in curves), *map(np.argsort, flags)], np.uint32)


def _tree(table: Floats, orders: Ranking, root: Leaves, residual: Floats) -> Tree | None:
    """The tree that fits best, unless it is one step that all rows share."""
    roots = int(root.max()) + 1
    most = min(len(residual) // _ROWS_PER_SPLIT, _MOST_SPLITS + roots - 1)
    toll = 2 * log(PLACES * len(orders)) + 2
    size = max(_LEAST_SAMPLE, int(_SAMPLED_SHARE * len(residual)))
    if sampled := size < len(residual):
        sample = table.take(rows := _evenly_by_rank(residual, size), axis=1)
        ranking = sample[:-1].argsort().astype(np.uint32)
        nodes, cuts = _grow(sample, ranking, root[rows], roots, most, toll)
    else:
        nodes, cuts = _grow(table, orders, root, roots, most, toll)
    leaf, fitted = _leaves(table, orders, root, nodes, cuts, sampled)
    leaf[leaf < roots] = 0  # the basis has a mean for each root already
    codes = relabelled(((np.bincount(leaf) > 0).cumsum() - 1)[leaf], residual)
    return Tree(Levels.of(codes, "inert"), fitted) if codes.max() > (roots == 1) else None


def _evenly_by_rank(values: Floats, size: int) -> Integers:
    """A sample of rows that does not depend on their order."""
    return values.argsort()[np.linspace(0, len(values) - 1, size).round().astype(np.int64)]


@vector_kernel
def _grow(
    table: Floats, orders: Ranking, root: Leaves, roots: int, most: int, toll: float
) -> tuple[Integers, Floats]:
    """The nodes and their cuts. The last row of `table` is fitted on the others."""
    n, size = table.shape[1], 2 * most + roots
    nodes, cuts = np.zeros((size, 3), np.int64), np.zeros(size)
    leaf, fit = root.copy(), np.empty((len(table), n + size))
    best, least, kept = (nodes.copy(), cuts.copy()), n * log(_refit(table, leaf, fit)), 0
    for split in range(1, most + 1):
        if split > 4 * kept + _PATIENCE:
            break
        node, column, cut = _best_split(table, orders, leaf, fit)
        if node < 0:
            break
        left = roots + 2 * (split - 1)
        nodes[node, _COLUMN], nodes[node, _LEFT], cuts[node] = column, left, cut
        nodes[left, _PARENT] = nodes[left + 1, _PARENT] = node
        _pass_down(table, node, nodes, cuts, leaf)
        squares, moved = _refit(table, leaf, fit), False
        while node >= roots:
            node = nodes[node, _PARENT]
            moved |= _move_cut(table, orders[nodes[node, _COLUMN]], node, nodes, cuts, leaf, fit)
        squares = _refit(table, leaf, fit) if moved else squares
        cost = n * log(squares) + toll * split * _length_of_tails(fit[-1, :n])
        if cost < least:
            best, least, kept = (nodes.copy(), cuts.copy()), cost, split
    return best


@vector_kernel
def _length_of_tails(noise: Floats) -> float:
    """About how many times more a small leaf gains by chance than it would in normal noise."""
    squares = fourths = 0.0
    for value in noise:
        squares += value * value
        fourths += (value * value) ** 2
    return sqrt(max(len(noise) * fourths / (3 * squares**2 + 1e-300), 1))


@vector_kernel
def _leaves(
    table: Floats, orders: Ranking, root: Leaves, nodes: Integers, cuts: Floats, rough: bool
) -> tuple[Leaves, Floats]:
    """Each row's leaf, and its level. Cuts that are `rough` are first moved to suit these rows."""
    n = table.shape[1]
    leaf, fit = root.copy(), np.empty((len(table), n + len(nodes)))
    for node in range(len(nodes)):
        if nodes[node, _LEFT]:
            _pass_down(table, node, nodes, cuts, leaf)
    _refit(table, leaf, fit)
    if rough:
        for node in range(len(nodes)):
            if nodes[node, _LEFT]:
                _move_cut(table, orders[nodes[node, _COLUMN]], node, nodes, cuts, leaf, fit)
        _refit(table, leaf, fit)
    return leaf, fit[-1, n:][leaf]


@vector_kernel
def _refit(table: Floats, leaf: Leaves, fit: Floats) -> float:
    """Fit a mean for each leaf and a line in each column, and return the squares that are left.

    Each row of `fit` gets that row of `table` less its means and the rows above, then the means.
    The columns are left with length 1.
    """
    n, squares = len(leaf), 0.0
    counts = np.zeros(fit.shape[1] - n)
    totals = np.zeros((len(table), len(counts)))
    for i in range(n):
        node = leaf[i]
        counts[node] += 1
        for k in range(len(table)):
            totals[k, node] += table[k, i]
    for k in range(len(table)):
        row, centred, means = fit[k], fit[k, :n], fit[k, n:]
        for node in range(len(means)):
            means[node] = totals[k, node] / max(counts[node], 1)
        for i in range(n):
            centred[i] = table[k, i] - means[leaf[i]]
        for j in range(k):
            above, slope = fit[j], _dot(centred, fit[j])
            for i in range(len(row)):
                row[i] -= slope * above[i]
        squares, rounding = _dot(centred, centred), 1e-10 * _dot(table[k], table[k])
        if k < len(table) - 1:
            scale = 1 / sqrt(squares) if squares > rounding else 0.0
            for i in range(len(row)):
                row[i] *= scale
    return squares + rounding


@vector_kernel
def _best_split(
    table: Floats, orders: Ranking, leaf: Leaves, fit: Floats
) -> tuple[int, int, float]:
    """The leaf, column and cut whose step explains most, with the lines fitted again."""
    n, lines = len(leaf), len(orders)
    counts, best, found = np.zeros(fit.shape[1] - n), 0.0, (-1, 0, 0.0)
    squares = np.zeros(len(counts))
    for i in range(n):
        counts[leaf[i]] += 1
        squares[leaf[i]] += fit[lines, i] ** 2
    # Of two splits that are as good, rounding must not choose: the noisier leaf wins.
    favour, shares = 1 + 1e-3 * squares / squares.sum(), 1 / counts
    for column in range(lines):
        sums, last = np.zeros((len(counts), lines + 1)), np.zeros(len(counts))
        seen = np.zeros(len(counts))
        for i in orders[column]:
            node, value = leaf[i], table[column, i]
            below, above = seen[node], counts[node] - seen[node]
            novelty, total = below * above * shares[node], sums[node, lines]
            sums[node, lines] += fit[lines, i]
            for k in range(lines):
                novelty -= sums[node, k] ** 2
                sums[node, k] += fit[k, i]
            gain = total**2 * favour[node]
            allowed = (min(below, above) >= _FEWEST_ROWS) & (value > last[node] + 1e-12)
            # One test that seldom passes is foreseen by the processor, where several are not.
            if allowed & (novelty > 1e-6) & (gain > best * novelty * (1 + 1e-9)):
                best, found = gain / novelty, (int(node), column, (value + last[node]) / 2)
            seen[node], last[node] = below + 1, value
    return found


@vector_kernel
def _move_cut(
    table: Floats,
    order: Ranking,
    node: int,
    nodes: Integers,
    cuts: Floats,
    leaf: Leaves,
    fit: Floats,
) -> bool:
    """Put a cut where the branches below it fit best as they stand; say whether a row moved."""
    values, left = table[nodes[node, _COLUMN]], nodes[node, _LEFT]
    residuals, means = fit[-1], fit[-1, len(leaf) :]
    under = np.zeros(len(nodes), np.bool_)
    for other in range(left, len(nodes)):
        under[other] = nodes[other, _PARENT] == node or under[nodes[other, _PARENT]]
    old, across = cuts[node], np.empty_like(leaf)  # each row's leaf if it changed sides
    for i in range(len(leaf)):
        across[i] = left + (values[i] <= old)
    for other in range(left, len(nodes)):
        if under[other] and nodes[other, _LEFT]:
            _pass_down(table, other, nodes, cuts, across)
    rows, count = np.empty(len(leaf) + 1, np.uint32), 0
    for i in order:
        rows[count] = i
        count += under[leaf[i]]
    loss, least, last, new = 0.0, np.inf, np.inf, old
    for i in rows[:count]:
        if loss < least and values[i] > last + 1e-12:
            least, new = loss, (values[i] + last) / 2
        gain = residuals[i] ** 2 - (residuals[i] + means[leaf[i]] - means[across[i]]) ** 2
        loss, last = loss + (gain if values[i] <= old else -gain), values[i]
    cuts[node], moved = new, False
    for i in rows[: count if new != old else 0]:
        if (values[i] <= old) != (values[i] <= new):
            residuals[i] += means[leaf[i]] - means[across[i]]
            leaf[i], moved = across[i], True
    return moved


@vector_kernel
def _pass_down(table: Floats, node: int, nodes: Integers, cuts: Floats, at: Leaves) -> None:
    """Move the rows that are `at` a node to its children.

    A pass over all rows takes many at a time, and so beats following each row's own path.
    """
    values, cut, left = table[nodes[node, _COLUMN]], cuts[node], nodes[node, _LEFT]
    here, step = np.uint8(node), np.uint8(left - node)
    for i in range(len(at)):
        at[i] += (at[i] == here) * (step + (values[i] > cut))


@vector_kernel
def _dot(first: Floats, second: Floats) -> float:
    """Over the length of the first."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
