"""A study: scenarios by sample sizes by methods."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import Annotated, Any

from numpy.typing import NDArray
from pydantic import Field, InstanceOf

from simstudy import methods as method_registry
from simstudy import scenarios as scenario_registry
from simstudy.core.factories import Replicates
from simstudy.core.method import Method
from simstudy.core.rates import Adjust
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Positive, Share, Sizes, Whole, as_list, checked
from simstudy.study.cells import Cell
from simstudy.study.claims import Claim, checked_claim
from simstudy.study.given import Methods, Scenarios, as_records
from simstudy.study.labels import refuse_repeats, with_distinct_names
from simstudy.support import limits
from simstudy.support.errors import InputError, unknown
from simstudy.usercode.fingerprint import fingerprint
from simstudy.usercode.trials import trials_limited_to

DEFAULT_REPLICATES = 1000

SETTINGS: dict[str, Any] = {
    "title": str,
    "n": Sizes,
    "replicates": Replicates | None,
    "seed": Whole,
    "alpha": Share,
    "adjust": Adjust,
    "margin": Positive | None,
    "target_mcse": Annotated[Share, Field(ge=1e-4, lt=0.5)] | None,
    "timeout": Positive | None,
    "link_replicates": Replicates | None,
    "skip_unfit": bool,
}


@dataclass(frozen=True, init=False)
class Study:
    """What to simulate: every method on every scenario at every n.

    Everything is checked here, before any work. `simstudy.run` runs it.

    Parameters
    ----------
    scenarios : Scenario, str, callable, or a list of them
        Records from `simstudy.scenarios`, sweeps of them, SPECs such as ``"linear(effect=0.1)"``,
        or your own functions ``f(n, rng)``.
    methods : Method, str, callable, or a list of them
        The same from `simstudy.methods`, or your own functions ``f(x, y, z, rng)``.
    n : int or list of int
        The sample sizes, for every scenario that has none of its own (`Scenario.with_n`).
    replicates : int, optional
        Data sets for each scenario and n; by default 1,000. With `target_mcse`, the most that a
        cell may have.
    seed : int, default 1
        Fixes every draw.
    alpha : float, default 0.05
        A test rejects at p ≤ alpha, and intervals have level 1 − alpha.
    adjust : {"holm", "bonferroni", "bh", "none"}, default "holm"
        The correction across one data set's signals.
    margin : float, optional
        The smallest effect worth acting on. The summary then says how often it is ruled out.
    title : str, default "Simulation study"
        The report's title.
    target_mcse : float, optional
        Run each cell until its rates have this Monte Carlo error.
    timeout : float, optional
        Seconds after which one test or one draw counts as failed.
    claims : list of dict, optional
        Expectations for the report to judge, each with the keys of a study file's ``[[claim]]``.
    file : Path, optional
        The study's file, which tells its result folder from another's. `load_study` sets it.
    link_replicates : int, optional
        The most data sets for a scenario with a link, and for a null that is added to go with it.
        A power seldom needs as many as a size.
    skip_unfit : bool, default False
        Leave out each method wherever it cannot test the data, instead of refusing the study.

    Attributes
    ----------
    scenarios : tuple of Scenario
        With sweeps written out.
    methods : tuple of Method
        With sweeps written out, and each under a name of its own.
    n : tuple of int
        In rising order.
    claims : tuple of Claim
        Checked against the study.
    replicates, seed, alpha, adjust, margin, title, target_mcse, timeout, file
        As given.
    link_replicates, skip_unfit
        As given.

    Raises
    ------
    InputError
        If a setting is not valid, or a method cannot test a scenario's data.

    Examples
    --------
    >>> from simstudy import Study, methods, scenarios
    >>> study = Study(scenarios.linear(effect=[0, 0.09]), [methods.gcm(), "omnibus"], n=[200, 400])
    >>> len(study.cells)
    8
    """

    scenarios: Sequence[Scenario]
    methods: Sequence[Method]
    n: Sequence[int]
    replicates: int | None
    seed: int
    alpha: float
    adjust: Adjust
    margin: float | None
    title: str
    target_mcse: float | None
    timeout: float | None
    claims: Sequence[Claim]
    file: Path | None = field(repr=False, compare=False)
    link_replicates: int | None
    skip_unfit: bool

    # Written out, since it takes more forms of input than the attributes hold.
    def __init__(
        self,
        scenarios: Scenarios,
        methods: Methods,
        n: int | Sequence[int] | NDArray[Any],
        replicates: int | None = None,
        seed: int = 1,
        alpha: float = 0.05,
        adjust: Adjust = "holm",
        margin: float | None = None,
        title: str = "Simulation study",
        target_mcse: float | None = None,
        timeout: float | None = None,
        claims: Sequence[Claim | Mapping[str, object]] = (),
        file: Path | None = None,
        link_replicates: int | None = None,
        skip_unfit: bool = False,
    ) -> None:
        given = locals()
        tidy = {key: checked(key, given[key], kind) for key, kind in SETTINGS.items()}
        with trials_limited_to(tidy["timeout"]):
            tidy["scenarios"] = as_records(scenarios, scenario_registry, Scenario)
        tidy["methods"] = with_distinct_names(as_records(methods, method_registry, Method))
        known = tidy["scenarios"], tidy["methods"], tidy["n"]
        claims = checked("claims", as_list(claims), list[InstanceOf[Claim] | dict[str, Any]])
        tidy["claims"] = tuple(checked_claim(claim, *known) for claim in claims)
        vars(self).update(tidy, file=file)
        refuse_repeats(self.scenarios)
        self._refuse_oversized()
        if not self.cells:
            raise InputError("Every method skips every scenario. Shorten `skip`, or raise `max_n`.")
        for cell in self.cells:
            cell.refuse_unfit()

    @cached_property
    def cells(self) -> list[Cell]:
        """Each method on each scenario at each n, less those that a method skips."""
        return self._cells_of(self.scenarios)

    @cached_property
    def nulls(self) -> list[Scenario | None]:
        """For each scenario, the null on which size is judged: one of the study's, if it has it."""
        wanted = [scenario.matching_null for scenario in self.scenarios]
        keys = [null and (null.stream_name, fingerprint(null.draw).digest) for null in wanted]
        alike: dict[Any, list[Scenario]] = defaultdict(list)
        for scenario, key in zip(self.scenarios, keys, strict=True):
            if scenario.truth.is_null:
                alike[key].insert(0, scenario)

        def serving(scenario: Scenario, null: Scenario | None, key: Any) -> Scenario | None:
            if null is None:
                return None
            alike[key].append(replace(null, n=scenario.n))
            sizes = set(self._sizes(scenario))
            return next(other for other in alike[key] if sizes <= set(self._sizes(other)))

        return list(map(serving, self.scenarios, wanted, keys))

    @cached_property
    def added_nulls(self) -> list[Scenario]:
        """The nulls that the study lacks, and needs in order to choose between its methods."""
        own = set(map(id, self.scenarios))
        lacking = {id(null): null for null in self.nulls if null and id(null) not in own}
        return list(lacking.values()) if len(self.methods) > 1 else []

    @cached_property
    def added_cells(self) -> list[Cell]:
        """The cells of `added_nulls`."""
        return self._cells_of(self.added_nulls)

    def most_replicates(self, method: Method, scenario: Scenario | None = None) -> int:
        """The most replicates that a cell of this method may get.

        Parameters
        ----------
        method : Method
            One of the study's methods.
        scenario : Scenario, optional
            The cell's scenario, which decides whether `link_replicates` applies.

        Returns
        -------
        int
            The method's own count, or else the study's, or else enough for `target_mcse` at any
            rate, or else 1,000.

        Examples
        --------
        >>> import simstudy
        >>> study = simstudy.Study("null", "gcm", n=100, target_mcse=0.01)
        >>> study.most_replicates(study.methods[0])
        2500
        """
        enough = ceil(0.25 / self.target_mcse**2) if self.target_mcse else DEFAULT_REPLICATES
        most = method.replicates or self.replicates or enough
        if scenario is None or self.link_replicates is None:
            return most
        for_a_link = scenario.truth.joint.distribution or not self._holds(scenario)
        return min(most, self.link_replicates) if for_a_link else most

    def with_replicates(self, replicates: int) -> Study:
        """This study with the same count of replicates for every method.

        Parameters
        ----------
        replicates : int
            Replaces the study's counts, and each method's own.

        Returns
        -------
        Study

        Examples
        --------
        >>> import simstudy
        >>> simstudy.load_study("quickstart").with_replicates(50).replicates
        50
        """
        methods = [replace(method, replicates=None) for method in self.methods]
        return replace(self, methods=methods, replicates=replicates, link_replicates=None)

    def _cells_of(self, scenarios: Sequence[Scenario]) -> list[Cell]:
        cells = (
            Cell(scenario, n, method, self.seed, self.alpha)
            for scenario in scenarios
            for n in self._sizes(scenario)
            for method in self.methods
            if n <= (method.max_n or n) and self._runs_on(scenario, method)
        )
        return [cell for cell in cells if not self.skip_unfit or cell.suits_method]

    def _sizes(self, scenario: Scenario) -> Sequence[int]:
        return scenario.n or self.n

    def _holds(self, scenario: Scenario) -> bool:
        return any(scenario is own for own in self.scenarios)

    def _runs_on(self, scenario: Scenario, method: Method) -> bool:
        """An added null is skipped along with all the scenarios that it serves."""
        if not method.skip + method.only:
            return True
        names = [own.name for own in self.scenarios]
        for name in method.skip + method.only:
            if name not in names:
                raise unknown(
                    f"scenario in `{'skip' if name in method.skip else 'only'}`", name, names
                )
        if self._holds(scenario):
            return not method.skips(scenario.name)
        served = zip(names, self.nulls, strict=True)
        return any(null is scenario and not method.skips(name) for name, null in served)

    def _refuse_oversized(self) -> None:
        cells = sum(len(self._sizes(scenario)) for scenario in self.scenarios) * len(self.methods)
        limits.refuse_above(limits.MAX_CELLS, cells, "The number of cells", "Split the study.")
        rows = sum(self.most_replicates(c.method, c.scenario) * len(c.outputs) for c in self.cells)
        mend = "Lower the replicates."
        limits.refuse_above(limits.MAX_RESULT_ROWS, rows, "The number of result rows", mend)
