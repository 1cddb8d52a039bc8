"""The cells that a check runs, each with its name and its budget."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from simstudy.core.method import Method
from simstudy.core.rates import Rate
from simstudy.core.scenario import Scenario
from simstudy.core.truth import TrueValues
from simstudy.study import Study
from simstudy.study.cells import Cell
from simstudy.study.labels import added_label, scenario_label, swept
from simstudy.testing.findings import Finding
from simstudy.testing.options import DEFAULT_BUDGET, Options
from simstudy.testing.sequential import CheckVerdict

TRUE_NULLS = ("size", "blind_spot")


class Unchecked(NamedTuple):
    """A scenario that a method refused or declined."""

    method: str
    label: str
    reason: str


@dataclass(frozen=True, eq=False)
class Case:
    """A method may decline an `optional` case, by giving no result at all in the first round."""

    scenario: Scenario
    n: int
    method: Method
    options: Options
    label: str
    optional: bool = False
    usual_budget: int | None = None

    @cached_property
    def cell(self) -> Cell:
        """A permutation test must not stop before the highest level that is judged."""
        alpha, levels = self.options.alpha, self.options.levels or ()
        stop = max([alpha, *levels]) if self.method.stops_early else alpha
        return Cell(self.scenario, self.n, self.method, self.options.seed, stop)

    @property
    def budget(self) -> int:
        asked = self.options.max_replicates or self.method.replicates
        return asked or self.usual_budget or DEFAULT_BUDGET

    @property
    def readings(self) -> list[str]:
        """What a rejection means, for each output."""
        return [self.scenario.truth.reading(self.method.null, name) for name in self.cell.outputs]

    @cached_property
    def true_values(self) -> TrueValues:
        return TrueValues.of(self.scenario.truth, self.method.estimand, self.cell.outputs)

    def finding(
        self, signal: str, check: str, verdict: CheckVerdict, rate: Rate | None = None, **more: Any
    ) -> Finding:
        if rate and rate.count:
            more["rate"], more["low"], more["high"] = map(float, (rate.value, *rate.interval()))
        if verdict != "pass" and self.options.reproduce:
            more["reproduce"] = self.options.reproduce(self)
        where = self.scenario.name, self.scenario.effect, self.label, self.n, self.method.name
        return Finding(*where, signal, check, verdict, **more)

    def declined(self, message: str) -> Unchecked:
        name = self.method.name
        return Unchecked(name, self.label, f"Method {name!r} gives no result there: {message}")


def unchecked_notes(unchecked: Sequence[Unchecked]) -> list[str]:
    """One for each method, with the first of its reasons."""
    by_method: dict[str, list[Unchecked]] = {}
    for one in unchecked:
        by_method.setdefault(one.method, []).append(one)
    return [
        f"Not checked on {'; '.join(dict.fromkeys(one.label for one in own))}. {own[0].reason}"
        for own in by_method.values()
    ]


def study_cases(study: Study, options: Options, with_nulls: bool) -> list[Case]:
    """`with_nulls` adds the matching null of each cell in which no null holds."""
    differing = zip(study.scenarios, swept(study.scenarios), strict=True)
    labels = {id(scenario): scenario_label(scenario, own) for scenario, own in differing}
    nulls = dict(zip(map(id, study.scenarios), study.nulls, strict=True))
    cases: dict[Any, Case] = {}

    def add(scenario: Scenario, n: int, method: Method) -> Case:
        label = labels.get(id(scenario), added_label(scenario))
        case = Case(scenario, n, method, options, label, usual_budget=study.replicates)
        return cases.setdefault((id(scenario), n, id(method)), case)

    for cell in study.cells:
        readings, null = add(cell.scenario, cell.n, cell.method).readings, nulls[id(cell.scenario)]
        if with_nulls and null and set(readings).isdisjoint(TRUE_NULLS):
            add(null, cell.n, cell.method)
    return list(cases.values())
