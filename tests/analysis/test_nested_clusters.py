"""Clusters whose labels start again in each wider unit, and units whose effects differ."""

import numpy as np
import pandas as pd
import pytest

from simstudy import analyze, scenarios
from simstudy.tables import read_table

NUMBERS = ["pvalue", "estimate", "low", "high"]


def same(first, second):
    return np.allclose(first[NUMBERS], second[NUMBERS], rtol=1e-6)


def classes(schools=16, each=2, drawn=True):
    """Shuffled pupils, with one class treated in each school and no link."""
    rng, room = np.random.default_rng(1), np.arange(schools * each).repeat(20)
    school, place = np.divmod(room, each)
    treated = rng.integers(each, size=schools)[school] if drawn else 0
    y = rng.normal(size=schools)[school] + rng.normal(0, 0.6, schools * each)[room]
    columns = {"school": school + 1, "class": np.array([*"ABCDE"])[place], "x": place == treated}
    table = pd.DataFrame(columns | {"y": y + rng.normal(size=len(y))})
    return table.sample(frac=1, random_state=1).reset_index(drop=True)


def trial(seed, effects=0.5, counts=False):
    """Independent patients in 20 clinics, whose sex and stage bear on arm and outcome."""
    rng = np.random.default_rng(seed)
    clinic, sex, stage = (rng.integers(levels, size=600) for levels in (20, 2, 4))
    x = rng.random(600) < 0.2 + 0.2 * sex + 0.1 * stage
    mean = rng.normal(0, 0.6, 20)[clinic] + 0.5 * sex + 0.2 * stage
    mean += np.resize(effects, 20)[clinic] * x
    y = rng.poisson(np.exp(mean - 1)) if counts else rng.normal(mean)
    return pd.DataFrame({"clinic": clinic, "sex": sex, "stage": stage, "x": x, "y": y})


@pytest.mark.parametrize("given", ["C(school)", "1"])
@pytest.mark.parametrize("design", [(16, 2, True), (12, 3, False), (3, 5, True)])
def test_labels_that_restart_give_the_result_of_unique_ones(design, given):
    table = classes(*design)
    found = analyze(table, f"y ~ x | {given}")
    assert "share both 'school' and 'class'" in found.notes[0]
    assert ("add cluster(school)" in found.notes[0]) == (design[0] >= 4)
    table["both"] = table.school.astype(str) + table["class"]
    assert same(found, analyze(table, f"y ~ x | {given} + cluster(both)", dependence="declared"))


def test_the_columns_need_no_telling_names_and_may_have_gaps():
    table = classes().rename(columns={"school": "g", "class": "h"})
    table.loc[:4, "h"] = None
    read = read_table(table, "y ~ x | C(g)", "auto")
    assert (read.cluster.nunique(), read.n) == (32, len(table) - 5)


def test_the_inner_label_is_no_longer_a_signal_and_a_pilot_keeps_its_clusters():
    assert read_table(classes(), "y ~ . | C(school)", "auto").formula.signals == ("x",)
    assert scenarios.pilot(classes(), "y ~ x | C(school)").sample(1280).cluster.max() == 63


def test_with_no_class_column_the_schools_are_the_clusters():
    table = classes().sort_values(["school", "class"]).drop(columns="class").reset_index(drop=True)
    found = analyze(table, "y ~ x | C(school)")
    assert "effect of x on y differs between the values of 'school'" in found.notes[0]
    assert same(found, analyze(table, "y ~ x | C(school) + cluster(school)"))


def test_effects_that_differ_between_independent_rows_or_in_one_unit_stay_a_link():
    opposed = trial(0, [1, -1]).sort_values("clinic", kind="stable")
    assert analyze(opposed, "y ~ x | clinic").verdict[0] == "linked"
    single = trial(0, [4] + [0] * 19).sort_values(["clinic", "x"])
    assert analyze(single, "y ~ x | clinic").verdict[0] == "linked"


@pytest.mark.parametrize("counts", [False, True])
def test_independent_rows_are_left_alone(counts):
    tables = (trial(seed, counts=counts) for seed in range(30))
    assert sum(read_table(table, "y ~ x | clinic", "auto").dependent for table in tables) <= 1
