"""How much simulation an answer gets. Cost is declared and never timed, so that the
answer depends on the seed alone."""

from dataclasses import dataclass, replace
from math import ceil, sqrt
from statistics import NormalDist

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario

_FEW_REPLICATES = 500  # a method that asks for no more in a study has declared itself costly
_COSTLY = 0.1, 120, 20_000  # as `_by_cost` gives them
_UNBOUNDED = 1e-4
_ROUGHER = 3.0
_ROUGHEST = 0.3
_MANY_ROWS = 2500
_MOST_EASED = 4
_USUAL_POWER = 0.8
# The most replicates for an extreme target, over those for the usual one.
_MOST_EFFORT, _MOST_EFFORT_IF_CHEAP, _CHEAP = 2, 8, 5


@dataclass(frozen=True)
class SearchEffort:
    """`precision` is the interval's relative half-width, and `budget` the most replicates in all.

    `checks` replicates are run on the null, and more if the size looks high. `ours` says that
    the user chose no precision, and `eases` that the method is also costly.
    """

    precision: float
    budget: int
    checks: int
    max_n: int
    ours: bool = False
    eases: bool = False

    def at(self, n: float) -> "SearchEffort":
        """A model takes as long as its rows are many, so large data sets get fewer replicates."""
        fewer = min(max(n / _MANY_ROWS, 1), _MOST_EASED) if self.eases else 1
        checks = ceil(self.checks / sqrt(fewer))
        return replace(self, precision=self.precision * sqrt(fewer), checks=checks, eases=False)

    @property
    def asked(self) -> bool:
        """Whether there is a precision to meet, and not just a budget to spend."""
        return self.precision > _UNBOUNDED

    @property
    def glimpse(self) -> int:
        """The replicates behind a power that is shown but decides nothing."""
        return max(self.checks // 4, min(self.checks, 40))

    @property
    def rough(self) -> "SearchEffort":
        """For an answer on the side, such as the n after a correction."""
        precision = min(self.precision * _ROUGHER, max(self.precision, _ROUGHEST))
        return replace(self, precision=precision, budget=self.budget // 10, eases=False)

    @property
    def searching(self) -> "SearchEffort":
        """What the budget leaves for the search, however far the other parts go."""
        return replace(self, budget=self.budget - self.rough.budget - self.most_checks)

    @property
    def most_checks(self) -> int:
        return min(4 * self.checks, self.budget // 4)


def effort_for(
    scenario: Scenario,
    method: Method,
    precision: float | None,
    budget: int | None,
    max_n: int | None,
    power: float = _USUAL_POWER,
) -> SearchEffort:
    """A budget with no precision is spent in full."""
    usual, checks, largest = _by_cost(scenario, method)
    ours, harder = not precision and not budget, max(1, _need(power) / _need(_USUAL_POWER))
    eases = ours and usual == _COSTLY[0]
    most = _MOST_EFFORT_IF_CHEAP if method.cost <= _CHEAP else _MOST_EFFORT
    usual = min(usual * sqrt(max(1, harder / most)), _ROUGHEST)
    precision = precision or (_UNBOUNDED if budget else usual)
    # A z-test needs about 5 / precision^2 replicates; a flat curve needs several times as many.
    budget = budget or max(ceil(40 * sqrt(harder) / precision**2), 8 * checks)
    return SearchEffort(precision, budget, min(checks, budget // 8), max_n or largest, ours, eases)


def _need(power: float) -> float:
    """Proportional to the replicates that a z-test needs. Only the few that miss inform near 1."""
    probit = NormalDist().inv_cdf(power)
    return power * (1 - power) / (NormalDist().pdf(probit) * max(1, probit + 1.96)) ** 2


def _by_cost(scenario: Scenario, method: Method) -> tuple[float, int, int]:
    """The default precision, size checks and largest n."""
    if method.stops_early:
        return 0.2, 100, 20_000
    if method.fits not in (None, "line") or 0 < (method.replicates or 0) <= _FEW_REPLICATES:
        return _COSTLY
    learns_z = scenario.layout.continuous_z and not method.additive_z
    dependent = (scenario.layout.cluster or scenario.layout.time) and method.cost > _CHEAP
    one_at_a_time = method.is_plugin or not scenario.batched or learns_z or dependent
    if one_at_a_time or method.fits or method.null.scope != "each":
        return 0.05, 600, 100_000
    return 0.015, 1600, 1_000_000
