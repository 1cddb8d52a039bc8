"""The five standard methods: what each takes, and what it refuses."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from simstudy.core.data import Batch, Column, Floats, Layout, Mask
from simstudy.core.factories import method_factory
from simstudy.core.formula import as_categories
from simstudy.core.method import Capability, Context, Method, Unit
from simstudy.core.result import Rows
from simstudy.core.truth import Null
from simstudy.methods.standard.designs import largest_factor, width
from simstudy.methods.standard.inference import side_by_side, test_model
from simstudy.methods.standard.strata import test_strata
from simstudy.support.errors import InputError

_NULL = Null("average_covariance")
_COLUMNS: frozenset[Capability] = frozenset({"continuous_z", "categorical_signals", "counts"})
_CLUSTERED: frozenset[Capability] = _COLUMNS | {"clusters", "time_in_clusters"}
_DIFFERENCE = Unit("difference in {outcome}", per="unit")
_LOG_ODDS_RATIO = Unit("log odds ratio of {event}", per="unit", ratio=True)
_MOST_WORK = 10**11  # rows times columns squared: about half a minute of least squares
_FEW_COLUMNS = 200  # always allowed, since n may be the total of a few counted cells
_MOST_CELLS = 2000
_FEW_VALUES = 10
_DISCRETE = ("binary", "count", "ordinal")


@method_factory
def regression(errors: Literal["robust", "classical"] = "robust") -> Method:
    """Least squares with Z additive: the t-test, ANCOVA and the partial correlation.

    Estimates the slope per unit of the signal, or the difference between its two values. It
    assumes that Z acts through straight lines and main effects, unless the signal was randomised.
    A signal with more categories gets one joint test.

    Parameters
    ----------
    errors : {"robust", "classical"}
        Robust errors allow for unequal spreads (HC3) and for clusters (CR2, with Satterthwaite's
        degrees of freedom). Classical ones assume independent rows with one spread.

    Returns
    -------
    Method
        Gives a p-value, an estimate, its standard error and an interval for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> result = analyze("trial.csv", "score ~ drug | clinic + sex + age", methods.regression())
    >>> result[["estimate", "se"]].round(2).values.tolist()
    [[3.68, 1.25]]
    """
    # The robust joint test takes each row for a cluster, so it needs counted rows written out.
    takes = _CLUSTERED - {"counts"} if errors == "robust" else _COLUMNS
    return _model(partial(test_model, errors), "slope", takes, _DIFFERENCE)


@method_factory
def logistic() -> Method:
    """Logistic regression with Z additive, for an outcome with two values.

    Estimates the log odds ratio per unit of the signal, given all of Z. The p-value is the
    likelihood ratio's, and the interval is Wald's. With clusters both come from CR2 errors and
    Satterthwaite's degrees of freedom. A signal that separates the outcome gives no result.

    Returns
    -------
    Method
        Gives a p-value, an estimate, its standard error and an interval for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> result = analyze("trial.csv", "recovered ~ drug | clinic + sex + age", methods.logistic())
    >>> result[["estimate", "se"]].round(2).values.tolist()
    [[0.7, 0.27]]
    """
    method = _model(_test_logistic, "log_odds_ratio", _CLUSTERED, _LOG_ODDS_RATIO)
    return replace(method, suited_by={"outcome": "binary"}, outcomes=("binary",))


@method_factory
def poisson() -> Method:
    """Poisson regression with Z additive, for counts that may be overdispersed.

    Estimates the log rate ratio per unit of the signal. The variance is taken to be a multiple of
    the mean, which Pearson's statistic estimates (quasi-Poisson). With clusters it comes from CR2
    errors and Satterthwaite's degrees of freedom.

    Returns
    -------
    Method
        Gives a p-value, an estimate, its standard error and an interval for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> result = analyze("trial.csv", "visits ~ drug | clinic + sex + age", methods.poisson())
    >>> result[["estimate", "se"]].round(2).values.tolist()
    [[-0.28, 0.09]]
    """
    unit = Unit("log rate ratio of {count}", per="unit", ratio=True)
    method = _model(_test_poisson, "log_rate_ratio", _CLUSTERED, unit)
    return replace(method, suited_by={"outcome": "count"}, outcomes=_DISCRETE)


@method_factory
def mixed() -> Method:
    """A linear model with a random intercept for each cluster, fitted by REML.

    Estimates the slope per unit of the signal, with Satterthwaite's degrees of freedom. It assumes
    that Z is additive, that any two rows of a cluster are equally alike, and that the signal has
    one slope within and between clusters.

    Returns
    -------
    Method
        Gives a p-value, an estimate, its standard error and an interval for each signal.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> formula = "score ~ tutored | baseline + cluster(school)"
    >>> result = analyze("schools.csv", formula, methods.mixed())
    >>> result[["estimate", "se"]].round(2).values.tolist()
    [[0.43, 0.25]]
    """
    method = _model(partial(test_model, "mixed"), "slope", _COLUMNS | {"clusters"}, _DIFFERENCE)
    return replace(method, check=_check_mixed, suited_by={"cluster_size": 5, "icc": 0.2})


@method_factory
def cmh() -> Method:
    """The Cochran-Mantel-Haenszel test of two categorical variables within strata.

    The strata are all combinations of Z's categories, and may be as small as pairs. There is no
    continuity correction. With two values each, it estimates the common log odds ratio. With more
    it is the test of general association, and estimates nothing. A signal or outcome that is a
    number counts as categories if it has at most 10 values.

    Returns
    -------
    Method
        Gives a p-value for each signal, and for two values an estimate, its standard error and an
        interval.

    Examples
    --------
    >>> from simstudy import analyze, methods
    >>> result = analyze("trial.csv", "recovered ~ drug | clinic", methods.cmh())
    >>> result[["estimate", "se"]].round(2).values.tolist()
    [[0.61, 0.26]]
    """
    return Method(
        _test_cmh,
        _NULL,
        "common_log_odds_ratio",
        takes=frozenset({"categorical_signals", "categorical_outcome", "counts"}),
        check=_check_cells,
        unit=replace(_LOG_ODDS_RATIO, quantity="common log odds ratio of {event}"),
        cost=2,
        suited_by={"outcome": "binary", "signal_shape": "binary"},
        outcomes=_DISCRETE,
        most_values=_FEW_VALUES,
    )


def _model(test: Any, estimand: str, takes: frozenset[Capability], unit: Unit) -> Method:
    takes |= {"categorical_outcome"}  # so that `check` can name a better mend
    return Method(test, _NULL, estimand, takes, _check_model, unit=unit, cost=2, additive_z=True)


def _check_model(layout: Layout, n: int, absorbs: bool = True) -> None:
    if (classes := layout.outcome.classes) > 2:
        raise InputError(f"{layout.outcome.name!r} has {classes} categories. Use cmh or auto.")
    absorbed = largest_factor(layout) if absorbs else None
    others = [column for i, column in enumerate(layout.conditions) if i != absorbed]
    columns = sum(map(width, others)) + max(map(width, layout.signals))
    if columns > _FEW_COLUMNS and n * columns**2 > _MOST_WORK:
        raise InputError(
            f"{columns:,} columns on {n:,} rows are too many to fit. Merge categories, or use auto."
        )


def _check_mixed(layout: Layout, n: int) -> None:
    if layout.cluster is None:
        raise InputError(
            "it needs clusters. Add cluster(name) to the formula or `cluster_size` to the "
            "scenario, or use regression."
        )
    _check_model(layout, n, absorbs=False)


def _check_cells(layout: Layout, n: int) -> None:
    cells = max(layout.outcome.classes, 2) * max(signal.classes for signal in layout.signals)
    if cells > _MOST_CELLS:
        raise InputError(f"a table of {cells:,} cells is too large. Merge categories, or use auto.")


def _as_codes(values: Floats, most: int) -> tuple[Floats, Mask]:
    """Each set's values numbered upwards from 0; and, as (sets, 1), whether it has too many."""
    if ((values == 0) | (values == 1)).all():
        return values, np.zeros((len(values), 1), bool)
    order, codes = np.argsort(values, axis=1), np.zeros(values.shape)
    rises = np.diff(np.take_along_axis(values, order, axis=1), axis=1) > 0
    np.put_along_axis(codes, order[:, 1:], rises.cumsum(axis=1), axis=1)
    unfit = codes.max(axis=1, keepdims=True) >= most
    return codes * ~unfit, unfit


