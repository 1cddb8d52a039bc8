"""Each input's share of a model's SHAP values."""

from dataclasses import replace
from functools import partial

import numpy as np

from simstudy.core.adapters import Untestable, shared_fit
from simstudy.core.data import Data
from simstudy.core.factories import method_factory
from simstudy.core.method import Context, Method, Unit
from simstudy.core.result import Result
from simstudy.core.settings import Count
from simstudy.core.streams import Rng
from simstudy.core.truth import Null
from simstudy.learners import Learner, LearnerParams, LearnerSetting
from simstudy.methods.fitting import FOR_IMPORTANCE, Fitter, all_inputs, check_fit, learner_for
from simstudy.methods.splitting import splitter_for


@method_factory
def shap_importance(
    learner: LearnerSetting = "xgboost", learner_params: LearnerParams = None, rows: Count = 200
) -> Method:
    """Each signal's share of the absolute SHAP values of a model of all signals and Z; no p-value.

    Describes what one model uses, given the other signals, which is not the same as a link:
    correlated signals split their credit in a way that depends on the learner, a signal that
    only corrects another gets some, and so does noise. The shares of the signals and of Z add
    up to 1. The model is fitted to all rows and explained on `rows` of them. Learners other than
    xgboost, rf and linear need the `shap` extra.

    Lundberg and Lee (2017), Advances in Neural Information Processing Systems 30.

    Parameters
    ----------
    learner : str or estimator
        The model: a name in `simstudy.learners.LEARNERS`, or a scikit-learn estimator.
    learner_params : dict, optional
        The learner's parameters, by scikit-learn's names.
    rows : int
        The most rows whose predictions are explained.

    Returns
    -------
    Method
        Gives each signal's share as its estimate.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.shap_importance(learner="linear")
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> result.estimate.round(1).tolist()
    [0.0, 0.0]
    """
    made = learner_for("mean", learner, learner_params, FOR_IMPORTANCE)
    made.refuse_contributions()
    return Method(
        shared_fit(partial(_shares, made, rows)),
        Null("mean", "given_others"),
        estimand="share",
        takes=frozenset({"continuous_z", "categorical_signals"}),
        check=partial(check_fit, made, 0),
        smallest_pvalue=None,
        unit=Unit("share of the model's SHAP values"),
        cost=7000,
        role="importance",
        exhibit="shares",
        fits=made.family,
    )


def _shares(learner: Learner, rows: int, data: Data, rng: Rng, context: Context) -> list[Result]:
    # Indicator columns come in order of first appearance, and a tree breaks ties by column.
    order = np.lexsort((*data.x, data.y))
    data = replace(data, x=data.x[:, order], y=data.y[order], z=data.z[:, order])
    inputs, owners = all_inputs(data)
    evenly = np.linspace(0, data.n, min(rows, data.n), endpoint=False).astype(int)
    explained = inputs[splitter_for(data).order(rng)[evenly]]
    seed = Fitter.of(learner, rng, context).seed
    parts = learner.contributions(inputs, data.y, explained, seed=seed, threads=context.threads)
    # A category's indicators are one input, so their parts are added before the sign is dropped.
    starts = np.unique(owners, return_index=True)[1]
    credit = np.abs(np.add.reduceat(parts, starts, axis=1)).sum(axis=0)
    if not credit.any():
        raise Untestable("the model uses none of its inputs")
    of_z, shares = np.split(credit / credit.sum(), [len(data.z)])
    details = {"learner": learner.name, "z_share": float(of_z.sum())}
    return [Result(estimate=float(shares[signal]), details=details) for signal in context.tested]
