"""The kernel that grows decision trees.

Columns are ranked once for the whole forest, and bootstrap counts serve as weights. A large node
sorts its rows from those ranks and scans them. Most nodes are small, and there it costs less to
compare every row with every other in vector instructions. Both ways try every cut.

Loops select rather than branch, and do without `min` and `max`, which numba compiles apart. Gini
impurity is the squared error of class indicators, so classes are just more outputs.
"""

from functools import partial
from typing import Any

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.instructions import (
    PLACES,
    SMALL_ROWS,
    SMALL_WEIGHT,
    best_of_all_pairs,
    keep_loops_rolled,
)
from simstudy.learners.trees import Rules, Sample, Scratch, Trees, u
from simstudy.support.compiled import kernel

# Nothing here allocates, and numba's reference counting would double the time.
_uncounted = partial(kernel, _nrt=False)
# Only `grow` calls these. Compiling is a user's first wait, and is shortest if the parts are not
# cached, and if those that are tiny or mostly call others are pasted in before it begins.
_inlined = partial(_uncounted, forceinline=True, no_cpython_wrapper=True, cache=False)
_pasted = partial(_inlined, inline="always")

ONE = u(1)
# A cut is one integer, a gain's leading digits above the place where it falls. So the best is
# found without a branch, and rounding error does not choose between equal cuts.
NO_CUT = -1
# Scales a small node's residuals so that sums fit in 23 bits. Irrational, so that no residual of
# a round outcome lands on a whole number, where the outcome's units would decide its rounding.
SMALL_SUM = 1.3e6 * np.pi
# On a grid a new value often lies midway between two others, where rounding would pick its side.
JUST_OVER_HALF = 0.5001


