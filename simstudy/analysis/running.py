"""Run one method on a table. Rows with a missing signal are left out for that signal only."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from simstudy.core.method import Context, Method
from simstudy.core.rates import Adjust, adjusted
from simstudy.support.errors import InputError
from simstudy.tables.table import Mask, Table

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
class Finding:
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


def run_method(method: Method, table: Table, settings: Settings) -> list[Finding]:
    """A finding for each of the method's outputs, in the table's order."""
    found = {
        finding.signal: finding
        for signals, rows in _portions(method, table)
        for finding in run_on(method, table, signals, rows, settings)
    }
    findings = [found[name] for name in method.outputs(table.layout)]
    corrected = adjusted(np.array([finding.pvalue for finding in findings]), settings.adjust)
    return [replace(f, adjusted_pvalue=float(p)) for f, p in zip(findings, corrected, strict=True)]


def _portions(method: Method, table: Table) -> Iterator[tuple[Sequence[str], Mask]]:
    """Sets of signals to test together, each with the rows that have them."""
    if method.null.scope != "each":
        yield table.formula.signals, table.complete(table.formula.signals)
        return
    by_gaps: dict[bytes, list[str]] = {}
    for name in method.outputs(table.layout):
        by_gaps.setdefault(np.packbits(table.complete([name])).tobytes(), []).append(name)
    step = max(1, _VALUES_AT_ONCE // len(table.frame))
    for names in by_gaps.values():
        for start in range(0, len(names), step):
            yield names[start : start + step], table.complete(names[:1])


def run_on(
    method: Method, table: Table, signals: Sequence[str], rows: Mask, settings: Settings
) -> list[Finding]:
    data = table.data(signals, rows)
    narrowed = replace(method, signals=None) if method.null.scope == "each" else method
    outputs = narrowed.outputs(data.layout)
    try:
        if data.n < 3:
            raise InputError("fewer than three rows have a value")
        narrowed.refuse_unfit(data.layout, data.n, settings.alpha)
    except InputError as error:  # the whole table was fit, so missing values are the cause
        return [Finding(method, name, data.n, str(error), {}) for name in outputs]
    context = Context(
        narrowed.tested(data.layout),
        f"analyze {settings.seed} {method.kind}",
        level=settings.alpha,
        detailed=True,
        threads=min(os.cpu_count() or 1, _MOST_THREADS),
    )
    tests = method.test(data.as_batch(), context)
    return [
        Finding(
            method,
            name,
            data.n,
            tests.messages[0, i],
            {} if tests.failed[0, i] else tests.details.get((0, i), {}),
            **{number: float(tests[number][0, i]) for number in _NUMBERS},
        )
        for i, name in enumerate(outputs)
    ]
