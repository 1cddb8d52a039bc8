from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from dependent_data import (
    FURTHER_SERIES,
    SERIES,
    TRIALS,
    assert_at_most,
    autoregression,
    batch_of,
    lots,
    pvalues_by_default,
    results,
    series,
    shared_within,
    trial,
    undeclared,
)

from simstudy import Study, methods, scenarios
from simstudy.core.adapters import CONSTANT_SIGNAL
from simstudy.learners.dependence.arrangement import TOO_FEW_CLUSTERS, TOO_FEW_TIMES
from simstudy.methods.dependent_covariance import LONE_CLUSTER, covariances
from simstudy.methods.pairs import pairs_given_z
from simstudy.methods.splitting import folds_for
from simstudy.support.errors import InputError

ROW = np.arange(400)
AR = SERIES["AR 0.8"]
GCM = methods.gcm()
# Five points below the power of a filter fitted by Yule and Walker, followed by the plain test.
LEAST_POWERS = dict(
    zip(SERIES, [0.79, 0.78, 0.79, 0.76, 0.76, 0.73, 0.68, 0.72, 0.76], strict=True)
)
VALID = [
    GCM,
    methods.auto(),
    methods.omnibus(),
    methods.gcm_per_group(),
    methods.gcm(learner="linear"),
    *(
        kind(learner="linear")
        for kind in (methods.pcm, methods.residual_model, methods.per_group_models)
    ),
    methods.model_comparison(learner="linear"),
]


