"""Each learner beside scikit-learn or XGBoost on every shape; its row is its worst ratio."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

from benchmarks.measure import Row, cpu_seconds
from benchmarks.shapes import worst
from simstudy.learners import make_learner
from simstudy.support.errors import InputError

FEW = {"n_estimators": 10}
PEERS = {
    "rf": (FEW, RandomForestRegressor(**FEW, max_features="sqrt", min_samples_split=6)),
    "xgboost": (FEW, XGBRegressor(**FEW, n_jobs=1)),
    "knn": (None, make_pipeline(StandardScaler(), KNeighborsRegressor(15))),
    "svm": (None, make_pipeline(StandardScaler(), SVR(gamma="auto"))),
    "linear": (None, LinearRegression()),
}


def fitting(name: str, n: int, columns: int) -> tuple[float, float]:
    """Fit half of the rows and predict the rest."""
    if name == "svm" and n > 5000:
        raise InputError("It takes minutes, in libsvm on both sides.")
    rng, (params, peer), half = np.random.default_rng(1), PEERS[name], n // 2
    x = rng.normal(size=(n, columns))
    y = np.sin(x[:, 0]) + rng.normal(size=n)
    y /= y.std()
    ours = partial(make_learner(name, params).fit_predict, x[:half], y[:half], x[half:], seed=1)
    jobs = ours, lambda: clone(peer).fit(x[:half], y[:half]).predict(x[half:])
    return tuple(cpu_seconds(job, 0.2, warm_up=n < 5000) for job in jobs)


def rows() -> Iterator[Row]:
    for name in PEERS:
        peer = "XGBRegressor" if name == "xgboost" else "scikit-learn"
        yield worst(f"Fit and predict with `{name}`", peer, partial(fitting, name))
