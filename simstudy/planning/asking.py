"""Turn what the user asked into questions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import product
from math import inf
from typing import Annotated, Any

from pydantic import Field

from simstudy import scenarios as scenario_registry
from simstudy.core.method import Method
from simstudy.core.rates import Adjust
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Count, Number, Positive, Share, Whole, as_list, checked, show
from simstudy.planning.axis import Axis
from simstudy.planning.effort import SearchEffort, effort_for
from simstudy.planning.headcount import EVEN_ROWS, rows_axis
from simstudy.planning.question import Question, signal_for
from simstudy.planning.settings import (
    CLUSTERING,
    FIRST_CLUSTERING,
    having,
    own_name,
    with_a_value,
    with_axis,
)
from simstudy.study.given import Scenarios, as_records
from simstudy.study.labels import swept
from simstudy.study.specs import build
from simstudy.study.study import Study
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_REPLICATES, MAX_ROWS

_LEAST_BUDGET = 2000
# A scenario, the settings that tell it from others, its n, and its axis unless that is n.
_Case = tuple[Scenario, dict[str, Any], int | None, Axis | None]


@dataclass(frozen=True)
class PlanRequest:
    power: Annotated[Share, Field(le=0.9999)]
    solve: str | None
    n: Annotated[Count, Field(le=MAX_ROWS)] | None
    adjust: Adjust
    margin: Positive | None
    alpha: Share
    signal: str | None
    max_n: Annotated[Count, Field(le=MAX_ROWS)] | None
    precision: Annotated[Share, Field(ge=0.001, le=0.5)] | None
    budget: Annotated[Count, Field(ge=100, le=MAX_REPLICATES)] | None
    seed: Whole
    effect_sd: Annotated[Number, Field(ge=0)] | None
    prices: dict[str, float] | None
    vary: str | None

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = checked(entry.name, getattr(self, entry.name), entry.type)
            object.__setattr__(self, entry.name, value)
        if self.power <= self.alpha:
            raise InputError(f"A power of {self.power:g} is not above alpha. Ask for 0.8, say.")
        if self.solve == "n" and self.n:
            raise InputError("n is both given and solved for. Remove it, or solve for the effect.")
        if self.solved == "effect" and self.margin:
            raise InputError("A margin is ruled out whatever the effect. Remove n, or the margin.")
        if self.effect_sd and self.margin:
            raise InputError("An uncertain effect may pass the margin. Remove one of the two.")
        if self.vary and not self.prices:
            raise InputError(f'To vary {self.vary}, give the costs too: --cost "row=20", say.')
        rows = [price for key, price in (self.prices or {}).items() if key != "cluster"]
        if self.vary in CLUSTERING and not any(rows):
            raise InputError("If rows cost nothing, no cluster is too large. Give `row` a cost.")
        if self.vary and (self.solved != "n" or self.vary == "n"):
            raise InputError("The cheapest design has an n of its own. Remove n, or vary nothing.")

    @property
    def solved(self) -> str:
        return self.solve or ("effect" if self.n else "n")


def scenarios_for(given: Study | Scenarios, request: PlanRequest) -> list[Scenario]:
    """A SPEC may lack the very setting that is sought, or have a default for it that is unfit."""
    if isinstance(given, Study):
        return list(given.scenarios)
    name, made = request.vary or request.solved, list[Scenario]()
    first = {"effect": 0.0} | dict.fromkeys(CLUSTERING, FIRST_CLUSTERING)
    for item in as_list(given) or [[]]:
        try:
            made += as_records(item, scenario_registry, Scenario)
        except InputError as fault:
            if not isinstance(item, str) or name not in first or name in item or ".py:" in item:
                raise
            try:
                made += build(scenario_registry, item, {name: first[name]})
            except InputError:
                raise fault from None
    return made


def questions(
    scenarios: Sequence[Scenario],
    methods: Sequence[Method],
    request: PlanRequest,
    study: Study | None,
) -> Iterator[Question]:
    if request.solved in CLUSTERING and not request.n and not study:
        # With the other of the two given, this is the same as asking for n.
        [other] = set(CLUSTERING) - {request.solved}
        if all(scenario.settings.get(other) for scenario in scenarios):
            request = replace(request, solve="n")
    cases = (
        _for_rows(scenarios, request)
        if request.solved == "n"
        else _for_setting(scenarios, request, study)
    )
    null_margin = study.margin if study and request.solved == "n" else None
    for (scenario, own, n, axis), method in product(list(cases), methods):
        if method.skips(scenario.name):
            continue
        if request.effect_sd and scenario.effect is None:
            raise InputError(f"Scenario {scenario.name!r} has no `effect` that could be uncertain.")
        signal = signal_for(scenario, method, request.signal)
        effort = _effort(scenario, method, request, axis)
        unlinked = scenario.truth.is_null
        question = Question(
            scenario=scenario,
            method=method,
            signal=signal,
            power=request.power,
            alpha=request.alpha,
            adjust=request.adjust,
            margin=request.margin or (null_margin if unlinked else None),
            n=n,
            seed=request.seed,
            axis=axis or rows_axis(scenario, effort.max_n, signal),
            effort=effort,
            swept=own,
            effect_sd=None if unlinked else request.effect_sd,
            prices=request.prices,
            vary=request.vary and own_name(scenario, request.vary),
        )
        if request.prices:  # which refuses a cost that the design lacks, before any simulation
            question.cost(max(EVEN_ROWS, scenario.min_rows))
        yield question


def _effort(
    scenario: Scenario, method: Method, request: PlanRequest, axis: Axis | None
) -> SearchEffort:
    """Several searches, a flatter curve and a survey each take more replicates."""
    many_values = request.vary or (axis and not axis.surveyed)
    if many_values and (request.budget or inf) < _LEAST_BUDGET:
        raise InputError(f"Many values must be tried. Give a budget of {_LEAST_BUDGET} or more.")
    effort = effort_for(
        scenario, method, request.precision, request.budget, request.max_n, request.power
    )
    if (many_values or request.effect_sd) and not request.budget:
        return replace(effort, budget=3 * effort.budget)
    return effort


def _for_rows(scenarios: Sequence[Scenario], request: PlanRequest) -> Iterator[_Case]:
    if request.vary:
        scenarios = [
            _to_vary(s, own_name(s, request.vary)) for s in _distinct(scenarios, request.vary)
        ]
    for scenario, own in zip(scenarios, swept(scenarios), strict=True):
        yield scenario, {k: v for k, v in own.items() if k != request.vary}, None, None


def _to_vary(scenario: Scenario, name: str) -> Scenario:
    scenario = with_a_value(scenario, name)
    if name == scenario.effect_setting or scenario.settings[name] <= 0:
        raise InputError(
            f"`{name}` cannot be varied from {scenario.settings[name]:g}: it must be a part of the "
            "design, and above 0. Vary `cluster_size`, `clusters` or `treated`, say."
        )
    return scenario


def _for_setting(
    scenarios: Sequence[Scenario], request: PlanRequest, study: Study | None
) -> Iterator[_Case]:
    scenarios = _distinct(scenarios, request.solved)
    if request.n is None and study is None:
        raise InputError(f"To solve for {request.solved}, give n, the number of rows.")
    cases = [
        (start, n, own_name(scenario, request.solved))
        for scenario in scenarios
        for n in ([request.n] if request.n or not study else scenario.n or study.n)
        if (start := with_axis(scenario, own_name(scenario, request.solved), n or 0))
    ]
    if not cases:
        raise InputError("No scenario has an `effect` to solve for. Use one such as linear.")
    labels = swept([scenario for (scenario, _), _, _ in cases])
    for ((scenario, axis), n, name), own in zip(cases, labels, strict=True):
        yield scenario, {k: v for k, v in own.items() if k != name}, n, axis


def _distinct(scenarios: Sequence[Scenario], name: str) -> list[Scenario]:
    """One for each sweep over this setting, with a link if any has one."""
    distinct: dict[str, Scenario] = {}
    for scenario in sorted(having(scenarios, name), key=lambda s: s.effect == s.no_effect):
        others = {k: v for k, v in scenario.settings.items() if k != own_name(scenario, name)}
        distinct.setdefault(show([scenario.name, scenario.kind, others]), scenario)
    return list(distinct.values())
