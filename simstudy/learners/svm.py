"""Support vector machines, through scikit-learn's libsvm."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from simstudy.core.data import Floats
from simstudy.core.settings import Count, Number, Positive
from simstudy.learners.contract import FitRequest, Learner, Predict
from simstudy.learners.features import Scaling
from simstudy.learners.linear import logistic_regression


class SupportVectors(Learner):
    """Inputs and outcome are standardised. One regression serves for the mean and the median.

    Probabilities come from a logistic regression on the training rows' decision values.
    """

    PARAMETERS: ClassVar = {
        "C": (Positive, 1.0),
        "epsilon": (Annotated[Number, Field(ge=0)], 0.1),
        "gamma": (Positive | Literal["auto", "scale"], "auto"),
        "kernel": (Literal["rbf", "linear", "poly", "sigmoid"], "rbf"),
        "degree": (Count, 3),
        "coef0": (Number, 0.0),
        "tol": (Positive, 1e-3),
    }
    ONLY_FOR: ClassVar = {"epsilon": ("mean", "median")}

    def _refuse_conflicts(self) -> None:
        kernel = self.setting("kernel")
        self._refuse_idle("gamma", kernel == "linear", "the kernel is rbf, poly or sigmoid")
        self._refuse_idle("degree", kernel != "poly", "the kernel is poly")
        self._refuse_idle("coef0", kernel in ("rbf", "linear"), "the kernel is poly or sigmoid")

    def _fit(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        from sklearn.svm import SVC, SVR

        inputs, outcome = Scaling.of(x), Scaling.of(y)
        params = {name: self.setting(name) for name in self.PARAMETERS}
        if task.target != "probabilities":
            machine = SVR(**params).fit(inputs.apply(x), outcome.apply(y))
            return lambda x_test: outcome.undo(machine.predict(inputs.apply(x_test)))
        del params["epsilon"]
        machine = SVC(**params, decision_function_shape="ovo", random_state=0)
        machine.fit(inputs.apply(x), y)

        def decisions(rows: Floats) -> Floats:
            return machine.decision_function(inputs.apply(rows)).reshape(len(rows), -1)

        link = logistic_regression().fit(decisions(x), y)
        return lambda x_test: link.predict_proba(decisions(x_test))
