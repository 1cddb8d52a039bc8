"""Gradient-boosted trees, through XGBoost's own interface, which costs less than its wrapper."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from simstudy.core.data import Floats
from simstudy.core.settings import Count, Number, Positive, Whole
from simstudy.learners.contract import FitRequest, Learner, Predict
from simstudy.learners.features import Scaling
from simstudy.support.errors import InputError

Fraction = Annotated[Number, Field(gt=0, le=1)]
Penalty = Annotated[Number, Field(ge=0)]
Limit = Annotated[Whole, Field(ge=0)]

_OBJECTIVES = {"mean": "reg:squarederror", "median": "reg:absoluteerror"}


class Boosting(Learner):
    """The defaults are XGBoost's. Penalties are in SDs of the outcome, so units do not matter."""

    PARAMETERS: ClassVar = {
        "n_estimators": (Count, 100),
        "learning_rate": (Positive, 0.3),
        "max_depth": (Limit, 6),
        "max_bin": (Annotated[Whole, Field(ge=2)], 256),
        "max_leaves": (Limit, 0),
        "min_child_weight": (Penalty, 1),
        "gamma": (Penalty, 0),
        "reg_alpha": (Penalty, 0),
        "reg_lambda": (Penalty, 1),
        "max_delta_step": (Penalty, 0),
        "subsample": (Fraction, 1),
        "colsample_bytree": (Fraction, 1),
        "colsample_bylevel": (Fraction, 1),
        "colsample_bynode": (Fraction, 1),
        "num_parallel_tree": (Count, 1),
        "grow_policy": (Literal["depthwise", "lossguide"], "depthwise"),
        "tree_method": (Literal["hist", "approx"], "hist"),
    }
    OWN_SHAP: ClassVar = True

    def refuse_unavailable(self) -> None:
        _xgboost()

    def _refuse_conflicts(self) -> None:
        self._refuse_idle("grow_policy", not self.setting("max_leaves"), "max_leaves is above 0")

    def _fit(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        inputs, outcome = _scaling(x), _scaling(y)
        labels = y if task.target == "probabilities" else outcome.apply(y)
        booster = self._train(inputs.apply(x), labels, task)

        def predict(x_test: Floats) -> Floats:
            answer = booster.inplace_predict(inputs.apply(x_test)).astype(float)
            if task.target != "probabilities":
                return outcome.undo(answer)
            if task.classes == 2:
                return np.column_stack([1 - answer, answer])
            return answer / answer.sum(axis=1, keepdims=True)

        return predict

    def _contributions(self, x: Floats, y: Floats, x_test: Floats, task: FitRequest) -> Floats:
        inputs, outcome = _scaling(x), _scaling(y)
        booster = self._train(inputs.apply(x), outcome.apply(y), task)
        rows = _xgboost().DMatrix(inputs.apply(x_test), nthread=task.threads)
        parts = booster.predict(rows, pred_contribs=True)[:, :-1].astype(float)
        return parts * (outcome.sd if np.isfinite(outcome.sd) else 0)

    def _train(self, x: Floats, y: Floats, task: FitRequest) -> Any:
        xgboost = _xgboost()
        params = {name: value for name, value in self.params.items() if name != "n_estimators"}
        params |= {"seed": task.seed % 2**63, "nthread": task.threads, **_objective(task)}
        rows = xgboost.DMatrix(x, y, nthread=task.threads)
        booster = xgboost.Booster(params, [rows])
        # `xgboost.train` is this loop, with callbacks that add a fifth on a few hundred rows.
        for step in range(self.setting("n_estimators")):
            booster.update(rows, step)
        return booster


def _xgboost() -> Any:
    try:
        import xgboost
    except (ImportError, OSError, ValueError) as error:  # its own error is a ValueError
        raise InputError(
            "XGBoost does not load here. It needs OpenMP: on a Mac, run `brew install libomp`. "
            'Or use learner = "rf", which needs nothing more.'
        ) from error
    return xgboost


def _objective(task: FitRequest) -> dict[str, Any]:
    if task.target != "probabilities":
        return {"objective": _OBJECTIVES[task.target]}
    if task.classes == 2:
        return {"objective": "binary:logistic"}
    return {"objective": "multi:softprob", "num_class": task.classes}


def _scaling(values: Floats) -> Scaling:
    """XGBoost works in single precision, which is finest near 0: put the bulk of the rows there."""
    ordered, last = (
        np.sort(values, axis=0),
        len(values) - 1,
    )  # which takes less time than `np.median`
    median = (ordered[last // 2] + ordered[last - last // 2]) / 2
    return Scaling(median, Scaling.of(values).sd)
