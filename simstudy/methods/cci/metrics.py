"""How held-out predictions are scored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from simstudy.core.data import Column, Floats
from simstudy.learners import Target
from simstudy.methods.permutation import Tail
from simstudy.support.errors import InputError

_SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Metric:
    """`score(actual, predicted)` takes what the learner gives. `tail` is where good scores lie."""

    name: str
    score: Callable[[Floats, Floats], float]
    target: Target
    tail: Tail


def rmse(actual: Floats, predicted: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(actual - predicted))))


def kappa(actual: Floats, probabilities: Floats) -> float:
    """Cohen's kappa for the likeliest class; 0 where chance alone would agree every time."""
    predicted, classes = probabilities.argmax(axis=1), probabilities.shape[1]
    counts = [np.bincount(codes, minlength=classes) for codes in (actual.astype(int), predicted)]
    chance = counts[0] @ counts[1] / len(actual) ** 2
    return float((np.mean(actual == predicted) - chance) / (1 - chance)) if chance < 1 else 0.0


def log_loss(actual: Floats, probabilities: Floats) -> float:
    given = probabilities[np.arange(len(actual)), actual.astype(int)]
    return float(-np.mean(np.log(np.maximum(given, _SMALLEST_PROBABILITY))))


BUILT_IN = {
    "rmse": Metric("RMSE", rmse, "mean", "left"),
    "kappa": Metric("Kappa", kappa, "probabilities", "right"),
    "logloss": Metric("LogLoss", log_loss, "probabilities", "left"),
}


def target_for(metric: Any, column: Column) -> Target:
    """What the learner must predict for `column` to be scored by this setting of `metric`."""
    if metric == "rmse" and column.classes > 2:
        fault = f"RMSE needs numbers, but {column.name!r} has {column.classes} categories."
        raise InputError(f"{fault} Use the metric Kappa or LogLoss.")
    if isinstance(metric, str) and metric in BUILT_IN:
        return BUILT_IN[metric].target
    return "probabilities" if column.categorical else "mean"


def choose_metric(metric: Any, tail: Tail | None, y: Floats, labels: Any) -> Metric:
    """`labels` names each class code in y, and is None for a number."""
    if metric == "auto":
        return BUILT_IN["rmse" if labels is None else "kappa"]
    if isinstance(metric, str):
        return BUILT_IN[metric]
    name = getattr(metric, "__name__", type(metric).__name__)
    if labels is None:
        return Metric(name, partial(_of_numbers, metric), "mean", tail or _tail_of(metric, y))
    tail = tail or _tail_of(metric, labels[y.astype(int)])
    return Metric(name, partial(_of_labels, metric, labels), "probabilities", tail)


def _of_numbers(metric: Any, actual: Floats, predicted: Floats) -> float:
    return float(metric(actual, predicted))


def _of_labels(metric: Any, labels: Any, actual: Floats, probabilities: Floats) -> float:
    return float(metric(labels[actual.astype(int)], labels[probabilities.argmax(axis=1)]))


def _tail_of(metric: Any, actual: Any) -> Tail:
    """Good scores lie on the side to which perfect predictions move the score of reversed ones."""
    ordered = np.sort(actual)
    with np.errstate(all="ignore"):
        perfect = metric(ordered.copy(), ordered.copy())
        reverse = metric(ordered.copy(), ordered[::-1].copy())
    return "right" if perfect > reverse else "left"
