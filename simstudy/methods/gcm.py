"""The generalised covariance measure."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from simstudy.core.adapters import Rng, Untestable, each_signal, shared_fit
from simstudy.core.data import Batch, Data, GroupedRows
from simstudy.core.factories import method_factory
from simstudy.core.method import SLOPE, Context, Method
from simstudy.core.result import Result, Rows
from simstudy.core.truth import Null
from simstudy.learners import LearnerParams, LearnerSetting
from simstudy.methods.fitting import FOR_ACCURACY, check_fit, learner_for
from simstudy.methods.gcm_regressions import Regression, with_others_in_z
from simstudy.methods.moments import as_one_group, moments
from simstudy.methods.splitting import Folds
from simstudy.methods.variance import ReferenceLaw, covariance_score, standardised_slope_score
from simstudy.support.errors import InputError

_FOLDS = 5


@dataclass(frozen=True)
class Inference:
    correction: bool
    interval: str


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

    Estimates beta, the change in the outcome per SD of the signal given Z. Blind to any link
    whose covariance averages to zero: a U, slopes that cancel, a change in spread. The published
    test is liberal in small samples and small groups; `correction` refers it to Student's t with
    the degrees of freedom that are left. The `test` interval excludes 0 exactly when the test
    rejects, and over-covers at large effects; the `delta` interval does neither.

    Z is taken out by group means, and where it is continuous by a regression that assumes only a
    smooth effect. A `learner` replaces that, and the test is then only as good as its fits; all
    but `linear` are cross-fitted over `folds` unless `cross_fit` is false. With `given="others"`
    the other signals join Z, and the estimate is per SD of what they leave of the signal.

    Shah and Peters (2020), Annals of Statistics 48(3).

    Parameters
    ----------
    correction : bool
        Whether to allow for a small sample. False gives the published test.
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
    method = partial(Method, check=check, unit=SLOPE, cost=1, fits=family)
    if given == "others":
        test = each_signal(partial(_test_given_others, inference, regression))
        return method(test, Null("average_covariance", "given_others"), "partial_beta")
    return method(partial(_test, inference, regression), Null("average_covariance"), "beta")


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


def _test(inference: Inference, regression: Regression, batch: Batch, context: Context) -> Rows:
    if regression.learner is not None or batch.layout.continuous_z:
        return shared_fit(partial(_test_residuals, inference, regression))(batch, context)
    fitted = np.count_nonzero(np.diff(batch.grouped.bounds), axis=1)
    return infer(inference, batch.grouped, context.tested, fitted[:, None], context.level)


def _test_residuals(
    inference: Inference, regression: Regression, data: Data, rng: Rng, context: Context
) -> list[Result | Untestable]:
    residuals, spent = regression.residuals(data, context.tested, rng, context)
    signals = tuple(range(len(context.tested)))
    rows = as_one_group(residuals[None, 1:], residuals[:1])
    tests = infer(inference, rows, signals, np.array([[spent]]), context.level)
    return [_answer(tests, signal) for signal in signals]


def _test_given_others(
    inference: Inference,
    regression: Regression,
    data: Data,
    signal: int,
    rng: Rng,
    context: Context,
) -> Result | Untestable:
    alone = replace(context, tested=(signal,))
    return _test_residuals(inference, regression, with_others_in_z(data, signal), rng, alone)[0]


def _answer(tests: Rows, signal: int) -> Result | Untestable:
    if fault := tests.messages[0, signal]:
        return Untestable(fault)
    found = {name: values[0, signal] for name, values in tests.values.items()}
    return Result(interval=(found.pop("low"), found.pop("high")), **found)


def infer(
    inference: Inference, rows: GroupedRows, tested: tuple[int, ...], fitted: Any, level: float
) -> Rows:
    """The test from rows that need only centring; `fitted` counts the parameters spent on Z."""
    sums, n = moments(rows, tested), rows.y.shape[1]
    df = n - fitted - 1
    law, score = ReferenceLaw(n, df if inference.correction else None), covariance_score(sums, n)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistic, scale = score.statistic, np.sqrt(n * sums.xx)
        if inference.interval == "delta":
            score = standardised_slope_score(sums, n)
        estimate, se = sums.xy / scale, np.sqrt(score.variance) / scale / law.shrink
        pvalue, reach = 2 * law.upper_tail(np.abs(statistic)), se * law.quantile(level)
    values = {"pvalue": pvalue, "statistic": statistic, "estimate": estimate, "se": se}
    values |= {"low": estimate - reach, "high": estimate + reach}
    result = sums.failing_constants(Rows(pvalue.shape, values))
    unusable = ~np.isfinite(statistic) | (df < 1)
    return result.failing(unusable, "too few rows in which both signal and outcome vary given Z")
