"""The default verdict as one method."""

from functools import partial
from typing import Any

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.factories import method_factory
from simstudy.core.method import COUNTS, DEPENDENT_ROWS, EVERYTHING, SLOPE, Context, Method
from simstudy.core.result import Rows
from simstudy.core.truth import Null
from simstudy.methods.covariance import MARKED_SKEW, TOO_FEW_ROWS
from simstudy.methods.dependent_covariance import LONE_CLUSTER, covariances
from simstudy.methods.omnibus.categories import VALUES_AND_RANKS, by_category
from simstudy.methods.omnibus.evidence import Probed, harmonic_mean_pvalue
from simstudy.methods.omnibus.probes import STRAIGHT, share_by_group
from simstudy.methods.omnibus.sums import POOLED
from simstudy.methods.pairs import Pairs, judged_given_z
from simstudy.methods.variance import phased_in

# A curve by group repeats a simpler probe if the signal has two values or there is one group.
_KEPT_OF_A_REPEAT = 0.6
# Of the slope's weight, where skew is marked: ranks then see a straight link far better.
_MOVED_TO_RANKS = 0.7
# After a regression the probes are more, and overlap less, so their mean needs more correction.
_MORE_VARIETY = 1.5
# Once filtered, the other probes no longer see a straight link, and so do not help the slope.
_KEPT_IF_FILTERED = 0.35


@method_factory
def auto() -> Method:
    """One p-value for a link of any shape, with the average slope and its interval.

    This is what `analyze` runs by default. The null is that signal and outcome are independent
    given Z. It joins `gcm` with the probes of `omnibus` by a weighted harmonic mean of their
    p-values. Most of the weight goes to a straight link, and all of it where the data leave room
    for no other kind. The estimate and interval are `gcm`'s; a signal or outcome with three or
    more categories has none. Blind to a signal that matters only together with another.

    Our own test; see docs/auto.md.

    Returns
    -------
    Method
        Gives a p-value, an estimate, its standard error and an interval for each signal. In
        `analyze`, the detail "kind" names the pattern found, and "pvalues" holds the p-values
        that `gcm` and `omnibus` give alone.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", methods.auto())
    >>> (result.pvalue < 0.001).tolist(), result.estimate.round(2).tolist()
    ([False, False], [-0.02, 0.02])
    """
    test = partial(by_category, partial(judged_given_z, _judge), VALUES_AND_RANKS)
    takes = EVERYTHING | DEPENDENT_ROWS | COUNTS
    return Method(test, Null("distribution"), "beta", takes, unit=SLOPE, cost=100)


def _judge(pairs: Pairs, context: Context) -> Rows:
    slopes, probed = covariances(pairs).rows(context.level), Probed.of(pairs)
    weights = _weights(probed)
    with np.errstate(divide="ignore"):
        slope_logs = np.log(np.nan_to_num(slopes["pvalue"], nan=1.0))
        evidence = np.log(weights) - np.concatenate([slope_logs[..., None], probed.logs], axis=-1)
    straight = np.array([True, *(probe.kind == STRAIGHT for probe in probed.probes)])
    variety = weights[..., ~straight].sum(axis=-1) * (1 if pairs.exchangeable else _MORE_VARIETY)
    pvalue = harmonic_mean_pvalue(evidence, variety)
    values = {name: slopes[name] for name in ("estimate", "se", "low", "high")}
    details = _details(probed, slopes, evidence) if context.detailed else {}
    rows = pairs.sums.failing_constants(
        Rows(pvalue.shape, values | {"pvalue": pvalue}, None, details)
    )
    if pairs.adjustment:
        rows = rows.failing(slopes.messages == LONE_CLUSTER, LONE_CLUSTER)
    return rows.failing(slopes.failed & ~probed.varies.any(axis=-1), TOO_FEW_ROWS)


def _weights(probed: Probed) -> Floats:
    """The slope's weight and then the probes'. The slope has all that no probe can use.

    They depend on the values that signal and outcome take, and never on how those are paired.
    """
    pairs, probes = probed.pairs, probed.probes
    grouped, curved, straight = np.array(
        [(probe.groups != POOLED, probe.curved, probe.kind == STRAIGHT) for probe in probes]
    ).T
    two_valued = (pairs.signal_gaps > 0)[..., None]
    shares = probed.varies * np.array([probe.beside_slope for probe in probes])
    shares *= np.where(two_valued & curved, grouped * _KEPT_OF_A_REPEAT, 1)
    if pairs.exchangeable:
        groups = pairs.spent[..., None]
        in_one_group = (curved & ~two_valued) * _KEPT_OF_A_REPEAT
        shares *= np.where(grouped, np.where(groups > 1, share_by_group(groups), in_one_group), 1)
    if pairs.adjustment:
        shares *= np.where(straight, 1, _KEPT_IF_FILTERED)
    # With two values on either side, ranks say nothing that the slope does not.
    shares *= ~(straight & two_valued & (pairs.outcome_gaps > 0)[..., None])
    on_ranks = shares[..., straight].sum(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        moved = _MOVED_TO_RANKS * phased_in(pairs.sums.skew_size, MARKED_SKEW)
        gain = moved * (1 - shares.sum(axis=-1)) / on_ranks
    shares[..., straight] *= 1 + np.where(np.isfinite(gain), gain, 0)[..., None]
    return np.concatenate([1 - shares.sum(axis=-1, keepdims=True), shares], axis=-1)


def _details(probed: Probed, slopes: Rows, evidence: Floats) -> dict[tuple[int, int], Any]:
    """The kind is "straight" unless some probe of another kind does better than the slope."""
    details, alone = {}, harmonic_mean_pvalue(probed.evidence)
    for s, j in np.ndindex(slopes.shape):
        kind = STRAIGHT if evidence[s, j].argmax() == 0 else probed.kind((s, j))
        pvalues = {"gcm": float(slopes["pvalue"][s, j]), "omnibus": float(alone[s, j])}
        details[s, j] = {"kind": kind, "pvalues": pvalues}
    return details
