"""A study as plain data: all that a summary or report needs, with none of the user's code."""

from dataclasses import dataclass, field
from typing import Any

from simstudy.core.rates import Adjust
from simstudy.core.truth import JOINT_SIGNAL, Null, Truth
from simstudy.study.claims import Claim
from simstudy.study.labels import setting_text
from simstudy.study.pilot_comparison import PilotComparison


@dataclass(frozen=True)
class RecordEntry:
    """`swept` holds the settings that tell it from its namesakes; `settings`, all, as text.

    `digest` changes with its settings and the user's code, `files` with each of the user's
    modules, and `code` with simstudy's. `has_user_code` tells a plug-in from a built-in kind.
    """

    name: str
    spec: str
    settings: dict[str, str]
    swept: dict[str, Any]
    digest: str
    files: dict[str, str]
    code: str = field(default="", kw_only=True)
    has_user_code: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class ScenarioEntry(RecordEntry):
    """`null` is the position of the scenario on which size is judged for this one."""

    label: str
    effect: float | None
    truth: Truth
    null: int | None
    added: bool
    notes: tuple[str, ...]
    effect_setting: str = "effect"
    no_effect: float = 0.0

    @property
    def strength(self) -> float:
        """How far its effect is from none."""
        return 0.0 if self.effect is None else abs(self.effect - self.no_effect)

    @property
    def has_link(self) -> bool:
        return bool(self.truth.joint.distribution)

    @property
    def label_without_effect(self) -> str:
        others = setting_text({k: v for k, v in self.swept.items() if k != self.effect_setting})
        return f"{self.name} ({others})" if others else self.name

    @property
    def involved(self) -> list[str]:
        """The signals that play a part in the link: first those that are linked alone."""
        with_others = (n for n, s in self.truth.signals.items() if s.given_others.distribution)
        return list(dict.fromkeys([*self.truth.linked, *with_others]))


@dataclass(frozen=True)
class MethodEntry(RecordEntry):
    null: Null
    estimand: str | None
    smallest_pvalue: float | None
    stops_early: bool
    signals: tuple[str, ...] | None

    @property
    def joint(self) -> bool:
        """Whether it gives one result for all signals together."""
        return self.null.scope == "joint"

    @property
    def family(self) -> str:
        """Its name without the settings that tell it from its namesakes."""
        return self.name.removesuffix(f"({setting_text(self.swept)})")


@dataclass(frozen=True)
class CellEntry:
    """`scenario` and `method` are positions; `key` names the rows, of which `replicates` count."""

    scenario: int
    n: int
    method: int
    key: str
    replicates: int


@dataclass(frozen=True)
class Picture:
    """One signal and the outcome in one data set, for the report to show.

    `trends` gives, by group, points (signal, the outcome's mean, its SD) from a far larger draw.
    """

    label: str
    signal: str
    outcome: str
    x: list[float]
    y: list[float]
    groups: list[str]
    trends: dict[str, list[tuple[float, float, float]]]


@dataclass(frozen=True)
class Outline:
    title: str
    seed: int
    alpha: float
    adjust: Adjust
    margin: float | None
    target_mcse: float | None
    timeout: float | None
    versions: dict[str, str]
    scenarios: list[ScenarioEntry]
    methods: list[MethodEntry]
    cells: list[CellEntry]
    pictures: list[Picture]
    pilots: list[PilotComparison]
    claims: list[Claim]

    @property
    def sizes(self) -> list[int]:
        return sorted({cell.n for cell in self.cells})

    def outputs(self, cell: CellEntry) -> list[str]:
        method = self.methods[cell.method]
        if method.joint:
            return [JOINT_SIGNAL]
        signals = self.scenarios[cell.scenario].truth.signals
        return [name for name in signals if method.signals is None or name in method.signals]
