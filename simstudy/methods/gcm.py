"""The generalised covariance measure."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from simstudy.core.adapters import Untestable, each_signal, shared_fit
from simstudy.core.data import Data
from simstudy.core.factories import method_factory
from simstudy.core.method import COUNTS, DEPENDENT_ROWS, SLOPE, Context, Method
from simstudy.core.result import Result, Rows
from simstudy.core.signals import with_signals_in_z
from simstudy.core.streams import Rng
from simstudy.core.truth import Null
from simstudy.learners import LearnerParams, LearnerSetting
from simstudy.methods.dependent_covariance import covariances
from simstudy.methods.fitting import FOR_ACCURACY, check_fit, learner_for
from simstudy.methods.gcm_regressions import Regression
from simstudy.methods.pairs import Pairs, answers, slopes_given_z
from simstudy.methods.splitting import Folds
from simstudy.support.errors import InputError

_FOLDS = 5


@dataclass(frozen=True)
class Inference:
    correction: bool
    interval: str

    def __call__(self, pairs: Pairs, context: Context) -> Rows:
        return covariances(pairs, self.correction).rows(
            context.level, delta=self.interval == "delta"
        )


@method_factory
def gcm(
    correction: bool = True,
    interval: Literal["test", "delta"] = "test",
    learner: LearnerSetting | None = None,
    learner_params: LearnerParams = None,
    cross_fit: bool | None = None,
    given: Literal["z", "others"] = "z",
    folds: Folds = _FOLDS,
) -> Method:
    """The generalised covariance measure: the average covariance of signal and outcome given Z.

    Estimates beta, the change in the outcome per SD of the signal given Z; for a signal with two
    values, the difference between them, higher less lower. Blind to any link whose covariance
    averages to zero: a U, slopes that cancel, a change in spread. The published test is liberal in
    small samples, small groups, and rare or skewed data; `correction` allows for all of those.
    The `test` interval excludes 0 exactly when the test rejects, and over-covers at large effects;
    the `delta` interval does neither.

    Z is taken out by group means, and where it is continuous by a regression that assumes only a
    smooth effect. A `learner` replaces that, and the test is then only as good as its fits; all
    but `linear` are cross-fitted over `folds` unless `cross_fit` is false. With `given="others"`
    the other signals join Z, and the estimate is per SD of what they leave of the signal.

    Shah and Peters (2020), Annals of Statistics 48(3).

    Parameters
    ----------
    correction : bool
        Whether to allow for small samples and skew. False gives the published test.
    interval : {"test", "delta"}
        The interval that agrees with the test, or one that allows for error in the signal's SD.
    learner : str or estimator, optional
        A model to take Z out with, in place of the default regression.
    learner_params : dict, optional
        The learner's parameters, by scikit-learn's names.
    cross_fit : bool, optional
        Whether the learner predicts each fold from the others.
    given : {"z", "others"}
        Whether to condition on Z alone, or on the other signals too.
    folds : int
        The number of folds in cross-fitting.

    Returns
    -------
    Method
        Gives a p-value, an estimate, its standard error and an interval for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.gcm()
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> result.estimate.round(2).tolist()
    [-0.02, 0.02]
    """
    inference = Inference(correction, interval)
    regression = _regression(learner, learner_params, cross_fit, folds)
    check = partial(check_fit, regression.learner, 0)
    family = regression.learner.family if regression.learner else None
    takes = Method.takes | DEPENDENT_ROWS if correction else Method.takes
    method = partial(Method, takes=takes, check=check, unit=SLOPE, cost=1, fits=family)
    if given == "others":
        test = each_signal(partial(_test_given_others, inference, regression))
        return method(test, Null("average_covariance", "given_others"), "partial_beta")
    if regression.learner is None:
        test, takes = partial(slopes_given_z, inference), takes | COUNTS
    else:
        test = shared_fit(partial(_test_residuals, inference, regression))
    return method(test, Null("average_covariance"), "beta", takes=takes)


def _regression(
    learner: Any, params: LearnerParams, cross_fit: bool | None, folds: int
) -> Regression:
    if learner is None and (params or cross_fit):
        setting = "learner_params" if params else "cross_fit"
        raise InputError(f'`{setting}` needs a learner. Add one, such as learner = "rf".')
    made = None if learner is None else learner_for("mean", learner, params, FOR_ACCURACY)
    if cross_fit is None:
        cross_fit = made is not None and made.family != "line"
    if folds != _FOLDS and not cross_fit:
        raise InputError(
            "`folds` has no effect without cross-fitting. Remove it, or set cross_fit."
        )
    return Regression(made, folds if cross_fit else 0)


def _test_residuals(
    inference: Inference, regression: Regression, data: Data, rng: Rng, context: Context
) -> list[Result | Untestable]:
    return answers(inference, regression.portions(data, context.tested, rng, context), context)


def _test_given_others(
    inference: Inference,
    regression: Regression,
    data: Data,
    signal: int,
    rng: Rng,
    context: Context,
) -> Result | Untestable:
    alone = replace(context, tested=(signal,))
    given_others = with_signals_in_z(data, [j for j in range(len(data.x)) if j != signal])
    return _test_residuals(inference, regression, given_others, rng, alone)[0]
