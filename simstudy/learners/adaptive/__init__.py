"""The default regression on Z: least squares on terms that the data choose.

`start` builds the first basis out of `variables`. In each round of the `search`, `moves` weighs
the `evidence` for the `ladders` of polynomials and for `cuts`, and a `branch` takes the best.
The search ends by trying `surfaces`, or `rules` that `ruling` judges, and by looking at `ties` and
`corners`.
"""

from simstudy.learners.adaptive.search import ZFit, regress_on_z, simplest_fit
from simstudy.learners.adaptive.start import (
    group_means_suffice,
    numbers_and_factors,
    without_levels,
)
from simstudy.learners.adaptive.ties import reading_step

__all__ = [
    "ZFit",
    "group_means_suffice",
    "numbers_and_factors",
    "reading_step",
    "regress_on_z",
    "simplest_fit",
    "without_levels",
]
