"""The measures that are added up replicate by replicate, in the order of the summary's columns.

A measure is a function of a cell's rows and its truth. It gives a number for each replicate and
output, NaN where there is none, or None if it does not apply. Its aggregate turns those numbers
into the measure and its Monte Carlo error. To add a measure, declare it here, or in
`statistics.py` if it needs all of the replicates at once.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.rates import Adjust, adjusted, covers, rejects, rules_out
from simstudy.core.result import Rows
from simstudy.core.truth import TrueValues
from simstudy.summary.aggregates import Aggregate, Mean, Proportion, RootMean, Spread

RANKED_ESTIMANDS = ("share", "importance")


@dataclass(frozen=True)
class Yardstick:
    """What a cell's rows are judged against."""

    truth: TrueValues
    alpha: float
    adjust: Adjust = "none"
    margin: float | None = None
    estimand: str | None = None


Scores = Callable[[Rows, Yardstick], Floats | None]


@dataclass(frozen=True)
class Measure:
    """It is left empty for a method that does not give the stored number that it `needs`.

    A summary has the `usual` ones without being asked.
    """

    scores: Scores
    aggregate: Callable[[], Aggregate]
    needs: str
    usual: bool = True


MEASURES: dict[str, Measure] = {}


def measure(
    aggregate: Callable[[], Aggregate], needs: str, usual: bool = True
) -> Callable[[Scores], Scores]:
    def declare(scores: Scores) -> Scores:
        MEASURES[scores.__name__] = Measure(scores, aggregate, needs, usual)
        return scores

    return declare


def error_column(name: str) -> str:
    return f"{name.removesuffix('_rate')}_mcse"


def with_any(hits: np.ndarray) -> np.ndarray:
    """With one more column, for a hit on any output. That has no result if one output has none."""
    return np.vstack([hits.T, hits.max(axis=1)]).T


@measure(Proportion, needs="pvalue")
def rejection_rate(rows: Rows, against: Yardstick) -> Floats:
    return with_any(rejects(rows["pvalue"], against.alpha))


@measure(Proportion, needs="pvalue")
def adjusted_rate(rows: Rows, against: Yardstick) -> Floats:
    hits = rejects(rows["pvalue"], against.alpha)
    some = (hits == 1).any(axis=1)  # a correction only raises p-values, so the others need none
    hits[some] = rejects(adjusted(rows["pvalue"][some], against.adjust), against.alpha)
    return with_any(hits)


@measure(Mean, needs="estimate")
def bias(rows: Rows, against: Yardstick) -> Floats:
    return rows["estimate"] - against.truth.at(rows)


@measure(Spread, needs="estimate")
def empirical_se(rows: Rows, against: Yardstick) -> Floats:
    """A truth that changes with the data set is taken out, since it is no error of the method."""
    if against.truth.drawn:
        return rows["estimate"] - np.nan_to_num(against.truth.at(rows))
    return rows["estimate"]


@measure(RootMean, needs="se")
def model_se(rows: Rows, against: Yardstick) -> Floats:
    return rows["se"] ** 2


@measure(RootMean, needs="estimate")
def rmse(rows: Rows, against: Yardstick) -> Floats:
    return (rows["estimate"] - against.truth.at(rows)) ** 2


@measure(Proportion, needs="low")
def coverage(rows: Rows, against: Yardstick) -> Floats:
    return covers(rows, against.truth.at(rows))


@measure(Mean, needs="low")
def interval_width(rows: Rows, against: Yardstick) -> Floats:
    return rows["high"] - rows["low"]


@measure(Proportion, needs="low")
def ruled_out_rate(rows: Rows, against: Yardstick) -> Floats | None:
    return None if against.margin is None else rules_out(rows, against.margin)


@measure(Mean, needs="estimate")
def mean_estimate(rows: Rows, against: Yardstick) -> Floats:
    return rows["estimate"]


@measure(Proportion, needs="estimate")
def first_rate(rows: Rows, against: Yardstick) -> Floats | None:
    """How often each output alone has the largest importance."""
    if against.estimand not in RANKED_ESTIMANDS or rows.shape[1] == 1:
        return None
    largest = rows["estimate"].max(axis=1, keepdims=True)
    top = rows["estimate"] == largest
    return np.where(np.isnan(largest), np.nan, top & (top.sum(axis=1, keepdims=True) == 1))


@measure(Mean, needs="estimate", usual=False)
def mse(rows: Rows, against: Yardstick) -> Floats | None:
    return rmse(rows, against)


@measure(Mean, needs="estimate", usual=False)
def relative_bias(rows: Rows, against: Yardstick) -> Floats:
    truth = against.truth.at(rows)
    return (rows["estimate"] - truth) / np.where(truth == 0, np.nan, truth)


USUAL = {name: measure for name, measure in MEASURES.items() if measure.usual}
