"""The unadjusted correlation."""

import numpy as np
from scipy.special import stdtr

from simstudy.core.data import Batch
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method, Unit
from simstudy.core.result import Rows
from simstudy.methods.moments import as_one_group, moments


@method_factory
def correlation() -> Method:
    """Pearson's correlation with Z ignored: the mistake that the other methods avoid.

    It is offered as an answer to the conditional question, so its rate on an unlinked signal
    reads as size. It holds its level only where Z does not confound.

    Returns
    -------
    Method
        Gives a p-value and the correlation for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.correlation()
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> result.estimate.round(2).tolist()
    [0.45, -0.76]
    """
    unit = Unit("correlation with {outcome}")
    return Method(_test, estimand="correlation", unit=unit, cost=1, role="unadjusted")


def _test(batch: Batch, context: Context) -> Rows:
    sums, df = moments(as_one_group(batch.x, batch.y), context.tested), batch.n - 2
    with np.errstate(divide="ignore", invalid="ignore"):
        r = np.clip(sums.xy / np.sqrt(sums.xx * sums.yy), -1, 1)
        se = np.sqrt((1 - r**2) / df)
        t = r / se
    values = {"pvalue": 2 * stdtr(df, -np.abs(t)), "estimate": r, "se": se, "statistic": t}
    rows = sums.failing_constants(Rows(r.shape, values))
    return rows.failing(np.isnan(rows["pvalue"]), "a correlation needs at least three rows")
