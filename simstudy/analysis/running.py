"""Run one method on a table. Rows with a missing signal are left out for that signal only."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from simstudy.core.data import Data
from simstudy.core.gaps import test_available, usable_rows
from simstudy.core.method import Context, Method
from simstudy.core.rates import Adjust, adjusted
from simstudy.support.compiled import small_work_uncompiled
from simstudy.support.cores import usable_cores
from simstudy.support.progress import tell
from simstudy.tables import Table
from simstudy.tables.unit_signals import too_few_units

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


def done_once() -> AbstractContextManager[None]:
    """For a command or a report. A small table is then tested sooner than its loops compile.

    The learners are left out, since they search, and so do much work for each value.
    """
    return small_work_uncompiled("simstudy.methods", "simstudy.learners.dependence")


def run_method(method: Method, table: Table, settings: Settings) -> list[MethodFinding]:
    """A finding for each of the method's outputs, in the table's order."""
    signals, step = table.formula.signals, len(table.formula.signals)
    if each := method.null.scope == "each":
        signals, step = method.outputs(table.layout), max(1, _VALUES_AT_ONCE // len(table.frame))
    findings: list[MethodFinding] = []
    for portion in _portions(signals, step, table) if each else [list(signals)]:
        watch = partial(_tell, method, len(findings), len(signals))
        watch(0, 0)
        fault = too_few_units(table.treated_units(portion))
        findings += (
            _untested(method, table, portion, fault)
            if fault
            else run_on(method, _data_for(method, table, portion), settings, watch=watch)
        )
    corrected = adjusted(np.array([finding.pvalue for finding in findings]), settings.adjust)
    return [replace(f, adjusted_pvalue=float(p)) for f, p in zip(findings, corrected, strict=True)]


def _untested(method: Method, table: Table, signals: list[str], why: str) -> list[MethodFinding]:
    each = method.null.scope == "each"
    outputs = signals if each else method.outputs(table.layout)
    rows = (table.rows_in(table.complete([name] if each else signals)) for name in outputs)
    return [MethodFinding(method, name, n, why, {}) for name, n in zip(outputs, rows, strict=True)]


def _data_for(method: Method, table: Table, signals: list[str]) -> Data:
    """A method that allows for clusters alone takes the times for those of a common signal."""
    if units := table.treated_units(signals):
        return table.recast_as(units).data_with_gaps(signals)
    recast = table.recast_for(signals)
    if (
        recast
        and recast.cluster is None
        and not method.takes_dependence(table.recast_as(recast).layout)
    ):
        table = table.recast_as(recast._replace(cluster=recast.time, time=None))
    return table.data_with_gaps(signals)


def _portions(signals: Sequence[str], step: int, table: Table) -> Iterator[list[str]]:
    """At most `step` signals at a time, which have the same Z."""
    for _, run in groupby(signals, table.given_for):
        alike = list(run)
        yield from (alike[i : i + step] for i in range(0, len(alike), step))


def _tell(method: Method, first: int, signals: int, replicate: int, signal: int) -> None:
    done = first + max(signal, 0)
    tell(f"Testing with {method.name}", done / signals if done else None)


def run_on(
    method: Method, data: Data, settings: Settings, watch: Any = Context.watch
) -> list[MethodFinding]:
    """`data` holds the signals to test, or all of them if the method looks at them together."""
    narrowed = replace(method, signals=None) if method.null.scope == "each" else method
    context = Context(
        narrowed.tested(data.layout),
        f"analyze {settings.seed} {method.kind}",
        level=settings.alpha,
        detailed=True,
        threads=min(usable_cores(), _MOST_THREADS) if method.fits else 1,
        watch=watch,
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
