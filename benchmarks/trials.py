"""A power study of a two-arm trial with each standard test, beside mcpower, per data set."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from math import log, sqrt

import simstudy
from benchmarks.measure import Row, cpu_seconds
from simstudy import scenarios

# Rows and covariates. The random intercept has one covariate in the first.
SHAPES = ((400, 2), (50, 1), (50, 10), (5000, 1), (5000, 10))
SECONDS = 0.6  # of one timed run
# Our method, our trial, and mcpower's family. Its least squares has classical errors only.
JOBS = {
    "least squares": ("regression(errors='classical')", {"cohens_d": 0.3}, "ols"),
    "least squares with robust errors": ("regression", {"cohens_d": 0.3}, "ols"),
    "logistic": ("logistic", {"outcome": "binary", "odds_ratio": 1.5}, "logit"),
    "Poisson": ("poisson", {"outcome": "count", "risk_ratio": 1.2}, "poisson"),
    "random intercept": ("mixed", {"cohens_d": 0.3, "icc": 0.1}, "lme"),
}


def clusters(n: int) -> int:
    return 10 if n < 400 else n // 20


def ours(job: str, n: int, covariates: int, replicates: int) -> None:
    """Draw, test, store and summarise."""
    method, settings, family = JOBS[job]
    settings = settings | ({"clusters": clusters(n)} if family == "lme" else {})
    scenario = scenarios.trial(covariates=covariates, r2=0.1, **settings)
    study = simstudy.Study(scenario, method, n, replicates)
    simstudy.run(study, workers=0, progress=False).summary()


def with_mcpower(job: str, n: int, covariates: int, replicates: int) -> None:
    """The same design, with covariates that explain about as much."""
    from mcpower import MCPower

    family, names = JOBS[job][2], [f"z{i + 1}" for i in range(covariates)]
    terms = ["arm", *names, *["(1|site)"] * (family == "lme")]
    effect, spread = {"logit": (log(1.5), 0.75), "poisson": (log(1.2), 0.23)}.get(
        family, (0.3, 0.33)
    )
    model = MCPower(f"y = {' + '.join(terms)}", family=family).set_variable_type("arm=binary")
    model.set_effects({"arm": effect} | dict.fromkeys(names, spread / sqrt(covariates)))
    if family == "logit":
        model.set_baseline_probability(0.3)
    if family == "poisson":
        model.set_baseline_rate(2.0)
    if family == "lme":
        model.set_cluster("site", ICC=0.1, n_clusters=clusters(n), cluster_level_vars=["arm"])
    model.set_max_failed_simulations(1.0)
    with warnings.catch_warnings(action="ignore"):
        model.find_power(
            n, n_sims=replicates, target_test="arm", progress_callback=False, verbose=False
        )


def each(study: Callable[[int], None], most: int) -> float:
    """Seconds a data set, in the quickest of three runs of about `SECONDS`."""
    count = 200
    seconds = cpu_seconds(partial(study, count), budget=1e-9)
    while seconds < SECONDS / 2 and count < most:
        count = min(most, int(count * SECONDS / seconds))
        seconds = cpu_seconds(partial(study, count), budget=1e-9, warm_up=False)
    return min(seconds, cpu_seconds(partial(study, count), 1.5 * seconds, warm_up=False)) / count


def rows() -> Iterator[Row]:
    if find_spec("mcpower"):
        from mcpower import _engine

        _engine.set_n_threads(1)  # or its waiting threads would add to its time
    for n, usual in SHAPES:
        for job in JOBS:
            covariates = 1 if (job, n) == ("random intercept", 400) else usual
            name = f"{job}, n = {n:,}, {covariates} covariate{'s' * (covariates > 1)}"
            seconds = each(partial(ours, job, n, covariates), 10**6)
            if find_spec("mcpower"):
                peer = each(partial(with_mcpower, job, n, covariates), 10**5)
                yield Row(name, seconds, "mcpower", peer)
            else:
                yield Row(name, seconds)
