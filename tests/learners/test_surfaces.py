"""The smooth surface that stands in for a search where rows are few."""

import numpy as np
import pytest
from confounding import Confounding

from simstudy.learners.adaptive import evidence, regress_on_z


def fits_of(mean, n, tables, draw=lambda rng, shape: rng.normal(size=shape)):
    """Each table's degrees of freedom, and the squares of Z's effect that its fit leaves."""
    design, rng = Confounding(lambda z, g: mean(z), 2, (), draw), np.random.default_rng(1)
    for _ in range(tables):
        data = design.draw(rng, n)
        [fit] = regress_on_z(data, data.y, data.x)
        yield fit.spent, np.sum(fit.without_z(mean(data.z)[None]) ** 2)


def test_its_evidence_is_the_likelihood_ratio_of_the_best_combination():
    rng = np.random.default_rng(0)
    excess = 9 * 0.6 ** np.arange(30)
    effects = rng.normal(size=(2, 30)) + np.sqrt(excess) * rng.normal(size=30)
    angles = np.linspace(0, np.pi, 20_000)
    mixes = np.column_stack([np.cos(angles), np.sin(angles)]) @ effects
    ratios = 30 * np.log((mixes**2).sum(axis=1) / (mixes**2 / (1 + excess)).sum(axis=1))
    [found] = evidence.of_directions(excess[None], effects, 30)
    assert found == pytest.approx(ratios.max() - np.log1p(excess).sum(), abs=1e-4)


def test_it_takes_out_a_smooth_interaction_for_fewer_degrees_of_freedom():
    spent, left = np.mean([*fits_of(lambda z: 2 * np.sin(2 * z[0]) * np.cos(z[1]), 100, 40)], 0)
    assert spent < 31  # polynomials take 37
    assert left < 4


def test_it_does_not_stand_in_for_a_step():
    _, left = np.mean([*fits_of(lambda z: 3.0 * (z[0] > 0), 100, 40)], 0)
    assert left < 4  # a surface leaves about 25
