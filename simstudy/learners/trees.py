"""The kernels that grow decision trees and send rows down them.

On a few hundred rows a tree costs mispredicted branches rather than arithmetic. So columns are
ranked once for the whole forest, a node's rows are sorted from those ranks without comparisons,
bootstrap counts serve as weights, and inner loops select rather than branch. Indices are
unsigned, which spares numba's check for negative ones.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import uint64 as u
from numba.extending import intrinsic

from simstudy.core.compiled import kernel
from simstudy.core.data import Floats

_inlined = partial(kernel, forceinline=True)

ONE = np.uint64(1)
LOW_HALF = 2**32 - 1
NO_CUT = -1
# On a grid a new value often lies midway between two others, where rounding would pick its side.
JUST_OVER_HALF = 0.5001


class Sample(NamedTuple):
    """Training rows. `columns` and `ranks` are (columns + 1, rows), with the outcome last."""

    columns: Floats
    ranks: Any
    reciprocals: Floats


class Rules(NamedTuple):
    """How to grow a tree. `classes` is 0 for a number, and `draws` is 0 for no bootstrap."""

    classes: int
    median: bool
    draws: int
    candidates: int
    min_split: int
    min_leaf: int
    max_depth: int


class Trees(NamedTuple):
    """Trees laid end to end: tree t is nodes `roots[t]` to `roots[t + 1]`.

    A row goes to node `left` if its `column` is at most `threshold`, and else to `left + 1`.
    A leaf has `left` 0. `value` is (nodes, outputs), and `weight` counts the node's draws.
    """

    roots: Any
    left: Any
    column: Any
    threshold: Floats
    weight: Any
    value: Floats


class Scratch(NamedTuple):
    """Working memory. A node's rows are `orders[slot, start:stop]`, sorted by one column.

    `spans` holds each node's slot, start, stop and depth. The other two slots are free there.
    """

    counts: Any
    weighted: Floats
    orders: Any
    spans: Any
    pool: Any
    keys: Any
    bits: Any
    before: Any
    tallies: Any


def scratch(rows: int, columns: int, classes: int) -> Scratch:
    words = rows // 64 + 1
    return Scratch(
        counts=np.empty(rows, np.uint32),
        weighted=np.empty(rows),
        orders=np.empty((3, rows + 1), np.uint32),
        spans=np.empty((2 * rows, 4), np.uint32),
        pool=np.empty(columns, np.uint32),
        keys=np.empty(rows, np.uint32),
        bits=np.zeros(words, np.uint64),
        before=np.empty(words, np.uint64),
        tallies=np.empty(classes),
    )


@intrinsic
def _count_ones(typing_context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@_inlined
def _draw(state: Any, below: Any) -> tuple[Any, Any]:
    """Step a 64-bit linear congruential generator, and scale its high half to 0 .. below - 1."""
    state = state * u(6364136223846793005) + u(1442695040888963407)
    return state, ((state >> u(32)) * u(below)) >> u(32)


@_inlined
def _sort(sample: Sample, work: Scratch, column: Any, source: Any, slot: Any, span: Any) -> None:
    """Copy a node's rows to another slot, each to the place given by the lower ranks it has."""
    start, stop = span
    orders, keys, bits, before = work.orders, work.keys, work.bits, work.before
    if (stop - start) * (stop - start) < u(2 * len(bits)):  # few rows among many: compare all
        for i in range(start, stop):
            keys[i] = sample.ranks[column, orders[source, i]]
        for i in range(start, stop):
            place = start
            for j in range(start, stop):
                place += u(keys[j] < keys[i])
            orders[slot, place] = orders[source, i]
        return
    for i in range(start, stop):
        keys[i] = rank = sample.ranks[column, orders[source, i]]
        bits[rank >> u(6)] |= ONE << (rank & u(63))
    place = start
    for word in range(u(len(bits))):
        before[word] = place
        place += _count_ones(bits[word])
    for i in range(start, stop):
        word = keys[i] >> u(6)
        lower = bits[word] & ((ONE << (keys[i] & u(63))) - ONE)
        orders[slot, before[word] + _count_ones(lower)] = orders[source, i]
    bits[:] = 0


