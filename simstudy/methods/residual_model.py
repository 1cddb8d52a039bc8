"""One model of what Z leaves over, on all signals."""

from dataclasses import replace
from functools import partial

from simstudy.core.adapters import Rng, all_signals
from simstudy.core.data import Data
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method
from simstudy.core.result import Result
from simstudy.core.truth import Null
from simstudy.learners import Learner, LearnerParams, LearnerSetting
from simstudy.methods import forward
from simstudy.methods.fitting import FOR_RESIDUALS, Fitter, learner_for
from simstudy.methods.residuals import Folds, deal


@method_factory
def residual_model(
    learner: LearnerSetting = "rf", learner_params: LearnerParams = None, folds: Folds = 5
) -> Method:
    """Can a model of all signals and Z predict the outcome's residuals on held-out rows?

    The null is that the outcome's mean given Z does not change with the signals, taken together.
    Assumes independent rows and, for a continuous Z, a smooth effect of Z. Does not say which
    signal is linked. Blind to a change in spread, and to shapes that the learner cannot fit.

    The decision rule is this package's: each fold is predicted from the earlier folds, and the
    predictions are tested by their covariance with the residuals.
    """
    made = learner_for("mean", learner, learner_params, FOR_RESIDUALS)
    return forward.method(all_signals(partial(_test, made, folds)), Null("mean", "joint"), folds)


def _test(learner: Learner, folds: int, data: Data, rng: Rng, context: Context) -> Result:
    fitter, fold = Fitter.of(learner, rng, context), deal(data.groups, folds, rng)
    inputs = forward.Inputs.of(data, context.tested).also_by_group(data.groups, learner)
    predict = partial(forward.signals_part, fitter, inputs)
    predictions = forward.predictions(predict, forward.steps(data, fold), data.n)
    [result] = forward.agreement(data.y, [predictions], data)
    if not context.detailed:
        return result
    details = {"learner": learner.name, **forward.held_out_skill(data, fold, predict)}
    return replace(result, details=details)
