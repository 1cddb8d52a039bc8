"""Clusters within clusters, such as classes in schools: which of the two are the independent units.

The inner ones always show more plainly, as there are more of them. A few outer ones can seldom show
an effect in the outcome, so where a signal is set for each of them, they are the units regardless
(Abadie, Athey, Imbens and Wooldridge 2023, Quarterly Journal of Economics 138).
"""

import numpy as np
from scipy.special import betainc

from simstudy.core.data import FEWEST_CLUSTERS, Floats, Integers
from simstudy.core.groups import constant_within, group_means

# Levels of significance: for a signal alone, and for a signal and the outcome together.
_PLAINLY, _FAINTLY, _NOT_DENIED = 1e-4, 0.05, 0.3


def holds_alike_clusters(
    outer: Integers, inner: Integers, outcome: Floats, signals: Floats
) -> bool:
    """Whether the `inner` clusters lie in `outer` ones, and are too alike there to be units.

    Both may have gaps, as negative codes. The variables are residuals, as (parts, n).
    """
    known = (outer >= 0) & (inner >= 0)
    outer, inner = (np.unique(codes[known], return_inverse=True)[1] for codes in (outer, inner))
    if not known.any() or not FEWEST_CLUSTERS <= outer.max() + 1 <= inner.max():
        return False
    if not constant_within(outer[None], inner).all():
        return False
    of_outcome, of_signal = (
        len(parts) * min(_chance_of_likeness(values[known], outer, inner) for values in parts)
        for parts in (outcome, signals)
    )
    return of_signal < _PLAINLY or (of_signal < _FAINTLY and of_outcome < _NOT_DENIED)


def _chance_of_likeness(values: Floats, outer: Integers, inner: Integers) -> float:
    """The p-value of an analysis of variance of the inner clusters' means."""
    one_each = np.unique(inner, return_index=True)[1]
    means, homes = group_means(values, inner)[one_each], outer[one_each]
    left = np.var(means - group_means(means, homes)) / (means.var() or 1)
    return float(betainc((inner.max() - outer.max()) / 2, outer.max() / 2, min(left, 1)))
