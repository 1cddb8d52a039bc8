"""The probes where a regression takes Z out: ranks of residuals take the place of ranks.

Z can set more than a mean, so the regression is widened for the scores, and the scores of both
variables are regressed on it. A probe is then biased only by the product of what the two miss.
Scores of a variable as it was recorded follow Z too closely to widen for, so each is set only
against a score of residuals.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations
from math import sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from simstudy.core.data import Data, Floats, Integers
from simstudy.learners.adaptive import ZFit, reading_step
from simstudy.learners.dependence.adjustment import Adjustment
from simstudy.methods.omnibus.dependent import FilteredScores, parts_of_clusters
from simstudy.methods.omnibus.probes import (
    FAMILIES,
    LEVEL,
    POWERS,
    PROBES,
    SKEW,
    SPREAD,
    STRAIGHT,
    WAVES,
    Probe,
    share_by_group,
)
from simstudy.methods.omnibus.ranks import NORMAL_SCORES, Cells, even_cells, rank_cells
from simstudy.methods.omnibus.sums import POOLED, fill_residual_sums, fill_scores

_DISCRETE_SHARE = 0.1
_DEGREES = {POWERS: 4, WAVES: 12}
_MOST_COLUMNS_WITH_CURVES = 4
_LEAST_SPREAD = 0.05
_EVEN_SPREAD = 0.2  # added to each row's, so that chance cannot give a few rows all the weight
_MOST_TREND_DEGREE = 10
_RANKS = ndtr(NORMAL_SCORES)
_LOWEST_FREQUENCY, _HARMONICS = 0.75, 5  # in radians per SD of the signal, and its multiples

# Further families of features, and further scores of the outcome: see `_Signal`.
AS_RECORDED, SINES, ALONG_Z, ALONG_CURVES, WHERE_PRECISE = range(2, 7)
RECORDED_LEVEL, RECORDED_SPREAD = SKEW + 1, SKEW + 2

_FOR_ANY_Z = (
    Probe(AS_RECORDED, 1, 1, LEVEL, POOLED, 0.025, 0.025, STRAIGHT),
    Probe(POWERS, 1, 1, RECORDED_LEVEL, POOLED, 0.025, 0.025, STRAIGHT),
    *(p for p in PROBES if p.outcome <= SKEW and p.highest <= _DEGREES[p.family]),
    Probe(WAVES, 2, 2, LEVEL, POOLED, 0.04, 0.08, "curved"),
    Probe(SINES, 1, 2, LEVEL, POOLED, 0.06, 0.04, "curved"),
    Probe(SINES, 2, 5, LEVEL, POOLED, 0.08, 0.07, "curved"),
    Probe(WAVES, 1, 1, RECORDED_SPREAD, POOLED, 0.04, 0.04, "spread"),
)
_FOR_CONTINUOUS_Z = (
    Probe(WHERE_PRECISE, 1, 1, LEVEL, POOLED, 0.04, 0.04, STRAIGHT),
    Probe(ALONG_Z, 1, 1, LEVEL, POOLED, 0.12, 0.05, "changes with Z"),
    Probe(ALONG_CURVES, 1, 1, LEVEL, POOLED, 0.08, 0.05, "changes with Z"),
    Probe(ALONG_CURVES, 1, 2, LEVEL, POOLED, 0.04, 0.04, "curved, changes with Z"),
    Probe(ALONG_Z, 1, 2, SPREAD, POOLED, 0.02, 0.01, "spread, changes with Z"),
)


def residual_sums(
    fit: ZFit, data: Data, y: Floats, x: Floats, adjustment: Adjustment | None = None
) -> tuple[tuple[Probe, ...], Floats]:
    """The probes and their (1, signals, probes, 4) sums, for the outcome and signals of `fit`."""
    parts = parts_of_clusters(data)
    plan, z = list(_planned(data, parts)), _Conditions(data.continuous)
    outcome = _Ranked.of(y, fit.y) if adjustment is None else _ranked_in_time(y, fit.y, adjustment)
    scores = np.vstack([_polynomials(outcome.cells, _RANKS, SKEW + 1), outcome.recorded])
    scores[LEVEL] = _polynomials(outcome.cells, NORMAL_SCORES, 1)
    scores[SKEW] *= not outcome.coarse  # its skew swings between steps, faster than any fit
    part_codes = data.z[parts].astype(np.int64)
    filtered = FilteredScores(adjustment, fit, scores, part_codes) if adjustment else None
    sums = np.zeros((1, len(x), len(plan), 4))
    for values, residuals, own in zip(x, fit.x, sums[0], strict=True):
        if residuals.any() and fit.y.any():
            signal = _Ranked.of(values, residuals)
            # A pattern that the two spreads share may be too faint to see in either.
            guides = np.vstack([signal.guides, outcome.guides, (signal.guides + outcome.guides)[1]])
            wider = fit.widened(guides[guides.any(axis=1)])
            probed = _Signal(values, residuals, signal, z, wider)
            _fill(plan, probed, scores, own, filtered and filtered.given(wider))
    return tuple(probe for probe, _ in plan), sums


def level_scores(values: Floats, residuals: Floats) -> tuple[Floats, Floats]:
    """A variable's (1, n) normal scores given Z, and the guides to widen a regression for them."""
    ranked = _Ranked.of(values, residuals)
    return _polynomials(ranked.cells, NORMAL_SCORES, 1), ranked.guides