@_inlined
def _cut(gain: float, position: Any) -> int:
    """A gain and its position in one integer, so that `max` finds the best without a branch.

    The gain loses its low digits, so rounding error cannot choose between equal cuts.
    """
    return (np.float64(gain).view(np.int64) & ~LOW_HALF) | np.int64(position)


@_inlined
def _best_cut(
    sample: Sample, rules: Rules, work: Scratch, trees: Trees, node: Any, where: Any
) -> int:
    """The cut of sorted rows that most lowers the squared error, or the Gini impurity."""
    column, slot, start, stop = where
    weight, mean = trees.weight[node], trees.value[node, 0]
    best, left, total = NO_CUT, u(0), 0.0
    row = work.orders[slot, start]
    work.tallies[:] = 0
    for i in range(start + ONE, stop):
        left += work.counts[row]
        if rules.classes:  # Gini impurity is the squared error of the class indicators
            work.tallies[u(sample.columns[-1, row])] += work.counts[row]
            square = 0.0
            for k in range(u(rules.classes)):
                square += (work.tallies[k] - trees.value[node, k] * np.int64(left)) ** 2
        else:
            total += work.weighted[row]
            square = (total - mean * np.int64(left)) ** 2
        right, following = weight - left, work.orders[slot, i]
        cut = _cut(square * sample.reciprocals[left] * sample.reciprocals[right], i)
        allowed = sample.columns[column, row] < sample.columns[column, following]
        allowed &= min(left, right) >= u(rules.min_leaf)
        best = max(best, cut if allowed else NO_CUT)
        row = following
    return best


@_inlined
def _resample(sample: Sample, rules: Rules, work: Scratch, state: Any) -> tuple[Any, Any]:
    """Draw a tree's rows into slot 0, and count the distinct ones."""
    rows, kept = u(len(work.counts)), u(0)
    work.counts[:] = rules.draws == 0
    for _ in range(rules.draws):
        state, row = _draw(state, rows)
        work.counts[row] += 1
    for row in range(rows):
        work.weighted[row] = work.counts[row] * sample.columns[-1, row]
        work.orders[0, kept] = row
        kept += u(work.counts[row] > 0)
    return state, kept


@_inlined
def _describe(sample: Sample, rules: Rules, work: Scratch, trees: Trees, node: Any, at: Any) -> Any:
    """Record a node as a leaf with its weight and mean, and tell whether its outcome varies."""
    slot, start, stop = at
    first = sample.columns[-1, work.orders[slot, start]]
    weight, total, varies = u(0), 0.0, False
    for i in range(start, stop):
        row = work.orders[slot, i]
        weight += work.counts[row]
        total += work.weighted[row]
        varies |= sample.columns[-1, row] != first
    trees.left[node], trees.weight[node] = 0, weight
    trees.column[node], trees.threshold[node] = 0, np.inf
    trees.value[node, 0] = total / np.int64(weight)
    if rules.classes:
        trees.value[node] = 0
        for i in range(start, stop):
            row = work.orders[slot, i]
            trees.value[node, u(sample.columns[-1, row])] += work.counts[row] / np.int64(weight)
    return varies


@_inlined
def _median(sample: Sample, work: Scratch, at: Any, weight: Any, coin: Any) -> float:
    """A leaf's weighted median. A coin picks between two middle values: their mean is skewed."""
    source, start, stop = at
    slot, outcome = u(source == 0), u(len(sample.ranks) - 1)
    _sort(sample, work, outcome, source, slot, (start, stop))
    i, seen = start, u(work.counts[work.orders[slot, start]])
    while seen + seen < weight + coin:
        i += ONE
        seen += work.counts[work.orders[slot, i]]
    return sample.columns[outcome, work.orders[slot, i]]


