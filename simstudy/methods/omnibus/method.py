"""The omnibus test."""

from collections.abc import Iterator

import numpy as np

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.core.data import Batch, Column, Floats
from simstudy.core.factories import method_factory
from simstudy.core.method import EVERYTHING, Context, Method
from simstudy.core.result import Rows
from simstudy.core.truth import Null
from simstudy.methods.omnibus.evidence import combined_pvalue, strongest_kind, weighted_evidence
from simstudy.methods.omnibus.probes import PROBES, outcome_scores, probe_sums
from simstudy.methods.omnibus.ranks import rank_cells, varies
from simstudy.methods.omnibus.residuals import probes_given, residual_sums

# The probes' sums, whether the outcome varies as (sets,), and whether each signal does.
Measured = tuple[Floats, np.ndarray, np.ndarray]


@method_factory
def omnibus() -> Method:
    """One rank test for straight, curved, group-specific and spread-only links.

    The null is that signal and outcome are independent given Z. Scores of their ranks within
    groups are multiplied in several probes, whose p-values are combined with fixed weights. With
    a continuous Z it tests that the residuals' scores have no average covariance given Z, which
    follows from independence as long as Z acts smoothly. Blind to a signal that matters only
    together with another, and to ripples finer than about ten waves. It estimates nothing.

    Our own test, related to that of Kallenberg and Ledwina (1999); see docs/omnibus.md.

    Returns
    -------
    Method
        Gives a p-value for each signal. In `analyze`, the detail "kind" names the pattern found.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.omnibus()
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> (result.pvalue < 0.001).tolist()
    [False, False]
    """
    return Method(_test, Null("distribution"), takes=EVERYTHING, cost=80)


def _test(batch: Batch, context: Context) -> Rows:
    layout = batch.layout
    probes = probes_given(len(layout.continuous_z))
    measure = _on_residuals if layout.continuous_z else _in_groups
    sums, outcomes, signals = map(np.stack, zip(*measure(batch, context.tested), strict=True))
    evidence = weighted_evidence(sums, probes)  # (outcome's parts, sets, signals' parts, probes)
    usable = outcomes[..., None] & signals
    counts = [_part_count(layout.signals[j]) for j in context.tested]
    firsts = np.cumsum([0, *counts[:-1]])
    # Categories are tested one against the rest, with Bonferroni's correction over the pairs.
    pairs = np.add.reduceat(usable.sum(axis=0), firsts, axis=1)
    pvalue = np.minimum.reduceat(combined_pvalue(evidence).min(axis=0), firsts, axis=1)
    details = {}
    for s, j in np.argwhere((pairs > 0) & context.detailed).tolist():
        best = evidence[:, s, firsts[j] : firsts[j] + counts[j]].max(axis=(0, 1))
        kind = strongest_kind(best, probes, bool(layout.categorical_z))
        if kind == "straight" and max(counts[j], len(outcomes)) > 1:
            kind = "differs by category"
        details[s, j] = {"kind": kind}
    rows = Rows(pvalue.shape, {"pvalue": np.minimum(pvalue * pairs, 1)}, None, details)
    constant = np.broadcast_to(~outcomes[..., None].any(axis=0), rows.shape)
    return rows.failing(constant, CONSTANT_OUTCOME).failing(pairs == 0, CONSTANT_SIGNAL)


def _part_count(column: Column) -> int:
    return column.classes if column.classes > 2 else 1


def _parts(column: Column, values: Floats) -> Iterator[Floats]:
    """The values themselves, or an indicator for each of three or more categories."""
    if _part_count(column) == 1:
        return iter([values])
    return ((values == code).astype(float) for code in range(column.classes))


def _signal_parts(batch: Batch, x: Floats, tested: tuple[int, ...]) -> Iterator[Floats]:
    return (part for j in tested for part in _parts(batch.layout.signals[j], x[..., j, :]))


def _in_groups(batch: Batch, tested: tuple[int, ...]) -> Iterator[Measured]:
    rows = batch.grouped
    cells = np.stack([rank_cells(x, rows.bounds) for x in _signal_parts(batch, rows.x, tested)], 1)
    for y in _parts(batch.layout.outcome, rows.y):
        outcome = rank_cells(y, rows.bounds)
        sums = probe_sums(cells, outcome_scores(outcome, rows.bounds), rows.bounds, PROBES)
        yield sums, varies(outcome), varies(cells)


def _on_residuals(batch: Batch, tested: tuple[int, ...]) -> Iterator[Measured]:
    sets = [batch.dataset(index) for index in range(len(batch))]
    for outcomes in _parts(batch.layout.outcome, batch.y):
        found = [
            residual_sums(list(_signal_parts(batch, data.x, tested)), y, data)
            for data, y in zip(sets, outcomes, strict=True)
        ]
        sums, cells = map(np.stack, zip(*found, strict=True))
        yield sums, varies(cells[:, 0]), varies(cells[:, 1:])
