"""Batches of rare, skewed and unevenly spread data, drawn without the package's scenarios."""

from zlib import crc32

import numpy as np
from scipy import stats
from scipy.special import expit

from simstudy.core.data import Batch, Column, Layout
from simstudy.core.method import Context


class Draws:
    def __init__(self, name, sets, n):
        self.rng, self.shape = np.random.default_rng(crc32(name.encode())), (sets, n)

    def normal(self):
        return self.rng.standard_normal(self.shape)

    def flags(self, chance):
        return 1.0 * (self.rng.random(self.shape) < chance)

    def lognormal(self, sd):
        return np.exp(sd * self.normal())

    def counts(self, mean):
        return 1.0 * self.rng.poisson(mean, self.shape)

    def first(self, rows):
        return np.broadcast_to(1.0 * (np.arange(self.shape[1]) < rows), self.shape)

    def groups(self, count):
        return np.arange(self.shape[1]) * count // self.shape[1]


def batch_of(x, y, groups=None, z=()):
    columns = [Column(f"z{i}") for i in range(len(z))]
    if groups is not None:
        columns.append(Column("g", tuple(range(groups.max() + 1))))
        z = [*z, np.broadcast_to(1.0 * groups, y.shape)]
    conditions = np.stack(z, axis=1) if columns else np.empty((1, 0, y.shape[1]))
    return Batch(Layout(Column("y"), (Column("x"),), tuple(columns)), x[:, None], y, conditions)


def rows_of(method, batch, **context):
    return method.test(batch, Context((0,), **context))


def power(method, batch):
    return np.mean(rows_of(method, batch)["pvalue"] <= 0.05)


def assert_level(method, batch):
    """No more rejections than chance allows a test whose size is its level."""
    rows = rows_of(method, batch)
    assert rows.failed.mean() < 0.05
    for level in (0.05, 0.004):
        assert np.sum(rows["pvalue"] <= level) <= stats.binom.ppf(0.9995, len(batch), level)


def _in_strata(count, signal, outcome):
    def draw(d):
        groups = d.groups(count)
        place = 2 * groups / (count - 1) - 1
        return signal(d, place), outcome(d, place), groups

    return draw


def _given_z(signal, outcome=None, columns=1):
    def draw(d):
        z = [d.normal() for _ in range(columns)]
        index = sum(z) / np.sqrt(columns)
        return signal(d, index), (outcome or signal)(d, index), None, z

    return draw


def _rare(d, index):
    return d.flags(expit(index - 3))


def _skewed(d, index):
    return d.lognormal(1.2) * np.exp(index / 2)


# Each is n, and a function that draws a signal and an outcome that are independent given Z.
IN_GROUPS = {
    "rare flag and event": (400, lambda d: (d.flags(0.05), d.flags(0.05))),
    "very rare flag and event": (2000, lambda d: (d.flags(0.01), d.flags(0.02))),
    "skewed signal, rare event": (1000, lambda d: (d.lognormal(1.5), d.flags(0.03))),
    "rare flag, skewed outcome": (400, lambda d: (d.flags(0.05), d.lognormal(1.2))),
    "both skewed": (200, lambda d: (d.lognormal(1.5), d.lognormal(1.5))),
    "mostly zeros": (300, lambda d: [d.flags(0.1) * d.lognormal(1) for _ in "xy"]),
    "small counts": (300, lambda d: (d.counts(0.1), d.counts(0.05))),
    "heavy tails": (100, lambda d: [d.rng.standard_t(2, d.shape) for _ in "xy"]),
    "three flagged ratings": (200, lambda d: (d.first(3), np.ceil(5 * d.rng.random(d.shape)))),
    "rare in strata": (600, _in_strata(20, _rare, _rare)),
    "rare and skewed in strata": (400, _in_strata(4, _rare, _skewed)),
    "skewed in tiny groups": (200, _in_strata(50, _skewed, _skewed)),
}
WITH_CONTINUOUS_Z = {
    "rare": (400, _given_z(_rare)),
    "rare flag, skewed outcome": (400, _given_z(_rare, _skewed)),
    "counts": (300, _given_z(lambda d, s: d.counts(np.exp(0.8 * s - 1.5)), columns=2)),
    "ratings": (300, _given_z(lambda d, s: np.clip(np.rint(s + d.normal()), -2, 2))),
    "spreads that vanish": (
        400,
        _given_z(lambda d, s: np.exp(-(s**2) / 2) * np.sin(2 * s) * d.normal()),
    ),
    "spreads that grow": (400, _given_z(lambda d, s: s + np.exp(0.7 * s) * d.normal())),
    "a step": (200, _given_z(lambda d, s: 2 * (s > 0) + d.normal())),
    "squared": (400, _given_z(lambda d, s: (s + d.normal()) ** 2)),
}


def unlinked(cases, name, sets):
    n, draw = cases[name]
    return batch_of(*draw(Draws(name, sets, n)))
