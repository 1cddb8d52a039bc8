"""What Z leaves of one of a pilot's columns."""

from simstudy.core.data import Data, Floats
from simstudy.scenarios.pilot.moments import shared_moments


def given_z(data: Data, values: Floats) -> tuple[Floats, Floats]:
    """The residuals on the terms that the pilot plainly shows, and each row's leverage.

    A number with one value a day gets no more than a low polynomial: a free curve in it would take
    each day's own noise for an effect.
    """
    from simstudy.learners.dependence import plain_fit  # which is slow to import

    return plain_fit(data, values, wary=shared_moments(data) is not None)


def settled_given_z(data: Data, values: Floats) -> tuple[Floats, Floats]:
    """For dependent rows in order: plain residuals, and those that show how alike the rows are."""
    from simstudy.learners.dependence.regression import settled_residuals

    return settled_residuals(data, values, wary=data.cluster is None)
