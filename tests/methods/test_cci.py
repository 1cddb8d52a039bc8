import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import on_frame, simulate
from scipy import stats
from sklearn import metrics as peers
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from simstudy import scenarios
from simstudy.methods.cci import cci
from simstudy.methods.cci.metrics import kappa, log_loss
from simstudy.support.errors import InputError

FEW_TREES = {"n_estimators": 15}
BOOSTED = {
    "learner": "xgboost",
    "learner_params": {"n_estimators": 200, "learning_rate": 0.1, "max_depth": 3},
}


@pytest.fixture(scope="module")
def dat(reference):
    return pd.read_csv(reference / "dat.csv")


def run(frame, formula, threads=1, **settings):
    method = cci(**{"learner": "linear", "permutations": 19, **settings})
    rows = on_frame(method, frame, formula, detailed=True, reraise=True, threads=threads)
    return {"p": rows["pvalue"][0, 0], "statistic": rows["statistic"][0, 0], **rows.details[0, 0]}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("table", "formula", "settings", "mean", "sd", "linked"),
    [
        ("dat", "Y ~ X | Z1 + Z2", {}, 1.124, 0.038, False),
        slow("dat", "Y ~ X | Z1", {}, 1.656, 0.060, True),
        slow("dat", "Y ~ X | Z1", BOOSTED, 1.727, 0.068, None),
        ("dat", "Y ~ X | Z1 + Z2", {"learner": "svm"}, 1.202, 0.063, False),
        slow("uncond", "Y ~ X | 1", {}, 1.033, 0.041, True),
        slow("cat_data", "Y ~ X | Z1 + Z2", {"permutations": 640}, 0.894, 0.027, False),
        slow("cat_data", "Y ~ X | Z1", {"metric": "LogLoss"}, 1.139, 0.047, True),
        ("big", "Y ~ X | Z1 + Z2", {"learner": "knn"}, 0.2210, 0.0056, False),
    ],
)  # fmt: skip
def test_null_distributions_of_the_r_package(reference, table, formula, settings, mean, sd, linked):
    """With XGBoost the verdict depends on the one split that scores the real signal."""
    frame = pd.read_csv(reference / f"{table}.csv")
    result = run(frame, formula, **{"learner": "rf", "permutations": 160, **settings})
    assert result["null_mean"] == pytest.approx(mean, abs=0.4 * sd)
    assert result["null_sd"] == pytest.approx(sd, rel=0.3)
    assert result["sample_share"] == pytest.approx(0.276 if table == "big" else 1, abs=1e-3)
    assert linked is None or (result["p"] <= 0.05) == linked


def test_19_permutations_can_reject_9_are_refused_and_tied_scores_give_1(dat):
    assert run(dat, "Y ~ X + 1")["p"] == 0.05
    with pytest.raises(InputError, match="at least 19"):
        run(dat, "Y ~ X + 1", permutations=9)
    assert run(dat, "Y ~ X + 1", metric=lambda actual, predicted: 1.0)["p"] == 1
    assert run(dat.assign(Y=0.1), "Y ~ X | Z1", parametric=True)["p"] == 1


def test_the_stream_alone_decides_the_shuffles(dat):
    method, scores = pickle.loads(pickle.dumps(cci("rf", FEW_TREES, 19))), []
    for global_seed, replicate, threads in ((1, 0, 1), (2, 0, 3), (1, 1, 1)):
        np.random.seed(global_seed)
        rows = on_frame(method, dat, "Y ~ X | Z1", first=replicate, detailed=True, threads=threads)
        scores.append(rows.details[0, 0]["null_scores"])
    np.testing.assert_array_equal(scores[0], scores[1])
    assert not np.isin(scores[0], scores[2]).any()


@pytest.mark.parametrize("labels", [["no", "yes"], ["low", "medium", "high"]])
@pytest.mark.parametrize("learner", ["rf", "xgboost", "knn", "svm", "linear", LogisticRegression()])
def test_classes_with_every_learner(dat, learner, labels):
    frame = dat[:120].assign(Y=pd.qcut(dat.X[:120], len(labels), labels=labels).astype(str))
    params = FEW_TREES if learner in ("rf", "xgboost") else None
    for metric, name, tail in (("auto", "Kappa", "right"), ("LogLoss", "LogLoss", "left")):
        result = run(frame, "Y ~ X | 1", learner=learner, learner_params=params, metric=metric)
        assert (result["metric"], result["tail"], result["p"]) == (name, tail, 0.05)


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(1)
    actual, shares = rng.integers(3, size=50), rng.dirichlet([1, 1, 1], 50)
    assert kappa(actual, shares) == pytest.approx(peers.cohen_kappa_score(actual, shares.argmax(1)))
    assert log_loss(actual, shares) == pytest.approx(peers.log_loss(actual, shares))


def test_a_metric_of_ones_own_gets_its_tail_and_the_class_names(dat):
    for metric, tail in ((peers.r2_score, "right"), ("sklearn.metrics:max_error", "left")):
        assert run(dat, "Y ~ X | 1", metric=metric)["tail"] == tail
    assert run(dat, "Y ~ X | 1", metric=peers.r2_score, tail="left")["p"] == 1
    frame = dat.assign(Y=np.where(dat.X > 0, "yes", "no"))
    result = run(frame, "Y ~ X | 1", metric=lambda a, p: peers.f1_score(a, p, pos_label="yes"))
    assert (result["tail"], result["p"]) == ("right", 0.05)


