"""The search for steps along a curve."""

import numpy as np
import pytest

from simstudy.learners.adaptive import cuts
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.variables import Polynomials


@pytest.mark.parametrize("groups", [1, 3])
def test_a_novelty_is_what_the_basis_leaves_of_a_step(groups):
    z = np.random.default_rng(1).normal(size=200)
    smooth, tied = Polynomials.of(z, "column"), Polynomials.of(z.round(), "column")
    basis = Basis((smooth,), np.arange(200) % groups, ((),), (((0, 0),), ((0, 1),)))
    curves = [smooth, tied, smooth.within(np.arange(200) < 70)]
    for curve, found in zip(curves, cuts._novelties(basis, curves), strict=True):
        ordered, marks = curve.values[curve.order], cuts._marks(len(curve.order))[1:-1]
        steps = np.sign(curve.values - (ordered[marks - 1] + ordered[marks])[:, None] / 2)
        assert found[1:-1] == pytest.approx((basis.without(steps) ** 2).sum(axis=1) / 4)
