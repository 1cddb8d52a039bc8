"""Formulas such as `Y ~ X1 + X2 | Z1 + C(shift)`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal

from simstudy.support.errors import InputError, unknown

_REFERENCE = (
    r""",\s*ref(?:erence)?\s*=\s*(?P<reference>"[^"]*"|'[^']*'|[^\s"'()][^()]*?)\s*(?=\))"""
)
_TERM = re.compile(
    rf"C\(\s*(?P<factor>`[^`]+`|[^`()]+?)\s*(?:{_REFERENCE})?\)|(?P<plain>`[^`]+`|[^`]+)"
)
_NAME = r"\s*(?P<name>`[^`]+`|[^`()]*?)\s*"
_STRUCTURE = re.compile(rf"(?P<role>cluster|time|count)\({_NAME}\)", re.IGNORECASE)
_RANDOM = re.compile(rf"\(\s*(?P<varying>[^`()|~]*?)\s*\|{_NAME}\)")
_VERBATIM = re.compile(rf"{_RANDOM.pattern}|`[^`]*`|{_REFERENCE}")

# Whether to look for dependent rows, or to trust the formula alone.
DependenceSearch = Literal["auto", "declared"]


@dataclass(frozen=True)
class Formula:
    """Column names by role. "." stands for every column with no other role.

    `sweeps_up` says that it is among the signals, and `given_the_rest` among the conditions.
    `references` holds the level, as written, against which a column's others are measured.
    `cluster` and `time` name the columns by which rows depend on each other, which may be
    conditions too. `count` names the column that says how many rows each row stands for, and
    `single` is the user's word, as count(1), that each stands for one.
    """

    outcome: str
    signals: tuple[str, ...]
    conditions: tuple[str, ...]
    categorical: frozenset[str] = frozenset()
    sweeps_up: bool = False
    references: Mapping[str, str] = field(default_factory=dict, hash=False)
    cluster: str | None = None
    time: str | None = None
    count: str | None = None
    single: bool = False
    given_the_rest: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.outcome, *self.signals, *self.conditions)

    @property
    def structure(self) -> tuple[str, ...]:
        return tuple(name for name in (self.cluster, self.time, self.count) if name)

    @property
    def names(self) -> tuple[str, ...]:
        """Every column that it needs, once."""
        return tuple(dict.fromkeys((*self.columns, *self.structure)))

    def respelt(self, spelling: Mapping[str, str]) -> "Formula":
        return replace(
            self,
            outcome=spelling[self.outcome],
            signals=tuple(spelling[name] for name in self.signals),
            conditions=tuple(spelling[name] for name in self.conditions),
            categorical=frozenset(spelling[name] for name in self.categorical),
            references={spelling[name]: level for name, level in self.references.items()},
            cluster=self.cluster and spelling[self.cluster],
            time=self.time and spelling[self.time],
            count=self.count and spelling[self.count],
        )

    def against(self, columns: Iterable[str]) -> "Formula":
        """This formula in a table's own spelling of the names, with "." written out."""
        columns = list(columns)
        for role in ("time", "count"):
            plain = f"{role}({getattr(self, role)})"  # may name a column, as "time(s)" does
            if plain in columns and getattr(self, role) not in columns:
                changed: dict[str, Any] = {role: None, "conditions": (*self.conditions, plain)}
                return replace(self, **changed).against(columns)
        for name in self.signals:
            if _STRUCTURE.fullmatch(name) and name not in columns:
                raise InputError(f"{name} is not a signal. Put it after the bar.")
        found = {name: find_column(name, columns) for name in self.names}
        taken = set(found.values())
        rest = [name for name in columns if name not in taken]
        named = self.respelt(found)
        codes = named.categorical | {named.cluster} if named.cluster else named.categorical
        resolved = replace(
            named,
            signals=(*named.signals, *(rest if self.sweeps_up else ())),
            conditions=(*named.conditions, *(rest if self.given_the_rest else ())),
            categorical=codes,
            sweeps_up=False,
            given_the_rest=False,
        )
        if not resolved.signals:
            raise InputError("No column is left to be a signal. Add one, or take one out of Z.")
        return _without_repeats(resolved)


