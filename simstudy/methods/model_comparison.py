"""Median models with and without the signals, compared by held-out absolute error."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from simstudy.core.adapters import all_signals
from simstudy.core.data import Data, Floats, Integers
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method
from simstudy.core.result import Result
from simstudy.core.streams import Rng
from simstudy.core.truth import Null
from simstudy.learners import Learner, LearnerParams, LearnerSetting
from simstudy.learners.features import features
from simstudy.methods import forward
from simstudy.methods.fitting import FOR_ACCURACY, FOR_RESIDUALS, Fitter, learner_for
from simstudy.methods.splitting import Folds

_FEWEST_TO_CENTRE = 3


@method_factory
def model_comparison(
    learner: LearnerSetting = "rf", learner_params: LearnerParams = None, folds: Folds = 5
) -> Method:
    """Do the signals lower the held-out absolute error of a median model that already has Z?

    The null is that the outcome's median given Z does not change with the signals, taken
    together. A few extreme outcomes do not sway it. Blind to a change in
    spread and to links that leave the median alone, as most do for a binary outcome.

    The decision rule is this package's. The plain difference in error has almost no power, since
    the larger model pays for its noise. So the test asks whether a small step from the smaller
    model toward the larger lowers the error, with each fold predicted from the earlier folds.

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
    >>> method = methods.model_comparison(learner="linear")
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> result.signal.item(), result.pvalue.item() < 0.001
    ('all', False)
    """
    tester, describer = (
        learner_for("median", learner, learner_params, defaults)
        for defaults in (FOR_RESIDUALS, FOR_ACCURACY)
    )
    test, null = all_signals(partial(_test, tester, describer, folds)), Null("median", "joint")
    return forward.method(test, null, tester, folds, cost=7000, exhibit="four_models")


def _test(
    tester: Learner, describer: Learner, folds: int, data: Data, rng: Rng, context: Context
) -> Result:
    fitter, fold, inputs = forward.prepared(tester, folds, data, rng, context, "median")
    predict = partial(forward.signals_part, fitter, inputs.also_by_group(data.groups, tester))
    predictions = forward.predictions(predict, forward.steps(data, fold, _from_median), data.n)
    predictions = _without_group_levels(predictions, data.groups, fold)
    # The slope of the absolute error along a step is the step times the residual's sign.
    result = forward.joint_agreement(np.sign(_from_median(data)), predictions, data, context)
    if not context.detailed:
        return result
    return replace(result, details=_four_models(replace(fitter, learner=describer), data, fold))


def _without_group_levels(predicted: Floats, groups: Integers, fold: Integers) -> Floats:
    """A group's level gives away the error in its training median, which held-out signs share."""
    _, cells, sizes = np.unique(
        groups * (fold.max() + 1) + fold, return_inverse=True, return_counts=True
    )
    levels = np.bincount(cells, predicted) / sizes
    return predicted - np.where(sizes >= _FEWEST_TO_CENTRE, levels, 0)[cells]


def _from_median(data: Data) -> Floats:
    """The outcome less its group's median, once any continuous Z is taken out."""
    values = forward.mean_residuals(data) if data.layout.continuous_z else data.y
    ordered, sizes = values[np.lexsort((values, data.groups))], np.bincount(data.groups)
    starts = sizes.cumsum() - sizes
    medians = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
    return values - medians[data.groups]


def _four_models(fitter: Fitter, data: Data, fold: Integers) -> dict[str, Any]:
    """`fold_differences` is the error with the signals less that without: negative if they help."""
    x, z = features(data.layout.signals, data.x), features(data.layout.conditions, data.z)
    inputs = {"nothing": x[:, :0], "z": z, "x": x, "x_and_z": np.hstack([z, x])}
    errors = {
        name: np.abs(data.y - fitter.cross_predict(columns, data.y, fold))
        for name, columns in inputs.items()
    }
    return {
        "learner": fitter.learner.name,
        "errors": {name: float(error.mean()) for name, error in errors.items()},
        "fold_differences": np.bincount(fold, errors["x_and_z"] - errors["z"]) / np.bincount(fold),
    }
