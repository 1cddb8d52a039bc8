"""Let a test of numbers take three or more categories, each against the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.core.adapters import CONSTANT_OUTCOME, BatchTest
from simstudy.core.data import Batch, Column, Floats
from simstudy.core.method import Context
from simstudy.core.rates import simes
from simstudy.core.result import Rows


def by_category(test: BatchTest, batch: Batch, context: Context) -> Rows:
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
        joined["kind"] = "differs by category"
    if "pvalues" in joined:
        tested = [details[i]["pvalues"] for i in np.flatnonzero(~np.isnan(pvalues))]
        joined["pvalues"] = {
            name: float(simes(np.array([own[name] for own in tested]))) for name in tested[0]
        }
    return joined
