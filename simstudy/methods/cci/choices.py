"""What is chosen from the data before the test: the direction, and the learner's parameters.

Neither choice sees which X goes with which Y. One that did would favour the real pairing over the
shuffled ones, and the test would reject too often.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from simstudy.core.settings import combinations
from simstudy.learners import Learner
from simstudy.methods.cci.problem import Problem
from simstudy.support.errors import InputError

SPLITS = 5
MOST_CANDIDATES = 20

GRIDS: dict[str, dict[str, list[Any]]] = {
    "rf": {"max_features": ["sqrt", 0.6, 1.0], "min_samples_leaf": [1, 5, 15]},
    "xgboost": {
        "n_estimators": [50, 150, 600],
        "learning_rate": [0.03, 0.1, 0.3],
        "max_depth": [2, 4, 6],
    },
    "knn": {"n_neighbors": [5, 10, 15, 25, 40, 70]},
    "svm": {"C": [0.25, 1.0, 4.0, 16.0], "gamma": [0.02, "auto", 0.5]},
}


def tuning_grid(
    tune: bool | Mapping[str, list[Any]], learner: Learner, fixed: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Every set of parameters that tuning may choose. Those that the user `fixed` stay so."""
    if not tune:
        return []
    if tune is True:
        tune = {key: v for key, v in GRIDS.get(learner.name, {}).items() if key not in fixed}
        if fixed.get("kernel") == "linear":
            tune.pop("gamma", None)
        if not tune:
            mend = "Give the values to try, as in tune = {alpha = [0.1, 1, 10]}."
            raise InputError(f"There is nothing to tune by default for {learner.name}. {mend}")
    for name in tune.keys() & fixed.keys():
        raise InputError(f"{name!r} is in both tune and learner_params. Remove one.")
    return combinations(tune)


def tuned(
    problem: Problem,
    learner: Learner,
    grid: list[dict[str, Any]],
    rng: np.random.Generator,
    threads: int,
) -> dict[str, Any]:
    """The parameters that score best with the tested variable shuffled, all on the same splits."""
    candidates = [grid[i] for i in rng.permutation(len(grid))[:MOST_CANDIDATES]]
    seeds, sign = rng.integers(2**63, size=SPLITS), 1 if problem.metric.tail == "left" else -1

    def loss(params: dict[str, Any]) -> float:
        total = sign * sum(problem.scores(learner.with_params(params), seeds, True, threads))
        return np.inf if np.isnan(total) else total

    return min(candidates, key=loss)


def easier(problems: list[Problem], learner: Learner, rng: np.random.Generator) -> int:
    """Which problem's outcome Z alone predicts best, as a share of its variance."""
    if not problems[0].given.shape[1]:
        return 0
    return int(np.argmin([_unexplained(problem, learner, rng) for problem in problems]))


def _unexplained(problem: Problem, learner: Learner, rng: np.random.Generator) -> float:
    alone, error, variance = replace(problem, tested=problem.tested[:, :0]), 0.0, 0.0
    for seed in rng.integers(2**63, size=SPLITS):
        actual, predicted = alone.held_out(learner, False, 1, seed)
        if problem.classes:
            actual = actual[:, None] == np.arange(problem.classes)
        error += np.square(actual - predicted).sum() / len(actual)
        variance += actual.var(axis=0).sum()
    return error / variance if variance else np.inf