def _ranked_in_time(y: Floats, residuals: Floats, adjustment: Adjustment) -> "_Ranked":
    """Ranks mix whatever is left of Z with the slow part of a series, which no filter undoes."""
    if not adjustment.arrangement.timed or _is_discrete(y):
        return _Ranked.of(y, residuals)
    refitted = adjustment.refitted(residuals)
    return _Ranked.of(refitted, refitted)


def _planned(data: Data, parts: list[int]) -> Iterator[tuple[Probe, Integers]]:
    """Each probe with its groups. One that goes by group is shared out among the factors.

    Those that are `parts` of clusters get no share. With more conditions each row says less of a
    link's shape, so `auto` spends more on a line.
    """
    together, conditions = np.zeros(data.n, np.int64), max(len(data.z), 1)
    factors = data.z[[i for i in data.layout.categorical_z if i not in parts]].astype(np.int64)
    for probe in _FOR_ANY_Z:
        if probe.groups == POOLED:
            share = 1 if probe.kind == STRAIGHT else max(1 / conditions, 0.5)
            yield probe._replace(beside_slope=probe.beside_slope * share), together
            continue
        for codes in factors:
            share = share_by_group(np.count_nonzero(np.bincount(codes))) / conditions
            weights = np.array([probe.weight, probe.beside_slope * share]) / len(factors)
            yield probe._replace(weight=weights[0], beside_slope=weights[1]), codes
    for probe in _FOR_CONTINUOUS_Z if data.layout.continuous_z else ():
        yield probe._replace(beside_slope=probe.beside_slope / conditions), together


def _fill(
    plan: list[tuple[Probe, Integers]],
    signal: "_Signal",
    scores: Floats,
    sums: Floats,
    filtered: FilteredScores | None,
) -> None:
    fit = signal.fit
    free = scores.shape[1] - fit.spent
    if free < 2:
        return
    scores = filtered.scores.copy() if filtered else fit.without_z(scores)
    squares = scores**2
    variances = squares.sum(axis=1, keepdims=True) / free
    spreads = np.maximum(_at_mean_one(squares - fit.without_z(squares)), _LEAST_SPREAD)
    scores /= np.sqrt(np.where(variances > 1e-12, variances, np.inf))
    for (probe, groups), own in zip(plan, sums, strict=True):
        score, spread = scores[probe.outcome], spreads[probe.outcome]
        features, excess = signal.features(probe, spread), 1.0
        if filtered:
            features, excess = filtered.alike(features, probe, groups)
        fill_residual_sums(features, score, spread, groups, probe.groups, own)
        own[0] /= excess


def _at_mean_one(values: Floats) -> Floats:
    means = values.sum(axis=1, keepdims=True) / values.shape[1]
    return values / np.where(means > 0, means, 1)


@dataclass(frozen=True)
class _Ranked:
    """A variable's cells given Z, and the level and spread of its ranks as it was `recorded`."""

    cells: Cells
    recorded: Floats
    discrete: bool = False
    coarse: bool = False

    @classmethod
    def of(cls, values: Floats, residuals: Floats) -> "_Ranked":
        cells = _cells(values)
        recorded = _polynomials(cells, _RANKS, 2)
        recorded[0] = _polynomials(cells, NORMAL_SCORES, 1)
        fitted = values - residuals
        # Read in steps wider than its noise, it has many residuals near 0, which Z alone orders.
        if residuals.std() < reading_step(values) < fitted.std():
            return cls(even_cells(residuals[None]), _without_trend(recorded, fitted), coarse=True)
        # The residuals of a discrete variable are ordered by Z within each of its values.
        if _is_discrete(values):
            return cls(cells, recorded, discrete=True)
        recorded = _without_trend(recorded, fitted)
        # Rounded, since rows that are alike must stay tied.
        return cls(_cells(np.rint(1e5 * residuals / (np.abs(residuals).mean() or 1))), recorded)

    @cached_property
    def guides(self) -> Floats:
        """Its level and spread given Z, whose dependence on Z the regression must catch."""
        return _polynomials(self.cells, FAMILIES[WAVES], 2)


