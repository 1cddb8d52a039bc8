"""Turn a test of one data set into a test of a batch, failing only the replicates concerned."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from simstudy.core.answers import Untestable as Untestable
from simstudy.core.answers import checked_numbers, extra_numbers
from simstudy.core.data import Batch, Data
from simstudy.core.method import Context
from simstudy.core.result import Result, Rows
from simstudy.core.streams import Rng
from simstudy.core.truth import JOINT_SIGNAL
from simstudy.support.errors import InputError

BatchTest = Callable[[Batch, Context], Rows]

CONSTANT_SIGNAL = "the signal does not vary once Z is known"
CONSTANT_OUTCOME = "the outcome does not vary once Z is known"
_LONGEST_MESSAGE = 500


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
    answers = Answers((len(batch), len(context.tested)), context)
    for index in range(len(batch)):
        data = batch.dataset(index)
        for output, signal in enumerate(context.tested):
            rng = context.rng(index, batch.layout.signal_names[signal])
            answer = attempt(context, index, output, test, data, signal, rng, context)
            answers.enter(index, output, answer)
    return answers.rows()


def _run_once(test: Callable[..., Any], joint: bool, batch: Batch, context: Context) -> Rows:
    answers = Answers((len(batch), 1 if joint else len(context.tested)), context)
    for index in range(len(batch)):
        rng = context.rng(index, JOINT_SIGNAL)
        answer = attempt(context, index, 0, test, batch.dataset(index), rng, context)
        listed = isinstance(answer, list) and not joint
        for output in range(answers.shape[1]):
            answers.enter(index, output, answer[output] if listed else answer)
    return answers.rows()


def attempt(context: Context, index: int, output: int, test: Any, *arguments: Any) -> Any:
    """The test's answer, or the exception that took its place."""
    if known_death := context.watch(context.first + index, output):
        return Untestable(known_death)
    try:
        return test(*arguments)
    except (Exception, SystemExit) as error:
        if context.reraise or (context.detailed and isinstance(error, InputError)):
            raise
        return error


class Answers:
    """Collects answers one at a time. With `extras`, the numbers among their details are kept."""

    def __init__(self, shape: tuple[int, int], context: Context, extras: bool = False) -> None:
        self.shape, self.context, self.extras = shape, context, extras
        self.values: dict[str, Any] = {}
        self.errors = np.full(shape, None)
        self.details: dict[tuple[int, int], Any] = {}

    def enter(self, index: int, output: int, answer: Any) -> None:
        if isinstance(answer, float) and "pvalue" in self.values and 0 <= answer <= 1:
            self.values["pvalue"][index, output] = answer  # the usual case, by the shortest way
            return
        if isinstance(answer, BaseException):
            self.errors[index, output] = describe(answer)
            return
        try:
            numbers = checked_numbers(answer)
        except Untestable as fault:
            self.errors[index, output] = describe(fault)
            return
        if self.extras and isinstance(answer, Result):
            numbers |= extra_numbers(answer.details)
        for name, number in numbers.items():
            if name not in self.values:
                self.values[name] = np.full(self.shape, np.nan)
            self.values[name][index, output] = number
        if self.context.detailed and isinstance(answer, Result):
            self.details[index, output] = answer.details

    def rows(self) -> Rows:
        errors = self.errors if self.errors.any() else None
        return Rows(self.shape, self.values, errors, self.details)
