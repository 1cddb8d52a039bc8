"""Let a test of numbers take a categorical signal or outcome, one category against the rest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from simstudy.core.adapters import Rng, Untestable, each_signal
from simstudy.core.data import Column, Data, Floats, Layout
from simstudy.core.method import Context, Method
from simstudy.core.result import Result

_MOST_CATEGORIES = 20
# As in a contingency table, a pair of categories must be expected to meet this often.
_FEWEST_EXPECTED = 5


def by_category(method: Method, signals: Sequence[str]) -> Method:
    """The smallest p-value over the categories, times their number (Bonferroni)."""
    name = f"{method.name} by category"
    return replace(
        method,
        test=each_signal(partial(_test, method)),
        takes=method.takes | {"categorical_signals", "categorical_outcome"},
        estimand=None,
        signals=tuple(signals),
        kind=name,
        name=name,
        spec=name,
    )


def _indicators(column: Column, values: Floats) -> list[tuple[Floats, float]]:
    """A column of 0 and 1 for each of the commonest categories, with its rarer side's share."""
    if not column.categorical:
        return [(values, 0.5)]
    shares = np.bincount(values.astype(np.int64)) / len(values)
    # Ties go by first appearance, and not by label.
    codes = np.lexsort((np.unique(values, return_index=True)[1], -shares))
    codes = codes[: 1 if column.classes == 2 else _MOST_CATEGORIES]
    return [((values == code) * 1.0, min(shares[code], 1 - shares[code])) for code in codes]


def _test(method: Method, data: Data, signal: int, rng: Rng, context: Context) -> Result:
    layout, pvalues, fault = data.layout, [], "the categories have too few rows each"
    signals = _indicators(layout.signals[signal], data.x[signal])
    for outcome, share in _indicators(layout.outcome, data.y):
        usable = [x for x, own in signals if own * share * data.n >= _FEWEST_EXPECTED]
        if not usable:
            continue
        columns = tuple(Column(f"category {i}") for i in range(len(usable)))
        plain = Layout(Column(layout.outcome.name), columns, layout.conditions)
        batch = Data(plain, np.array(usable), outcome, data.z).as_batch()
        rows = method.test(batch, replace(context, tested=tuple(range(len(usable)))))
        pvalues += rows["pvalue"][~rows.failed].tolist()
        fault = rows.messages[0, 0] or fault
    if not pvalues:
        raise Untestable(fault)
    return Result(min(1.0, min(pvalues) * len(pvalues)))
