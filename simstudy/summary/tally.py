"""Performance measures of one cell, added up a window of rows at a time.

The formulas are those of Morris, White and Crowther (2019), Statistics in Medicine 38(11).
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.rates import Adjust, adjusted, wilson
from simstudy.core.result import Rows

_MOST_MESSAGES = 50


class Average:
    """Each column's count, mean and variance, leaving out NaN."""

    def __init__(self) -> None:
        self.count: Any = 0
        self._mean: Any = 0.0
        self._squares: Any = 0.0

    def add(self, values: Floats) -> None:
        columns = np.array(values.T, order="C")  # sums along a row are several times faster
        absent = np.isnan(columns)
        count = len(values) - np.count_nonzero(absent, axis=1)
        np.copyto(columns, 0, where=absent)
        mean = columns.sum(axis=1) / np.maximum(count, 1)
        columns -= mean[:, None]
        np.copyto(columns, 0, where=absent)
        shift, share = mean - self._mean, count / np.maximum(self.count + count, 1)
        self._squares += np.einsum("ij,ij->i", columns, columns) + shift**2 * share * self.count
        self._mean += shift * share
        self.count += count

    @property
    def mean(self) -> Any:
        return np.where(self.count > 0, self._mean, np.nan)

    @property
    def sd(self) -> Any:
        return np.sqrt(np.where(self.count > 1, self._squares, np.nan) / (self.count - 1))

    @property
    def mcse(self) -> Any:
        return self.sd / np.sqrt(self.count)


class Rate:
    """Each column's hits among the rows that could be one."""

    def __init__(self) -> None:
        self.hits: Any = 0
        self.count: Any = 0

    def add(self, hit: Any, known: Any) -> None:
        self.hits += np.count_nonzero(hit & known, axis=0)
        self.count += np.count_nonzero(known, axis=0)

    @property
    def value(self) -> Any:
        return np.divide(self.hits, self.count)

    @property
    def mcse(self) -> Any:
        return np.sqrt(self.value * (1 - self.value) / self.count)


