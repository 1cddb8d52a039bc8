"""The probes on dependent rows: each score of the outcome gets a filter of its own.

Filtering a function of the signal, and not the signal itself, keeps a curved link in sight.
"""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np
from scipy.special import ndtri, stdtrit

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.groups import constant_within
from simstudy.learners.adaptive import ZFit
from simstudy.learners.dependence.adjustment import MOST_TERMS, Adjustment, Weighted
from simstudy.learners.dependence.arrangement import Arrangement
from simstudy.methods.cluster_variance import scaled_sandwich
from simstudy.methods.drifting_effects import DriftingEffects
from simstudy.methods.omnibus.probes import STRAIGHT, Probe
from simstudy.methods.omnibus.sums import POOLED
from simstudy.methods.serial_variance import cosine_ratios, serial_inflation

_STRETCHES_PER_ROOT = 2
# Filtering every probe's features is slow, and this many rows show a correlation of 0.01.
MOST_PROBED_ROWS = 200_000
# Each of Z's terms is filtered too, so many of those allow fewer rows.
_MOST_VALUES = 6_000_000
_CLUSTERS_TO_SPARE, _ROWS_PER_TIME = 1000, 10
_FEWEST_CELLS, _TINY = 3, 1e-300
_PROBE_LEVEL = 0.005  # one-sided: about the share of the level that a probe gets


def probed_rows(data: Data) -> Data:
    """At most `MOST_PROBED_ROWS` of many ordered rows: some whole clusters, or the end of each.

    Where many rows share each time, it is the end of each time's rows, so that all times stay.
    """
    terms = min(1 + sum(column.classes for column in data.layout.conditions), MOST_TERMS)
    where = Arrangement.of(data)
    bounds, moments = where.clusters[0], where.moments[0]
    share = min(MOST_PROBED_ROWS, _MOST_VALUES / terms) / data.n
    sizes = np.diff(bounds)
    if len(sizes) >= _CLUSTERS_TO_SPARE:
        return data.rows((np.diff(np.floor(share * np.arange(len(bounds)))) > 0).repeat(sizes))
    if _ROWS_PER_TIME * len(moments) <= share * data.n:
        bounds, sizes = moments, np.diff(moments)
    return data.rows(np.arange(data.n) >= np.floor(bounds[1:] - share * sizes).repeat(sizes))


def parts_of_clusters(data: Data) -> list[int]:
    """The positions of the factors that split the clusters, as classes do schools.

    A slope that differs by their levels cannot be told from dependence within the clusters.
    """
    if data.cluster is None:
        return []
    return [
        i for i in data.layout.categorical_z if constant_within(data.cluster[None], data.z[i]).all()
    ]


