"""One round of the search: the best addition to a basis, for each signal beside the outcome."""

from dataclasses import dataclass
from itertools import chain
from math import log
from typing import Any, NamedTuple

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.adaptive import cuts, evidence, noise
from simstudy.learners.adaptive.basis import Basis, CrossProducts
from simstudy.learners.adaptive.elimination import rung_sums
from simstudy.learners.adaptive.ladders import (
    Ladder,
    LadderName,
    Offer,
    own_offer,
    shared_offer,
    with_parents,
)
from simstudy.learners.adaptive.variables import Polynomials, Terms, Variable, evaluate

PLAIN_LEAD = 8.0  # chance passes a bar by this much in about one data set in a thousand
_FEWEST_LEFT = 6
_SHARE_LEFT = 0.15
_MOST_SHARED_TERMS = 400
_MOST_CHECKED = 3
_AGREED, _AGREED_IN_GROUPS = 3.0, 0.5  # own terms weigh the rows evenly, so they mislead less
_LEANING = 0.8  # standard errors; lower than for a finding, since a miss here is a false link
_LEANING_TOGETHER = 1.3


@dataclass(frozen=True)
class Climb:
    """Add the first rungs of a ladder."""

    ladder: LadderName
    terms: Terms


class Jump(NamedTuple):
    """A step at a place along the curve at some position, and whether it is plain to see."""

    position: int
    place: int
    plain: bool


@dataclass(frozen=True)
class Cut:
    """Add steps: any number along columns, or one along an index.

    The cut is `minor` if it is doubtful and no ladder vied with it. Ladders are then done with.
    """

    jumps: tuple[Jump, ...]
    minor: bool


@dataclass(frozen=True)
class OutOfReach:
    """A ladder needs more rows than are left. That biases a test if `both` variables follow it."""

    ladder: LadderName
    both: bool


Move = Climb | Cut | OutOfReach


