"""How much a model's held-out error rises when one signal is shuffled."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Literal

import numpy as np

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL, Rng, Untestable, shared_fit
from simstudy.core.data import Data, Floats, Integers, Layout
from simstudy.core.factories import method_factory
from simstudy.core.method import EVERYTHING, Context, Method
from simstudy.core.result import Result
from simstudy.core.settings import Count
from simstudy.core.truth import Null
from simstudy.learners import Learner, LearnerParams, LearnerSetting, Predict, Target, make_learner
from simstudy.learners.features import codes_by_appearance
from simstudy.methods.fitting import FOR_IMPORTANCE, Fitter, all_inputs, needs_rows
from simstudy.methods.permutation import permutation_pvalue
from simstudy.methods.residuals import centred, shuffled_by_group

_BATCH = 16  # shuffles predicted in one call; a test that stops early takes its estimate from these
_BATCH_VALUES = 2**21


@method_factory
def permutation_importance(
    learner: LearnerSetting = "rf",
    learner_params: LearnerParams = None,
    shuffle: Literal["within", "all"] = "within",
    permutations: Count = 249,
) -> Method:
    """Does shuffling a signal raise the held-out error of a model of all signals and Z?

    Shuffled `within` the groups of a categorical Z, this is an exact test that the signal is
    independent of the outcome and of the other signals. That is stronger than independence of
    the outcome: a signal that only corrects another is rejected too, while one of two near copies
    may be missed. Shuffling `all` rows also breaks the signal's tie to Z, so a stand-in for Z
    looks important; it is here to show that fault. The estimate is the rise in root mean squared
    error, of the class probabilities if the outcome has more than two classes.

    Breiman (2001), Machine Learning 45(1).
    """
    made = make_learner(learner, learner_params, FOR_IMPORTANCE)
    return Method(
        shared_fit(partial(_test, made, shuffle == "within", permutations)),
        Null("distribution", "isolated"),
        estimand="importance",
        takes=EVERYTHING - {"continuous_z"} if shuffle == "within" else EVERYTHING,
        check=partial(_check, made),
        smallest_pvalue=1 / (permutations + 1),
        stops_early=True,
    )


def _target(layout: Layout) -> Target:
    return "probabilities" if layout.outcome.classes > 2 else "mean"


def _check(learner: Learner, layout: Layout, n: int) -> None:
    learner.refuse_unfit(_target(layout))
    needs_rows(8, layout, n)


@dataclass(frozen=True)
class _HeldOut:
    """Rows that the model has not seen, in the order of `strata`, within which they may move."""

    predict: Predict
    inputs: Floats
    outcome: Floats
    strata: Integers
    seed: int

    def errors(self, tables: Floats) -> Floats:
        predicted = self.predict(tables.reshape(-1, tables.shape[2])).reshape(len(tables), -1)
        misses = predicted - self.outcome.ravel()
        return np.sqrt(np.vecdot(misses, misses) / len(self.inputs))

    def shuffled_errors(self, columns: Integers) -> Iterator[float]:
        rng, values = np.random.default_rng(self.seed), self.inputs[:, columns]
        batch = np.clip(_BATCH_VALUES // self.inputs.size, 1, _BATCH)
        tables = np.tile(self.inputs, (batch, 1, 1))
        while True:
            tables[:, :, columns] = values[np.argsort(self.strata + rng.random(tables.shape[:2]))]
            yield from self.errors(tables)


def _test(
    learner: Learner, within: bool, permutations: int, data: Data, rng: Rng, context: Context
) -> list[Result | Untestable]:
    strata = data.groups if within else np.zeros(data.n, np.int64)
    if not _varies(data.y, strata):
        raise Untestable(CONSTANT_OUTCOME)
    inputs, owners = all_inputs(data)
    held = _fit_and_hold_out(learner, inputs, strata, data, rng, context)
    observed = float(held.errors(held.inputs[None])[0])

    def answer(signal: int) -> Result | Untestable:
        if not _varies(data.x[signal], strata):
            return Untestable(CONSTANT_SIGNAL)
        errors = held.shuffled_errors(np.flatnonzero(owners == signal))
        pvalue, rise = _compare(observed, errors, permutations, context.stop_above)
        return Result(pvalue, rise, statistic=observed, details={"learner": learner.name})

    return [answer(signal) for signal in context.tested]


def _varies(values: Floats, strata: Integers) -> bool:
    return bool(centred([values], strata).any())


def _fit_and_hold_out(
    learner: Learner, inputs: Floats, strata: Integers, data: Data, rng: Rng, context: Context
) -> _HeldOut:
    train, test = _halves(shuffled_by_group(data.groups, rng), data.groups)
    target = _target(data.layout)
    classes = data.layout.outcome.classes if target == "probabilities" else 0
    fitter = Fitter.of(learner, rng, context, target=target, classes=classes)
    outcome = np.eye(classes)[data.y[test].astype(int)] if classes else data.y[test]
    predict = fitter.fit(inputs[train], data.y[train])
    return _HeldOut(predict, inputs[test], outcome, codes_by_appearance(strata[test]), fitter.seed)


def _halves(order: Integers, groups: Integers) -> tuple[Integers, Integers]:
    """Rows go to a side in twos, since a row held out alone could not change places."""
    place = np.arange(len(order))
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    first = np.repeat(starts, np.diff(starts, append=len(order)))
    held = np.cumsum((place - first) % 2 == 0) % 2 == 0
    return order[~held], order[held]


def _compare(
    observed: float, errors: Iterator[float], permutations: int, stop_above: float | None
) -> tuple[float, float]:
    """The p-value and the mean rise, over a set count: a mean up to the stop would be biased."""
    first = list(islice(errors, permutations if stop_above is None else min(_BATCH, permutations)))
    tested = permutation_pvalue(observed, chain(first, errors), permutations, "left", stop_above)
    return tested.pvalue, float(np.mean(np.subtract(first, observed)))