def parse_formula(text: str) -> Formula:
    sides = _split(text, "~")
    parts = _split(sides[-1], "|")
    if len(sides) != 2 or len(parts) > 2 or len(_split(sides[0], "+")) > 1 or "`" in _masked(text):
        raise InputError(f"Cannot read the formula {text!r}. Write it as Y ~ X | Z1 + Z2.")
    signals, conditions = _split(parts[0], "+"), _split(parts[-1], "+")
    random = [term for term in signals if _RANDOM.fullmatch(term)]
    signals = [term for term in signals if term not in random] or [""]
    if len(parts) == 1:
        signals, conditions = signals[:1], signals[1:]
    conditions, structure = _parted([*conditions, *random])
    if "" in (sides[0], *signals, *conditions):
        raise InputError(f"A name is missing in the formula {text!r}. Write it as Y ~ X | Z1 + Z2.")
    if "." in signals and "." in conditions:
        raise InputError(
            f"The formula {text!r} has '.' on both sides of the bar. Name the signals, or Z."
        )
    if not conditions and not structure:
        written = f"{sides[0]} ~ {signals[0]}"
        raise InputError(
            f"The formula {text!r} does not say what to condition on. Write '{written} | Z', or, "
            f"for no conditioning, '{written} | 1' or '{written} + 1'."
        )
    terms = {term: _read_term(term) for term in (sides[0], *signals, *conditions)}
    single = structure.get("count") == "1"
    formula = Formula(
        outcome=terms[sides[0]][0],
        signals=tuple(terms[term][0] for term in signals if term != "."),
        conditions=tuple(terms[term][0] for term in conditions if term not in ("1", ".")),
        categorical=frozenset(name for name, marked, _ in terms.values() if marked),
        sweeps_up="." in signals,
        references={name: level for name, _, level in terms.values() if level is not None},
        cluster=structure.get("cluster"),
        time=structure.get("time"),
        count=None if single else structure.get("count"),
        single=single,
        given_the_rest="." in conditions,
    )
    return _without_repeats(formula)


def _parted(terms: list[str]) -> tuple[list[str], dict[str, str]]:
    """The conditions among the terms after the bar, and the others' columns by their roles."""
    conditions, structure = [], dict[str, str]()
    for term in terms:
        if (match := _STRUCTURE.fullmatch(term) or _RANDOM.fullmatch(term)) is None:
            conditions.append(term)
            continue
        role, name = match.groupdict().get("role", "cluster").lower(), match["name"].strip("`")
        if match.groupdict().get("varying", "1") != "1" or not name:
            raise InputError(
                f"Cannot read the term {term!r}. Write {role}(NAME) with one column's name."
            )
        if structure.setdefault(role, name) != name:
            keep = "the wider, if one lies within the other" if role == "cluster" else "one"
            raise InputError(
                f"The formula has {role}() of both {structure[role]!r} and {name!r}. Keep {keep}."
            )
    return conditions, structure


def as_name(name: object) -> str:
    """A column's name as a formula must spell it."""
    return f"`{name}`" if re.search(r"[()+|~]", str(name)) else str(name)


def as_term(role: str, name: object) -> str:
    """The term that gives a column a role in a formula, such as `time(date)`."""
    return f"{role}({as_name(name)})"


def as_categories(name: object) -> str:
    """The term that marks a column as categorical in a formula."""
    return as_term("C", name)


def _masked(text: str) -> str:
    """The text with all that may hold any mark blotted out: quoted names, references, (1 | g)."""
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
    """A condition may also give the clusters or the times, and a signal the times."""
    seen: set[str] = set()
    clusters = [formula.cluster] if formula.cluster not in formula.conditions else []
    times = [formula.time] if formula.time in (formula.outcome, formula.cluster) else []
    for name in filter(None, (*formula.columns, *clusters, *times, formula.count)):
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
