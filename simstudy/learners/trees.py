"""The arrays that hold a forest and its training rows, and the kernel that predicts from it."""

from typing import Any, NamedTuple

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.instructions import SMALL_ROWS
from simstudy.support.compiled import kernel

# Indices are made unsigned, which spares numba's check for negative ones.
u: Any = np.uint64


class Sample(NamedTuple):
    """Training rows. `outputs` is (outputs, rows), and the others are (columns, rows).

    `ranks` are distinct, tied rows share the lowest of theirs as their `levels`, and `ordered`
    holds the value at each rank.
    """

    ranks: Any
    levels: Any
    ordered: Floats
    outputs: Floats

    @classmethod
    def of(cls, x: Floats, outputs: Floats) -> "Sample":
        columns = np.ascontiguousarray(x.T)
        order = columns.argsort() + len(x) * np.arange(len(columns))[:, None]
        ordered, places = columns.take(order), np.arange(len(x), dtype=np.uint32)
        lowest = np.zeros(columns.shape, np.uint32)
        np.multiply(ordered[:, 1:] > ordered[:, :-1], places[1:], out=lowest[:, 1:])
        ranks, levels = np.empty_like(lowest), np.empty_like(lowest)
        ranks.put(order, places)
        levels.put(order, np.maximum.accumulate(lowest, axis=1))
        return cls(ranks, levels, ordered, outputs)


class Rules(NamedTuple):
    """How to grow a tree. `draws` is 0 for no bootstrap."""

    median: bool
    draws: int
    candidates: int
    min_split: int
    min_leaf: int
    max_depth: int


class Scratch(NamedTuple):
    """Working memory for growing trees.

    `spans` holds each node's start, stop and depth. Its rows are that slice of one half of `rows`,
    and its children's go to the other. `pool` lists the columns, those just drawn first.
    """

    counts: Any
    rows: Any
    spans: Any
    pool: Any
    two_columns: Any
    loads: Any
    keys: Any
    sorted_rows: Any
    squares: Floats
    lefts: Floats
    bits: Any
    before: Any

    @classmethod
    def of(cls, sample: Sample) -> "Scratch":
        outputs, rows = sample.outputs.shape
        return cls(
            counts=np.empty(rows, np.int32),
            rows=np.empty((2, rows), np.uint32),
            spans=np.empty((2 * rows, 3), np.uint32),
            pool=np.arange(len(sample.ranks), dtype=np.uint32),
            two_columns=np.zeros((2, SMALL_ROWS), np.uint32),
            loads=np.empty((outputs, SMALL_ROWS + 1), np.int32),
            keys=np.empty(rows, np.uint32),
            sorted_rows=np.empty(rows, np.uint32),
            squares=np.empty(rows),
            lefts=np.empty(rows),
            bits=np.zeros(rows // 64 + 1, np.uint64),
            before=np.empty(rows // 64 + 1, np.uint64),
        )


class Trees(NamedTuple):
    """Trees laid end to end: tree t is nodes `roots[t]` to `roots[t + 1]`.

    A row goes to node `left` if its `column` is at most `threshold`, and else to `left + 1`. A
    leaf sends every row to itself. `weight` counts a node's draws; `value` is (nodes, outputs).
    """

    roots: Any
    left: Any
    column: Any
    threshold: Floats
    weight: Any
    value: Floats

    @classmethod
    def room_for(cls, trees: int, rows: int, outputs: int) -> "Trees":
        nodes = 2 * rows * trees
        left, column, weight = np.empty((3, nodes), np.uint32)
        roots = np.empty(trees + 1, np.uint32)
        return cls(roots, left, column, np.empty(nodes), weight, np.empty((nodes, outputs)))

    def trimmed(self) -> "Trees":
        return Trees(self.roots, *(array[: self.roots[-1]].copy() for array in self[1:]))


@kernel
def descend(trees: Trees, x: Floats, summed: bool, work: Any, out: Floats) -> None:
    """Add each tree's answers for the rows of x to `out[tree]`, or to `out[0]` if `summed`.

    All rows move together, two levels at a time, so that none waits for another's memory reads
    and no branch depends on the data. `work` is (3, rows).
    """
    left, column, threshold = trees.left, trees.column, trees.threshold
    moving, nodes, reached = work[0], work[1], work[2]
    for tree in range(len(trees.roots) - 1):
        count = u(len(x))
        for row in range(count):
            moving[row], nodes[row] = row, trees.roots[tree]
        while count:
            for _ in range(2):
                for i in range(count):
                    row, node = moving[i], u(nodes[i])
                    node = left[node] + u(x[row, column[node]] > threshold[node])
                    nodes[i] = left[node] + u(x[row, column[node]] > threshold[node])
            unfinished = u(0)
            for i in range(count):
                row, node = moving[i], u(nodes[i])
                inner = left[node] != node
                reached[row], moving[unfinished], nodes[unfinished] = node, row, node
                unfinished += u(inner)
            count = unfinished
        for output in range(u(out.shape[1])):
            for row in range(u(len(x))):
                out[u(0 if summed else tree), output, row] += trees.value[reached[row], output]
