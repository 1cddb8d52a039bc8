"""One cell's stored rows, with what the study knows of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.result import EXTRA, STORED, TRUTH, NumberNames, Rows, join_rows
from simstudy.core.truth import ANY_SIGNAL, Reading, TrueValues, reading_of_any
from simstudy.study.outline import CellEntry, MethodEntry, Outline, ScenarioEntry
from simstudy.summary.measures import Yardstick

REPLICATE = "replicate"

# One signal's numbers by name, with one entry for each replicate that has a result.
SignalRows = dict[str, Floats]


class RowSource(Protocol):
    def pieces(
        self, key: str, start: int, stop: int, names: NumberNames
    ) -> Iterator[tuple[int, Rows]]: ...

    def windows(self, key: str, count: int) -> Iterator[Rows]: ...

    def effort(self, key: str, count: int) -> Any: ...


@dataclass(frozen=True, eq=False)
class CellRows:
    """`others` has all the cells of the study, by their scenario, n and method."""

    outline: Outline
    cell: CellEntry
    source: RowSource
    others: dict[tuple[int | None, int, int], "CellRows"] = field(repr=False)

    @property
    def scenario(self) -> ScenarioEntry:
        return self.outline.scenarios[self.cell.scenario]

    @property
    def method(self) -> MethodEntry:
        return self.outline.methods[self.cell.method]

    @property
    def null(self) -> "CellRows | None":
        """The same method at the same n, on the scenario's matching null."""
        return self.others.get((self.scenario.null, self.cell.n, self.cell.method))

    @cached_property
    def outputs(self) -> list[str]:
        return self.outline.outputs(self.cell)

    @cached_property
    def signals(self) -> list[str]:
        """Those that have a row in the summary."""
        return self.outputs + [ANY_SIGNAL] * (not self.method.joint)

    @cached_property
    def readings(self) -> list[Reading]:
        """Of each output, and then of "any"."""
        each = [self.scenario.truth.reading(self.method.null, name) for name in self.outputs]
        return [*each, reading_of_any(each)]

    @cached_property
    def truth(self) -> TrueValues:
        return TrueValues.of(self.scenario.truth, self.method.estimand, self.outputs)

    @property
    def exact_up_to(self) -> float:
        """Above this, a p-value may come from a permutation test that was cut short."""
        return self.outline.alpha if self.method.stops_early else 1.0

    @cached_property
    def _names_in_use(self) -> set[str]:
        """By the columns that stand beside a method's own numbers in a table of rows."""
        swept = {*self.scenario.swept, *self.method.swept} - {*STORED, "statistic", TRUTH}
        return {"scenario", "effect", "n", "method", "signal", REPLICATE, *swept}

    def yardstick(self, alpha: float) -> Yardstick:
        outline = self.outline
        return Yardstick(self.truth, alpha, outline.adjust, outline.margin, self.method.estimand)

    def windows(self) -> Iterator[Rows]:
        return self.source.windows(self.cell.key, self.cell.replicates)

    def pieces(
        self, start: int = 0, stop: int | None = None, names: NumberNames = None
    ) -> Iterator[tuple[int, Rows]]:
        stop = self.cell.replicates if stop is None else min(stop, self.cell.replicates)
        return self.source.pieces(self.cell.key, start, stop, names)

    def numbers(self, first: int, rows: Rows) -> dict[str, Any]:
        """Of a piece, all in the shape of its rows, with the replicates' numbers and the truth."""
        own = {EXTRA * (name in self._names_in_use) + name: v for name, v in rows.values.items()}
        known = {
            REPLICATE: np.arange(first, first + len(rows))[:, None],
            TRUTH: self.truth.at(rows),
        }
        return own | {name: np.broadcast_to(values, rows.shape) for name, values in known.items()}

    def sample(self, place: int, names: NumberNames = None) -> SignalRows:
        """Of one of `signals`, without the numbers that it never has.

        "Any" has only the smallest p-value, and no result where one signal has none.
        """
        parts = [self._part(first, rows, place) for first, rows in self.pieces(names=names)]
        found = join_rows(parts).values if parts else {}
        known = {name: v[:, 0] for name, v in found.items() if not np.isnan(v).all()}
        return {REPLICATE: np.empty(0)} | known

    def _part(self, first: int, rows: Rows, place: int) -> Rows:
        numbers = self.numbers(first, rows)
        if place < len(self.outputs):
            kept: Any = ~rows.failed[:, place]
            values = {name: array[:, place][kept, None] for name, array in numbers.items()}
        else:
            kept = ~rows.failed.any(axis=1)
            smallest = rows["pvalue"].min(axis=1)
            values = {REPLICATE: numbers[REPLICATE][kept, :1], "pvalue": smallest[kept, None]}
        return Rows((int(kept.sum()), 1), values)


def rows_by_cell(outline: Outline, source: RowSource) -> list[CellRows]:
    found: dict[tuple[int | None, int, int], CellRows] = {}
    for cell in outline.cells:
        found[cell.scenario, cell.n, cell.method] = CellRows(outline, cell, source, found)
    return list(found.values())
