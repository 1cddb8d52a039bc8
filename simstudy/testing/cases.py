"""The cells that a check runs, each with its name and its budget."""

from dataclasses import dataclass
from typing import Any

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.study import Study
from simstudy.study.cells import Cell
from simstudy.study.study import scenario_label, swept
from simstudy.testing.options import DEFAULT_BUDGET, Options

TRUE_NULLS = ("size", "blind_spot")


@dataclass(frozen=True, eq=False)
class Case:
    """A method may decline an `optional` case, by giving no result at all in the first round."""

    cell: Cell
    label: str
    budget: int
    optional: bool = False

    @classmethod
    def of(
        cls, scenario: Scenario, n: int, method: Method, options: Options, **fields: Any
    ) -> "Case":
        # A permutation test must not stop before the highest level that is judged.
        stop = max([options.alpha, *(options.levels or ())])
        cell = Cell(
            scenario, n, method, options.seed, stop if method.stops_early else options.alpha
        )
        budget = options.max_replicates or method.replicates or DEFAULT_BUDGET
        return cls(cell, **{"label": scenario.name, "budget": budget, **fields})

    @property
    def readings(self) -> list[str]:
        """What a rejection means, for each output."""
        truth, null = self.cell.scenario.truth, self.cell.method.null
        return [truth.reading(null, signal) for signal in self.cell.outputs]

    @property
    def true_values(self) -> list[float | None]:
        truth, estimand = self.cell.scenario.truth, self.cell.method.estimand
        return [truth.value(estimand, signal) for signal in self.cell.outputs]

    def place(self, signal: str, **more: Any) -> dict[str, Any]:
        """The fields of a finding that say where it was made, and `more`."""
        scenario = self.cell.scenario
        where = {"scenario": scenario.name, "effect": scenario.effect, "label": self.label}
        return dict(where, n=self.cell.n, method=self.cell.method.name, signal=signal, **more)


def study_cases(study: Study, options: Options, with_nulls: bool) -> list[Case]:
    """`with_nulls` adds the matching null of each cell in which no null holds."""
    differing = zip(study.scenarios, swept(study.scenarios, "name"), strict=True)
    labels = {id(scenario): scenario_label(scenario, own) for scenario, own in differing}
    nulls = dict(zip(map(id, study.scenarios), study.nulls, strict=True))
    cases: dict[Any, Case] = {}

    def add(scenario: Scenario, n: int, method: Method) -> Case:
        label = labels.get(id(scenario), f"{scenario.spec}, added")
        budget = options.max_replicates or method.replicates or study.replicates or DEFAULT_BUDGET
        case = Case.of(scenario, n, method, options, label=label, budget=budget)
        return cases.setdefault((id(scenario), n, id(method)), case)

    for cell in study.cells:
        readings = add(cell.scenario, cell.n, cell.method).readings
        if with_nulls and set(readings).isdisjoint(TRUE_NULLS) and nulls[id(cell.scenario)]:
            add(nulls[id(cell.scenario)], cell.n, cell.method)  # type: ignore[arg-type]
    return list(cases.values())
