"""Each probe's sum of squares, and its cumulants when rows are shuffled within groups.

In a group, a signal's scores are polynomials made orthonormal over that group's own rows. Their
products with a score of the outcome then have mean 0 and no correlation under shuffling, whatever
the ties. The mean and variance of a sum of squared products are exact. Its third cumulant is an
expansion whose terms err towards a longer tail.
"""

import numpy as np

from simstudy.core.data import Floats, Integers
from simstudy.methods.omnibus.ranks import Cells
from simstudy.support.compiled import vector_kernel

# How a probe treats groups: it adds their products, or their squares by size, or nearly evenly.
POOLED, BY_SIZE, EVENLY = range(3)
_HALF_WEIGHT = 20  # the rows at which a group counts half, among groups that count evenly
_TINY = 1e-9
_MOSTLY_CANCELLED = 0.05


@vector_kernel
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for c in range(len(a)):
        total += a[c] * b[c]
    return total


@vector_kernel
def _weight(weights: Floats | None, row: int) -> float:
    """How many rows this one stands for. Without `weights` it compiles to nothing."""
    return 1.0 if weights is None else weights[0, row]


@vector_kernel
def _count(cells: Cells, weights: Floats | None, start: int, counts: Floats) -> tuple[int, bool]:
    """Count rows by cell into `counts[0]`. Returns how many cells hold rows, and if any changed."""
    for c in range(counts.shape[1]):
        counts[1, c], counts[0, c] = counts[0, c], 0
    for row in range(len(cells)):
        counts[0, cells[row]] += _weight(weights, start + row)
    used = changed = 0
    for c in range(counts.shape[1]):
        used += counts[0, c] > 0
        changed += counts[0, c] != counts[1, c]
    return used, changed > 0


@vector_kernel
def _orthogonalise(new: Floats, earlier: Floats, counts: Floats) -> float:
    """Take the orthonormal `earlier` out of `new`, and return its sum of squares over the rows."""
    for j in range(len(earlier)):
        overlap = 0.0
        for c in range(len(new)):
            overlap += counts[c] * new[c] * earlier[j, c]
        for c in range(len(new)):
            new[c] -= overlap * earlier[j, c]
    square = 0.0
    for c in range(len(new)):
        square += counts[c] * new[c] * new[c]
    return square


@vector_kernel
def _polynomials(nodes: Floats, counts: Floats, degree: int, basis: Floats) -> float:
    """Fill `basis` with polynomials in `nodes`, orthonormal over the rows, up to `degree`.

    Returns the centred sum of squares of `nodes`, which is small where most rows are tied.
    """
    spread = 1.0
    for j in range(degree + 1):
        new = basis[j]
        for c in range(len(new)):
            new[c] = basis[j - 1, c] * nodes[c] if j else counts[c] > 0
        square = _orthogonalise(new, basis[:j], counts)
        if square < _MOSTLY_CANCELLED and j > 1:  # what is left holds much rounding error
            square = _orthogonalise(new, basis[:j], counts)
        scale = 1 / np.sqrt(square)
        for c in range(len(new)):
            new[c] *= scale
        if j < 2:
            spread *= square
    return spread


@vector_kernel
def fill_scores(
    cells: Cells, bounds: Integers, nodes: Floats, scores: Floats, weights: Floats | None
) -> None:
    """Fill (sets, degrees, n) zeros with each group's polynomials, at the spread of `nodes`."""
    counts, basis = np.zeros((2, len(nodes))), np.zeros((scores.shape[1] + 1, len(nodes)))
    length = 0.0
    for s in range(len(cells)):
        for group in range(bounds.shape[1] - 1):
            start, stop = bounds[s, group], bounds[s, group + 1]
            own = cells[s, start:stop]
            used, changed = _count(own, weights, start, counts)
            degree = min(scores.shape[1], used - 1)
            if changed and used > 1:
                length = np.sqrt(_polynomials(nodes, counts[0], degree, basis))
            for j in range(degree):
                out = scores[s, j, start:stop]
                for row in range(len(own)):
                    out[row] = length * basis[j + 1, own[row]]


@vector_kernel
def _describe(score: Floats, weights: Floats | None, start: int, shape: Floats) -> None:
    """A centred score's sum of squares, and its third, fourth and sixth powers at unit length."""
    second = third = fourth = sixth = 0.0
    for row in range(len(score)):
        square = score[row] * score[row]
        weighted = _weight(weights, start + row) * square
        second += weighted
        third += weighted * score[row]
        fourth += weighted * square
        sixth += weighted * square * square
    cube = second * second * second
    shape[0], shape[1] = second, third * third / cube
    shape[2], shape[3] = fourth / (second * second), sixth / cube


