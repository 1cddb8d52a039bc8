import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import on_frame, simulate
from scipy import stats

from simstudy import scenarios
from simstudy.core.adapters import CONSTANT_OUTCOME, CONSTANT_SIGNAL
from simstudy.core.formula import parse_formula
from simstudy.core.frames import data_from_frame
from simstudy.core.method import Context
from simstudy.methods.gcm import gcm
from simstudy.methods.model_comparison import model_comparison
from simstudy.methods.pcm import pcm
from simstudy.methods.per_group_models import per_group_models
from simstudy.methods.permutation_importance import permutation_importance
from simstudy.methods.residual_model import residual_model
from simstudy.methods.shap_importance import shap_importance
from simstudy.methods.splitting import Splitter
from simstudy.scenarios.continuous import nonlinear_confounders, sine
from simstudy.support.errors import InputError

JOINT = [model_comparison, residual_model, per_group_models]
TESTS = [*JOINT, pcm, permutation_importance]
FACTORY = "scrap ~ . | ball_type"


@pytest.fixture(scope="module")
def factory(reference):
    return pd.read_csv(reference / "factory.csv")


@pytest.fixture(scope="module")
def linked():
    rng = np.random.default_rng(1)
    z, (x1, x2, noise) = np.repeat([0, 1, 2], [90, 70, 40]), rng.normal(size=(3, 200))
    groups = np.array(["a", "b", "c"])[z]
    return pd.DataFrame({"y": z + x1 + 0.5 * noise, "x1": x1 + z, "x2": x2 - z, "z": groups})


def rate(method, scenario, n, replicates):
    rows = simulate(method, scenario, n, replicates, stop_above=0.05)
    assert not rows.failed.any()
    return np.mean(rows["pvalue"][:, 0] <= 0.05)


def allowed_size(replicates):
    """0.06, within Monte Carlo error."""
    return 0.06 + 2 * np.sqrt(0.06 * 0.94 / replicates)


def test_residual_model_matches_a_naive_version(linked):
    data = data_from_frame(linked, parse_formula("y ~ x1 + x2 | z"))
    rng = Context((0, 1)).rng(0, "all")
    rng.integers(2**31)  # the learner's seed
    fold = Splitter(data.groups).folds(5, rng)

    def centre(values):
        return values - values.groupby(linked.z).transform("mean")

    inputs = pd.concat([centre(linked[["x1", "x2"]]), pd.get_dummies(linked.z) * 1.0], axis=1)
    predicted = pd.Series(0.0, linked.index)
    for k in range(1, 5):
        slopes = np.linalg.lstsq(inputs[fold < k], centre(linked.y[fold < k]))[0]
        part = inputs[fold == k].iloc[:, :2] @ slopes[:2]
        predicted[fold == k] = stats.zscore(part) * np.sqrt(np.sum(fold < k))
    products = centre(predicted) * centre(linked.y)
    expected = np.sqrt(196) * products.mean() / products.std(ddof=0)
    rows = on_frame(residual_model("linear"), linked, "y ~ . | z")
    assert rows["statistic"].item() == pytest.approx(expected)
    assert rows["pvalue"].item() == pytest.approx(stats.t.sf(expected, 196), rel=1e-6, abs=0)


def test_folds_are_shuffled_and_even_in_each_group():
    groups = np.repeat([0, 1, 2], [50, 35, 15])
    fold = Splitter(groups).folds(5, np.random.default_rng(1))
    assert (pd.crosstab(fold, groups) == [10, 7, 3]).all(axis=None)
    assert (fold != Splitter(groups).folds(5, np.random.default_rng(2))).any()


@pytest.mark.parametrize("learner", ["rf", "xgboost", "knn", "svm", "linear"])
@pytest.mark.parametrize("make", TESTS)
def test_a_strong_link_is_found_by_every_learner(make, learner, linked):
    method = pickle.loads(pickle.dumps(make(learner)))
    assert on_frame(method, linked, "y ~ . | z", stop_above=0.05)["pvalue"][0, 0] < 0.005


