from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from helpers import on_frame, simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from simstudy import scenarios
from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.core.data import Batch, Column, Layout
from simstudy.core.method import Context
from simstudy.methods.omnibus import omnibus
from simstudy.methods.omnibus.evidence import log_pvalues
from simstudy.methods.omnibus.probes import PROBES, outcome_scores, probe_sums
from simstudy.methods.omnibus.ranks import NORMAL_SCORES, rank_cells

LEVELS = (0.05, 0.01, 0.004, 0.001)


def assert_valid(pvalues, levels=LEVELS):
    pvalues = pvalues[~np.isnan(pvalues)]
    for level in levels:
        assert np.sum(pvalues <= level) <= stats.binom.ppf(0.999, pvalues.size, 1.1 * level)


def run(x, y, z, levels=None):
    signals = tuple(Column(f"x{j}") for j in range(x.shape[1]))
    batch = Batch(Layout(Column("y"), signals, (Column("z", levels),)), 1.0 * x, 1.0 * y, 1.0 * z)
    return omnibus().test(batch, Context(tuple(range(len(signals)))))["pvalue"]


def table(n, seed=1):
    rng = np.random.default_rng(seed)
    columns = dict(zip("xez", rng.standard_normal((3, n)), strict=True))
    return pd.DataFrame(columns | {"g": rng.choice(list("abc"), n)})


def test_cells_are_rounded_normal_scores_of_mid_ranks():
    values = np.random.default_rng(1).poisson(9, 90).astype(float)
    cells = rank_cells(values[None], np.array([[0, 1, 1, 30, 90]]))[0]
    parts = np.split(values, [1, 30])
    quantiles = np.concatenate([(stats.rankdata(v) - 0.375) / (len(v) + 0.25) for v in parts])
    assert NORMAL_SCORES[cells] == pytest.approx(stats.norm.ppf(quantiles), abs=0.057)


def test_mean_and_variance_are_those_of_all_shuffles():
    x = np.array([1.0, 2, 3, 3, 5, 6, 1, 2, 3, 1, 2])
    parts = ([0.0, 0, 1, 2, 3, 4], [0.0, 0, 1], [1.0, 2])
    y = np.array([sum(rows, ()) for rows in product(*map(permutations, parts))])
    bounds = np.tile([0, 6, 9, 11], (len(y), 1))
    cells = rank_cells(np.tile(x, (len(y), 1)), bounds)[:, None]
    sums = probe_sums(cells, outcome_scores(rank_cells(y, bounds), bounds), bounds, PROBES)[:, 0]
    assert sums[..., 0].mean(axis=0) == pytest.approx(sums[0, :, 1], abs=1e-8)
    assert sums[..., 0].var(axis=0) == pytest.approx(sums[0, :, 2], abs=1e-8)


def test_a_chi_square_gets_its_own_tail():
    sums = np.array([[q, 3, 6, 24] for q in (1.0, 12, 200)])
    assert log_pvalues(sums) == pytest.approx(stats.chi2.logsf(sums[:, 0], 3))


@pytest.mark.parametrize(
    ("kind", "least"),
    [("linear", 0.93), ("u_shaped", 0.82), ("opposite_slopes", 0.82), ("variance_only", 0.82)],
)
def test_power(kind, least):
    scenario = getattr(scenarios, kind)(effect=0.12, signals=1)
    assert np.mean(simulate(omnibus(), scenario, 400, 3000)["pvalue"] <= 0.05) >= least


@pytest.mark.parametrize(
    ("n", "design"),
    [
        (30, {"noise": "heavy", "group_sizes": "random"}),
        (400, {}),
        (200, {"groups": 80, "group_sizes": "random"}),
        (100, {"outcome": "binary"}),
        (60, {"outcome": "count"}),
    ],
)
def test_level(n, design):
    assert_valid(simulate(omnibus(), scenarios.null(**design), n, 1200)["pvalue"])


def test_level_with_rare_events_on_both_sides():
    rng = np.random.default_rng(1)
    x, y = rng.random((2000, 8, 100)) < 0.05, rng.random((2000, 100)) < 0.05
    assert_valid(run(x, y, np.zeros((1, 1, 100)), ("all",)))


def test_level_when_both_spreads_follow_z():
    rng = np.random.default_rng(1)
    z = rng.uniform(-2, 2, (100, 1, 300))
    noise = np.exp(z / 2) * rng.standard_normal((100, 9, 300))
    assert_valid(run(np.sin(2 * z) + noise[:, 1:], z[:, 0] ** 2 + noise[:, 0], z), LEVELS[:2])


@pytest.mark.parametrize(
    ("link", "z", "kind"),
    [
        ("0.3 * x + e", "g", "straight"),
        ("2 * x + e", "g", "straight"),
        ("0.3 * x**2 + e", "g", "curved"),
        ("0.4 * x * (2 * (g == 'a') - 1) + e", "g", "differs by group"),
        ("exp(0.3 * x) * e", "g", "spread"),
        ("0.3 * x**2 + z**2 + e", "z + g", "curved"),
        ("0.4 * x * z + e", "z", "changes with Z"),
    ],
)
def test_names_the_kind(link, z, kind):
    frame = table(3000).eval(f"y = {link}")
    rows = on_frame(omnibus(), frame, f"y ~ x | {z}", detailed=True)
    assert 0 < rows["pvalue"].item() < 1e-8
    assert rows.details[0, 0]["kind"] == kind


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(30, 200), st.sampled_from(["g", "z + g", "1"]))
def test_order_labels_and_units_do_not_matter(seed, n, z):
    frame = table(n, seed).eval("y = 0.3 * x + e").round(1)
    other = frame.sample(frac=1, random_state=seed).eval("x = 1e6 - 1000 * x")
    other["g"] = other["g"].map({"a": "r", "b": "p", "c": "q"})
    first, second = (on_frame(omnibus(), f, f"y ~ x | {z}")["pvalue"] for f in (frame, other))
    assert first == pytest.approx(second, rel=1e-6)


@pytest.mark.parametrize("z", ["g", "z"])
def test_categories_are_found_whatever_their_labels(z):
    frame = table(400)
    frame["s"] = pd.cut(frame.x, [-9, -0.5, 0.5, 9], labels=list("klm")).astype(str)
    frame["y"] = pd.cut(frame.x + frame.e, [-9, -1, 1, 9], labels=list("uvw")).astype(str)
    renamed = frame.replace({"k": "n", "u": "x"})
    first, second = (on_frame(omnibus(), f, f"y ~ s | {z}")["pvalue"] for f in (frame, renamed))
    assert first.item() < 1e-6
    assert np.log(first) == pytest.approx(np.log(second))


@pytest.mark.parametrize("z", ["g", "z + g"])
def test_constants_fail_with_a_reason(z):
    frame = table(60).eval("flat = 1.0 * (g == 'a')")
    assert list(on_frame(omnibus(), frame, f"e ~ flat + x | {z}").messages[0]) == [
        CONSTANT_SIGNAL,
        None,
    ]
    assert on_frame(omnibus(), frame, f"flat ~ x | {z}").messages.item() == CONSTANT_OUTCOME
