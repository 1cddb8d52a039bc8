"""An expectation, written down before a study runs, that its report then judges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from simstudy.core.settings import Count, Names, Number, choices
from simstudy.support.errors import InputError, unknown

Probability = Annotated[Number, Field(ge=0, le=1)]


@dataclass(frozen=True)
class Claim:
    """The highest rejection rate among `methods` is `at_least` or `at_most` so much.

    `effect` may be left out where the scenario has only one, and `signal` for the first linked.
    """

    text: str
    scenario: str
    methods: Names
    n: Count
    effect: Number | None = None
    signal: str | None = None
    at_least: Probability = 0.0
    at_most: Probability = 1.0
    adjusted: bool = False

    @property
    def column(self) -> str:
        return "adjusted_rate" if self.adjusted else "rejection_rate"

    def concerns(self, scenario: Any) -> bool:
        return scenario.name == self.scenario and self.effect in (None, scenario.effect)


def checked_claim(
    given: Claim | Mapping[str, Any], scenarios: Sequence[Any], methods: Sequence[Any], sizes: Any
) -> Claim:
    keys = vars(given) if isinstance(given, Claim) else given
    claim = Claim(**{key: values[0] for key, values in choices(Claim, keys, ()).items()})
    names = [method.name for method in methods]
    for name in claim.methods:
        if name not in names:
            raise unknown("method in a claim", name, names)
    found = [scenario for scenario in scenarios if claim.concerns(scenario)]
    if len(found) != 1 or claim.n not in (found[0].n or sizes):
        raise InputError(
            f"The claim {claim.text!r} must fit one scenario and n of the study. Check its "
            "`scenario`, `effect` and `n`."
        )
    if claim.signal not in (None, *found[0].layout.signal_names):
        raise unknown("signal in a claim", claim.signal, found[0].layout.signal_names)
    return claim
