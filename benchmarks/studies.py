"""A whole power study of one test: drawing, testing, storing and summarising, per data set."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from itertools import pairwise

import numpy as np
from scipy import special, stats

import simstudy
from benchmarks.measure import Row, cpu_seconds
from simstudy import methods, scenarios

N = 400


def ours(signals: int, replicates: int) -> None:
    study = simstudy.Study(scenarios.linear(signals=signals), methods.gcm(), N, replicates)
    simstudy.run(study, workers=0, progress=False).summary()


def with_mcpower(signals: int, replicates: int) -> None:
    """Least squares on all signals, the nearest job that it offers."""
    from mcpower import MCPower

    model = MCPower(f"y = {' + '.join(f'x{i + 1}' for i in range(signals))} + z")
    model.set_variable_type("z=(factor,0.45,0.35,0.2)")
    model.set_effects("x1=0.15, z[2]=1, z[3]=2")
    model.find_power(N, n_sims=replicates, target_test="x1", progress_callback=False, verbose=False)


def with_scipy(signals: int, replicates: int, batch: int) -> None:
    """Its samples are independent, so the link is added inside the test."""
    rng, edges = np.random.default_rng(1), [0, 180, 320, N]

    def gcm(draws, axis):
        draws = draws.reshape(-1, signals + 1, N)
        draws[:, 0] = 0.09 * draws[:, 1] + 0.593 * draws[:, 0]
        for start, stop in pairwise(edges):
            draws[..., start:stop] -= draws[..., start:stop].mean(axis=-1, keepdims=True)
        products = draws[:, 1:] * draws[:, :1]
        t = products.mean(axis=-1) / products.std(axis=-1) * np.sqrt(N - 4)
        return 2 * special.stdtr(N - 4, -np.abs(t))[:, 0]

    size = (signals + 1) * N
    stats.power(
        gcm, rng.standard_normal, size, n_resamples=replicates, batch=batch, vectorized=True
    )


def rows() -> Iterator[Row]:
    for signals, count in ((12, 100_000), (1, 400_000)):
        job = f"`linear` and `gcm`, n = {N}, {signals} signal{'s' * (signals > 1)}, a data set"
        each = cpu_seconds(partial(ours, signals, count), budget=6) / count
        if find_spec("mcpower"):
            peer = partial(with_mcpower, signals, count // 4)
            yield Row(job, each, "mcpower", cpu_seconds(peer, budget=4) / (count // 4))
        few = count // 20
        batches = (partial(with_scipy, signals, few, size) for size in (8, 16, 64, 256))
        best = min(cpu_seconds(batch, warm_up=False) for batch in batches)
        yield Row(job, each, "`scipy.stats.power`, best batch", best / few)
