"""The one contract through which methods fit and predict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.method import ModelFamily
from simstudy.core.settings import checked
from simstudy.support.errors import InputError, unknown
from simstudy.support.extras import require_extra
from simstudy.usercode.global_streams import global_streams_kept, point_global_streams_at

Target = Literal["mean", "median", "probabilities"]
Predict = Callable[[Floats], Floats]

_SET_FOR_EACH_FIT = {
    "random_state": "every fit is seeded from the replicate's stream. Set `seed` instead",
    "n_jobs": "the caller sets each fit's threads, one in a study. Remove it",
}
_BACKGROUND_ROWS = 50


@dataclass(frozen=True)
class FitRequest:
    """What one fit is asked for. For probabilities, each of the `classes` occurs in y."""

    target: Target
    classes: int
    seed: int
    threads: int


@dataclass(frozen=True)
class Learner:
    """A way to predict, with checked parameters and no fitted state. See `make_learner`.

    x is (rows, columns). For probabilities y holds codes 0 to classes - 1 and the answer is
    (rows, classes). With no columns the answer is y's own mean, median or class shares.

    A subclass writes `_fit`. `PARAMETERS` gives the type and default of each parameter, and
    `ONLY_FOR` the targets of those that do not always take effect. `FITS_IN_THREADS` says
    whether several fits may run at once, and `OWN_SHAP` whether `_contributions` needs no library.

    Attributes
    ----------
    name : str
        A key of `LEARNERS`, or the name of an estimator's class.
    params : mapping
        The parameters that are not left at their defaults.
    family : {"line", "trees", "local", "other"}
        The shape of its fits. Trees and other local fits flatten a trend toward the data's edges.

    Examples
    --------
    >>> from simstudy.learners import make_learner
    >>> make_learner("knn", {"n_neighbors": 5}).setting("n_neighbors")
    5
    """

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    family: ModelFamily = "other"

    PARAMETERS: ClassVar[dict[str, tuple[Any, Any]]] = {}
    ONLY_FOR: ClassVar[dict[str, tuple[Target, ...]]] = {}
    FITS_IN_THREADS: ClassVar[bool] = True
    OWN_SHAP: ClassVar[bool] = False

    def with_params(self, params: Mapping[str, Any]) -> "Learner":
        """This learner with `params` checked and laid over its own."""
        for name in params:
            if reason := _SET_FOR_EACH_FIT.get(name.rpartition("__")[2]):
                raise InputError(f"learner_params cannot hold {name!r}: {reason}.")
        changed = replace(self, params={**self.params, **self._checked(params)})
        changed._refuse_conflicts()
        return changed

    def refuse_unfit(self, target: Target) -> None:
        """Raise `InputError` unless this learner, with all its parameters, can give `target`."""
        for name in self.params:
            if target not in self.ONLY_FOR.get(name, (target,)):
                fault = f"{name!r} has no effect when {self.name} predicts the {target}"
                raise InputError(f"{fault}. Remove it from learner_params.")

    def refuse_unavailable(self) -> None:
        """Raise `InputError` if the library behind this learner does not load on this machine."""

    def refuse_contributions(self) -> None:
        """Raise `InputError` unless `contributions` can be computed here."""
        if not self.OWN_SHAP:
            require_extra("shap", f"SHAP values for the learner {self.name!r} need")

    def fit(
        self,
        x: Floats,
        y: Floats,
        *,
        target: Target = "mean",
        classes: int = 0,
        seed: int,
        threads: int = 1,
    ) -> Predict:
        """Fit once, for any number of predictions.

        Parameters
        ----------
        x, y : array
            The training inputs as (rows, columns), and the outcome.
        target : {"mean", "median", "probabilities"}
            What to predict.
        classes : int
            For probabilities, the number of classes.
        seed : int
            Fixes whatever the fit draws at random.
        threads : int
            The most threads to use. The answer does not depend on it.

        Returns
        -------
        callable
            Takes (rows, columns) inputs, and returns their predictions.

        Examples
        --------
        >>> import numpy as np
        >>> from simstudy.learners import make_learner
        >>> x = np.arange(10.0)[:, None]
        >>> predict = make_learner("linear").fit(x, 2 * x[:, 0], seed=1)
        >>> predict(np.array([[20.0]])).round(6)
        array([40.])
        """
        return _prepared(self._fit, x, y, FitRequest(target, classes, int(seed), threads))

    def fit_predict(
        self,
        x_train: Floats,
        y_train: Floats,
        x_test: Floats,
        *,
        target: Target = "mean",
        classes: int = 0,
        seed: int,
        threads: int = 1,
    ) -> Floats:
        """The same answer as `fit` gives, without having to keep the model.

        Parameters
        ----------
        x_train, y_train : array
            The training inputs as (rows, columns), and the outcome.
        x_test : array
            The inputs to predict for.
        target, classes, seed, threads
            As in `fit`.

        Returns
        -------
        array
            A number for each row of `x_test`, or (rows, classes) probabilities.

        Examples
        --------
        >>> import numpy as np
        >>> from simstudy.learners import make_learner
        >>> x = np.arange(10.0)[:, None]
        >>> make_learner("linear").fit_predict(x[:8], 2 * x[:8, 0], x[8:], seed=1).round(6)
        array([16., 18.])
        """
        task = FitRequest(target, classes, int(seed), threads)
        return _prepared(self._fit_for_one_use, x_train, y_train, task)(x_test)

    def contributions(
        self, x_train: Floats, y_train: Floats, x_test: Floats, *, seed: int, threads: int = 1
    ) -> Floats:
        """SHAP values of a model of the mean: each input's additive part in a prediction.

        Parameters
        ----------
        x_train, y_train : array
            The training inputs as (rows, columns), and the outcome.
        x_test : array
            The inputs whose predictions are explained.
        seed, threads
            As in `fit`.

        Returns
        -------
        array
            Of the shape of `x_test`.

        Examples
        --------
        >>> import numpy as np
        >>> from simstudy.learners import make_learner
        >>> x = np.arange(11.0)[:, None]
        >>> make_learner("linear").contributions(x, 2 * x[:, 0], x[-1:], seed=1).round(6)
        array([[10.]])
        """
        return self._contributions(
            x_train, y_train, x_test, FitRequest("mean", 0, int(seed), threads)
        )

    def setting(self, name: str) -> Any:
        """A built-in learner's parameter as it was given, or else its default."""
        return self.params.get(name, self.PARAMETERS[name][1])

    def _checked(self, params: Mapping[str, Any]) -> dict[str, Any]:
        for name in params:
            if name not in self.PARAMETERS:
                raise unknown(f"{self.name} parameter", name, self.PARAMETERS)
        return {name: checked(name, v, self.PARAMETERS[name][0]) for name, v in params.items()}

    def _refuse_conflicts(self) -> None:
        """Raise `InputError` if one parameter takes away the effect of another."""

    def _refuse_idle(self, name: str, idle: bool, unless: str) -> None:
        if idle and self.params.get(name) is not None:
            raise InputError(f"{name!r} has no effect unless {unless}. Remove it, or set that.")

    def _fit(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        raise NotImplementedError

    def _fit_for_one_use(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        return self._fit(x, y, task)

    def _contributions(self, x: Floats, y: Floats, x_test: Floats, task: FitRequest) -> Floats:
        import shap

        rng = np.random.default_rng(task.seed)
        background = x[rng.permutation(len(x))[:_BACKGROUND_ROWS]]
        with global_streams_kept():
            point_global_streams_at(rng)  # shap draws from numpy's global generator
            explainer = shap.PermutationExplainer(self._fit(x, y, task), background)
            return explainer(x_test, max_evals=2 * (2 * x.shape[1] + 1), silent=True).values


def _prepared(fit: Callable[..., Predict], x: Floats, y: Floats, task: FitRequest) -> Predict:
    """Spare every learner the cases of no columns, a constant outcome and an absent class."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    if task.target != "probabilities":
        if x.shape[1] and y.min() < y.max():
            return fit(x, y, replace(task, classes=0))
        return partial(_constant, np.median(y) if task.target == "median" else y.mean())
    shares = np.bincount(y.astype(np.int64), minlength=task.classes) / len(y)
    present = np.flatnonzero(shares)
    if len(present) == 1 or not x.shape[1]:
        return partial(_constant, shares)
    predict = fit(x, np.searchsorted(present, y).astype(float), replace(task, classes=len(present)))
    return lambda x_test: _with_absent_classes(predict(x_test), present, len(shares))


def _constant(value: Any, x: Floats) -> Floats:
    return np.full((len(x), *np.shape(value)), value)


def _with_absent_classes(probabilities: Floats, present: Any, classes: int) -> Floats:
    full = np.zeros((len(probabilities), classes))
    full[:, present] = probabilities
    return full
