"""Least squares, generalised linear models and the random intercept, on one weighted core.

With the signal after Z and the outcome last, the core finds what is left of each column after its
fit on all that came before. `_factor` does so from sums of products, which is quick. Where that
would lose digits, or the residuals themselves are needed, `_orthogonalise` does so by modified
Gram-Schmidt. The levels of one factor, whose rows lie side by side, are taken out by their means.

Every loop runs along a column, so that it is compiled to vector instructions. The three fits share
a file because a kernel may call only those of its own.
"""

from math import factorial, log
from typing import NamedTuple

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.support.compiled import vector_kernel

(
    FITTED,
    CONSTANT_OUTCOME,
    CONSTANT_SIGNAL,
    NO_SPARE_ROWS,
    EXACT_FIT,
    LONE_ROW,
    SEPARATED,
    SEPARATED_BY_Z,
    NOT_CONVERGED,
    NO_SPREAD_WITHIN,
    NO_SPARE_CLUSTERS,
) = range(11)

_COLLINEAR = 1e-9  # of a column's spread: less than this left of it is nothing
_ROUNDING = 1e-14  # of a column's size
_CONVERGED = 1e-14  # of the deviance. A row that is fitted this closely leaves the fit.
# Separated rows must leave together, or each step would bring back those that the last sent off.
_NEARLY_CONVERGED, _LEAVING = 1e-12, 1e-11
_PREDICTABLE = 2e-5  # after a short step, so small a fall in deviance is known to about 1e-9
_WELL_APART = 1e-4  # of a column's squares: with this much left, sums of products keep 12 digits
_MOST_STEPS = 200
_TRIAL_RATIOS = (0.0, 0.1, 1.0, 10.0, 100.0, 1e4, 1e7)
_EXP_SERIES = tuple(1 / factorial(k) for k in reversed(range(12)))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in reversed(range(15)))
_LOG_TWO = log(2)


class Stacked(NamedTuple):
    """Data sets with rows in order of one factor. A first axis of 1 serves all sets.

    `x` is (sets, signals, columns of a signal, n), and `terms` is the rest of Z, (sets, terms, n).
    Level g of set s is rows `bounds[s, g]` to `bounds[s, g + 1]`. A row stands for `counts` rows.
    """

    x: Floats
    y: Floats
    terms: Floats
    bounds: Integers
    counts: Floats


class Fits(NamedTuple):
    """Each array is (sets, signals), and means nothing unless `status` is `FITTED`.

    The standard error is `spread` times the root of a variance: the model's own `dispersion`, or
    `robust` (HC3). `gain` is the fall in deviance that the signal's `rank` columns bring. `ratio`
    is the variance between clusters over that within, and `lost` counts rows fitted at infinity.
    """

    status: Floats
    estimate: Floats
    spread: Floats
    dispersion: Floats
    robust: Floats
    gain: Floats
    rank: Floats
    df: Floats
    ratio: Floats
    lost: Floats


