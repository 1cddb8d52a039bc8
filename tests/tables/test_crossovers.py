"""Trials that set a signal for each clinic in each period."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from simstudy import analyze, scenarios

DECLARED = " + C(period) + cluster(clinic)"


def trial(periods=2, wedge=False, seed=1):
    rng = np.random.default_rng(seed)
    clinic, period = np.divmod(np.arange(12 * periods).repeat(10), periods)
    x = 1 * (period > clinic % (periods - 1)) if wedge else (clinic + period) % 2
    levels = 0.2 * period + 0.2 * rng.normal(size=(12, periods))[clinic, period]
    y = levels + rng.normal(size=len(x))
    return pd.DataFrame({"clinic": clinic + 1, "period": period + 1, "x": x, "y": y})


@pytest.mark.parametrize("z", ["1", "C(clinic)"])
@pytest.mark.parametrize("design", [trial(), trial(4).sample(frac=1, random_state=1), trial(4, 1)])
def test_the_result_is_that_of_the_declared_design(design, z):
    found = analyze(design, f"y ~ x | {z}", "gcm")
    declared = analyze(design, f"y ~ x | {z}{DECLARED}", "gcm", dependence="declared")
    assert "12 clusters by clinic" in found.summary()
    assert found.estimate[0] == pytest.approx(declared.estimate[0], abs=0.02)
    assert found.se[0] == pytest.approx(declared.se[0], rel=0.05)


@pytest.mark.parametrize("declared", ["cluster(clinic)", "cluster(clinic) + time(period)"])
def test_the_period_joins_z_beside_declared_clusters_but_not_for_a_signal_that_it_sets(declared):
    table = trial(4, wedge=True).assign(y=lambda t: t.y + t.period, late=lambda t: t.period > 2)
    found = analyze(table, f"y ~ x + late | {declared}", "gcm")
    assert any("period joins Z" in note for note in found.notes)
    assert found.pvalue[0] > 0.05 > found.pvalue[1]


def test_a_signal_that_varies_within_a_clinics_period_is_left_alone():
    table = trial().assign(x=np.random.default_rng(2).integers(2, size=240))
    assert not any("Together" in note for note in analyze(table, "y ~ x | 1").notes)


def test_a_pilot_gains_clinics():
    assert len(np.unique(scenarios.pilot(trial(), "y ~ x | 1").sample(480).cluster)) == 24


@pytest.mark.parametrize("order", ["subject", "x"])
def test_before_and_after_in_each_subject_are_a_paired_test(order):
    rng, (subject, x) = np.random.default_rng(1), np.divmod(np.arange(60), 2)
    y = 0.5 * x + rng.normal(size=30)[subject] + 0.7 * rng.normal(size=60)
    table = pd.DataFrame({"subject": subject, "x": x, "y": y}).sort_values(order, kind="stable")
    found = analyze(table, "y ~ x | 1", "gcm")
    assert "alike in y and balanced in x" in found.notes[0]
    assert found.pvalue[0] == pytest.approx(ttest_rel(y[::2], y[1::2]).pvalue, rel=0.2)


@pytest.mark.parametrize("labels", [["one", "two", "three", "four"], [1, 2, 3, 4]])
@pytest.mark.parametrize("clinics", [4, 12])
def test_the_period_may_have_any_name_and_labels(labels, clinics):
    table = trial(4, wedge=True).query(f"clinic <= {clinics}")
    renamed = table.assign(step=np.array(labels)[table.period - 1]).drop(columns="period")
    found = analyze(renamed, "y ~ x | 1", "gcm")
    declared = analyze(table, f"y ~ x | 1{DECLARED}", "gcm", dependence="declared")
    assert found.pvalue[0] == pytest.approx(declared.pvalue[0])


def test_periods_are_cut_from_the_patients_own_dates():
    table, days = trial(4, wedge=True), np.random.default_rng(1).integers(90, size=480)
    admitted = pd.Timestamp("2021") + pd.to_timedelta(90 * table.period + days, "D")
    table = table.assign(y=table.y + 2 * (table.period > 2), admitted=admitted)
    found = analyze(table.drop(columns="period"), "y ~ x | 1", "gcm")
    assert "period of admitted joins Z" in " ".join(found.notes) and found.pvalue[0] > 0.05


def test_regions_that_were_assigned_are_the_clusters():
    table = trial().assign(region=lambda t: "R" + (t.clinic % 6).astype(str))
    found = analyze(table, "y ~ x | C(clinic)", "gcm")
    assert "6 clusters by region" in found.summary() and found.pvalue[0] > 0.05


def test_the_period_is_no_signal_of_the_dot():
    assert analyze(trial(), "y ~ . | 1").signal.tolist() == ["x"]


def test_two_plain_factors_that_set_a_signal_are_no_design():
    table = trial().rename(columns={"clinic": "width", "period": "height"})
    assert not analyze(table.assign(x=table.width * table.height), "y ~ x | 1").notes


def test_subjects_with_dates_of_their_own_have_a_first_and_a_second_period():
    rng, (subject, period) = np.random.default_rng(1), np.divmod(np.arange(60), 2)
    table = pd.DataFrame({"subject": subject, "x": (period + (subject < 21)) % 2})
    table["y"] = period + rng.normal(size=30)[subject] + 0.3 * rng.normal(size=60)
    days = rng.integers(200, size=30)[subject] + 28 * period
    dated = table.assign(date=pd.Timestamp("2021") + pd.to_timedelta(days, "D"))
    declared = analyze(table.assign(period=period), "y ~ x | C(period) + cluster(subject)", "gcm")
    assert analyze(dated, "y ~ x | 1", "gcm").pvalue[0] == pytest.approx(declared.pvalue[0])


@pytest.mark.parametrize("declared", ["", " + cluster(clinic)"])
def test_counted_cells_give_the_result_of_their_rows(declared):
    rows = trial(4, wedge=True).assign(y=lambda t: 1 * (t.y > 0.3))
    found = analyze(rows.value_counts().reset_index(), f"y ~ x | count(count){declared}", "gcm")
    assert "12 clusters by clinic" in found.summary() and "once period is known" in found.summary()
    assert found.pvalue[0] == pytest.approx(analyze(rows, "y ~ x | 1", "gcm").pvalue[0], rel=0.01)


def test_a_counted_cell_with_no_clinic_is_named_by_its_own_row():
    cells = trial(4, wedge=True).assign(y=lambda t: 1 * (t.y > 0.3)).value_counts().reset_index()
    cells["clinic"] = cells.clinic.mask(cells.index == 5)
    notes = analyze(cells, "y ~ x | count(count)", "gcm").notes
    assert f"Left out {cells['count'][5]} rows with no 'clinic' (row 5)." in notes


def test_subjects_with_one_row_a_period_are_known_by_their_sequences():
    rng, (subject, period) = np.random.default_rng(2), np.divmod(np.arange(36), 3)
    y = 2 * rng.normal(size=12)[subject] + rng.normal(size=36)
    table = pd.DataFrame(
        {"subject": subject, "period": period, "x": (subject + period) % 2, "y": y}
    )
    declared = analyze(table, "y ~ x | C(period) + cluster(subject)", "gcm")
    assert analyze(table, "y ~ x | 1", "gcm").se[0] == pytest.approx(declared.se[0], rel=0.02)
    by_chance = analyze(table.assign(x=rng.integers(0, 2, 36)), "y ~ x | 1", "gcm")
    assert not any("Together" in note for note in by_chance.notes)


def test_a_single_latin_square_has_its_periods_in_z():
    rng, (subject, period) = np.random.default_rng(3), np.divmod(np.arange(16), 4)
    x, y = np.array([*"ABCD"])[(subject + period) % 4], period + rng.normal(size=16)
    table = pd.DataFrame({"subject": subject, "period": period, "x": x, "y": y})
    assert any("period joins Z" in note for note in analyze(table, "y ~ x | 1").notes)
