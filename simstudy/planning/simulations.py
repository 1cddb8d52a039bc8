"""The replicates run for a question, and what they mean for it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.rates import Rate, adjusted, rejects, rules_out
from simstudy.core.result import Rows
from simstudy.engine.driving import Rounds
from simstudy.engine.runner import Engine
from simstudy.planning.axis import Axis
from simstudy.planning.curve import Seen
from simstudy.planning.positions import Positions
from simstudy.planning.question import Question
from simstudy.planning.search import MoreReplicates


@dataclass
class Simulations:
    """The replicates run along one axis. A copy with another question reads the same rows.

    `earlier` counts those along the axes before it.
    """

    engine: Engine
    question: Question
    positions: Positions
    rows: dict[float, Rows] = field(default_factory=dict)
    earlier: int = 0

    @property
    def spent(self) -> int:
        return self.earlier + sum(map(len, self.rows.values()))

    def start_along(self, axis: Axis) -> None:
        self.question, self.earlier, self.rows = replace(self.question, axis=axis), self.spent, {}
        self.positions = Positions(self.question)

    @property
    def gives_nothing(self) -> bool:
        """The method runs, but gives nothing to decide on. No other position would mend that."""
        return bool(self.rows) and all(
            rows.errors is None and self._needed not in rows.values for rows in self.rows.values()
        )

    @property
    def _needed(self) -> str:
        return "low" if self.question.margin else "pvalue"

    def near(self, position: float, changes: Iterable[float]) -> list[float]:
        moved = (self.question.goal.moved(position, change) for change in changes)
        return list(dict.fromkeys(map(self.positions.nearest, moved)))

    def run(self, more: MoreReplicates) -> Rounds[None]:
        counts = {at: len(self.rows.get(at, ())) + count for at, count in more.items()}
        yield {self.positions.cell(at): count for at, count in counts.items()}
        for at, count in counts.items():
            self.rows[at] = self.engine.rows(self.positions.cell(at), 0, count)

    def seen(self) -> Seen:
        return {at: np.sort(self.pvalues(at)) for at in self.rows}

    def rate(self, position: float) -> Rate:
        return Rate.of(rejects(self.pvalues(position), self.question.level))

    def failures(self) -> Counter[str]:
        """The replicates that gave nothing to decide on, by message."""
        word = "interval" if self.question.margin else "p-value"
        found: Counter[str] = Counter()
        for at, rows in self.rows.items():
            lacking = np.isnan(rows[self._needed][:, self._column(at)])
            if lacking.any():
                messages = rows.messages[lacking, self._column(at)]
                found.update(message or f"the method gave no {word}" for message in messages)
        return found

    def _column(self, position: float) -> int:
        return self.positions.cell(position).outputs.index(self.question.signal)

    def pvalues(self, position: float) -> Floats:
        """Where only the decision means anything, it stands as 0 or infinity."""
        question, rows, column = self.question, self.rows[position], self._column(position)
        pvalues = rows["pvalue"][:, column]
        if self.positions.question.tests == question.tests:  # the setting may add signals
            pvalues = pvalues * (self.positions.tests[position] / question.tests)
        if question.margin is not None:
            hits = rules_out(rows, question.margin)[:, column]
        elif question.stepwise:
            hits = rejects(adjusted(rows["pvalue"], question.adjust)[:, column], question.alpha)
        elif question.method.smallest_pvalue:
            hits = rejects(pvalues * question.tests, question.alpha)
        else:
            return np.where(np.isnan(pvalues), np.inf, pvalues)
        return np.where(hits == 1, 0, np.inf)
