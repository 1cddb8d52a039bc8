"""TabICL, a pretrained transformer that predicts from the training rows in context."""

import sys
from contextlib import redirect_stdout
from functools import cache
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, FilePath

from simstudy.core.data import Floats
from simstudy.core.settings import Count, Positive
from simstudy.learners.contract import FitRequest, Learner, Predict, Target
from simstudy.learners.features import Scaling
from simstudy.support.errors import InputError
from simstudy.support.extras import require_extra

Checkpoint = Annotated[FilePath, AfterValidator(lambda path: str(path.absolute()))]
_WHICH_WEIGHTS = ("model_path", "checkpoint_version")


class TabICL(Learner):
    """Weights come from `model_path`, or else from the package's hub, once in each process."""

    PARAMETERS: ClassVar = {
        "n_estimators": (Count, 8),
        "model_path": (Checkpoint, None),
        "checkpoint_version": (str, None),
        "device": (str, None),
        "batch_size": (Count, 8),
        "outlier_threshold": (Positive, 4.0),
        "feat_shuffle_method": (Literal["none", "shift", "random", "latin"], "latin"),
        "softmax_temperature": (Positive, 0.9),
    }
    ONLY_FOR: ClassVar = {"softmax_temperature": ("probabilities",)}
    FITS_IN_THREADS: ClassVar = False

    def refuse_unfit(self, target: Target) -> None:
        super().refuse_unfit(target)
        self._template(target)

    def _refuse_conflicts(self) -> None:
        require_extra("tabicl", "The learner 'tabicl' needs")
        self._refuse_idle("checkpoint_version", "model_path" in self.params, "model_path is unset")

    def _template(self, target: Target) -> Any:
        which = {name: self.params[name] for name in _WHICH_WEIGHTS if name in self.params}
        return _loaded(target == "probabilities", **which)

    def _fit(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        template = self._template(task.target)
        model = type(template)()
        vars(model).update(vars(template))  # `copy` would drop the weights, as pickling does
        model.set_params(**self.params, random_state=task.seed % 2**32, n_jobs=task.threads)
        inputs, outcome = Scaling.of(x), Scaling.of(y)  # it works in single precision
        if task.target == "probabilities":
            model.fit(inputs.apply(x), y.astype(np.int64))
            return lambda x_test: model.predict_proba(inputs.apply(x_test)).astype(float)
        model.fit(inputs.apply(x), outcome.apply(y))
        asked = {"output_type": "quantiles", "alphas": [0.5]} if task.target == "median" else {}
        return lambda x_test: outcome.undo(model.predict(inputs.apply(x_test), **asked).ravel())


@cache
def _loaded(classifier: bool, **which: str) -> Any:
    """An estimator that holds its weights. The package's own reads them again in every fit."""
    from tabicl import TabICLClassifier, TabICLRegressor

    model = (TabICLClassifier if classifier else TabICLRegressor)(**which)
    try:
        with redirect_stdout(sys.stderr):
            model._load_model()
    except Exception as error:
        fault = f"{type(error).__name__}: {str(error)[:200]}"
        mend = "Give a checkpoint file as `model_path` in learner_params."
        raise InputError(f"Could not load TabICL's weights ({fault}). {mend}") from error
    if classifier != (model.model_.max_classes > 0):
        wanted = "classifier" if classifier else "regressor"
        raise InputError(f"This outcome needs a TabICL {wanted} checkpoint. Name one.")
    model._load_model = lambda: None
    return model