@pytest.mark.parametrize("make", TESTS)
def test_binary_outcomes_and_categorical_signals(make, linked):
    frame = linked.assign(
        y=np.where(linked.y > 1, "yes", "no"), x1=pd.qcut(linked.x1, 4).astype(str)
    )
    assert on_frame(make(), frame, "y ~ . | z")["pvalue"][0, 0] < 0.01


@pytest.mark.parametrize("make", [*TESTS, shap_importance])
def test_units_and_labels_do_not_matter(make, factory):
    frame = factory.iloc[::2][["scrap", "ball_type", "x1", "x7"]]
    moved = frame.assign(x1=frame.x1 * 1000, x7=frame.x7 + 1e9, ball_type=frame.ball_type.str[1:])
    plain, other = (on_frame(make(), table, FACTORY) for table in (frame, moved))
    for name, values in plain.values.items():
        assert other[name] == pytest.approx(values, rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("make", [*TESTS, shap_importance])
def test_parameters_take_effect_or_are_refused(make, linked):
    usual, stumps = (
        on_frame(make(learner_params=params), linked, "y ~ . | z").values
        for params in (None, {"max_depth": 1})
    )
    assert any((usual[name] != stumps[name]).any() for name in usual)
    with pytest.raises(InputError, match="Did you mean 'max_depth'"):
        make(learner_params={"max_dept": 1})


@pytest.mark.parametrize("make", [pcm, permutation_importance, shap_importance])
def test_a_signal_does_not_depend_on_which_others_are_tested(make, linked):
    both, alone = (on_frame(m, linked, "y ~ . | z") for m in (make(), make(signals="x2")))
    for name, values in alone.values.items():
        assert values[0, 0] == pytest.approx(both[name][0, 1])


@pytest.mark.parametrize("make", TESTS)
def test_constants_fail_with_a_reason(make, linked):
    by_group = linked.z.map({"a": 0.1, "b": 0.7, "c": 0.3})
    for column, reason in (("y", CONSTANT_OUTCOME), ("x1", CONSTANT_SIGNAL)):
        rows = on_frame(make(), linked.assign(**{column: by_group}), "y ~ x1 | z")
        assert rows.messages.item() == reason


@pytest.mark.parametrize("make", [per_group_models, permutation_importance])
def test_methods_that_need_groups_refuse_a_continuous_z(make, linked):
    with pytest.raises(InputError, match="needs groups"):
        on_frame(make(), linked, "y ~ x1 | x2")


@pytest.mark.parametrize("make", TESTS)
def test_level_on_a_skewed_null(make):
    assert rate(make(), scenarios.null(signals=1, noise="skewed"), 60, 250) < 0.09


def test_each_method_sees_what_it_claims():
    assert rate(residual_model(), scenarios.linear(0.15), 400, 60) >= 0.55
    assert rate(per_group_models(), scenarios.opposite_slopes(0.3, signals=2), 300, 20) > 0.9
    assert rate(pcm(), sine(), 100, 20) > 0.9
    curved = nonlinear_confounders(0.1, link="u_shaped")
    assert rate(pcm(), curved, 500, 20) > 0.9
    assert rate(pcm(weighted=True), curved, 500, 10) > 0.8
    assert rate(gcm(), curved, 500, 100) < 0.12


def test_a_step_in_z_is_not_taken_for_a_link():
    """The smooth regression leaves some of the step, which a forest on Z would predict."""
    rng = np.random.default_rng(2)
    z, x, noise = rng.normal(size=(3, 2000))
    frame = pd.DataFrame({"y": 8 * (z > 0) + noise, "x": x, "z": z})
    assert on_frame(residual_model(), frame, "y ~ x | z")["pvalue"].item() > 0.01


@pytest.mark.parametrize("learner", ["rf", "xgboost"])
def test_the_four_errors_on_the_factory(factory, learner):
    details = on_frame(model_comparison(learner), factory, FACTORY, detailed=True).details[0, 0]
    errors = details["errors"]
    assert errors["nothing"] == pytest.approx(1.08, abs=0.05)
    assert errors["z"] == pytest.approx(0.48, abs=0.02)
    assert errors["z"] < errors["x_and_z"] < errors["x"] < 0.56
    assert details["fold_differences"].mean() == pytest.approx(errors["x_and_z"] - errors["z"])


@pytest.mark.parametrize("make", [residual_model, per_group_models])
def test_skill_points_at_the_linked_group(make, linked):
    noise = np.random.default_rng(3).normal(size=len(linked))
    frame = linked.assign(y=linked.y.where(linked.z == "b", noise))
    rows = on_frame(make(), frame, "y ~ . | z", detailed=True)
    details = rows.details[0, 0]
    actual = frame.y - frame.groupby("z").y.transform("mean")
    assert details["actual"] == pytest.approx(actual.to_numpy())
    missed = (actual - details["predicted"]) ** 2
    assert details["skill"] == pytest.approx(1 - missed.sum() / (actual**2).sum())
    assert (details["skill_by_group"] > 0.2).tolist() == [False, True, False]
    assert rows["pvalue"] == on_frame(make(), frame, "y ~ . | z")["pvalue"]


def test_shuffling_all_rows_makes_a_stand_in_look_important():
    null = scenarios.null(signals=1, confounding=4)
    assert rate(permutation_importance(shuffle="all"), null, 200, 30) > 0.5
    assert rate(permutation_importance(), null, 200, 30) < 0.2


def test_stopping_early_changes_no_decision():
    scenario, method = scenarios.linear(0.25, signals=3), permutation_importance()
    full, early = (
        simulate(method, scenario, 100, 15, stop_above=s)["pvalue"] for s in (None, 0.05)
    )
    assert 0 < np.mean(full <= 0.05) < 1
    assert (early != full).any()
    assert (np.where(early <= 0.05, early, 1) == np.where(full <= 0.05, full, 1)).all()
    assert method.smallest_pvalue < 0.05 / 12


def test_permutation_importance_takes_classes_and_pairs(linked):
    classes = linked.assign(y=pd.qcut(linked.y, 3, labels=["low", "mid", "high"]))
    assert on_frame(permutation_importance(), classes, "y ~ . | z")["pvalue"][0, 0] < 0.01
    pairs = linked.assign(z=np.arange(len(linked)) // 2)
    assert on_frame(permutation_importance(), pairs, "y ~ . | C(z)")["pvalue"][0, 0] < 0.01


def test_shap_shares_of_a_linear_model(linked):
    rows = on_frame(shap_importance("linear"), linked, "y ~ . | z", detailed=True)
    design = pd.concat([linked[["x1", "x2"]], pd.get_dummies(linked.z) * 1.0], axis=1)
    parts = (design - design.mean()).to_numpy() * np.linalg.lstsq(design, linked.y)[0]
    credit = abs(np.column_stack([parts[:, :2], parts[:, 2:].sum(axis=1)])).sum(axis=0)
    found = [*rows["estimate"][0], rows.details[0, 0]["z_share"]]
    assert found == pytest.approx(credit / credit.sum())
    assert np.isnan(rows["pvalue"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("n", [100, 400])
@pytest.mark.parametrize(("learner", "replicates"), [("rf", 2000), ("xgboost", 1000)])
@pytest.mark.parametrize("make", TESTS)
def test_size_on_the_confounded_null(make, learner, replicates, n):
    method = make(learner) if make in JOINT else make(learner, signals="x1")
    assert rate(method, scenarios.null(), n, replicates) <= allowed_size(replicates)


@pytest.mark.slow
def test_pcm_holds_its_level_on_the_hard_case():
    assert rate(pcm(), nonlinear_confounders(), 500, 5000) <= 0.06


@pytest.mark.parametrize("method", [residual_model(), model_comparison("xgboost")], ids=str)
def test_one_model_of_all_groups_finds_slopes_that_cancel(method):
    rows = simulate(method, scenarios.opposite_slopes(effect=0.3), 400, 10)
    assert (rows["pvalue"] <= 0.05).sum() >= 8
