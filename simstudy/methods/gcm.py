"""The generalised covariance measure."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from simstudy.core.adapters import Rng, Untestable, each_signal, shared_fit
from simstudy.core.data import Batch, Data, Floats, GroupedRows
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method
from simstudy.core.rates import normal_quantile
from simstudy.core.result import Result, Rows
from simstudy.core.truth import Null
from simstudy.learners import LearnerParams, LearnerSetting
from simstudy.methods.fitting import FOR_ACCURACY, learner_for
from simstudy.methods.gcm_regressions import Regression, with_others_in_z
from simstudy.methods.moments import Moments, as_one_group, moments
from simstudy.methods.residuals import Folds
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
    """
    inference = Inference(correction, interval)
    regression = _regression(learner, learner_params, cross_fit, folds)
    if given == "others":
        test = each_signal(partial(_test_given_others, inference, regression))
        return Method(test, Null("average_covariance", "given_others"), estimand="partial_beta")
    return Method(
        partial(_test, inference, regression), Null("average_covariance"), estimand="beta"
    )


def _regression(
    learner: Any, params: LearnerParams, cross_fit: bool | None, folds: int
) -> Regression:
    if learner is None and (params or cross_fit):
        setting = "learner_params" if params else "cross_fit"
        raise InputError(f'`{setting}` needs a learner. Add one, such as learner = "rf".')
    made = None if learner is None else learner_for("mean", learner, params, FOR_ACCURACY)
    if cross_fit is None:
        cross_fit = made is not None and made.name != "linear"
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
    with np.errstate(divide="ignore", invalid="ignore"):
        covariance, signal_sd = sums.xy / n, np.sqrt(sums.xx / n)
        variance = np.maximum(sums.xxyy / n - covariance**2, 0)
        statistic = covariance / np.sqrt(variance / n)
        if inference.interval == "delta":
            variance = _delta_variance(sums, n)
        estimate, se = covariance / signal_sd, np.sqrt(variance / n) / signal_sd
        if inference.correction:
            shrink = np.sqrt(df / n)
            pvalue, se = 2 * stdtr(df, -np.abs(statistic) * shrink), se / shrink
            reach = se * _t_quantile(df, level)
        else:
            pvalue, reach = 2 * ndtr(-np.abs(statistic)), se * normal_quantile(level)
    values = {"pvalue": pvalue, "statistic": statistic, "estimate": estimate, "se": se}
    values |= {"low": estimate - reach, "high": estimate + reach}
    result = sums.failing_constants(Rows(pvalue.shape, values))
    unusable = ~np.isfinite(statistic) | (df < 1)
    return result.failing(unusable, "too few rows in which both signal and outcome vary given Z")


def _t_quantile(df: Any, level: float) -> Floats:
    """Solved once for each distinct `df`, since a batch rarely has more than one."""
    distinct, position = np.unique(df, return_inverse=True)
    return stdtrit(distinct, 1 - level / 2)[position].reshape(np.shape(df))


def _delta_variance(sums: Moments, n: int) -> Floats:
    """The variance of x*y - (slope / 2) * x^2, which allows for error in the signal's SD."""
    half_slope = sums.xy / sums.xx / 2
    square = sums.xxyy - 2 * half_slope * sums.xxxy + half_slope**2 * sums.xxxx
    return np.maximum(square / n - (sums.xy / n / 2) ** 2, 0)
