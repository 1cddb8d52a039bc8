import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.special import stdtr
from scipy.stats import nct, t

import simstudy
from simstudy import InputError, Study, methods, scenarios
from simstudy.planning.effort import effort_for


def plan(*arguments, **keys):
    return simstudy.plan(*arguments, **{"workers": 0, "progress": False} | keys)


def t_test(x, y, z, rng):
    """Is the mean of x zero? On `shifted` it is not, so power is that of a noncentral t."""
    return 2 * stdtr(len(x) - 1, -abs(x.mean()) / x.std(ddof=1) * len(x) ** 0.5)


def shifted(n, rng, effect=0.25):
    import pandas as pd

    return pd.DataFrame({"y": rng.normal(size=n), "x": rng.normal(effect, size=n)})


def t_test_rows(effect=0.25):
    n = np.arange(5, 1000)
    edge, shift = t.ppf(0.975, n - 1), effect * np.sqrt(n)
    return n[np.argmax(nct.sf(edge, n - 1, shift) + nct.sf(edge, n - 1, -shift) >= 0.8)]


def within_errors(answer, truth):
    """Within three standard errors: one 95% interval in twenty must miss."""
    solved = getattr(answer, answer.solved_for)
    return abs(solved - truth) <= 3 * (answer.high - answer.low) / (2 * 1.96)


@pytest.mark.parametrize(
    ("scenario", "keys", "truth"),
    [
        ("linear", {}, 352),
        ("linear", {"adjust": "bonferroni"}, 619),
        ("linear", {"n": 400}, 0.0844),
        ("null", {"margin": 0.15}, 172),
    ],
)
def test_reference_answers(scenario, keys, truth):
    answer = plan(scenario, "gcm", **keys)
    assert answer.status == "reached"
    assert within_errors(answer, truth)
    solved = getattr(answer, answer.solved_for)
    assert 0.98 * solved <= answer.low < answer.high <= 1.02 * solved


def test_the_corrected_n_is_told():
    answer = plan(scenarios.linear(), methods.gcm())
    assert answer.corrected == pytest.approx(619, rel=0.08)
    assert f"n = {answer.corrected}" in str(answer)
    assert plan("linear(signals=1)", "gcm", budget=500).corrected is None


def test_stepwise_corrections_use_the_other_signals():
    scenario = scenarios.linear(linked=6, signals=6)
    rows = [plan(scenario, "gcm", adjust=a, precision=0.04).n for a in ("bh", "holm", "bonferroni")]
    assert rows == sorted(rows)
    assert rows[0] < 0.8 * rows[2]


def test_a_blind_spot_is_named_with_a_method_that_sees_it():
    answer = plan("u_shaped", "gcm")
    assert (answer.status, answer.n, answer.low, answer.high) == ("not_reached", None, None, None)
    assert "blind spot" in answer.reason
    assert "omnibus" in answer.reason
    assert 0.02 < answer.power < 0.1
    assert "gcm_per_group" in plan("opposite_slopes", "gcm").reason


def test_the_bound_is_never_the_answer():
    answer = plan("linear", "gcm", max_n=200)
    assert (answer.status, answer.n) == ("not_reached", None)
    assert answer.power == pytest.approx(0.56, abs=0.08)
    assert plan("linear", "gcm", n=10, alpha=1e-6).effect is None


def test_inflated_size_buys_nothing():
    answer = plan("linear", "correlation")
    assert (answer.status, answer.n) == ("not_reached", None)
    assert answer.size > 0.5
    assert "size is inflated" in str(answer)


def test_failures_count_as_misses():
    def often_fails(x, y, z, rng):
        return np.nan if rng.random() < 0.4 else 0.0

    answer = plan("linear", often_fails, max_n=400)
    assert answer.status == "not_reached"
    assert answer.failed / answer.replicates == pytest.approx(0.4, abs=0.12)
    assert "the p-value is NaN" in str(answer)


def test_a_method_with_no_interval_is_not_searched():
    answer = plan("null", "correlation", margin=0.15)
    assert (answer.replicates, answer.failed, answer.power) == (20, 0, None)
    assert "gives no interval" in str(answer)


def test_too_few_permutations_for_the_correction():
    answer = plan("linear", "permutation_importance(permutations=160)", adjust="bonferroni")
    assert (answer.status, answer.replicates) == ("not_reached", 0)
    assert "239 permutations" in answer.reason


def test_a_true_effect_beyond_the_margin_cannot_be_ruled_out():
    assert "not inside" in plan("linear(effect=0.2)", "gcm", margin=0.15).reason


def test_a_plugin_finds_the_closed_form_answer():
    scenario = scenarios.plugin(shifted, formula="y ~ x | 1", linked=["x"])
    assert within_errors(plan(scenario, t_test, precision=0.1), t_test_rows())


def test_an_effect_keeps_its_sign():
    answer = plan("linear(effect=-0.3)", "gcm", n=400, precision=0.05)
    assert answer.low < answer.effect < answer.high < 0
    assert "needs effect = -0.08" in answer.text


def test_the_budget_holds_everything():
    assert 600 <= plan("linear", "gcm", budget=1000).replicates <= 1000


def test_a_study_gives_a_table_and_the_covering_n():
    links = [*scenarios.linear(effect=[0.0, 0.1, 0.2]), scenarios.opposite_slopes(effect=0.2)]
    study = Study(links, ["gcm", "gcm_per_group"], n=100, margin=0.15, seed=3)
    answers = plan(study, precision=0.05)
    assert len(answers) == 8
    assert answers[0].margin == 0.15
    assert answers[2].n == plan(links[1], "gcm", precision=0.05, seed=3).n
    assert answers.covering["gcm"] is None
    assert "misses opposite_slopes" in str(answers)
    assert answers.covering["gcm_per_group"] == answers[3].n


