"""The omnibus test."""

import numpy as np
from scipy.special import gammaincc, ndtr

from simstudy.core.data import Batch, Floats, Integers
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method
from simstudy.core.result import Rows
from simstudy.core.truth import Null
from simstudy.methods.moments import moments
from simstudy.methods.omnibus.probes import FAMILIES, PROBES, Probe
from simstudy.methods.omnibus.ranks import NORMAL_SCORES, rank_cells
from simstudy.methods.omnibus.sums import fill_scores, fill_sums


@method_factory
def omnibus() -> Method:
    """One rank test for straight, curved, group-specific and spread-only links."""
    return Method(_test, Null("distribution"), takes=frozenset())


def probe_pvalues(batch: Batch, tested: tuple[int, ...], probes: tuple[Probe, ...]) -> Floats:
    rows = batch.grouped
    cells = np.stack([rank_cells(rows.x[:, j], rows.bounds) for j in tested], axis=1)
    outcome = rank_cells(rows.y, rows.bounds)
    level, shape = np.zeros((len(batch), 1, batch.n)), np.zeros((len(batch), 5, batch.n))
    fill_scores(outcome, rows.bounds, NORMAL_SCORES, level)
    fill_scores(outcome, rows.bounds, ndtr(NORMAL_SCORES), shape)
    shape[:, :1] = level
    table: Integers = np.array([probe[:5] for probe in probes])
    degrees = np.array([table[table[:, 0] == f, 2].max(initial=0) for f in range(len(FAMILIES))])
    sums = np.zeros((len(batch), len(tested), len(probes), 4))
    fill_sums(cells, shape, rows.bounds, FAMILIES, degrees, table, sums)
    statistic, mean, variance, third = np.moveaxis(sums, -1, 0)
    with np.errstate(all="ignore"):
        scale = third / (2 * variance)
        form = variance / scale**2
        pvalues = gammaincc(form, np.maximum(form + (statistic - mean) / scale, 0))
    return np.where(variance > 1e-9 * mean**2, pvalues, 1)


def _test(batch: Batch, context: Context) -> Rows:
    pvalues = probe_pvalues(batch, context.tested, PROBES)
    weights = np.array([probe.weight for probe in PROBES])
    order = pvalues.argsort(axis=-1)
    pvalue = (np.sort(pvalues) / weights[order].cumsum(axis=-1)).min(axis=-1).clip(max=1)
    best = (pvalues / weights).argmin(axis=-1)
    details = {i: {"kind": PROBES[k].kind} for i, k in np.ndenumerate(best) if context.detailed}
    rows = Rows(pvalue.shape, {"pvalue": pvalue}, None, details)
    return moments(batch.grouped, context.tested).failing_constants(rows)
