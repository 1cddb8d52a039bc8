"""`omnibus` and `auto` beside causal-learn's KCI and RCIT. As a program, it prints their power."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks.measure import Row, cpu_seconds
from simstudy import methods, scenarios
from simstudy.core.data import Batch, Floats
from simstudy.core.method import Context, Method

OURS = (methods.omnibus(), methods.auto())
PEERS = ("kci", "rcit") if find_spec("causallearn") else ()

# Each takes the signal and the group.
MEAN_SHAPES: dict[str, tuple[Callable[[Floats, Floats], Floats], float]] = {
    "sin(2.5u + 1)": (lambda u, g: np.sin(2.5 * u + 1), 0.13),
    "W": (lambda u, g: np.abs(np.abs(u) - 1), 0.13),
    "sawtooth": (lambda u, g: u % 1.5, 0.18),
    "staircase": (lambda u, g: np.clip(np.floor(u), -2, 1), 0.11),
    "spike": (lambda u, g: np.abs(u - 0.3) < 0.15, 0.18),
    "window": (lambda u, g: np.abs(u) < 0.7, 0.12),
    "one tail": (lambda u, g: u > 1.5, 0.13),
    "hinge in the smallest group": (lambda u, g: (np.maximum(u, 0) - 0.4) * (g == 2), 0.13),
    "wave shifted by group": (lambda u, g: np.sin(1.5 * u + 2 * g), 0.13),
}
NOISE_SHAPES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "spread in waves": lambda u, e: e * np.exp(0.3 * np.sin(2.5 * u)),
    "skew flips": lambda u, e: e + 0.12 * np.sign(u) * (e**2 - 1),
}


def ours(method: Method, batch: Batch) -> Floats:
    return method.test(batch, Context(tuple(range(batch.x.shape[1]))))["pvalue"]


def theirs(peer: str, batch: Batch) -> Floats:
    """The first signal's p-values."""
    from causallearn.utils.cit import CIT

    sets = map(batch.dataset, range(len(batch)))
    tables = (np.column_stack([data.x[0], data.y, *data.z]) for data in sets)
    return np.array([CIT(table, peer)(0, 1, range(2, table.shape[1])) for table in tables])


def rows() -> Iterator[Row]:
    for job, scenario, n, sets, peers in (
        ("3 groups", scenarios.linear(signals=1), 400, 200, PEERS),
        ("2 continuous Z", scenarios.normal_confounders(), 50_000, 1, PEERS[1:]),
        ("2 continuous Z", scenarios.nonlinear_confounders(), 400, 10, PEERS),
    ):
        batch = scenario.draw(n, sets, np.random.default_rng(1))
        costs = {peer: cpu_seconds(partial(theirs, peer, batch.sets(0, 1))) for peer in peers}
        for method in OURS:
            name = f"{method.name}, n = {n:,}, {job}"
            seconds = cpu_seconds(partial(ours, method, batch)) / sets
            if not peers:
                yield Row(name, seconds)
            for peer, cost in costs.items():
                yield Row(name, seconds, f"causal-learn {peer.upper()}", cost)


def linked_batches(replicates: int) -> Iterator[tuple[str, Batch]]:
    """The factory's groups at n = 400, with each shape of link in turn."""
    rng = np.random.default_rng(1)
    null = scenarios.null(signals=1).draw(400, replicates, rng)
    group, (u, e) = null.z[0, 0], rng.standard_normal((2, replicates, 400))
    outcomes = {name: 0.6 * noise(u, e) for name, noise in NOISE_SHAPES.items()}
    for name, (shape, effect) in MEAN_SHAPES.items():
        link = shape(u, group).astype(float)
        outcomes[name] = effect * link / link.std() + np.sqrt(0.36 - effect**2) * e
    x, means = (u + 1.25 * group)[:, None], np.array([1.8, 3.2, 4.9])[group.astype(int)]
    for name, y in outcomes.items():
        yield name, Batch(null.layout, x, means + y, null.z)


def print_power(replicates: int = 100) -> None:
    """Each test's rejection rate at 0.05 on the same data sets, as rows of a Markdown table."""
    print("| Link | omnibus | auto |", *(f"{peer.upper()} |" for peer in PEERS))
    print("|---" * (3 + len(PEERS)) + "|")
    for name, batch in linked_batches(replicates):
        pvalues = [ours(m, batch) for m in OURS] + [theirs(peer, batch) for peer in PEERS]
        print(f"| {name} |", *(f"{np.mean(p <= 0.05):.2f} |" for p in pvalues), flush=True)


if __name__ == "__main__":
    print_power()