def test_a_method_is_not_planned_on_what_it_skips():
    study = Study(["three_classes", "linear(effect=0.2)"], [methods.gcm(skip="three_classes")], 100)
    assert [answer.scenario for answer in plan(study, precision=0.1)] == ["linear"]


def test_reading_notes_stay_out_of_the_answer_and_a_small_pilot_stays_in(reference):
    import pandas as pd

    frame = pd.read_csv(reference / "factory.csv").iloc[::7, :3].assign(order_id=range(58))
    answers = plan(scenarios.pilot(frame, "scrap ~ . | ball_type", effect=0.2), precision=0.2)
    assert answers.rows()[0]["text"].startswith("The pilot is too small")
    assert "order_id" not in answers.rows()[0]["text"]
    assert ["order_id" in note for note in answers.notes()] == [True]


def test_the_detectable_effect_follows_the_pilots_units(reference):
    import pandas as pd

    frame = pd.read_csv(reference / "factory.csv").eval("scrap = scrap / 1000")
    pilot = scenarios.pilot(frame, "scrap ~ x1 | ball_type", effect=0)
    assert plan(pilot, "gcm", n=400, precision=0.05).effect == pytest.approx(
        0.0844 / 1000, rel=0.15
    )


@pytest.mark.parametrize(
    "method, precision",
    [
        (methods.gcm(), 0.015),
        (methods.gcm(learner="linear"), 0.05),
        (methods.pcm(learner="linear"), 0.05),
        (methods.plugin(t_test), 0.05),
        (methods.gcm(learner="knn"), 0.1),
        (methods.pcm(), 0.1),
        (methods.cci(parametric=True), 0.1),
        (methods.cci(), 0.2),
    ],
    ids=repr,
)
def test_the_default_precision_follows_what_a_method_declares(method, precision):
    assert effort_for(scenarios.linear(), method, None, None, None).precision == precision


def test_only_our_own_precision_eases_on_many_rows():
    asked = scenarios.linear(), methods.residual_model()
    usual, own = effort_for(*asked, None, None, None), effort_for(*asked, 0.1, None, None)
    assert [usual.at(n).precision for n in (2500, 10_000, 20_000)] == [0.1, 0.2, 0.2]
    assert own.at(10_000).precision == 0.1


def test_a_report_leaves_the_answer_alone(tmp_path, reference):
    pilot = scenarios.pilot(reference / "factory.csv", "scrap ~ . | ball_type", effect=0.15)
    rows = plan(pilot, "gcm", budget=2000, out=tmp_path).rows()
    assert rows == plan(pilot, "gcm", budget=2000).rows()
    report = (tmp_path / "report.md").read_text()
    assert f"A sample of {rows[0]['n']} observations" in report
    assert (tmp_path / "figures" / "plan.png").is_file()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"power": 80}, "power"),
        ({"power": 0.01}, "not above alpha"),
        ({"solve": "effect"}, "give n"),
        ({"solve": "n", "n": 100}, "both given"),
        ({"n": 100, "margin": 0.1}, "margin"),
        ({"signal": "x99"}, "Unknown signal"),
        ({"max_n": 5}, "at least 10 rows"),
    ],
)
def test_bad_input(keys, message):
    with pytest.raises(InputError, match=message):
        plan("linear", "gcm", **keys)


def test_the_command_prints_json_without_the_slow_imports():
    command = ["-X", "importtime", "-m", "simstudy", "plan", "--scenario", "linear", "--json"]
    command += ["--precision", "0.1"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == plan("linear", "auto", precision=0.1).rows()
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"pandas", "scipy.stats", "seaborn", "distributed"}


@pytest.mark.slow
def test_workers_change_nothing():
    assert plan("linear", "gcm", workers=2).rows() == plan("linear", "gcm").rows()


@pytest.mark.slow
def test_coverage_and_efficiency_over_200_seeds():
    answers = [plan("linear", "gcm", seed=seed) for seed in range(1, 201)]
    assert np.mean([a.low <= 352 <= a.high for a in answers]) >= 0.92
    variance = np.var([a.n for a in answers], ddof=1)
    assert variance * np.mean([a.search_replicates for a in answers]) <= 2.6**2 * 20_000


def slope_test(x, y, z, rng):
    """Least squares within groups."""
    codes = z["z"].array.codes
    x, y = (v - (np.bincount(codes, v) / np.bincount(codes))[codes] for v in (x, y))
    r, df = x @ y / np.sqrt((x @ x) * (y @ y)), len(x) - 4
    return 2 * stdtr(df, -abs(r) * np.sqrt(df / (1 - r * r)))


def slope_test_rows(effect, sd=0.6):
    """Given the signal's sum of squares, which is chi-square, the statistic is a noncentral t."""
    from scipy.stats import chi2

    n = np.arange(10, 200)[:, None]
    shift = np.sqrt(chi2.ppf((np.arange(200) + 0.5) / 200, n - 3) / ((sd / effect) ** 2 - 1))
    edge = t.ppf(0.975, n - 4)
    power = (nct.sf(edge, n - 4, shift) + nct.sf(edge, n - 4, -shift)).mean(axis=1)
    return n[np.argmax(power >= 0.8), 0]


@pytest.mark.slow
def test_coverage_for_a_plugin_over_200_seeds():
    truth, scenario = slope_test_rows(0.13), scenarios.linear(effect=0.13, signals=1)
    answers = [plan(scenario, slope_test, seed=seed) for seed in range(1, 201)]
    assert np.mean([a.low <= truth <= a.high for a in answers]) >= 0.92
