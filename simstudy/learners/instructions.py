"""What `growth.py` needs and numba cannot express, written in LLVM's portable instructions.

Each function's Python body is what runs when numba is switched off, and the tests hold the
instructions to it. numba's cache watches only the file of a kernel: after a change here, touch
`growth.py`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

# A small node's sums fit one 32-bit integer, a load: residuals in 24 bits above a weight in 8.
SMALL_ROWS = 64
SMALL_WEIGHT = 255
PLACES = 2 * SMALL_ROWS

_LANES = 16
_WORD = ir.IntType(32)
_WHOLES = ir.VectorType(_WORD, _LANES)
_REALS = ir.VectorType(ir.FloatType(), _LANES)


def keep_loops_rolled() -> None:
    """Stop LLVM unrolling the calling kernel's loops: over a few rows, that only adds branches."""


def best_of_all_pairs(keys: Any, loads: Any, count: int, least: int) -> int:
    """The best cut of a small node: its gain with its place in `keys` in the low bits, or else -1.

    `keys` is (2, `SMALL_ROWS`), the levels of `count` rows in two columns. `loads` is (outputs,
    rows + 1), each output's total standing last. A cut must leave a weight of `least` on each side.
    """
    at_or_below = keys[:, :count, None] <= keys[:, None, :count]
    left = (loads[:, :count] @ at_or_below).transpose(1, 0, 2)
    right = loads[:, count, None, None] - left
    squares = sum(np.square((left - right).astype(np.float32)))
    weights = np.array([left[0], right[0]]) & SMALL_WEIGHT
    gains = squares / np.maximum(weights.prod(axis=0), 1).astype(np.float32)
    # Floats that are not negative compare as their bits do.
    cuts = gains.view(np.int32) & -PLACES | np.arange(PLACES).reshape(keys.shape)[:, :count]
    return int(cuts.max(where=weights.min(axis=0) >= least, initial=-1))


extending.type_callable(keep_loops_rolled)(lambda context: lambda: types.void)
extending.type_callable(best_of_all_pairs)(
    lambda context: lambda keys, loads, count, least: types.int64
)


@extending.lower_builtin(keep_loops_rolled)
def _emit_keep_loops_rolled(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
    b.function.attributes.add("optsize")
    return context.get_dummy_value()


@extending.lower_builtin(best_of_all_pairs, types.Array, types.Array, types.Integer, types.Integer)
def _emit_best_of_all_pairs(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
    keys, loads = (context.make_array(signature.args[i])(context, b, arguments[i]) for i in (0, 1))
    count, least = arguments[2:]
    columns = [b.gep(keys.data, [count.type(start)]) for start in (0, SMALL_ROWS)]
    best = cgutils.alloca_once_value(b, _WHOLES(-1))
    with cgutils.for_range_slice(b, count.type(0), count, count.type(_LANES)) as (first, _):
        rows = b.add(_in_every_lane(b, first), _WHOLES(list(range(_LANES))))
        for column, (squares, *sides) in enumerate(_sums(b, columns, loads, count, first)):
            weights = [b.and_(side, _WHOLES(SMALL_WEIGHT)) for side in sides]
            gains = b.fdiv(squares, b.fmul(*(b.sitofp(weight, _REALS) for weight in weights)))
            places = b.or_(rows, _WHOLES(column * SMALL_ROWS))
            cuts = b.or_(b.and_(b.bitcast(gains, _WHOLES), _WHOLES(-PLACES)), places)
            lighter = b.select(b.icmp_signed("<", *weights), *weights)
            allowed = b.and_(
                b.icmp_signed("<", rows, _in_every_lane(b, count)),
                b.icmp_signed(">=", lighter, _in_every_lane(b, least)),
            )
            better = b.and_(allowed, b.icmp_signed(">", cuts, b.load(best)))
            b.store(b.select(better, cuts, b.load(best)), best)
    name, shape = f"llvm.vector.reduce.smax.v{_LANES}i32", ir.FunctionType(_WORD, [_WHOLES])
    largest = b.call(cgutils.get_or_insert_function(b.module, shape, name), [b.load(best)])
    return b.sext(largest, ir.IntType(64))


def _sums(b: Any, columns: list[Any], loads: Any, count: Any, first: Any) -> list[list[Any]]:
    """Each column's `squares`, `left` and `right`, for `_LANES` cuts from the `first`."""
    vectors = (b.bitcast(b.gep(keys, [first]), _WHOLES.as_pointer()) for keys in columns)
    own_keys = [b.load(vector, align=4) for vector in vectors]
    kinds = _REALS, _WHOLES, _WHOLES
    sums = [[cgutils.alloca_once_value(b, kind(None)) for kind in kinds] for _ in columns]
    outputs, width = cgutils.unpack_tuple(b, loads.shape)
    with cgutils.for_range(b, outputs) as output:
        packed = b.gep(loads.data, [b.mul(output.index, width)])
        for _, left, _ in sums:
            b.store(_WHOLES(None), left)
        with cgutils.for_range(b, count) as row:
            load = _in_every_lane(b, b.load(b.gep(packed, [row.index])))
            for keys, own, (_, left, _) in zip(columns, own_keys, sums, strict=True):
                key = _in_every_lane(b, b.load(b.gep(keys, [row.index])))
                added = b.select(b.icmp_signed("<=", key, own), load, _WHOLES(None))
                b.store(b.add(b.load(left), added), left)
        total = _in_every_lane(b, b.load(b.gep(packed, [count])))
        for squares, left, right in sums:
            b.store(b.sub(total, b.load(left)), right)
            gap = b.sitofp(b.sub(b.load(left), b.load(right)), _REALS)
            b.store(b.fadd(b.load(squares), b.fmul(gap, gap)), squares)
    return [[b.load(value) for value in column] for column in sums]


def _in_every_lane(b: Any, value: Any) -> Any:
    lane = b.insert_element(_WHOLES(None), b.trunc(value, _WORD), _WORD(0))
    return b.shuffle_vector(lane, lane, _WHOLES(None))
