"""Formulas such as `Y ~ X1 + X2 | Z1 + C(shift)`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from simstudy.support.errors import InputError, unknown

_TERM = re.compile(r"C\(\s*(?P<factor>`[^`]+`|[^`()]+?)\s*\)|(?P<plain>`[^`]+`|[^`]+)")


@dataclass(frozen=True)
class Formula:
    """Column names by role. `sweeps_up` stands for ".": every column with no other role."""

    outcome: str
    signals: tuple[str, ...]
    conditions: tuple[str, ...]
    categorical: frozenset[str] = frozenset()
    sweeps_up: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.outcome, *self.signals, *self.conditions)

    def against(self, columns: Iterable[str]) -> "Formula":
        """This formula in a table's own spelling of the names, with "." written out."""
        columns = list(columns)
        found = {name: find_column(name, columns) for name in self.columns}
        taken = set(found.values())
        swept = [name for name in columns if self.sweeps_up and name not in taken]
        resolved = replace(
            self,
            outcome=found[self.outcome],
            signals=(*(found[name] for name in self.signals), *swept),
            conditions=tuple(found[name] for name in self.conditions),
            categorical=frozenset(found[name] for name in self.categorical),
            sweeps_up=False,
        )
        if not resolved.signals:
            raise InputError("No column is left to be a signal. Add one, or take one out of Z.")
        return _without_repeats(resolved)


def parse_formula(text: str) -> Formula:
    sides = _split(text, "~")
    parts = _split(sides[-1], "|")
    if len(sides) != 2 or len(parts) > 2 or len(_split(sides[0], "+")) > 1 or text.count("`") % 2:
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
        categorical=frozenset(name for name, marked in terms.values() if marked),
        sweeps_up="." in signals,
    )
    return _without_repeats(formula)


def as_categories(name: object) -> str:
    """The term that marks a column as categorical in a formula."""
    return f"C(`{name}`)" if re.search(r"[()+|~]", str(name)) else f"C({name})"


def _split(text: str, mark: str) -> list[str]:
    """Split at each `mark` that is not between backticks."""
    outside_backticks = r"(?=(?:[^`]*`[^`]*`)*[^`]*$)" if "`" in text else ""
    return [part.strip() for part in re.split(re.escape(mark) + outside_backticks, text)]


def _read_term(term: str) -> tuple[str, bool]:
    """The column's name, and whether it is marked as categorical."""
    if (match := _TERM.fullmatch(term)) is None:
        raise InputError(f"Cannot read the term {term!r}. Put backticks around the whole name.")
    return (match["factor"] or match["plain"]).strip("`"), match["factor"] is not None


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
