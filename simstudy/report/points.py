"""One measure of one row of the summary, with the settings that tell it from the others.

A *factor* is anything along which results differ: the scenario, n, the method, a swept setting of
either, the signal, alpha or the measure.
"""

from ast import literal_eval
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from math import isfinite, nan
from typing import Any

from simstudy.core.rates import USUAL_LEVEL, Rate, normal_quantile
from simstudy.report.glossary import title_of
from simstudy.study.outline import MethodEntry, ScenarioEntry
from simstudy.summary.aggregates import Proportion
from simstudy.summary.measures import MEASURES, error_column
from simstudy.summary.table import rate_of

OWNERS = ("scenario", "method")
_SELF_EXPLAINING = (*OWNERS, "signal", "measure")


@dataclass(frozen=True)
class Record:
    """A scenario or a method. `own` are the settings in its label, and `values` all that it has.

    Both go by the summary's names for the settings, and `keys` gives their own.
    """

    name: str
    label: str
    own: dict[str, Any]
    values: dict[str, Any]
    keys: dict[str, str]

    @classmethod
    def of(cls, entry: ScenarioEntry | MethodEntry, columns: Mapping[str, str]) -> "Record":
        """`columns` names the swept settings, by their keys."""
        keys = {column: key for key, column in columns.items() if key in entry.settings}
        values = {column: _typed(entry.settings[key]) for column, key in keys.items()}
        own = {column: values[column] for column, key in keys.items() if key in entry.swept}
        if isinstance(entry, MethodEntry):
            return cls(entry.family, entry.name, own, values, keys)
        if entry.effect is not None:
            keys["effect"], values["effect"] = entry.effect_setting, entry.effect
            if entry.strength and entry.effect_setting not in entry.swept:
                own = {"effect": entry.effect, **own}
        return cls(entry.name, entry.label, own, values, keys)

    def beyond(self, placed: Collection[str]) -> dict[str, Any]:
        """Its own settings, less those that are shown elsewhere under either name."""
        shown = {self.keys[factor] for factor in placed if factor in self.keys}
        return {name: value for name, value in self.own.items() if self.keys[name] not in shown}

    def text(self, placed: Collection[str]) -> str:
        if len(left := self.beyond(placed)) == len(self.own):
            return self.label
        settings = ", ".join(
            f"{self.keys[name]}={level_text(value)}" for name, value in left.items()
        )
        return f"{self.name} ({settings})" if left else self.name


@dataclass(frozen=True, eq=False)
class Point:
    """`levels` has no entry for a setting that neither its scenario nor its method has.

    It is `flawed` if it is an inflated size, or a power that such a size makes meaningless.
    `alpha` is the level of its test, even where a swept setting has taken that name.
    """

    row: dict[str, Any]
    records: dict[str, Record]
    levels: dict[str, Any]
    alpha: float
    flawed: bool

    @property
    def measure(self) -> str:
        return self.levels["measure"]

    @property
    def value(self) -> float:
        return float(self.row[self.measure])

    @property
    def error(self) -> float:
        """Its Monte Carlo error; NaN for a column such as `cpu_ms`, which has none."""
        return float(self.row.get(error_column(self.measure), nan))

    @property
    def known(self) -> bool:
        return isfinite(self.value)

    @property
    def counts(self) -> Rate | None:
        """The hits behind it, if it is a proportion of replicates."""
        declared = MEASURES.get(self.measure)
        is_count = declared is not None and declared.aggregate is Proportion
        return rate_of(self.row, self.measure) if is_count and self.known else None

    @property
    def interval(self) -> tuple[float, float]:
        if counts := self.counts:
            return counts.interval()
        reach = normal_quantile(USUAL_LEVEL) * self.error
        return self.value - reach, self.value + reach

    def key(self, factors: Collection[str], placed: Collection[str]) -> tuple[Any, ...]:
        """Equal for points that these factors do not tell apart.

        A scenario or method stands for those of its settings that are not `placed` by themselves.
        """
        return tuple(
            (self.levels[f], *self.records[f].beyond(placed).items())
            if f in OWNERS
            else self.levels.get(f, ...)
            for f in factors
        )

    def text(self, factor: str, placed: Collection[str]) -> str:
        if factor in OWNERS:
            return self.records[factor].text(placed)
        if factor not in self.levels:
            return "–"
        level = self.levels[factor]
        return title_of(level) if factor == "measure" else level_text(level)

    def phrase(self, factors: Collection[str], placed: Collection[str]) -> str:
        """Such as "linear, n = 200"."""
        return ", ".join(
            ("" if factor in _SELF_EXPLAINING else f"{factor} = ") + self.text(factor, placed)
            for factor in factors
            if factor in self.levels
        )


def is_number(level: object) -> bool:
    return isinstance(level, int | float) and not isinstance(level, bool) and isfinite(level)


def level_text(level: Any) -> str:
    if not is_number(level):
        return str(level)
    return f"{int(level):,}" if level == int(level) and abs(level) < 1e12 else f"{level:.6g}"


@cache
def _typed(shown: str) -> Any:
    """A setting from its stored text. One that is no single value stays text."""
    try:
        value = literal_eval(shown)
    except (ValueError, SyntaxError):
        return shown
    return value if isinstance(value, str | int | float | None) else shown
