"""The tree that finds rules in Z."""

import numpy as np
import pandas as pd
import pytest
from confounding import Confounding
from hypothesis import given
from hypothesis import strategies as st

import simstudy
from simstudy.learners.adaptive import regress_on_z, rules, ruling
from simstudy.learners.adaptive.basis import Basis
from simstudy.learners.adaptive.variables import Levels, Polynomials


def tree_of(z, values, factors=()):
    columns = [Polynomials.of(column, "column") for column in z]
    variables = columns + [Levels.of(codes, "column") for codes in factors]
    basis = Basis(tuple(variables), np.zeros(len(values), np.int64), ((),), ())
    return next(iter(rules.trees(basis, values - values.mean())), None)


def squares_left(z, leaves, values):
    design = np.vstack([z, leaves == np.unique(leaves)[:, None]]).T
    return np.sum((values - design @ np.linalg.lstsq(design, values)[0]) ** 2)


@given(st.integers(0, 999))
def test_a_split_is_the_best_of_all_that_least_squares_could_try(seed):
    rng = np.random.default_rng(seed)
    table, leaf = rng.normal(size=(3, 40)), np.arange(40, dtype=np.uint8) % 2
    z, values = table[:2], table[2]
    fit = np.empty((3, 45))
    assert rules._refit(table, leaf, fit) == pytest.approx(squares_left(z, leaf, values))
    node, column, cut = rules._best_split(table, np.argsort(z).astype(np.uint32), leaf, fit)
    tried = [
        squares_left(z, np.where((leaf == k) & (row > place), 2, leaf), values)
        for k in (0, 1)
        for row in z
        for place in np.sort(row[leaf == k])[3:-4]
    ]
    chosen = np.where((leaf == node) & (z[column] > cut), 2, leaf)
    assert squares_left(z, chosen, values) == pytest.approx(min(tried), rel=1e-3)


RULES = {
    "chessboard": lambda z, g: np.floor(z).sum(axis=0) % 2,
    "staircase": lambda z, g: np.floor(3 * z[0]),
    "rule and line": lambda z, g: 5 * z[1] + (z[0] > 1) * (z[1] < 2) * (g == 1),
}


@pytest.mark.parametrize("name", RULES)
def test_a_clear_rule_is_found_exactly(name):
    rng = np.random.default_rng(1)
    z, g = rng.uniform(0, 3, (2, 600)), rng.integers(3, size=600)
    mean = RULES[name](z, g)
    tree = tree_of(z, mean + 0.05 * rng.normal(size=600), [g])
    assert squares_left(z, tree.leaves.codes, mean) < 1e-12


@pytest.mark.parametrize("name", RULES)
def test_a_tree_from_a_sample_has_its_cuts_placed_by_all_rows(name, monkeypatch):
    monkeypatch.setattr(rules, "_LEAST_SAMPLE", 600)
    rng = np.random.default_rng(1)
    z, g = rng.uniform(0, 3, (2, 6000)), rng.integers(3, size=6000)
    mean = RULES[name](z, g)
    values = mean + 0.05 * rng.normal(size=6000)
    codes = tree_of(z, values, [g]).leaves.codes
    assert squares_left(z, codes, mean) < 1e-12
    backwards = tree_of(z[:, ::-1], values[::-1], [g[::-1]]).leaves.codes
    assert (backwards[::-1] == codes).all()


def test_a_line_or_a_single_step_needs_no_tree():
    z = np.random.default_rng(2).normal(size=(2, 300))
    assert tree_of(z, z[0] - z[1]) is None
    assert tree_of(z, 0.1 * z[1] + (z[0] > 0.3)) is None


def scores_on_a_chessboard(n, tables):
    def board(z, g):
        return 1.5 * (np.floor(z).sum(axis=0) % 2)

    design = Confounding(board, 2, (), lambda rng, shape: rng.uniform(0, 3, shape))
    rng, scores = np.random.default_rng(3), []
    for _ in range(tables):
        data = design.draw(rng, n)
        [fit] = regress_on_z(data, data.y, data.x)
        scores.append(np.corrcoef(fit.x[0], fit.y)[0, 1] * np.sqrt(n - fit.spent))
    return np.array(scores)


