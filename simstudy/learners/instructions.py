"""What `growth.py` needs and numba cannot express, written in LLVM's portable instructions.

numba's cache watches only the file of a kernel: after a change here, touch `growth.py`.
"""

from typing import Any

from llvmlite import ir
from numba import extending, int32, void
from numba.core import cgutils

LANES = 16
# A small node's sums fit one 32-bit integer, a load: residuals in 24 bits above a weight in 8.
SMALL_ROWS = 64
SMALL_WEIGHT = 255

intrinsic: Any = extending.intrinsic  # its stubs count an argument that callers do not pass

_WORD = ir.IntType(32)
_WHOLES = ir.VectorType(_WORD, LANES)
_REALS = ir.VectorType(ir.FloatType(), LANES)


@intrinsic
def count_ones(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@intrinsic
def keep_loops_rolled(typing: Any) -> Any:
    """Stop LLVM unrolling the calling kernel's loops: over a few rows, that only adds branches."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.function.attributes.add("optsize")
        return context.get_dummy_value()

    return void(), emit


@intrinsic
def best_of_all_pairs(typing: Any, keys: Any, loads: Any, count: Any, least: Any) -> Any:
    """The best cut of a small node: its gain with its row in the low bits, or -1 if there is none.

    `loads` is (outputs, rows + 1), each output's total standing last. For `LANES` rows i at once:

        left = the sum of loads[:, j] over all j with keys[j] <= keys[i];  right = total - left
        gain = sum((left - right) ** 2) / (weight(left) * weight(right))

    A cut must leave a weight of `least` on each side. `keys` needs `LANES` spare places.
    """
    return int32(keys, loads, count, least), _emit_best_of_all_pairs


def _emit_best_of_all_pairs(context: Any, b: Any, signature: Any, arguments: Any) -> Any:
    keys, loads = (context.make_array(signature.args[i])(context, b, arguments[i]) for i in (0, 1))
    count, least = arguments[2:]
    best = cgutils.alloca_once_value(b, _WHOLES(-1))
    with cgutils.for_range_slice(b, count.type(0), count, count.type(LANES)) as (first, _):
        squares, sides = _squares_and_sides(b, keys.data, loads, count, first)
        weights = [b.and_(side, _WHOLES(SMALL_WEIGHT)) for side in sides]
        gains = b.fdiv(squares, b.fmul(*(b.sitofp(weight, _REALS) for weight in weights)))
        rows = b.add(_in_every_lane(b, first), _WHOLES(list(range(LANES))))
        # Floats that are not negative compare as their bits do.
        cuts = b.or_(b.and_(b.bitcast(gains, _WHOLES), _WHOLES(-SMALL_ROWS)), rows)
        lighter = b.select(b.icmp_signed("<", *weights), *weights)
        allowed = b.and_(
            b.icmp_signed("<", rows, _in_every_lane(b, count)),
            b.icmp_signed(">=", lighter, _in_every_lane(b, least)),
        )
        better = b.and_(allowed, b.icmp_signed(">", cuts, b.load(best)))
        b.store(b.select(better, cuts, b.load(best)), best)
    name, shape = f"llvm.vector.reduce.smax.v{LANES}i32", ir.FunctionType(_WORD, [_WHOLES])
    return b.call(cgutils.get_or_insert_function(b.module, shape, name), [b.load(best)])


def _squares_and_sides(b: Any, keys: Any, loads: Any, count: Any, first: Any) -> tuple[Any, Any]:
    own_keys = b.load(b.bitcast(b.gep(keys, [first]), _WHOLES.as_pointer()), align=4)
    left, right = cgutils.alloca_once(b, _WHOLES), cgutils.alloca_once(b, _WHOLES)
    squares = cgutils.alloca_once_value(b, _REALS(None))
    outputs, width = cgutils.unpack_tuple(b, loads.shape)
    with cgutils.for_range(b, outputs) as output:
        packed = b.gep(loads.data, [b.mul(output.index, width)])
        b.store(_WHOLES(None), left)
        with cgutils.for_range(b, count) as row:
            key, load = (_in_every_lane(b, b.load(b.gep(at, [row.index]))) for at in (keys, packed))
            added = b.select(b.icmp_signed("<=", key, own_keys), load, _WHOLES(None))
            b.store(b.add(b.load(left), added), left)
        b.store(b.sub(_in_every_lane(b, b.load(b.gep(packed, [count]))), b.load(left)), right)
        gap = b.sitofp(b.sub(b.load(left), b.load(right)), _REALS)
        b.store(b.fadd(b.load(squares), b.fmul(gap, gap)), squares)
    return b.load(squares), (b.load(left), b.load(right))


def _in_every_lane(b: Any, value: Any) -> Any:
    lane = b.insert_element(_WHOLES(None), b.trunc(value, _WORD), _WORD(0))
    return b.shuffle_vector(lane, lane, _WHOLES(None))
