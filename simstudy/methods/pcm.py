"""The projected covariance measure."""

from dataclasses import replace
from functools import partial

import numpy as np

from simstudy.core.adapters import CONSTANT_SIGNAL, Untestable, shared_fit
from simstudy.core.data import Data, Floats
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method
from simstudy.core.result import Result
from simstudy.core.streams import Rng
from simstudy.core.truth import Null
from simstudy.learners import Learner, LearnerParams, LearnerSetting
from simstudy.methods import forward
from simstudy.methods.fitting import FOR_RESIDUALS, Fitter, learner_for
from simstudy.methods.forward import ForwardStep, ModelInputs
from simstudy.methods.splitting import Folds


@method_factory
def pcm(
    learner: LearnerSetting = "rf",
    learner_params: LearnerParams = None,
    folds: Folds = 4,
    weighted: bool = False,
) -> Method:
    """The projected covariance measure: does a signal move the outcome's mean, in any shape?

    The null is that the mean given Z does not change with the signal. The learner finds the
    link's shape on some rows, and a one-sided GCM tests that projection on the others. Where the
    paper splits the rows once, each fold here is projected from the earlier folds. `weighted`
    divides the projection by a fitted variance, as the paper does, which pays where the noise is
    very uneven. Assumes that Z can be taken out. Blind to a change in spread.

    Lundborg, Kim, Shah and Samworth (2024), Annals of Statistics 52(6).

    Parameters
    ----------
    learner : str or estimator
        The model: a name in `simstudy.learners.LEARNERS`, or a scikit-learn estimator.
    learner_params : dict, optional
        The learner's parameters, by scikit-learn's names.
    folds : int
        The number of parts into which the rows are dealt. Each is predicted from the earlier ones.
    weighted : bool
        Whether to divide the projection by a fitted variance.

    Returns
    -------
    Method
        Gives a p-value for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.pcm(learner="linear")
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> (result.pvalue < 0.001).tolist()
    [False, False]
    """
    made = learner_for("mean", learner, learner_params, FOR_RESIDUALS)
    test = shared_fit(partial(_test, made, folds, weighted))
    return forward.method(test, Null("mean"), made, folds, cost=3000)


def _test(
    learner: Learner, folds: int, weighted: bool, data: Data, rng: Rng, context: Context
) -> list[Result | Untestable]:
    fitter, fold, inputs = forward.prepared(learner, folds, data, rng, context)
    steps = list(forward.steps(data, fold))
    project = _weighted_projection if weighted else forward.signals_part
    projections, varies = [], []
    for position in range(len(context.tested)):
        own = replace(inputs, x=inputs.x[:, inputs.owners == position])
        projections.append(forward.predictions(partial(project, fitter, own), steps, data.n))
        varies.append(own.x.any())
    results: dict[int, Result] = {}
    for own_signals, outcome in forward.outcomes_beside(data.y, data, context.tested):
        found = forward.agreement(outcome, [projections[j] for j in own_signals], data)
        results |= dict(zip(own_signals, found, strict=True))
    details = {"learner": learner.name}
    return [
        replace(results[j], details=details) if ok else Untestable(CONSTANT_SIGNAL)
        for j, ok in enumerate(varies)
    ]


def _weighted_projection(fitter: Fitter, inputs: ModelInputs, step: ForwardStep) -> Floats:
    squares = step.residuals**2
    variance = fitter.fit_predict(inputs.both[step.train], squares, inputs.both[step.test])
    floor = squares.mean() / 10 or 1.0  # keeps a few rows from taking all the weight
    return forward.signals_part(fitter, inputs, step) / (np.maximum(variance, 0) + floor)