@_uncounted
def grow(sample: Sample, rules: Rules, seeds: Any, work: Scratch, trees: Trees) -> None:
    """Fill `trees` with one tree for each seed, breadth first."""
    keep_loops_rolled()
    spans, node = work.spans, u(0)
    for tree in range(len(seeds)):
        state, distinct = _resample(rules.draws, work.counts, work.rows[0], seeds[tree])
        root, end = node, node + ONE
        trees.roots[tree] = root
        spans[0, 0], spans[0, 1], spans[0, 2] = 0, distinct, 0
        while node < end:
            start, stop, depth = spans[node - root, 0], spans[node - root, 1], spans[node - root, 2]
            rows = work.rows[depth & ONE, start:stop]
            spread, column, level = _describe(sample, work, rows, trees, node), u(0), NO_CUT
            weight, means = np.int64(trees.weight[node]), trees.value[node]
            if (spread > 0) & (weight >= rules.min_split) & (depth < rules.max_depth):
                if len(rows) <= SMALL_ROWS and weight <= SMALL_WEIGHT:
                    _pack(sample, work, rows, means, SMALL_SUM / (weight * spread))
                    state, column, level = _choose_by_comparing(sample, rules, work, rows, state)
                else:
                    chosen = _choose_by_sorting(sample, rules, work, rows, means, state)
                    state, column, level = chosen
            if level != NO_CUT:
                parted = work.rows[~depth & ONE, start:stop]
                lefts, next_level = _part(sample.levels[column], u(level), rows, parted)
                low, high = sample.ordered[column, u(level)], sample.ordered[column, next_level]
                trees.left[node], trees.column[node] = end, column
                trees.threshold[node] = low + (high - low) * JUST_OVER_HALF
                for first, last in ((u(start), start + lefts), (start + lefts, u(stop))):
                    child, end = end - root, end + ONE
                    spans[child, 0], spans[child, 1], spans[child, 2] = first, last, depth + 1
            elif rules.median:
                state, coin = _draw(state, ONE + ONE)
                means[0] = _lowest_reaching(sample, work, rows, (weight + np.int64(coin) + 1) // 2)
            node += ONE
    trees.roots[len(seeds)] = node


@_inlined
def _draw(state: Any, below: Any) -> tuple[Any, Any]:
    """Step a 64-bit linear congruential generator, and scale its high half to 0 .. below - 1."""
    state = state * u(6364136223846793005) + u(1442695040888963407)
    return state, ((state >> u(32)) * below) >> u(32)


@_inlined
def _resample(draws: int, counts: Any, rows: Any, state: Any) -> tuple[Any, Any]:
    for row in range(u(len(counts))):
        counts[row] = draws == 0
    for _ in range(draws):
        state, drawn = _draw(state, u(len(counts)))
        counts[drawn] += 1
    distinct = u(0)
    for row in range(u(len(counts))):
        rows[distinct] = row
        distinct += u(counts[row] > 0)
    return state, distinct


@_inlined
def _describe(sample: Sample, work: Scratch, rows: Any, trees: Trees, node: Any) -> float:
    """Record a node as a leaf, and give the widest range of its outputs."""
    keep_loops_rolled()
    spread, weight = 0.0, 0
    for output in range(u(len(sample.outputs))):
        y, weight, total, low, high = sample.outputs[output], 0, 0.0, np.inf, -np.inf
        for i in range(u(len(rows))):
            count, value = work.counts[rows[i]], y[rows[i]]
            weight, total = weight + count, total + count * value
            low, high = (low if low < value else value), (high if high > value else value)
        trees.value[node, output] = total / weight
        spread = spread if spread > high - low else high - low
    trees.left[node], trees.weight[node] = node, weight
    trees.column[node], trees.threshold[node] = 0, np.inf
    return spread


@_pasted
def _wanted(rules: Rules, pool: Any, tried: Any, best: int) -> bool:
    """Whether to try another column. More are tried than the rules ask while none can be cut."""
    return tried < u(len(pool)) and (tried < u(rules.candidates) or best == NO_CUT)


@_inlined
def _next_column(pool: Any, tried: Any, state: Any) -> tuple[Any, Any, Any]:
    """Draw without replacement. Gives the state, the number now tried, and the column."""
    state, offset = _draw(state, u(len(pool)) - tried)
    column = u(pool[tried + offset])
    pool[tried + offset], pool[tried] = pool[tried], column
    return state, tried + ONE, column


@_inlined
def _pack(sample: Sample, work: Scratch, rows: Any, means: Floats, scale: float) -> None:
    """Each row's weighted residual and weight as one integer, and after the last their total."""
    keep_loops_rolled()
    for output in range(u(len(means))):
        y, mean, loads, total = sample.outputs[output], means[output], work.loads[output], 0
        for i in range(u(len(rows))):
            residual = np.int64((y[rows[i]] - mean) * scale)
            loads[i] = load = work.counts[rows[i]] * (residual * (SMALL_WEIGHT + 1) + 1)
            total += load
        loads[u(len(rows))] = total


@_pasted
def _choose_by_comparing(
    sample: Sample, rules: Rules, work: Scratch, rows: Any, state: Any
) -> tuple[Any, Any, Any]:
    """The state, the best column, and the highest of its levels that goes left, or `NO_CUT`.

    Columns are tried in twos, which costs little more than one alone.
    """
    best, best_column, tried, keys = NO_CUT, u(0), u(0), work.two_columns
    while _wanted(rules, work.pool, tried, best):
        state, tried, first = _next_column(work.pool, tried, state)
        second = first
        if tried < u(rules.candidates) and tried < u(len(work.pool)):
            state, tried, second = _next_column(work.pool, tried, state)
        for i in range(u(len(rows))):
            keys[0, i], keys[1, i] = sample.levels[first, rows[i]], sample.levels[second, rows[i]]
        cut = best_of_all_pairs(keys, work.loads, len(rows), rules.min_leaf)
        better, column = cut > (best | (PLACES - 1)), second if cut & SMALL_ROWS else first
        best, best_column = (cut if better else best), (column if better else best_column)
    if best == NO_CUT:
        return state, best_column, NO_CUT
    return (
        state,
        best_column,
        np.int64(sample.levels[best_column, rows[u(best & (SMALL_ROWS - 1))]]),
    )


@_pasted
def _choose_by_sorting(
    sample: Sample, rules: Rules, work: Scratch, rows: Any, means: Floats, state: Any
) -> tuple[Any, Any, int]:
    """The same for a large node."""
    best, best_column, tried = NO_CUT, u(0), u(0)
    while _wanted(rules, work.pool, tried, best):
        state, tried, column = _next_column(work.pool, tried, state)
        _sort(sample.ranks[column], work, rows)
        cut = _best_in_order(sample, work, u(len(rows)), column, means, rules.min_leaf)
        better = cut >> 32 > best >> 32
        best, best_column = (cut if better else best), (column if better else best_column)
    return state, best_column, NO_CUT if best == NO_CUT else best & 0xFFFFFFFF


@_inlined
def _best_in_order(
    sample: Sample, work: Scratch, count: Any, column: Any, means: Floats, least: int
) -> int:
    """Running sums come first, so that the last loop can take several cuts at once."""
    ordered, keys, squares, lefts = work.sorted_rows, work.keys, work.squares, work.lefts
    y, levels, counts = sample.outputs[0], sample.levels[column], work.counts
    mean, total, weight = means[0], 0.0, 0.0
    for i in range(count):
        row = ordered[i]
        weight, total = weight + counts[row], total + counts[row] * (y[row] - mean)
        squares[i], lefts[i], keys[i] = total * total, weight, levels[row]
    for output in range(ONE, u(len(means))):
        y, mean, total = sample.outputs[output], means[output], 0.0
        for i in range(count):
            total += counts[ordered[i]] * (y[ordered[i]] - mean)
            squares[i] += total * total
    best = NO_CUT
    for i in range(count - ONE):
        left, right = lefts[i], weight - lefts[i]
        gain: Any = np.float64(squares[i] / (left * right)).view(np.int64)
        allowed = (keys[i] < keys[i + ONE]) & (left >= least) & (right >= least)
        cut: Any = (gain >> 32 << 32 | np.int64(keys[i])) if allowed else NO_CUT
        best = cut if cut > best else best
    return best


@_inlined
def _sort(ranks: Any, work: Scratch, rows: Any) -> None:
    """Fill `sorted_rows`. With a bit set at each rank, a row's place is the count below its own."""
    keys, bits, before, count = work.keys, work.bits, work.before, u(len(rows))
    if len(rows) ** 2 < 4 * len(bits):  # the bits would be too far apart to pay
        for i in range(count):
            keys[i] = ranks[rows[i]]
        for i in range(count):
            place = u(0)
            for j in range(count):
                place += u(keys[j] < keys[i])
            work.sorted_rows[place] = rows[i]
        return
    for i in range(count):
        rank = u(ranks[rows[i]])
        bits[rank >> u(6)] |= ONE << (rank & u(63))
    place = u(0)
    for word in range(u(len(bits))):
        before[word], place = place, place + _count_ones(bits[word])
    for i in range(count):
        rank = u(ranks[rows[i]])
        word, lower = rank >> u(6), (ONE << (rank & u(63))) - ONE
        work.sorted_rows[before[word] + _count_ones(bits[word] & lower)] = rows[i]
    for word in range(u(len(bits))):
        bits[word] = 0


@_pasted
def _count_ones(word: Any) -> Any:
    """In pairs of bits, then fours, then bytes. The compiler makes one instruction of it."""
    word -= (word >> ONE) & u(0x5555555555555555)
    word = (word & u(0x3333333333333333)) + ((word >> u(2)) & u(0x3333333333333333))
    word = (word + (word >> u(4))) & u(0x0F0F0F0F0F0F0F0F)
    return (word * u(0x0101010101010101)) >> u(56)


@_inlined
def _part(levels: Any, level: Any, rows: Any, parted: Any) -> tuple[Any, Any]:
    """Put rows up to `level` first. Gives their count and the lowest level of the others."""
    keep_loops_rolled()
    front, last, gap = u(0), u(len(rows)) - ONE, ~u(0)
    for i in range(u(len(rows))):
        row = rows[i]
        above = levels[row] - level - ONE  # wraps round to a huge number for a row on the left
        parted[front] = parted[last - i + front] = row
        front += above >> u(63)
        gap = gap if gap < above else above
    return front, level + ONE + gap


@_inlined
def _lowest_reaching(sample: Sample, work: Scratch, rows: Any, weight: int) -> float:
    """The lowest outcome with this much weight at or below it, found by selection.

    It gives a leaf's median. A coin picks one of two middle values, because their mean is skewed.
    """
    keep_loops_rolled()
    y, low, high = sample.outputs[0], -np.inf, np.inf
    while True:
        guess, priority = high, u(0)
        for i in range(u(len(rows))):  # a random row among those still in question
            drawn = _draw(u(rows[i]), u(2**31))[1] + ONE
            chosen = (low < y[rows[i]]) & (y[rows[i]] < high) & (drawn > priority)
            guess, priority = (y[rows[i]] if chosen else guess), (drawn if chosen else priority)
        if not priority:
            return high
        reached = 0
        for i in range(u(len(rows))):
            reached += work.counts[rows[i]] * (y[rows[i]] <= guess)
        low, high = (low if reached >= weight else guess), (guess if reached >= weight else high)