def in_panels(count):
    def process(rng, shape):
        own = AR(rng, (*shape[:-1], count, 400 // count)).reshape(shape)
        return 0.8 * own + 0.6 * shared_within(ROW * count // 400, 1)(rng, shape)

    return process, {"cluster": ROW * count // 400, "time": ROW % (400 // count)}


def by_day(rng, shape):
    return 0.7 * AR(rng, (*shape[:-1], 40))[..., ROW // 10] + 0.7 * rng.normal(size=shape)


UNEVEN = np.sort(np.random.default_rng(0).choice(1200, 400, replace=False))
STRUCTURES = {
    "time": (AR, {}),
    "clusters": (lots(20, 0.3), {"cluster": ROW // 20, "time": None}),
    "both": in_panels(20),
    "two series": in_panels(2),
    "tied times": (by_day, {"time": ROW // 10}),
    "uneven times": (
        lambda rng, shape: autoregression(0.95)(rng, (*shape[:-1], 1200))[..., UNEVEN],
        {"time": UNEVEN},
    ),
    "groups in runs": (AR, {"groups": ROW * 3 // 400}),
    "binary": (lambda rng, shape: AR(rng, shape) > 0.5, {"groups": 0 * ROW}),
}


def drawn(structure, sets, effect=0.0, **given):
    process, layout = STRUCTURES[structure]
    return series(process, sets, effect, **layout, **given)


def size_bound(name):
    return 0.08 if name == "lots of 20" else 0.065


@pytest.mark.parametrize("name", SERIES)
def test_gcm_keeps_its_level_and_power_in_time(name):
    assert_at_most(results(GCM, series(SERIES[name], 1000))["pvalue"] <= 0.05, size_bound(name))
    missed = results(GCM, series(SERIES[name], 1000, 0.15))["pvalue"] > 0.05
    assert_at_most(missed, 1 - LEAST_POWERS[name])


@pytest.mark.parametrize("baseline", [None, 0.3])
@pytest.mark.parametrize("name", TRIALS)
def test_gcm_keeps_its_level_and_covers_in_cluster_trials(name, baseline):
    assert_at_most(results(GCM, trial(*TRIALS[name], 1000, 0, baseline))["pvalue"] <= 0.05, 0.055)
    rows = results(GCM, trial(*TRIALS[name], 1000, 0.2, baseline))
    assert_at_most(~((rows["low"] <= 0.2) & (rows["high"] >= 0.2)), 0.06)


@pytest.mark.parametrize(
    ("structure", "effect"),
    [*product(["time", "clusters", "both"], [0.15, 1.0]), ("tied times", 0.15)],
)
def test_intervals_cover_and_agree_with_the_test(structure, effect):
    rows = results(GCM, drawn(structure, 300, effect))
    assert_at_most(~((rows["low"] <= effect) & (effect <= rows["high"])), 0.06)
    assert np.array_equal((rows["low"] > 0) | (rows["high"] < 0), rows["pvalue"] <= 0.05)


@pytest.mark.parametrize(
    ("process", "time"),
    [(SERIES["weekly wave"], ROW), (SERIES["random walk"], ROW), (by_day, ROW // 10)],
)
def test_a_strong_link_gets_an_interval_that_covers_and_is_no_wider_than_it_need_be(process, time):
    rng = np.random.default_rng(3)
    x = SERIES["AR 0.5"](rng, (150, 1, 400))[..., time] > 0
    rows = results(GCM, batch_of(x, 2 * x[:, 0] + process(rng, (150, 400)), time=time))
    assert_at_most(~((rows["low"] <= 2) & (rows["high"] >= 2)), 0.06)
    assert np.median(rows["high"] - rows["low"]) < 1.5 * 3.92 * rows["estimate"].std()


@pytest.mark.parametrize("structure", STRUCTURES)
def test_gcm_keeps_its_level_where_ignoring_the_structure_loses_it(structure):
    batch = drawn(structure, 300)
    assert_at_most(results(GCM, batch)["pvalue"] <= 0.05, 0.055)
    ignoring = results(methods.gcm(dependence="ignore"), batch)["pvalue"]
    assert np.array_equal(ignoring, results(GCM, undeclared(batch))["pvalue"])
    assert np.mean(ignoring <= 0.05) > 0.12


@pytest.mark.parametrize("structure", ["time", "clusters", "both"])
@pytest.mark.parametrize("method", VALID[1:], ids=str)
def test_each_method_keeps_its_level_and_sees_a_link(method, structure):
    rows = results(method, drawn(structure, 60))
    assert not rows.failed.any()
    assert_at_most(rows["pvalue"] <= 0.05, 0.05)
    assert np.median(results(method, drawn(structure, 5, 0.6))["pvalue"]) < 0.05


@pytest.mark.parametrize("baseline", [None, 0.3])
@pytest.mark.parametrize("method", VALID, ids=str)
def test_each_method_sees_the_effect_in_a_cluster_trial_with_no_z(method, baseline):
    rows = results(method, trial(40, 0.5, 0.5, 0.02, 3, 0.5, baseline))
    assert (rows["pvalue"] < 0.05).all()


def test_auto_sees_a_curve_in_time_and_is_not_fooled_by_a_walk():
    assert np.median(results(methods.auto(), series(AR, 9, 0.25, link=np.square))["pvalue"]) < 1e-3
    walks = series(SERIES["random walk"], 40, signals=3)
    assert_at_most(results(methods.auto(), walks)["pvalue"] <= 0.05, 0.05)


def test_auto_is_not_fooled_by_very_smooth_series_in_mixed_groups():
    smooth = series(FURTHER_SERIES["integrated walk"], 20)
    assert_at_most(results(methods.auto(), smooth)["pvalue"] <= 0.05, 0.05)


def test_auto_is_close_to_gcm_on_a_straight_link():
    ours, slope = (results(m, series(AR, 150, 0.15))["pvalue"] <= 0.05 for m in VALID[1::-1])
    assert ours.mean() > slope.mean() - 0.07


def test_rows_that_come_in_bursts_keep_their_power():
    waits = np.where(np.random.default_rng(0).random(400) < 0.25, 50.0, 1.0)
    time = waits.cumsum()
    root = np.linalg.cholesky(np.exp(-np.abs(time - time[:, None]) / 60))

    def rejected(effect):
        batch = series(lambda rng, shape: rng.normal(size=shape) @ root.T, 400, effect, time=time)
        return results(GCM, batch)["pvalue"] <= 0.05

    assert_at_most(rejected(0), 0.05)
    assert rejected(0.15).mean() > 0.75


def test_intervals_cover_where_z_holds_the_time():
    batch = series(AR, 100, 0.3)
    rows = results(GCM, batch_of(batch.x, batch.y, batch.z[:, 0].astype(int), [ROW], time=ROW))
    assert_at_most(~((rows["low"] <= 0.3) & (rows["high"] >= 0.3)), 0.05)


def test_a_sharp_cycle_that_both_have_is_no_link():
    wear = FURTHER_SERIES["tool wear, reset every 45"]
    assert_at_most(results(GCM, series(wear, 1000, signals=2))["pvalue"] <= 0.05, 0.055)
    assert_at_most(results(methods.auto(), series(wear, 50, signals=2))["pvalue"] <= 0.05, 0.05)


def test_a_wave_whose_period_changes_in_both_is_no_link():
    wave = FURTHER_SERIES["a wave that quickens"]
    assert_at_most(results(GCM, series(wave, 1000))["pvalue"] <= 0.05, 0.055)
    assert_at_most(results(methods.auto(), series(wave, 100))["pvalue"] <= 0.05, 0.05)


def test_a_link_that_holds_for_slow_changes_alone_is_still_seen():
    rng = np.random.default_rng(1)
    x, y = autoregression(0.95)(rng, (20, 2000)) + rng.normal(size=(2, 20, 2000))
    assert (results(GCM, batch_of(x[:, None], y, time=np.arange(2000)))["pvalue"] < 0.05).all()


def test_the_signals_sd_is_not_raised_by_the_allowance_for_a_search():
    batch, z = series(AR, 1, 0.5), np.random.default_rng(1).normal(size=(1, 400))
    data = batch_of(batch.x, batch.y, None, [z], time=ROW).dataset(0)
    [(_, pairs, _)] = pairs_given_z(data, data.y, data.x)
    searched = replace(pairs, spent=pairs.spent + 100)
    first, second = (covariances(one).rows(0.05)["estimate"] for one in (pairs, searched))
    assert first == pytest.approx(second)


@pytest.mark.slow
def test_a_model_learns_no_link_from_a_cycle_that_both_have():
    rows = results(methods.residual_model(learner="linear"), series(SERIES["weekly wave"], 2000))
    assert_at_most(rows["pvalue"] <= 0.05, 0.05)


def test_a_curve_in_z_is_fitted_as_finely_as_the_filtered_noise_calls_for():
    rng, slow = np.random.default_rng(1), autoregression(0.95)
    z = rng.normal(size=(2, 25, 400))
    curve = np.sin(2 * z[0]) + z[1]
    x, y = slow(rng, (25, 3, 400)) + curve[:, None], slow(rng, (25, 400)) + curve
    assert abs(results(GCM, batch_of(x, y, None, z, time=ROW))["statistic"].mean()) < 0.4


def test_a_number_that_is_constant_in_clusters_leaves_room_for_the_signal():
    batch = trial(12, 0, 0.5, 0.1, 20, effect=1.5)
    z = np.random.default_rng(1).normal(size=(20, 12))[:, batch.cluster[0]]
    rows = results(GCM, batch_of(batch.x, batch.y + z, None, [z], batch.cluster))
    assert np.nanmedian(rows["pvalue"]) < 0.001
    assert np.nanmean(rows["estimate"]) == pytest.approx(1.5, abs=0.2)


def test_pairs_of_clusters_too_many_to_hold_as_terms_keep_the_level():
    row = np.arange(1000)
    given = {"groups": row // 4, "cluster": row // 2, "time": None}
    rows = results(GCM, series(lots(2, 0.9), 100, n=1000, signals=3, **given))
    assert rows["statistic"].std() == pytest.approx(1, abs=0.12)


@pytest.mark.parametrize("structure", ["time", "clusters", "both", "two series", "tied times"])
@pytest.mark.parametrize("method", VALID[:2], ids=str)
def test_results_do_not_depend_on_row_order_units_or_other_signals(method, structure):
    batch = drawn(structure, 2, 0.1, signals=2)
    expected, order = results(method, batch), np.random.default_rng(1).permutation(400)
    moved = batch.rows(order[None])
    moved = replace(moved, x=1e5 * moved.x + 1e7, y=1e-6 * moved.y)
    found = results(replace(method, signals=("x2",)), moved.sets(1, 2))
    assert found["pvalue"][0, 0] == pytest.approx(expected["pvalue"][1, 1], rel=1e-3)
    assert found["high"][0, 0] == pytest.approx(1e-6 * expected["high"][1, 1], rel=1e-3)


@pytest.mark.parametrize("structure", ["time", "clusters", "both"])
def test_a_batch_at_once_gives_what_one_data_set_at_a_time_gives(structure):
    batch = drawn(structure, 3, 0.1, signals=2)
    for name in ("estimate", "se", "low"):
        assert results(GCM, batch)[name] == pytest.approx(results(VALID[1], batch)[name], rel=1e-4)


def test_rows_with_gaps_are_left_out_with_their_times():
    batch = drawn("both", 1, 0.2)
    kept = np.random.default_rng(1).random(400) > 0.2
    gappy = replace(batch, x=np.where(kept, batch.x, np.nan), gaps=True)
    whole = batch.rows(np.flatnonzero(kept)[None])
    assert results(GCM, gappy)["pvalue"] == pytest.approx(results(GCM, whole)["pvalue"])


@pytest.mark.parametrize("method", VALID, ids=str)
def test_too_few_clusters_or_times_fail_with_the_reason(method):
    few = series(AR, 1, cluster=ROW // 140, time=None)
    assert results(method, few).messages[0, 0] == TOO_FEW_CLUSTERS
    assert results(method, series(AR, 1, time=0 * ROW)).messages[0, 0] == TOO_FEW_TIMES


def test_a_signal_that_cannot_be_told_from_its_clusters_fails():
    for method in VALID[:2]:
        assert results(method, trial(10, 0, 0.1, 0.1, 1)).messages[0, 0] == LONE_CLUSTER
    batch = trial(10, 0, 0.5, 0.1, 1)
    given = batch_of(batch.x, batch.y, batch.cluster[0], cluster=batch.cluster)
    assert results(GCM, given).messages[0, 0] == CONSTANT_SIGNAL


@pytest.mark.parametrize(
    "kind",
    [methods.cci, methods.permutation_importance, methods.shap_importance, methods.correlation],
)
@pytest.mark.parametrize("structure", ["time", "clusters"])
def test_a_method_that_cannot_allow_for_it_refuses_unless_told_to_ignore(kind, structure):
    layout = drawn(structure, 1).layout
    with pytest.raises(InputError, match=r"needs independent rows.*Use auto or gcm"):
        kind().refuse_unfit(layout, 400, 0.05)
    assert kind(dependence="ignore").takes_dependence(layout)


def test_the_published_gcm_is_for_independent_rows():
    assert not methods.gcm(correction=False).takes_dependence(drawn("time", 1).layout)


def test_a_study_tells_a_method_that_ignores_from_its_namesake():
    both = [GCM, methods.gcm(dependence="ignore")]
    study = Study(scenarios.null(autocorrelation=0.5), both, n=100)
    assert [method.name for method in study.methods] == ["gcm", "gcm(dependence=ignore)"]


def test_folds_hold_whole_clusters_or_stretches_of_time():
    rng = np.random.default_rng(1)
    fold = folds_for(drawn("both", 1).dataset(0), 5, rng).reshape(20, 20)
    assert (fold == fold[:, :1]).all()
    assert np.bincount(fold[:, 0]).tolist() == [4] * 5
    assert np.array_equal(folds_for(drawn("tied times", 1).dataset(0), 4, rng), ROW // 100)
    in_runs = series(AR, 1, groups=ROW // 200).dataset(0)
    assert np.array_equal(folds_for(in_runs, 4, rng), ROW // 50 % 4)


@pytest.mark.parametrize("recorded", [lambda v: v > 1, lambda v: np.rint(v).clip(-1, 3), np.exp])
def test_a_group_whose_lead_drifts_in_both_variables_is_no_link(recorded):
    rng = np.random.default_rng(1)
    groups = rng.integers(3, size=(200, 400))
    x, y = recorded(SERIES["random walk"](rng, (2, 200, 400)) + groups)
    batch = batch_of(x[:, None], y, groups, time=ROW)
    assert_at_most(results(methods.gcm(), batch)["pvalue"] <= 0.05, 0.05)
    assert_at_most(results(methods.omnibus(), batch.sets(0, 30))["pvalue"] <= 0.05, 0.05)


def test_four_long_series_with_their_own_means_have_the_power_of_one():
    x, noise = SERIES["AR 0.8"](np.random.default_rng(1), (2, 100, 4, 100)).reshape(2, 100, 400)
    where = {"groups": ROW // 100, "cluster": ROW // 100, "time": ROW % 100}
    null, linked = (batch_of(x[:, None], slope * x + noise, **where) for slope in (0, 0.15))
    assert_at_most(results(methods.gcm(), null)["pvalue"] <= 0.05, 0.05)
    assert np.mean(results(methods.gcm(), linked)["pvalue"] <= 0.05) > 0.7  # 0.5 as four clusters


def test_classes_within_a_few_schools_do_not_fool_the_probes():
    rng, classes = np.random.default_rng(1), ROW // 5
    x, y = rng.normal(size=(2, 80, 80))[..., classes]
    batch = batch_of(x[:, None], y + rng.normal(size=y.shape), ROW // 40, cluster=ROW // 80)
    assert_at_most(results(methods.omnibus(), batch)["pvalue"] <= 0.05, 0.04)


@pytest.mark.slow
@pytest.mark.parametrize("name", SERIES | FURTHER_SERIES)
def test_the_level_holds_with_nothing_declared(name):
    pvalues = pvalues_by_default(series((SERIES | FURTHER_SERIES)[name], 4000, seed=2), *VALID[:2])
    assert np.mean(pvalues <= 0.05, axis=1).max() <= size_bound(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", SERIES)
def test_few_tables_of_twelve_signals_have_any_linked(name):
    [pvalues] = pvalues_by_default(series(SERIES[name], 1000, signals=12, seed=2), methods.auto())
    assert_at_most((pvalues <= 0.05 / 12).any(axis=1), 0.07)


@pytest.mark.slow
@pytest.mark.parametrize("name", SERIES)
def test_the_power_holds_with_nothing_declared(name):
    pvalues = pvalues_by_default(series(SERIES[name], 4000, 0.15, seed=2), GCM)
    assert_at_most(pvalues > 0.05, 1 - LEAST_POWERS[name])


@pytest.mark.slow
@pytest.mark.parametrize("baseline", [None, 0.3])
@pytest.mark.parametrize("name", TRIALS)
@pytest.mark.parametrize("method", VALID[:2], ids=str)
def test_the_level_holds_in_cluster_trials(method, name, baseline):
    rows = results(method, trial(*TRIALS[name], 6000, 0, baseline, seed=2))
    assert np.mean(rows["pvalue"] <= 0.05) <= 0.06


@pytest.mark.slow
@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("method", VALID, ids=str)
def test_the_level_holds_in_every_structure(method, structure):
    assert_at_most(results(method, drawn(structure, 1000, seed=2))["pvalue"] <= 0.05, 0.06)


@pytest.mark.parametrize("method", VALID[:2], ids=str)
def test_the_order_of_rows_that_share_a_time_does_not_matter(method):
    rng, day = np.random.default_rng(1), ROW // 10
    x, y = by_day(rng, (2, 400))
    y += (day % 3 == 1) * np.sin(day / 6) * 2  # an effect of Z that drifts
    found = [
        results(method, batch_of(x[None, None, rows], y[None, rows], day % 3, time=day))["pvalue"]
        for rows in (ROW, np.lexsort((y, x > 0, day)))
    ]
    assert found[0] == pytest.approx(found[1], rel=1e-4)