@_inlined
def _best_split(
    sample: Sample, rules: Rules, work: Scratch, trees: Trees, node: Any, at: Any, state: Any
) -> tuple[Any, Any, Any, int]:
    """Try columns drawn without replacement, and more of them while none can be cut."""
    source, start, stop = at
    pool = work.pool
    best, best_column, best_slot = NO_CUT, u(0), u(source == 0)
    for tried in range(u(len(pool))):
        if tried >= u(rules.candidates) and best != NO_CUT:
            break
        state, offset = _draw(state, u(len(pool)) - tried)
        column = u(pool[tried + offset])
        pool[tried + offset], pool[tried] = pool[tried], column
        slot = u(3) - source - best_slot
        _sort(sample, work, column, source, slot, (start, stop))
        cut = _best_cut(sample, rules, work, trees, node, (column, slot, start, stop))
        if cut >> 32 > best >> 32:
            best, best_column, best_slot = cut, column, slot
    return state, best_column, best_slot, best


@kernel
def grow(sample: Sample, rules: Rules, seeds: Any, work: Scratch, trees: Trees) -> None:
    """Fill `trees` with one tree for each seed, breadth first."""
    spans, node = work.spans, u(0)
    for column in range(len(work.pool)):
        work.pool[column] = column
    for tree in range(len(seeds)):
        state, kept = _resample(sample, rules, work, seeds[tree])
        root, end = node, node + ONE
        trees.roots[tree] = root
        spans[0, 0], spans[0, 1], spans[0, 2], spans[0, 3] = 0, 0, kept, 0
        while node < end:
            here = node - root
            start, stop, depth = u(spans[here, 1]), u(spans[here, 2]), spans[here, 3]
            at, cut, column, slot = (u(spans[here, 0]), start, stop), NO_CUT, u(0), u(0)
            varies = _describe(sample, rules, work, trees, node, at)
            if varies & (trees.weight[node] >= rules.min_split) & (depth < rules.max_depth):
                state, column, slot, cut = _best_split(sample, rules, work, trees, node, at, state)
            if cut != NO_CUT:
                middle, child = u(cut & LOW_HALF), end - root
                low = sample.columns[column, work.orders[slot, middle - ONE]]
                high = sample.columns[column, work.orders[slot, middle]]
                trees.left[node], trees.column[node] = end, column
                trees.threshold[node] = low + (high - low) * JUST_OVER_HALF
                spans[child, 0], spans[child, 1], spans[child, 2] = slot, start, middle
                spans[child, 3] = spans[child + ONE, 3] = depth + 1
                child += ONE
                spans[child, 0], spans[child, 1], spans[child, 2] = slot, middle, stop
                end += u(2)
            elif rules.median:
                state, coin = _draw(state, 2)
                trees.value[node, 0] = _median(sample, work, at, trees.weight[node], coin)
            node += ONE
    trees.roots[len(seeds)] = node


@kernel
def descend(trees: Trees, x: Floats, out: Floats, summed: bool) -> None:
    """Add each tree's answer for the rows of x to `out[tree]`, or to `out[0]` if `summed`.

    Rows move down a level at a time, so that no row waits for the memory reads of another.
    """
    rows = u(len(x))
    moving, reached = np.empty(len(x), np.uint32), np.empty(len(x), np.uint32)
    for tree in range(len(trees.roots) - 1):
        root = trees.roots[tree]
        for row in range(rows):
            moving[row], reached[row] = row, root
        count = rows if trees.left[root] else u(0)
        while count:
            still = u(0)
            for i in range(count):
                row = moving[i]
                node = reached[row]
                node = trees.left[node] + u(x[row, trees.column[node]] > trees.threshold[node])
                reached[row], moving[still] = node, row
                still += u(trees.left[node] != 0)
            count = still
        for k in range(u(out.shape[1])):
            for row in range(rows):
                out[0 if summed else tree, k, row] += trees.value[reached[row], k]
