"""Turn a test of one data set into a test of a batch, failing only the replicates concerned."""

from collections.abc import Callable
from functools import partial
from math import isfinite, isnan
from typing import Any

import numpy as np

from simstudy.core.data import Batch, Data
from simstudy.core.method import Context
from simstudy.core.result import Result, Rows
from simstudy.core.truth import JOINT_SIGNAL
from simstudy.support.errors import InputError

Rng = np.random.Generator
BatchTest = Callable[[Batch, Context], Rows]

CONSTANT_SIGNAL = "the signal does not vary once Z is known"
CONSTANT_OUTCOME = "the outcome does not vary once Z is known"
_LONGEST_MESSAGE = 500


class Untestable(Exception):
    """This data set gives no result, for a reason that is stored as it stands."""


def each_signal(test: Callable[[Data, int, Rng, Context], Any]) -> BatchTest:
    """Call `test(data, signal, rng, context)` for each data set and tested signal."""
    return partial(_run_each_signal, test)


def all_signals(test: Callable[[Data, Rng, Context], Any]) -> BatchTest:
    """Call the joint `test(data, rng, context)` once for each data set."""
    return partial(_run_once, test, True)


def shared_fit(test: Callable[[Data, Rng, Context], list[Any]]) -> BatchTest:
    """Call `test(data, rng, context)` once for each data set, for work that signals share.

    It returns a `Result`, or an `Untestable`, for each of `context.tested`.
    """
    return partial(_run_once, test, False)


def describe(error: BaseException) -> str:
    """The message that is stored for a failed replicate."""
    if isinstance(error, Untestable):
        return str(error)
    message = f"{type(error).__name__}: {error}".removesuffix(": ")[:_LONGEST_MESSAGE]
    return message.encode(errors="replace").decode()  # a lone surrogate could not be stored


def _run_each_signal(test: Callable[..., Any], batch: Batch, context: Context) -> Rows:
    sheet = _Sheet((len(batch), len(context.tested)), context)
    for index in range(len(batch)):
        data = batch.dataset(index)
        for output, signal in enumerate(context.tested):
            rng = context.rng(index, batch.layout.signal_names[signal])
            sheet.enter(index, output, _attempt(context, index, output, test, data, signal, rng))
    return sheet.rows()


def _run_once(test: Callable[..., Any], joint: bool, batch: Batch, context: Context) -> Rows:
    sheet = _Sheet((len(batch), 1 if joint else len(context.tested)), context)
    for index in range(len(batch)):
        rng = context.rng(index, JOINT_SIGNAL)
        answer = _attempt(context, index, 0, test, batch.dataset(index), rng)
        listed = isinstance(answer, list) and not joint
        for output in range(sheet.shape[1]):
            sheet.enter(index, output, answer[output] if listed else answer)
    return sheet.rows()


def _attempt(context: Context, index: int, output: int, test: Any, *arguments: Any) -> Any:
    """The test's answer, or the exception that took its place."""
    if known_death := context.watch(context.first + index, output):
        return Untestable(known_death)
    try:
        return test(*arguments, context)
    except (Exception, SystemExit) as error:
        if context.reraise or (context.detailed and isinstance(error, InputError)):
            raise
        return error


class _Sheet:
    """Collects answers one at a time."""

    def __init__(self, shape: tuple[int, int], context: Context) -> None:
        self.shape, self.context = shape, context
        self.values: dict[str, Any] = {}
        self.errors = np.full(shape, None)
        self.details: dict[tuple[int, int], Any] = {}

    def enter(self, index: int, output: int, answer: Any) -> None:
        if isinstance(answer, BaseException):
            self.errors[index, output] = describe(answer)
            return
        try:
            numbers = _checked_numbers(answer)
        except Untestable as fault:
            self.errors[index, output] = describe(fault)
            return
        for name, number in numbers.items():
            if name not in self.values:
                self.values[name] = np.full(self.shape, np.nan)
            self.values[name][index, output] = number
        if self.context.detailed and isinstance(answer, Result):
            self.details[index, output] = answer.details

    def rows(self) -> Rows:
        errors = self.errors if self.errors.any() else None
        return Rows(self.shape, self.values, errors, self.details)


def _checked_numbers(answer: Any) -> dict[str, float]:
    if not isinstance(answer, Result):
        return {"pvalue": _pvalue(answer)}
    numbers = {} if answer.pvalue is None else {"pvalue": _pvalue(answer.pvalue)}
    for name in ("estimate", "se"):
        if (value := getattr(answer, name)) is not None:
            numbers[name] = _number(value, name)
            if not isfinite(numbers[name]):
                raise Untestable(f"the {name} is not finite")
    if answer.interval is not None:
        numbers["low"], numbers["high"] = _interval(answer.interval)
    if not numbers:
        raise Untestable("the result has no p-value, estimate or interval")
    if answer.statistic is not None:
        numbers["statistic"] = _number(answer.statistic, "statistic")
    return numbers


def _pvalue(value: Any) -> float:
    pvalue = value if isinstance(value, float) else _number(value, "p-value")
    if not 0 <= pvalue <= 1:
        side = "NaN" if isnan(pvalue) else f"outside [0, 1] ({'above' if pvalue > 1 else 'below'})"
        raise Untestable(f"the p-value is {side}")
    return pvalue


def _interval(value: Any) -> tuple[float, float]:
    if not hasattr(value, "__len__") or len(value) != 2:
        raise Untestable("the interval must be a pair (low, high)")
    low, high = (_number(end, "interval's end") for end in value)
    if not low <= high:
        raise Untestable("the interval is NaN, or its low end is above its high end")
    return low, high


def _number(value: Any, what: str) -> float:
    array = np.asarray(value, dtype=object if isinstance(value, tuple | list) else None)
    if array.size != 1 or array.dtype.kind not in "fiu":
        shape = f" of shape {array.shape}" if array.ndim else ""
        raise Untestable(f"the {what} must be one number, not {type(value).__name__}{shape}")
    return float(array.item())
