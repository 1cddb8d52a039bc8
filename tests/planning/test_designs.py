"""Whole designs, against closed forms from the noncentral t and the normal law."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from helpers import simulate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import nct, t

import simstudy
from simstudy import InputError, methods, scenarios

T_TEST = 'regression(errors="classical")'
CLUSTERED = "trial(cohens_d=0.3, icc=0.05, {})"
PRICES = "row=20,cluster=500"
DESIGNS = [
    ("trial(cohens_d=0.5)", T_TEST, {}, 128),
    (f"trial(cohens_d=0.5, treated={2 / 3})", T_TEST, {}, 144),
    ("trial(cohens_d=0.5, dropout=0.15)", T_TEST, {}, 151),
    ("trial(cohens_d=0.5, covariates=1, r2=0.5)", T_TEST, {}, 66),
    ("trial(cohens_d=0.5)", T_TEST, {"effect_sd": 0.15}, 157),
    ("trial(outcome=binary, baseline=0.3, difference=0.1)", "cmh", {}, 712),
    ("trial(outcome=binary, baseline=0.3, odds_ratio=2)", "cmh", {}, 282),
    (CLUSTERED.format("cluster_size=30"), "mixed", {}, 31 * 30),
    (CLUSTERED.format("clusters=40"), "mixed", {}, 40 * 17),
]


def plan(*arguments, **keys):
    return simstudy.plan(*arguments, **{"workers": 0, "progress": False} | keys)


def t_power(d, one, other):
    df = one + other - 2
    return nct.sf(t.ppf(0.975, df), df, d / np.sqrt(1 / one + 1 / other))


def cluster_power(clusters, size, icc=0.05):
    return t_power(0.3 / np.sqrt(icc + (1 - icc) / size), clusters // 2, clusters - clusters // 2)


LEAST_D = brentq(lambda d: t_power(d, 64, 64) - 0.8, 0.1, 1)
MOST_ICC = brentq(lambda icc: cluster_power(40, 30, icc) - 0.8, 0, 0.5)


@pytest.mark.parametrize(("scenario", "method", "keys", "n"), DESIGNS)
def test_reference_designs(scenario, method, keys, n):
    assert plan(scenario, method, **keys).n == pytest.approx(n, rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "method", "keys", "n"), DESIGNS)
def test_the_intervals_cover_over_100_seeds(scenario, method, keys, n):
    answers = [plan(scenario, method, seed=seed, **keys) for seed in range(1, 101)]
    assert np.mean([answer.low <= n <= answer.high for answer in answers]) >= 0.93


def test_answers_come_in_whole_units():
    answer = plan(CLUSTERED.format("cluster_size=30, dropout=0.1"), "mixed", precision=0.05)
    assert answer.n == 30 * answer.clusters and answer.cluster_size == 30
    assert answer.rows_kept == round(0.9 * answer.n)
    assert {answer.treated_rows % 30, answer.control_rows % 30} == {0}
    assert answer.treated_rows + answer.control_rows == answer.n
    assert f"{answer.clusters} clusters of 30 rows" in answer.text
    assert f"rows are those to recruit: {answer.rows_kept:,} are left" in answer.text


def test_asking_for_the_clusters_is_asking_for_n():
    asked = CLUSTERED.format("cluster_size=30"), "mixed"
    assert plan(*asked, solve="clusters", precision=0.1).n == plan(*asked, precision=0.1).n


def test_a_ceiling_below_the_target_is_no_answer():
    answer = plan(CLUSTERED.format("clusters=16"), "mixed")
    assert (answer.status, answer.n, answer.cluster_size) == ("not_reached", None, None)
    assert answer.ceiling == answer.power == pytest.approx(cluster_power(16, np.inf), rel=0.03)
    assert "power stops at about 7" in answer.reason and not answer.failed


def test_a_ceiling_above_the_target_is_told_and_none_is_made_up():
    answer = plan(CLUSTERED.format("clusters=26"), "mixed", precision=0.03)
    assert answer.status == "reached" and "power stops at" in answer.text
    assert answer.ceiling == pytest.approx(cluster_power(26, np.inf), abs=0.06)
    assert plan(CLUSTERED.format("clusters=16, assigned=row"), "mixed", budget=8000).ceiling is None


@pytest.mark.parametrize(
    ("given", "vary"),
    [("cluster_size=30", "cluster_size"), ("cluster_size=3", "cluster_size"), ("", "clusters")],
)
def test_the_cheapest_cluster_trial(given, vary):
    answer = plan(CLUSTERED.format(given), "mixed", cost=PRICES, vary=vary)
    assert answer.cost == 20 * answer.n + 500 * answer.clusters == pytest.approx(32_640, rel=0.04)
    assert cluster_power(answer.clusters, answer.cluster_size) > 0.79


def test_the_cheapest_allocation_follows_the_square_root_rule(tmp_path):
    prices = {"treated": 400, "control": 100}
    answer = plan("trial(cohens_d=0.5)", T_TEST, cost=prices, vary="treated", out=tmp_path)
    assert answer.rows()[0]["treated"] == answer.treated == pytest.approx(1 / 3, abs=0.07)
    assert answer.cost == pytest.approx(48 * 400 + 96 * 100, rel=0.04)
    assert (tmp_path / "figures" / "cost.png").is_file()


@pytest.mark.parametrize(
    ("scenario", "method", "n", "name", "truth"),
    [
        ("trial", T_TEST, 128, "cohens_d", LEAST_D),
        ("trial(difference=5e-7)", T_TEST, 128, "sd", 5e-7 / LEAST_D),
        ("trial(cohens_d=0.5, covariates=1)", T_TEST, 66, "r2", 0.5),
        ("trial(cohens_d=0.5)", T_TEST, 200, "dropout", 1 - 128 / 200),
        ("trial(cohens_d=0.5, treated=0.9)", T_TEST, 144, "treated", 2 / 3),
        ("trial(outcome=binary, difference=0.2)", "cmh", 282, "odds_ratio", 2),
        ("trial(outcome=binary, baseline=0.4, risk_ratio=0.9)", "cmh", 712, "risk_ratio", 0.75),
        ("trial(cohens_d=0.3, cluster_size=30)", "mixed", 1200, "icc", MOST_ICC),
        (CLUSTERED.format(""), "mixed", 680, "clusters", 39),
    ],
)
def test_any_numeric_setting_is_solved_for(scenario, method, n, name, truth):
    [row] = plan(scenario, method, n=n, solve=name).rows()
    assert row[name] == row["value"] == pytest.approx(truth, rel=0.04)
    assert row["low"] <= row[name] <= row["high"] and (row["n"], row["solved_for"]) == (n, name)


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(
    ("scenario", "method", "n", "name", "truth"),
    [
        ("trial(cohens_d=0.5, treated=0.4)", T_TEST, 300, "treated", 0.12),
        ("trial(cohens_d=0.5, treated=0.6)", T_TEST, 300, "treated", 0.88),
        ("trial(outcome=binary, baseline=0.3, difference=0.1)", "cmh", 400, "baseline", 0.105),
    ],
)
def test_of_two_crossings_the_nearer_is_the_answer(scenario, method, n, name, truth, seed):
    answer = plan(scenario, method, n=n, solve=name, precision=0.05, seed=seed)
    assert answer.value == pytest.approx(truth, abs=0.02)


def test_a_high_target_that_a_settings_own_bound_misses_is_not_reached():
    answer = plan("trial(cohens_d=0.5)", T_TEST, n=260, solve="dropout", power=0.99, precision=0.04)
    assert answer.status == "not_reached"
    assert answer.power == pytest.approx(t_power(0.5, 130, 130), abs=0.015)


def test_an_effect_so_uncertain_that_any_mean_has_the_power_has_no_least_mean():
    """At a mean of 0 the statistic has an SD of 14, and passes 1.96 in 89% of studies."""
    answer = plan("trial(cohens_d=0.5)", T_TEST, n=200, effect_sd=2, precision=0.1, budget=2000)
    assert answer.value is None and "is passed at every value" in answer.reason


def test_arms_left_to_chance_are_whole_and_priced_at_their_share():
    rare = "linear(effect=0.8, signals=1, signal_shape=binary, treated=0.05)"
    answer = plan(rare, "gcm", cost="treated=100", precision=0.1)
    assert isinstance(answer.treated_rows, int) and answer.cost == 100 * answer.treated_rows
    assert answer.treated_rows == pytest.approx(0.05 * answer.n, abs=0.7)


def test_the_corrected_answer_is_sought_beyond_the_first_ones_range():
    """Only effect / sd counts. 400 rows detect 0.0844 at an SD of 0.6, and 619 corrected 0.09."""
    answer = plan("linear", "gcm", n=619, solve="sd", precision=0.03)
    assert answer.sd == pytest.approx(0.6 * (619 / 352) ** 0.5, rel=0.04)
    assert answer.corrected == pytest.approx(0.6, rel=0.1)


def two_means(n, rng, mean=100.0, sd=2, every: int = 2):
    x = np.arange(n) % every == 0
    return pd.DataFrame({"x": x, "y": np.where(x, mean, 103) + rng.normal(0, sd, n)})


@pytest.mark.parametrize(
    ("name", "truth", "within"),
    [
        ("sd", 6, 0.6),
        pytest.param("mean", 102, 0.1, marks=pytest.mark.slow),
        pytest.param("every", 40, 12, marks=pytest.mark.slow),
    ],
)
def test_so_are_a_plugins(name, truth, within):
    scenario = scenarios.plugin(two_means, formula="y ~ x | 1", linked=["x"])
    value = getattr(plan(scenario, T_TEST, n=128, solve=name, precision=0.1), name)
    assert abs(value - truth) <= within and isinstance(value, int) == (name == "every")


@pytest.mark.parametrize(
    ("scenario", "n", "name", "reason"),
    [
        ("trial(cohens_d=0.5)", 128, "baseline", "`baseline` does not move the power"),
        ("trial(cohens_d=0.5)", 128, "icc", "It can have no other value here: `icc`"),
        ("trial(cohens_d=0.5)", 100, "treated", "no value of `treated` was shown to pass"),
        ("trial(cohens_d=0.3, cluster_size=30)", 300, "icc", "no value of `icc` was shown to pass"),
        ("trial(cohens_d=1, cluster_size=10)", 600, "icc", "shown to bring power below"),
        ("trial(outcome=binary, baseline=0.9)", 40, "difference", "is not passed as far as"),
    ],
)
def test_no_bound_is_given_as_an_answer(scenario, n, name, reason):
    [row] = plan(scenario, "regression", n=n, solve=name).rows()
    assert (row["status"], row[name], row["low"], row["command"]) == ("not_reached", *[None] * 3)
    assert reason in row["reason"]


def test_a_setting_that_moves_no_cost_has_no_cheapest_value():
    answer = plan("trial(cohens_d=0.5)", T_TEST, cost="row=1", vary="sd")
    assert (answer.n, answer.cost, answer.sd) == (None, None, None)
    assert "hardly moves the cost" in answer.reason


@pytest.mark.parametrize(
    ("scenario", "keys", "message"),
    [
        ("trial(cohens_d=0.5)", {"cost": PRICES}, "this design has no clusters"),
        ("linear", {"cost": "treated=5"}, "this design has no arms"),
        ("linear", {"cost": "rows=5"}, "Did you mean 'row'"),
        ("linear", {"cost": "20"}, "Cannot read the cost"),
        ("linear", {"cost": "row=1,row=2"}, "Cannot read the cost"),
        ("linear", {"cost": "row=-1"}, "greater than or equal to 0"),
        ("linear", {"vary": "treated"}, "give the costs too"),
        ("linear", {"cost": "row=1", "vary": "effect"}, "part of the design"),
        ("linear", {"cost": "cluster=1", "vary": "cluster_size"}, "Give `row` a cost"),
        ("linear", {"cost": "row=1", "vary": "sd", "n": 100}, "an n of its own"),
        ("linear", {"solve": "sdd", "n": 100}, "Did you mean 'sd'"),
        ("linear", {"solve": "noise", "n": 100}, "not a number"),
        ("linear", {"solve": "sd"}, "give n"),
        ("linear", {"solve": "sd", "n": 100, "budget": 100}, "budget of 2000"),
        ("trial", {"solve": "odds_ratio", "n": 100}, "is for binary"),
        ("trial(outcome=binary, difference=0.1)", {"effect_sd": 1}, "Lower --effect-sd"),
    ],
)
def test_bad_input(scenario, keys, message):
    with pytest.raises(InputError, match=message):
        plan(scenario, "regression", **keys)


@settings(max_examples=6)
@given(st.floats(-12, 12), st.sampled_from([None, 400]))
def test_a_plan_does_not_change_with_the_outcomes_units(digits, n):
    def planned(unit):
        means = [1.8 * unit, 3.2 * unit, 4.9 * unit]
        scenario = scenarios.linear(effect=0.09 * unit, sd=0.6 * unit, means=means, signals=1)
        answer = plan(scenario, "gcm", n=n, precision=0.05)
        return answer.n, answer.effect / unit, answer.replicates

    assert planned(10**digits) == pytest.approx(planned(1), rel=1e-5)


def test_tiny_units_are_no_blind_spot():
    assert plan("linear(effect=9e-11, sd=6e-10)", "gcm").n == pytest.approx(352, rel=0.03)


def test_the_detectable_effect_owes_nothing_to_a_default():
    specs = "linear(sd=0.01)", "linear(sd=0.01, effect=0)", "linear(sd=0.01, effect=0.009)"
    [effect] = {plan(spec, "gcm", n=400, precision=0.03).effect for spec in specs}
    assert effect == pytest.approx(0.0844 / 60, rel=0.04)


def test_a_high_target_is_found_without_huge_data_sets():
    answer = plan("trial(cohens_d=0.5)", T_TEST, power=0.999)
    truth = 2 * brentq(lambda each: t_power(0.5, each, each) - 0.999, 50, 300)
    assert answer.n == pytest.approx(truth, rel=0.03) and answer.replicates < 300_000


def two_arms(difference=0.0, sd=1.0, rows=2000):
    arm, noise = np.arange(rows) % 2, np.random.default_rng(1).normal(size=(rows // 2, 2))
    noise = (noise - noise.mean(axis=0)) / noise.std(axis=0)
    return pd.DataFrame(
        {"arm": arm, "x": np.arange(rows), "y": sd * (difference * arm + noise.ravel())}
    )


@pytest.mark.parametrize("sd", [0.01, 1e6])
def test_a_pilot_in_any_units_has_the_same_detectable_effect(sd):
    frame = two_arms(sd=sd).assign(x=np.random.default_rng(2).normal(size=2000))
    answer = plan(scenarios.pilot(frame, "y ~ x | 1"), "gcm", solve="effect", n=400)
    assert answer.effect / sd == pytest.approx(0.141, rel=0.03)


def test_a_pilot_that_cannot_hold_the_default_effect_is_planned_from():
    frame = two_arms().assign(y=(np.arange(2000) < 20).astype(int))
    rare = scenarios.pilot(frame, "y ~ arm | 1")
    assert (rare.effect, rare.truth.linked) == (0, []) and "Set `effect`" in rare.notes[-1]
    answer = plan(rare, T_TEST, n=4000, precision=0.05)
    assert answer.effect == pytest.approx(2.8 * np.sqrt(4 * 0.01 * 0.99 / 4000), rel=0.08)
    assert "Give it an effect" in plan(rare, T_TEST).reason
    with pytest.raises(InputError, match="cannot hold so large a link"):
        scenarios.pilot(frame, "y ~ arm | 1", effect=0.09)


def test_a_setting_that_a_pilot_takes_from_its_table_is_said_to_be_so():
    with pytest.raises(InputError, match="A pilot takes that from its table"):
        plan(scenarios.pilot(two_arms(), "y ~ arm | 1"), T_TEST, cost="row=1", vary="treated")


@pytest.mark.parametrize("own", [0, 1.2])
def test_a_pilots_own_difference_costs_no_rows(own):
    answer = plan(scenarios.pilot(two_arms(own), "y ~ arm | 1", effect=0.5), T_TEST)
    assert answer.n == pytest.approx(128, rel=0.03)
    assert answer.pilot_low / answer.n == pytest.approx(0.94, abs=0.015)  # chi-square, 2,000 df


def test_a_clustered_pilot_gives_whole_clusters_and_its_doubt():
    frame = scenarios.trial(icc=0.2, cluster_size=20).sample(240).to_frame()
    answer = plan(scenarios.pilot(frame, "y ~ x1 | cluster(cluster)", effect=0.5), "mixed")
    assert answer.n == 20 * answer.clusters
    assert answer.pilot_high / answer.n == pytest.approx(11 / 3.82, rel=0.1)  # chi-square, 11 df
    assert "The pilot's ICC is" in answer.text and "the ICC included" in answer.protocol


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ("trial(cohens_d=0.5)", "a difference of 0.5 SDs of y"),
        ("trial(outcome=binary, difference=0.2)", "0.2 in the risk of y (20 percentage points)"),
        ("trial(outcome=binary, odds_ratio=3)", "an odds ratio of 3"),
        ("linear(effect=0.2, signals=1)", "in its own units, for each SD of x1 given Z"),
    ],
)
def test_the_protocol_states_the_effect_with_its_unit(scenario, words):
    answer = plan(scenario, precision=0.2)
    assert words in answer.protocol and answer.protocol.endswith(answer.command)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"n": 200}, "200 observations is enough to detect a difference of"),
        ({"n": 200, "solve": "dropout"}, "dropout must be at most 0."),
        ({"margin": 0.9}, "The margin is for the difference in y between the two values of x1."),
    ],
)
def test_the_protocol_says_what_was_solved_for(keys, words):
    assert words in plan("trial(cohens_d=0.5)", T_TEST, precision=0.2, **keys).protocol


def analysed(cli, command, data):
    data.to_frame().to_csv("data.csv", index=False)
    status, out, notes = cli(*shlex.split(command)[1:], "--json")
    assert status == 0, notes
    return json.loads(out)[0]


@pytest.mark.parametrize(
    ("scenario", "method"),
    [
        (CLUSTERED.format("cluster_size=10, covariates=1, r2=0.3"), "mixed"),
        ("trial(outcome=binary, odds_ratio=3, groups=3, dropout=0.1)", "cmh"),
        ("trial(cohens_d=0.5, factors=[4])", T_TEST),
        ("linear(effect=0.2, autocorrelation=0.5)", "gcm"),
        ("u_shaped(effect=0.2)", "auto"),
    ],
)
def test_the_command_runs_the_test_that_was_simulated(scenario, method, cli):
    answer = plan(scenario, method, precision=0.2)
    study = simstudy.Study(scenario, method, n=answer.n)
    simulated = simulate(study.methods[0], study.scenarios[0], answer.n, 1)["pvalue"][0, 0]
    row = analysed(cli, answer.command, study.scenarios[0].sample(answer.n))
    assert row["pvalue"] == pytest.approx(simulated, rel=1e-6)


def test_the_default_plan_gives_the_default_analysis_its_power():
    scenario = scenarios.linear(effect=0.2, signals=1)
    answer = plan(scenario)
    assert answer.method == methods.auto().name
    tables = (scenario.sample(answer.n, 7, k).to_frame() for k in range(400))
    found = [simstudy.analyze(table, "y ~ x1 | z").pvalue[0] <= 0.05 for table in tables]
    assert np.mean(found) == pytest.approx(0.8, abs=0.05)  # 2.5 standard errors


@pytest.mark.slow
def test_the_command_has_the_planned_power(cli):
    scenario = scenarios.trial(cohens_d=0.8, icc=0.1, cluster_size=8, dropout=0.1)
    answer = plan(scenario, "mixed", alpha=0.01)
    rows = [analysed(cli, answer.command, scenario.sample(answer.n, 7, k)) for k in range(1000)]
    assert np.mean([row["pvalue"] <= 0.01 for row in rows]) == pytest.approx(
        answer.power, abs=0.035
    )
