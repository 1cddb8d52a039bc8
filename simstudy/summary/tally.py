"""The measures and failures of one cell, added up a window of rows at a time."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from simstudy.core.rates import Rate
from simstudy.core.result import TRUTH, Rows
from simstudy.summary.aggregates import Mean
from simstudy.summary.measures import USUAL, Measure, Yardstick, error_column, with_any

_MOST_MESSAGES = 50


class Tally:
    """Its results have a place for each output, and a last one for "any" of them."""

    def __init__(self, against: Yardstick, measures: Mapping[str, Measure] = USUAL) -> None:
        self.against, self.measures, self.replicates = against, measures, 0
        self.failed = np.zeros(len(against.truth.fixed) + 1, np.int64)
        self._drawn_truth = Mean()
        self.messages: Counter[tuple[int, str]] = Counter()
        self.aggregates: dict[str, Any] = {
            name: measure.aggregate() for name, measure in measures.items()
        }

    @np.errstate(all="ignore")
    def add(self, rows: Rows) -> None:
        self.replicates += len(rows)
        if rows.errors is not None:
            self._add_failures(rows)
        if self.against.truth.drawn:
            self._drawn_truth.add(self.against.truth.at(rows))
        for name, measure in self.measures.items():
            if measure.needs in rows.values:
                scores = measure.scores(rows, self.against)
                if scores is not None:
                    self.aggregates[name].add(scores)

    def _add_failures(self, rows: Rows) -> None:
        failed = rows.failed
        self.failed += with_any(failed).sum(axis=0)
        found = zip(np.nonzero(failed)[1].tolist(), rows.messages[failed], strict=True)
        self.messages.update(found)
        most = _MOST_MESSAGES * rows.shape[1]  # messages that quote a number never repeat
        self.messages = Counter(dict(self.messages.most_common(most)))

    @np.errstate(all="ignore")
    def columns(self) -> dict[str, Any]:
        """Each measure and its Monte Carlo error, as the summary has them."""
        columns = {"replicates": self.replicates, "failed": self.failed}
        for name, aggregate in self.aggregates.items():
            value, error = map(self._padded, aggregate.with_error())
            columns |= {name: value, error_column(name): error}
            if name == "rejection_rate":
                columns |= self._bounds(aggregate.rate)
            elif name == "adjusted_rate" and "mean_estimate" in self.aggregates:
                columns[TRUTH] = self._truth()
        return columns

    def _truth(self) -> Any:
        """Where the method estimates it. One that is drawn is averaged."""
        truth = self.against.truth
        values = self._drawn_truth.with_error()[0] if truth.drawn else truth.fixed
        estimated = sum(self.aggregates[name].count for name in ("mean_estimate", "interval_width"))
        return self._padded(np.where(estimated, values, np.nan))

    def _bounds(self, rate: Rate) -> dict[str, Any]:
        """The interval; and the rate if no failed replicate would have rejected, and if all."""
        low, high = rate.interval()
        tried = np.where(rate.count, rate.count + self.failed, np.nan)
        least, most = rate.hits / tried, (rate.hits + self.failed) / tried
        bounds = {"low": low, "high": high, "min": least, "max": most}
        return {f"rejection_{name}": values for name, values in bounds.items()}

    def _padded(self, values: Any) -> Any:
        padded = np.full(len(self.failed), np.nan)
        padded[: np.size(values)] = values
        return padded

    def commonest_messages(self) -> list[str | None]:
        found: list[str | None] = [None] * len(self.failed)
        for (output, message), _ in reversed(self.messages.most_common()):
            found[output] = found[-1] = message
        return found
