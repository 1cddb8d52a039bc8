"""What `analyze` says of the standard tests, and when they are refused."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from simstudy import InputError, Study, analyze, methods, scenarios


@pytest.fixture
def trial(reference):
    frame = pd.read_csv(reference / "trial.csv")
    return frame.assign(arm=frame.drug.map({0: "placebo", 1: "drug"}))


def test_a_log_ratio_is_named_and_given_as_a_ratio(trial):
    result = analyze(trial, "recovered ~ arm | clinic + sex + age", "logistic")
    assert result.unit[0] == "log odds ratio of recovered = 1, drug against placebo"
    assert "is +0.70, drug against placebo" in result.summary()
    assert "as a ratio 2.02, from 1.19 to 3.42" in result.summary()


@pytest.mark.parametrize(("margin", "verdict"), [(0.01, "ruled out"), (0.008, "undecided")])
def test_the_margin_is_in_the_estimates_unit(trial, margin, verdict):
    result = analyze(trial, "visits ~ age | sex", "poisson", margin=margin)
    assert result.unit[0] == "log rate ratio of visits per unit of age"
    assert result.high[0] == pytest.approx(0.0086, abs=1e-4) and result.verdict[0] == verdict


@pytest.mark.parametrize(
    ("kind", "formula", "mend"),
    [
        ("logistic", "score ~ arm | age", "Use regression, or poisson"),
        ("logistic", "clinic ~ arm | age", "Use cmh or auto"),
        ("poisson", "score ~ arm | age", "Use regression"),
        ("cmh", "score ~ arm | clinic", "Use regression"),
        ("cmh", "recovered ~ age | clinic", "'age' is a number with 51 values"),
        ("cmh", "recovered ~ arm | age", "'age' is continuous"),
        ("cmh", "recovered ~ arm | cluster(clinic)", "Use auto or gcm"),
        ("mixed", "score ~ arm | age", "Add cluster"),
        ("regression", "score ~ arm | time(age)", "Use auto or gcm"),
        ("mixed", "score ~ arm | cluster(clinic) + time(age)", "Use auto or gcm"),
    ],
)
def test_refusals_name_the_mend(trial, kind, formula, mend):
    with pytest.raises(InputError, match=mend):
        analyze(trial, formula, kind, dependence="declared")


@pytest.mark.parametrize(
    ("scenario", "kind", "fault"),
    [
        ("trial(cohens_d=0.5)", "logistic", 'continuous outcome.*outcome="binary"'),
        ("trial(outcome='count')", "logistic", "count outcome"),
        ("linear(outcome='ordinal')", "logistic", "ordinal outcome"),
        ("u_shaped", "poisson", 'continuous outcome.*outcome="count"'),
        ("trial", "cmh", "continuous outcome"),
        ("linear(outcome='binary')", "cmh", 'set signal_shape="binary"'),
    ],
)
def test_a_study_refuses_data_of_the_wrong_type_before_it_runs(scenario, kind, fault):
    with pytest.raises(InputError, match=fault):
        Study(scenario, kind, n=100)


def test_a_pilot_is_refused_by_the_type_that_its_outcome_is_found_to_have(trial):
    with pytest.raises(InputError, match="continuous outcome of 'pilot'"):
        Study(scenarios.pilot(trial, "score ~ arm | clinic"), "poisson", n=100)
    suited = [scenarios.pilot(trial, "recovered ~ arm | clinic"), "trial(outcome='binary')"]
    assert len(Study(suited, ["logistic", "poisson", "cmh"], n=100).cells) == 6


def test_cmh_passes_over_continuous_signals_that_were_swept_up(trial):
    some = trial[["recovered", "arm", "age", "score", "clinic"]]
    result = analyze(some, "recovered ~ . | clinic", "cmh")
    assert result.signal.tolist() == ["arm"] and result.verdict[0] == "linked"
    assert sum(note.startswith("Not tested") for note in result.notes) == 2


@pytest.mark.parametrize(("values", "named"), [((0, 1), "k = 1"), ((1, 2), "k"), ((0, 3), "k")])
def test_a_rate_ratio_is_that_of_an_event_only_for_0_and_1(values, named):
    frame = pd.DataFrame({"k": np.take(values, [0, 0, 0, 1, 0, 1, 1, 1]), "x": [0] * 4 + [1] * 4})
    result = analyze(frame, "k ~ x | 1", "poisson", dependence="declared")
    assert result.estimate[0] == pytest.approx(np.log(frame.k[4:].sum() / frame.k[:4].sum()))
    assert result.unit[0] == f"log rate ratio of {named}, 1 against 0"


@pytest.mark.parametrize("events", [0, 1])
def test_an_arm_with_no_events_is_not_taken_to_be_exact(events):
    frame = pd.DataFrame({"y": [1] * events + [0] * (191 - events) + [1] * 9})
    frame["x"] = frame.index < 20
    found = analyze(frame, "y ~ x | 1", "regression", dependence="declared")
    fit = smf.ols("y ~ x", frame).fit(cov_type="HC3" if events else "nonrobust")
    assert found.se[0] == pytest.approx(fit.bse.iloc[1])
    assert found.pvalue[0] > 0.05
    assert any("at least the classical" in note for note in found.notes) == (events == 0)


def test_cr2_covers_time_within_clusters(trial):
    formula = "score ~ arm | cluster(clinic)"
    plain, timed = (analyze(trial, f, "regression") for f in (formula, f"{formula} + time(age)"))
    assert timed.pvalue[0] == pytest.approx(plain.pvalue[0])


def test_undeclared_time_is_refused_unless_it_is_ignored():
    walks = np.random.default_rng(1).normal(size=(300, 2)).cumsum(axis=0)
    frame = pd.DataFrame(walks, columns=["y", "x"])
    with pytest.raises(InputError, match="Use auto or gcm"):
        analyze(frame, "y ~ x | 1", "regression")
    summary = analyze(frame, "y ~ x | 1", methods.regression(dependence="ignore")).summary()
    assert "ignored the rows' dependence" in summary and "The tests take" not in summary


def test_a_number_with_few_values_has_one_slope_and_a_note_says_so(trial):
    result = analyze(trial.assign(stage=trial.age % 4), "score ~ arm | stage", "regression")
    assert result.details["regression", "arm"]["df"] == len(trial) - 3
    assert any("write C(stage)" in note for note in result.notes)


def test_logistic_warns_of_matched_pairs(trial):
    pairs = trial.assign(pair=trial.index // 2)
    for z, warned in [("C(pair)", True), ("clinic", False)]:
        notes = analyze(pairs, f"recovered ~ arm | {z}", "logistic", dependence="declared").notes
        assert any("overstates links" in note for note in notes) == warned
