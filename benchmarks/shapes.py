"""Scenarios, closed-form methods and plug-ins on every shape, beside a plain numpy loop.

Each feature is timed on all twelve shapes, and its row is that of its worst ratio.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

import simstudy
from benchmarks.measure import Row, cpu_seconds
from simstudy import methods, scenarios
from simstudy.engine.jobs import keep_freed_memory
from simstudy.study.specs import kinds
from simstudy.support.errors import InputError

SHAPES = list(product((50, 400, 5000, 50_000), (1, 12, 200)))
rng = np.random.default_rng(1)


def plain_draw(n: int, signals: int):
    z = np.searchsorted([0.45, 0.8], np.arange(n) / n, side="right")
    x = rng.standard_normal((signals, n))
    y = np.array([1.8, 3.2, 4.9])[z] + 0.09 * x[0] + 0.59 * rng.standard_normal(n)
    return x + z, y, z


def plain_nonlinear(n: int, signals: int):
    z = rng.uniform(-2, 2, (2, n))
    h = np.sin(z[0]) * np.cos(z[1])
    return h + 0.2 * rng.standard_normal(n), h**2 + 0.2 * rng.standard_normal(n), z


def plain_classes(n: int, signals: int):
    z = rng.standard_normal((2, n))
    y = np.digitize(np.log1p(np.abs(z[0])) + z[1], (0, 0.5))
    return np.exp(z[0]) + z[1] + 0.2 * rng.standard_normal(n), y, z


def plain_pilot(n: int, signals: int):
    """Residuals of a table of 400 rows, drawn again and blurred."""
    x, y, z = plain_draw(n, signals)
    x = 0.1 * x + RESIDUALS[np.arange(signals)[:, None], rng.integers(400, size=(signals, n))]
    return x, 0.1 * y + RESIDUALS[0, rng.integers(400, size=n)], z


RESIDUALS = rng.standard_normal((200, 400))
# The other kinds are held to the loop that draws `linear`, which does no more than theirs would.
OWN_LOOPS = {
    "nonlinear_confounders": plain_nonlinear,
    "three_classes": plain_classes,
    "pilot": plain_pilot,
}


def centred_products(x, y, z):
    for group in range(3):
        a, b = x[..., z == group], y[z == group]
        yield (a - a.mean(axis=-1, keepdims=True)) * (b - b.mean())


def plain_gcm(x, y, z):
    products = np.concatenate(list(centred_products(x, y, z)), axis=-1)
    t = products.mean(axis=-1) / products.std(axis=-1) * np.sqrt(len(y) - 4)
    return 2 * special.stdtr(len(y) - 4, -np.abs(t))


def plain_per_group(x, y, z):
    parts = centred_products(x, y, z)
    return special.chdtrc(3, sum(p.shape[1] * p.mean(axis=1) ** 2 / p.var(axis=1) for p in parts))


def plain_correlation(x, y, z):
    r = (x - x.mean(axis=1, keepdims=True)) @ (y - y.mean()) / (len(y) * x.std(axis=1) * y.std())
    return 2 * special.stdtr(len(y) - 2, -np.abs(r) * np.sqrt((len(y) - 2) / (1 - r**2)))


def my_test(x, y, z, rng):
    return plain_gcm(x, y, z["z"].cat.codes.to_numpy())


def plain_plugin_loop(x, y, z):
    frame = pd.DataFrame({"z": pd.Categorical(z)})
    return [my_test(signal, y, frame, rng) for signal in x]


def worst(feature: str, peer: str, both: Callable[[int, int], tuple[float, float]]) -> Row:
    measured = []
    for n, signals in SHAPES:
        try:
            ours, theirs = both(n, signals)
        except InputError:  # a kind that needs more signals or rows
            continue
        measured.append(Row(f"{feature}, n = {n:,}, signals = {signals}", ours, peer, theirs))
    return min(measured, key=lambda row: row.theirs / row.ours)


@cache
def with_signals(kind: str, signals: int):
    factory = kinds(scenarios)[kind]
    if kind == "pilot":
        table = scenarios.null(signals=signals).sample(400).to_frame()
        return factory(table, "y ~ . | z")
    if "signals" in inspect.signature(factory).parameters:
        return factory(signals=signals, **({"link": np.sin} if kind == "custom_link" else {}))
    if signals > 1:
        raise InputError("It has one signal.")
    return factory()


def drawing(kind: str, n: int, signals: int) -> tuple[float, float]:
    scenario = with_signals(kind, signals)
    scenario.refuse_unfit(n)
    ours = cpu_seconds(partial(scenario.block, 1, n, 0), 0.03) / scenario.block_size(n)
    return ours, cpu_seconds(partial(OWN_LOOPS.get(kind, plain_draw), n, signals), 0.03)


def studying(method, plain, n: int, signals: int) -> tuple[float, float]:
    theirs = cpu_seconds(lambda: plain(*plain_draw(n, signals)), 0.1)
    count = max(8, int(1.0 / theirs))
    study = simstudy.Study(scenarios.linear(signals=signals), method, n, count)
    job = partial(simstudy.run, study, workers=0, progress=False)
    return cpu_seconds(lambda: job().summary(), 0.01, warm_up=n == 50) / count, theirs


def rows() -> Iterator[Row]:
    keep_freed_memory()  # as in a study; the loops gain from it too
    for kind in kinds(scenarios):
        yield worst(f"Draw `{kind}`", "numpy loop", partial(drawing, kind))
    for method, plain in (
        (methods.gcm(), plain_gcm),
        (methods.gcm_per_group(), plain_per_group),
        (methods.correlation(), plain_correlation),
        (methods.plugin(my_test, name="a plug-in"), plain_plugin_loop),
    ):
        yield worst(f"Study of {method.name}", "numpy loop", partial(studying, method, plain))
