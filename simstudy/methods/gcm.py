"""The generalised covariance measure."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy.special import ndtr, stdtr, stdtrit

from simstudy.core.data import Batch, Floats, GroupedRows
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method
from simstudy.core.rates import normal_quantile
from simstudy.core.result import Rows
from simstudy.core.truth import Null
from simstudy.methods.moments import Moments, moments


@dataclass(frozen=True)
class Inference:
    correction: bool
    interval: str


@method_factory
def gcm(correction: bool = True, interval: Literal["test", "delta"] = "test") -> Method:
    """The generalised covariance measure: the average covariance of signal and outcome given Z.

    Estimates beta, the change in the outcome per SD of the signal given Z. Blind to any link
    whose covariance averages to zero: a U, slopes that cancel, a change in spread. The published
    test is liberal in small samples and small groups; `correction` refers it to Student's t with
    the degrees of freedom that are left. The `test` interval excludes 0 exactly when the test
    rejects, and over-covers at large effects; the `delta` interval does neither.

    Shah and Peters (2020), Annals of Statistics 48(3).
    """
    test = partial(_test_in_groups, Inference(correction, interval))
    return Method(test, Null("average_covariance"), estimand="beta", takes=frozenset())


def _test_in_groups(inference: Inference, batch: Batch, context: Context) -> Rows:
    fitted = np.count_nonzero(np.diff(batch.grouped.bounds), axis=1)
    return infer(inference, batch.grouped, context.tested, fitted[:, None], context.level)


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
