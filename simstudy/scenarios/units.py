"""The rows of a batch before they have values: independent, in clusters, or in time order."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

import numpy as np

from simstudy.core.data import FEWEST_CLUSTERS, Floats, Integers
from simstudy.core.normals import normals
from simstudy.core.shares import sizes_by_share
from simstudy.core.streams import Rng, stream
from simstudy.scenarios.processes import Process, tilts_at


@dataclass(frozen=True)
class Units:
    """Independent rows."""

    sets: int
    n: int

    @property
    def dependent(self) -> bool:
        return False

    @property
    def cluster(self) -> Integers | None:
        return None

    @property
    def time(self) -> Floats | None:
        return None

    @property
    def models(self) -> Integers | None:
        return None

    def signal_normals(self, count: int, rng: Rng) -> Floats:
        return normals(rng, self.sets, count, self.n)

    def noise_normals(self, rng: Rng) -> Floats:
        return normals(rng, self.sets, self.n)

    def along(self, drivers: Floats) -> "Units":
        """Once the (sets, drivers, n) drivers are drawn, along which noise may have a slope."""
        return self


@dataclass(frozen=True)
class Roster:
    """Rows in order of cluster and time, which all sets of a batch share.

    Cluster c is rows `bounds[c]` to `bounds[c + 1]`; rows that are not `clustered` are one
    series. `models` holds the row of a pilot on which each row is modelled, and `schedule` the
    one from which it has the signals that a design sets. `copies` says in which copy of the pilot
    it lies. A `stretched` series has the same model for several rows in turn.
    """

    bounds: Integers
    clustered: bool
    time: Floats | None
    models: Integers | None = None
    schedule: Integers | None = None
    copies: Integers | None = None
    stretched: bool = False


@dataclass(frozen=True)
class DependentUnits(Units):
    """Rows whose normal values, from which signals and noise are made, depend on each other."""

    roster: Roster
    signals: Process
    noise: Process
    steepness: float = 0.0
    tilts: Floats | None = None

    @property
    def dependent(self) -> bool:
        return True

    @property
    def cluster(self) -> Integers | None:
        sizes = np.diff(self.roster.bounds)
        return np.arange(len(sizes)).repeat(sizes)[None] if self.roster.clustered else None

    @property
    def time(self) -> Floats | None:
        return None if self.roster.time is None else self.roster.time[None]

    @property
    def models(self) -> Integers | None:
        return self.roster.models

    def signal_normals(self, count: int, rng: Rng) -> Floats:
        return self.signals.draw((self.sets, count), self.roster.bounds, rng)

    def noise_normals(self, rng: Rng) -> Floats:
        return self.noise.draw((self.sets, 1), self.roster.bounds, rng, self.tilts)[:, 0]

    def along(self, drivers: Floats) -> Units:
        if not self.steepness:
            return self
        starts, sizes, driver = self.roster.bounds[:-1], np.diff(self.roster.bounds), drivers[:, :1]
        means = (np.add.reduceat(driver, starts, axis=2) / sizes).repeat(sizes, axis=2)
        return replace(self, tilts=tilts_at(self.steepness * (driver - means)))


class Arranger(Protocol):
    """The roster depends on n alone, so the data sets of a batch are independent."""

    @property
    def min_rows(self) -> int: ...

    def roster(self, n: int) -> Roster: ...


@dataclass(frozen=True)
class DependenceModel:
    """How rows are arranged, and how the signals and the noise depend on their neighbours.

    `icc` is a share between clusters that the outcome itself is to show, in place of the noise's.
    With a `steepness`, each cluster's noise has a slope of its own along the first driver.
    """

    arranger: Arranger
    signals: Process
    noise: Process
    icc: float = 0.0
    steepness: float = 0.0

    def units(self, n: int, sets: int) -> DependentUnits:
        roster = self.arranger.roster(n)
        return DependentUnits(sets, n, roster, self.signals, self.noise, self.steepness)

    def with_noise_between(self, between: Floats) -> "DependenceModel":
        return replace(self, noise=replace(self.noise, between=between))


@dataclass(frozen=True)
class EvenSteps:
    """Rows one step apart if `timed`, in clusters of a mean `size` or a fixed `count` of them."""

    timed: bool
    size: int | None = None
    count: int | None = None
    cv: float = 0.0

    @property
    def min_rows(self) -> int:
        return self.count or FEWEST_CLUSTERS * (self.size or 1)

    def roster(self, n: int) -> Roster:
        count = self.count or (int(n / self.size + 0.5) if self.size else 1)
        sizes = _cluster_sizes(n, count, self.cv)
        bounds = np.append(0, sizes.cumsum())
        time = np.arange(1.0, n + 1) - bounds[:-1].repeat(sizes) if self.timed else None
        return Roster(bounds, bool(self.count or self.size), time)


@lru_cache(maxsize=16)
def _cluster_sizes(n: int, count: int, cv: float) -> Integers:
    """One row each, and the rest by log-normal quantiles, as near to this `cv` as they can come."""
    if not cv or n == count:
        return sizes_by_share(np.full(count, 1 / count), n)
    from scipy.optimize import brentq
    from scipy.special import ndtri, softmax

    scores = ndtri((np.arange(count) + 0.5) / count)

    def excess(spread: float) -> float:
        return float(softmax(spread * scores).std()) * (n - count) / (n / count) - cv

    spread = round(brentq(excess, 0, 20), 8) if excess(20) > 0 else 20
    return 1 + sizes_by_share(softmax(spread * scores), n - count)[mixed_order(count)]


def mixed_order(count: int) -> Integers:
    """A shuffle that is the same in every data set."""
    return stream("mixed", count).permutation(count)
