"""Searches for a sample size, each beside a peer's that is no more precise."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from statistics import stdev

import simstudy
from benchmarks.measure import Row, cpu_seconds

_CLUSTER_TRIAL = "trial(cohens_d=0.3, icc=0.05, cluster_size=30)"
_SEEDS = range(1, 31)

# The same job for SimDesign, with as many replicates as it needs for that SD.
_SIMSOLVE = """
suppressMessages(library(SimDesign))
generate <- function(condition, fixed_objects) {
  n <- condition$N
  z <- rep(1:3, diff(round(n * c(0, 0.45, 0.8, 1))))
  u <- rnorm(n)
  list(x = u + z, y = c(1.8, 3.2, 4.9)[z] + 0.09 * u + sqrt(0.36 - 0.09^2) * rnorm(n), z = z)
}
analyse <- function(condition, dat, fixed_objects) {
  centred <- function(v) v - (rowsum(v, dat$z) / tabulate(dat$z))[dat$z]
  r <- centred(dat$x) * centred(dat$y)
  df <- length(r) - 4
  c(p = 2 * pt(-abs(mean(r)) * sqrt(df / (mean(r^2) - mean(r)^2)), df))
}
summarise <- function(condition, results, fixed_objects) c(power = unname(EDR(results)))
set.seed(1)
spent <- system.time(SimSolve(createDesign(N = NA), b = 0.8, interval = c(50, 2000),
  generate = generate, analyse = analyse, summarise = summarise, verbose = FALSE, save = FALSE))
cat("\\n", spent[["user.self"]] + spent[["sys.self"]])
"""


def rows() -> Iterator[Row]:
    yield from _cluster_trial(0.07, 800)  # mcpower's default
    yield from _cluster_trial(0.04, 3200)
    for method in ("gcm", "auto"):
        job = partial(simstudy.plan, "linear", method, 0.999, workers=0, progress=False)
        yield Row(f"n for 99.9% power of {method}", cpu_seconds(job, warm_up=False))
    yield from _beside_simsolve()


def _cluster_trial(precision: float, sets: int) -> Iterator[Row]:
    """mcpower draws so many data `sets` at each point of a grid, which it must be given."""
    seconds, sd = _timed(partial(_our_clusters, precision))
    job = f"Clusters for 80% power of a mixed model (ours checks size too), to an SD of {sd:.2f}"
    if not find_spec("mcpower"):
        yield Row(job, seconds)
        return
    from mcpower import _engine

    with suppress(Exception):  # it can be set only once
        _engine.set_n_threads(1)
    for first, last in ((10, 60), (25, 40)):
        theirs, their_sd = _timed(partial(_mcpower_clusters, sets, first, last))
        yield Row(job, seconds, f"mcpower, {first} to {last} by 5: SD {their_sd:.2f}", theirs)


def _timed(clusters: Callable[[int], float]) -> tuple[float, float]:
    """The mean CPU time for a seed, and the SD of the answers."""
    clusters(0)
    start = time.process_time()
    answers = [clusters(seed) for seed in _SEEDS]
    return (time.process_time() - start) / len(answers), stdev(answers)


def _our_clusters(precision: float, seed: int) -> float:
    keys = {"precision": precision, "seed": seed, "workers": 0, "progress": False}
    return simstudy.plan(_CLUSTER_TRIAL, "mixed", **keys).clusters


def _mcpower_clusters(sets: int, first: int, last: int, seed: int) -> float:
    from mcpower import MCPower

    model = MCPower("y ~ arm + (1|site)", family="lme")
    model.set_variable_type("arm=binary")
    model.set_effects(f"arm={0.3 / 0.95**0.5}")  # in SDs within a cluster
    model.set_cluster("site", ICC=0.05, cluster_size=30, cluster_level_vars=["arm"])
    grid = {"from_size": first, "to_size": last, "by": 5, "unit": "clusters", "n_sims": sets}
    found = model.find_sample_size(
        target_test="arm", seed=1000 * seed, progress_callback=False, verbose=False, **grid
    )
    return found["fitted"][0]["n_achievable_unit"]


def _beside_simsolve() -> Iterator[Row]:
    def ours() -> None:
        for seed in range(1, 5):
            simstudy.plan("linear", "gcm", seed=seed, workers=0, progress=False)

    job = "n for 80% power, to an SD of 2.6 rows (ours checks size and the corrected n too)"
    theirs = _simsolve_seconds()
    yield Row(job, cpu_seconds(ours, 3) / 4, "SimDesign SimSolve" if theirs else "", theirs)


def _simsolve_seconds() -> float | None:
    if shutil.which("Rscript") is None:
        return None
    installed = ["Rscript", "-e", "library(SimDesign)"]
    if subprocess.run(installed, capture_output=True, check=False).returncode:
        return None
    done = subprocess.run(
        ["Rscript", "-"], input=_SIMSOLVE, capture_output=True, text=True, check=True
    )
    return float(done.stdout.split()[-1])
