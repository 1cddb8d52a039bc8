"""The law of a sum of centred products when rows are shuffled within groups, found without draws.

It depends on the values of signal and outcome and not on how they are paired, so it knows of a
rare event that no flagged row happens to have. Each of `tests` is a row of four numbers: a set, a
signal, and the first group and the one after the last whose rows are shuffled.
"""

from math import exp, log, sqrt

import numpy as np

from simstudy.core.data import Floats, GroupedRows, Integers
from simstudy.support.compiled import kernel

_STEPS = 5.0  # a value u SDs from the mean falls in bin _STEPS * sqrt(u)
_FARTHEST_BIN = 64
_LEAST_BLUR = 1e-3  # a share of the variance that is always normal, so that every total can occur
_NEGLIGIBLE = 1e-300


def saddlepoint_scores(rows: GroupedRows, tests: Integers, totals: Floats) -> tuple[Floats, Floats]:
    """Each total's normal score in its law, and that law's skewness.

    The outcome is drawn with replacement, which lengthens the tails a little, and values are
    pooled into bins, so that the search does not grow with the rows. The score is
    Barndorff-Nielsen's r*, held between 0 and the furthest of the scores that it refines.
    """
    found = np.zeros((2, len(tests)))
    _fill_scores(rows.x, rows.y, rows.bounds, rows.counts, tests, totals, found)
    return found[0], found[1]


def exact_pvalues(rows: GroupedRows, tests: Integers) -> Floats:
    """For a signal and an outcome with two values each: Fisher's two-sided test, over groups.

    Totals as likely as the observed one count half (the mid-p value).
    """
    pvalues = np.ones(len(tests))
    _fill_exact(rows.x, rows.y, rows.bounds, rows.counts, tests, pvalues)
    return pvalues


@kernel
def _weights(counts: Floats | None, start: int, stop: int) -> Floats:
    """How many rows each of these stands for."""
    return np.ones(stop - start) if counts is None else counts[0, start:stop]


@kernel
def _add_bins(
    values: Floats, weights: Floats, work: Floats, bins: Floats, used: int
) -> tuple[int, float]:
    """Append each occupied bin's centred mean and count. Returns their end and the variance."""
    rows = weights.sum()
    mean = values[0] + (weights * (values - values[0])).sum() / rows
    variance = (weights * (values - mean) ** 2).sum() / rows
    if variance == 0:
        return used, 0.0
    scale, lowest, highest = _STEPS**2 / sqrt(variance), _FARTHEST_BIN, _FARTHEST_BIN
    for row, value in enumerate(values):
        distance = min(int(sqrt(abs(value - mean) * scale) + 0.5), _FARTHEST_BIN)
        place = _FARTHEST_BIN + (distance if value > mean else -distance)
        work[0, place] += weights[row] * (value - mean)
        work[1, place] += weights[row]
        lowest, highest = min(lowest, place), max(highest, place)
    for place in range(lowest, highest + 1):
        if work[1, place]:
            bins[0, used], bins[1, used] = work[0, place] / work[1, place], work[1, place]
            work[0, place] = work[1, place] = 0
            used += 1
    return used, variance


@kernel
def _cumulants(tilt: float, xs: Floats, ys: Floats, ends: Integers) -> tuple[float, ...]:
    """The cumulant generating function of the binned total at `tilt`, and three derivatives."""
    value = slope = bend = third = 0.0
    for group in range(len(ends) - 1):
        first, last = ends[group, 1], ends[group + 1, 1] - 1
        for i in range(ends[group, 0], ends[group + 1, 0]):
            x, count = xs[0, i], xs[1, i]
            top = ys[0, last if tilt * x > 0 else first]  # keeps the exponentials below 1
            rows = mass = mean = square = cube = 0.0
            for j in range(first, last + 1):
                below = x * (ys[0, j] - top)
                weight = ys[1, j] * exp(tilt * below)
                rows, mass, mean = rows + ys[1, j], mass + weight, mean + weight * below
                square, cube = square + weight * below**2, cube + weight * below**3
            mean, square, cube = mean / mass, square / mass, cube / mass
            value += count * (log(mass / rows) + tilt * x * top)
            slope += count * (mean + x * top)
            bend += count * (square - mean**2)
            third += count * (cube - 3 * mean * square + 2 * mean**3)
    return value, slope, bend, third


@kernel
def _score(total: float, blur: float, xs: Floats, ys: Floats, ends: Integers) -> float:
    """For a positive `total` of a law with variance 1, of which `blur` is normal."""
    low, high, tilt = 0.0, total / blur, min(total, 1.0)
    value = bend = 0.0
    for _ in range(100):
        value, slope, bend, _third = _cumulants(tilt, xs, ys, ends)
        miss, bend = slope + blur * tilt - total, bend + blur
        if abs(miss) < 1e-8 * total:
            break
        low, high = (low, tilt) if miss > 0 else (tilt, high)
        step = min(tilt - miss / bend, 4 * tilt)
        tilt = step if low < step < high else (low + high) / 2
    root = sqrt(max(2 * (tilt * total - value) - blur * tilt**2, _NEGLIGIBLE))
    refined = root + log(tilt * sqrt(bend) / root) / root
    return min(max(refined, 0.0), max(root, total))