def _refusing(rows: Rows, unfit: Mask, reason: str) -> Rows:
    """Data of the wrong type fail for that reason, whatever else a fit made of them."""
    if not unfit.any():
        return rows
    failed = rows.failing(unfit, reason)
    return replace(failed, errors=np.where(unfit, reason, failed.messages))


def _refusing_outcome(rows: Rows, unfit: Mask, reason: str, context: Context) -> Rows:
    """A user's own table is refused outright."""
    if context.detailed and unfit.any():
        raise InputError(f"{reason}.")
    return _refusing(rows, unfit, reason)


def _test_logistic(batch: Batch, context: Context) -> Rows:
    y, unfit = _as_codes(batch.y, 2)
    reason = (
        f"logistic needs an outcome with two values, but {batch.layout.outcome.name!r} has more. "
        "Use regression, or poisson for counts"
    )
    rows = test_model("logistic", replace(batch, y=y), context)
    return _refusing_outcome(rows, unfit, reason, context)


def _test_poisson(batch: Batch, context: Context) -> Rows:
    unfit = (batch.y != np.abs(np.rint(batch.y))).any(axis=1, keepdims=True)
    counts = replace(batch, y=batch.y * ~unfit) if unfit.any() else batch
    reason = (
        f"poisson needs counts, but {batch.layout.outcome.name!r} has fractions or negative "
        "values. Use regression"
    )
    return _refusing_outcome(test_model("poisson", counts, context), unfit, reason, context)


def _test_cmh(batch: Batch, context: Context) -> Rows:
    outcome, found = batch.layout.outcome, []
    y, outcomes, unfit = _category_codes(outcome, batch.y)
    for j in context.tested:
        signal = batch.layout.signals[j]
        x, categories, many = _category_codes(signal, batch.x[:, j])
        rows = test_strata(batch, x * outcomes + y, (categories, outcomes), context)
        found.append(_refusing(rows, many, _needs_categories(signal, "logistic")))
    reason = _needs_categories(outcome, "regression")
    return _refusing_outcome(side_by_side(found), unfit, reason, context)


def _category_codes(column: Column, values: Floats) -> tuple[Floats, int, Mask]:
    """Codes, how many there may be, and the sets in which a number has too many values."""
    if column.categorical:
        return values, max(column.classes, 2), np.zeros((len(values), 1), bool)
    codes, unfit = _as_codes(values, _FEW_VALUES)
    return codes, 2 if codes.max() < 2 else _FEW_VALUES, unfit


def _needs_categories(column: Column, other: str) -> str:
    return (
        f"cmh needs categories, but {column.name!r} is a number with over {_FEW_VALUES} values. "
        f"Use {other}, or write {as_categories(column.name)} if it holds categories"
    )