class Sweep(NamedTuple):
    """The core's working space. Rows beyond the data's have no weight.

    Column k was divided by `scales[k]`, and has lost `means[k, g]` in level g and `parts[k, j]`
    times column j. `inverses[k]` is 1 over its weighted squares, or 0 if those are below its floor.
    """

    columns: Floats
    weights: Floats
    scales: Floats
    floors: Floats
    inverses: Floats
    parts: Floats
    means: Floats
    level_weights: Floats
    spare: Floats

    @classmethod
    def sized(cls, columns: int, rows: int, levels: int) -> "Sweep":
        """Whole vectors that start on a cache line take half the time."""
        rows = -(-rows // 32) * 32
        memory = np.zeros((columns + 5) * rows + 8)
        lines = memory[-memory.ctypes.data % 64 // 8 :][: (columns + 5) * rows].reshape(-1, rows)
        scales, floors, inverses = np.zeros((3, columns))
        small = np.zeros((columns, columns)), np.zeros((columns, levels)), np.zeros(levels)
        return cls(lines[5:], lines[0], scales, floors, inverses, *small, lines[1:5])


@vector_kernel
def _load(sweep: Sweep, k: int, values: Floats) -> None:
    """Make these column k, shifted and scaled so that no offset or unit can cost precision."""
    n, distance = len(values), 0.0
    ends = min(values[0], values[-1]), max(values[0], values[-1])
    origin = min(max(values[n // 2], ends[0]), ends[1])  # a median, which one outlier cannot be
    for i in range(n):
        distance += abs(values[i] - origin)
    sweep.scales[k] = distance / n if distance else 1.0
    factor = 1 / sweep.scales[k]
    for i in range(n):
        sweep.columns[k, i] = (values[i] - origin) * factor
    sweep.floors[k] = n * (_COLLINEAR + _ROUNDING * abs(origin) * factor) ** 2


@vector_kernel
def _load_signal(sweep: Sweep, first: int, x: Floats) -> None:
    """A signal with two values is measured between them, and any other per unit."""
    for k in range(len(x)):
        _load(sweep, first + k, x[k])
    gap, others = 0.0, 0
    for i in range(x.shape[1]):
        gap = sweep.columns[first, i]
        if gap != 0:
            break
    for i in range(x.shape[1]):
        others += (sweep.columns[first, i] != 0) & (sweep.columns[first, i] != gap)
    if gap != 0 and others == 0:
        sweep.scales[first] = 1 / abs(gap)


@vector_kernel
def _level_means(sweep: Sweep, bounds: Integers, first: int) -> None:
    """Of the columns from `first` on."""
    columns, weights = sweep.columns, sweep.weights
    for g in range(len(bounds) - 1):
        start, end, total = np.uint64(bounds[g]), np.uint64(bounds[g + 1]), 0.0
        for i in range(start, end):
            total += weights[i]
        sweep.level_weights[g], share = total, 1 / total if total else 0.0
        for k in range(first, len(columns)):
            total = 0.0
            for i in range(start, end):
                total += weights[i] * columns[k, i]
            sweep.means[k, g] = total * share


@vector_kernel
def _sum_products(sweep: Sweep) -> None:
    """Into the lower triangle of `parts`. Eight sums at a time share what they read."""
    columns, weights, sums, last = sweep.columns, sweep.weights, sweep.parts, len(sweep.columns) - 1
    for a in range(0, last + 1, 2):
        b = min(a + 1, last)
        for p in range(0, b + 1, 4):
            q, r, s = min(p + 1, b), min(p + 2, b), min(p + 3, b)
            ap = aq = ar = at = bp = bq = br = bt = 0.0
            for i in range(len(weights)):
                u, v = weights[i] * columns[a, i], weights[i] * columns[b, i]
                ap, aq = ap + u * columns[p, i], aq + u * columns[q, i]
                ar, at = ar + u * columns[r, i], at + u * columns[s, i]
                bp, bq = bp + v * columns[p, i], bq + v * columns[q, i]
                br, bt = br + v * columns[r, i], bt + v * columns[s, i]
            sums[a, p], sums[a, q], sums[a, r], sums[a, s] = ap, aq, ar, at
            sums[b, p], sums[b, q], sums[b, r], sums[b, s] = bp, bq, br, bt


@vector_kernel
def _factor(sweep: Sweep, bounds: Integers, needed: int) -> bool:
    """What `_orthogonalise` finds, with the columns left as they are.

    It gives up if one of the first `needed` is nearly a sum of earlier ones.
    """
    _level_means(sweep, bounds, 0)
    _sum_products(sweep)
    parts, inverses = sweep.parts, sweep.inverses
    for k in range(len(parts)):
        whole = parts[k, k]
        for j in range(k + 1):
            left = parts[k, j]
            for g in range(len(bounds) - 1):
                left -= sweep.level_weights[g] * sweep.means[k, g] * sweep.means[j, g]
            for earlier in range(j):
                left -= parts[k, earlier] * parts[earlier, j]
            parts[k, j], parts[j, k] = left * inverses[j], left  # the upper triangle is scratch
        if k < needed and whole > sweep.floors[k] and parts[k, k] < _WELL_APART * whole:
            return False
        inverses[k] = 1 / parts[k, k] if parts[k, k] > sweep.floors[k] else 0.0
    return True


@vector_kernel
def _subtract_means(sweep: Sweep, bounds: Integers, first: int) -> None:
    columns = sweep.columns
    for g in range(len(bounds) - 1):
        for k in range(first, len(columns)):
            mean = sweep.means[k, g]
            for i in range(np.uint64(bounds[g]), np.uint64(bounds[g + 1])):
                columns[k, i] -= mean


@vector_kernel
def _subtract_fits(sweep: Sweep, bounds: Integers) -> None:
    """After `_factor`, leave the columns as `_orthogonalise` would. Two go in each pass."""
    columns = sweep.columns
    _subtract_means(sweep, bounds, 0)
    for k in range(len(columns)):
        for a in range(0, k, 2):
            b = min(a + 1, k - 1)
            u, v = sweep.parts[k, a], sweep.parts[k, b] * (b > a)
            for i in range(columns.shape[1]):
                columns[k, i] -= u * columns[a, i] + v * columns[b, i]


@vector_kernel
def _orthogonalise(sweep: Sweep, bounds: Integers, first: int) -> None:
    """From `first` on, take out of each column its fit on the levels and all earlier columns."""
    columns, weights = sweep.columns, sweep.weights
    _level_means(sweep, bounds, first)
    _subtract_means(sweep, bounds, first)
    for k in range(first, len(columns)):
        for j in range(k):
            sweep.parts[k, j] = part = _product(weights, columns, k, j) * sweep.inverses[j]
            for i in range(len(weights)):
                columns[k, i] -= part * columns[j, i]
        squares = _product(weights, columns, k, k)
        sweep.inverses[k] = 1 / squares if squares > sweep.floors[k] else 0.0


@vector_kernel
def _product(weights: Floats, columns: Floats, k: int, j: int) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * columns[k, i] * columns[j, i]
    return total


@vector_kernel
def _positive(values: Floats, first: int, stop: int) -> int:
    count = 0
    for k in range(first, stop):
        count += values[k] > 0
    return count


@vector_kernel
def _start(sweep: Sweep, design: Stacked, s: int) -> float:
    """Load a data set's counts and Z, and give its number of rows."""
    terms, counts, rows = design.terms[s % len(design.terms)], design.counts, 0.0
    for k in range(len(terms)):
        _load(sweep, k, terms[k])
    for i in range(counts.shape[1]):
        sweep.weights[i] = counts[s % len(counts), i]
        rows += sweep.weights[i]
    return rows


@vector_kernel
def _record(sweep: Sweep, first: int, rows: float, fits: Fits, s: int, j: int) -> None:
    """Enter the least-squares fit that `sweep` holds, whose signal starts at column `first`."""
    last = len(sweep.columns) - 1
    gain, squares = 0.0, 1 / sweep.inverses[last] if sweep.inverses[last] else 0.0
    for k in range(first, last):
        gain += sweep.parts[last, k] ** 2 / sweep.inverses[k] if sweep.inverses[k] else 0.0
    unit, df = sweep.scales[last] / sweep.scales[first], rows - _positive(sweep.inverses, 0, last)
    fits.estimate[s, j] = unit * sweep.parts[last, first]
    fits.spread[s, j] = unit * np.sqrt(sweep.inverses[first])
    fits.gain[s, j], fits.dispersion[s, j], fits.df[s, j] = gain, squares / df, df
    fits.rank[s, j] = _positive(sweep.inverses, first, last)
    if not fits.rank[s, j]:
        fits.status[s, j] = CONSTANT_SIGNAL
    elif gain + squares <= sweep.floors[last]:
        fits.status[s, j] = CONSTANT_OUTCOME
    elif not sweep.inverses[last]:
        fits.status[s, j] = EXACT_FIT if df > 0 else NO_SPARE_ROWS


@vector_kernel
def _keep(sweep: Sweep, response: Floats, kept: Floats) -> None:
    """The orthonormal columns, residuals, response and ones, each times the root of the weights."""
    last = len(sweep.columns) - 1
    for i in range(kept.shape[1]):
        kept[-1, i] = np.sqrt(sweep.weights[i])
        kept[-2, i] = kept[-1, i] * response[i]
    for k in range(last + 1):
        factor = np.sqrt(sweep.inverses[k]) if k < last else 1.0
        for i in range(kept.shape[1]):
            kept[k, i] = kept[-1, i] * sweep.columns[k, i] * factor


@vector_kernel
def least_squares(design: Stacked, sweep: Sweep, fits: Fits, kept: Floats, robust: bool) -> None:
    """Fit each signal beside Z. `kept` is filled for each set that it has room for."""
    first, last = design.terms.shape[1], len(sweep.columns) - 1
    quick = design.x.shape[1] == 1 and len(kept) == 0
    for s in range(len(design.y)):
        bounds, rows = design.bounds[s % len(design.bounds)], _start(sweep, design, s)
        for j in range(design.x.shape[1]):
            _load_signal(sweep, first, design.x[s, j])
            _load(sweep, last, design.y[s])
            for i in range(len(sweep.weights) if len(kept) else 0):
                sweep.spare[1, i] = sweep.columns[last, i]
            if not (quick and _factor(sweep, bounds, last + 1)):
                _orthogonalise(sweep, bounds, first if j else 0)
            elif robust:
                _subtract_fits(sweep, bounds)
            levels = _positive(sweep.level_weights, 0, len(bounds) - 1)
            _record(sweep, first, rows - levels, fits, s, j)
            if robust and fits.status[s, j] == FITTED:
                fits.robust[s, j], fits.status[s, j] = _hc3(sweep, bounds)
            if s < len(kept):
                _keep(sweep, sweep.spare[1], kept[s])


@vector_kernel
def _hc3(sweep: Sweep, bounds: Integers) -> tuple[float, int]:
    """A row that is fitted exactly shows no error. That matters only if the signal rests on it."""
    columns, left, last = sweep.columns, sweep.spare[0], len(sweep.columns) - 1
    for g in range(len(bounds) - 1):
        share = 1 - 1 / sweep.level_weights[g]
        for i in range(np.uint64(bounds[g]), np.uint64(bounds[g + 1])):
            left[i] = share
    for k in range(last):
        inverse = sweep.inverses[k]
        for i in range(np.uint64(bounds[-1])):
            left[i] -= inverse * columns[k, i] * columns[k, i]
    variance = unseen = 0.0
    inverse = sweep.inverses[last - 1]
    for i in range(len(left)):
        share = sweep.weights[i] * columns[last - 1, i] * columns[last - 1, i] * inverse
        error, seen = columns[last, i] / max(left[i], 1e-12), left[i] > 1e-12
        variance += share * error * error * seen
        unseen += share * (not seen)
    if unseen > _COLLINEAR:
        return variance, LONE_ROW
    return variance, FITTED if variance * len(left) > sweep.floors[last] else EXACT_FIT


@vector_kernel
def _series(coefficients: tuple[float, ...], value: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * value + coefficient
    return total


@vector_kernel
def _exp(value: float) -> float:
    """To 14 digits. A call to the library's would keep a loop from using vector instructions."""
    value = min(max(value, -300.0), 300.0)
    twos = np.floor(value * (1 / _LOG_TWO) + 0.5)
    power = np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64)
    return power * _series(_EXP_SERIES, value - twos * _LOG_TWO)


@vector_kernel
def _deviance(sweep: Sweep, binary: bool) -> float:
    """Of the present line, up to a constant."""
    y, counts, line, total = sweep.spare[0], sweep.spare[1], sweep.spare[2], 0.0
    for i in range(len(y) if binary else 0):
        odds = _exp(-abs(line[i]))
        ratio = odds / (2 + odds)
        log_sum = max(line[i], 0.0) + ratio * _series(_ATANH_SERIES, ratio * ratio)
        total += counts[i] * (log_sum - y[i] * line[i])
    for i in range(0 if binary else len(y)):
        total += counts[i] * (_exp(line[i]) - y[i] * line[i])
    return 2 * total


@vector_kernel
def _weigh(sweep: Sweep, binary: bool, least: float) -> None:
    """Set the weights of the present line, and make the last column its working residuals."""
    y, counts, line, errors = sweep.spare[0], sweep.spare[1], sweep.spare[2], sweep.columns[-1]
    for i in range(len(y)):
        mean = _exp(line[i])
        rest = 1 / (1 + mean) if binary else 1.0
        error, variance = y[i] - mean * rest, mean * rest * rest
        count = counts[i] if max(abs(error), variance) > least else 0.0
        variance = max(variance, least)
        sweep.weights[i], errors[i] = count * variance, error / variance


@vector_kernel
def _fall(sweep: Sweep, stop: int) -> float:
    """The fall in deviance expected of a Newton step with the first `stop` columns."""
    fall = 0.0
    for g in range(len(sweep.level_weights)):
        fall += sweep.level_weights[g] * sweep.means[-1, g] ** 2
    for k in range(stop):
        fall += sweep.parts[-1, k] * sweep.parts[k, -1]
    return fall


@vector_kernel
def _aim(sweep: Sweep, bounds: Integers, stop: int) -> None:
    """Find each row's move in that step. The last row of `parts` becomes the columns' moves."""
    columns, moves, step = sweep.columns, sweep.parts[-1], sweep.spare[3]
    for k in range(stop, len(moves)):
        moves[k] = 0
    for k in range(stop - 1, 0, -1):
        for j in range(k):
            moves[j] -= moves[k] * sweep.parts[k, j]
    for g in range(len(bounds) - 1):
        move = sweep.means[-1, g]
        for k in range(stop):
            move -= moves[k] * sweep.means[k, g]
        for i in range(np.uint64(bounds[g]), np.uint64(bounds[g + 1])):
            step[i] = move
    for a in range(0, stop, 3):
        b, c = min(a + 1, stop), min(a + 2, stop)
        u, v, w = moves[a], moves[b], moves[c]
        for i in range(np.uint64(bounds[-1])):
            step[i] += u * columns[a, i] + v * columns[b, i] + w * columns[c, i]


@vector_kernel
def _advance(sweep: Sweep, fall: float, binary: bool) -> tuple[float, bool]:
    """Take as much of the step as lowers the deviance. Gives how much, and whether it was short.

    A weight changes by at most the exponential of its row's move. So where the moves are moderate
    the whole step is sure to gain, and no deviance is computed.
    """
    line, step, fourths, far, long = sweep.spare[2], sweep.spare[3], 0.0, 0, 0
    for i in range(len(step)):
        square = step[i] * step[i]
        fourths += sweep.weights[i] * square * square
        far, long = far + (square > 16), long + (square > 0.1)
    unsure = far > 0 or fourths > 2.7 * fall
    before, length, taken = _deviance(sweep, binary) if unsure else np.inf, 1.0, 0.0
    if binary and before < 1:  # every row is on its own side, so go straight to infinity
        for i in range(len(step)):
            step[i] = 1000 * line[i]
    while length != taken:
        for i in range(len(step)):
            line[i] += (length - taken) * step[i]
        taken = length
        if unsure and length > 1e-12 and _deviance(sweep, binary) > before + 1e-12 * abs(before):
            length /= 2
    return length, long == 0


@vector_kernel
def _newton(
    sweep: Sweep, bounds: Integers, first: int, binary: bool
) -> tuple[float, float, int, int]:
    """Fit Z alone, and from there the signal too. Gives its slope, gain, rank and status."""
    last, rank, short = len(sweep.columns) - 1, -1, False
    slope, without, fall = 0.0, 0.0, np.inf
    for _ in range(_MOST_STEPS):
        for apart in (False, True):
            _weigh(sweep, binary, _LEAVING if fall < _NEARLY_CONVERGED else _CONVERGED)
            if _factor(sweep, bounds, 0 if apart else last):
                break
            _orthogonalise(sweep, bounds, 0)
        fall = _fall(sweep, first)
        if rank < 0 and fall < (_PREDICTABLE if short else _CONVERGED):
            without, rank = _deviance(sweep, binary) - fall, 0
        if rank >= 0:
            fall, rank = _fall(sweep, last), max(rank, _positive(sweep.inverses, first, last))
            if fall < _CONVERGED:
                gain = without - _deviance(sweep, binary)
                return slope + sweep.parts[last, first], gain, rank, FITTED
        _aim(sweep, bounds, first if rank < 0 else last)
        length, short = _advance(sweep, fall, binary)
        slope += length * sweep.parts[last, first]
    return slope, 0.0, rank, NOT_CONVERGED


@vector_kernel
def _start_line(sweep: Sweep, bounds: Integers, outcome: Floats, binary: bool) -> None:
    """Each level starts at its mean. Counts are scaled to a mean of 1, which moves no result."""
    y, counts, line, total = sweep.spare[0], sweep.spare[1], sweep.spare[2], 0.0
    for i in range(len(outcome)):
        total += outcome[i]
    factor = 1.0 if binary or not total else len(outcome) / total
    for i in range(len(outcome)):
        y[i], counts[i] = factor * outcome[i], sweep.weights[i]
    for g in range(len(bounds) - 1):
        start, end, events, rows = np.uint64(bounds[g]), np.uint64(bounds[g + 1]), 0.0, 0.0
        for i in range(start, end):
            events, rows = events + counts[i] * y[i], rows + counts[i]
        level = min(max(np.log(events / (rows - events if binary else rows)), -40.0), 40.0)
        for i in range(start, end):
            line[i] = level if rows else 0.0


@vector_kernel
def generalised(design: Stacked, sweep: Sweep, fits: Fits, kept: Floats, binary: bool) -> None:
    """Logistic or Poisson regression by Newton's method, on each signal beside Z.

    Rows that the model separates leave the fit, which gives the limit that the others tend to. If
    nothing is then left of the signal, its estimate is infinite.
    """
    first = design.terms.shape[1]
    for s in range(len(design.y)):
        bounds = design.bounds[s % len(design.bounds)]
        for j in range(design.x.shape[1]):
            rows = _start(sweep, design, s)
            _load_signal(sweep, first, design.x[s, j])
            _start_line(sweep, bounds, design.y[s], binary)
            slope, fits.gain[s, j], fits.rank[s, j], fits.status[s, j] = _newton(
                sweep, bounds, first, binary
            )
            fits.estimate[s, j] = slope / sweep.scales[first]
            _record_generalised(sweep, first, rows, fits, s, j)
            if s < len(kept):
                _orthogonalise(sweep, bounds, 0)
                _keep(sweep, sweep.spare[2], kept[s])


@vector_kernel
def _record_generalised(sweep: Sweep, first: int, rows: float, fits: Fits, s: int, j: int) -> None:
    last, squares, used, events = len(sweep.columns) - 1, 0.0, 0.0, 0.0
    errors, weights = sweep.columns[last], sweep.weights
    for i in range(len(weights)):
        squares += weights[i] * errors[i] * errors[i]
        used += sweep.spare[1, i] * (weights[i] > 0)
        events += sweep.spare[0, i] * sweep.spare[1, i]
    levels = _positive(sweep.level_weights, 0, len(sweep.level_weights))
    df = used - levels - _positive(sweep.inverses, 0, last)
    fits.spread[s, j] = np.sqrt(sweep.inverses[first]) / sweep.scales[first]
    fits.dispersion[s, j], fits.df[s, j], fits.lost[s, j] = squares / df, df, rows - used
    if fits.rank[s, j] == 0:
        by_z = SEPARATED_BY_Z if used or 0 < events < rows else CONSTANT_OUTCOME
        fits.status[s, j] = by_z if used < rows else CONSTANT_SIGNAL
    elif _positive(sweep.inverses, first, last) < fits.rank[s, j]:
        fits.status[s, j] = SEPARATED


@vector_kernel
def random_intercept(design: Stacked, sweep: Sweep, fits: Fits, small: Sweep) -> None:
    """REML, with the clusters as the design's levels.

    One pass over the rows is enough. Each trial of the variances then works in `small`.
    """
    first, width = design.terms.shape[1], len(sweep.columns)
    for s in range(len(design.y)):
        bounds, rows = design.bounds[s % len(design.bounds)], _start(sweep, design, s)
        for j in range(design.x.shape[1]):
            _load_signal(sweep, first, design.x[s, j])
            _load(sweep, width - 1, design.y[s])
            _orthogonalise(sweep, bounds, first if j else 0)
            ratio, df, status = _reml(sweep, small, bounds[:0], first + 1, rows)
            _record(small, first + 1, rows, fits, s, j)
            fits.ratio[s, j], fits.df[s, j] = ratio, df
            if fits.status[s, j] == FITTED:
                fits.status[s, j] = status


@vector_kernel
def _condense(sweep: Sweep, small: Sweep, ratio: float) -> None:
    """A few weighted rows whose least squares are the generalised least squares of them all.

    They are the clusters' means, and a triangle that holds what varies within clusters. The first
    column is the constant.
    """
    sizes, clusters = sweep.level_weights, len(sweep.level_weights)
    for g in range(clusters):
        small.weights[g], small.columns[0, g] = sizes[g] / (1 + ratio * sizes[g]), 1.0
    for k in range(len(sweep.columns)):
        small.scales[k + 1], small.floors[k + 1] = sweep.scales[k], sweep.floors[k]
        small.weights[clusters + k] = 1 / sweep.inverses[k] if sweep.inverses[k] else 0.0
        for g in range(clusters):
            small.columns[k + 1, g] = sweep.means[k, g]
        for j in range(len(sweep.columns)):
            small.columns[k + 1, clusters + j] = 1.0 if j == k else sweep.parts[k, j]


@vector_kernel
def _best_start(sweep: Sweep, small: Sweep, no_levels: Integers, rows: float) -> float:
    """The criterion can have two minima, where slopes within and between clusters differ."""
    best, lowest, last = 1.0, np.inf, len(small.columns) - 1
    for ratio in _TRIAL_RATIOS:
        _condense(sweep, small, ratio)
        _orthogonalise(small, no_levels, 0)
        criterion = -(rows - _positive(small.inverses, 0, last)) * np.log(small.inverses[last])
        for inverse in small.inverses[:last]:
            criterion -= np.log(inverse) if inverse else 0.0
        for size in sweep.level_weights:
            criterion += np.log(1 + ratio * size)
        if criterion < lowest - 1e-6:
            best, lowest = ratio, criterion
    return best


@vector_kernel
def _reml(
    sweep: Sweep, small: Sweep, no_levels: Integers, first: int, rows: float
) -> tuple[float, float, int]:
    """The ratio of variances, Satterthwaite's degrees of freedom, and the status.

    The criterion's slope is `expected - observed`. Their ratio is a straight line if clusters are
    alike, so Newton's method on that needs few steps. Each is kept inside a bracket.
    """
    ratio = _best_start(sweep, small, no_levels, rows)
    low, high, clusters = -1.0, np.inf, len(sweep.level_weights)
    for _ in range(_MOST_STEPS):
        _condense(sweep, small, ratio)
        _orthogonalise(small, no_levels, 0)
        df = rows - _positive(small.inverses, 0, len(small.columns) - 1)
        if not sweep.inverses[-1]:
            return ratio, df, NO_SPREAD_WITHIN
        expected, observed, bends, drift, between = _slopes(small, clusters, first, df)
        if expected * (ratio + clusters / rows) < _COLLINEAR:  # the model fits every mean
            return 0.0, df, NO_SPARE_CLUSTERS if between > _COLLINEAR else FITTED
        if ratio == 0 and expected >= observed:
            return 0.0, df, FITTED
        low, high = (ratio, high) if expected < observed else (low, ratio)
        step = (observed - expected) * observed / (bends[0] * observed - bends[1] * expected)
        if abs(step) < 1e-8 * (ratio + clusters / rows) and bends[0] > bends[1]:
            return ratio, 1 / (1 / df + drift / (bends[0] - bends[1])), FITTED
        ratio = max(ratio + step, 0.0)
        if not low < ratio < high:
            ratio = 0.0 if low < 0 else min((low + high) / 2, 10 * low + 0.1)
    return ratio, df, NOT_CONVERGED


@vector_kernel
def _slopes(
    small: Sweep, clusters: int, first: int, df: float
) -> tuple[float, float, tuple[float, float], float, float]:
    """Derivatives by the ratio of variances.

    They are the two parts of the criterion's slope and the slope of each, the mean squared slope
    of the log of the signal's variance, and how much the signal rests on the clusters' means.
    """
    columns, last = small.columns, len(small.columns) - 1
    squared, cubed = small.spare[0], small.spare[1]
    expected = expected_bend = observed_bend = between = crossed = 0.0
    for g in range(clusters):
        squared[g], cubed[g] = small.weights[g] ** 2, small.weights[g] ** 3
        expected, expected_bend = expected + small.weights[g], expected_bend - squared[g]
    for k in range(last + 1):
        own, others = _product(squared, columns, k, k) * small.inverses[k], 0.0
        for j in range(k):
            shared = _product(squared, columns, k, j) ** 2 * small.inverses[k] * small.inverses[j]
            others, crossed = others + 2 * shared, crossed + 2 * shared * (first <= j < k < last)
        bend = 2 * _product(cubed, columns, k, k) * small.inverses[k] - others - own * own
        if k == last:
            observed_bend = -df * bend
        else:
            expected, expected_bend = expected - own, expected_bend + bend
            between, crossed = between + own * (k >= first), crossed + own * own * (k >= first)
    drift = (crossed - 2 * own * between) / _positive(small.inverses, first, last) + own * own
    return expected, df * own, (expected_bend, observed_bend), drift, between
