"""A pilot keeps its clusters and its order in time, and so does a plug-in scenario."""

import numpy as np
import pandas as pd
import pytest
from helpers import simulate

from simstudy import InputError, methods, scenarios
from simstudy.scenarios import pilot
from simstudy.study.pilot_comparison import compare_pilot


def within(table, column, by):
    return table[column] - table.groupby(by, observed=True)[column].transform("mean")


def icc(table, column, by):
    """The correlation of two different rows of one cluster."""
    own = (table[column] - table[column].mean()).groupby(table[by], observed=True)
    pairs = (own.sum() ** 2 - own.apply(lambda values: values @ values)).sum()
    return pairs / (own.size() * (own.size() - 1)).sum() / table[column].var()


@pytest.fixture(scope="module")
def series():
    return scenarios.null(autocorrelation=0.8).sample(400).to_frame().drop(columns="time")


@pytest.fixture(scope="module")
def visits():
    """Thirty subjects in two arms, each seen four times."""
    rng, subject = np.random.default_rng(1), np.arange(30).repeat(4)
    return pd.DataFrame(
        {
            "subject": [f"s{code}" for code in subject],
            "visit": np.tile([1, 2, 3, 4], 30),
            "age": rng.normal(60, 8, 30)[subject],
            "arm": np.where(subject % 2, "drug", "placebo"),
            "dose": rng.normal(size=30)[subject] + rng.normal(size=120),
            "y": rng.normal(size=30)[subject] + rng.normal(size=120),
        }
    )


def test_a_series_grows_longer_and_keeps_its_autocorrelation(series):
    scenario = pilot(series, "y ~ . | z", effect=0)
    assert "follow each other" in scenario.notes[0]
    drawn = scenario.sample(40_000).to_frame()
    assert (drawn.time.diff()[1:] == 1).all()
    for name in ("y", "x1", "x12"):
        real, simulated = (within(table, name, "z") for table in (series, drawn))
        assert simulated.autocorr() == pytest.approx(real.autocorr(), abs=0.04)
        assert simulated.std() == pytest.approx(real.std(), rel=0.06)


def test_a_few_machines_each_grow_longer():
    table = (
        scenarios.null(signals=1, groups=1, clusters=3, autocorrelation=0.7).sample(600).to_frame()
    )
    drawn = (
        pilot(table, "y ~ x1 | cluster + cluster(cluster) + time(time)").sample(30_000).to_frame()
    )
    assert drawn.groupby("cluster").time.max().tolist() == [10_000] * 3
    real, simulated = (within(rows, "x1", "cluster").autocorr() for rows in (table, drawn))
    assert simulated == pytest.approx(real, abs=0.04)


def test_series_that_agree_by_chance_are_not_tied(series):
    assert pilot(series, "y ~ . | z").truth.linked == ["x1"]


def test_tied_signals_each_keep_their_autocorrelation_and_their_true_slope(series):
    table = series.assign(x2=series.x2 + 0.8 * series.x1, x3=np.exp((series.x3 - series.x2) / 3))
    scenario = pilot(table, "y ~ x1 + x2 + x3 | z", signal="x2", effect=0.3)
    drawn = scenario.sample(100_000).to_frame()
    real, simulated = (
        pd.DataFrame({name: within(rows, name, "z") for name in ("y", "x1", "x2", "x3")})
        for rows in (table, drawn)
    )
    for name in ("x1", "x2", "x3"):
        assert simulated[name].autocorr() == pytest.approx(real[name].autocorr(), abs=0.05)
        drawn_tie, tie = (rows[name].corr(rows.x2, "spearman") for rows in (simulated, real))
        assert drawn_tie == pytest.approx(tie, abs=0.06)  # the pilot is worth about 90 rows
        slope = simulated.y.cov(simulated[name]) / simulated[name].std()
        assert slope == pytest.approx(scenario.truth.value("beta", name), abs=0.012)


def test_signals_that_are_tied_by_a_curve_keep_the_curve(series):
    table = series.assign(x2=within(series, "x1", "z") ** 2 + 0.3 * series.x2)
    drawn = pilot(table, "y ~ x1 + x2 | z").sample(4000).to_frame()
    assert (within(drawn, "x1", "z") ** 2).corr(within(drawn, "x2", "z")) > 0.9


def test_a_pilot_shows_what_ignoring_its_dependence_costs(series):
    scenario = pilot(series, "y ~ x1 | z", effect=0)
    ignored, allowed = (
        np.mean(simulate(methods.gcm(dependence=how), scenario, 400, 1000)["pvalue"] <= 0.05)
        for how in ("ignore", "allow")
    )
    assert ignored > 0.25 and allowed < 0.075
    assert pilot(series, "y ~ x1 | z", dependence="declared").layout.time is None


@pytest.mark.parametrize(
    "given", ["1", "cluster(subject)", "subject", "subject + (1 | subject)", "age + time(visit)"]
)
def test_more_rows_are_more_subjects(visits, given):
    scenario = pilot(visits, f"y ~ dose | {given}", effect=0.2)
    for n in (40, 692):
        counts = scenario.sample(n).to_frame().subject.value_counts()
        assert len(counts) == n / 4 and (counts == 4).all()
    assert compare_pilot(scenario, 1).rows[0] == 120
    slopes = simulate(methods.gcm(), scenario, 692, 60)["estimate"]
    assert slopes.mean() == pytest.approx(scenario.truth.value("beta", "dose"), abs=0.025)


def test_subjects_keep_their_likeness_their_arm_and_their_visits(visits):
    scenario = pilot(visits, "y ~ dose + arm | visit + cluster(subject)", effect=0)
    drawn = scenario.sample(24_000).to_frame()
    for name in ("y", "dose"):
        assert icc(drawn, name, "subject") == pytest.approx(icc(visits, name, "subject"), abs=0.06)
    subjects = drawn.groupby("subject")
    assert (subjects.arm.nunique() == 1).all() and (subjects.visit.nunique() == 4).all()
    assert (drawn.arm == "drug").mean() == 0.5


def test_a_yes_or_no_outcome_keeps_its_icc():
    design = scenarios.null(signals=1, groups=1, outcome="binary", cluster_size=15, icc=0.2)
    table = design.sample(900).to_frame()
    drawn = pilot(table, "y ~ x1 | cluster(cluster)", effect=0).sample(90_000).to_frame()
    assert icc(drawn, "y", "cluster") == pytest.approx(icc(table, "y", "cluster"), abs=0.02)


def wards(n, rng, gaps=False):
    ward = np.arange(n) // 5
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n) % 5 * 7, "D")
    table = pd.DataFrame({"y": rng.normal(size=n), "x": rng.normal(size=n), "day": days})
    return table.assign(ward=np.where(gaps & (ward == 0), None, ward.astype(str)))


def test_a_plugin_declares_its_clusters_and_times_in_its_formula():
    formula = "y ~ . | cluster(ward) + time(day)"
    data = scenarios.plugin(wards, formula=formula).sample(20)
    assert data.layout.signal_names == ("x",) and (data.layout.cluster, data.layout.time) == (
        "ward",
        "day",
    )
    assert data.cluster.tolist() == np.arange(4).repeat(5).tolist()
    assert data.time.tolist() == [0, 7, 14, 21, 28] * 4
    with pytest.raises(InputError, match="has no cluster"):
        scenarios.plugin(wards, formula=formula, gaps=True)
