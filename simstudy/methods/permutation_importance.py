"""How much a model's held-out error rises when one signal is shuffled."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Literal

import numpy as np

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL, Untestable, shared_fit
from simstudy.core.data import Data, Floats, Integers, Layout
from simstudy.core.factories import method_factory
from simstudy.core.method import EVERYTHING, Context, Method, Unit
from simstudy.core.result import Result
from simstudy.core.settings import Count
from simstudy.core.streams import Rng
from simstudy.core.truth import Null
from simstudy.learners import Learner, LearnerParams, LearnerSetting, Predict, Target, make_learner
from simstudy.methods.fitting import FOR_IMPORTANCE, Fitter, all_inputs, check_fit
from simstudy.methods.permutation import permutation_pvalue
from simstudy.methods.residuals import varies_within
from simstudy.methods.splitting import Splitter, splitter_for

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

    Parameters
    ----------
    learner : str or estimator
        The model: a name in `simstudy.learners.LEARNERS`, or a scikit-learn estimator.
    learner_params : dict, optional
        The learner's parameters, by scikit-learn's names.
    shuffle : {"within", "all"}
        Whether a row's signal may move only within its group, or anywhere.
    permutations : int
        The number of shuffles. The smallest p-value is 1 / (permutations + 1).

    Returns
    -------
    Method
        Gives a p-value and the rise in error for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.permutation_importance(learner="linear")
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> (result.estimate < 0.05).tolist()
    [True, True]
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
        unit=Unit("rise in the model's error for {outcome}"),
        cost=3000,
        role="importance",
        exhibit="rise_in_error",
        fits=made.family,
    )


def _target(layout: Layout) -> Target:
    return "probabilities" if layout.outcome.classes > 2 else "mean"


def _check(learner: Learner, layout: Layout, n: int) -> None:
    learner.refuse_unfit(_target(layout))
    check_fit(learner, 8, layout, n)


@dataclass(frozen=True)
class _HeldOut:
    """The `rows` that the model has not seen, with their inputs and outcome."""

    predict: Predict
    rows: Integers
    inputs: Floats
    outcome: Floats
    seed: int

    def errors(self, tables: Floats) -> Floats:
        predicted = self.predict(tables.reshape(-1, tables.shape[2])).reshape(len(tables), -1)
        misses = predicted - self.outcome.ravel()
        return np.sqrt(np.vecdot(misses, misses) / len(self.inputs))

    def shuffled_errors(self, columns: Integers, splitter: Splitter) -> Iterator[float]:
        rng, values = np.random.default_rng(self.seed), self.inputs[:, columns]
        batch = np.clip(_BATCH_VALUES // self.inputs.size, 1, _BATCH)
        tables = np.tile(self.inputs, (batch, 1, 1))
        while True:
            tables[:, :, columns] = values[splitter.shuffles_of(self.rows, batch, rng)]
            yield from self.errors(tables)


def _test(
    learner: Learner, within: bool, permutations: int, data: Data, rng: Rng, context: Context
) -> list[Result | Untestable]:
    splitter = splitter_for(data, within)
    if not varies_within(data.y, splitter.groups):
        raise Untestable(CONSTANT_OUTCOME)
    inputs, owners = all_inputs(data)
    held = _fit_and_hold_out(learner, inputs, data, rng, context)
    observed = float(held.errors(held.inputs[None])[0])

    def answer(signal: int) -> Result | Untestable:
        if not varies_within(data.x[signal], splitter.groups):
            return Untestable(CONSTANT_SIGNAL)
        errors = held.shuffled_errors(np.flatnonzero(owners == signal), splitter)
        pvalue, rise = _compare(observed, errors, permutations, context.stop_above)
        return Result(pvalue, rise, statistic=observed, details={"learner": learner.name})

    return [answer(signal) for signal in context.tested]


def _fit_and_hold_out(
    learner: Learner, inputs: Floats, data: Data, rng: Rng, context: Context
) -> _HeldOut:
    train, test = splitter_for(data).halves(rng)
    target = _target(data.layout)
    classes = data.layout.outcome.classes if target == "probabilities" else 0
    fitter = Fitter.of(learner, rng, context, target=target, classes=classes)
    outcome = np.eye(classes)[data.y[test].astype(int)] if classes else data.y[test]
    predict = fitter.fit(inputs[train], data.y[train])
    return _HeldOut(predict, test, inputs[test], outcome, fitter.seed)


def _compare(
    observed: float, errors: Iterator[float], permutations: int, stop_above: float | None
) -> tuple[float, float]:
    """The p-value and the mean rise, over a set count: a mean up to the stop would be biased."""
    first = list(islice(errors, permutations if stop_above is None else min(_BATCH, permutations)))
    tested = permutation_pvalue(observed, chain(first, errors), permutations, "left", stop_above)
    return tested.pvalue, float(np.mean(np.subtract(first, observed)))
