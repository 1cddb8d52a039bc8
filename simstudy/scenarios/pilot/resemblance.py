"""How alike a pilot's clusters and order in time make its rows."""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from simstudy.core.data import Data, Floats
from simstudy.core.groups import constant_within, group_means
from simstudy.core.signals import with_only_conditions
from simstudy.scenarios.pilot.residuals import settled_given_z
from simstudy.scenarios.pilot.steps import Steps

FEWEST_UNITS = 8  # levels of a condition that can be taken for a sample


@dataclass(frozen=True)
class Resemblance:
    """Of the outcome and then each signal, given Z.

    `shares` are the ICCs. Along time a part of each is owed to neighbours, and `levels` are the
    parts that last. `correlations` are those of two rows at each lag, from 0 for rows that share a
    time. `whole` marks what has one value in each cluster. `companions` is the mean number of other
    rows in a row's cluster, and `crowd` the mean number of rows at a time. The means and trends
    of a few series have taken the share `hidden` of the outcome's variance.
    """

    shares: Floats
    levels: Floats
    correlations: Floats
    whole: np.ndarray
    companions: float
    crowd: float = 1.0
    hidden: float = 0.0

    @classmethod
    def of(cls, data: Data) -> "Resemblance":
        from simstudy.learners.dependence import cluster_shares  # which is slow to import

        count = 1 + len(data.x)
        shares, whole, companions = np.zeros(count), np.zeros(count, bool), 0.0
        if not data.dependent:
            return cls(shares, shares, np.ones((count, 1)), whole, companions)
        data = data.rows(np.lexsort([key for key in (data.time, data.cluster) if key is not None]))
        columns = np.vstack([data.y, data.x])
        plain, left = np.stack([settled_given_z(data, values) for values in columns], axis=1)
        if data.cluster is not None:
            sizes = np.bincount(data.cluster)
            companions = float(sizes @ sizes / data.n - 1)
            if not clusters_are_given(data):
                whole = constant_within(columns, data.cluster)
                bare = replace(with_only_conditions(data, []), y=left[0], x=left[1:])
                shares = np.where(whole, 1, np.nan_to_num(cluster_shares(bare)).clip(0, 1))
        alike = cls(shares, shares, np.ones((count, 1)), whole, companions)
        return (
            alike if data.time is None else alike._along_time(data, np.vecdot(plain, plain), left)
        )

    def _along_time(self, data: Data, squares: Floats, left: Floats) -> "Resemblance":
        """Of each variable, a plain fit leaves the `squares`, and a settled one is `left`."""
        from simstudy.learners.dependence.regression import clock_terms

        steps, hidden = Steps.of(data), 0.0
        centred = steps.series[steps.moments] * clusters_are_given(data)
        means = int(centred.max()) + 1
        slow = means + clock_terms(data)
        free = np.maximum(data.n - slow - data.n * self.in_the_mean(data.n), 1)
        variances = squares / free
        levels, correlations = self.levels.copy(), np.zeros((len(left), steps.lags + 1))
        correlations[self.whole] = 1
        for j in np.flatnonzero(~self.whole & (variances > 0)) if steps.lags else ():
            values = (left[j] - group_means(left[j], centred)) / sqrt(variances[j])
            if j == 0 and means == len(steps.lengths) < FEWEST_UNITS:
                hidden = steps.hidden_share(values, slow)
                values *= sqrt(1 - hidden)
            levels[j], correlations[j] = steps.likeness(values, self.shares[j])
        # What Z fits within a moment would part the rows of a variable that has one value there.
        correlations[constant_within(np.vstack([data.y, data.x]), steps.moments), 0] = 1
        crowd = steps.crowd if steps.lags else 1.0
        return replace(self, levels=levels, correlations=correlations, crowd=crowd, hidden=hidden)

    def in_the_mean(self, n: int) -> Floats:
        """The share of each variance that the mean of so few clusters takes, beyond a row's."""
        taken = np.minimum(self.shares * self.companions / n, 0.5)
        taken[0] += self.hidden
        return taken

    @property
    def closest(self) -> Floats:
        """The correlation between the rows that are most alike."""
        near = self.correlations[:, int(self.crowd == 1) : 2]
        return np.maximum(self.shares, near.max(axis=1, initial=0))

    @property
    def inflation(self) -> Floats:
        """The variance of each two variables' chance correlation, over the usual one."""
        by_clusters = 1 + self.companions * np.outer(self.shares, self.shares)
        return np.maximum(by_clusters, self.inflation_in_time)

    @property
    def inflation_in_time(self) -> Floats:
        tied, lagged = self.correlations[:, 0], self.correlations[:, 1:]
        return 1 + (self.crowd - 1) * np.outer(tied, tied) + 2 * self.crowd * lagged @ lagged.T

    def with_signals(self, kept: list[int]) -> "Resemblance":
        rows = [0, *(signal + 1 for signal in kept)]
        return replace(
            self,
            shares=self.shares[rows],
            levels=self.levels[rows],
            correlations=self.correlations[rows],
            whole=self.whole[rows],
        )


def clusters_are_given(data: Data) -> bool:
    return any(column.name == data.layout.cluster for column in data.layout.conditions)
