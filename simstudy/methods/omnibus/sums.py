"""Each probe's sum of squares, and its cumulants when rows are shuffled within groups.

In a group, a signal's scores are polynomials made orthonormal over that group's own rows. Their
products with a score of the outcome then have mean 0 and no correlation under shuffling, whatever
the ties. The mean and variance of a sum of squared products are exact. Its third cumulant is an
expansion whose terms err towards a longer tail.
"""

import numpy as np

from simstudy.core.compiled import vector_kernel
from simstudy.core.data import Floats, Integers
from simstudy.methods.omnibus.ranks import Cells

# Columns of a table of probes; see `Probe`.
_FAMILY, _LOWEST, _HIGHEST, _OUTCOME, _BY_GROUP = range(5)
_TINY = 1e-9


@vector_kernel
def _occupied(cells: Cells, place: Integers, cell_at: Integers, counts: Floats) -> int:
    """List the cells that hold rows, with their counts; `place` maps a cell into the list."""
    for cell in range(len(place)):
        place[cell] = 0
    for cell in cells:
        place[cell] += 1
    used = 0
    for cell in range(len(place)):
        cell_at[used], counts[used] = cell, place[cell]
        place[cell], used = used, used + (place[cell] > 0)
    return used


@vector_kernel
def _polynomials(
    nodes: Floats, cell_at: Integers, counts: Floats, used: int, degree: int, basis: Floats
) -> None:
    """Orthonormal polynomials in `nodes` up to `degree`, times the root of each cell's count."""
    for j in range(degree + 1):
        for c in range(used):
            basis[j, c] = basis[j - 1, c] * nodes[cell_at[c]] if j else np.sqrt(counts[c])
        for earlier in range(j):
            overlap = 0.0
            for c in range(used):
                overlap += basis[j, c] * basis[earlier, c]
            for c in range(used):
                basis[j, c] -= overlap * basis[earlier, c]
        square = 0.0
        for c in range(used):
            square += basis[j, c] ** 2
        scale = 1 / np.sqrt(square)
        for c in range(used):
            basis[j, c] *= scale


@vector_kernel
def fill_scores(cells: Cells, bounds: Integers, nodes: Floats, scores: Floats) -> None:
    """Fill (sets, degrees, n) zeros with the polynomials of degree 1 and up that each group has.

    All have the spread that `nodes` has in the group, which is small where most rows are tied.
    """
    size = len(nodes) + 1
    place, cell_at = np.empty(size - 1, np.int64), np.empty(size, np.int64)
    counts, basis = np.empty(size), np.empty((scores.shape[1] + 1, size))
    for s in range(len(cells)):
        for group in range(bounds.shape[1] - 1):
            start, stop = bounds[s, group], bounds[s, group + 1]
            used = _occupied(cells[s, start:stop], place, cell_at, counts)
            degree = min(scores.shape[1], used - 1)
            if degree < 1:
                continue
            _polynomials(nodes, cell_at, counts, used, degree, basis)
            length = _length(nodes, cell_at, counts, used)
            for j in range(1, degree + 1):
                for c in range(used):
                    basis[j, c] *= length / np.sqrt(counts[c])
                for row in range(start, stop):
                    scores[s, j - 1, row] = basis[j, place[cells[s, row]]]


@vector_kernel
def _length(nodes: Floats, cell_at: Integers, counts: Floats, used: int) -> float:
    """The root of the centred sum of squares of `nodes` over a group's rows."""
    rows = total = square = 0.0
    for c in range(used):
        rows += counts[c]
        total += counts[c] * nodes[cell_at[c]]
        square += counts[c] * nodes[cell_at[c]] ** 2
    return np.sqrt(square - total**2 / rows)


