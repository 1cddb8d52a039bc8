"""From the probes' sums to one p-value, and to the kind of link that was found."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaincc, gammaln

from simstudy.core.data import Data, Floats, Mask
from simstudy.learners.adaptive import ZFit
from simstudy.methods.omnibus.dependent import MOST_PROBED_ROWS, probed_rows
from simstudy.methods.omnibus.probes import PROBES, Probe, outcome_scores, probe_sums
from simstudy.methods.omnibus.ranks import rank_cells
from simstudy.methods.omnibus.residuals import residual_sums
from simstudy.methods.omnibus.sums import POOLED
from simstudy.methods.pairs import Pairs, pairs_given_z

_SMALLEST = 1e-300
# A harmonic mean t of these probes falls below t a little more often than t. The factor
# 1 + _SURPLUS * sqrt(t) covers that in large samples, where the surplus is greatest.
_SURPLUS = 1.1
_NEARLY = 0.9


@dataclass(frozen=True)
class Probed:
    """The `sums` of some `probes` on `pairs`, as (sets, signals, probes, 4)."""

    pairs: Pairs
    probes: tuple[Probe, ...]
    sums: Floats

    @classmethod
    def of(cls, pairs: Pairs) -> "Probed":
        rows = pairs.raw
        if pairs.source and pairs.adjustment and pairs.n > MOST_PROBED_ROWS:
            return cls(pairs, *_thinned_sums(*pairs.source))
        if pairs.source:
            return cls(pairs, *residual_sums(*pairs.source, rows.y[0], rows.x[0], pairs.adjustment))
        bounds, counts = rows.bounds, rows.counts
        cells = np.stack([rank_cells(rows.x[:, j], bounds, counts) for j in pairs.tested], axis=1)
        scores = outcome_scores(rank_cells(rows.y, bounds, counts), bounds, counts)
        return cls(pairs, PROBES, probe_sums(cells, scores, bounds, PROBES, counts))

    @cached_property
    def logs(self) -> Floats:
        return log_pvalues(self.sums)

    @cached_property
    def varies(self) -> Mask:
        return self.sums[..., 2] > 0

    @cached_property
    def evidence(self) -> Floats:
        """log(weight / p-value) for each probe."""
        weights = np.array([probe.weight for probe in self.probes])
        return np.log(weights / weights.sum()) - self.logs

    def kind(self, place: tuple[int, int]) -> str:
        """The simplest kind with nearly the most evidence: wider probes see a simple link too."""
        two_valued = self.pairs.signal_gaps[place] > 0
        one_group = self.pairs.spent[place[0], 0] == 1
        repeats = [
            (p.curved and two_valued) or (p.groups != POOLED and one_group) for p in self.probes
        ]
        named = self.varies[place] & ~np.array(repeats)
        evidence = np.where(named, self.evidence[place], -np.inf)
        best = evidence.max()
        return self.probes[np.argmax(evidence >= min(best, _NEARLY * best))].kind


def _thinned_sums(fit: ZFit, data: Data) -> tuple[tuple[Probe, ...], Floats]:
    fewer = probed_rows(replace(data, x=data.x[fit.signals]))
    found: dict[int, Floats] = {}
    for signals, pairs, _ in pairs_given_z(fewer, fewer.y, fewer.x):
        assert pairs.source
        probes, sums = residual_sums(*pairs.source, fewer.y, fewer.x[signals], pairs.adjustment)
        found |= dict(zip(signals, sums[0], strict=True))
    return probes, np.array([[found[j] for j in range(len(fewer.x))]])


def log_pvalues(sums: Floats) -> Floats:
    """The tail of the shifted gamma law with each probe's cumulants; 0 if it cannot vary."""
    statistic, mean, variance, third = np.moveaxis(sums, -1, 0)
    with np.errstate(all="ignore"):
        score, skew = (statistic - mean) / np.sqrt(variance), third / variance**1.5
        logs = _log_tail(score, skew)
        # Too much skew is safe far out but not near the middle, where the unshifted law is.
        plain = 2 * np.sqrt(variance) / mean
        doubt = skew > 1.05 * plain
        logs[doubt] = np.maximum(logs[doubt], _log_tail(score[doubt], plain[doubt]))
    return np.where(variance > 1e-9 * mean**2, logs, 0)


def _log_tail(score: Floats, skew: Floats) -> Floats:
    shape = 4 / skew**2
    point = np.maximum(shape + 2 * score / skew, 0)
    logs = np.log(gammaincc(shape, point))
    far = logs < np.log(_SMALLEST)
    logs[far] = (shape[far] - 1) * np.log(point[far]) - point[far] - gammaln(shape[far])
    return logs


def harmonic_mean_pvalue(evidence: Floats, variety: Floats | float = 1.0) -> Floats:
    """The weighted harmonic mean of the p-values, corrected as far as their `variety` calls for."""
    mean = 1 / np.exp(np.minimum(evidence, -np.log(_SMALLEST))).sum(axis=-1)
    return np.minimum(mean * (1 + variety * _SURPLUS * np.sqrt(mean)), 1)
