import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import run_here, simulate
from scipy import stats

from simstudy import InputError, methods, scenarios
from simstudy.core.settings import parameters
from simstudy.core.truth import Null
from simstudy.scenarios.discrete import FAMILIES, Counts
from simstudy.scenarios.links import LINKS, LinkShape
from simstudy.usercode.fingerprint import fingerprint

MADE_UP = sorted(set(scenarios.__all__) - {"pilot", "plugin"})
EVERYTHING = {"covariates": 2, "factors": [3, 2], "signal_shape": "binary", "dropout": 0.1}


@pytest.mark.parametrize(
    ("scenario", "conditions"),
    [
        (scenarios.linear(covariates=2, factors=4), ["z", "z1", "z2", "f1"]),
        (scenarios.linear(groups=1, covariates=1), ["z1"]),
        (scenarios.linear(groups=1), ["z"]),
        (scenarios.normal_confounders(covariates=3), ["z1", "z2", "z3"]),
        (scenarios.numeric_z(groups=2), ["group", "z"]),
        (scenarios.sine(), []),
    ],
    ids=repr,
)
def test_the_columns_of_z(scenario, conditions):
    frame = scenario.sample(60).to_frame()
    assert list(frame) == ["y", *conditions, *scenario.layout.signal_names]


@pytest.mark.parametrize("outcome", ["continuous", "binary", "count", "ordinal"])
def test_groups_keep_their_means_and_signals_their_share_of_ones(outcome):
    means = (0.2, 0.3, 0.6) if outcome == "binary" else (2, 3, 4.5)
    scenario = scenarios.linear(outcome=outcome, means=means, treated=0.3, signals=2, **EVERYTHING)
    frame = scenario.sample(300_000).to_frame()
    outcomes = frame.groupby("z")["y"]
    assert (abs(outcomes.mean() - list(means)) < 4 * outcomes.sem()).all()
    np.testing.assert_allclose(frame[["x1", "x2"]].mean(), 0.3, atol=0.004)


def test_ratings_take_each_of_their_values():
    ratings = scenarios.linear(outcome="ordinal", levels=7).sample(2000).y
    assert set(ratings) == set(range(1, 8))


def test_each_binary_signal_has_its_own_difference():
    scenario = scenarios.linear(0.3, linked=3, signals=4, signal_shape="binary", covariates=1)
    data = scenario.sample(200_000)
    terms = np.vstack([data.x, data.continuous, data.groups == np.arange(3)[:, None]])
    slopes = np.linalg.lstsq(terms.T, data.y)[0]
    np.testing.assert_allclose(slopes[:4], [0.3, 0.3, 0.3, 0], atol=0.015)
    assert [scenario.truth.value("beta", f"x{j}") for j in (1, 2, 3, 4)] == [0.3, 0.3, 0.3, 0]


def test_each_data_set_loses_other_rows():
    batch = scenarios.null(signals=1, dropout=0.25).block(1, 400, 0)
    footballs = (batch.z[:, 0] == 0).sum(axis=1)
    assert batch.n == 300
    assert footballs.mean() == pytest.approx(135, abs=1)
    hypergeometric = 300 * 0.45 * 0.55 * 100 / 399
    assert footballs.var() == pytest.approx(hypergeometric, rel=0.25)


def test_every_choice_of_lost_rows_is_equally_likely_and_keeps_rows_whole():
    scenario = scenarios.linear(signals=2, groups=1, covariates=1, autocorrelation=0.5)
    whole = scenario.draw(8, 28_000, np.random.default_rng(1))
    left = scenario.with_settings(dropout=0.25).draw(8, 28_000, np.random.default_rng(1))
    rows = np.searchsorted(whole.time[0], left.time)
    tallies = np.unique(rows, axis=0, return_counts=True)[1]
    assert len(tallies) == 28 and stats.chisquare(tallies).pvalue > 0.001
    assert (left.y == np.take_along_axis(whole.y, rows, axis=1)).all()
    assert (left.x == np.take_along_axis(whole.x, rows[:, None], axis=2)).all()


def test_dropout_costs_the_power_of_the_lost_rows():
    lossy = scenarios.linear(signals=1, dropout=0.2)
    power = (simulate(methods.gcm(), lossy, 500, 4000)["pvalue"] <= 0.05).mean()
    assert power == pytest.approx(0.8486, abs=0.02)  # that of 400 rows, from a separate program
    with pytest.raises(InputError, match="at least 13 rows"):
        lossy.sample(12)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize("link", ["linear", "threshold", "variance_only"])
