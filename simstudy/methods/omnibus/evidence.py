"""From the probes' sums to one p-value, and to the kind of link that was found."""

import numpy as np
from scipy.special import gammaincc, gammaln

from simstudy.core.data import Floats
from simstudy.methods.omnibus.probes import Probe

_SMALLEST = 1e-300
# A harmonic mean t of these probes falls below t a little more often than t. The factor
# 1 + _SURPLUS * sqrt(t) covers that in large samples, where the surplus is greatest.
_SURPLUS = 1.1
_NEARLY = 0.9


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


def weighted_evidence(sums: Floats, probes: tuple[Probe, ...]) -> Floats:
    """log(weight / p-value) for each probe."""
    weights = np.array([probe.weight for probe in probes])
    return np.log(weights / weights.sum()) - log_pvalues(sums)


def combined_pvalue(evidence: Floats) -> Floats:
    """The weighted harmonic mean of the probes' p-values, corrected."""
    mean = 1 / np.exp(np.minimum(evidence, -np.log(_SMALLEST))).sum(axis=-1)
    return np.minimum(mean * (1 + _SURPLUS * np.sqrt(mean)), 1)


def strongest_kind(evidence: Floats, probes: tuple[Probe, ...], grouped: bool) -> str:
    """The simplest kind with nearly the most evidence: wider probes see a simple link too."""
    named = [i for i, probe in enumerate(probes) if grouped or not probe.groups]
    best = evidence[named].max()
    return next(probes[i].kind for i in named if evidence[i] >= min(best, _NEARLY * best))