class Round:
    """`moves[j]` is for residual j judged together with residual 0, and passes by `leads[j]`.

    `variables` starts with the basis's own. `unit` and `irregular` are as `noise.trimmed` gives.
    """

    def __init__(
        self, basis: Basis, variables: tuple[Variable, ...], unit: Floats, irregular: np.ndarray
    ) -> None:
        self.basis, self.variables, self._unit = basis, variables, unit
        self._irregular, self._free = irregular | irregular[0], basis.n - basis.rank
        self._partnering = evidence.partners(unit)
        self._tried: dict[Climb, Basis] = {}
        self.leads = np.zeros(len(unit))
        self.moves: dict[int, Move] = {}

    def try_ladders(self, bars: Floats, barred: frozenset[LadderName]) -> None:
        if self._free <= _FEWEST_LEFT:
            return
        basis, outlines = self.basis, tuple(variable.outline for variable in self.variables)
        offer = shared_offer(outlines, basis.shared + basis.own, basis.n)
        if offer.ladders:
            sums = basis.as_shared(self.variables, offer.terms, self._unit, offer.blocks)
            self._try_offer(offer, sums, bars, barred)
            self._try_singles(offer, CrossProducts(*(only for [only] in sums)), bars)
        if basis.count > 1:
            counts = np.bincount(basis.groups)
            offer = own_offer(outlines, basis.own, basis.count, int(counts @ counts) // basis.n)
            if offer.ladders:
                sums = basis.as_own(self.variables, offer.terms, self._unit)
                self._try_offer(offer, sums, bars, barred)

    def try_steps(self, bars: Floats) -> None:
        curves = cuts.curves_among(self.variables)
        if not curves or not self._affords(2):
            return
        shares, places = cuts.best_steps(
            self.basis, [*curves.values()], self._unit, self._partnering
        )
        tolls = np.array([[curve.outline.toll] for curve in curves.values()]) / 2
        bars = bars + tolls + 2 * log(cuts.PLACES * len(curves))
        promising = evidence.of_terms(shares, 1, self._free) > bars
        for j in promising.any(axis=0).nonzero()[0].tolist():
            [chosen] = promising[:, j].nonzero()
            steps = [([*curves][c], int(places[c, j])) for c in chosen]
            jumps = np.array([cuts.jump_at(curves[v], place) for v, place in steps])
            leads = self._exact_evidence(jumps, j) - bars[chosen, j]
            self._consider_steps(j, dict(zip(steps, leads, strict=True)))

    def curve_at(self, position: int) -> Polynomials:
        curve = self.variables[position]
        assert isinstance(curve, Polynomials)
        return curve

    def _affords(self, terms: Any) -> Any:
        return self._free - terms >= max(_FEWEST_LEFT, _SHARE_LEFT * self.basis.n)

    def _exact_evidence(self, terms: Floats, j: int) -> Floats:
        """For each of these terms alone, allowing for the noise in the rows that it rests on."""
        left = self.basis.without(terms)
        squares = np.vecdot(left, left)
        left /= np.sqrt(np.where(squares > 1e-8 * self.basis.n, squares, np.inf))[:, None]
        leverage = self.basis.leverage if self._irregular[j] else np.zeros(self.basis.n)
        of_first, of_own = self._partnering[:, j]
        pair = np.array([self._unit[j], of_first * self._unit[0] + of_own * self._unit[j]])
        shares = evidence.robust_shares(left, pair, leverage)
        return evidence.of_terms(shares, 1, self._free)

    def _try_singles(self, offer: Offer, sums: CrossProducts, bars: Floats) -> None:
        if not len(offer.singles) or not self._affords(1):
            return
        left = sums.gram.diagonal().copy()
        shares, best = evidence.best_single(
            offer.singles, left, sums.sizes, sums.cross, self._partnering
        )
        bars = bars + 2 * log(len(offer.singles))
        guesses = evidence.of_terms(shares, 1, self._free) - bars
        for j in (guesses > self.leads).nonzero()[0].tolist():
            term = offer.terms[best[j]]
            values = evaluate(self.variables, (term,), slice(0, self.basis.n))
            if (lead := self._exact_evidence(values, j)[0] - bars[j]) > self.leads[j]:
                name = LadderName(tuple(v for v, _ in term), "full", by_group=False)
                self.leads[j] = lead
                self.moves[j] = Climb(name, with_parents(term, self.basis.shared))

    def _try_offer(
        self,
        offer: Offer,
        sums: CrossProducts,
        bars: Floats,
        barred: frozenset[LadderName],
    ) -> None:
        ranks, squares, products = rung_sums(*sums, offer.members, offer.rungs, offer.starts)
        ranks -= squares[:, len(bars) :].sum(axis=1)  # what the shared terms hold of own ones
        ranks[ranks < 0.01] = 0
        tolls = np.array([np.inf if name in barred else toll for name, _, toll in offer.ladders])
        correlations = self._unit @ self._unit[0]
        leads, profiles = evidence.of_ladders(
            ranks, squares, products, offer.first_rungs, tolls, bars, correlations, self._free
        )
        for j in (leads.max(axis=0) > self.leads + 1e-6).nonzero()[0].tolist():
            # Rounded, so that ladders which are the same tie and keep their order.
            ranked = np.argsort(-leads[:, j].astype(np.float32), kind="stable")[:_MOST_CHECKED]
            for best in ranked[leads[ranked, j] > self.leads[j] + 1e-6]:
                rungs = slice(*offer.first_rungs[best : best + 2])
                pair = np.array([squares[rungs, 0], squares[rungs, j], products[rungs, j]]).T
                found = profiles[best, j], j, leads[best, j] > PLAIN_LEAD
                if move := self._along(offer.ladders[best], ranks[rungs], pair, *found):
                    self.leads[j], self.moves[j] = leads[best, j], move
                    break

    def _along(
        self, ladder: Ladder, ranks: Floats, sums: Floats, profile: int, j: int, plain: bool
    ) -> Move | None:
        """How far to climb, or None if the ladder is not worth it after all."""
        within = self._affords(ranks.cumsum())
        if not ladder.name.by_group:
            lengths = np.array([len(rung) for rung in ladder.rungs]).cumsum()
            within &= self.basis.products + lengths <= _MOST_SHARED_TERMS
        needed = evidence.rungs_needed(ranks, profile, self._free, within.sum())
        correlation = self._unit[0] @ self._unit[j]
        leanings = evidence.leanings(ranks, sums, correlation, profile, self._free)
        both = bool(leanings[:2][sums[:, :2].any(axis=0)].min() > _LEANING)
        # Only what is in both variables biases a test, and one odd row must not stop it.
        if needed:
            wanted = abs(leanings[2]) > _LEANING_TOGETHER if j and sums[:, 0].any() else both
        else:
            wanted = both and (ladder.name.by_group or not self._irregular[j])
        if not wanted and not plain:
            return None
        climb = Climb(ladder.name, tuple(chain(*ladder.rungs[: needed or max(within.sum(), 1)])))
        sparse = ladder.name.by_group and noise.is_sparse(self._unit[[0, j]]).any()
        if self._irregular[j] or sparse:
            if climb not in self._tried:
                grown = self.basis.with_terms(self.variables, climb.terms, ladder.name.by_group)
                self._tried[climb] = grown
            agreement = noise.agreement(self.basis, self._tried[climb], self._unit[[0, j]])
            if agreement < (_AGREED_IN_GROUPS if ladder.name.by_group and not sparse else _AGREED):
                return None
        return climb if needed else OutOfReach(ladder.name, both)

    def _consider_steps(self, j: int, leads: dict[tuple[int, int], float]) -> None:
        best = max(leads, key=lambda step: np.float32(leads[step]))  # like steps must tie
        together = [s for s in leads if leads[s] > 0 and self.curve_at(s[0]).direction is None]
        steps = together if best in together and self._affords(2 * len(together)) else [best]
        # Steps along related columns overlap, so only the best counts in full.
        lead = (leads[best] + sum(leads[step] for step in steps)) / 2
        if lead > self.leads[j]:
            jumps = tuple(Jump(*step, bool(leads[step] > PLAIN_LEAD)) for step in steps)
            minor = lead <= PLAIN_LEAD and j not in self.moves
            self.leads[j], self.moves[j] = lead, Cut(jumps, bool(minor))
