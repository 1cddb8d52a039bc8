"""Units that the design makes clusters, and numbers that are their codes."""

import numpy as np
import pandas as pd
import pytest

from simstudy import analyze

FORMULA = "y ~ x | 1"


def treated_whole(name, units, rows, spread=0.2):
    rng, unit = np.random.default_rng(1), np.arange(units).repeat(rows)
    y = spread * rng.normal(size=units)[unit] + rng.normal(size=len(unit))
    return pd.DataFrame({name: unit + 1, "x": 1 * (unit < units / 2), "y": y})


def paired(name, codes):
    rng, unit = np.random.default_rng(2), np.arange(len(codes)).repeat(2)
    x = np.tile([0, 1], len(codes))
    y = x + 3 * rng.normal(size=len(codes))[unit] + 0.3 * rng.normal(size=len(unit))
    return pd.DataFrame({name: np.array(codes)[unit], "x": x, "y": y})


@pytest.mark.parametrize(
    "table",
    [
        treated_whole("mouse", 4, 3),
        treated_whole("tank", 6, 20, spread=2),
        treated_whole("clinic", 20, 10, spread=0),
        treated_whole("enclosure", 6, 10),
        treated_whole("tank", 6, 12, spread=1).assign(fish_id=np.arange(72) // 3),
        paired("id", [1, 2, 3, 4]),
        paired("twin", range(1, 9)),
        paired("no", range(1, 7)).drop(3),
        paired("subject", range(1, 8)).assign(site=lambda t: t.subject % 4),
        paired("who", [*"ABCDEF"]),
        paired("code", range(437, 449)),
        paired("code", [4417, 1203, 9931, 5168, 7742, 3089, 2654, 8376, 6025]),
    ],
)
def test_they_are_tested_as_if_declared(table):
    unit = table.columns[0]
    found, declared = analyze(table, FORMULA), analyze(table, f"y ~ x | cluster({unit})")
    assert found.se[0] == pytest.approx(declared.se[0], rel=1e-9)
    assert f"add cluster({unit})" in found.notes[0]


@pytest.mark.parametrize(
    "table",
    [
        treated_whole("site", 4, 50).assign(x=np.random.default_rng(3).permutation(200) % 2),
        treated_whole("site", 4, 30, spread=0).assign(x=lambda t: "at " + t.site.astype(str)),
        treated_whole("class", 3, 30, spread=0),
        treated_whole("plan_id", 3, 30, spread=0),
        treated_whole("group_id", 4, 30, spread=0),
        treated_whole("cell", 5, 8, spread=0).assign(x=lambda t: t.cell**2),
        treated_whole("cell", 6, 8, spread=0).assign(other=lambda t: t.cell % 3),
        treated_whole("heat", 6, 8, spread=0).assign(heat=lambda t: 10 * t.heat),
    ],
    ids=[
        "a few large strata",
        "a signal that names the units",
        "kinds",
        "a factor's codes",
        "a factor",
        "one to a dose",
        "a crossing",
        "a setting",
    ],
)
def test_other_columns_change_nothing(table):
    found = analyze(table, FORMULA)
    assert found.pvalue[0] == analyze(table, FORMULA, dependence="declared").pvalue[0]


@pytest.mark.parametrize("units", [2, 3, 5])
def test_a_few_subjects_that_differ_in_both_variables_join_z(units):
    rng = np.random.default_rng(4)
    subject = rng.permutation(100) % units
    x, y = subject + rng.normal(size=(2, 100))
    table = pd.DataFrame({"subject": subject, "x": x + subject, "y": y + subject})
    found = analyze(table, FORMULA, "gcm")
    assert found.pvalue[0] == pytest.approx(analyze(table, "y ~ x | C(subject)", "gcm").pvalue[0])
    assert "by subject, so this factor joins Z" in found.notes[0]


def test_mice_that_are_numbered_afresh_in_each_arm_are_told_apart():
    table = treated_whole("mouse", 6, 10, spread=2)
    found = analyze(table.assign(mouse=table.mouse % 3), FORMULA)
    assert found.se[0] == pytest.approx(analyze(table, "y ~ x | cluster(mouse)").se[0], rel=1e-9)
    assert "start again for each value of x" in found.notes[0]


def test_a_signal_that_few_units_have_keeps_its_result():
    table = paired("id", range(5)).assign(w=[3, 1, 4, 1, 5, 9, *[None] * 4])
    assert analyze(table, "y ~ x + w | 1").pvalue.notna().all()


def numbered_from_anywhere():
    rng = np.random.default_rng(6)
    unit = rng.permutation(np.arange(20).repeat(rng.poisson(5, 20) + 1))
    return rng, unit, rng.normal(size=20)[unit] + rng.normal(size=len(unit))


@pytest.mark.parametrize("own", [0, 1], ids=["one value in each", "varying within"])
def test_numbers_that_start_anywhere_are_codes_if_neighbours_are_unlike(own):
    rng, unit, y = numbered_from_anywhere()
    x = rng.normal(size=20)[unit] + own * rng.normal(size=len(unit))
    table = pd.DataFrame({"code": 437 + unit, "x": x, "y": y})
    assert "add cluster(code)" in analyze(table, FORMULA).notes[0]


def test_ages_that_set_a_signal_and_move_the_outcome_are_no_codes():
    rng, unit, _ = numbered_from_anywhere()
    y = np.sin(unit / 2) + rng.normal(size=len(unit))
    table = pd.DataFrame({"age": 55 + unit, "x": unit >= 10, "y": y})
    assert not any("cluster" in note for note in analyze(table, FORMULA).notes)


@pytest.mark.parametrize(("name", "formula"), [("code", "a + b + c | 1"), ("condition", "a | 1")])
def test_the_numbers_of_a_factorials_cells_are_no_clusters(name, formula):
    rng = np.random.default_rng(7)
    cell = rng.integers(0, 8, 180)
    table = pd.DataFrame({name: cell + 1, "a": cell % 2, "b": cell // 2 % 2, "c": cell // 4})
    table["y"] = table.a / 2 + table.b + rng.normal(size=180)
    declared = analyze(table, f"y ~ {formula}", dependence="declared")
    assert analyze(table, f"y ~ {formula}").pvalue.equals(declared.pvalue)
