"""The guard on `auto`, `gcm` and `omnibus`: a slice of the study `stress`, and all of it."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder
from helpers import command, simulate

import simstudy
from simstudy.core.rates import Rate

ROOT = Path(__file__).parents[2]
GUARDED = ["auto", "gcm", "omnibus"]
# Z's effect has about as many terms here as there are rows. A test may decline, or reach 9%.
FEW_ROWS = [("10 sines", 100), ("curves in 20 groups", 100), ("tanh of 10", 100)]
# Nulls on which a plain regression or a plain GCM is wrong in a seventh of tables or more.
SLICE = [
    ("5% flag, 5% event", 400),
    ("1% flag, 2% event", 2000),
    ("skewed signal, 3% event", 1000),
    ("5% flag, skewed outcome", 400),
    ("cut-off", 200),
    ("Shah and Peters, spreads", 400),
    ("crossed factors", 200),
    ("curves in 20 groups", 100),
]
STRAIGHT = ["1 line", "2 lines", "3 lines", "trial with 3 covariates", "trial in 20 clinics"]
BY_CHANCE = 0.01  # that a rate which is just at its bound is taken to exceed it


@pytest.fixture(scope="module")
def study():
    return simstudy.load_study("stress")


def null_called(study, name):
    return next(s for s in study.scenarios if s.name == name and not s.truth.linked)


def method_called(study, name):
    return next(method for method in study.methods if method.name == name)


def too_high(pvalues, name, n):
    """The levels at which it rejects too often. A test that declines finds no link."""
    bounds = {0.05: 0.09} if (name, n) in FEW_ROWS else {0.05: 0.06, 0.004: 0.006}
    rates = {level: Rate(int(np.sum(pvalues <= level)), len(pvalues)) for level in bounds}
    return {a: float(rate.value) for a, rate in rates.items() if rate.exceeds(bounds[a], BY_CHANCE)}


def test_it_has_sixty_nulls_and_runs_the_guarded_methods_on_every_case(study):
    assert sum(not scenario.truth.linked for scenario in study.scenarios) >= 60
    cases = {(id(cell.scenario), cell.n) for cell in study.cells}
    assert sum(cell.method.name in GUARDED for cell in study.cells) == 3 * len(cases)


@pytest.mark.parametrize(("name", "n"), SLICE)
def test_auto_keeps_its_level_on_a_slice(study, name, n):
    rows = simulate(method_called(study, "auto"), null_called(study, name), n, 200)
    assert not too_high(rows["pvalue"][:, 0], name, n)
    assert (name, n) in FEW_ROWS or not rows.failed.any()


def test_pcm_does_not_take_a_rule_in_z_for_a_link(study):
    """It would in a quarter of tables if Z were fitted beside its own prediction alone."""
    rows = simulate(method_called(study, "pcm"), null_called(study, "decision tree"), 300, 60)
    assert np.mean(rows["pvalue"] <= 0.05) <= 0.12


def test_the_slice_is_enough_to_catch_least_squares(study):
    rows = simulate(method_called(study, "least squares"), null_called(study, "cut-off"), 200, 50)
    assert 0.05 in too_high(rows["pvalue"][:, 0], "cut-off", 200)


def test_its_designs_find_their_helpers_in_an_installed_wheel(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    design = "simstudy/study/shipped/stress/known.py:cut_off"
    done = command("sample", design, "--n", 20, cwd=tmp_path)  # `-m` imports from that folder
    assert done.stdout.startswith("y,"), done.stderr


@pytest.fixture(scope="module")
def results(study):
    """In the folder that `make reports` uses, so that neither repeats the other's work."""
    return simstudy.run(study, ROOT / "out" / "stress")


@pytest.mark.slow
@pytest.mark.parametrize("method", GUARDED)
def test_the_level_holds_on_every_null(results, method):
    rows = results.replicates().query("method == @method and not effect > 0")
    cells = rows.groupby(["scenario", "n"])["pvalue"]
    assert cells.size().min() >= (2000 if method == "auto" else 1000)
    assert not {case: high for case, p in cells if (high := too_high(p.to_numpy(), *case))}


@pytest.mark.slow
@pytest.mark.parametrize("method", GUARDED)
def test_the_level_is_not_kept_by_declining(results, method):
    rows = results.replicates().query("method == @method")
    declined = rows["pvalue"].isna().groupby([rows["scenario"], rows["n"]]).mean().drop(FEW_ROWS)
    assert not declined[declined > 0.05].to_dict()


def shortfalls(results, ours, theirs):
    """On each link, how much more often `theirs` finds it, less two errors of that difference."""
    rows = results.replicates().query("effect > 0")
    pvalues = rows.set_index(["scenario", "n", "replicate", "method"])["pvalue"]
    found = (pvalues <= 0.05).astype(float).unstack()
    ahead = (found[theirs] - found[ours]).dropna().groupby(["scenario", "n"])
    return ahead.mean() - 2 * ahead.sem()


@pytest.mark.slow
def test_gcm_is_close_to_least_squares_on_straight_links(results):
    behind = shortfalls(results, "gcm", "least squares").loc[STRAIGHT]
    assert not behind[behind > 0.07].to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("peer", ["kci", "rcit"])
def test_no_kernel_test_that_holds_its_level_is_far_ahead_of_auto(results, peer):
    sizes = results.summary().query("method == @peer and reading == 'size'")
    sizes = sizes[sizes["rejection_low"] > 0.06]
    unsound = list(zip(sizes["scenario"], sizes["n"], strict=True))
    behind = shortfalls(results, "auto", peer).drop(unsound, errors="ignore")
    assert not behind[behind > 0.1].to_dict()
