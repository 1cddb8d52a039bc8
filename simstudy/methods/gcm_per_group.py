"""The generalised covariance measure in each group, combined by a chi-square."""

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from scipy.special import chdtrc, ndtri

from simstudy.core.adapters import CONSTANT_SIGNAL
from simstudy.core.data import Batch, Column, Data, Floats, Integers, Mask, cell_codes
from simstudy.core.factories import method_factory
from simstudy.core.method import DEPENDENT_ROWS, Context, Method
from simstudy.core.rates import simes
from simstudy.core.result import Rows, failed_rows
from simstudy.core.truth import Null
from simstudy.learners.adaptive import regress_on_z
from simstudy.learners.dependence.adjustment import MOST_TERMS
from simstudy.methods.covariance import MARKED_SKEW
from simstudy.methods.gcm import Inference
from simstudy.methods.moments import Moments, moments
from simstudy.methods.pairs import Pairs, slopes_given_z
from simstudy.methods.shuffled_law import exact_pvalues, saddlepoint_scores
from simstudy.methods.variance import covariance_score, phased_in

# With fewer rows, the centred products say nothing about their own variance.
_FEWEST_ROWS = 3
_UNREMARKABLE_SQUARE = 1.0


@method_factory
def gcm_per_group(correction: bool = True) -> Method:
    """The GCM in each group of a categorical Z: is the covariance zero in all of them?

    Sees slopes that cancel across groups; blind to a U and to a change in spread. The plain sum
    of squared statistics is very liberal in small groups, so `correction` puts each group's
    T^2 in its likelihood-ratio form, (m - 2) log(1 + T^2 / m) for m rows. That errs on the safe
    side, and has little power in groups of fewer than ten rows. A group with rare or skewed values
    counts for no more than it does when its rows are shuffled. A group with fewer than three rows,
    or in which signal or outcome is constant, gives no degree of freedom. In clusters or in time
    the groups are not independent, so Simes's rule joins their p-values. A factor that `analyze`
    adds to Z is allowed for, but splits no group unless there are more than 200.

    Parameters
    ----------
    correction : bool
        Whether to allow for small groups and skew. False sums the groups' T^2 as they are.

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
    takes = DEPENDENT_ROWS if correction else frozenset()
    return Method(partial(_test, correction), Null("covariance"), takes=takes, cost=1)


def _test(correction: bool, batch: Batch, context: Context) -> Rows:
    if batch.dependent or any(column.found for column in batch.layout.conditions):
        regrouped = _with_groups_first(batch)
        if regrouped.layout.conditions[0].classes <= MOST_TERMS:
            return _test_on_all_rows(correction, regrouped, context)
        if batch.dependent:
            reason = "too many groups to test each one on dependent rows; use gcm"
            return failed_rows((len(batch), len(context.tested)), reason)
    sums = moments(batch.grouped, context.tested, by_group=True)
    sizes = np.diff(batch.grouped.bounds)[:, None]
    score = covariance_score(sums, sizes)
    with np.errstate(divide="ignore", invalid="ignore"):
        usable = (sizes >= _FEWEST_ROWS) & (score.variance > 1e-12 * score.squares)
        squares = score.total**2 / score.variance
        if correction:
            squares = (sizes - 2) * np.log1p(squares / sizes)
            pairs = Pairs.in_groups(batch.grouped, context.tested)
            tables = ((pairs.signal_gaps > 0) & (pairs.outcome_gaps > 0))[..., None]
            tables = tables & (sizes >= _FEWEST_ROWS) & (sums.shuffled_variance > 0)
            _allow_for_skew(squares, pairs, sums, usable & ~tables)
            if tables.any():
                pvalues = exact_pvalues(pairs.raw, _group_tests(pairs, tables))
                squares[tables], usable = ndtri(pvalues / 2) ** 2, usable | tables
    rows = Rows(usable.shape[:2], _chi_square(np.where(usable, squares, np.nan)))
    rows = sums.failing_constants(rows)
    return rows.failing(~usable.any(axis=2), "no group has enough rows that vary")


def _test_on_all_rows(correction: bool, batch: Batch, context: Context) -> Rows:
    """Each group's test is `gcm` on all rows, of the signal with 0 in place of the other groups."""
    shape, count = (len(batch), len(context.tested)), batch.layout.conditions[0].classes
    pvalues, reasons = np.empty((*shape, count)), np.full(shape, CONSTANT_SIGNAL, object)
    if any(column.found for column in batch.layout.conditions):
        batch = replace(batch, x=np.array([_beyond_z(batch.dataset(i)) for i in range(len(batch))]))
    for group in range(count):
        inside = batch.z[:, :1] == group
        masked = replace(batch, x=batch.x * inside)
        rows = slopes_given_z(Inference(correction, "test"), masked, context)
        pvalues[..., group] = np.where(inside.sum(axis=2) >= _FEWEST_ROWS, rows["pvalue"], np.nan)
        reasons = np.where(rows.failed & (reasons == CONSTANT_SIGNAL), rows.messages, reasons)
    values = {"pvalue": simes(pvalues)} if batch.dependent else _chi_square(ndtri(pvalues / 2) ** 2)
    errors = np.where(np.isnan(pvalues).all(axis=2), reasons, np.array(None))
    return Rows(shape, values, errors if errors.any() else None)


def _beyond_z(data: Data) -> Floats:
    """The signals' residuals, since a found pattern may move each group by its own amount."""
    signals = data.x.copy()
    for fit in regress_on_z(data, data.y, data.x):
        signals[fit.signals] = fit.x
    return signals


def _with_groups_first(batch: Batch) -> Batch:
    """The user's own conditions as one factor, and then those that were found."""
    columns = batch.layout.conditions
    found = np.array([column.found for column in columns], bool)
    own = replace(batch.layout, conditions=tuple(compress(columns, ~found)))
    codes = cell_codes(own, batch.z[:, ~found])
    conditions = (Column("group", tuple(range(codes.max() + 1))), *compress(columns, found))
    z = np.concatenate([codes[:, None], batch.z[:, found]], axis=1, dtype=float)
    return replace(batch, layout=replace(own, conditions=conditions), z=z)


def _chi_square(squares: Floats) -> dict[str, Floats]:
    """Over the last axis, on which a group that cannot be tested is NaN."""
    statistic, df = np.nansum(squares, axis=2), np.sum(~np.isnan(squares), axis=2)
    return {"pvalue": chdtrc(df, statistic), "statistic": statistic}


def _allow_for_skew(squares: Floats, pairs: Pairs, sums: Moments, usable: Mask) -> None:
    """Lower each skewed group's square, in place, to that of its score under shuffling."""
    skews = sums.skew_size
    doubt = usable & (skews > MARKED_SKEW) & (squares > _UNREMARKABLE_SQUARE)
    if doubt.any():
        scores = saddlepoint_scores(pairs.raw, _group_tests(pairs, doubt), sums.xy[doubt])[0]
        excess = np.maximum(squares[doubt] - np.maximum(scores**2, _UNREMARKABLE_SQUARE), 0)
        squares[doubt] -= phased_in(skews[doubt], MARKED_SKEW) * excess


def _group_tests(pairs: Pairs, chosen: Mask) -> Integers:
    sets, positions, groups = np.nonzero(chosen)
    return np.column_stack([sets, np.array(pairs.tested)[positions], groups, groups + 1])
