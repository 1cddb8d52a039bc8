"""Everything that an analysis found, from which its rows, sentences and report are made."""

from dataclasses import dataclass
from functools import cached_property
from math import isnan

from simstudy.analysis.dependence import Likeness, likeness
from simstudy.analysis.extremes import Extremes, find_extremes
from simstudy.analysis.running import MethodFinding, Settings
from simstudy.analysis.verdicts import Verdict, judge
from simstudy.core.method import Exhibit, Method
from simstudy.tables import Table

_MOST_EXAMINED = 40
_MOST_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Evidence:
    table: Table
    formula: str
    settings: Settings
    methods: list[Method]
    findings: list[MethodFinding]
    notes: tuple[str, ...]

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return judge(self.findings, self.table, self.settings)

    @cached_property
    def extremes(self) -> dict[str, Extremes]:
        """Looked for where intervals are widest."""
        slopes = [verdict.slope for verdict in self.verdicts if verdict.slope]
        widest = sorted(slopes, key=lambda slope: slope.low - slope.high)[:_MOST_EXAMINED]
        found = {slope.signal: find_extremes(slope, self.table, self.settings) for slope in widest}
        return {signal: extremes for signal, extremes in found.items() if extremes}

    @cached_property
    def likeness(self) -> Likeness | None:
        if all(method.dependence == "ignore" for method in self.methods):
            return None
        return likeness(self.table, self.leading_signals(_MOST_SHOWN))

    @cached_property
    def deciders(self) -> list[str]:
        """The names of the methods on which verdicts rest."""
        return list(dict.fromkeys(test.method.name for v in self.verdicts for test in v.tests))

    @property
    def joint(self) -> list[MethodFinding]:
        """The tests of all signals together that gave a p-value."""
        return [f for f in self.findings if f.method.joint and not isnan(f.pvalue)]

    def showing(self, exhibit: Exhibit) -> list[MethodFinding]:
        return [f for f in self.findings if f.method.exhibit == exhibit and not f.error]

    def with_word(self, word: str) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.word == word]

    def leading_signals(self, most: int) -> list[str]:
        """Those with the strongest evidence, in the table's order."""
        strength = {v.signal: v.strongest.pvalue for v in self.verdicts if v.tested}
        names = self.table.formula.signals
        chosen = set(sorted(names, key=lambda name: strength.get(name, 2))[:most])
        return [name for name in names if name in chosen]
