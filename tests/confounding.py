"""Tables in which Z moves signal and outcome by one function, the worst case for a regression."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from simstudy.core.data import Column, Data, Layout
from simstudy.core.method import Context


def normal(rng, shape):
    return rng.normal(size=shape)


def skewed(rng, shape):
    return rng.lognormal(size=shape)


def heavy(rng, shape):
    return rng.standard_t(3, shape)


def related(rng, shape):
    return 0.6 * rng.normal(size=shape) + 0.8 * rng.normal(size=shape[1])


def ratings(rng, shape):
    return rng.integers(1, 7, shape).astype(float)


def plus_noise(sd):
    return lambda rng, mean: mean + sd * rng.normal(size=len(mean))


def as_log_odds(rng, mean):
    return (rng.random(len(mean)) < expit(mean)).astype(float)


def with_its_own_spread(rng, mean):
    return mean + np.exp(mean / 2) * rng.normal(size=len(mean))


def distorted(rng, mean):
    distortion = rng.choice([np.square, lambda v: v**3, np.tanh, lambda v: np.exp(-abs(v))])
    return distortion(mean + rng.normal(size=len(mean)))


def arbitrary(*codes):
    """An unrelated mean for each combination of codes, with an SD of about 1."""
    return 1.4 * np.sin(1000 * sum(7.3**i * code for i, code in enumerate(codes)) ** 1.3)


UNIT_NOISE = plus_noise(1)


@dataclass(frozen=True)
class Confounding:
    """`mean` is a function of the numeric columns `z` and the factors `g`."""

    mean: Callable
    columns: int = 1
    levels: tuple[int, ...] = ()
    law: Callable = normal
    noise: Callable = UNIT_NOISE

    def draw(self, rng, n, signals=1):
        z = self.law(rng, (self.columns, n))
        g = [rng.permutation(n) % count for count in self.levels]
        y, *x = (self.noise(rng, self.mean(z, g)) for _ in range(1 + signals))
        conditions = [Column(f"z{i}") for i in range(len(z))]
        conditions += [Column(f"g{i}", tuple(range(count))) for i, count in enumerate(self.levels)]
        names = tuple(Column(f"x{j}") for j in range(signals))
        layout = Layout(Column("y"), names, tuple(conditions))
        return Data(layout, np.array(x), y, np.vstack([z, *g]))

    def linked(self, rng, n, slope):
        data = self.draw(rng, n)
        return replace(data, y=data.y + slope * data.x[0])

    def trial(self, rng, n, difference):
        data, arm = self.draw(rng, n), rng.permutation(n) % 2.0
        return replace(data, x=arm[None], y=data.y + difference * arm)


def values_of(method, tables):
    """The method's values by name, each as (tables, signals), with NaN where a test fails."""
    rows = [method.test(t.as_batch(), Context(tuple(range(len(t.x))))) for t in tables]
    return lambda name: np.concatenate([one[name] for one in rows])


def lines(columns):
    return Confounding(lambda z, g: z.sum(axis=0), columns)


def post_nonlinear(columns):
    return Confounding(lambda z, g: z.mean(axis=0), columns, noise=distorted)


def damped_wave(frequency):
    def wave(z, g):
        return np.exp(-(z[0] ** 2) / 2) * np.sin(frequency * z[0])

    return Confounding(wave, noise=plus_noise(0.3))


CLINICS = Confounding(lambda z, g: np.sin(g[0]) + g[1] + g[2] / 2, 0, (20, 2, 4))
CONFOUNDING = {
    "lines": lines(3),
    "wave": Confounding(lambda z, g: 2 * np.sin(3 * z[0])),
    "damped wave": damped_wave(2),
    "fast damped wave": damped_wave(4),
    "wave of a product": Confounding(lambda z, g: 2 * np.sin(z[0] * z[1]), 2),
    "three-way product": Confounding(lambda z, g: z[0] * z[1] * z[2], 5),
    "logarithms": Confounding(lambda z, g: 2 * np.log(z[0]) * np.log(z[1]), 2, law=skewed),
    "long-tailed products": Confounding(lambda z, g: z[0] ** 2 + z[1] * z[2], 3, law=skewed),
    "heavy-tailed wave": Confounding(lambda z, g: 2 * np.sin(2 * z[0]), law=heavy),
    "index": Confounding(lambda z, g: 2 * np.tanh(z.sum(axis=0) / 3), 10, law=related),
    "ten waves": Confounding(lambda z, g: np.sin(2 * z).sum(axis=0), 10),
    "curves in 3 groups": Confounding(
        lambda z, g: 2 * np.sin((g[0] + 1) * z[0]) + g[0] * z[1], 2, (3,)
    ),
    "curves in 20 groups": Confounding(lambda z, g: 2 * np.sin(2 * z[0] + g[0]), 1, (20,)),
    "step": Confounding(lambda z, g: 2.0 * (z[0] > 0)),
    "three steps": Confounding(lambda z, g: 2.0 * (z > 0.4).sum(axis=0), 3),
    "a step for each group": Confounding(lambda z, g: 2.0 * (z[0] > g[0] - 0.5), 1, (2,)),
    "oblique step": Confounding(lambda z, g: 2.0 * (z[0] + z[1] > 0.3), 2),
    "corner": Confounding(lambda z, g: 3.0 * (z[0] > 0) * (z[1] > 0), 2),
    "kink": Confounding(lambda z, g: 2 * abs(z[0] - 0.3), noise=plus_noise(0.2)),
    "crossed factors": Confounding(lambda z, g: arbitrary(*g), 0, (5, 6)),
    "parity of five factors": Confounding(lambda z, g: 2.0 * (sum(g) % 2), 0, (2,) * 5),
    "crossed ratings": Confounding(lambda z, g: arbitrary(*z), 2, law=ratings),
    "binary": Confounding(lambda z, g: z[0] ** 2 + 2 * np.sin(2 * z[1]) - 1, 2, noise=as_log_odds),
    "uneven spread": Confounding(lambda z, g: z.sum(axis=0), 2, noise=with_its_own_spread),
    "nearly determined": Confounding(
        lambda z, g: np.sin(z[0]) + z[1] ** 2, 2, noise=plus_noise(0.01)
    ),
    **{f"distorted mean of {count}": post_nonlinear(count) for count in (1, 3, 10)},
}
