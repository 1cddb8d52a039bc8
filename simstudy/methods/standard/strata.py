"""The Cochran-Mantel-Haenszel test, from each stratum's table of counts."""

from math import prod

import numpy as np
from scipy.special import chdtrc

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.core.data import Batch, Floats, cell_codes
from simstudy.core.method import Context
from simstudy.core.rates import normal_quantile
from simstudy.core.result import Rows, join_rows
from simstudy.methods.standard.inference import with_interval

_VALUES_AT_ONCE = 2**21
_INFINITE = "the odds ratio is 0 or infinite, so there is no estimate and the interval has one end"
_NEVER_BOTH = "no stratum has both the signal and the outcome vary. Condition on less"


def test_strata(batch: Batch, cells: Floats, shape: tuple[int, int], context: Context) -> Rows:
    """Of one signal. `cells` is each row's place in a table of this shape, signal by outcome."""
    strata = cell_codes(batch.layout, batch.z)
    full = len(batch), int(strata.max()) + 1, *shape
    places = (strata + full[1] * np.arange(len(batch))[:, None]) * prod(shape) + cells.astype(int)
    counts = None if batch.counts is None else batch.counts.ravel()
    tables = np.bincount(places.ravel(), counts, prod(full)).reshape(full).astype(float)
    step = max(1, _VALUES_AT_ONCE // (full[1] * max(shape) ** 2 + prod(shape) ** 2))
    with np.errstate(all="ignore"):  # the numbers of a failed test are thrown away
        parts = range(0, len(batch), step)
        return join_rows([_test_tables(tables[s : s + step], context) for s in parts])


def _test_tables(tables: Floats, context: Context) -> Rows:
    """`tables` is (sets, strata, signal's categories, outcome's categories)."""
    sizes = np.maximum(tables.sum(axis=(2, 3)), 1)
    across, down = tables.sum(axis=3), tables.sum(axis=2)
    excess = tables.sum(axis=1) - np.einsum("sg,sgi,sgj->sij", 1 / sizes, across, down)
    excess = excess[:, 1:, 1:].reshape(len(tables), -1)
    spreads = [_covariances(totals, sizes) for totals in (across, down)]
    weighted = spreads[0] * (sizes**2 / np.maximum(sizes - 1, 1))[..., None, None]
    left, right = (part.reshape(*sizes.shape, -1) for part in (weighted, spreads[1]))
    covariance = (left.swapaxes(1, 2) @ right).reshape(
        -1, *weighted.shape[2:], *spreads[1].shape[2:]
    )
    covariance = covariance.swapaxes(2, 3)  # the sum over strata of the two's Kronecker product
    variances, axes = np.linalg.eigh(covariance.reshape(*excess.shape, -1))
    seen = variances > 1e-12 * variances[:, -1:]  # a category that never varies adds no df
    squares = np.einsum("si,sik->sk", excess, axes) ** 2 / variances
    statistic, df = squares.sum(axis=1, where=seen)[:, None], seen.sum(axis=1)[:, None]
    values, details = {"pvalue": chdtrc(df, statistic), "statistic": statistic}, {}
    beyond = across[..., 2:].sum(axis=2) + down[..., 2:].sum(axis=2)
    twofold = beyond.sum(axis=1, keepdims=True) == 0
    ratios = _common_log_odds_ratio(tables[..., :2, :2], sizes, normal_quantile(context.level))
    values |= {name: np.where(twofold, own, np.nan) for name, own in ratios.items()}
    for s in range(len(tables) * context.detailed):
        infinite = np.isinf(values["high"][s, 0] - values["low"][s, 0])
        details[s, 0] = {"df": float(df[s, 0]), "notes": [_INFINITE] if infinite else []}
    rows = Rows((len(tables), 1), values, None, details)
    for spread, reason in zip(spreads, (CONSTANT_SIGNAL, CONSTANT_OUTCOME), strict=True):
        rows = rows.failing(~spread.reshape(len(rows), -1).any(axis=1, keepdims=True), reason)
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