class Tally:
    """Rejections have one more column than the rows, for "any". It fails when any output does."""

    def __init__(self, truths: Floats, alpha: float, adjust: Adjust, margin: float | None) -> None:
        self.truths, self.alpha, self.adjust, self.margin = truths, alpha, adjust, margin
        self.replicates = 0
        self.failed = np.zeros(len(truths) + 1, np.int64)
        self.messages: Counter[tuple[int, str]] = Counter()
        self.rates: dict[str, Rate] = defaultdict(Rate)
        self.averages: dict[str, Average] = defaultdict(Average)

    def add_all(self, windows: Iterable[Rows]) -> "Tally":
        for rows in windows:
            self.add(rows)
        return self

    @np.errstate(all="ignore")
    def add(self, rows: Rows) -> None:
        self.replicates += len(rows)
        if rows.errors is not None:
            self._add_failures(rows)
        if "pvalue" in rows.values:
            self._add_decisions(rows["pvalue"])
        if "estimate" in rows.values:
            self.averages["estimate"].add(rows["estimate"])
            self.averages["squared_error"].add((rows["estimate"] - self.truths) ** 2)
        if "se" in rows.values:
            self.averages["variance"].add(rows["se"] ** 2)
        if "low" in rows.values:
            self._add_intervals(rows["low"], rows["high"])

    def add_ranks(self, rows: Rows) -> None:
        """Count how often each output alone has the largest estimate."""
        estimates = rows["estimate"]
        top = estimates == estimates.max(axis=1, keepdims=True)
        known = np.broadcast_to(~np.isnan(estimates).any(axis=1, keepdims=True), rows.shape)
        self.rates["first"].add(top & (top.sum(axis=1, keepdims=True) == 1), known)

    def _add_failures(self, rows: Rows) -> None:
        failed = rows.failed
        self.failed += _with_any(failed).sum(axis=0)
        found = zip(np.nonzero(failed)[1].tolist(), rows.messages[failed], strict=True)
        self.messages.update(found)
        most = _MOST_MESSAGES * rows.shape[1]  # messages that quote a number never repeat
        self.messages = Counter(dict(self.messages.most_common(most)))

    def _add_decisions(self, pvalues: Floats) -> None:
        known, rejected = ~_with_any(np.isnan(pvalues)), _with_any(pvalues <= self.alpha)
        self.rates["rejection"].add(rejected, known)
        # A correction only raises p-values, so the other data sets need none.
        survives = np.zeros_like(rejected)
        candidates = rejected[:, -1]
        survives[candidates] = _with_any(adjusted(pvalues[candidates], self.adjust) <= self.alpha)
        self.rates["adjusted"].add(survives, known)

    def _add_intervals(self, low: Floats, high: Floats) -> None:
        known = ~np.isnan(low)
        covers = (low <= self.truths) & (self.truths <= high)
        self.rates["coverage"].add(covers, known & ~np.isnan(self.truths))
        self.averages["width"].add(high - low)
        if self.margin is not None:
            self.rates["ruled_out"].add((-self.margin < low) & (high < self.margin), known)

    @np.errstate(all="ignore")
    def rejection_measures(self) -> dict[str, Any]:
        """`rejection_min` and `_max` are the rate if no failed replicate rejects, and if all do."""
        rejection, after = self.rates["rejection"], self.rates["adjusted"]
        low, high = wilson(rejection.hits, rejection.count)
        empty = np.where(rejection.count > 0, 0, np.nan)
        return {
            "replicates": self.replicates,
            "failed": self.failed,
            "rejection_rate": rejection.value,
            "rejection_mcse": rejection.mcse,
            "rejection_low": low + empty,
            "rejection_high": high + empty,
            "rejection_min": np.divide(rejection.hits, rejection.count + self.failed) + empty,
            "rejection_max": np.divide(rejection.hits + self.failed, rejection.count + self.failed)
            + empty,
            "adjusted_rate": after.value,
            "adjusted_mcse": after.mcse,
        }

    @np.errstate(all="ignore")
    def estimation_measures(self) -> dict[str, Any]:
        estimate, width = self.averages["estimate"], self.averages["width"]
        known = np.where(np.isnan(self.truths), np.nan, 0)
        estimated = (estimate.count > 0) | (width.count > 0)
        measures = {
            "bias": (estimate.mean - self.truths, estimate.mcse + known),
            "empirical_se": (estimate.sd, estimate.sd / np.sqrt(2 * (estimate.count - 1))),
            "model_se": _root(self.averages["variance"]),
            "rmse": _root(self.averages["squared_error"]),
            "coverage": (self.rates["coverage"].value, self.rates["coverage"].mcse),
            "interval_width": (width.mean, width.mcse),
            "ruled_out_rate": (self.rates["ruled_out"].value, self.rates["ruled_out"].mcse),
            "mean_estimate": (estimate.mean, estimate.mcse),
            "first_rate": (self.rates["first"].value, self.rates["first"].mcse),
        }
        columns = {"truth": np.where(estimated, self.truths, np.nan)}
        for name, (value, mcse) in measures.items():
            columns |= {name: value, f"{name.removesuffix('_rate')}_mcse": mcse}
        return columns

    def commonest_messages(self) -> list[str | None]:
        found: list[str | None] = [None] * (len(self.truths) + 1)
        for (output, message), _ in reversed(self.messages.most_common()):
            found[output] = found[-1] = message
        return found


def _with_any(flags: Any) -> Any:
    return np.column_stack([flags, flags.any(axis=1)])


def _root(squares: Average) -> tuple[Any, Any]:
    """The root of a mean square, and its Monte Carlo error by the delta method."""
    root = np.sqrt(squares.mean)
    return root, squares.mcse / (2 * root)
