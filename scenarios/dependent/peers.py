"""Other people's tests for dependent rows, as plug-ins. Each takes Z as additive terms.

Slopes are per unit of the signal. That is beta where the signal has two values or an SD of 1
given Z, as it has throughout this study.
"""

from importlib.util import find_spec

import numpy as np
import pandas as pd

import simstudy

if missing := [name for name in ("statsmodels", "tigramite") if find_spec(name) is None]:
    raise simstudy.InputError(
        "This study sets other people's tests beside ours, and they are not installed. "
        f"Run: pip install {' '.join(missing)}"
    )


@simstudy.declare(name="Newey-West", null="average_covariance")
def newey_west(x, y, z, time):
    """Least squares with Bartlett's weights over the usual 4 (n / 100)^(2/9) lags."""
    order = np.argsort(time, kind="stable")
    lags = int(4 * (len(y) / 100) ** (2 / 9))
    return _slope(y[order], _terms(x, z)[order], "HAC", maxlags=lags)


@simstudy.declare(name="cluster-robust", null="average_covariance")
def cluster_robust(x, y, z, cluster):
    """Least squares with statsmodels' cluster-robust errors, which it refers to the normal law."""
    return _slope(y, _terms(x, z), "cluster", groups=cluster)


@simstudy.declare(name="ParCorr with lags", null="average_covariance", estimand=None)
def lagged_partial_correlation(x, y, z, time, lags=3):
    """tigramite's partial correlation, given Z and the last `lags` values of every column."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr

    columns = np.column_stack([y, _terms(x, z)[:, :-1]])[np.argsort(time, kind="stable")]
    given = [(j, -lag) for j in range(columns.shape[1]) for lag in range(j < 2, lags + 1)]
    test = ParCorr()
    test.set_dataframe(DataFrame(columns))
    return test.run_test([(1, 0)], [(0, 0)], given, tau_max=lags, cut_off="max_lag")[1]


def _terms(x, z):
    """The signal, then Z, then a constant."""
    numbers = pd.get_dummies(z, drop_first=True, dtype=float) if z.shape[1] else z
    return np.column_stack([x, numbers, np.ones(len(x))])


def _slope(y, terms, errors, **options):
    from statsmodels.regression.linear_model import OLS

    fit = OLS(y, terms).fit(cov_type=errors, cov_kwds=options)
    return simstudy.Result(fit.pvalues[0], fit.params[0], tuple(fit.conf_int()[0]), fit.bse[0])
