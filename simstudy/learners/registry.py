"""From what the user wrote to a checked learner."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator

from simstudy.core.method import ModelFamily
from simstudy.core.settings import checked
from simstudy.learners.boosting import Boosting
from simstudy.learners.contract import Learner
from simstudy.learners.estimators import Estimator
from simstudy.learners.forest import Forest
from simstudy.learners.linear import Linear
from simstudy.learners.neighbours import Neighbours
from simstudy.learners.pretrained import TabICL
from simstudy.learners.svm import SupportVectors
from simstudy.support.errors import unknown

_BUILT_IN: dict[str, tuple[type[Learner], ModelFamily, str]] = {
    "rf": (Forest, "trees", "A random forest, compiled for speed on small samples."),
    "xgboost": (Boosting, "trees", "Gradient-boosted trees."),
    "knn": (Neighbours, "local", "Nearest neighbours with Samworth's weights."),
    "svm": (SupportVectors, "local", "A support vector machine with a radial kernel."),
    "linear": (Linear, "line", "Least squares, median regression or logistic regression."),
    "tabicl": (TabICL, "other", "A pretrained transformer for tables. Needs the tabicl extra."),
}
LEARNERS = {name: description for name, (*_, description) in _BUILT_IN.items()}


def _one_learner(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip().lower()
    if hasattr(value, "fit") or callable(value):
        return value
    raise ValueError("it should be a learner's name, or a scikit-learn estimator")


LearnerSetting = Annotated[Any, AfterValidator(_one_learner)]
LearnerParams = dict[str, Any] | None


def make_learner(
    learner: Any,
    learner_params: Mapping[str, Any] | None = None,
    defaults: Mapping[str, Mapping[str, Any]] | None = None,
) -> Learner:
    """The learner of this name, or one that fits this estimator, pipeline or class.

    Parameters
    ----------
    learner : str or estimator
        A key of `LEARNERS`, or a scikit-learn estimator, pipeline or class.
    learner_params : mapping, optional
        Its parameters, by scikit-learn's names. One that would have no effect is refused.
    defaults : mapping, optional
        A method's own parameters, by learner name. `learner_params` overrides them.

    Returns
    -------
    Learner
        Checked, and not yet fitted.

    Examples
    --------
    >>> from simstudy.learners import make_learner
    >>> make_learner("rf", {"n_estimators": 200}).params
    {'n_estimators': 200}
    """
    learner, params = checked("learner", learner, LearnerSetting), learner_params or {}
    if not isinstance(learner, str):
        name = getattr(learner, "__name__", type(learner).__name__)
        return Estimator(name, template=learner).with_params(params)
    if learner not in _BUILT_IN:
        raise unknown("learner", learner, LEARNERS)
    make, family, _ = _BUILT_IN[learner]
    made = make(learner, family=family).with_params({**(defaults or {}).get(learner, {}), **params})
    if made.params.get("criterion") == "absolute_error":
        return _absolute_error_forest(made)
    return made


def _absolute_error_forest(forest: Learner) -> Learner:
    """Ours splits on squared error even for medians, so this criterion needs scikit-learn's."""
    from sklearn.ensemble import RandomForestRegressor

    params = {name: forest.setting(name) for name in forest.PARAMETERS}
    given = {name: value for name, value in params.items() if value is not None}
    template = RandomForestRegressor(min_samples_split=6)
    return Estimator(forest.name, family=forest.family, template=template).with_params(given)
