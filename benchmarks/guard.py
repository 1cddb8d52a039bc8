"""The calibration guard: its speed, and with `python -m benchmarks.guard` its operating curve."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import count
from math import log

import numpy as np
from scipy.stats import binom, pearsonr

import simstudy
from benchmarks.measure import Row, cpu_seconds
from simstudy import methods, scenarios, testing
from simstudy.core.result import Rows
from simstudy.engine.driving import drive
from simstudy.study.cells import Cell
from simstudy.testing.cases import Case
from simstudy.testing.deciding import decide
from simstudy.testing.options import Options
from simstudy.testing.promises import Promise, size_promises

SIZES = (0.05, 0.052, 0.06, 0.07, 0.08, 0.09, 0.10, 0.20)


def rows() -> Iterator[Row]:
    for job in (testing.assert_calibrated, testing.check_method):
        yield Row(f"{job.__name__}(gcm())", cpu_seconds(lambda job=job: job(methods.gcm())))
    x, y = np.random.default_rng(1).normal(size=(2, 500))
    peer = cpu_seconds(lambda: pearsonr(x, y))
    ours = cpu_seconds(lambda: simstudy.test(x, y, method="gcm"))
    yield Row("`simstudy.test` with `gcm`, n = 500", ours, "`scipy.stats.pearsonr`", peer)


class KnownSize:
    """Stands in for the engine, with p-values u^k that fall below 0.05 at the rate `size`."""

    def __init__(self, size: float, seed: int) -> None:
        self.power, self.rng = log(0.05) / log(size), np.random.default_rng([seed, int(size * 1e4)])

    def fill(self, wanted: Mapping[Cell, int]) -> None:
        pass

    def rows(self, cell: Cell, start: int, stop: int) -> Rows:
        shape = (stop - start, 1)
        return Rows(shape, {"pvalue": self.rng.random(shape) ** self.power})


def fixed_size(options: Options, promises: int) -> int:
    """The replicates that one exact binomial test needs for the same two error rates."""
    limits = options.limits(options.alpha)
    for replicates in count(1):
        most = binom.isf(options.false_alarm / promises, replicates, limits.allowed)
        if binom.cdf(most, replicates, limits.clearly_bad) <= options.miss:
            return replicates
    raise AssertionError


def curve_row(promises: list[Promise], size: float, runs: int) -> str:
    verdicts, spent = Counter(), []
    for seed in range(runs):
        engine = KnownSize(size, seed)
        report = drive(engine, decide(engine, promises, len(promises), True))
        verdicts[report.verdict] += 1
        spent.append(report.replicates)
    counts = " | ".join(f"{verdicts[v]:,}" for v in ("pass", "fail", "inconclusive"))
    return f"| {size:.3f} | {counts} | {np.mean(spent):,.0f} | {max(spent):,.0f} |"


def print_curve(runs: int = 2000) -> None:
    options = Options()
    case = Case(scenarios.null(signals=1), 100, methods.gcm(), options, "null")
    promises = list(size_promises(case))
    print(f"A fixed-size check needs {fixed_size(options, len(promises)):,} replicates.\n")
    print("| True size | Pass | Fail | Inconclusive | Replicates, mean | Most |")
    print("|---|---|---|---|---|---|")
    for size in SIZES:
        print(curve_row(promises, size, runs), flush=True)


if __name__ == "__main__":
    print_curve()
