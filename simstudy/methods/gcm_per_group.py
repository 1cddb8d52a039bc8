"""The generalised covariance measure in each group, combined by a chi-square."""

from functools import partial

import numpy as np
from scipy.special import chdtrc

from simstudy.core.data import Batch
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method
from simstudy.core.result import Rows
from simstudy.core.truth import Null
from simstudy.methods.moments import moments
from simstudy.methods.variance import covariance_score

# With fewer rows, the centred products say nothing about their own variance.
_FEWEST_ROWS = 3


@method_factory
def gcm_per_group(correction: bool = True) -> Method:
    """The GCM in each group of a categorical Z: is the covariance zero in all of them?

    Sees slopes that cancel across groups; blind to a U and to a change in spread. The plain sum
    of squared statistics is very liberal in small groups, so `correction` puts each group's
    T^2 in its likelihood-ratio form, (m - 2) log(1 + T^2 / m) for m rows. That errs on the safe
    side, and has little power in groups of fewer than ten rows. A group with fewer than three
    rows, or in which signal or outcome is constant, gives no degree of freedom.

    Parameters
    ----------
    correction : bool
        Whether to allow for small groups. False sums the groups' squared statistics as they are.

    Returns
    -------
    Method
        Gives a p-value for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.gcm_per_group()
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> (result.pvalue < 0.001).tolist()
    [False, False]
    """
    return Method(partial(_test, correction), Null("covariance"), takes=frozenset(), cost=1)


def _test(correction: bool, batch: Batch, context: Context) -> Rows:
    sums = moments(batch.grouped, context.tested, by_group=True)
    sizes = np.diff(batch.grouped.bounds)[:, None]
    score = covariance_score(sums, sizes)
    with np.errstate(divide="ignore", invalid="ignore"):
        usable = (sizes >= _FEWEST_ROWS) & (score.variance > 1e-12 * score.squares)
        squares = score.total**2 / score.variance
        if correction:
            squares = (sizes - 2) * np.log1p(squares / sizes)
    statistic, df = np.where(usable, squares, 0).sum(axis=2), usable.sum(axis=2)
    rows = Rows(df.shape, {"pvalue": chdtrc(df, statistic), "statistic": statistic})
    return sums.failing_constants(rows).failing(df == 0, "no group has enough rows that vary")
