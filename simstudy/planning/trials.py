"""The cells that a question is simulated in, and what their rows mean for it."""

from collections import Counter
from dataclasses import dataclass, field, replace
from math import copysign, sqrt

import numpy as np

from simstudy.core.data import Floats
from simstudy.core.rates import adjusted
from simstudy.core.result import Rows
from simstudy.core.scenario import Scenario
from simstudy.engine import Engine
from simstudy.engine.driving import Rounds
from simstudy.planning.curve import Goal, Seen
from simstudy.planning.question import Question
from simstudy.planning.search import Round
from simstudy.study.cells import Cell
from simstudy.support.errors import InputError

_FIRST_N = 100
_MARGIN_STEEPNESS = 1.45  # the slope of 2 * ndtr(t - 1.96) - 1 where that is 80%, over a z-test's
_EFFECT_RANGE = 1e6  # either side of the scenario's own effect


def cell_for(question: Question, scenario: Scenario, n: int) -> Cell:
    """Draws and tests only the signals on which the decision depends."""
    method, signals = question.method, (question.signal,)
    if not method.joint and not question.stepwise:
        method = replace(method, signals=signals)
        if method.null.scope == "each" and scenario.only is not None:
            scenario = scenario.only(signals) or scenario
    alpha = question.alpha if question.margin is None else question.level
    return Cell(scenario, n, method, question.seed, alpha)


class Axis:
    """The positions that can be simulated. Their bounds are found by trying, as they are met."""

    def __init__(self, question: Question) -> None:
        """Raises `InputError` if there are none."""
        self.question, self.whole = question, question.n is None
        self._cells: dict[float, Cell] = {}
        if self.whole:
            self._template = cell_for(question, question.scenario, 0)
            self.low, self.high = 1.0, float(question.effort.max_n)
            tries = [min(_FIRST_N * 2**k, self.high) for k in range(18)]
        else:
            effect = abs(question.scenario.effect or 0.1)
            self.low, self.high = effect / _EFFECT_RANGE, effect * _EFFECT_RANGE
            tries = [effect]
        self.start = next(filter(self._fits, map(self._rounded, tries)), self._rounded(tries[-1]))
        self.cell(self.start)

    def scenario(self, position: float) -> Scenario:
        """An effect keeps the sign of the scenario's own."""
        own = self.question.scenario
        return own if self.whole else own.with_settings(effect=copysign(position, own.effect or 1))

    def cell(self, position: float) -> Cell:
        if position not in self._cells:
            if self.whole:
                cell = replace(self._template, n=int(position))
            else:
                cell = cell_for(self.question, self.scenario(position), self.question.n or 0)
            cell.scenario.refuse_unfit(cell.n)
            cell.method.refuse_unfit(cell.scenario.layout, cell.n, self.question.alpha)
            self._cells[position] = cell
        return self._cells[position]

    def nearest(self, position: float) -> float:
        good, bad = self.start, self._rounded(min(max(position, self.low), self.high))
        if self._fits(bad):
            return bad
        while (middle := self._rounded(sqrt(good * bad))) not in (good, bad):
            good, bad = (middle, bad) if self._fits(middle) else (good, middle)
        self.low, self.high = (good, self.high) if bad < good else (self.low, good)
        return good

    def _rounded(self, position: float) -> float:
        return round(position) if self.whole else float(f"{position:.5g}")

    def _fits(self, position: float) -> bool:
        try:
            self.cell(position)
        except InputError:
            return False
        return True


@dataclass
class Trials:
    """The replicates run along one axis. A copy with another question reads the same rows."""

    engine: Engine
    question: Question
    axis: Axis
    rows: dict[float, Rows] = field(default_factory=dict)

    @property
    def goal(self) -> Goal:
        question, exponent = self.question, 0.5 if self.axis.whole else 1.0
        steepness = _MARGIN_STEEPNESS if question.margin else 1.0
        return Goal(question.power, question.level, exponent, steepness)

    @property
    def spent(self) -> int:
        return sum(map(len, self.rows.values()))

    @property
    def mute(self) -> bool:
        """The method runs, but gives nothing to decide on. No other position would mend that."""
        return bool(self.rows) and all(
            rows.errors is None and self._needed not in rows.values for rows in self.rows.values()
        )

    @property
    def _needed(self) -> str:
        return "low" if self.question.margin else "pvalue"

    def run(self, more: Round) -> Rounds[None]:
        counts = {at: len(self.rows.get(at, ())) + count for at, count in more.items()}
        yield {self.axis.cell(at): count for at, count in counts.items()}
        for at, count in counts.items():
            self.rows[at] = self.engine.rows(self.axis.cell(at), 0, count)

    def seen(self) -> Seen:
        return {at: np.sort(self._pvalues(at)) for at in self.rows}

    def hits(self, position: float) -> int:
        return int(np.count_nonzero(self._pvalues(position) <= self.question.level))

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
        return self.axis.cell(position).outputs.index(self.question.signal)

    def _pvalues(self, position: float) -> Floats:
        """Where only the decision means anything, it stands as 0 or infinity."""
        question, rows, column = self.question, self.rows[position], self._column(position)
        pvalues = rows["pvalue"][:, column]
        if (margin := question.margin) is not None:
            hit = (-margin < rows["low"][:, column]) & (rows["high"][:, column] < margin)
        elif question.stepwise:
            hit = adjusted(rows["pvalue"], question.adjust)[:, column] <= question.alpha
        elif question.method.smallest_pvalue:
            hit = pvalues * question.tests <= question.alpha
        else:
            return np.where(np.isnan(pvalues), np.inf, pvalues)
        return np.where(hit, 0, np.inf)
