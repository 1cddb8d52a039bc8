"""The omnibus test."""

from functools import partial

import numpy as np

from simstudy.core.factories import method_factory
from simstudy.core.method import COUNTS, DEPENDENT_ROWS, EVERYTHING, Context, Method
from simstudy.core.result import Rows
from simstudy.core.truth import Null
from simstudy.methods.omnibus.categories import RANKS_ALONE, by_category
from simstudy.methods.omnibus.evidence import Probed, harmonic_mean_pvalue
from simstudy.methods.pairs import Pairs, judged_given_z


@method_factory
def omnibus() -> Method:
    """One rank test for straight, curved, group-specific and spread-only links.

    The null is that signal and outcome are independent given Z. Scores of their ranks within
    groups are multiplied in several probes, whose p-values are combined with fixed weights. With
    a continuous Z it tests that the residuals' scores have no average covariance given Z, which
    follows from independence as long as Z acts smoothly. Blind to a signal that matters only
    together with another, and to ripples finer than about ten waves. It estimates nothing.

    Our own test, related to that of Kallenberg and Ledwina (1999); see docs/omnibus.md.

    Returns
    -------
    Method
        Gives a p-value for each signal. In `analyze`, the detail "kind" names the pattern found.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.omnibus()
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> (result.pvalue < 0.001).tolist()
    [False, False]
    """
    test = partial(by_category, partial(judged_given_z, _judge), RANKS_ALONE)
    return Method(test, Null("distribution"), takes=EVERYTHING | DEPENDENT_ROWS | COUNTS, cost=80)


def _judge(pairs: Pairs, context: Context) -> Rows:
    probed = Probed.of(pairs)
    pvalue = harmonic_mean_pvalue(probed.evidence)
    places = np.ndindex(pvalue.shape) if context.detailed else ()
    details = {(s, j): {"kind": probed.kind((s, j))} for s, j in places}
    return pairs.sums.failing_constants(Rows(pvalue.shape, {"pvalue": pvalue}, None, details))
