"""The kernel that grows decision trees.

Columns are ranked once for the whole forest, and bootstrap counts serve as weights. A large node
sorts its rows from those ranks and scans them. Most nodes are small, and there it costs less to
compare every row with every other in vector instructions. Both ways try every cut.

Loops select rather than branch. Gini impurity is the squared error of class indicators, so classes
are just more outputs.
"""

from functools import partial
from typing import Any

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.instructions import (
    SMALL_ROWS,
    SMALL_WEIGHT,
    best_of_all_pairs,
    count_ones,
    keep_loops_rolled,
)
from simstudy.learners.trees import Rules, Sample, Scratch, Trees, u
from simstudy.support.compiled import kernel

# Nothing here allocates, and numba's reference counting would take a third of the time.
_uncounted = partial(kernel, _nrt=False)
_inlined = partial(_uncounted, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)

ONE = u(1)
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
            spread, column, cut = _describe(sample, work, rows, trees, node), u(0), NO_CUT
            weight, means = np.int64(trees.weight[node]), trees.value[node]
            if (spread > 0) & (weight >= rules.min_split) & (depth < rules.max_depth):
                summary = weight, means, spread
                state, column, cut = _choose(sample, rules, work, rows, summary, state)
            if cut != NO_CUT:
                parted, level = work.rows[~depth & ONE, start:stop], u(cut & 0xFFFFFFFF)
                lefts, next_level = _part(sample.levels[column], level, rows, parted)
                low, high = sample.ordered[column, level], sample.ordered[column, next_level]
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
        trees.value[node, output], spread = total / weight, max(spread, high - low)
    trees.left[node], trees.weight[node] = node, weight
    trees.column[node], trees.threshold[node] = 0, np.inf
    return spread


@_inlined
def _choose(
    sample: Sample, rules: Rules, work: Scratch, rows: Any, summary: Any, state: Any
) -> tuple[Any, Any, int]:
    """Try columns drawn without replacement, and more of them while none can be cut.

    A cut is one integer, a gain's leading digits above the highest level that goes left, so `max`
    finds the best without a branch and rounding error does not choose between equal cuts.
    """
    keep_loops_rolled()
    pool, (weight, means, spread) = work.pool, summary
    small = len(rows) <= SMALL_ROWS and weight <= SMALL_WEIGHT
    if small:
        _pack(sample, work, rows, means, SMALL_SUM / (weight * spread))
    best, best_column = NO_CUT, u(0)
    for tried in range(u(len(pool))):
        if tried >= u(rules.candidates) and best != NO_CUT:
            break
        state, offset = _draw(state, u(len(pool)) - tried)
        column = u(pool[tried + offset])
        pool[tried + offset], pool[tried] = pool[tried], column
        if small:
            cut = _best_by_comparing(sample.levels[column], work, rows, rules.min_leaf)
        else:
            cut = _best_by_sorting(sample, work, rows, column, summary, rules.min_leaf)
        better = cut >> 32 > best >> 32
        best, best_column = (cut if better else best), (column if better else best_column)
    return state, best_column, best


@_inlined
def _pack(sample: Sample, work: Scratch, rows: Any, means: Floats, scale: float) -> None:
    """Each row's weighted residual and weight as one integer, and after the last their total."""
    keep_loops_rolled()
    for output in range(u(len(means))):
        y, mean, loads, total = sample.outputs[output], means[output], work.loads[output], 0
        for i in range(u(len(rows))):
            residual = int((y[rows[i]] - mean) * scale)
            loads[i] = load = work.counts[rows[i]] * (residual * (SMALL_WEIGHT + 1) + 1)
            total += load
        loads[u(len(rows))] = total


@_inlined
def _best_by_comparing(levels: Any, work: Scratch, rows: Any, least: int) -> int:
    keep_loops_rolled()
    for i in range(u(len(rows))):
        work.keys[i] = levels[rows[i]]
    best: Any = np.int64(best_of_all_pairs(work.keys, work.loads, len(rows), least))
    cut = best // SMALL_ROWS << 32 | np.int64(work.keys[u(best % SMALL_ROWS)])
    return cut if best >= 0 else NO_CUT


@_inlined
def _best_by_sorting(
    sample: Sample, work: Scratch, rows: Any, column: Any, summary: Any, least: int
) -> int:
    _sort(sample.ranks[column], work, rows)
    ordered, levels, counts = work.sorted_rows, sample.levels[column], work.counts
    cuts, (weight, means, _) = u(len(rows) - 1), summary
    for output in range(ONE, u(len(means))):
        y, mean, total = sample.outputs[output], means[output], 0.0
        for i in range(cuts):
            total += counts[ordered[i]] * (y[ordered[i]] - mean)
            work.squares[i] = total * total + (work.squares[i] if output > ONE else 0.0)
    y, mean, total, left, best = sample.outputs[0], means[0], 0.0, 0, NO_CUT
    for i in range(cuts):
        row = ordered[i]
        left, total = left + counts[row], total + counts[row] * (y[row] - mean)
        gain = np.float64((total * total + work.squares[i]) / (left * (weight - left)))
        cut: Any = gain.view(np.int64) >> 32 << 32 | np.int64(levels[row])
        allowed = (levels[row] < levels[ordered[i + ONE]]) & (min(left, weight - left) >= least)
        best = max(best, cut if allowed else NO_CUT)
    return best


@_inlined
def _sort(ranks: Any, work: Scratch, rows: Any) -> None:
    """Fill `sorted_rows`. With a bit set at each rank, a row's place is the count below its own."""
    keys, bits, before, count = work.keys, work.bits, work.before, u(len(rows))
    for i in range(count):
        keys[i] = ranks[rows[i]]
    if len(rows) ** 2 < 4 * len(bits):  # the bits would be too far apart to pay
        for i in range(count):
            place = u(0)
            for j in range(count):
                place += u(keys[j] < keys[i])
            work.sorted_rows[place] = rows[i]
        return
    for i in range(count):
        bits[keys[i] >> u(6)] |= ONE << (keys[i] & u(63))
    place = u(0)
    for word in range(u(len(bits))):
        before[word], place = place, place + count_ones(bits[word])
    for i in range(count):
        word, lower = keys[i] >> u(6), (ONE << (keys[i] & u(63))) - ONE
        keys[i] = before[word] + count_ones(bits[word] & lower)
    for i in range(count):
        work.sorted_rows[keys[i]] = rows[i]
    for word in range(u(len(bits))):
        bits[word] = 0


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
        gap = min(gap, above)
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
