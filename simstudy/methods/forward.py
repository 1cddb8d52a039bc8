"""The decision rule of the tests that ask whether a model can predict what Z leaves over.

Cross-validated predictions cannot be tested against the outcomes, because each fold's outcomes
shaped the other folds' predictions. Here a fold is predicted from the earlier folds only, so the
products of prediction and residual form a martingale under the null. The test is then a one-sided
GCM of predictions and outcome, in which every fold but the first is tested.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL, BatchTest, Untestable
from simstudy.core.data import Data, Floats, Integers
from simstudy.core.method import DEPENDENT_ROWS, EVERYTHING, Context, Method
from simstudy.core.result import Result
from simstudy.core.streams import Rng
from simstudy.core.truth import Null
from simstudy.learners import Learner, Target
from simstudy.learners.adaptive import regress_on_z
from simstudy.learners.features import codes_by_appearance, features, features_with_owners
from simstudy.methods.dependent_covariance import covariances
from simstudy.methods.fitting import Fitter, check_fit
from simstudy.methods.pairs import pairs_given_z
from simstudy.methods.residuals import given_z, some_rows
from simstudy.methods.splitting import folds_for

_ROWS_PER_FOLD = 3
_REFERENCE_ROWS = 4
_MOST_GROUPS = 5
_MOST_GROUP_COLUMNS = 60


@dataclass(frozen=True)
class ForwardStep:
    """Rows to learn from, with their residuals, and rows to predict."""

    train: Integers
    residuals: Floats
    test: Integers


@dataclass(frozen=True)
class ModelInputs:
    """The signals with Z taken out, which spares a model from learning Z again, and Z itself."""

    x: Floats
    z: Floats
    owners: Integers

    @classmethod
    def of(cls, data: Data, signals: tuple[int, ...]) -> "ModelInputs":
        columns = [data.layout.signals[j] for j in signals]
        x, owners = features_with_owners(columns, data.x[list(signals)])
        if not mean_residuals(data).any():
            raise Untestable(CONSTANT_OUTCOME)
        # Fitted without the outcome, whose held-out values must not shape the inputs.
        residuals = given_z([np.zeros(data.n), *x.T], data).values
        if not residuals[1:].any():
            raise Untestable(CONSTANT_SIGNAL)
        return cls(residuals[1:].T, features(data.layout.conditions, data.z), owners)

    def also_by_group(self, groups: Integers, learner: Learner) -> "ModelInputs":
        """With a copy of the signals for each of a few groups, which is 0 in the other groups.

        Slopes that cancel give a tree no first split to start from, unless it is handed these.
        Other learners would only be slowed and blunted by them.
        """
        count, width = int(groups.max()) + 1, self.x.shape[1]
        few = 1 < count <= _MOST_GROUPS and count * width <= _MOST_GROUP_COLUMNS
        if not few or learner.family != "trees":
            return self
        codes = codes_by_appearance(groups)
        copies = [self.x * (codes == group)[:, None] for group in range(count)]
        return ModelInputs(np.hstack([self.x, *copies]), self.z, np.tile(self.owners, count + 1))

    @cached_property
    def both(self) -> Floats:
        return np.hstack([self.x, self.z])


Predictor = Callable[[ForwardStep], Floats]


def method(test: BatchTest, null: Null, learner: Learner, folds: int, **declared: Any) -> Method:
    check = partial(check_fit, learner, _ROWS_PER_FOLD * folds)
    takes = DEPENDENT_ROWS | EVERYTHING - {"categorical_outcome"}
    return Method(test, null, takes=takes, check=check, fits=learner.family, **declared)


def prepared(
    learner: Learner, folds: int, data: Data, rng: Rng, context: Context, target: Target = "mean"
) -> tuple[Fitter, Integers, ModelInputs]:
    """The learner with its seed, each row's fold, and the inputs of the tested signals."""
    fitter = Fitter.of(learner, rng, context, target=target)
    return fitter, folds_for(data, folds, rng), ModelInputs.of(data, context.tested)


def mean_residuals(data: Data) -> Floats:
    return given_z([data.y], data).values[0]


