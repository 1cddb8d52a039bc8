"""How alike a pilot's clusters and order in time make its rows."""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from simstudy.core.data import Data, Floats
from simstudy.core.groups import constant_within
from simstudy.scenarios.pilot.steps import Steps


@dataclass(frozen=True)
class Resemblance:
    """Of the outcome and then each signal, given Z.

    `shares` are the ICCs. Along time a part of each is owed to neighbours, and `levels` are the
    parts that last. `correlations` are those of two rows at each lag, from 0 for rows that share a
    time. `whole` marks what has one value in each cluster. `companions` is the mean number of other
    rows in a row's cluster, and `crowd` the mean number of rows at a time.
    """

    shares: Floats
    levels: Floats
    correlations: Floats
    whole: np.ndarray
    companions: float
    crowd: float = 1.0

    @classmethod
    def of(cls, data: Data) -> "Resemblance":
        from simstudy.learners.dependence import cluster_shares  # which is slow to import

        count = 1 + len(data.x)
        shares, whole, companions = np.zeros(count), np.zeros(count, bool), 0.0
        if data.cluster is not None:
            sizes = np.bincount(data.cluster)
            companions = float(sizes @ sizes / data.n - 1)
            if not clusters_are_given(data):
                whole = constant_within(np.vstack([data.y, data.x]), data.cluster)
                shares = np.where(whole, 1, np.nan_to_num(cluster_shares(data)).clip(0, 1))
        alike = cls(shares, shares, np.ones((count, 1)), whole, companions)
        return alike if data.time is None else alike._along_time(data)

    def _along_time(self, data: Data) -> "Resemblance":
        from simstudy.learners.dependence.measures import available_residuals

        data = data.rows(np.lexsort([key for key in (data.time, data.cluster) if key is not None]))
        steps, columns = Steps.of(data), np.vstack([data.y, data.x])
        free = data.n - (len(steps.lengths) if clusters_are_given(data) else 1)
        free_by_column = np.maximum(free - data.n * self.in_the_mean(data.n), 1)
        levels, correlations = self.levels.copy(), np.zeros((len(columns), steps.lags + 1))
        correlations[self.whole] = 1
        for j in np.flatnonzero(~self.whole) if steps.lags else ():
            left = available_residuals(data, columns[j])
            if sd := sqrt(left @ left / free_by_column[j]):
                levels[j], correlations[j] = steps.likeness(left / sd, self.shares[j])
        # What Z fits within a moment would part the rows of a variable that has one value there.
        correlations[constant_within(columns, steps.moments), 0] = 1
        crowd = steps.crowd if steps.lags else 1.0
        return replace(self, levels=levels, correlations=correlations, crowd=crowd)

    def in_the_mean(self, n: int) -> Floats:
        """The share of each variance that the mean of so few clusters takes, beyond a row's."""
        return np.minimum(self.shares * self.companions / n, 0.5)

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
