"""A cell: one method on one scenario at one n. The unit in which rows are stored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from simstudy.core.method import Context, Method
from simstudy.core.scenario import Scenario
from simstudy.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Cell:
    """`alpha` is the level of intervals, and that at which a permutation test may stop early."""

    scenario: Scenario
    n: int
    method: Method
    seed: int
    alpha: float = 0.05

    @property
    def rows_kept(self) -> int:
        return round(self.n * (1 - self.scenario.dropout))

    def refuse_unfit(self) -> None:
        self.scenario.refuse_unfit(self.n)
        self.refuse_method()

    def refuse_method(self) -> None:
        """Raise `InputError` unless the method can test this scenario's data."""
        method, scenario = self.method, self.scenario
        method.refuse_unfit(scenario.layout, self.rows_kept, self.alpha)
        needed, drawn = method.suited_by.get("outcome"), scenario.settings.get("outcome")
        # Any other scenario shows its type only in its data, on which the method then fails.
        if needed and drawn == "continuous" and not scenario.layout.outcome.categorical:
            raise InputError(
                f"Method {method.name!r} needs a {needed} outcome, but that of {scenario.name!r} "
                f'is {drawn}. Set outcome="{needed}", or use regression.'
            )

    @property
    def suits_method(self) -> bool:
        try:
            self.refuse_method()
        except InputError:
            return False
        return True

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return self.method.outputs(self.scenario.layout)

    def context(self, **fields: Any) -> Context:
        """Methods share their streams, so two copies of one method give the same rows."""
        return Context(
            tested=self.method.tested(self.scenario.layout),
            stream_name=f"{self.seed} {self.scenario.stream_name} {self.n}",
            level=self.alpha,
            stop_above=self.alpha if self.method.stops_early else None,
            **fields,
        )
