"""What the regression may add next: ladders of terms, whose rungs rise in degree.

A ladder holds the polynomials of one variable, of two or three together, or of all columns.
Nothing here looks at data, so the ladders for a basis are worked out once.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, combinations, count, islice, pairwise
from math import comb, log
from typing import Literal, NamedTuple

import numpy as np

from simstudy.core.data import Integers
from simstudy.learners.adaptive.variables import Role, Term, Terms, VariableOutline

Members = tuple[tuple[int, VariableOutline], ...]
Form = Literal["additive", "full"]  # each member alone, or any products of them

_SHARED_OFFER = (36, 45, 60)  # terms in one, two and three variables that are offered unasked
_OWN_OFFER = 30
_LOOK_AHEAD = 5  # degrees beyond those in the basis
_LONGEST_LADDER = 450
_LONGEST_OWN_LADDER = 50
_MOST_OWN_PARAMETERS = 200_000
_MOST_PRODUCTS = 600
_SHORTEST_BLOCK = 16  # terms; a shorter one costs more in calls than it saves
_VYING_RUNGS = 6  # the depths of a long ladder vie like about so many independent ones
# Two factors crossed are fitted exactly, so a doubtful crossing is worth it.
_FACTORS_ALLOWANCE = 5.5
_OF_Z: tuple[Role, ...] = ("column", "grouping")


class LadderName(NamedTuple):
    positions: tuple[int, ...]
    form: Form
    by_group: bool


class Ladder(NamedTuple):
    """`toll` is the evidence that the best of so many ladders would show by chance."""

    name: LadderName
    rungs: tuple[Terms, ...]
    toll: float


@dataclass(frozen=True)
class Offer:
    """Ladders, and their distinct terms as `rung_sums` takes them.

    Ladder l has the rungs from `first_rungs[l]` to `first_rungs[l + 1]`. `singles` are the
    products of columns, which may also be added one at a time. No ladder spans two `blocks`.
    """

    ladders: tuple[Ladder, ...]
    terms: Terms
    members: Integers
    rungs: Integers
    starts: Integers
    first_rungs: Integers
    singles: Integers
    blocks: tuple[slice, ...]

    @classmethod
    def of(cls, offered: Iterable[Ladder], curves: Container[int] = ()) -> "Offer":
        ladders = tuple(offered)
        rungs = [rung for ladder in ladders for rung in ladder.rungs]
        listed = [term for rung in rungs for term in rung]
        places = _places(ladders)
        members = [places[term] for term in listed]
        sizes = np.array([len(rung) for rung in rungs], np.int64)
        first_rungs = np.cumsum([0, *(len(ladder.rungs) for ladder in ladders)])
        starts = np.append(0, sizes.cumsum())[first_rungs]
        singles = [
            t for t in dict.fromkeys(listed) if len(t) > 1 and all(v in curves for v, _ in t)
        ]
        return cls(
            ladders,
            tuple(places),
            np.array(members, np.int64),
            np.arange(len(rungs)).repeat(sizes),
            starts,
            first_rungs,
            np.array([places[term] for term in singles], np.int64),
            _blocks([members[start:stop] for start, stop in pairwise(starts)], len(places)),
        )


def _places(ladders: tuple[Ladder, ...]) -> dict[Term, int]:
    """A number for each term. Ladders that share none come last, where they can be set apart."""
    terms = [[*chain(*ladder.rungs)] for ladder in ladders]
    uses = Counter(chain(*terms))
    terms.sort(key=lambda own: all(uses[term] == 1 for term in own))
    return {term: place for place, term in enumerate(dict.fromkeys(chain(*terms)))}


def _blocks(ladders: list[list[int]], terms: int) -> tuple[slice, ...]:
    """Runs of the terms, each of which holds whole ladders."""
    spanned = {term for ladder in ladders for term in range(min(ladder), max(ladder))}
    ends = [0]
    for end in range(1, terms + 1):
        if end == terms or (end - 1 not in spanned and end - ends[-1] >= _SHORTEST_BLOCK):
            ends.append(end)
    return tuple(slice(*pair) for pair in pairwise(ends))


@lru_cache(maxsize=1024)
def shared_offer(outlines: tuple[VariableOutline, ...], fitted: Terms, n: int) -> Offer:
    """The ladders of terms that all rows would share, beyond those that are `fitted`."""
    shelf = _Shelf(outlines, fitted, min(n, _LONGEST_LADDER), by_group=False)
    separate = members_of(outlines, "column", "aside")
    depth = max(_SHARED_OFFER[0] // max(len(separate), 1), 9 if len(separate) <= 15 else 4)
    alone = members_of(outlines, "column", "aside", "extra")
    ladders = shelf.family([*combinations(alone, 1)], "additive", depth, 2 * _LONGEST_LADDER)
    ladders += shelf.family([*combinations(members_of(outlines, "view"), 1)], "additive", 9)
    if len(separate) > 1:
        ladders += shelf.family([separate], "additive", depth)
    columns, mixing = members_of(outlines, *_OF_Z), members_of(outlines, *_OF_Z, "extra")
    for size in (2, 3):
        plain = [s for s in combinations(columns, size) if any(o.role == "column" for _, o in s)]
        mixed = [s for s in combinations(mixing, size) if any(o.role == "extra" for _, o in s)]
        depth = _depth_for(_SHARED_OFFER[size - 1] // max(len(plain), 1), size)
        ladders += shelf.family(plain, "full", depth)
        ladders += shelf.family(mixed, "full", 3, _MOST_PRODUCTS // 4)
    if len(columns) > 2:
        ladders += shelf.family([columns], "full", 5 if len(columns) < 6 else 3)
    return Offer.of(ladders, {v for v, outline in mixing if outline.curve})


@lru_cache(maxsize=256)
def own_offer(
    outlines: tuple[VariableOutline, ...], own: Terms, groups: int, usual_size: int
) -> Offer:
    """The ladders of terms that each group would have to itself, beyond its `own`."""
    longest = min(_LONGEST_OWN_LADDER, _MOST_OWN_PARAMETERS // groups, max(2 * usual_size, 8))
    shelf = _Shelf(outlines, own, longest, by_group=True, most_degrees=usual_size)
    columns, mixing = members_of(outlines, "column"), members_of(outlines, "column", "extra")
    depth = min(max(_OWN_OFFER // max(len(columns), 1), 2), 10)
    ladders = shelf.family([*combinations(mixing, 1)], "additive", depth, 2 * longest)
    if len(columns) > 1:
        ladders += shelf.family([columns], "additive", depth)
        ladders += shelf.family([columns], "full", 4 if len(columns) == 2 else 3)
    return Offer.of(ladders)


@lru_cache(maxsize=256)
def simplest_terms(members: Members, fitted: Terms, most: int) -> Terms:
    """Up to `most` further terms, simplest first: squares, products of two, cubes, and so on.

    Terms that are equally simple come in together, so the order of Z's columns does not matter.
    """
    chosen: list[Term] = []
    for degree, order in sorted(
        ((degree, order) for degree in range(1, 13) for order in (1, 2, 3) if order <= degree),
        key=lambda pair: pair[0] + 0.9 * pair[1],
    ):
        alike = (term for term in _terms(members, degree, order) if len(term) == order)
        new = list(islice((term for term in alike if term not in fitted), most + 1))
        if len(chosen) + len(new) > most:
            break
        chosen += new
    return tuple(chosen)


def with_parents(term: Term, fitted: Terms) -> Terms:
    """A product and those of one degree less, which make up for where the columns are centred."""
    lowered = (
        (*term[:i], *([(v, piece - 1)] if piece else []), *term[i + 1 :])
        for i, (v, piece) in enumerate(term)
    )
    return (*(parent for parent in lowered if parent not in fitted), term)


class _Shelf:
    """Cuts ladders to what a basis lacks, and to `longest` terms."""

    def __init__(
        self,
        outlines: tuple[VariableOutline, ...],
        fitted: Terms,
        longest: int,
        by_group: bool,
        most_degrees: int = _LONGEST_LADDER,
    ) -> None:
        self.fitted, self.longest, self.by_group = set(fitted), longest, by_group
        self.most_degrees = most_degrees
        self.used = {v for term in fitted for v, _ in term}
        self.degrees: dict[tuple[int, ...], int] = {}
        for term in fitted:
            degree = sum(piece + 1 if outlines[v].curve else 1 for v, piece in term)
            key = tuple(v for v, _ in term)
            self.degrees[key] = max(self.degrees.get(key, 0), degree)

    def family(
        self, sets: list[Members], form: Form, depth: int, most: int = _MOST_PRODUCTS
    ) -> list[Ladder]:
        """A ladder for each set, the shortest first, until they hold `most` terms."""
        ladders = [self._ladder(members, form, depth, len(sets)) for members in sets]
        ladders.sort(key=lambda ladder: sum(map(len, ladder.rungs)))
        kept, terms = [], set[Term]()
        for ladder in ladders:
            if ladder.rungs and len(terms) < most:
                kept.append(ladder)
                terms.update(chain(*ladder.rungs))
        return kept

    def _ladder(self, members: Members, form: Form, depth: int, rivals: int) -> Ladder:
        positions = tuple(v for v, _ in members)
        if (reached := self._reached(positions, form)) > len(members):
            depth = max(depth, reached + _LOOK_AHEAD)
        rungs, room = list[Terms](), self.longest
        for degree in range(1, min(depth, self.most_degrees) + 1):
            whole = _rung(members, degree, form)
            rung = tuple(term for term in whole or () if term not in self.fitted)
            room -= len(rung)
            if whole is None or room < 0:
                break
            rungs += [rung] if rung else []
        toll = 2 * log(rivals * min(max(len(rungs), 1), _VYING_RUNGS))
        toll += sum(outline.toll for v, outline in members if v not in self.used)
        factors = all(outline.role in _OF_Z and not outline.curve for _, outline in members)
        if factors and len(members) + self.by_group == 2:
            toll -= _FACTORS_ALLOWANCE - 2 * log(rivals)
        return Ladder(LadderName(positions, form, self.by_group), tuple(rungs), toll)

    def _reached(self, positions: tuple[int, ...], form: Form) -> int:
        if form == "additive":
            return min(self.degrees.get((v,), 0) for v in positions)
        return self.degrees.get(positions, 0)


def members_of(outlines: tuple[VariableOutline, ...], *roles: Role) -> Members:
    return tuple((v, outline) for v, outline in enumerate(outlines) if outline.role in roles)


def _depth_for(terms: int, curves: int) -> int:
    """The highest degree at which so many curves have no more joint terms than this."""
    return next(degree for degree in count(curves) if comb(degree + 1, curves) > terms)


@lru_cache(maxsize=8192)
def _rung(members: Members, degree: int, form: Form) -> Terms | None:
    """None if it is too long for any ladder."""
    order = 1 if form == "additive" else len(members)
    terms = tuple(islice(_terms(members, degree, order), _LONGEST_LADDER + 1))
    return terms if len(terms) <= _LONGEST_LADDER else None


def _terms(members: Members, degree: int, order: int) -> Iterator[Term]:
    """The terms of exactly this degree in at most `order` of the members."""
    if degree == 0:
        yield ()
        return
    for place, (position, outline) in enumerate(members if order else ()):
        for piece in range(min(outline.pieces, degree) if outline.curve else outline.pieces):
            spent = piece + 1 if outline.curve else 1
            for rest in _terms(members[place + 1 :], degree - spent, order - 1):
                yield ((position, piece), *rest)