@vector_kernel
def _leverages(basis: Floats, counts: Floats, work: Floats) -> tuple[float, float]:
    """The sums over rows of the squared and the cubed leverage in `basis`."""
    for c in range(len(work)):
        work[c] = 0
    for j in range(len(basis)):
        for c in range(len(work)):
            work[c] += basis[j, c] * basis[j, c]
    fourth = sixth = 0.0
    for c in range(len(work)):
        fourth += counts[c] * work[c] * work[c]
        sixth += counts[c] * work[c] * work[c] * work[c]
    return fourth, sixth


@vector_kernel
def _excess_variance(m: float, terms: float, x_fourth: float, y_fourth: float) -> float:
    """How far the shuffling variance of a group's sum of squares is above a chi-square's."""
    variance = 2 * terms * (m - 1 - terms) / (m + 1) if m > 2 else 0.0
    if m > 3:
        x_kurtosis = m * (m + 1) * x_fourth - (m - 1) * terms * (terms + 2)
        y_kurtosis = m * (m + 1) * y_fourth - (m - 1) * 3
        variance += x_kurtosis * y_kurtosis * (m - 1) / ((m + 1) * m * (m - 2) * (m - 3))
    return variance - 2 * terms


@vector_kernel
def _third_cumulant(squares: float, cubes: float, excess: float, rest: float) -> float:
    """`squares` and `cubes` sum the powers of the terms' variances."""
    if excess < 0:
        return 8 * cubes * (1 + excess / (2 * squares)) ** 2 + rest
    return 8 * cubes + 12 * excess * cubes / squares + rest


@vector_kernel
def _add_group(
    m: float, terms: float, x: Floats, y: Floats, square: float, w: float, mode: int, sums: Floats
) -> None:
    """Add a group of `m` rows, whose `terms` products each have variance `w`, to a probe."""
    excess = _excess_variance(m, terms, x[0], y[2])
    skew = y[1] * m * (10 * x[0] - 6 * terms * terms / m)
    sixth = x[1] * y[3] * (m - 1) * (m - 1) * (m - 1) / m
    if mode == POOLED:  # parts of the cumulants, which `_finish_pooled` puts together
        sums[1] += np.sqrt(w * w * w * skew)
        sums[2] += w * w * excess
        sums[3] += w * w * w * sixth
    elif 2 * terms + excess > _TINY:
        if mode == EVENLY:
            square, w = square / (w + _HALF_WEIGHT), w / (w + _HALF_WEIGHT)
        sums[0] += square
        sums[1] += w * terms
        sums[2] += w * w * (2 * terms + excess)
        sums[3] += w * w * w * _third_cumulant(terms, terms, excess, skew + sixth)


@vector_kernel
def _finish_pooled(products: Floats, variances: Floats, sums: Floats) -> None:
    statistic = mean = squares = cubes = 0.0
    for j in range(len(products)):
        w = variances[j]
        statistic += products[j] * products[j]
        mean, squares, cubes = mean + w, squares + w * w, cubes + w * w * w
    sums[3] = _third_cumulant(squares, cubes, sums[2], sums[1] * sums[1] + sums[3])
    sums[0], sums[1], sums[2] = statistic, mean, 2 * squares + sums[2]


@vector_kernel
def _total_by_cell(
    cells: Cells, score: Floats, weights: Floats | None, start: int, totals: Floats
) -> None:
    for c in range(len(totals)):
        totals[c] = 0
    for row in range(len(cells)):
        totals[cells[row]] += _weight(weights, start + row) * score[row]