@dataclass(frozen=True)
class _Conditions:
    """Functions of Z's numeric columns, along which a link may change."""

    values: Floats

    @cached_property
    def _waves(self) -> Floats:
        """(columns, degrees, n)."""
        degree = 3 if len(self.values) <= _MOST_COLUMNS_WITH_CURVES else 1
        waves = [_waves(column, degree) for column in self.values]
        return np.reshape(waves, (len(waves), degree, self.values.shape[1]))

    @property
    def lines(self) -> Floats:
        return self._waves[:, 0]

    @cached_property
    def curves(self) -> Floats:
        """Each column's waves and the products of two columns, with less weight as they bend."""
        if not 0 < len(self.values) <= _MOST_COLUMNS_WITH_CURVES:
            return self.lines[:0]
        products = [0.8 * first * second for first, second in combinations(self.lines, 2)]
        return np.vstack([*(self._waves * np.array([[1], [0.8], [0.6]])), *products])


@dataclass(frozen=True)
class _Signal:
    values: Floats
    residuals: Floats
    ranked: _Ranked
    z: _Conditions
    fit: ZFit

    def features(self, probe: Probe, spread: Floats) -> Floats:
        """The functions of the signal and Z that a probe sets against the outcome, given Z.

        `spread` is the variance of the outcome's score in each row, which averages about 1.
        """
        if probe.family == WHERE_PRECISE:
            return self.fit.without_z(self._families[WAVES][0] / (spread + _EVEN_SPREAD))
        chosen = self._families[probe.family][probe.lowest - 1 : probe.highest]
        return chosen.reshape(-1, len(self.values))

    @cached_property
    def _families(self) -> dict[int, Floats]:
        """Each is (degrees, features, n)."""
        cells = self.ranked.cells
        found = {
            family: _at_unit_size(_polynomials(cells, FAMILIES[family], top))[:, None]
            for family, top in _DEGREES.items()
        }
        found |= {AS_RECORDED: self.ranked.recorded[:1, None], SINES: self._sines()}
        found = self._without_z(found)
        along = {ALONG_Z: self.z.lines, ALONG_CURVES: self.z.curves}
        return found | self._without_z({key: found[WAVES][:2] * z for key, z in along.items()})

    def _without_z(self, families: dict[int, Floats]) -> dict[int, Floats]:
        """All in one regression, since each passes over the whole basis twice."""
        blocks = [values.reshape(-1, len(self.values)) for values in families.values()]
        left, start, found = self.fit.without_z(np.concatenate(blocks)), 0, {}
        for (family, values), block in zip(families.items(), blocks, strict=True):
            found[family] = left[start : start + len(block)].reshape(values.shape)
            start += len(block)
        return found

    def _sines(self) -> Floats:
        """(harmonics, 2, n): sines and cosines of the signal as recorded, less their means given Z.

        They follow Z too closely to leave that to the regression, so it is first worked out as if
        the residuals had one law everywhere.
        """
        centred = self.values - np.median(self.values)
        scale = _LOWEST_FREQUENCY / (1.25 * np.abs(centred).mean())
        waves = _harmonics(scale * centred)
        if not self.ranked.discrete:
            around = _harmonics(scale * self.residuals)
            waves -= waves * around.conj() * around.mean(axis=1, keepdims=True)
        return np.stack([waves.real, waves.imag], axis=1)


def _without_trend(scores: Floats, fitted: Floats) -> Floats:
    """Less a smooth curve in the variable's fitted mean, which carries most of what Z does."""
    n, low, high = len(fitted), fitted.min(), fitted.max()
    if high - low <= 1e-9 * max(high, -low):
        return scores
    centred = fitted - fitted.sum() / n
    curves = np.ones((min(int(n**0.25), _MOST_TREND_DEGREE) + 1, n))
    curves[1] = np.tanh(centred * (n / (2.5 * np.abs(centred).sum())))
    for k in range(2, len(curves)):  # Chebyshev's polynomials
        curves[k] = 2 * curves[1] * curves[k - 1] - curves[k - 2]
    return scores - np.linalg.lstsq(curves @ curves.T, curves @ scores.T, rcond=1e-9)[0].T @ curves


def _harmonics(angles: Floats) -> NDArray[np.complex128]:
    return np.array([*accumulate([np.exp(1j * angles)] * _HARMONICS, np.multiply)])


def _cells(values: Floats) -> Cells:
    return rank_cells(values[None], np.array([[0, len(values)]]))


def _polynomials(cells: Cells, nodes: Floats, degree: int) -> Floats:
    """(degree, n), orthogonal over the rows; zero from the number of distinct values on."""
    scores = np.zeros((1, degree, cells.shape[1]))
    fill_scores(cells, np.array([[0, cells.shape[1]]]), nodes, scores, None)
    return scores[0]


def _at_unit_size(polynomials: Floats) -> Floats:
    line = polynomials[0]  # its mean is 0
    return polynomials / (sqrt(line @ line / len(line)) or 1)


def _waves(values: Floats, degree: int) -> Floats:
    return _at_unit_size(_polynomials(_cells(values), FAMILIES[WAVES], degree))


def _is_discrete(values: Floats) -> bool:
    ordered, run = np.sort(values), max(1, int(_DISCRETE_SHARE * len(values)))
    return bool((ordered[run:] == ordered[:-run]).any())
