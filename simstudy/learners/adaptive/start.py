"""Where the search starts: a mean for each level, a line in each column, and a few spare terms."""

from math import prod

import numpy as np

from simstudy.core.data import Data, Floats, Integers, Layout
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.determined import residuals_or_zeros
from simstudy.learners.adaptive.ladders import members_of, simplest_terms
from simstudy.learners.adaptive.variables import (
    Levels,
    Polynomials,
    Role,
    Term,
    Variable,
    lone_terms,
    relabelled,
    standardised_and_tamed,
)
from simstudy.learners.features import standardised

# An effect that is too faint to be seen can still bias a test, so the simplest terms are fitted
# unseen. They cost a 25th of the rows, which is under two points of power.
_ROWS_PER_SPARE_TERM = 25
_MOST_SPARE_TERMS = 30
_MOST_SHARED_LEVELS = 2000
_FEW_GROUPS = 6
_FEW_VALUES = range(9, 101)
_MOST_MIXING = 8
_MOST_CURVED = 40


def spare_terms(n: int) -> int:
    return min(n // _ROWS_PER_SPARE_TERM, _MOST_SPARE_TERMS)


def group_means_suffice(layout: Layout, n: int) -> bool:
    """Whether the regression is a mean for each combination of the conditions, whatever the data.

    That holds for one factor, and for several if crossing them costs next to nothing.
    """
    if layout.continuous_z:
        return False
    levels = [column.classes for column in layout.conditions]
    additive = 1 + sum(count - 1 for count in levels)
    return prod(levels) - additive <= max(spare_terms(n), n // 100) or len(levels) == 1


def numbers_and_factors(data: Data) -> tuple[Floats, list[Integers]]:
    """Z's numeric columns that vary, and the codes of its factors, most levels first."""
    numbers, factors = [], []
    for column, values in zip(data.layout.conditions, data.z, strict=True):
        if not column.categorical:
            numbers.append(values)
        elif column.quantity and column.classes > 2:
            numbers.append(column.as_numbers(values))
        else:
            factors.append(np.unique(values, return_inverse=True)[1])
    varying = [values for values in numbers if values.min() < values.max()]
    factors = sorted((codes for codes in factors if codes.any()), key=lambda codes: -codes.max())
    return np.array(varying).reshape(-1, data.n), factors


def by_promise(numbers: Floats, white: Floats, outcome: Floats) -> Floats:
    """Many columns in the order of how much they seem to need more than a line.

    Only the first few enter products. `white` is the columns made uncorrelated, or empty.
    """
    if len(numbers) <= _MOST_MIXING:
        return numbers
    z, y = standardised(numbers.T).T.clip(-3, 3), standardised(outcome)
    left = standardised(y - (white @ y / len(y)) @ white).clip(-3, 3)
    products = ((z * left) @ z.T) ** 2
    alone = [z**3 @ left / 3, z**2 @ standardised(np.abs(left))]
    promise = products.max(axis=1) + np.square(alone).sum(axis=0)
    promise += np.minimum((z @ y) ** 2, 4 * len(y))  # a column with a slope is the likelier one
    return numbers[np.argsort(-promise, kind="stable")]


def without_levels(values: Floats, factors: list[Integers]) -> tuple[Floats, int]:
    """The residuals of `values` on the factors, entered additively, and the parameters spent."""
    groups, variables, _ = _grouping(factors, values.shape[1], spare=-1)
    basis = Basis(tuple(variables), groups, ((),), tuple(_main_effects(variables, "column")))
    return residuals_or_zeros(basis, values), basis.rank


def starting_bases(
    numbers: Floats, factors: list[Integers], outcome: Floats, spare: int
) -> tuple[Basis, Basis]:
    """The basis with the spare terms, and the one without."""
    factors = [relabelled(codes, outcome) for codes in factors]
    groups, variables, spare = _grouping(factors, len(outcome), spare)
    fitted, implied = _main_effects(variables, "column"), _main_effects(variables, "grouping")
    for rank, values in enumerate(numbers):
        fitted.append(((len(variables), 0),))
        role: Role = "column" if rank < _MOST_MIXING else "aside"
        variables += _views(values, role if rank < _MOST_CURVED else "inert")
    outlines = tuple(variable.outline for variable in variables)
    additive = Basis(tuple(variables), groups, ((),), tuple(fitted))
    unseen = simplest_terms(members_of(outlines, "extra"), tuple(fitted), spare // 2)
    columns = members_of(outlines, "column", "grouping")
    unseen += simplest_terms(columns, (*fitted, *implied), spare - len(unseen))
    return additive.with_terms(additive.variables, unseen, by_group=False), additive


def _main_effects(factors: list[Variable], role: Role) -> list[Term]:
    chosen = [(v, factor) for v, factor in enumerate(factors) if factor.outline.role == role]
    return [term for v, factor in chosen for term in lone_terms(v, factor)]


def _grouping(factors: list[Integers], n: int, spare: int) -> tuple[Integers, list[Variable], int]:
    """The largest factor crossed with any that cost few spare terms, and what is left of both."""
    groups, variables = np.zeros(n, np.int64), list[Variable]()
    for codes in factors:
        crossed = np.unique(groups * (codes.max() + 1) + codes, return_inverse=True)[1]
        cost = max(int(crossed.max() - groups.max() - codes.max()), 0)
        if groups.any() and cost > spare and codes.max() < _MOST_SHARED_LEVELS:
            variables.append(Levels.of(codes, "column"))
            continue
        groups, spare = crossed, spare - min(cost, max(spare, 0))
        if codes.max() < _FEW_GROUPS:
            variables.append(Levels.of(codes, "grouping"))
    return groups, variables, spare


def _views(values: Floats, role: Role) -> list[Variable]:
    """The ways to look at one numeric column. The first is the column as it stands."""
    distinct = np.unique(values)
    plain, tamed = standardised_and_tamed(values, distinct)
    views: list[Variable] = [Polynomials.of(plain if tamed is None else tamed, role)]
    if tamed is not None:
        views.insert(0, Polynomials.of(plain, "extra" if role == "column" else "inert", highest=3))
    if role != "inert" and len(distinct) in _FEW_VALUES and 5 * len(distinct) <= 2 * len(values):
        views.append(Levels.of(distinct.searchsorted(values), "view"))
    return views
