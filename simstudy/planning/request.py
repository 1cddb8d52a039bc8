"""Turn what the user asked into questions, and answer them all on one engine."""

from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from simstudy import methods as method_registry
from simstudy import scenarios as scenario_registry
from simstudy.core.method import Method
from simstudy.core.rates import Adjust
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Count, Positive, Share, Whole, checked, show
from simstudy.engine import Engine
from simstudy.engine.driving import drive, together
from simstudy.planning import solve as solving
from simstudy.planning.effort import effort_for
from simstudy.planning.plans import Plan
from simstudy.planning.question import Question, signal_for
from simstudy.planning.trials import Axis, Trials
from simstudy.study.study import Study, as_records, swept, with_distinct_names
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_REPLICATES, MAX_ROWS
from simstudy.support.outputs import OutputFolder, Purpose

_FIRST_EFFECTS = (0.1, 1e-3, 1e-6, 1e-9)


@dataclass(frozen=True)
class _Settings:
    power: Annotated[Share, Field(le=0.9999)]
    solve: Literal["n", "effect"] | None
    n: Annotated[Count, Field(le=MAX_ROWS)] | None
    adjust: Adjust
    margin: Positive | None
    alpha: Share
    signal: str | None
    max_n: Annotated[Count, Field(le=MAX_ROWS)] | None
    precision: Annotated[Share, Field(ge=0.001, le=0.5)] | None
    budget: Annotated[Count, Field(ge=100, le=MAX_REPLICATES)] | None
    seed: Whole

    def __post_init__(self) -> None:
        for entry in fields(self):
            value = checked(entry.name, getattr(self, entry.name), entry.type)
            object.__setattr__(self, entry.name, value)
        if self.power <= self.alpha:
            raise InputError(f"A power of {self.power:g} is not above alpha. Ask for 0.8, say.")
        if self.solve == "n" and self.n:
            raise InputError("n is both given and solved for. Remove it, or solve for the effect.")
        if self.for_effect and self.margin:
            raise InputError("With a margin, it is n that is solved for. Remove n, or the margin.")

    @property
    def for_effect(self) -> bool:
        return self.solve == "effect" or self.n is not None


def plan(
    scenario: Any,
    method: Any = None,
    power: float = 0.8,
    *,
    solve: Literal["n", "effect"] | None = None,
    n: int | None = None,
    adjust: Adjust | None = "none",
    margin: float | None = None,
    alpha: float | None = None,
    signal: str | None = None,
    max_n: int | None = None,
    precision: float | None = None,
    budget: int | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    client: Any = None,
    workers: int | None = None,
    progress: bool = True,
) -> Plan:
    """The n at which `method` finds the link in `scenario` with this `power`.

    Each is a record, a SPEC, a plug-in function or a list of those. `scenario` may be a `Study`,
    which then gives the methods, `alpha`, `seed`, and the margin for its null scenarios.
    Otherwise the method is `gcm` by default.

    Given `n`, it solves for the smallest detectable effect. Given `margin`, it solves for the n at
    which the interval lies inside plus or minus the margin that often. `precision` is the relative
    half-width wanted of the answer's 95% interval, and `budget` the most replicates to spend on
    each answer. `out` keeps the rows and gets a report. `client` and `workers` are as in `run`.

    >>> plan("linear(effect=0.09)", "gcm").status
    'reached'
    """
    study = scenario if isinstance(scenario, Study) else None
    alpha = (study.alpha if study else 0.05) if alpha is None else alpha
    seed = (study.seed if study else 1) if seed is None else seed
    settings = _Settings(
        power, solve, n, adjust or "none", margin, alpha, signal, max_n, precision, budget, seed
    )
    scenarios = study.scenarios if study else as_records(scenario, scenario_registry, Scenario)
    if study and method is None:
        methods = study.methods
    else:
        methods = with_distinct_names(as_records(method or "gcm", method_registry, Method))
    axes = [Axis(question) for question in _questions(scenarios, methods, settings, study)]
    if not axes:
        raise InputError("Every method skips every scenario. Shorten `skip`.")
    folder = None if out is None else _claimed(out, scenarios, study)
    with Engine(out, workers, client, study.timeout if study else None, progress) as engine:
        jobs = [solving.solve(Trials(engine, axis.question, axis)) for axis in axes]
        answers = Plan(tuple(drive(engine, together(jobs, engine, "answers"))))
        if folder is not None:
            from simstudy.planning.report import write_report

            write_report(answers, engine, folder, study.title if study else None)
    return answers


def _claimed(out: str | Path, scenarios: Any, study: Study | None) -> OutputFolder:
    specs = frozenset(scenario.spec for scenario in scenarios)
    folder = OutputFolder(out, Purpose("plan", specs, study.file if study else None))
    folder.refuse_unfit_for_report()
    folder.claim()
    return folder


def _questions(
    scenarios: Any, methods: Any, settings: _Settings, study: Study | None
) -> list[Question]:
    sizes: Any = [None]
    if settings.for_effect:
        if settings.n is None and study is None:
            raise InputError("To solve for the effect, give n, the number of rows.")
        sizes = study.n if study and settings.n is None else [settings.n]
        scenarios = _with_effects(scenarios)
    null_margin = study.margin if study and not settings.for_effect else None
    return [
        Question(
            scenario=scenario,
            method=method,
            signal=signal_for(scenario, method, settings.signal),
            power=settings.power,
            alpha=settings.alpha,
            adjust=settings.adjust,
            margin=settings.margin
            or (null_margin if scenario.truth.joint.distribution is False else None),
            n=n,
            seed=settings.seed,
            effort=effort_for(
                scenario, method, settings.precision, settings.budget, settings.max_n
            ),
            swept=own,
        )
        for scenario, own in zip(scenarios, swept(scenarios, "name"), strict=True)
        for n in sizes
        for method in methods
        if scenario.name not in method.skip
    ]


def _with_effects(scenarios: Any) -> list[Scenario]:
    """One scenario for each sweep over the effect, with an effect to start from."""
    distinct: dict[str, Scenario] = {}
    for scenario in sorted(scenarios, key=lambda scenario: not scenario.effect):
        if scenario.effect is not None and scenario.kind != "null":
            others = {key: value for key, value in scenario.settings.items() if key != "effect"}
            distinct.setdefault(show([scenario.name, scenario.kind, others]), scenario)
    if not distinct:
        raise InputError("No scenario has an `effect` to solve for. Use one such as linear.")
    return [s if s.effect else _with_first_effect(s) for s in distinct.values()]


def _with_first_effect(scenario: Scenario) -> Scenario:
    """A pilot's outcome may have units in which 0.1 is more than it can hold."""
    for effect in _FIRST_EFFECTS[:-1]:
        with suppress(InputError):
            return scenario.with_settings(effect=effect)
    return scenario.with_settings(effect=_FIRST_EFFECTS[-1])
