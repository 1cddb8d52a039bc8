"""Batches that each have a setting, in a table with no column for them."""

import numpy as np
import pandas as pd
import pytest
from dependent_data import autoregression
from sklearn.datasets import load_wine

from simstudy import analyze, scenarios


def batches(seed, count=14, levels=lambda rng, setting: rng.normal(size=len(setting))):
    rng = np.random.default_rng(seed)
    setting, batch = rng.normal(size=count), np.arange(count).repeat(10)
    y = levels(rng, setting)[batch] + rng.normal(size=len(batch))
    return pd.DataFrame({"y": y, "heat": setting[batch], "batch": batch})


def test_the_runs_of_a_setting_give_the_result_of_the_batch_column():
    table = batches(1)
    found = analyze(table[["y", "heat"]], "y ~ heat | 1")
    declared = analyze(table, "y ~ heat | cluster(batch)", dependence="declared")
    assert "the 14 runs are tested as batches" in found.notes[0]
    assert found.pvalue[0] == pytest.approx(declared.pvalue[0])


def test_a_pilot_gains_batches():
    drawn = scenarios.pilot(batches(1)[["y", "heat"]], "y ~ heat | 1").sample(280)
    assert len(np.unique(drawn.cluster)) == 28


def test_a_setting_that_wanders_with_the_outcome_is_a_series():
    table = batches(1, 30, lambda rng, setting: rng.normal(size=30).cumsum())
    table["heat"] = table["heat"][::10].cumsum().to_numpy().repeat(10)
    assert "follow each other" in analyze(table[["y", "heat"]], "y ~ heat | 1").notes[0]


def test_a_bend_over_the_settings_is_a_link():
    tables = (batches(seed, 10, lambda rng, setting: setting**2) for seed in range(20))
    assert sum(analyze(t[["y", "heat"]], "y ~ heat | 1").pvalue[0] <= 0.05 for t in tables) >= 16


def test_an_outcome_that_drifts_through_the_runs_is_a_series():
    table = batches(1)[["heat"]].assign(y=np.random.default_rng(2).normal(size=140).cumsum())
    assert "follow each other" in analyze(table, "y ~ heat | 1").notes[0]


def test_gaps_and_a_second_setting_do_not_hide_the_batches():
    table = batches(1).assign(supplier=lambda t: (t["batch"] % 3).map(dict(enumerate("abc"))))
    table.loc[[5, 33, 78], "heat"] = np.nan
    found = analyze(table.drop(columns="batch"), "y ~ heat + supplier | 1")
    assert any("the 14 runs are tested as batches" in note for note in found.notes)


def found_in(tables, words="are alike in"):
    notes = (analyze(table, "y ~ x | 1", "gcm").notes for table in tables)
    return sum(any(words in note for note in own) for own in notes)


def held(seed, settings, length, noise):
    rng, x = np.random.default_rng(seed), np.repeat(settings, length).astype(float)
    return pd.DataFrame({"x": x, "y": noise(rng, x)})


@pytest.mark.parametrize(("values", "length", "memory"), [(12, 9, 0.8), (40, 5, 0.8), (2, 50, 0.5)])
def test_a_drift_beside_a_signal_that_only_rises_is_not_taken_for_sorting(values, length, memory):
    def drift(rng, x):
        return autoregression(memory)(rng, x.shape)

    assert found_in(held(seed, range(values), length, drift) for seed in range(8)) >= 7


@pytest.mark.parametrize("link", [lambda x: x / 5, np.sin, lambda x: 3 * (x > 7)])
def test_independent_rows_that_are_sorted_by_such_a_signal_show_nothing(link):
    def linked(rng, x):
        return link(x) + rng.normal(size=len(x)) * (1 + x / 10)

    assert found_in(held(seed, range(15), 12, linked) for seed in range(10)) <= 1


@pytest.mark.parametrize("second", ["age", "sex"])
def test_nor_do_they_if_its_ties_are_sorted_by_a_column_outside_the_formula(second):
    rng = np.random.default_rng(1)
    x, age, male = rng.integers(12, size=300), rng.normal(size=300), rng.random(300) < 0.5
    y = x / 5 + age + 2 * male + rng.normal(size=300)
    table = pd.DataFrame({"x": x, "y": y, "age": age, "sex": np.where(male, "m", "f")})
    assert not found_in([table.sort_values(["x", second])])


def test_neighbouring_batches_that_share_a_setting_are_not_taken_for_a_series():
    def levels(rng, x):
        return 0.7 * rng.normal(size=12).repeat(20) + rng.normal(size=240)

    settings = [0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 0, 0]
    assert found_in((held(seed, settings, 20, levels) for seed in range(10)), "as batches") >= 8


def test_a_drift_is_found_within_the_cells_of_a_factorial():
    row, found = np.arange(96), 0
    for seed in range(8):
        y = autoregression(0.6)(np.random.default_rng(seed), row.shape)
        table = pd.DataFrame({"y": y, "a": row // 12 % 2, "b": row // 24 % 2, "c": row // 48})
        found += bool(analyze(table, "y ~ a + b + c | 1", "gcm").notes)
    assert found == 8


def test_a_signal_that_takes_turns_is_never_returned_as_the_cluster():
    """With this noise, the levels of the first signal look like series of their own."""
    row, noise = np.arange(320), np.random.default_rng([2325099958, 58]).normal(size=320)
    table = pd.DataFrame({"a": row % 4, "b": row // 4 % 2, "c": row // 8 % 5})
    table["y"] = noise + 0.25 * ((table - table.mean()) / table.std(ddof=0)).sum(axis=1)
    assert analyze(table, "y ~ a + b + c | 1", "gcm").signal.tolist() == ["a", "b", "c"]


def test_classes_with_some_order_of_their_own_keep_their_link():
    found = analyze(load_wine(as_frame=True).frame, "alcohol ~ C(target) | 1")
    assert found.pvalue[0] < 0.01 and "is sorted by target" in found.notes[0]


def test_a_walk_beside_a_flag_is_not_taken_for_sorted_classes():
    def walk(rng, x):
        return rng.normal(size=len(x)).cumsum() / 8 + rng.normal(size=len(x))

    assert found_in((held(seed, [0, 1], 150, walk) for seed in range(20)), "is sorted by") <= 2
