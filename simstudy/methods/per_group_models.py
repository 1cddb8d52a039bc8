"""A model of the outcome on all signals, in each group by itself."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from simstudy.core.adapters import Untestable, all_signals
from simstudy.core.data import Data, Floats, Integers, Layout
from simstudy.core.factories import method_factory
from simstudy.core.formula import as_categories
from simstudy.core.method import Context, Method
from simstudy.core.result import Result
from simstudy.core.streams import Rng
from simstudy.core.truth import Null
from simstudy.learners import Learner, LearnerParams, LearnerSetting
from simstudy.methods import forward
from simstudy.methods.fitting import FOR_RESIDUALS, learner_for
from simstudy.methods.forward import ForwardStep
from simstudy.methods.splitting import Folds
from simstudy.support.errors import InputError

_FEWEST_TO_LEARN = 4
_FEWEST_TO_TEST = 2


@method_factory
def per_group_models(
    learner: LearnerSetting = "rf", learner_params: LearnerParams = None, folds: Folds = 5
) -> Method:
    """Does a model of all signals, fitted in each group, predict that group's held-out outcomes?

    The null is that in no group does the outcome's mean change with the signals, taken together.
    Sees links that differ between groups, at the price of fewer rows
    for each model. Blind to a change in spread, and to groups too small to hold rows out.

    The decision rule is this package's: that of `residual_model`, with each group's predictions
    coming from its own model.

    Parameters
    ----------
    learner : str or estimator
        The model: a name in `simstudy.learners.LEARNERS`, or a scikit-learn estimator.
    learner_params : dict, optional
        The learner's parameters, by scikit-learn's names.
    folds : int
        The number of parts into which the rows are dealt. Each is predicted from the earlier ones.

    Returns
    -------
    Method
        Gives one p-value, for all signals together.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.per_group_models(learner="linear")
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> result.signal.item(), result.pvalue.item() < 0.001
    ('all', False)
    """
    made = learner_for("mean", learner, learner_params, FOR_RESIDUALS)
    test, null = all_signals(partial(_test, made, folds)), Null("mean", "joint")
    method = forward.method(test, null, made, folds, cost=5000, exhibit="skill_by_group")
    return replace(method, check=partial(_check, method))


def _check(method: Method, layout: Layout, n: int) -> None:
    if layout.continuous_z and not layout.categorical_z:
        name = layout.conditions[0].name
        raise InputError(
            f"it needs groups, but {name!r} is continuous. Use residual_model, which takes a "
            f"continuous Z, or write {as_categories(name)} if it holds categories."
        )
    method.check(layout, n)


def _test(learner: Learner, folds: int, data: Data, rng: Rng, context: Context) -> Result:
    fitter, fold, inputs = forward.prepared(learner, folds, data, rng, context)
    predict = partial(forward.signals_part, fitter, replace(inputs, z=data.continuous.T))
    steps = [part for step in forward.steps(data, fold) for part in _by_group(step, data.groups)]
    if not steps:
        raise Untestable("no group has enough rows for a model of its own; use residual_model")
    predictions = forward.predictions(predict, steps, data.n)
    result = forward.joint_agreement(data.y, predictions, data, context)
    if not context.detailed:
        return result
    skill = forward.held_out_skill(data, fold, partial(_in_each_group, predict, data.groups))
    return replace(result, details={"learner": learner.name, **skill})


def _in_each_group(predict: forward.Predictor, groups: Integers, step: ForwardStep) -> Floats:
    predicted = np.zeros(len(groups))
    for part in _by_group(step, groups):
        predicted[part.test] = predict(part)
    return predicted[step.test]


def _by_group(step: ForwardStep, groups: Integers) -> Iterator[ForwardStep]:
    count = groups.max() + 1
    pairs = zip(
        _positions(groups[step.train], count), _positions(groups[step.test], count), strict=True
    )
    for train, test in pairs:
        if len(train) >= _FEWEST_TO_LEARN and len(test) >= _FEWEST_TO_TEST:
            yield ForwardStep(step.train[train], step.residuals[train], step.test[test])


def _positions(groups: Integers, count: int) -> list[Integers]:
    ends = np.bincount(groups, minlength=count).cumsum()
    return np.split(np.argsort(groups, kind="stable"), ends[:-1])
