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
        self._refuse_method()

    def _refuse_method(self) -> None:
        """Raise `InputError` unless the method can test this scenario's data."""
        method, scenario = self.method, self.scenario
        method.refuse_unfit(scenario.layout, self.rows_kept, self.alpha)
        # A plug-in shows its types only in its data, on which the method then fails.
        drawn = scenario.outcome_type
        if drawn and drawn not in (method.outcomes or [drawn]):
            raise InputError(
                f"Method {method.name!r} cannot take the {drawn} outcome of {scenario.name!r}. Use "
                f'regression, or a scenario with outcome="{method.suited_by["outcome"]}".'
            )
        shape = scenario.settings.get("signal_shape", "binary") if drawn else "binary"
        if method.most_values and shape != "binary":
            raise InputError(
                f"Method {method.name!r} needs categories, but the signals of {scenario.name!r} "
                'are continuous. Use logistic or regression, or set signal_shape="binary".'
            )

    @property
    def suits_method(self) -> bool:
        try:
            self._refuse_method()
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