@vector_kernel
def _describe(scores: Floats, start: int, stop: int, shape: Floats) -> None:
    """For each score in a group: its mean, its sum of squares, and its scaled higher powers."""
    for k in range(len(scores)):
        total = second = third = fourth = sixth = 0.0
        for row in range(start, stop):
            total += scores[k, row]
        mean = total / (stop - start)
        for row in range(start, stop):
            value = scores[k, row] - mean
            square = value * value
            second += square
            third += square * value
            fourth += square * square
            sixth += square * square * square
        shape[k, 0], shape[k, 1] = second, abs(third) / (second * np.sqrt(second))
        shape[k, 2], shape[k, 3] = fourth / second**2, sixth / (second * second * second)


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
def fill_sums(
    cells: Cells,
    scores: Floats,
    bounds: Integers,
    families: Floats,
    degrees: Integers,
    probes: Integers,
    sums: Floats,
) -> None:
    """Fill (sets, signals, probes, 4) zeros with the statistic and its first three cumulants."""
    size, top, outcomes = families.shape[1] + 1, 1, scores.shape[1]
    for degree in degrees:
        top = max(top, degree + 1)
    place, cell_at = np.empty(size - 1, np.int64), np.empty(size, np.int64)
    counts, totals = np.empty(size), np.empty((outcomes, size))
    known, known_used = np.zeros((2, size)), 0
    bases, shape = np.empty((len(families), top, size)), np.empty((outcomes, 4))
    leverage, powers = np.empty(size), np.empty((len(probes), 2))
    length = 0.0
    for s in range(len(cells)):
        pooled = np.zeros((cells.shape[1], len(probes), 2, top))
        for group in range(bounds.shape[1] - 1):
            start, stop = bounds[s, group], bounds[s, group + 1]
            m = float(stop - start)
            if m < 2:
                continue
            _describe(scores[s], start, stop, shape)
            for signal in range(cells.shape[1]):
                used = _occupied(cells[s, signal, start:stop], place, cell_at, counts)
                if used < 2:
                    continue
                same = used == known_used
                for c in range(used):
                    same &= known[0, c] == cell_at[c] and known[1, c] == counts[c]
                    known[0, c], known[1, c] = cell_at[c], counts[c]
                known_used = used
                if not same:
                    length = _length(families[0], cell_at, counts, used)
                    for f in range(len(families)):
                        degree = min(degrees[f], used - 1)
                        _polynomials(families[f], cell_at, counts, used, degree, bases[f])
                        for j in range(1, degree + 1):
                            for c in range(used):
                                bases[f, j, c] /= np.sqrt(counts[c])
                    for p in range(len(probes)):
                        for c in range(used):
                            leverage[c] = 0
                        for j in range(probes[p, 1], min(probes[p, 2], used - 1) + 1):
                            for c in range(used):
                                leverage[c] += bases[probes[p, 0], j, c] ** 2
                        fourth = sixth = 0.0
                        for c in range(used):
                            fourth += counts[c] * leverage[c] ** 2
                            sixth += counts[c] * leverage[c] ** 3
                        powers[p, 0], powers[p, 1] = fourth, sixth
                for k in range(outcomes):
                    for c in range(used):
                        totals[k, c] = 0
                    for row in range(start, stop):
                        totals[k, place[cells[s, signal, row]]] += scores[s, k, row]
                for p in range(len(probes)):
                    k, highest = probes[p, 3], min(probes[p, 2], used - 1)
                    terms = float(highest + 1 - probes[p, 1])
                    if terms < 1 or shape[k, 0] < _TINY:
                        continue
                    w = length**2 * shape[k, 0] / (m - 1)
                    square = 0.0
                    for j in range(probes[p, 1], highest + 1):
                        product = 0.0
                        for c in range(used):
                            product += bases[probes[p, 0], j, c] * totals[k, c]
                        product *= length
                        square += product**2
                        pooled[signal, p, 0, j] += product
                        pooled[signal, p, 1, j] += w
                    excess = _excess_variance(m, terms, powers[p, 0], shape[k, 2])
                    skew = shape[k, 1] ** 2 * m * (10 * powers[p, 0] - 6 * terms**2 / m)
                    sixth = powers[p, 1] * shape[k, 3] * (m - 1) ** 3 / m
                    out = sums[s, signal, p]
                    if probes[p, 4]:
                        if probes[p, 4] == 2:
                            square /= w + 20
                            w /= w + 20
                        if 2 * terms + excess < _TINY:
                            continue
                        out[0] += square
                        out[1] += w * terms
                        out[2] += w**2 * (2 * terms + excess)
                        out[3] += w**3 * _third_cumulant(terms, terms, excess, skew + sixth)
                    else:
                        out[1] += np.sqrt(w**3 * skew)
                        out[2] += w**2 * excess
                        out[3] += w**3 * sixth
        for signal in range(cells.shape[1]):
            for p in range(len(probes)):
                if probes[p, 4]:
                    continue
                out = sums[s, signal, p]
                statistic = mean = squares = cubes = 0.0
                for j in range(top):
                    statistic += pooled[signal, p, 0, j] ** 2
                    w = pooled[signal, p, 1, j]
                    mean, squares, cubes = mean + w, squares + w**2, cubes + w**3
                out[3] = _third_cumulant(squares, cubes, out[2], out[1] ** 2 + out[3])
                out[0], out[1], out[2] = statistic, mean, 2 * squares + out[2]
