"""Run one method on a table. Rows with a missing signal are left out for that signal only."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.core.data import Data
from simstudy.core.gaps import test_available, usable_rows
from simstudy.core.method import Context, Method
from simstudy.core.rates import Adjust, adjusted
from simstudy.support.cores import usable_cores
from simstudy.tables import Table

# Signals go to a method a few at a time, so that a large table is never copied whole.
_VALUES_AT_ONCE = 2**23
_MOST_THREADS = 8
_NUMBERS = ("statistic", "pvalue", "estimate", "se", "low", "high")


@dataclass(frozen=True)
class Settings:
    adjust: Adjust
    margin: float | None
    seed: int
    alpha: float


@dataclass(frozen=True)
class MethodFinding:
    """One method's result for one signal, or for "all". A number that is absent is NaN."""

    method: Method
    signal: str
    rows_used: int
    error: str | None
    details: Mapping[str, Any]
    statistic: float = np.nan
    pvalue: float = np.nan
    adjusted_pvalue: float = np.nan
    estimate: float = np.nan
    se: float = np.nan
    low: float = np.nan
    high: float = np.nan

    @property
    def failure(self) -> str:
        """The `error` as a sentence."""
        return f"Method {self.method.name!r} gives no result: {str(self.error).rstrip('.')}."


def run_method(method: Method, table: Table, settings: Settings) -> list[MethodFinding]:
    """A finding for each of the method's outputs, in the table's order."""
    signals, step = table.formula.signals, len(table.formula.signals)
    if method.null.scope == "each":
        signals, step = method.outputs(table.layout), max(1, _VALUES_AT_ONCE // len(table.frame))
    every_row = np.ones(len(table.frame), bool)
    portions = (table.data(signals[i : i + step], every_row) for i in range(0, len(signals), step))
    findings = [finding for data in portions for finding in run_on(method, data, settings)]
    corrected = adjusted(np.array([finding.pvalue for finding in findings]), settings.adjust)
    return [replace(f, adjusted_pvalue=float(p)) for f, p in zip(findings, corrected, strict=True)]


def run_on(method: Method, data: Data, settings: Settings) -> list[MethodFinding]:
    """`data` holds the signals to test, or all of them if the method looks at them together."""
    narrowed = replace(method, signals=None) if method.null.scope == "each" else method
    context = Context(
        narrowed.tested(data.layout),
        f"analyze {settings.seed} {method.kind}",
        level=settings.alpha,
        detailed=True,
        threads=min(usable_cores(), _MOST_THREADS) if method.fits else 1,
    )
    batch = data.as_batch()
    tests = test_available(narrowed, batch, context)
    return [
        MethodFinding(
            method,
            name,
            _rows_used(method, data, i) if batch.gaps else data.total,
            tests.messages[0, i],
            {} if tests.failed[0, i] else tests.details.get((0, i), {}),
            **{number: float(tests[number][0, i]) for number in _NUMBERS},
        )
        for i, name in enumerate(narrowed.outputs(data.layout))
    ]


def _rows_used(method: Method, data: Data, signal: int) -> int:
    used = usable_rows(method, data, signal)
    return int(used.sum() if data.counts is None else data.counts[used].sum())
