"""Linear models: least squares, least absolute deviations and logistic regression."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simstudy.core.data import Floats
from simstudy.core.settings import Number, Positive
from simstudy.learners.contract import FitRequest, Learner, Predict
from simstudy.learners.features import Scaling

# A direction in which standardised columns vary less than this share is rounding error.
_COLLINEAR = 1e-9
# Above this the normal equations, which are several times faster, keep twelve digits.
_WELL_CONDITIONED = 1e-4


class Linear(Learner):
    """Columns are standardised, so the penalties `alpha` and `C` do not depend on units."""

    PARAMETERS: ClassVar = {"alpha": (Annotated[Number, Field(ge=0)], 0.0), "C": (Positive, 1.0)}
    ONLY_FOR: ClassVar = {"alpha": ("mean",), "C": ("probabilities",)}
    OWN_SHAP: ClassVar = True

    def _fit(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        inputs, outcome = Scaling.of(x), Scaling.of(y)
        if task.target == "probabilities":
            model = logistic_regression(self.setting("C")).fit(inputs.apply(x), y)
            return lambda x_test: model.predict_proba(inputs.apply(x_test))
        if task.target == "median":
            intercept, slopes = _least_absolute(inputs.apply(x), outcome.apply(y))
        else:
            intercept, slopes = 0.0, self._ridge(inputs.apply(x), outcome.apply(y))
        return lambda x_test: outcome.undo(intercept + inputs.apply(x_test) @ slopes)

    def _contributions(self, x: Floats, y: Floats, x_test: Floats, task: FitRequest) -> Floats:
        inputs = Scaling.of(x)
        return inputs.apply(x_test) * self._ridge(inputs.apply(x), y - y.mean())

    def _ridge(self, x: Floats, y: Floats) -> Floats:
        alpha = self.setting("alpha")
        if alpha or len(x) > x.shape[1]:
            gram = x.T @ x + alpha * np.eye(x.shape[1])
            sizes = np.linalg.eigvalsh(gram)
            if alpha or sizes[0] > _WELL_CONDITIONED * sizes[-1]:
                return np.linalg.solve(gram, x.T @ y)
        return np.linalg.lstsq(x, y, rcond=_COLLINEAR)[0].astype(float)


def logistic_regression(inverse_penalty: float = 1.0) -> Any:
    """scikit-learn's, which takes `C` up to release 1.9 and then `alpha`, its inverse."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(max_iter=1000)
    if "alpha" in model.get_params():
        return model.set_params(alpha=1 / inverse_penalty)
    return model.set_params(C=inverse_penalty)


def _least_absolute(x: Floats, y: Floats) -> tuple[float, Floats]:
    """Solve the dual linear programme, which has a constraint for each column, not each row."""
    from scipy.optimize import linprog

    basis, lengths, directions = np.linalg.svd(x, full_matrices=False)
    kept = lengths > _COLLINEAR * lengths[0]
    design = np.vstack([np.ones(len(y)), basis[:, kept].T * np.sqrt(len(y))])
    zeros = np.zeros(len(design))
    solved = linprog(-y, A_eq=design, b_eq=zeros, bounds=(-1, 1), method="highs-ipm")
    weights = -solved.eqlin.marginals
    return weights[0], (weights[1:] * np.sqrt(len(y)) / lengths[kept]) @ directions[kept]
