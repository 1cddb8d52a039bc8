"""Turn what the user asked into questions, and answer them all on one engine."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from simstudy import methods as method_registry
from simstudy import scenarios as scenario_registry
from simstudy.core.method import Method
from simstudy.core.rates import Adjust
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Count, Positive, Share, Whole, checked, show
from simstudy.engine.driving import drive, together
from simstudy.engine.runner import Engine
from simstudy.planning import solve as solving
from simstudy.planning.answer import Plan
from simstudy.planning.axis import Axis
from simstudy.planning.effort import effort_for
from simstudy.planning.positions import Positions
from simstudy.planning.question import Question, signal_for
from simstudy.planning.trials import Trials
from simstudy.study.given import Methods, Scenarios, as_records
from simstudy.study.labels import swept, with_distinct_names
from simstudy.study.study import Study
from simstudy.support.errors import InputError
from simstudy.support.limits import MAX_REPLICATES, MAX_ROWS
from simstudy.support.outputs import OutputFolder, Purpose

if TYPE_CHECKING:
    from distributed import Client

_FIRST_EFFECTS = (0.1, 1e-3, 1e-6, 1e-9)


@dataclass(frozen=True)
class _Request:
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
    scenario: Study | Scenarios,
    method: Methods | None = None,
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
    client: "Client | str | None" = None,
    workers: int | None = None,
    progress: bool = True,
) -> Plan:
    """Find the rows needed, the detectable effect, or the rows that rule an effect out.

    Parameters
    ----------
    scenario : Scenario, str, callable, a list of them, or Study
        A record from `simstudy.scenarios`, a SPEC or a plug-in function. A study also gives the
        methods, `alpha`, `seed`, and the margin for its null scenarios.
    method : Method, str, callable or a list of them, optional
        The test; by default the study's, or `gcm`.
    power : float
        The target.
    solve : {"n", "effect"}, optional
        What to find: by default n, or the smallest detectable effect if `n` is given.
    n : int, optional
        The rows that you have. To solve for the effect, a study's sizes may stand in.
    adjust : {"none", "bonferroni", "holm", "bh"}
        The correction over the signals that the method tests.
    margin : float, optional
        Find the n at which the interval lies inside plus or minus this, as often as `power`.
    alpha : float, optional
        The test's level; by default the study's, or 0.05.
    signal : str, optional
        The signal to detect; by default the first linked one.
    max_n : int, optional
        The largest n to try; by default it follows from the method's cost.
    precision : float, optional
        The relative half-width wanted of the answer's 95% interval; likewise.
    budget : int, optional
        The most replicates to spend on each answer.
    seed : int, optional
        The answer depends on this alone; by default the study's, or 1.
    out : str or Path, optional
        A folder that keeps the rows, so that a stopped plan resumes, and gets a report.
    client : distributed.Client or str, optional
        A Dask client or a scheduler's address, in place of `workers`.
    workers : int, optional
        The number of local processes: by default one for each core, and 0 for this process.
    progress : bool
        Whether to show progress.

    Returns
    -------
    Plan
        An answer for each scenario and method. With only one, `n`, `low`, `high` and its other
        attributes can be read from the plan itself.

    Examples
    --------
    >>> import simstudy
    >>> answer = simstudy.plan("linear(effect=0.09)", "gcm", precision=0.05)
    >>> answer.status, 320 < answer.n < 390
    ('reached', True)
    """
    study = scenario if isinstance(scenario, Study) else None
    alpha = (study.alpha if study else 0.05) if alpha is None else alpha
    seed = (study.seed if study else 1) if seed is None else seed
    request = _Request(
        power, solve, n, adjust or "none", margin, alpha, signal, max_n, precision, budget, seed
    )
    scenarios = study.scenarios if study else as_records(scenario, scenario_registry, Scenario)
    if study and method is None:
        methods = study.methods
    else:
        methods = with_distinct_names(as_records(method or "gcm", method_registry, Method))
    asked = [Positions(question) for question in _questions(scenarios, methods, request, study)]
    if not asked:
        raise InputError("Every method skips every scenario. Shorten `skip`.")
    folder = None if out is None else _claimed(out, scenarios, study)
    with Engine(out, workers, client, study.timeout if study else None, progress) as engine:
        works = [solving.solve(Trials(engine, own.question, own)) for own in asked]
        solutions = drive(engine, together(works, engine, "answers"))
        if folder is not None:
            from simstudy.planning.report import plan_document

            document = plan_document(solutions, engine, study.title if study else None)
            document.write(folder, {"plan.csv": Plan(solutions).table()})
    return Plan(solutions)


def _claimed(out: str | Path, scenarios: Sequence[Scenario], study: Study | None) -> OutputFolder:
    specs = frozenset(scenario.spec for scenario in scenarios)
    folder = OutputFolder(out, Purpose("plan", specs, study.file if study else None))
    folder.refuse_unfit_for_report()
    folder.claim()
    return folder


def _questions(
    scenarios: Sequence[Scenario], methods: Sequence[Method], request: _Request, study: Study | None
) -> Iterator[Question]:
    sizes: Sequence[int | None] = [request.n]
    null_margin = study.margin if study else None
    if request.for_effect:
        if request.n is None and study is None:
            raise InputError("To solve for the effect, give n, the number of rows.")
        sizes = study.n if study and request.n is None else sizes
        scenarios, null_margin = _with_effects(scenarios), None
    owned = zip(scenarios, swept(scenarios, "name"), strict=True)
    from_study = request.for_effect and request.n is None
    cases = ((s, own, n) for s, own in owned for n in (from_study and s.n) or sizes)
    for (scenario, own, n), method in product(cases, methods):
        if scenario.name not in method.skip:
            effort = effort_for(scenario, method, request.precision, request.budget, request.max_n)
            yield Question(
                scenario=scenario,
                method=method,
                signal=signal_for(scenario, method, request.signal),
                power=request.power,
                alpha=request.alpha,
                adjust=request.adjust,
                margin=request.margin
                or (null_margin if scenario.truth.joint.distribution is False else None),
                n=n,
                seed=request.seed,
                axis=Axis.around("effect", scenario.effect or 1)
                if n
                else Axis.of_rows(effort.max_n),
                effort=effort,
                swept=own,
            )


def _with_effects(scenarios: Sequence[Scenario]) -> list[Scenario]:
    """One scenario for each sweep over the effect, with an effect to start from."""
    distinct: dict[str, Scenario] = {}
    for scenario in sorted(scenarios, key=lambda scenario: not scenario.effect):
        if scenario.effect is not None and (linked := _with_a_link(scenario)):
            others = {key: value for key, value in scenario.settings.items() if key != "effect"}
            distinct.setdefault(show([scenario.name, scenario.kind, others]), linked)
    if not distinct:
        raise InputError("No scenario has an `effect` to solve for. Use one such as linear.")
    return list(distinct.values())


def _with_a_link(scenario: Scenario) -> Scenario | None:
    """A pilot's outcome may have units in which 0.1 is more than it can hold."""
    if scenario.effect:
        return scenario
    for effect in _FIRST_EFFECTS:
        with suppress(InputError):
            linked = scenario.with_settings(effect=effect)
            return None if linked.truth.joint.distribution is False else linked
    return None