@dataclass(frozen=True)
class FilteredScores:
    """The outcome's `plain` scores, beside a regression on Z and its terms.

    `parts` has the (factors, n) codes of any `parts_of_clusters`.
    """

    adjustment: Adjustment
    fit: ZFit
    plain: Floats
    parts: Integers

    def given(self, fit: ZFit) -> "FilteredScores":
        """The same for a regression that may have gained terms."""
        if fit is self.fit:
            return self
        return FilteredScores(self.adjustment.for_wider(fit), fit, self.plain, self.parts)

    @cached_property
    def scores(self) -> Floats:
        """Each score through its own filter, and then freed of Z."""
        pairs = zip(self._weighted, self._residuals, strict=True)
        return np.vstack([weighted.residuals(score[None, None])[0] for weighted, score in pairs])

    @cached_property
    def _residuals(self) -> Floats:
        return self.fit.without_z(self.plain)

    @cached_property
    def _weighted(self) -> list[Weighted]:
        adjustment = self.adjustment.with_shared_trend()
        return [adjustment.weighted_for(score[None]) for score in self._residuals]

    @cached_property
    def _drifts(self) -> list[DriftingEffects]:
        terms, where = self.adjustment.terms, self.adjustment.arrangement
        return [DriftingEffects.of(score[None], terms, where) for score in self.scores]

    @cached_property
    def _doubt(self) -> float:
        """A few clusters often agree by chance. This stands in for the t law that probes lack."""
        where = self.adjustment.arrangement
        if not where.clustered:
            return 1.0
        return float(stdtrit(where.cluster_counts[0] - 1, _PROBE_LEVEL) / ndtri(_PROBE_LEVEL)) ** 2

    def alike(self, features: Floats, probe: Probe, groups: Integers) -> tuple[Floats, float]:
        """The features through the filter of the probe's score, and the factor to shrink it by.

        It is 1 unless the sums over clusters, stretches or cosines vary more than the filter says.
        A probe that goes by `groups` is also judged by the sums over each unit's part of each.
        """
        score, grouped = probe.outcome, probe.groups != POOLED
        where, weighted = self.adjustment.arrangement, self._weighted[score]
        filtered, outcome = weighted.residuals(features[None]), self.scores[score]
        bounds = where.stretches(_STRETCHES_PER_ROOT * isqrt(where.n))
        found = scaled_sandwich(
            filtered, outcome[None], weighted.basis, bounds, self.adjustment.absorbed, with_df=False
        )
        expected = found.squares.sum() * np.mean(outcome**2)
        if not expected:
            return filtered[0], 1.0
        finer = [_variance_over(codes, filtered[0], outcome) for codes in self.parts]
        if grouped and (where.clustered or where.tied):
            by_group = _variance_by_group(where.units[0], groups, filtered[0], outcome)
            finer.append(by_group * self._doubt)
        excess = max(found.variance.sum() * self._doubt, expected, *finer) / expected
        if not where.clustered:
            # Jumps on the same rows of both series pass for a straight link, and seldom for others.
            inflation = serial_inflation if probe.kind == STRAIGHT else cosine_ratios
            with np.errstate(invalid="ignore"):
                ratios = inflation(filtered, outcome[None], where, weighted.memory.reflections)
                ratios += self._drifts[score].excess(filtered, grouped)
            excess = max(excess, _worst_case(np.nan_to_num(ratios[0]), found.squares[0]))
        return filtered[0], excess


def _variance_over(codes: Integers, features: Floats, outcome: Floats) -> float:
    """Of the features' products with the outcome, if the levels of a factor are independent."""
    variance = 0.0
    for feature in features[features.any(axis=1)]:
        left = outcome - feature * (feature @ outcome) / (feature @ feature)
        variance += np.sum(np.bincount(codes, feature * left) ** 2)
    return variance


def _variance_by_group(
    units: Integers, groups: Integers, features: Floats, outcome: Floats
) -> float:
    """The same for the groups' own products, added up. `units` are the bounds of independent rows.

    A cluster may have a level of its own in each group, which cancels in its whole sum.
    """
    own = np.arange(len(units) - 1).repeat(np.diff(units))
    _, firsts, cells = np.unique(own * (groups.max() + 1) + groups, True, True)
    counts = np.bincount(groups[firsts])
    # A group's mean and slope each take a cell's worth, so one of few cells keeps its slope.
    gains, sloped = counts / np.maximum(counts - 2, 1), counts > _FEWEST_CELLS
    variance = 0.0
    for feature in features[features.any(axis=1)]:
        products, squares = (np.bincount(groups, feature * one) for one in (outcome, feature))
        slopes = sloped * products / np.maximum(squares, _TINY)
        sums = np.bincount(cells, feature * (outcome - slopes[groups] * feature))
        variance += float(sums**2 @ np.where(sloped, gains, 1)[groups[firsts]])
    return variance


def _worst_case(ratios: Floats, sizes: Floats) -> float:
    """A cycle moves all features' sums together, so their excesses add up along one direction."""
    return float(1 + (np.maximum(ratios - 1, 0) * sizes).sum() / np.sqrt(sizes @ sizes))
