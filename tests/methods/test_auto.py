from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from confounding import Confounding, values_of
from hard_data import Draws, assert_level, batch_of, power
from helpers import on_frame, simulate

from simstudy import scenarios
from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.methods import auto, gcm, omnibus


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(dict(zip("xez", rng.standard_normal((3, 2000)), strict=True)))
    factors = {"g": rng.choice(list("abc"), 2000), "h": rng.choice(list("klmnopqrstuvw"), 2000)}
    return frame.assign(**factors, flag=rng.integers(2, size=2000))


@pytest.mark.parametrize("z", ["1", "g", "z", "g + z", "g + h"])
def test_its_parts_are_gcm_and_omnibus(table, z):
    frame, formula = table.eval("y = 0.05 * x + e"), f"y ~ x + flag | {z}"
    both, slope, shapes = (
        on_frame(m, frame, formula, detailed=True) for m in (auto(), gcm(), omnibus())
    )
    for name in ("estimate", "se", "low", "high"):
        assert both[name] == pytest.approx(slope[name])
    for j in range(2):
        parts = {"gcm": slope["pvalue"][0, j], "omnibus": shapes["pvalue"][0, j]}
        assert both.details[0, j]["pvalues"] == pytest.approx(parts)


@pytest.mark.parametrize("method", [auto(), omnibus()], ids=str)
@pytest.mark.parametrize(
    ("link", "formula", "kind"),
    [
        ("0.3 * x + e", "x | g", "straight"),
        ("3 * x + z + e", "x | z", "straight"),
        ("0.3 * x**2 + e", "x | g", "curved"),
        ("exp(0.3 * x) * e", "x | z", "spread"),
        ("0.4 * x * z + e", "x | z", "changes with Z"),
        ("0.6 * x * (g == 'a') - 0.2 * x + e", "x | g + h", "differs by group"),
        ("2 * flag + e", "flag | g", "straight"),
        ("2 * flag + z + e", "flag | z", "straight"),
        ("flag * (3 * (g == 'a') - 1) + e", "flag | g", "differs by group"),
        ("flag * z + e", "flag | z", "changes with Z"),
        ("1.0 * (x + z + 3 * e > 2)", "x | z", "straight"),
    ],
)
def test_names_the_kind(table, method, link, formula, kind):
    rows = on_frame(method, table.eval(f"y = {link}"), f"y ~ {formula}", detailed=True)
    assert rows["pvalue"].item() < 1e-6
    assert rows.details[0, 0]["kind"] == kind


@pytest.mark.parametrize("z", ["g", "z"])
def test_categories_get_a_pvalue_and_no_estimate(table, z):
    frame = table.eval("y = 0.5 * (h == 'k') + 0.2 * x + e")
    rows = on_frame(auto(), frame, f"y ~ h + x | {z}", detailed=True)
    alone = on_frame(auto(), frame, f"y ~ x | {z}")
    assert rows["pvalue"][0, 0] < 1e-3
    assert rows.details[0, 0]["kind"] == "differs by category"
    assert np.isnan(rows["estimate"][0, 0])
    for name, values in alone.values.items():
        assert rows[name][0, 1] == pytest.approx(values.item())
    reverse = on_frame(auto(), frame, "h ~ y + z | g" if z == "g" else "h ~ y + x | z")
    assert reverse["pvalue"][0, 0] < 1e-3 < reverse["pvalue"][0, 1]
    assert np.isnan(reverse["estimate"]).all()


@pytest.mark.parametrize("z", ["g", "z + g"])
def test_constants_fail_alone_and_with_a_reason(table, z):
    frame = table.eval("flat = 1.0 * (g == 'a')").assign(label=table["g"])
    messages = on_frame(auto(), frame, f"e ~ flat + x + label | {z}").messages
    assert messages.tolist() == [[CONSTANT_SIGNAL, None, CONSTANT_SIGNAL]]
    for outcome in ("flat", "label"):
        assert on_frame(auto(), frame, f"{outcome} ~ x | {z}").messages.item() == CONSTANT_OUTCOME


@pytest.mark.parametrize("design", [{}, {"groups": 1}, {"groups": 40}, {"outcome": "binary"}])
def test_it_spends_its_level(design):
    pvalues = simulate(auto(), scenarios.null(**design), 400, 1000)["pvalue"]
    assert 0.04 < np.mean(pvalues <= 0.05) < 0.057
    assert np.mean(pvalues <= 0.004) < 0.006


@pytest.mark.parametrize(
    ("kind", "effect"),
    [("linear", 0.09), ("u_shaped", 0.12), ("opposite_slopes", 0.12), ("variance_only", 0.12)],
)
def test_it_does_better_than_bonferroni_on_a_line_and_finds_the_rest(kind, effect):
    scenario = getattr(scenarios, kind)(effect=effect, signals=1)
    both, *parts = (simulate(m, scenario, 400, 3000)["pvalue"] for m in (auto(), gcm(), omnibus()))
    assert np.mean(both <= 0.05) > 0.7
    if kind == "linear":
        assert np.mean(both <= 0.05) > np.mean(np.minimum(*parts) <= 0.025) + 0.01


@pytest.mark.slow
@pytest.mark.parametrize("method", [auto, omnibus])
def test_readings_in_steps_wider_than_their_noise_keep_the_level(method):
    """Ranks of their residuals would be ordered by Z, alike in both."""
    design = Confounding(lambda z, g: 5 * z[0], 1, ())
    rng, tables = np.random.default_rng(1), []
    for _ in range(3000):
        data = design.draw(rng, 400)
        x, y = (np.round(4 * data.z[0] + 0.2 * values) for values in (data.x, data.y))
        tables.append(replace(data, x=x, y=y))
    assert np.mean(values_of(method(), tables)("pvalue") <= 0.05) <= 0.06


def test_a_wave_that_shifts_by_group():
    """KCI finds it in 0.78 of such data sets."""
    d, groups = Draws("wave", 2000, 400), np.repeat([0, 1, 2], [180, 140, 80])
    x = d.normal()
    wave = np.sin(1.5 * x + 2 * groups)
    assert power(auto(), batch_of(x, 0.13 * wave / wave.std() + 0.586 * d.normal(), groups)) > 0.7


def test_a_wave_in_a_signal_that_follows_z():
    """KCI finds it in 0.85 of such data sets."""
    d = Draws("wave along z", 100, 400)
    x = (z := d.normal()) + d.normal()
    assert power(auto(), batch_of(x, z + 0.35 * np.sin(2 * x) + d.normal(), z=[z])) > 0.85


@pytest.mark.parametrize("sets", [300, pytest.param(2000, marks=pytest.mark.slow)])
def test_a_line_with_two_confounders_in_few_rows(sets):
    d = Draws("line", sets, 100)
    z, own = [d.normal(), d.normal()], d.normal()
    y = sum(z) + d.normal()
    assert_level(auto(), batch_of(sum(z) + own, y, z=z))
    linked = batch_of(sum(z) + own, y + 0.3 / np.sqrt(0.91) * own, z=z)
    assert power(auto(), linked) > 0.77 - 0.05 * (sets < 2000)
