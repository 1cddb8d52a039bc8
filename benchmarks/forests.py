"""The learners and `cci`, beside ranger, kknn, scikit-learn and XGBoost's own training loop.

R's packages are used where `Rscript` is on the path and has them.
"""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from sklearn.ensemble import RandomForestRegressor

from benchmarks.measure import Row, cpu_seconds
from simstudy import scenarios
from simstudy.core.data import Data, Floats
from simstudy.core.formula import parse_formula
from simstudy.core.frames import data_from_frame
from simstudy.core.method import Context
from simstudy.learners import make_learner
from simstudy.methods.cci import cci
from simstudy.methods.cci.problem import automatic_share, condition_terms

TABLES = Path(__file__).parents[1] / "tests" / "data"
TREES_BY_ROWS = {250: 600, 2_500: 200, 25_000: 20, 100_000: 8}
FITS = 161
NULL_REPLICATES = 30
ENOUGH = 8  # of 160 shuffles, to put the p-value above 0.05
PACKAGE_MISSING = 3


def rows() -> Iterator[Row]:
    dat = _table("dat")
    for count, trees in TREES_BY_ROWS.items():
        data = dat if count == 250 else _simulated(2 * count, 0)
        x, job = _inputs(data), f"rf: fit and predict {count:,} rows, {trees} trees"
        ours = cpu_seconds(_ours("rf", trees, x, data.y))
        yield _beside_r(job, ours, "ranger", x, data.y, trees)
    yield from _beside_python(_inputs(dat), dat.y)
    yield from _whole_tests(dat)


def _beside_python(x: Floats, y: Floats) -> Iterator[Row]:
    forest = RandomForestRegressor(600, max_features="sqrt", min_samples_split=6)
    ours = cpu_seconds(_ours("rf", 600, x, y))
    theirs = cpu_seconds(lambda: forest.fit(x[:250], y[:250]).predict(x[250:]))
    yield Row("rf: fit and predict 250 rows, 600 trees", ours, "scikit-learn", theirs)

    def train() -> None:
        booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(x[:250], y[:250], nthread=1), 100)
        booster.inplace_predict(x[250:])

    job, ours = "xgboost: fit and predict 250 rows", cpu_seconds(_ours("xgboost", 100, x, y))
    yield Row(job, ours, "xgboost.train", cpu_seconds(train))


def _whole_tests(dat: Data) -> Iterator[Row]:
    ours = cpu_seconds(partial(cci().test, dat.as_batch(), Context((0,))), warm_up=False)
    whole = _beside_r("cci: 500 rows", ours, "ranger", _inputs(dat), dat.y, 600, FITS)
    yield whole

    job = "cci: a null replicate of 500 rows in a study"
    yield Row(job, _null_replicate(), whole.peer, whole.theirs)

    big = _table("big")
    ours = cpu_seconds(partial(cci("knn").test, big.as_batch(), Context((0,))))
    sampled = round(automatic_share(big.n) * big.n)
    x, y = _inputs(big)[:sampled], big.y[:sampled]
    yield _beside_r("cci with knn: 5,000 rows", ours, "kknn", x, y, 0, FITS)


def _null_replicate() -> float:
    """The time of a fit, as it is in null replicates, times the fits that they need on average.

    A test stops once `ENOUGH` shuffles have beaten the real score. Under the null that score's rank
    is uniform, so shuffle k is reached with the chance ENOUGH / k. A few replicates' own counts
    would vary too much.
    """
    fits, started = 0, time.process_time()
    for replicate in range(NULL_REPLICATES):
        context = Context((0,), first=replicate, stop_above=0.05, detailed=True)
        tested = cci().test(_simulated(500, replicate).as_batch(), context)
        fits += 1 + tested.details[0, 0]["permutations"]
    expected = 1 + sum(min(1, ENOUGH / k) for k in range(1, FITS))
    return (time.process_time() - started) / fits * expected


def _table(name: str) -> Data:
    return data_from_frame(pd.read_csv(TABLES / f"{name}.csv"), parse_formula("Y ~ X | Z1 + Z2"))


def _simulated(n: int, seed: int) -> Data:
    return scenarios.normal_confounders(effect=0.0).block(seed, n, 0).dataset(0)


def _inputs(data: Data) -> Floats:
    """The eight columns that `cci` gives its learner."""
    return np.hstack([data.x.T, condition_terms(data, degree=3, interactions=True)])


def _ours(name: str, trees: int, x: Floats, y: Floats) -> partial[Floats]:
    learner, half = make_learner(name, {"n_estimators": trees}), len(y) // 2
    return partial(learner.fit_predict, x[:half], y[:half], x[half:], seed=1)


def _beside_r(
    job: str, ours: float, package: str, x: Floats, y: Floats, trees: int, fits: int = 1
) -> Row:
    if shutil.which("Rscript") is None:
        return Row(job, ours)
    with tempfile.TemporaryDirectory() as folder:
        table, repeats = Path(folder) / "table.csv", 10 if len(y) < 2000 else 2
        pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(table, index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), package, table, trees, repeats]
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    if done.returncode == PACKAGE_MISSING:
        return Row(job, ours)
    done.check_returncode()
    return Row(
        job, ours, package if fits == 1 else f"{fits} {package} fits", fits * float(done.stdout)
    )