def test_a_chessboard_leaves_no_covariance():
    assert abs(scores_on_a_chessboard(400, 60).mean()) < 0.4  # curves and single steps leave 1.5


def test_rules_that_only_both_variables_show_explain_away_false_links(monkeypatch):
    together = scores_on_a_chessboard(200, 40)
    monkeypatch.setattr(ruling, "_ROWS_TO_SHOW_RULES", 0)
    apart = scores_on_a_chessboard(200, 40)
    assert np.sum(np.abs(together) > 1.96) <= np.sum(np.abs(apart) > 1.96) / 2 > 1


def test_a_corner_of_a_dozen_rows_is_no_link_and_hides_none():
    rng = np.random.default_rng(11)
    z, (u, e) = rng.random((3, 5000)), rng.normal(size=(2, 5000))
    shift = 8 * (z[0] > 0.95) * (z[1] < 0.05)
    for slope in (0, 0.1):
        found = simstudy.test(shift + u, shift + slope * u + e, list(z), method="gcm")
        assert found.estimate == pytest.approx(np.polyfit(u, slope * u + e, 1)[0], abs=0.005)


def test_a_rule_within_one_numbered_group_does_not_leave_the_test_undecided():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        group, (b, c) = rng.integers(10, size=5000), rng.random((2, 5000))
        shift, (u, e) = 3 * ((group == 7) & (b > 0.8) & (c < 0.3)), rng.normal(size=(2, 5000))
        found = simstudy.test(shift + u, shift + e, [group, b, c], method="gcm")
        assert found.estimate == pytest.approx(np.polyfit(u, e, 1)[0], abs=0.01)


RULES_IN_LEVELS = {
    "one machine": lambda g, b, c: 3 * (g == 7) * (b > 0.6) * (c < 0.5),
    "a third of the machines": lambda g, b, c: 2 * (g % 3 == 0) * (b > 0.6) * (c < 0.5),
    "a cut-off for each": lambda g, b, c: 2 * (b > 0.2 + g / 20),
}


@pytest.mark.parametrize("name", RULES_IN_LEVELS)
def test_a_rule_within_the_levels_of_a_large_factor_leaves_no_covariance(name):
    rng, errors = np.random.default_rng(4), []
    for _ in range(6):
        group, (b, c) = rng.integers(12, size=2000), rng.random((2, 2000))
        shift, (u, e) = RULES_IN_LEVELS[name](group, b, c), rng.normal(size=(2, 2000))
        found = simstudy.test(shift + u, shift + e, [pd.Categorical(group), b, c], method="gcm")
        errors.append((found.estimate - np.polyfit(u, e, 1)[0]) / found.se)
    assert abs(np.mean(errors)) < 0.4  # a tree that ignores the factor leaves over 1


@pytest.mark.parametrize(("treated", "share"), [(0.2, 0.035), (0.07, 0.14)])
def test_an_effect_in_a_small_subgroup_is_not_taken_for_a_rule_or_a_corner(treated, share):
    rng, lost = np.random.default_rng(5), []
    for _ in range(25):
        z, x = rng.random((3, 800)), rng.random(800) < treated
        y = 5 * x * (z[:2].max(axis=0) < share**0.5) + rng.normal(size=800)
        found = simstudy.test(x, y, list(z), method="gcm")
        lost.append((y[x].mean() - y[~x].mean() - found.estimate) / found.se)
    assert np.mean(lost) < 0.3


def test_rare_events_do_not_make_a_factor_of_a_rounded_column():
    rng = np.random.default_rng(5)
    for _ in range(100):
        z, x = rng.normal(27, 4, (2, 500)).round(1), rng.random(500) < 0.07
        y = rng.random(500) < 0.06 + 0.17 * x
        found = simstudy.test(x, y, list(z), method="gcm")
        assert found.estimate == pytest.approx(y[x].mean() - y[~x].mean(), abs=0.1)
