"""Whether the rules that trees propose are real enough to join a basis.

Each function takes the outcome and one signal as a `pair`, and gives None if no rules are.
"""

from dataclasses import replace
from math import log

import numpy as np

from simstudy.core.data import Floats
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.branch import Branch
from simstudy.learners.adaptive.noise import is_sparse, trimmed
from simstudy.learners.adaptive.rules import trees

# In standard errors: of the outcome's trees, of the signal's, and of all together.
_BORNE_OUT, _WELL_BORNE_OUT = (0.4, 0.0, 2.2), (1.0, 1.0, 4.0)
_SEEMS_LINKED = 1.7  # standard errors
# With more rows than these, each variable shows its own rules, and curves show that there are some.
_ROWS_TO_SHOW_RULES, _ROWS_TO_SHOW_A_TANGLE = 300, 5000
_COST_OF_A_CUT, _COST_OF_A_TREE = 3.0, 15.0


def rules_of_a_tangle(branch: Branch, pair: Floats, residuals: Floats) -> Branch | None:
    """Where both variables are seen to need more than lines."""
    needed = _WELL_BORNE_OUT if _is_rare(residuals) else _BORNE_OUT
    ruled = _own_rules(branch, pair, residuals, needed)
    if ruled is None and branch.basis.n <= _ROWS_TO_SHOW_RULES and _seem_linked(residuals):
        return _joint_rules(branch, pair, residuals)
    return ruled


def rules_behind_a_link(branch: Branch, pair: Floats, residuals: Floats) -> Branch | None:
    """Where Z seems to act simply. A rule for a few rows escapes curves, yet makes a link."""
    if (
        branch.basis.n > _ROWS_TO_SHOW_A_TANGLE
        or not _seem_linked(residuals)
        or _is_rare(residuals)
    ):
        return None
    return _own_rules(branch, pair, residuals, _WELL_BORNE_OUT)


def restarted_from_rules(branch: Branch, pair: Floats) -> Branch | None:
    """With rules in place of all that was found."""
    start = replace(branch.back_at(branch.first), moves=0, climbing=True, barred=frozenset())
    return _own_rules(start, pair, branch.first.without(pair), _BORNE_OUT)


def _own_rules(
    branch: Branch, pair: Floats, residuals: Floats, needed: tuple[float, float, float]
) -> Branch | None:
    """With the leaves of each variable's own trees, if each bears out the other's.

    A tree that was chosen by both would fit the noise that they happen to share.
    """
    leaves, support = [], [0.0, 0.0]
    for own, values in enumerate(branch.additive.without(pair)):
        for tree in trees(branch.first, values):
            leaves.append(tree.leaves)
            support[own] += _foretold(branch.basis, tree.fitted, *residuals[[own, 1 - own]])
        if abs(support[own]) < needed[own]:
            return None
    return branch.with_shapes(leaves) if abs(sum(support)) >= needed[2] else None


def _joint_rules(branch: Branch, pair: Floats, residuals: Floats) -> Branch | None:
    """With a tree of the two variables' sum, if it fits that far better than all that was found."""
    if trimmed(residuals, branch.basis, branch.first)[1].any():
        return None  # it would fit the noise of the noisiest rows
    weights = np.sign(residuals @ residuals[0]) / np.linalg.norm(residuals, axis=1)
    total = weights @ branch.additive.without(pair)
    for tree in trees(branch.first, total):
        alone = branch.back_at(branch.additive).with_shapes([tree.leaves]).basis
        toll = _COST_OF_A_TREE + _COST_OF_A_CUT * tree.leaves.outline.pieces
        if _akaike(alone, total) + toll < _akaike(branch.basis, total):
            return branch.with_shapes([tree.leaves])
    return None


def _foretold(basis: Basis, fitted: Floats, own: Floats, other: Floats) -> float:
    """In standard errors: how far a fit to one residual foretells the other, beyond a link."""
    both = np.array([basis.without(fitted[None])[0], other])
    products = (both - np.outer(both @ own, own) / (own @ own or 1)).prod(axis=0)
    return float(products.sum() / (np.linalg.norm(products) or 1))


def _is_rare(residuals: Floats) -> bool:
    """Of the signal. If it acts in a subgroup, the outcome's tree picks out its few large rows."""
    return bool(is_sparse(residuals[1:]).item())


def _seem_linked(residuals: Floats) -> bool:
    (first, mixed), (_, second) = residuals @ residuals.T
    return bool(residuals.shape[1] * mixed**2 > _SEEMS_LINKED**2 * first * second)


def _akaike(basis: Basis, values: Floats) -> float:
    left = basis.without(values[None])[0]
    return basis.n * log(left @ left + 1e-300) + 2 * basis.rank
