"""Formulas such as `Y ~ X1 + X2 | Z1 + C(shift)`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from simstudy.support.errors import InputError, unknown

_REFERENCE = (
    r""",\s*ref(?:erence)?\s*=\s*(?P<reference>"[^"]*"|'[^']*'|[^\s"'()][^()]*?)\s*(?=\))"""
)
_TERM = re.compile(
    rf"C\(\s*(?P<factor>`[^`]+`|[^`()]+?)\s*(?:{_REFERENCE})?\)|(?P<plain>`[^`]+`|[^`]+)"
)
_VERBATIM = re.compile(rf"`[^`]*`|{_REFERENCE}")


@dataclass(frozen=True)
class Formula:
    """Column names by role. `sweeps_up` stands for ".": every column with no other role.

    `references` holds the level, as written, against which a column's others are measured.
    """

    outcome: str
    signals: tuple[str, ...]
    conditions: tuple[str, ...]
    categorical: frozenset[str] = frozenset()
    sweeps_up: bool = False
    references: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.outcome, *self.signals, *self.conditions)

    def respelt(self, spelling: Mapping[str, str]) -> "Formula":
        return replace(
            self,
            outcome=spelling[self.outcome],
            signals=tuple(spelling[name] for name in self.signals),
            conditions=tuple(spelling[name] for name in self.conditions),
            categorical=frozenset(spelling[name] for name in self.categorical),
            references={spelling[name]: level for name, level in self.references.items()},
        )

    def against(self, columns: Iterable[str]) -> "Formula":
        """This formula in a table's own spelling of the names, with "." written out."""
        columns = list(columns)
        found = {name: find_column(name, columns) for name in self.columns}
        taken = set(found.values())
        swept = [name for name in columns if self.sweeps_up and name not in taken]
        named = self.respelt(found)
        resolved = replace(named, signals=(*named.signals, *swept), sweeps_up=False)
        if not resolved.signals:
            raise InputError("No column is left to be a signal. Add one, or take one out of Z.")
        return _without_repeats(resolved)


def parse_formula(text: str) -> Formula:
    sides = _split(text, "~")
    parts = _split(sides[-1], "|")
    if len(sides) != 2 or len(parts) > 2 or len(_split(sides[0], "+")) > 1 or "`" in _masked(text):
        raise InputError(f"Cannot read the formula {text!r}. Write it as Y ~ X | Z1 + Z2.")
    signals, conditions = _split(parts[0], "+"), _split(parts[-1], "+")
    if len(parts) == 1:
        signals, conditions = signals[:1], signals[1:]
    if "" in (sides[0], *signals, *conditions) or "." in conditions:
        raise InputError(f"A name is missing in the formula {text!r}. Write it as Y ~ X | Z1 + Z2.")
    if not conditions:
        written = f"{sides[0]} ~ {signals[0]}"
        raise InputError(
            f"The formula {text!r} does not say what to condition on. Write '{written} | Z', or, "
            f"for no conditioning, '{written} | 1' or '{written} + 1'."
        )
    terms = {term: _read_term(term) for term in (sides[0], *signals, *conditions)}
    formula = Formula(
        outcome=terms[sides[0]][0],
        signals=tuple(terms[term][0] for term in signals if term != "."),
        conditions=tuple(terms[term][0] for term in conditions if term != "1"),
        categorical=frozenset(name for name, marked, _ in terms.values() if marked),
        sweeps_up="." in signals,
        references={name: level for name, _, level in terms.values() if level is not None},
    )
    return _without_repeats(formula)


def as_categories(name: object) -> str:
    """The term that marks a column as categorical in a formula."""
    return f"C(`{name}`)" if re.search(r"[()+|~]", str(name)) else f"C({name})"


def _masked(text: str) -> str:
    """The text with names in backticks and references blotted out, since any mark may be there."""
    return _VERBATIM.sub(lambda match: "_" * len(match[0]), text)


def _split(text: str, mark: str) -> list[str]:
    cuts = [-1, *(i for i, letter in enumerate(_masked(text)) if letter == mark), len(text)]
    return [text[start + 1 : stop].strip() for start, stop in pairwise(cuts)]


def _read_term(term: str) -> tuple[str, bool, str | None]:
    """The column's name, whether it is marked as categorical, and its reference level."""
    if (match := _TERM.fullmatch(term)) is None:
        raise InputError(f"Cannot read the term {term!r}. Put backticks around the whole name.")
    level = match["reference"]
    if level and level[0] in "\"'":
        level = level[1:-1]
    return (match["factor"] or match["plain"]).strip("`"), match["factor"] is not None, level


def _without_repeats(formula: Formula) -> Formula:
    seen: set[str] = set()
    for name in formula.columns:
        if name in seen:
            raise InputError(f"{name!r} stands twice in the formula. Give each column one role.")
        seen.add(name)
    return formula


def find_column(name: str, columns: Sequence[str], what: str = "column") -> str:
    """The name as `columns` spells it."""
    if name in columns:
        return name
    alike = [column for column in columns if column.casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    raise unknown(what, name, columns)
