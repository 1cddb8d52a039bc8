"""Let a test of numbers take three or more categories: all at once, and each against the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.core.adapters import CONSTANT_OUTCOME, BatchTest
from simstudy.core.data import Batch, Column, Floats
from simstudy.core.method import Context
from simstudy.core.rates import simes
from simstudy.core.result import Rows
from simstudy.learners.adaptive import group_means_suffice
from simstudy.methods.omnibus.all_levels import Joint, joint_tests
from simstudy.methods.omnibus.evidence import harmonic_mean_pvalue

BY_CATEGORY = "differs by category"
# The weights of the joint tests on values and on ranks. Each category against the rest has what
# they leave: it finds one rare category that stands out, and links of other shapes.
VALUES_AND_RANKS, RANKS_ALONE = (0.5, 0.2), (0.0, 0.6)
_VARIETY = 0.25


def by_category(
    test: BatchTest, weights: tuple[float, float], batch: Batch, context: Context
) -> Rows:
    """`weights` are those of the joint tests, whose law holds only for independent rows."""
    rows, layout = _each_against_the_rest(test, batch, context), batch.layout
    split = [
        _part_count(layout.signals[j]) * _part_count(layout.outcome) > 1 for j in context.tested
    ]
    if batch.dependent or not any(split):
        return rows
    if not group_means_suffice(layout, batch.total):
        batch = batch.written_out()
    pvalues, details = rows["pvalue"].copy(), dict(rows.details)
    for s, j in np.argwhere(split & ~np.isnan(pvalues)).tolist():
        data, signal = batch.dataset(s), context.tested[j]
        x, y = _parts(layout.signals[signal], data.x[signal]), _parts(layout.outcome, data.y)
        joints = joint_tests(data, np.array([*x]), np.array([*y]))
        evidence = _evidence(joints, weights, pvalues[s, j])
        pvalues[s, j] = _pvalue(evidence)
        if context.detailed:
            details[s, j] = _with_joints(details[s, j], joints, evidence)
    return replace(rows, values={**rows.values, "pvalue": pvalues}, details=details)


def _evidence(joints: tuple[Joint, Joint], weights: tuple[float, float], apart: float) -> Floats:
    """log(weight / p-value) for the values, the ranks, and the categories taken `apart`.

    Each passes on to the next the weight that its law cannot be trusted with.
    """
    values, ranks = joints
    on_values = weights[0] * values.trust
    on_ranks = (sum(weights) - on_values) * ranks.trust
    shares = np.array([on_values, on_ranks, 1 - on_values - on_ranks])
    with np.errstate(divide="ignore"):
        return np.log(shares / np.maximum([values.pvalue, ranks.pvalue, apart], 1e-300))


def _pvalue(evidence: Floats) -> float:
    return float(harmonic_mean_pvalue(evidence, _VARIETY * np.isfinite(evidence[:-1]).any()))


def _with_joints(
    details: Mapping[str, Any], joints: tuple[Joint, Joint], evidence: Floats
) -> dict[str, Any]:
    joined = dict(details)
    if evidence[:-1].max() > evidence[-1]:
        joined["kind"] = BY_CATEGORY
    if "pvalues" in joined:
        alone = _pvalue(_evidence(joints, RANKS_ALONE, joined["pvalues"]["omnibus"]))
        joined["pvalues"] = joined["pvalues"] | {"omnibus": alone}
    return joined


def _each_against_the_rest(test: BatchTest, batch: Batch, context: Context) -> Rows:
    """Simes's rule joins the pairs of categories. A signal that is split so has no estimate."""
    layout = batch.layout
    counts = np.array([_part_count(layout.signals[j]) for j in context.tested])
    split = counts * _part_count(layout.outcome) > 1
    if not split.any():
        return test(batch, context)
    x = np.stack([p for j in context.tested for p in _parts(layout.signals[j], batch.x[:, j])], 1)
    parts = tuple(range(x.shape[1]))
    plain = replace(
        layout, outcome=Column(layout.outcome.name), signals=(Column("part"),) * len(parts)
    )
    found = [
        test(replace(batch, layout=plain, x=x, y=y), replace(context, tested=parts))
        for y in _parts(layout.outcome, batch.y)
    ]
    firsts, shape = counts.cumsum() - counts, (len(batch), len(counts))
    values = {name: np.where(split, np.nan, v[:, firsts]) for name, v in found[0].values.items()}
    values["pvalue"], errors, details = np.empty(shape), np.full(shape, None), {}
    for j, (first, count) in enumerate(zip(firsts.tolist(), counts.tolist(), strict=True)):
        own = range(first, first + count)
        pvalues = np.hstack([rows["pvalue"][:, own] for rows in found])
        values["pvalue"][:, j] = simes(pvalues)
        untested = np.isnan(values["pvalue"][:, j])
        for s in np.flatnonzero(untested).tolist():
            reasons = [reason for rows in found for reason in rows.messages[s, own]]
            errors[s, j] = min(reasons, key=lambda reason: reason == CONSTANT_OUTCOME)
        for s in np.flatnonzero(~untested & context.detailed).tolist():
            each = [rows.details.get((s, part), {}) for rows in found for part in own]
            details[s, j] = _joined(each, pvalues[s]) if split[j] else each[0]
    return Rows(shape, values, errors if errors.any() else None, details)


def _part_count(column: Column) -> int:
    return column.classes if column.classes > 2 else 1


def _parts(column: Column, values: Floats) -> Iterator[Floats]:
    """The values themselves, or an indicator for each of three or more categories."""
    if _part_count(column) == 1:
        return iter([values])
    return ((values == code).astype(float) for code in range(column.classes))


def _joined(details: list[Mapping[str, Any]], pvalues: Floats) -> dict[str, Any]:
    """Those of the strongest pair, with any "pvalues" joined over all pairs."""
    joined = dict(details[np.nanargmin(pvalues)])
    if joined["kind"] == "straight":
        joined["kind"] = BY_CATEGORY
    if "pvalues" in joined:
        tested = [details[i]["pvalues"] for i in np.flatnonzero(~np.isnan(pvalues))]
        joined["pvalues"] = {
            name: float(simes(np.array([own[name] for own in tested]))) for name in tested[0]
        }
    return joined
