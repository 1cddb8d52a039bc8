"""The five standard methods: what each takes, and what it refuses."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

from simstudy.core.data import Layout
from simstudy.core.factories import method_factory
from simstudy.core.method import Capability, Method, Unit
from simstudy.core.truth import Null
from simstudy.methods.standard.designs import largest_factor, width
from simstudy.methods.standard.discrete import (
    MOST_CATEGORIES,
    test_cmh,
    test_logistic,
    test_poisson,
)
from simstudy.methods.standard.inference import test_model
from simstudy.support.errors import InputError

_NULL = Null("average_covariance")
_COLUMNS: frozenset[Capability] = frozenset({"continuous_z", "categorical_signals", "counts"})
_CLUSTERED: frozenset[Capability] = _COLUMNS | {"clusters", "time_in_clusters"}
_DIFFERENCE = Unit("difference in {outcome}", per="unit")
_LOG_ODDS_RATIO = Unit("log odds ratio of {event}", per="unit", ratio=True)
_MOST_WORK = 10**11  # rows times columns squared: about half a minute of least squares
_FEW_COLUMNS = 200  # always allowed, since n may be the total of a few counted cells
_MOST_CELLS = 2000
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
    method = _model(test_logistic, "log_odds_ratio", _CLUSTERED, _LOG_ODDS_RATIO)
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
    method = _model(test_poisson, "log_rate_ratio", _CLUSTERED, unit)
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
        test_cmh,
        _NULL,
        "common_log_odds_ratio",
        takes=frozenset({"categorical_signals", "categorical_outcome", "counts"}),
        check=_check_cells,
        unit=replace(_LOG_ODDS_RATIO, quantity="common log odds ratio of {event}"),
        cost=2,
        suited_by={"outcome": "binary", "signal_shape": "binary"},
        outcomes=_DISCRETE,
        most_values=MOST_CATEGORIES,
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