def steps(
    data: Data, fold: Integers, residuals_of: Callable[[Data], Floats] = mean_residuals
) -> Iterator[ForwardStep]:
    """Residuals come from the training rows alone, or the held-out outcomes would leak in."""
    for k in range(1, fold.max() + 1):
        train = np.flatnonzero(fold < k)
        yield ForwardStep(train, residuals_of(some_rows(data, train)), np.flatnonzero(fold == k))


def signals_part(fitter: Fitter, inputs: ModelInputs, step: ForwardStep) -> Floats:
    """What the signals add to the held-out predictions, beyond a few reference rows' signals.

    What the model makes of Z alone is no evidence, and cancels in the difference.
    """
    held, width = inputs.both[step.test], inputs.x.shape[1]
    chosen = np.linspace(0, len(held) - 1, _REFERENCE_ROWS if inputs.z.size else 0).astype(int)
    asked = np.tile(held, (1 + len(chosen), 1, 1))
    asked[1:, :, :width] = held[chosen, None, :width]
    answers = fitter.fit_predict(inputs.both[step.train], step.residuals, np.vstack([*asked]))
    answers = answers.reshape(len(asked), -1)
    part = answers[0] - answers[1:].mean(axis=0) if len(chosen) else answers[0]
    # A model that ignores the signals leaves only rounding error, which must not be magnified.
    return part - part.mean() if np.ptp(part) > 1e-9 * np.ptp(step.residuals) else 0 * part


def predictions(predict: Predictor, walk: Iterable[ForwardStep], n: int) -> Floats:
    """Each step counts by the rows it learnt from, not by its size, which overfitting inflates."""
    predicted = np.zeros(n)
    for step in walk:
        part = predict(step)
        if size := np.sqrt(np.mean(part**2)):
            predicted[step.test] = part * (np.sqrt(len(step.train)) / size)
    return predicted


def outcomes_beside(
    outcome: Floats, data: Data, tested: Sequence[int]
) -> list[tuple[Integers, Floats]]:
    """Some positions among the `tested` signals, and the outcome to set their predictions against.

    An intricate effect of Z is fitted in full only where a signal is seen to share it, and a
    prediction shows too little of that. It is taken out here, and the most intricate comes first.
    """
    if data.dependent or not data.layout.continuous_z:
        return [(np.arange(len(tested)), outcome)]
    fits = sorted(regress_on_z(data, outcome, data.x[list(tested)]), key=lambda fit: -fit.spent)
    return [(fit.signals, fit.y if fit.spent > fit.parameters else outcome) for fit in fits]


def joint_agreement(outcome: Floats, predicted: Floats, data: Data, context: Context) -> Result:
    """Whether a prediction from all the tested signals rises with the outcome given Z."""
    [(_, beside), *_] = outcomes_beside(outcome, data, context.tested)
    return agreement(beside, [predicted], data)[0]


def agreement(outcome: Floats, predicted: list[Floats], data: Data) -> list[Result]:
    """Whether each of `predicted` rises with the outcome given Z."""
    pvalues, statistics = np.empty((2, len(predicted)))
    for signals, pairs, failure in pairs_given_z(data, outcome, np.array(predicted)):
        if failure or pairs.spent.item() > data.n - 2:
            raise Untestable(failure or "too few rows are left once Z is fitted")
        [pvalues[signals]], [statistics[signals]] = covariances(pairs).upper_tails()
    return [Result(float(p), statistic=float(t)) for p, t in zip(pvalues, statistics, strict=True)]


def held_out_skill(data: Data, fold: Integers, predict: Predictor) -> dict[str, Any]:
    """Ordinary cross-validation, for the report: skill is the share of variance predicted."""
    actual, predicted = mean_residuals(data), np.zeros(data.n)
    for held in fold == np.unique(fold)[:, None]:
        residuals = mean_residuals(some_rows(data, ~held))
        predicted[held] = predict(
            ForwardStep(np.flatnonzero(~held), residuals, np.flatnonzero(held))
        )
    missed, total = (np.bincount(data.groups, e**2) for e in (actual - predicted, actual))
    return {
        "predicted": predicted,
        "actual": actual,
        "skill": float(1 - missed.sum() / total.sum()),
        "skill_by_group": 1 - missed / np.where(total > 0, total, np.nan),
    }
