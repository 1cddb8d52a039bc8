"""Batches that each have a setting, in a table with no column for them."""

import numpy as np
import pandas as pd
import pytest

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