def test_the_outcomes_units_do_not_matter(unit, link):
    def scenario(unit):
        sizes = {"effect": 0.2 * unit, "sd": unit, "means": [unit, 2 * unit]}
        return replace(scenarios.custom_link(link, covariates=1, **sizes), stream_name="same")

    plain, scaled = scenario(1), scenario(unit)
    np.testing.assert_allclose(scaled.sample(50).y / unit, plain.sample(50).y, atol=1e-8)
    assert scaled.truth.joint == plain.truth.joint
    assert scaled.truth.value("beta", "x1") / unit == pytest.approx(plain.truth.value("beta", "x1"))


def test_a_study_runs_on_everything_at_once():
    scenario = scenarios.linear(0.15, outcome="binary", signals=2, **EVERYTHING)
    copy = pickle.loads(pickle.dumps(scenario.draw))
    assert fingerprint(copy).digest == fingerprint(scenario.draw).digest
    rows = run_here(scenario, [methods.gcm(), methods.correlation()], 300, 5).replicates()
    assert rows["pvalue"].notna().all()
    assert scenario.only(("x1",)).truth.signals["x1"] == scenario.truth.signals["x1"]


def test_what_is_not_worked_out_is_unknown():
    truth = scenarios.normal_confounders(0.1, omitted=1, outcome="binary").truth
    assert (truth.linked, truth.value("beta", "x1")) == (["x1"], None)
    assert truth.reading(Null("average_covariance"), "x1") == "unknown"


def test_a_new_link_or_outcome_needs_only_its_entry(monkeypatch):
    monkeypatch.setitem(LINKS, "cubic", LinkShape(lambda u: u**3))
    monkeypatch.setitem(FAMILIES, "visits", lambda levels: Counts())
    # The kind's own function, since the names that it accepts were listed on import.
    usual = {name: entry.default for name, entry in parameters(scenarios.custom_link).items()}
    truth = scenarios.custom_link.build(**usual | {"link": "cubic", "outcome": "visits"}).truth
    assert truth.value("beta", "x1") == pytest.approx(0.09 * 3 / np.sqrt(15), rel=0.02)


@pytest.mark.parametrize("kind", [*MADE_UP, "pilot"])
def test_every_setting_is_described_once(kind):
    kind = getattr(scenarios, kind)
    assert [kind.__doc__.count(f"\n{name} : ") for name in parameters(kind)] == [1] * len(
        parameters(kind)
    )


@pytest.mark.parametrize(
    ("kind", "settings", "reason"),
    [
        ("u_shaped", {"signal_shape": "binary"}, "no curve"),
        ("outliers", {"signal_shape": "binary"}, "no outliers"),
        ("linear", {"signal_shape": "binary", "confounding": 20}, "Z all but settles"),
        ("linear", {"treated": 0.2}, 'only with signal_shape="binary"'),
        ("linear", {"levels": 7}, 'with outcome="ordinal"'),
        ("linear", {"covariate_shape": "step"}, "`covariates` is above 0"),
        ("linear", {"outcome": "ordinal", "means": [1, 2, 3]}, "between 1 and 5"),
        ("linear", {"outcome": "ordinal", "noise": "heavy"}, "follows from their mean"),
        ("linear", {"outcome": "count", "linked": 2}, "one linked signal"),
        ("linear", {"dropout": 1}, "less than 1"),
        ("linear", {"factors": [1]}, "greater than or equal to 2"),
        ("variance_only", {"outcome": "count"}, "follows their mean"),
        ("opposite_slopes", {"groups": 1, "covariates": 1}, "two groups"),
        ("normal_confounders", {"dimension": 3, "covariates": 4}, "the same confounders"),
        ("nonlinear_confounders", {"covariate_shape": "step"}, "shape of their own"),
        ("three_classes", {"outcome": "binary"}, "is its classes"),
        ("custom_link", {"link": np.ones_like}, "must vary"),
        ("custom_link", {"link": np.log}, "must be finite"),
        ("custom_link", {"link": np.sum}, "array to an array"),
    ],
)
def test_refusals(kind, settings, reason):
    with pytest.raises(InputError, match=reason):
        getattr(scenarios, kind)(**settings)