def test_shares_set_the_test_rows_and_classes_are_stratified(dat):
    frame = dat.assign(Y=np.arange(500) < 100)
    settings = {"sample_share": 0.5, "train_share": 0.8}
    assert run(frame, "Y ~ X | 1", metric=lambda a, p: len(a), **settings)["statistic"] == 50
    counts = run(frame, "Y ~ X | 1", metric=lambda a, p: a.sum(), **settings)["null_scores"]
    assert set(counts) == {10}


def test_terms_of_z_are_what_a_linear_model_needs(dat):
    frame, formula = dat.assign(Y=dat.Z1**3 + dat.Z1 * dat.Z2), "Y ~ X | Z1 + Z2"
    assert run(frame, formula)["null_mean"] < 1e-9
    assert run(frame, formula, degree=2)["null_mean"] > 0.5
    assert run(frame, formula, interactions=False)["null_mean"] > 0.5


def test_units_and_labels_do_not_matter(dat):
    frame, formula = dat.assign(G=np.arange(500) % 3), "Y ~ X | Z1 + C(G)"
    moved = frame.assign(X=dat.X + 1e9, Z1=dat.Z1 * 1000 + 7, G=(frame.G + 1) % 3)
    one, other = (run(f, formula, learner="rf", learner_params=FEW_TREES) for f in (frame, moved))
    np.testing.assert_allclose(one["null_scores"], other["null_scores"])


def test_shuffles_stay_within_groups(dat):
    """A straight line cannot fit 50 groups from their codes, so it gains from a copy of Z."""
    group = np.arange(500) % 50
    level = dat.Z1.to_numpy()[group]
    frame = pd.DataFrame({"G": group, "X": level + 0.01 * dat.Z2, "Y": level})
    within, across = (run(frame, "Y ~ X | C(G)", within_groups=flag) for flag in (True, False))
    assert within["null_mean"] < 0.02 < 0.5 < across["null_mean"]


def test_the_parametric_pvalue_is_a_prediction_interval(dat):
    result = run(dat, "Y ~ X | Z1", parametric=True)
    peer = stats.ttest_ind([result["statistic"]], result["null_scores"], alternative="less")
    assert result["p"] == pytest.approx(peer.pvalue)


def test_direction(dat):
    frame = dat.assign(X=dat.Z1 + 0.1 * dat.Z2)
    chosen = [run(frame, "Y ~ X | Z1", direction=way) for way in ("outcome", "signal", "auto")]
    assert [result["predicted"] for result in chosen] == ["Y", "X", "X"]
    assert chosen[1]["null_mean"] < 0.2


def test_tuning_takes_the_best_and_keeps_what_the_user_fixed(dat):
    result = run(dat, "Y ~ X | Z1", learner="knn", tune={"n_neighbors": [1, 40, 2]})
    assert result["tuned"] == {"n_neighbors": 40}
    result = run(dat[:60], "Y ~ X | Z1", learner="svm", learner_params={"C": 2}, tune=True)
    assert list(result["tuned"]) == ["gamma"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learner_params": {"alpah": 1}}, "Did you mean 'alpha'"),
        ({"tune": {"alpah": [1]}}, "Did you mean 'alpha'"),
        ({"tune": True}, "nothing to tune"),
        ({"tail": "right"}, "metric of your own"),
        ({"metric": "mae"}, "metric"),
        ({"metric": "kappa"}, "too many"),
        ({"train_share": 0.001}, "each needs 2"),
        ({"learner": LogisticRegression()}, "regressor"),
    ],
)
def test_refusals(dat, settings, message):
    with pytest.raises(InputError, match=message):
        run(dat, "Y ~ X | Z1", **settings)


def test_a_signal_that_only_repeats_z_fails_with_a_reason(dat):
    frame = dat.assign(X=dat.Z1 > 0, G=dat.Z1 > 0)
    assert "does not vary" in on_frame(cci("linear"), frame, "Y ~ X | G").messages[0, 0]


def test_a_list_of_learners_is_a_sweep_and_a_pipeline_is_not():
    assert len(cci(learner=["rf", make_pipeline(Ridge())])) == 2
    assert cci(learner=make_pipeline(Ridge())).kind == "cci"


def test_early_stopping_changes_no_decision():
    method, scenario = cci("rf", FEW_TREES, 39, signals="x1"), scenarios.linear(effect=0.25)
    full, early = (
        simulate(method, scenario, 100, 30, stop_above=level)["pvalue"] for level in (None, 0.1)
    )
    assert 5 < np.sum(full <= 0.1) < 25
    np.testing.assert_array_equal(np.minimum(full, 0.11), np.minimum(early, 0.11))
    assert (full != early).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"learner_params": FEW_TREES},
        {"learner_params": FEW_TREES, "sample_share": 0.5},
        {"learner": "knn", "tune": {"n_neighbors": [5, 40]}, "direction": "auto"},
    ],
)
def test_size_on_the_confounded_null(settings):
    method = cci(permutations=19, signals="x1", **settings)
    pvalues = simulate(method, scenarios.null(), 100, 2000, stop_above=0.05)["pvalue"]
    assert stats.binomtest(int(np.sum(pvalues <= 0.05)), 2000, 0.05).pvalue > 0.001
