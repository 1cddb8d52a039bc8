"""A learner as the model-based methods use it on one data set, and their default parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simstudy.core.data import Data, Floats, Integers, Layout
from simstudy.core.method import Context
from simstudy.core.streams import Rng
from simstudy.learners import Learner, LearnerParams, Predict, Target, make_learner
from simstudy.learners.features import features_with_owners
from simstudy.support.errors import InputError

Defaults = dict[str, dict[str, Any]]

# For a faint link in residuals: few trees with large leaves, since more would only fit noise.
FOR_RESIDUALS: Defaults = {
    "rf": {"n_estimators": 30, "max_features": 0.5, "min_samples_leaf": 0.08},
    "xgboost": {
        "n_estimators": 10,
        "learning_rate": 0.15,
        "max_depth": 2,
        "max_bin": 16,
        "min_child_weight": 5,
    },
}
# For the outcome itself, where the model must first learn Z and is asked to predict very often.
FOR_IMPORTANCE: Defaults = {
    "rf": {"n_estimators": 20, "max_features": 0.5, "min_samples_leaf": 0.05},
    "xgboost": {"n_estimators": 20, "learning_rate": 0.25, "max_depth": 3, "max_bin": 32},
}
# Where the quality of the fit is the result.
FOR_ACCURACY: Defaults = {
    "rf": {"n_estimators": 100, "max_features": 0.7, "min_samples_leaf": 5},
    "xgboost": {"n_estimators": 80, "learning_rate": 0.1, "max_depth": 3, "max_bin": 64},
}


def learner_for(target: Target, learner: Any, params: LearnerParams, defaults: Defaults) -> Learner:
    made = make_learner(learner, params, defaults)
    made.refuse_unfit(target)
    return made


def all_inputs(data: Data) -> tuple[Floats, Integers]:
    """Z and the signals as one matrix, and each column's signal, which is negative for Z.

    Z is first, since XGBoost gives a split that two columns make equally well to the earlier.
    """
    variables = data.layout.conditions + data.layout.signals
    inputs, owners = features_with_owners(variables, np.vstack([data.z, data.x]))
    return inputs, owners - len(data.z)


def check_fit(learner: Learner | None, fewest: int, layout: Layout, n: int) -> None:
    """A method's `check`: its learner loads, and there are at least the `fewest` rows."""
    if n < fewest:
        raise InputError(
            f"it needs at least {fewest} rows to hold some out, but has {n}. Add rows."
        )
    if learner is not None:
        learner.refuse_unavailable()


@dataclass(frozen=True)
class Fitter:
    """All fits share a seed, so a signal's result is the same whichever others are tested."""

    learner: Learner
    seed: int
    threads: int
    target: Target = "mean"
    classes: int = 0

    @classmethod
    def of(cls, learner: Learner, rng: Rng, context: Context, **task: Any) -> "Fitter":
        return cls(learner, int(rng.integers(2**31)), context.threads, **task)

    def fit(self, x: Floats, y: Floats) -> Predict:
        return self.learner.fit(x, y, **self._task)

    def fit_predict(self, x: Floats, y: Floats, x_test: Floats) -> Floats:
        return self.learner.fit_predict(x, y, x_test, **self._task)

    def cross_predict(self, x: Floats, y: Floats, fold: Integers) -> Floats:
        """Each row's prediction by a model of the other folds."""
        predicted = np.empty(len(y))
        for held in fold == np.unique(fold)[:, None]:
            predicted[held] = self.fit_predict(x[~held], y[~held], x[held])
        return predicted

    @property
    def _task(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "learner"}
