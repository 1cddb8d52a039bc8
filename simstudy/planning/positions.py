"""The cells along a question's axis."""

from dataclasses import replace
from math import sqrt

from simstudy.planning.question import Question
from simstudy.study.cells import Cell
from simstudy.support.errors import InputError


def cell_for(question: Question) -> Cell:
    """Draws and tests only the signals on which the decision depends."""
    scenario, method, signals = question.scenario, question.method, (question.signal,)
    if not method.joint and not question.stepwise:
        method = replace(method, signals=signals)
        if method.null.scope == "each" and scenario.only is not None:
            scenario = scenario.only(signals) or scenario
    alpha = question.alpha if question.margin is None else question.level
    return Cell(scenario, question.n or 0, method, question.seed, alpha)


class Positions:
    """Those that can be simulated. The axis narrows to them as its true bounds are met."""

    def __init__(self, question: Question) -> None:
        """Raises `InputError` if there are none."""
        self.question, self.axis = question, question.axis
        self._cells: dict[float, Cell] = {}
        self._own = cell_for(question)
        starts = [self.axis.rounded(start) for start in self.axis.starts]
        self.start = next(filter(self._fits, starts), starts[-1])
        self.cell(self.start)

    def cell(self, position: float) -> Cell:
        if position not in self._cells:
            there = self.question.at(self.axis.value(position))
            # Cutting a scenario down takes time, so cells that can share one do.
            shared = there.scenario is self.question.scenario
            cell = replace(self._own, n=there.n or 0) if shared else cell_for(there)
            cell.scenario.refuse_unfit(cell.n)
            cell.method.refuse_unfit(cell.scenario.layout, cell.rows_kept, there.alpha)
            self._cells[position] = cell
        return self._cells[position]

    def nearest(self, position: float) -> float:
        good, bad = self.start, self.axis.rounded(position)
        if self._fits(bad):
            return bad
        while (middle := self.axis.rounded(sqrt(good * bad))) not in (good, bad):
            good, bad = (middle, bad) if self._fits(middle) else (good, middle)
        self.axis = replace(self.axis, low=good) if bad < good else replace(self.axis, high=good)
        return good

    def _fits(self, position: float) -> bool:
        try:
            self.cell(position)
        except InputError:
            return False
        return True
