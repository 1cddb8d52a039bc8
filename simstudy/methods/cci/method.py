"""The settings of `cci`, and the test of one signal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy.special import stdtr

from simstudy.core.adapters import CONSTANT_SIGNAL, Untestable, each_signal
from simstudy.core.data import Column, Data, Floats, Layout
from simstudy.core.factories import method_factory
from simstudy.core.method import EVERYTHING, Context, Method
from simstudy.core.result import Result
from simstudy.core.settings import Count, Number, Share
from simstudy.core.truth import Null
from simstudy.learners import Learner, LearnerParams, LearnerSetting, make_learner
from simstudy.learners.features import codes_by_appearance, encode, standardised
from simstudy.methods.cci.choices import easier, tuned, tuning_grid
from simstudy.methods.cci.metrics import choose_metric, target_for
from simstudy.methods.cci.problem import Problem, automatic_share, condition_terms, count_terms
from simstudy.methods.permutation import Permuted, Tail, permutation_pvalue
from simstudy.methods.residuals import varies_within
from simstudy.methods.splitting import splitter_for
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_VALUES, refuse_above

DEFAULTS = {"rf": {"n_estimators": 600}, "xgboost": {"n_estimators": 600}}
MOST_CLASSES = 100


@dataclass(frozen=True)
class CciSettings:
    learner: Learner
    permutations: int
    metric: Any
    tail: Tail | None
    within_groups: bool
    degree: int
    interactions: bool
    sample_share: Any
    train_share: float
    parametric: bool
    direction: str
    grid: list[dict[str, Any]]

    def share(self, n: int) -> float:
        return automatic_share(n) if self.sample_share == "auto" else self.sample_share

    def sizes(self, n: int) -> tuple[int, int]:
        """The rows of one draw, and how many of them train."""
        sampled = round(self.share(n) * n)
        return sampled, round(self.train_share * sampled)

    def roles(self, outcome: Any, signal: Any) -> list[tuple[Any, Any]]:
        """Each (predicted, shuffled) pair that the direction allows."""
        pairs = {"outcome": (outcome, signal), "signal": (signal, outcome)}
        return [pair for name, pair in pairs.items() if self.direction in (name, "auto")]


@method_factory
def cci(
    learner: LearnerSetting = "rf",
    learner_params: LearnerParams = None,
    permutations: Annotated[Count, Field(le=1_000_000)] = 160,
    metric: Literal["auto", "rmse", "kappa", "logloss"] | Callable[..., Any] = "auto",
    tail: Tail | None = None,
    within_groups: bool = True,
    degree: Annotated[Count, Field(le=10)] = 3,
    interactions: bool = True,
    sample_share: Literal["auto"] | Annotated[Number, Field(gt=0, le=1)] = "auto",
    train_share: Share = 0.5,
    parametric: bool = False,
    direction: Literal["outcome", "signal", "auto"] = "outcome",
    tune: bool | dict[str, Annotated[list[Any], Field(min_length=1)]] = False,
) -> Method:
    """The predictive permutation test: does the real signal predict better than a shuffled one?

    One held-out score with the real signal is ranked among `permutations` scores with it shuffled,
    each on a new random split. Where Z is categorical the shuffles stay within its groups and the
    p-value is exact under conditional independence. With a continuous Z it is approximate: a
    signal that tracks Z can help a learner that fits Z poorly. The noise of a single split costs
    much power, and RMSE is blind to a link in the spread.

    Thorjussen et al. (2024), as implemented in the R package CCI.

    Parameters
    ----------
    learner : str or estimator
        The model: a name in `simstudy.learners.LEARNERS`, or a scikit-learn estimator.
    learner_params : dict, optional
        The learner's parameters, by scikit-learn's names.
    permutations : int
        The number of shuffled scores. The smallest p-value is 1 / (permutations + 1).
    metric : {"auto", "rmse", "kappa", "logloss"} or callable
        The held-out score. "auto" is RMSE for a number and kappa for categories. A function takes
        the actual and the predicted values.
    tail : {"left", "right"}, optional
        The side on which a metric of your own has its good scores. By default it is found out.
    within_groups : bool
        Whether shuffles stay within the groups of a categorical Z.
    degree : int
        The highest power of each continuous Z that the learner is given.
    interactions : bool
        Whether it is also given the products of pairs of continuous Z.
    sample_share : float or "auto"
        The share of the rows that each score uses. "auto" is all up to 900 rows, and less beyond.
    train_share : float
        The share of those rows that the learner is fitted to.
    parametric : bool
        Whether to take the shuffled scores as normal, which allows smaller p-values.
    direction : {"outcome", "signal", "auto"}
        Which variable is predicted. "auto" takes the one that Z predicts better.
    tune : bool or dict
        Whether to choose the learner's parameters first, or the values to choose among.

    Returns
    -------
    Method
        Gives a p-value for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> method = methods.cci(learner="linear", permutations=39)
    >>> result = analyze("factory.csv", "scrap ~ x1 + x2 | ball_type", method)
    >>> (result.pvalue < 0.001).tolist()
    [False, False]
    """
    if tail and not callable(metric):
        raise InputError("`tail` is only for a metric of your own. Remove it.")
    if parametric and permutations < 3:
        raise InputError("A parametric p-value needs at least 3 permutations. Use more.")
    made = make_learner(learner, learner_params, DEFAULTS)
    grid = tuning_grid(tune, made, learner_params or {})
    for params in grid:
        made.with_params(params)
    settings = CciSettings(
        made, permutations, metric, tail, within_groups, degree, interactions, sample_share,
        train_share, parametric, direction, grid,
    )  # fmt: skip
    sees_the_mean = direction == "outcome" and metric in ("auto", "rmse")
    return Method(
        each_signal(partial(_test, settings)),
        Null("mean" if sees_the_mean else "distribution"),
        takes=EVERYTHING,
        check=partial(_check, settings),
        smallest_pvalue=0.0 if parametric else 1 / (permutations + 1),
        stops_early=not parametric,
        cost=300_000,
        role="approximate",
        exhibit="null_scores",
        fits=made.family,
    )


def _check(settings: CciSettings, layout: Layout, n: int) -> None:
    sampled, trained = settings.sizes(n)
    if min(trained, sampled - trained) < 2:
        fault = f"{trained} rows would train and {sampled - trained} be tested, but each needs 2."
        raise InputError(f"{fault} Use more rows, or change sample_share or train_share.")
    terms = count_terms(len(layout.continuous_z), settings.degree, settings.interactions)
    refuse_above(MAX_VALUES, n * terms, "n times the terms of Z", "Set interactions = false.")
    pairs = (pair for x in layout.signals for pair in settings.roles(layout.outcome, x))
    for target in {target_for(settings.metric, predicted) for predicted, _ in pairs}:
        settings.learner.with_params(next(iter(settings.grid), {})).refuse_unfit(target)
    settings.learner.refuse_unavailable()


def _test(
    settings: CciSettings, data: Data, signal: int, rng: np.random.Generator, context: Context
) -> Result:
    if not varies_within(data.x[signal], data.groups):
        raise Untestable(CONSTANT_SIGNAL)
    learner, permutations, layout = settings.learner, settings.permutations, data.layout
    roles = settings.roles((layout.outcome, data.y), (layout.signals[signal], data.x[signal]))
    problems = list(_problems(settings, data, roles))
    chosen = easier(problems, learner, rng) if len(problems) > 1 else 0
    problem, tail, params = problems[chosen], problems[chosen].metric.tail, {}
    if settings.grid:
        params = tuned(problem, learner, settings.grid, rng, context.threads)
        learner = learner.with_params(params)
    seeds = rng.integers(2**63, size=permutations + 1)
    (observed,) = problem.scores(learner, seeds[:1], shuffled=False)
    scores = problem.scores(learner, seeds[1:], shuffled=True, threads=context.threads)
    stop_above = None if settings.parametric else context.stop_above
    null = permutation_pvalue(observed, scores, permutations, tail, stop_above)
    details = {
        "learner": learner.name,
        "predicted": roles[chosen][0][0].name,
        "tuned": params,
        "permutations": len(null.scores),
        "metric": problem.metric.name,
        "tail": tail,
        "sample_share": settings.share(data.n),
        "train_share": settings.train_share,
        "null_mean": float(null.scores.mean()),
        "null_sd": float(null.scores.std(ddof=1)) if len(null.scores) > 1 else np.nan,
        "null_scores": null.scores,
    }
    pvalue = _parametric_pvalue(observed, null, tail) if settings.parametric else null.pvalue
    return Result(pvalue, statistic=observed, details=details)


def _problems(settings: CciSettings, data: Data, roles: list[tuple[Any, Any]]) -> Iterator[Problem]:
    given = condition_terms(data, settings.degree, settings.interactions)
    splitter = splitter_for(data, settings.within_groups)
    for (column, y), shuffled in roles:
        labels = None
        if target_for(settings.metric, column) == "probabilities":
            y, labels = _as_classes(column, y)
        metric = choose_metric(settings.metric, settings.tail, y, labels)
        classes, tested = 0 if labels is None else len(labels), standardised(encode(*shuffled))
        yield Problem(y, classes, tested, given, splitter, metric, *settings.sizes(data.n))


def _as_classes(column: Column, values: Floats) -> tuple[Floats, Any]:
    """Codes that do not depend on the classes' names, and the name of each code."""
    codes = codes_by_appearance(values)
    found = values[np.unique(codes, return_index=True)[1]]
    if len(found) > MOST_CLASSES:
        fault = f"{column.name!r} has {len(found)} values, too many to predict as classes."
        raise InputError(f"{fault} Merge them, or score a number by RMSE.")
    labels = found if column.levels is None else np.array(column.levels)[found.astype(int)]
    return codes.astype(float), labels


def _parametric_pvalue(observed: float, null: Permuted, tail: Tail) -> float:
    """The chance of one more normal score this far out, with their mean and SD both estimated."""
    count = len(null.scores)
    if np.ptp(null.scores) == 0:
        return null.pvalue
    distance = (observed - null.scores.mean()) / (null.scores.std(ddof=1) * np.sqrt(1 + 1 / count))
    return float(stdtr(count - 1, distance if tail == "left" else -distance))
