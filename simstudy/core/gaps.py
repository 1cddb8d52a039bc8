"""Test data that have missing values, on the rows that each test can use.

A row that lacks the outcome or a condition is of no use. A signal's gaps cost only that signal,
unless the method looks at the signals together: then it takes the rows that have them all.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.data import Batch, Data, Floats, Layout
from simstudy.core.method import Context, Method
from simstudy.core.result import Rows, failed_rows
from simstudy.core.signals import with_only_signals
from simstudy.support.errors import InputError

FEWEST_ROWS = 3
TOO_FEW_VALUES = "fewer than three rows have a value"


def test_available(method: Method, batch: Batch, context: Context) -> Rows:
    """`method.test` on the rows that it can use. A test that is left too few is a failed row."""
    excused = batch.layout.doubtful and not method.takes_dependence(batch.layout)
    if (method.dependence == "ignore" or excused) and batch.dependent:
        layout = replace(batch.layout, cluster=None, time=None)
        batch = replace(batch, layout=layout, cluster=None, time=None)
    if "counts" not in method.takes:
        batch = batch.written_out()
    if not batch.gaps and batch.total >= FEWEST_ROWS:
        return method.test(batch, context)
    shape = (len(batch), 1 if method.joint else len(context.tested))
    values: dict[str, Floats] = {}
    details: dict[tuple[int, int], Any] = {}
    errors = np.full(shape, None)
    for index in range(len(batch)):
        for outputs, data, tested in _portions(method, batch.dataset(index), context.tested):
            watch = partial(_watch_output, context.watch, outputs)
            narrowed = replace(context, tested=tested, first=context.first + index, watch=watch)
            rows = _test_whole(method, data, narrowed, len(outputs))
            for name, numbers in rows.values.items():
                values.setdefault(name, np.full(shape, np.nan))[index, outputs] = numbers[0]
            errors[index, outputs] = rows.messages[0]
            details |= {(index, outputs[i]): found for (_, i), found in rows.details.items()}
    return Rows(shape, values, errors if errors.any() else None, details)


def usable_rows(method: Method, data: Data, signal: int = 0) -> NDArray[np.bool_]:
    """Which rows `method` uses to test the signal at this position."""
    signals = data.x[[signal]] if method.null.scope == "each" else data.x
    return ~(np.isnan(data.y) | np.isnan(data.z).any(axis=0) | np.isnan(signals).any(axis=0))


def why_refused(method: Method, layout: Layout, n: int, level: float) -> str | None:
    """The message for a failed row. It omits the name, since renamed methods share their rows."""
    try:
        method.refuse_unfit(layout, n, level)
    except InputError as error:
        return str(error).replace(f"Method {method.name!r}", "the method")
    return None


def _portions(
    method: Method, data: Data, tested: tuple[int, ...]
) -> Iterator[tuple[list[int], Data, tuple[int, ...]]]:
    """Outputs that share their rows, with those rows and the signals to test in them."""
    if method.null.scope != "each":
        outputs = [0] if method.joint else list(range(len(tested)))
        yield outputs, data.rows(usable_rows(method, data)), tested
        return
    by_gaps: dict[bytes, list[int]] = {}
    for output, signal in enumerate(tested):
        by_gaps.setdefault(np.packbits(np.isnan(data.x[signal])).tobytes(), []).append(output)
    for outputs in by_gaps.values():
        signals = [tested[output] for output in outputs]
        fewer = with_only_signals(data, signals)
        yield outputs, fewer.rows(usable_rows(method, fewer)), tuple(range(len(signals)))


def _test_whole(method: Method, data: Data, context: Context, outputs: int) -> Rows:
    if data.total < FEWEST_ROWS:
        return failed_rows((1, outputs), TOO_FEW_VALUES)
    data = _without_absent_levels(data)
    narrowed = replace(method, signals=None) if method.null.scope == "each" else method
    if refusal := why_refused(narrowed, data.layout, data.total, context.level):
        return failed_rows((1, outputs), refusal)
    return method.test(data.as_batch(), context)


def _without_absent_levels(data: Data) -> Data:
    """The data as they would be read from a table that held only these rows."""
    layout, values = data.layout, np.vstack([data.y, data.x, data.z])
    columns = [layout.outcome, *layout.signals, *layout.conditions]
    for i, column in enumerate(columns):
        if column.levels is not None:
            present, values[i] = np.unique(values[i], return_inverse=True)
            columns[i] = replace(column, levels=tuple(column.levels[int(i)] for i in present))
    end = 1 + len(layout.signals)
    signals, conditions = tuple(columns[1:end]), tuple(columns[end:])
    layout = replace(layout, outcome=columns[0], signals=signals, conditions=conditions)
    return replace(data, layout=layout, x=values[1:end], y=values[0], z=values[end:])


def _watch_output(
    watch: Callable[[int, int], Any], outputs: list[int], replicate: int, output: int
) -> Any:
    return watch(replicate, outputs[output])
