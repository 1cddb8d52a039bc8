"""A basis on its way: what it may try next, how high its bars stand, and how it grows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log

import numpy as np

from simstudy.core.data import Data, Floats, Integers
from simstudy.core.groups import group_means
from simstudy.learners.adaptive import cuts, directions, ties
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.determined import residuals_or_zeros
from simstudy.learners.adaptive.evidence import clearest, of_a_fit, of_terms
from simstudy.learners.adaptive.ladders import LadderName
from simstudy.learners.adaptive.moves import Climb, Cut, Move, OutOfReach, Round
from simstudy.learners.adaptive.noise import trimmed
from simstudy.learners.adaptive.start import (
    by_promise,
    group_means_suffice,
    numbers_and_factors,
    starting_bases,
)
from simstudy.learners.adaptive.surfaces import Surfaces
from simstudy.learners.adaptive.variables import Polynomials, Shapes, Term, Variable, lone_terms

_MOST_MOVES = 16
_MOST_EXTRA_STEPS = 5
_TANGLED = 3.0  # the evidence, in each of two variables, that Z's effect is not simple
# Where it is not, more is likely to be hidden, so the bars are lowered. A step costs least.
_WARY_OF_LADDERS = 4.0
_WARY_OF_STEPS = 6.0


@dataclass(frozen=True)
class Branch:
    """`first` is the basis that the search began with, and `additive` that less its spare terms.

    `white` is the numeric columns made uncorrelated, and `quadratics` has their products too.
    `proposed` are views of Z that join the basis's variables with its next move. Once it is no
    longer `climbing`, it tries only steps.
    """

    basis: Basis
    first: Basis
    additive: Basis
    white: Floats
    quadratics: Floats
    surfaces: Surfaces
    proposed: tuple[Variable, ...] = ()
    barred: frozenset[LadderName] = frozenset()
    moves: int = 0
    climbing: bool = True

    @classmethod
    def of_means(cls, groups: Integers) -> "Branch":
        means, no_columns = Basis((), groups, ((),), ()), np.empty((0, len(groups)))
        return cls(means, means, means, no_columns, no_columns, Surfaces(means))

    @classmethod
    def start(cls, data: Data, outcome: Floats, spare: int) -> "Branch":
        if group_means_suffice(data.layout, data.n):
            return cls.of_means(data.groups)
        numbers, factors = numbers_and_factors(data)
        white = directions.whitened(numbers)
        first, additive = starting_bases(
            by_promise(numbers, white, outcome), factors, outcome, spare
        )
        if spare and len(numbers) and (waves := ties.rounding_waves(outcome, additive, first)):
            terms = lone_terms(len(first.variables), waves)
            first = first.with_terms((*first.variables, waves), terms, by_group=False)
        quadratics = directions.quadratics(white)
        views = (*directions.fixed_views(white, quadratics, numbers), *cuts.parts(first.variables))
        start = cls(first, first, additive, white, quadratics, Surfaces(additive), views)
        return start.looking_along(outcome)

    @property
    def exhausted(self) -> bool:
        return self.moves >= _MOST_MOVES

    @property
    def numeric(self) -> bool:
        """Whether Z has a numeric column. Factors alone can be fitted exactly."""
        return any(variable.outline.curve for variable in self.first.variables)

    @property
    def _plain_steps(self) -> int:
        return sum(
            isinstance(v, Shapes) and v.outline.role == "extra" for v in self.basis.variables
        )

    def looking_along(self, values: Floats) -> "Branch":
        """With the indices that this variable suggests."""
        found = directions.indices(self.white, self._within_groups(values))
        return replace(self, proposed=(*self.proposed, *found))

    def tangled(self, values: Floats, residuals: Floats) -> np.ndarray:
        """For each row but the first: whether it and the first both need more than lines."""
        terms, free = self.basis.rank - self.additive.rank, self.basis.n - self.additive.rank
        if not 0 < terms < free:
            return np.zeros(len(values), bool)
        simple = residuals_or_zeros(self.additive, values)
        shares = 1 - np.vecdot(residuals, residuals) / (np.vecdot(simple, simple) + 1e-300)
        seen = of_terms(shares, terms, free) > _TANGLED
        return seen & seen[0] & (np.arange(len(values)) > 0)

    def round(
        self, residuals: Floats, guide: int, raised: Floats | float, wary: np.ndarray
    ) -> Round:
        """The best moves, at bars that are `raised` and then lowered for the `wary` rows."""
        variables = self.basis.variables + self.proposed
        unit, irregular = trimmed(residuals, self.basis, self.first)
        if self.moves and self.climbing and (step := cuts.step_in_a_slope(variables, unit[guide])):
            variables += (step,)
        # What goes unseen biases a test less the more rows there are, so the bar rises with them.
        bar = log(self.basis.n) + 2 + raised
        found = Round(self.basis, variables, unit, irregular)
        if self.climbing:
            found.try_ladders(bar - _WARY_OF_LADDERS * wary, self.barred)
        found.try_steps(bar - _WARY_OF_STEPS * wary)
        return found

    def after(self, found: Round, move: Move, values: Floats, residuals: Floats) -> "Branch":
        """Once this move is made. `values` is the last of the variables that have `residuals`.

        An index is first turned to suit that variable, and an edge to suit them all.
        """
        if isinstance(move, OutOfReach):
            return replace(self, barred=self.barred | {move.ladder}, moves=self.moves + 1)
        if isinstance(move, Cut):
            basis = self._cut(found, move, residuals)
        else:
            basis = self._climb(found, move, residuals[-1])
        # Terms that turn out to add nothing would be proposed again and again.
        moves = self.moves + 1 if basis.rank > self.basis.rank else _MOST_MOVES
        proposed: tuple[Polynomials, ...] = ()
        if moves == 1:  # a curved edge first shows as something else
            proposed = directions.curved_index(self.quadratics, self._within_groups(values))
        climbing = not (isinstance(move, Cut) and move.minor)
        return replace(self, basis=basis, proposed=proposed, moves=moves, climbing=climbing)

    def as_a_surface(self, pair: Floats, residuals: Floats) -> "Branch | None":
        """With one smooth surface in place of all that was found, if that is the likelier."""
        before, rank = self.additive.without(pair), self.additive.rank
        if not residuals.any(axis=1).all():
            return None
        found = of_a_fit(before, residuals, self.basis.rank - rank, self.basis.n - rank)
        if (surface := self.surfaces.better_than(found, before)) is None:
            return None
        return self.back_at(self.additive).with_shapes([surface])

    def back_at(self, basis: Basis) -> "Branch":
        return replace(self, basis=basis, proposed=())

    def with_shapes(self, shapes: Sequence[Variable]) -> "Branch":
        return replace(self, basis=self._with(shapes))

    def _climb(self, found: Round, move: Climb, residual: Floats) -> Basis:
        variables, last = self.basis.variables + self.proposed, move.ladder.positions[-1]
        if last >= len(variables):  # the step that was on trial
            variables = found.variables
        index, begun = variables[last], any(term[0][0] == last for term in self.basis.shared)
        direction = index.direction if isinstance(index, Polynomials) else None
        if direction is None or direction.space is not self.white or begun:
            return self.basis.with_terms(variables, move.terms, move.ladder.by_group)
        assert isinstance(index, Polynomials)
        turned, tangents = directions.along_a_curve(index, self.basis, residual)
        return self._with([tangents], turned, len(move.terms))

    def _cut(self, found: Round, move: Cut, residuals: Floats) -> Basis:
        position, place, plain = move.jumps[0]
        if plain and (index := found.curve_at(position)).direction is not None:
            jumps = residuals @ cuts.jump_at(index, place)
            residual = clearest(np.outer(jumps, jumps), residuals) @ residuals
            turned, edge = directions.along_an_edge(index, place, self.basis, residual)
            return self._with([edge], turned)
        room, steps = self._plain_steps < _MOST_EXTRA_STEPS, []
        for position, place, plain in move.jumps:
            curve = found.curve_at(position)
            mixing = plain and room and curve.outline.role != "view"
            steps.append(cuts.step_at(curve, place, mixing))
        return self._with(steps)

    def _with(
        self, shapes: Sequence[Variable], index: Polynomials | None = None, degree: int = 0
    ) -> Basis:
        """The basis with all the pieces of these shapes, and an index up to some degree."""
        variables, terms = self.basis.variables + self.proposed, list[Term]()
        added: list[Variable] = [*shapes, index] if index else [*shapes]
        for variable in added:
            terms += lone_terms(len(variables), variable)[: degree if variable is index else None]
            variables += (variable,)
        return self.basis.with_terms(variables, tuple(terms), by_group=False)

    def _within_groups(self, values: Floats) -> Floats:
        return values - group_means(values, self.basis.groups)
