"""Random forests: Breiman (2001), Machine Learning 45(1)."""

from collections.abc import Callable, Iterable
from functools import partial
from math import isqrt
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, StrictBool, StrictFloat, StrictInt

from simstudy.core.data import Floats
from simstudy.core.settings import Count
from simstudy.learners.contract import FitRequest, Learner, Predict, Target
from simstudy.learners.growth import grow
from simstudy.learners.threads import in_threads
from simstudy.learners.tree_shap import tree_shap
from simstudy.learners.trees import Rules, Sample, Scratch, Trees, descend
from simstudy.support.errors import InputError

# As in scikit-learn, a whole number counts and a float is a share.
Amount = Annotated[StrictInt, Field(ge=1)] | Annotated[StrictFloat, Field(gt=0, le=1)]

# Trees grow in groves of about this many rows in all, which stay in the processor's cache. The
# size must not depend on the thread count, since it fixes the order in which answers are added.
GROVE_ROWS = 40_000


class Forest(Learner):
    """Node sizes count a row once for each time the bootstrap drew it, as ranger's do."""

    PARAMETERS: ClassVar = {
        "n_estimators": (Count, 100),
        "max_features": (Amount | Literal["sqrt", "log2"] | None, "sqrt"),
        "min_samples_split": (Amount, None),
        "min_samples_leaf": (Amount, 1),
        "max_depth": (Count | None, None),
        "bootstrap": (StrictBool, True),
        "max_samples": (Amount | None, None),
        "criterion": (Literal["squared_error", "gini", "absolute_error"], None),
    }
    OWN_SHAP: ClassVar = True

    def refuse_unfit(self, target: Target) -> None:
        criterion = self.setting("criterion")
        if criterion and (criterion == "gini") != (target == "probabilities"):
            raise InputError(f"criterion = {criterion!r} cannot predict the {target}. Remove it.")

    def _refuse_conflicts(self) -> None:
        self._refuse_idle("max_samples", not self.setting("bootstrap"), "bootstrap is true")

    def _fit(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        groves = [grove.trimmed() for grove in in_threads(*self._plan(x, y, task), task.threads)]
        return partial(_predict, lambda grove: grove, groves, y, task)

    def _fit_for_one_use(self, x: Floats, y: Floats, task: FitRequest) -> Predict:
        return partial(_predict, *self._plan(x, y, task), y, task)

    def _contributions(self, x: Floats, y: Floats, x_test: Floats, task: FitRequest) -> Floats:
        grow_grove, groves = self._plan(x, y, task)
        parts = in_threads(lambda seeds: tree_shap(grow_grove(seeds), x_test), groves, task.threads)
        return sum(parts) / self.setting("n_estimators")

    def _plan(
        self, x: Floats, y: Floats, task: FitRequest
    ) -> tuple[Callable[[Any], Trees], list[Any]]:
        """A function that grows a grove from its trees' seeds, and the seeds of each grove."""
        seeds = np.random.SFC64(task.seed).random_raw(self.setting("n_estimators"))
        size = max(1, GROVE_ROWS // len(y))
        groves = [seeds[first : first + size] for first in range(0, len(seeds), size)]
        sample = Sample.of(x, _outputs(y, task))
        return partial(_grow_grove, sample, self._rules(len(y), x.shape[1], task)), groves

    def _rules(self, rows: int, columns: int, task: FitRequest) -> Rules:
        named = {"sqrt": isqrt(columns), "log2": max(1, columns.bit_length() - 1), None: columns}
        candidates = self.setting("max_features")
        candidates = named.get(candidates) or _count(candidates, columns, int)
        min_split = self.setting("min_samples_split") or (
            11 if task.target == "probabilities" else 6
        )
        draws = _count(self.setting("max_samples") or rows, rows, round)
        min_leaf = _count(self.setting("min_samples_leaf"), rows, np.ceil)
        return Rules(
            median=task.target == "median",
            draws=draws if self.setting("bootstrap") else 0,
            candidates=candidates,
            # In a node too light for two leaves, every column would be tried in vain.
            min_split=max(_count(min_split, rows, np.ceil), 2 * min_leaf),
            min_leaf=min_leaf,
            max_depth=self.setting("max_depth") or rows,
        )


def _count(amount: Any, whole: int, rounding: Callable[[float], Any]) -> int:
    if isinstance(amount, float):
        return max(1, int(rounding(amount * whole)))
    return amount


def _centre(y: Floats, task: FitRequest) -> float:
    """Taken off the outcome so that a large offset costs no digits."""
    return 0.0 if task.target == "probabilities" else np.partition(y, len(y) // 2)[len(y) // 2]


def _outputs(y: Floats, task: FitRequest) -> Floats:
    if task.classes > 2:  # two classes are a number that is 0 or 1
        return (y == np.arange(task.classes)[:, None]).astype(float)
    return (y - _centre(y, task))[None]


def _grow_grove(sample: Sample, rules: Rules, seeds: Any) -> Trees:
    outputs, rows = sample.outputs.shape
    trees = Trees.room_for(len(seeds), rows, outputs)
    grow(sample, rules, seeds, Scratch.of(sample), trees)
    return trees


def _predict(
    get_trees: Callable[[Any], Trees], groves: list[Any], y: Floats, task: FitRequest, x: Floats
) -> Floats:
    """The mean of the trees' means or shares, or the median of their medians."""
    x, summed = np.require(x, float, ["C", "W"]), task.target != "median"

    def answers(grove: Any) -> tuple[int, Floats]:
        trees = get_trees(grove)
        count = len(trees.roots) - 1
        out = np.zeros((1 if summed else count, trees.value.shape[1], len(x)))
        descend(trees, x, summed, np.empty((3, len(x)), np.uint32), out)
        return count, out

    parts = in_threads(answers, groves, task.threads)
    if not summed:
        each_tree = np.concatenate([out[:, 0].T for _, out in parts], axis=1)
        return np.median(each_tree, axis=1, overwrite_input=True) + _centre(y, task)
    mean = _average(parts)
    if task.target == "mean":
        return mean[0] + _centre(y, task)
    return np.column_stack([1 - mean[0], mean[0]]) if task.classes == 2 else mean.T


def _average(parts: Iterable[tuple[int, Floats]]) -> Floats:
    trees, total = 0, np.zeros(1)
    for count, out in parts:
        trees, total = trees + count, total + out[0]
    return total / trees
