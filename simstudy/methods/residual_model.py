"""One model of what Z leaves over, on all signals."""

from dataclasses import replace
from functools import partial

from simstudy.core.adapters import all_signals
from simstudy.core.data import Data
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method
from simstudy.core.result import Result
from simstudy.core.streams import Rng
from simstudy.core.truth import Null
from simstudy.learners import Learner, LearnerParams, LearnerSetting
from simstudy.methods import forward
from simstudy.methods.fitting import FOR_RESIDUALS, learner_for
from simstudy.methods.splitting import Folds


@method_factory
def residual_model(
    learner: LearnerSetting = "rf", learner_params: LearnerParams = None, folds: Folds = 5
) -> Method:
    """Can a model of all signals and Z predict the outcome's residuals on held-out rows?

    The null is that the outcome's mean given Z does not change with the signals, taken together.
    For a continuous Z it assumes a smooth effect of Z. Does not say which
    signal is linked. Blind to a change in spread, and to shapes that the learner cannot fit.

    The decision rule is this package's: each fold is predicted from the earlier folds, and the
    predictions are tested by their covariance with the residuals.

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
    >>> method = methods.residual_model(learner="linear")
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> result.signal.item(), result.pvalue.item() < 0.001
    ('all', False)
    """
    made = learner_for("mean", learner, learner_params, FOR_RESIDUALS)
    test, null = all_signals(partial(_test, made, folds)), Null("mean", "joint")
    return forward.method(test, null, made, folds, cost=5000, exhibit="predictions")


def _test(learner: Learner, folds: int, data: Data, rng: Rng, context: Context) -> Result:
    fitter, fold, inputs = forward.prepared(learner, folds, data, rng, context)
    predict = partial(forward.signals_part, fitter, inputs.also_by_group(data.groups, learner))
    predictions = forward.predictions(predict, forward.steps(data, fold), data.n)
    result = forward.joint_agreement(data.y, predictions, data, context)
    if not context.detailed:
        return result
    details = {"learner": learner.name, **forward.held_out_skill(data, fold, predict)}
    return replace(result, details=details)
