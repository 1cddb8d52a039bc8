"""The cells along a question's axis."""

from dataclasses import replace

from simstudy.planning.question import Question
from simstudy.planning.uncertain import with_uncertain_effect
from simstudy.study.cells import Cell
from simstudy.support.errors import InputError

_HALVINGS = 20
_PLUGIN_HALVINGS = 5  # each value that a plug-in refuses costs a new process


def cell_for(question: Question, stream: str) -> Cell:
    """Draws and tests only the signals on which the decision depends.

    The `stream` takes the place of the scenario's, which would change with the outcome's units.
    """
    scenario, method, signals = question.scenario, question.method, (question.signal,)
    if not method.joint and not question.stepwise:
        method = replace(method, signals=signals)
        if method.null.scope == "each" and scenario.only is not None:
            scenario = scenario.only(signals) or scenario
    if question.effect_sd:
        scenario = with_uncertain_effect(scenario, question.effect_sd)
    alpha = question.alpha if question.margin is None else question.level
    return Cell(
        replace(scenario, stream_name=stream), question.n or 0, method, question.seed, alpha
    )


class Positions:
    """Those that can be simulated. The axis narrows to them as its true bounds are met.

    `tests` holds how many tests are corrected for at each.
    """

    def __init__(self, question: Question) -> None:
        """Raises `InputError` if there are none."""
        self.question, self.axis = question, question.axis
        self.tests: dict[float, int] = {}
        self._cells: dict[float, Cell] = {}
        # Cutting a scenario down takes time, so cells that differ only in n share one.
        self._shared = None if question.n else cell_for(question, "plan")
        starts = list(dict.fromkeys(map(self.axis.rounded, self.axis.starts)))
        self.start = next(filter(self.fits, starts), starts[-1 if self._shared else 0])
        self.cell(self.start)

    def cell(self, position: float) -> Cell:
        if position not in self._cells:
            there = self.question.at(self.axis.value(position))
            if self._shared:
                cell = replace(self._shared, n=there.n or 0)
            else:
                name = position if self.axis.surveyed else f"survey {len(self._cells)}"
                cell = cell_for(there, f"plan {name}")
            cell.refuse_unfit()
            self._cells[position], self.tests[position] = cell, there.tests
        return self._cells[position]

    def nearest(self, position: float) -> float:
        bad = self.axis.rounded(position)
        if self.fits(bad):
            return bad
        good = min(self._cells, key=lambda known: abs(known - bad))
        quick = self._shared or self.question.scenario.batched
        # A bound near 0 is 0.
        for _ in range((_HALVINGS if quick else _PLUGIN_HALVINGS) if good else 0):
            if (middle := self.axis.rounded((good + bad) / 2)) in (good, bad):
                break
            good, bad = (middle, bad) if self.fits(middle) else (good, middle)
        self.axis = replace(self.axis, low=good) if bad < good else replace(self.axis, high=good)
        return good

    def fits(self, position: float) -> bool:
        try:
            self.cell(position)
        except InputError:
            return False
        return True