@kernel
def _fill_scores(
    x: Floats,
    y: Floats,
    bounds: Integers,
    counts: Floats | None,
    tests: Integers,
    totals: Floats,
    found: Floats,
) -> None:
    xs, ys = np.empty((2, 2, y.shape[1]))
    work, ends = np.zeros((2, 2 * _FARTHEST_BIN + 1)), np.zeros((bounds.shape[1], 2), np.int64)
    for t in range(len(tests)):
        s, signal, groups, variance = tests[t, 0], tests[t, 1], 0, 0.0
        for group in range(tests[t, 2], tests[t, 3]):
            start, stop = bounds[s, group], bounds[s, group + 1]
            weights = _weights(counts, start, stop)
            m = weights.sum()
            if m < 2:
                continue
            x_end, x_variance = _add_bins(
                x[s, signal, start:stop], weights, work, xs, ends[groups, 0]
            )
            y_end, y_variance = _add_bins(y[s, start:stop], weights, work, ys, ends[groups, 1])
            if x_variance * y_variance > 0:
                xs[0, ends[groups, 0] : x_end] *= sqrt(m / (m - 1))
                variance += x_variance * y_variance * m * m / (m - 1)
                groups += 1
                ends[groups, 0], ends[groups, 1] = x_end, y_end
        if variance == 0:
            continue
        sign, total = 1.0 if totals[t] > 0 else -1.0, abs(totals[t]) / sqrt(variance)
        xs[0, : ends[groups, 0]] *= sign / sqrt(variance)
        _, _, binned, third = _cumulants(0.0, xs, ys, ends[: groups + 1])
        if total > 0.01:  # nearer to the mean, r* is all rounding error
            total = _score(total, max(1 - binned, _LEAST_BLUR), xs, ys, ends[: groups + 1])
        found[0, t], found[1, t] = sign * total, sign * third


@kernel
def _hypergeometric(m: int, flagged: int, events: int) -> tuple[int, Floats]:
    """The fewest flagged rows that can have an event, and the chance of each count from there."""
    fewest, most = max(0, flagged + events - m), min(flagged, events)
    mode = min(max(int((flagged + 1.0) * (events + 1) / (m + 2)), fewest), most)
    chances, spare = np.zeros(most - fewest + 1), m - flagged - events
    chances[mode - fewest] = 1.0
    for k in range(mode, most):
        ratio = float(flagged - k) * (events - k) / ((k + 1.0) * (spare + k + 1))
        chances[k + 1 - fewest] = chances[k - fewest] * ratio
    for k in range(mode, fewest, -1):
        ratio = float(k) * (spare + k) / ((flagged - k + 1.0) * (events - k + 1))
        chances[k - 1 - fewest] = chances[k - fewest] * ratio
    return _trimmed(fewest, chances / chances.sum())


@kernel
def _trimmed(fewest: int, chances: Floats) -> tuple[int, Floats]:
    first, end = 0, len(chances)
    while chances[first] < _NEGLIGIBLE:
        first += 1
    while chances[end - 1] < _NEGLIGIBLE:
        end -= 1
    return fewest + first, chances[first:end]


@kernel
def _convolved(first: Floats, second: Floats) -> Floats:
    chances = np.zeros(len(first) + len(second) - 1)
    for i in range(len(first)):
        shifted, weight = chances[i:], first[i]
        for j in range(len(second)):
            shifted[j] += weight * second[j]
    return chances


@kernel
def _table(signal: Floats, outcome: Floats, weights: Floats) -> tuple[int, int, int]:
    """The rows with the signal's higher value, with the outcome's, and with both."""
    x_low, y_low = signal.min(), outcome.min()
    flagged = events = both = 0
    for i in range(len(signal)):
        flag, event = (signal[i] > x_low) * int(weights[i]), (outcome[i] > y_low) * int(weights[i])
        flagged, events, both = flagged + flag, events + event, both + min(flag, event)
    return flagged, events, both


@kernel
def _fill_exact(
    x: Floats, y: Floats, bounds: Integers, counts: Floats | None, tests: Integers, pvalues: Floats
) -> None:
    for t in range(len(tests)):
        s, signal = tests[t, 0], tests[t, 1]
        place, chances = 0, np.ones(1)
        for group in range(tests[t, 2], tests[t, 3]):
            start, stop = bounds[s, group], bounds[s, group + 1]
            weights = _weights(counts, start, stop)
            m = int(weights.sum())
            if m < 2:
                continue
            flagged, events, both = _table(x[s, signal, start:stop], y[s, start:stop], weights)
            fewest, own = _hypergeometric(m, flagged, events)
            fewest, chances = _trimmed(fewest, _convolved(own, chances))
            place += both - fewest
        observed = chances[place] if 0 <= place < len(chances) else 0.0
        pvalue = _NEGLIGIBLE
        for chance in chances:
            if chance < observed * (1 + 1e-9):
                pvalue += chance if chance < observed * (1 - 1e-9) else chance / 2
        pvalues[t] = min(pvalue, 1.0)
