"""Any scikit-learn estimator or pipeline as a learner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.contract import FitRequest, Learner, Predict, Target
from simstudy.support.errors import InputError, unknown


@dataclass(frozen=True)
class Estimator(Learner):
    """A regressor serves for the mean and the median alike: its own loss decides which it gives.

    `template` is an estimator, which is cloned for each fit, or a class to be called.
    """

    template: Any = None

    FITS_IN_THREADS: ClassVar = False

    def refuse_unfit(self, target: Target) -> None:
        from sklearn.base import is_classifier

        model = self._new(self.params)
        tagged = hasattr(model, "__sklearn_tags__")
        classifies = is_classifier(model) if tagged else hasattr(model, "predict_proba")
        if classifies and target != "probabilities":
            raise InputError(f"{self.name} cannot predict a number. Use a regressor.")
        if target == "probabilities" and not classifies:
            raise InputError(f"{self.name} cannot predict classes. Use a classifier.")

    def _checked(self, params: Mapping[str, Any]) -> dict[str, Any]:
        try:
            known = _settings_of(self._new({}))
            for name in params:
                if name not in known:
                    raise unknown(f"{self.name} parameter", name, known)
            model = self._new(params)
            if not (hasattr(model, "fit") and hasattr(model, "predict")):
                raise TypeError("it has no `fit` and `predict`")
            # scikit-learn has no public way to check values short of a fit.
            for part in (model, *_settings_of(model).values()):
                if hasattr(part, "_parameter_constraints") and not isinstance(part, type):
                    part._validate_params()
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.name} cannot be the learner: {error}") from None
        return dict(params)

    def _new(self, params: Mapping[str, Any]) -> Any:
        from sklearn.base import clone

        if hasattr(self.template, "fit") and not isinstance(self.template, type):
            model = clone(self.template, safe=False)
        else:
            model = self.template()
        return model.set_params(**clone(dict(params), safe=False)) if params else model

    def _fitted(self, x: Floats, y: Floats, task: FitRequest) -> Any:
        model = self._new(self.params)
        settings = _settings_of(model)
        for position, (name, value) in enumerate(settings.items()):
            owner, _, setting = name.rpartition("__")
            if setting == "random_state":
                model.set_params(**{name: (task.seed + position) % 2**32})
            elif setting == "n_jobs":
                # None means one thread to scikit-learn, but every core to other libraries.
                native = type(settings.get(owner, model)).__module__.startswith("sklearn.")
                if task.threads > 1 or value is not None or not native:
                    model.set_params(**{name: task.threads})
        model.fit(x, y.astype(np.int64) if task.target == "probabilities" else y)
        return model

    def _fit(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        model = self._fitted(x, y, task)
        if task.target != "probabilities":
            return lambda x_test: np.asarray(model.predict(x_test), float).reshape(len(x_test))
        if hasattr(model, "predict_proba"):
            return model.predict_proba
        return lambda x_test: np.eye(task.classes)[model.predict(x_test)]

    def _contributions(self, x: Floats, y: Floats, x_test: Floats, task: FitRequest) -> Floats:
        import shap

        model = self._fitted(x, y, task)
        if shap.TreeExplainer.supports_model_with_masker(model, None):
            return shap.TreeExplainer(model).shap_values(x_test, check_additivity=False)
        return super()._contributions(x, y, x_test, task)


def _settings_of(model: Any) -> dict[str, Any]:
    return model.get_params() if hasattr(model, "get_params") else {}
