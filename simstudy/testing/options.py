"""The keywords that every check takes: its error rates, its budget, and where it runs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from simstudy.core.factories import Replicates
from simstudy.core.rates import FALSE_ALARM, USUAL_LEVEL, scaled, tolerated
from simstudy.core.settings import Number, Positive, Share, Whole, as_list, checked
from simstudy.engine.runner import Engine
from simstudy.support.errors import InputError
from simstudy.testing.sequential import Limits

DEFAULT_BUDGET = 20_000

# The default gaps at a rate of 5%. They follow the binomial SD to other rates, so that each takes
# about as many replicates to judge.
_GAP, _GAP_BELOW_TARGET = 0.04, 0.02

RowKind = Literal["independent", "clusters", "time", "dependent"]
DataKind = Literal["all", "continuous", "discrete", "groups"]
LevelsToJudge = Annotated[tuple[Share, ...], Field(min_length=1), BeforeValidator(as_list)]


@dataclass(frozen=True)
class Options:
    """`tolerance` is how far a rate may be from its promise, and `gap` how much further it is
    clearly bad. Both are given at `alpha` (or at `at_least`), and scaled to the other `levels`.
    `data` and `rows` choose the battery. `reproduce` writes the command that repeats a case.
    """

    alpha: Share = 0.05
    data: DataKind = "all"
    rows: RowKind = "independent"
    levels: LevelsToJudge | None = None
    at_least: Share | None = None
    false_alarm: Share = FALSE_ALARM
    miss: Share = 0.001
    tolerance: Annotated[Number, Field(ge=0, lt=1)] | None = None
    gap: Share | None = None
    max_replicates: Replicates | None = None
    seed: Whole = 1
    workers: Any = None
    client: Any = None
    timeout: Positive | None = None
    progress: bool = False
    reproduce: Callable[[Any], str] | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any], **defaults: Any) -> "Options":
        """From those of a call's arguments that are options and not None.

        No process starts unless asked for.
        """
        kinds = {entry.name: entry.type for entry in fields(cls)}
        chosen = {key: given[key] for key in kinds if given.get(key) is not None}
        chosen = ({} if "client" in chosen else {"workers": 0}) | defaults | chosen
        return cls(**{key: checked(key, value, kinds[key]) for key, value in chosen.items()})

    def engine(self) -> Engine:
        return Engine(None, self.workers, self.client, self.timeout, self.progress)

    def limits(self, nominal: float) -> Limits:
        """For a promise that faults come at the rate `nominal`.

        The user's own `at_least` has no tolerance, since it holds the slack that they want.
        """
        own_rate = self.at_least or self.alpha
        allowed = nominal if self.at_least else tolerated(nominal)
        if self.tolerance is not None:
            allowed = nominal + scaled(self.tolerance, own_rate, nominal)
        if allowed >= 1:
            raise InputError("That level and tolerance allow any rate at all. Lower one of them.")
        usual_gap = _GAP_BELOW_TARGET if self.at_least else _GAP
        gap = scaled(self.gap or usual_gap, own_rate if self.gap else USUAL_LEVEL, nominal)
        return Limits(allowed, min(allowed + gap, (1 + allowed) / 2))
