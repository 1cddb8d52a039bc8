"""A pilot keeps how far the linked signal's slope differs between its clusters."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from simstudy import Study, analyze, run
from simstudy.scenarios import pilot
from simstudy.scenarios.pilot.noise import doubt_about

FORMULA = "y ~ x | cluster(subject)"


def trials(sd, signal="flag", binary=False, subjects=150, memory=0.0):
    rng, shape = np.random.default_rng(1), (subjects, 24)
    step = np.tile(np.arange(24), (subjects, 1))
    x = {"flag": rng.integers(2, size=shape), "normal": rng.normal(size=shape), "step": step / 7}
    link = (x[signal] - x[signal].mean()) * rng.normal(0.1, sd, (subjects, 1))
    noise = lfilter([1], [1, -memory], rng.normal(size=(subjects, 44)))[:, 20:]
    y = rng.random(shape) < 0.5 + link if binary else rng.normal(size=(subjects, 1)) + link + noise
    columns = {"subject": np.indices(shape)[0], "step": step, "x": x[signal], "y": y}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def slopes(table):
    x, y = (table[name].to_numpy(float).reshape(-1, 24) for name in "xy")
    x = x - x.mean(axis=1, keepdims=True)
    varies = x.any(axis=1)
    return (x * y).sum(axis=1)[varies] / (x * x).sum(axis=1)[varies]


def has_spread(scenario):
    return any("differs from one 'subject' to another" in note for note in scenario.notes)


@pytest.mark.parametrize(
    ("design", "formula"),
    [
        ((0.5, "flag"), FORMULA),
        ((0.5, "normal"), FORMULA),
        ((0.2, "flag", True), FORMULA),
        ((1.0, "flag", False, 30), f"{FORMULA} + subject"),
        ((0.5, "step"), f"{FORMULA} + time(step)"),
    ],
)
def test_simulated_slopes_have_the_pilots_spread_about_the_effect(design, formula):
    table = trials(*design)
    scenario = pilot(table, formula, effect=0.1, dependence="declared")
    drawn = slopes(scenario.sample(72_000).to_frame())
    assert has_spread(scenario)
    assert drawn.std() == pytest.approx(slopes(table).std(), rel=0.08)
    assert drawn.mean() == pytest.approx(0.1, abs=0.05)
    assert scenario.truth.value("beta", "x") == pytest.approx(0.1)


def test_one_slope_for_all_and_a_drift_give_no_spread():
    assert not has_spread(pilot(trials(0), FORMULA))
    assert not has_spread(pilot(trials(0, "step", memory=0.6), f"{FORMULA} + time(step)"))


def test_the_null_keeps_the_spread_which_misleads_only_a_test_that_ignores_clusters():
    null = pilot(trials(0.5, "normal"), FORMULA, effect=0.2).matching_null
    study = Study(null, ["auto", "gcm(dependence='ignore')"], n=432, replicates=200)
    allowing, ignoring = run(study, workers=0).summary().query("signal == 'x'").rejection_rate
    assert null.truth.is_null
    assert allowing < 0.09 and ignoring > 0.2


def test_a_spread_from_few_clusters_leaves_the_plan_in_more_doubt():
    same, spread = (doubt_about(pilot(trials(sd, subjects=18), FORMULA)) for sd in (0, 1))
    assert spread.factors[1] > 1.4 * same.factors[1]


def test_a_flag_that_is_set_for_whole_weeks_does_not_last_for_months():
    rng = np.random.default_rng(0)
    x = (rng.random(52) < 0.2).repeat(7)
    table = pd.DataFrame({"day": range(364), "x": x, "y": rng.normal(size=364)})
    drawn = pilot(table, "y ~ x | time(day)").sample(20_000).to_frame().x.astype(float)
    assert drawn.autocorr(1) == pytest.approx(table.x.astype(float).autocorr(1), abs=0.03)
    assert drawn.autocorr(14) < 0.2


def test_a_faint_spread_is_kept_and_called_doubtful():
    scenario = pilot(trials(0.1, "normal", subjects=18), FORMULA)
    assert any("may differ from one 'subject' to another" in note for note in scenario.notes)
    assert scenario.draw.dependence.steepness > 0


def test_undeclared_subjects_are_found_by_their_slopes_and_keep_them():
    table = trials(1.0, "normal", subjects=40).drop(columns="step")
    assert has_spread(pilot(table, "y ~ x | 1"))
    assert "40 clusters by subject" in analyze(table, "y ~ x | 1").summary()
    assert not has_spread(pilot(table, "y ~ x | 1", dependence="declared"))
