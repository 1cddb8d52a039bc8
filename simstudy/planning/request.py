"""Answer all that the user asked on one engine."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from simstudy import methods as method_registry
from simstudy.core.method import Method
from simstudy.core.rates import Adjust
from simstudy.core.scenario import Scenario
from simstudy.engine.driving import drive, together
from simstudy.engine.runner import Engine
from simstudy.planning import solve as solving
from simstudy.planning.answer import Plan
from simstudy.planning.asking import PlanRequest, questions, scenarios_for
from simstudy.planning.cheapest import cheapest
from simstudy.planning.headcount import read_prices
from simstudy.planning.positions import Positions
from simstudy.planning.simulations import Simulations
from simstudy.study.given import Methods, Scenarios, as_records
from simstudy.study.labels import with_distinct_names
from simstudy.study.study import Study
from simstudy.support.errors import InputError
from simstudy.support.outputs import OutputFolder, Purpose

if TYPE_CHECKING:
    from distributed import Client


def plan(
    scenario: Study | Scenarios,
    method: Methods | None = None,
    power: float = 0.8,
    *,
    solve: str | None = None,
    n: int | None = None,
    cost: str | Mapping[str, float] | None = None,
    vary: str | None = None,
    effect_sd: float | None = None,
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
    """Find the rows needed, the cheapest design, or the effect or other setting that rows allow.

    Parameters
    ----------
    scenario : Scenario, str, callable, a list of them, or Study
        A record from `simstudy.scenarios`, a SPEC or a plug-in function. A study also gives the
        methods, `alpha`, `seed`, and the margin for its null scenarios.
    method : Method, str, callable or a list of them, optional
        The test; by default the study's, or `auto`, which is what `analyze` runs.
    power : float
        The target.
    solve : str, optional
        What to find: "n", or any numeric setting of the scenario. By default it is n, or the
        smallest detectable effect if `n` is given.
    n : int, optional
        The rows that you have. To solve for a setting, a study's sizes may stand in.
    cost : mapping or str, optional
        The cost of each "row" and "cluster", and the further cost of each "treated" and "control"
        row; as text, "row=20,cluster=500".
    vary : str, optional
        Find the cheapest design over this setting, such as "cluster_size" or "treated".
    effect_sd : float, optional
        The effect is uncertain: normal, with this SD in its own unit. `power` is then the average.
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
    >>> trial = "trial(cohens_d=0.3, icc=0.05, cluster_size=30)"
    >>> answer = simstudy.plan(trial, cost={"row": 20, "cluster": 500}, precision=0.1)
    >>> answer.cost == 20 * answer.n + 500 * answer.clusters
    True
    """
    study = scenario if isinstance(scenario, Study) else None
    alpha = (study.alpha if study else 0.05) if alpha is None else alpha
    seed = (study.seed if study else 1) if seed is None else seed
    request = PlanRequest(
        power=power,
        solve=solve,
        n=n,
        adjust=adjust or "none",
        margin=margin,
        alpha=alpha,
        signal=signal,
        max_n=max_n,
        precision=precision,
        budget=budget,
        seed=seed,
        effect_sd=effect_sd,
        prices=None if cost is None else read_prices(cost),
        vary=vary,
    )
    scenarios = scenarios_for(scenario, request)
    if study and method is None:
        methods = study.methods
    else:
        methods = with_distinct_names(as_records(method or "auto", method_registry, Method))
    starts = [Positions(question) for question in questions(scenarios, methods, request, study)]
    if not starts:
        raise InputError("Every method skips every scenario. Shorten `skip`.")
    folder = None if out is None else _claimed(out, scenarios, study)
    with Engine(out, workers, client, study.timeout if study else None, progress) as engine:
        works = [
            cheapest(engine, own.question)
            if vary
            else solving.solve(Simulations(engine, own.question, own))
            for own in starts
        ]
        solutions = drive(engine, together(works, engine, "answers"))
        answers = Plan(solutions)
        if folder is not None:
            from simstudy.planning.report import plan_document

            document = plan_document(solutions, engine, study.title if study else None)
            document.write(folder, {"plan.csv": answers.table()})
    return answers


def _claimed(out: str | Path, scenarios: Sequence[Scenario], study: Study | None) -> OutputFolder:
    specs = frozenset(scenario.spec for scenario in scenarios)
    folder = OutputFolder(out, Purpose("plan", specs, study.file if study else None))
    folder.refuse_unfit_for_report()
    folder.claim()
    return folder
