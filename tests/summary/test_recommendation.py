import pytest
from helpers import run_here

from simstudy import InputError, load_results, methods, scenarios
from simstudy.summary.claims import judge


def always_rejects(x, y, z, rng):
    return 0.0


def link(kind, effect=0.2):
    return getattr(scenarios, kind)(effect=effect, signals=1)


def test_a_method_that_always_rejects_is_excluded_on_a_null_that_the_study_adds():
    results = run_here(link("linear"), [always_rejects, methods.gcm()], 100, 200)
    choice = results.recommendation()
    assert choice.best == ["gcm"]
    assert "size is inflated" in choice.excluded["always_rejects"]
    assert "always_rejects is excluded" in str(choice)
    assert set(results.summary()["scenario"]) == {"linear"}
    assert set(results.summary(added_nulls=True)["reading"]) == {"size"}


def test_the_study_s_own_null_is_used():
    results = run_here(["linear(effect=[0, 0.1])", "u_shaped"], ["gcm", "correlation"], 50, 20)
    assert results.summary(added_nulls=True).empty


def test_two_copies_tie():
    copies = [methods.gcm(name="one"), methods.gcm(name="two")]
    choice = run_here(link("linear", 0.1), copies, 100, 30).recommendation()
    assert [entry.standing for entry in choice.ranking] == ["best", "tied"]
    assert "one and two tie" in str(choice)


def test_pairing_tells_close_methods_apart_and_few_replicates_do_not():
    close = [methods.gcm(name="corrected"), methods.gcm(correction=False, name="published")]
    many = run_here(link("linear", 0.1), close, 300, 3000).recommendation()
    gap = many.ranking[0].worst_power - many.ranking[1].worst_power
    assert gap < 2 * many.ranking[0].worst_mcse
    assert many.ranking[1].standing == "behind"
    few = run_here(link("linear", 0.1), ["gcm", "gcm_per_group"], 200, 10).recommendation()
    assert "too few to tell" in str(few)


def test_the_smallest_set_and_the_link_that_none_covers():
    def spread(x, y, z, rng):
        from scipy.stats import spearmanr

        first = (z["z"] == "football").to_numpy()
        return spearmanr(x[first], abs(y[first] - y[first].mean())).pvalue

    links = [link(kind, 0.25) for kind in ("linear", "opposite_slopes", "variance_only")]
    links.append(link("u_shaped", 0.01))
    choice = run_here(links, ["gcm", "gcm_per_group", spread], 400, 60).recommendation()
    assert sorted(choice.cover) == ["gcm_per_group", "spread"]
    assert choice.uncovered == ["u_shaped (effect=0.01)"]


def test_a_per_signal_method_pays_for_every_signal():
    tested = [methods.gcm(name="all"), methods.gcm(name="told", signals=["x1"])]
    choice = run_here(scenarios.linear(), tested, 400, 2000).recommendation()
    assert [entry.worst_power for entry in choice.ranking] == pytest.approx([0.535] * 2, abs=0.04)


def test_claims_are_judged_by_their_intervals(tmp_path):
    where = {"text": "It is found.", "scenario": "linear", "methods": "gcm", "n": 400}
    claims = [where | {"at_least": rate} for rate in (0.7, 0.85, 0.95)]
    run_here(link("linear", 0.09), "gcm", 400, 500, tmp_path, claims=claims)
    summary = load_results(tmp_path).measures
    verdicts = [judge(summary, claim)[0] for claim in summary.outline.claims]
    assert verdicts == ["holds", "undecided", "wrong"]
    with pytest.raises(InputError, match="must fit one scenario and n"):
        run_here(link("linear"), "gcm", 100, claims=claims)


def test_only_is_the_complement_of_skip():
    both = [link("linear", 0.4), scenarios.three_classes(effect=1)]
    results = run_here(both, [methods.omnibus(only="three_classes"), methods.auto()], 100, 20)
    seen = results.summary().groupby("method")["scenario"].unique()
    assert (list(seen["omnibus"]), len(seen["auto"])) == (["three_classes"], 2)
    with pytest.raises(InputError, match="scenario in `only`"):
        run_here(both, methods.auto(only="three classes"))


def test_a_skipped_scenario_counts_as_missed():
    tests = [methods.gcm(skip="three_classes"), methods.omnibus()]
    results = run_here([link("linear", 0.4), scenarios.three_classes(effect=1)], tests, 100, 20)
    assert results.summary().groupby("method")["scenario"].nunique().tolist() == [1, 2]
    last = results.recommendation().ranking[-1]
    assert (last.method, last.worst_power) == ("gcm", 0)


def test_a_handful_of_replicates_recommends_nothing():
    text = str(run_here(link("linear"), [always_rejects, "gcm"], 50, 1).recommendation())
    assert "too few to tell which method" in text
    assert "covers" not in text
