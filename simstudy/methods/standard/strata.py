"""The Cochran-Mantel-Haenszel test, from each stratum's table of counts."""

import numpy as np
from scipy.special import chdtrc

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.core.data import Batch, Floats, cell_codes
from simstudy.core.method import Context
from simstudy.core.rates import normal_quantile
from simstudy.core.result import Rows
from simstudy.methods.standard.inference import side_by_side, with_interval

_INFINITE = "the odds ratio is 0 or infinite, so there is no estimate and the interval has one end"
_NEVER_BOTH = "no stratum has both the signal and the outcome vary. Condition on less"


def test_strata(batch: Batch, context: Context) -> Rows:
    """Signals and outcome must be codes: of their categories, or 0 and 1."""
    strata = cell_codes(batch.layout, batch.z)
    count, outcomes = int(strata.max()) + 1, max(batch.layout.outcome.classes, 2)
    strata = strata + count * np.arange(len(batch))[:, None]
    found = []
    for j in context.tested:
        shape = len(batch), count, max(batch.layout.signals[j].classes, 2), outcomes
        cells = strata * (shape[2] * outcomes) + (batch.x[:, j] * outcomes + batch.y).astype(int)
        tables = np.bincount(cells.ravel(), minlength=np.prod(shape)).reshape(shape)
        with np.errstate(all="ignore"):  # the numbers of a failed test are thrown away
            found.append(_test_tables(tables.astype(float), context))
    return side_by_side(found)


def _test_tables(tables: Floats, context: Context) -> Rows:
    """`tables` is (sets, strata, signal's categories, outcome's categories)."""
    sizes = np.maximum(tables.sum(axis=(2, 3)), 1)
    across, down = tables.sum(axis=3), tables.sum(axis=2)
    excess = tables.sum(axis=1) - np.einsum("sg,sgi,sgj->sij", 1 / sizes, across, down)
    excess = excess[:, 1:, 1:].reshape(len(tables), -1)
    spreads = [_covariances(totals, sizes) for totals in (across, down)]
    weighted = spreads[0] * (sizes**2 / np.maximum(sizes - 1, 1))[..., None, None]
    covariance = np.einsum("sgik,sgjl->sijkl", weighted, spreads[1])
    variances, axes = np.linalg.eigh(covariance.reshape(*excess.shape, -1))
    seen = variances > 1e-12 * variances[:, -1:]  # a category that never varies adds no df
    squares = np.einsum("si,sik->sk", excess, axes) ** 2 / variances
    statistic, df = squares.sum(axis=1, where=seen)[:, None], seen.sum(axis=1)[:, None]
    values, details = {"pvalue": chdtrc(df, statistic), "statistic": statistic}, {}
    if excess.shape[1] == 1:
        values |= _common_log_odds_ratio(tables, sizes, normal_quantile(context.level))
    for s in range(len(tables) * context.detailed):
        infinite = "estimate" in values and np.isnan(values["estimate"][s, 0])
        details[s, 0] = {"df": float(df[s, 0])} | ({"note": _INFINITE} if infinite else {})
    rows = Rows((len(tables), 1), values, None, details)
    for spread, reason in zip(spreads, (CONSTANT_SIGNAL, CONSTANT_OUTCOME), strict=True):
        rows = rows.failing(~spread.any(axis=(1, 2, 3))[:, None], reason)
    return rows.failing(df == 0, _NEVER_BOTH)


def _covariances(totals: Floats, sizes: Floats) -> Floats:
    """Of one row's indicators of all categories but the first, in each stratum."""
    shares = totals[..., 1:, None] / sizes[..., None, None]
    return shares * (np.eye(shares.shape[2]) - shares.swapaxes(2, 3))


def _common_log_odds_ratio(tables: Floats, sizes: Floats, quantile: float) -> dict[str, Floats]:
    """Mantel and Haenszel's, with the standard error of Robins, Breslow and Greenland.

    Where it is infinite, Sato's interval still has one finite end.
    """
    (a, b), (c, d) = tables.transpose(2, 3, 0, 1)
    alike, unlike, share = a * d / sizes, b * c / sizes, (a + d) / sizes
    above, below = alike.sum(axis=1, keepdims=True), unlike.sum(axis=1, keepdims=True)
    parts = (alike / above + unlike / below) * (share / above + (1 - share) / below)
    se = np.sqrt(parts.sum(axis=1, keepdims=True) / 2)
    estimate = np.log(above / below)
    values = with_interval(np.where(np.isinf(estimate), np.nan, estimate), se, quantile)
    if np.isinf(estimate).any():
        spread = alike * (1 - share + 1 / sizes) + unlike * (share + 1 / sizes)
        end = 2 * np.log((above + below) / quantile) - np.log(spread.sum(axis=1, keepdims=True))
        sides = [estimate == np.inf, estimate == -np.inf]
        values["low"] = np.select(sides, [end, -np.inf], values["low"])
        values["high"] = np.select(sides, [np.inf, -end], values["high"])
    return values
