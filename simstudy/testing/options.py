"""The keywords that every check takes: its error rates, its budget, and where it runs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import sqrt
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from simstudy.core.factories import Replicates
from simstudy.core.settings import Number, Positive, Share, Whole, as_list, checked
from simstudy.engine import Engine
from simstudy.support.errors import InputError, unknown
from simstudy.testing.sequential import Limits

DEFAULT_BUDGET = 20_000

# The default tolerance and gap at a rate of 5%. They follow the binomial SD to other rates, so
# that each takes about as many replicates to judge.
_USUAL_RATE = 0.05
_MARGINS = {"promise": (0.01, 0.04), "target": (0.0, 0.02)}
_SYNONYMS = {"replicates": "max_replicates", "scheduler": "client"}

Levels = Annotated[tuple[Share, ...], Field(min_length=1), BeforeValidator(as_list)]


@dataclass(frozen=True)
class Options:
    """`tolerance` is how far a rate may be from its promise, and `gap` how much further it is
    clearly bad. Both are given at `alpha` (or at `at_least`), and scaled to the other `levels`.
    """

    alpha: Share = 0.05
    levels: Levels | None = None
    at_least: Share | None = None
    false_alarm: Share = 0.001
    miss: Share = 0.001
    tolerance: Annotated[Number, Field(ge=0, lt=1)] | None = None
    gap: Share | None = None
    max_replicates: Replicates | None = None
    seed: Whole = 1
    workers: Any = None
    client: Any = None
    timeout: Positive | None = None
    progress: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any], **defaults: Any) -> "Options":
        """A keyword that is None is left at its default. No process starts unless asked for."""
        kinds = {entry.name: entry.type for entry in fields(cls)}
        chosen = {_SYNONYMS.get(key, key): v for key, v in given.items() if v is not None}
        for key in chosen:
            if key not in kinds:
                raise unknown("keyword", key, kinds)
        here = {"workers": 0} if "client" not in chosen else {}
        chosen = here | defaults | chosen
        return cls(**{key: checked(key, value, kinds[key]) for key, value in chosen.items()})

    def engine(self) -> Engine:
        return Engine(None, self.workers, self.client, self.timeout, self.progress)

    def limits(self, nominal: float) -> Limits:
        """For a promise that faults come at the rate `nominal`.

        The user's own `at_least` has no tolerance, since it holds the slack that they want.
        """
        usual = _MARGINS["promise" if self.at_least is None else "target"]
        tolerance, gap = (
            _scaled(default, _USUAL_RATE, nominal)
            if own is None
            else _scaled(own, self.at_least or self.alpha, nominal)
            for own, default in zip((self.tolerance, self.gap), usual, strict=True)
        )
        if (allowed := nominal + tolerance) >= 1:
            raise InputError("That level and tolerance allow any rate at all. Lower one of them.")
        return Limits(allowed, min(allowed + gap, (1 + allowed) / 2))


def _scaled(margin: float, given_at: float, wanted_at: float) -> float:
    return margin * sqrt(wanted_at * (1 - wanted_at) / (given_at * (1 - given_at)))