@vector_kernel
def fill_sums(
    cells: Cells,
    scores: Floats,
    bounds: Integers,
    weights: Floats | None,
    families: Floats,
    degrees: Integers,
    probes: Integers,
    sums: Floats,
) -> None:
    """Fill (sets, signals, probes, 4) zeros with each statistic and its first three cumulants.

    A row of `probes` is the numbers of a `Probe`. `scores` are centred in each group. The first
    family weighs the groups, and the last has the highest of the `degrees`.
    """
    size, top, outcomes = families.shape[1], degrees[-1] + 1, scores.shape[1]
    counts, totals = np.zeros((2, size)), np.zeros((outcomes, size))
    bases, spreads = np.zeros((len(families), top, size)), np.zeros(len(families))
    x_shape, y_shape = np.zeros((len(probes), 2)), np.zeros((outcomes, 4))
    for s in range(len(cells)):
        products = np.zeros((cells.shape[1], len(probes), top))
        variances = np.zeros((cells.shape[1], len(probes), top))
        for group in range(bounds.shape[1] - 1):
            start, stop = bounds[s, group], bounds[s, group + 1]
            m = float(stop - start) if weights is None else weights[0, start:stop].sum()
            for k in range(outcomes):
                _describe(scores[s, k, start:stop], weights, start, y_shape[k])
            for signal in range(cells.shape[1]):
                own = cells[s, signal, start:stop]
                used, changed = _count(own, weights, start, counts)
                if used < 2:
                    continue
                for f in range(len(families) if changed else 0):
                    degree = min(degrees[f], used - 1)
                    spreads[f] = _polynomials(families[f], counts[0], degree, bases[f])
                for k in range(outcomes):
                    _total_by_cell(own, scores[s, k, start:stop], weights, start, totals[k])
                length = np.sqrt(spreads[0])
                for p in range(len(probes)):
                    f, lowest, k, mode = probes[p, 0], probes[p, 1], probes[p, 3], probes[p, 4]
                    end = min(probes[p, 2] + 1, used)
                    if changed:
                        powers = _leverages(bases[f, lowest:end], counts[0], counts[1])
                        x_shape[p, 0], x_shape[p, 1] = powers
                    if end <= lowest or y_shape[k, 0] < _TINY:
                        continue
                    square, w = 0.0, spreads[0] * y_shape[k, 0] / (m - 1)
                    for j in range(lowest, end):
                        product = length * _dot(bases[f, j], totals[k])
                        square += product * product
                        products[signal, p, j] += product
                        variances[signal, p, j] += w
                    terms, out = float(end - lowest), sums[s, signal, p]
                    _add_group(m, terms, x_shape[p], y_shape[k], square, w, mode, out)
        for signal in range(cells.shape[1]):
            for p in range(len(probes)):
                if probes[p, 4] == POOLED:
                    _finish_pooled(products[signal, p], variances[signal, p], sums[s, signal, p])


@vector_kernel
def fill_residual_sums(
    features: Floats, score: Floats, spreads: Floats, groups: Integers, mode: int, sums: Floats
) -> None:
    """Fill 4 zeros with one probe's sums, for (k, n) `features` that need not be orthonormal.

    `spreads` is each row's variance of `score` given Z, as a multiple of their mean. It may raise
    the probe's mean but not lower it, since it is only an estimate.
    """
    (k, n), count = features.shape, groups.max() + 1
    products, grams, weights = np.zeros((count, k)), np.zeros((count, k, k)), np.zeros(count)
    leverages = np.zeros(n)
    for row in range(n):
        weights[groups[row]] += 1
    for i in range(k):
        for row in range(n):
            leverages[row] += features[i, row] ** 2
        _add_products(features[i], score, None, groups, products[:, i])
        for j in range(i + 1):
            _add_products(features[i], features[j], spreads[None], groups, grams[:, i, j])
    statistic = mean = squares = cubes = 0.0
    for group in range(count):
        weight = weights[group] = 1 / (weights[group] + _HALF_WEIGHT) if mode == EVENLY else 1.0
        statistic += weight * _dot(products[group], products[group])
        first, second, third = _traces(grams[group])
        mean += weight * first
        squares, cubes = squares + weight**2 * second, cubes + weight**3 * third
    even = fourth = sixth = 0.0
    for row in range(n):
        leverage = leverages[row] * weights[groups[row]]
        even, fourth, sixth = even + leverage, fourth + leverage**2, sixth + leverage**3
    x_shape, y_shape = np.zeros(2), np.zeros(4)
    _describe(score, None, 0, y_shape)
    if mean > _TINY and y_shape[0] > _TINY:
        # As many orthonormal terms, each of variance w, have the same mean and variance.
        terms, w = mean * mean / squares, squares / mean
        x_shape[0], x_shape[1] = fourth * (terms / even) ** 2, sixth * (terms / even) ** 3
        _add_group(n, terms, x_shape, y_shape, statistic * min(mean / even, 1), w, BY_SIZE, sums)
        sums[3] += 8 * (cubes - terms * w**3)


@vector_kernel
def _add_products(
    a: Floats, b: Floats, weights: Floats | None, groups: Integers, totals: Floats
) -> None:
    """Add them to each group's total. For one group the loop takes several rows at a time."""
    if len(totals) == 1:
        total = 0.0
        for row in range(len(a)):
            total += a[row] * b[row] * _weight(weights, row)
        totals[0] += total
    else:
        for row in range(len(a)):
            totals[groups[row]] += a[row] * b[row] * _weight(weights, row)


@vector_kernel
def _traces(lower: Floats) -> tuple[float, float, float]:
    """Of a symmetric matrix, its square and its cube. Its upper half is filled in on the way."""
    first = second = third = 0.0
    for i in range(len(lower)):
        first += lower[i, i]
        for j in range(i):
            lower[j, i] = lower[i, j]
    for i in range(len(lower)):
        for j in range(len(lower)):
            second += lower[i, j] ** 2
            third += lower[i, j] * _dot(lower[i], lower[j])
    return first, second, third
