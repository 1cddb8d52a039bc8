import re
import shlex
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import simulate

import simstudy
from simstudy import InputError, Result, methods, scenarios
from simstudy.core.method import Method
from simstudy.core.result import Rows
from simstudy.core.streams import stream
from simstudy.testing import (
    CheckFailed,
    Inconclusive,
    assert_calibrated,
    assert_coverage,
    assert_power,
    assert_valid_pvalues,
    check_method,
)

NULL = scenarios.null(signals=1)


def failure(assertion, *arguments, **keywords):
    with pytest.raises(AssertionError) as raised:
        assertion(*arguments, **keywords)
    assert type(raised.value) is CheckFailed
    return next(found for found in raised.value.report.findings if found.verdict == "fail")


def of_size(size):
    """A whole batch at a time, since many seeds are needed."""

    def test(batch, context):
        uniform = stream(context.stream_name, context.first).random((len(batch), 1))
        return Rows(uniform.shape, {"pvalue": uniform ** (np.log(0.05) / np.log(size))})

    return Method(test, name=f"size {size}", spec=f"size {size}")


def verdict(size, seed, **keywords):
    try:
        return assert_calibrated(of_size(size), NULL, n=10, seed=seed, **keywords).verdict
    except CheckFailed as error:
        return error.report.verdict


@pytest.mark.parametrize("seeds", [20, pytest.param(200, marks=pytest.mark.slow)])
def test_over_many_seeds_a_good_test_passes_and_a_bad_one_fails(seeds):
    good, bad = (Counter(verdict(size, seed) for seed in range(seeds)) for size in (0.05, 0.10))
    assert (good, bad) == ({"pass": seeds}, {"fail": seeds})


def test_a_tiny_budget_is_inconclusive():
    with pytest.raises(Inconclusive, match="too few replicates") as raised:
        assert_calibrated(methods.gcm(), max_replicates=40)
    assert {found.replicates for found in raised.value.report.findings} == {40}


def test_a_size_of_a_fifth_is_caught_within_300_replicates():
    assert {verdict(0.2, seed, max_replicates=300) for seed in range(20)} == {"fail"}


def test_the_rate_is_that_of_the_replicates_run():
    [found] = assert_calibrated("gcm", NULL, n=50, levels=0.05, seed=4).findings
    pvalues = simulate(methods.gcm(), NULL, 50, found.replicates, seed=4)["pvalue"]
    assert found.rate == (pvalues <= 0.05).mean()
    assert found.low < found.rate < found.high


@pytest.mark.parametrize("size", [0.05, 0.10])
def test_withholding_half_of_the_rejections_does_not_pass(specimen, size):
    found = failure(assert_calibrated, specimen(f"withholds(size={size})"))
    assert found.failed > 0
    assert "the p-value is NaN" in found.reason


def test_a_method_that_always_raises_fails_with_its_message():
    found = failure(assert_calibrated, lambda x, y, z, rng: 1 / 0)
    assert (found.rate, found.failed) == (None, found.replicates)
    assert "ZeroDivisionError" in found.reason


def test_a_test_for_groups_only_passes_with_a_note():
    def needs_groups(x, y, z, rng):
        return rng.random() * (z["z"].cat.categories is not None)

    report = assert_calibrated(needs_groups, levels=0.05, gap=0.1)
    assert len({found.scenario for found in report.findings}) == 10
    assert "Not checked on continuous Z; several Z; several factors;" in str(report)


@pytest.mark.slow
def test_a_sound_test_for_groups_passes(specimen):
    assert assert_calibrated(specimen("permutation"), data="groups").verdict == "pass"


def failed_nulls(method, **keywords):
    """As the message lists them. A wide gap decides the sound nulls on few replicates."""
    with pytest.raises(CheckFailed) as raised:
        assert_calibrated(method, **{"levels": 0.05, "gap": 0.1, "miss": 0.05} | keywords)
    return re.findall(r"FAIL .* on (.*), n = ", str(raised.value))


@pytest.mark.parametrize(
    ("name", "data", "nulls"),
    [
        ("first_column", "continuous", ["several Z", "curved confounding"]),
        ("first_two_columns", "discrete", ["several factors"]),
        ("straight_lines", "continuous", ["curved confounding"]),
    ],
)
def test_a_failure_lists_each_null_that_breaks_a_test(specimen, name, data, nulls):
    assert failed_nulls(specimen(name), data=data) == nulls


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "nulls"),
    [
        ("first_column", {"several Z", "several factors", "groups and a continuous Z"}),
        ("straight_lines", {"curved confounding", "rare events"}),
        ("ignores_numbers", {"continuous Z"}),
        ("least_squares", {"unequal spreads"}),
    ],
)
def test_the_default_battery_has_those_nulls(specimen, name, nulls):
    assert nulls <= set(failed_nulls(specimen(name), levels=None, gap=None, miss=0.001))


def test_the_plainest_failure_comes_first_and_none_is_left_out():
    nulls = failed_nulls(lambda x, y, z: 0.0)
    assert (nulls[:2], len(nulls)) == (["unequal groups", "continuous Z"], 17)


@pytest.mark.parametrize("rows", ["independent", "dependent"])
@pytest.mark.parametrize("data", ["continuous", "discrete", "groups"])
def test_a_test_meets_only_data_of_its_type(data, rows):
    seen = set()

    def looks(x, y, z):
        few = [len(set(values)) <= 5 for values in (x, y)]
        seen.add((*few, *{dtype == "category" for dtype in z.dtypes}))
        return 0.0

    failed_nulls(looks, data=data, rows=rows)
    if data == "groups":
        assert {kinds[2:] for kinds in seen} == {(True,)}
    else:
        assert seen == {(data == "discrete",) * 3}


def test_a_test_cannot_decline_its_own_type_of_data(specimen):
    found = failure(assert_calibrated, specimen("refuses_numbers"), data="continuous")
    assert "groups only" in found.reason


def test_known_faults_are_caught(specimen):
    assert failure(assert_calibrated, methods.correlation, data="groups").rate > 0.9
    published = failed_nulls(
        "gcm(correction=False)", data="groups", levels=None, gap=None, miss=0.001
    )
    assert published == ["rare events", "groups of two rows"]
    pooled = methods.plugin(specimen("pooled_cross_validation"), scope="joint")
    assert failure(assert_calibrated, pooled, NULL, n=100).failed == 0


def test_pvalues_are_judged_at_other_levels_too():
    def too_sure(x, y, z, rng):
        pvalue = rng.random()
        return pvalue / 10 if pvalue < 0.05 else pvalue

    assert assert_calibrated(too_sure, NULL, n=10, levels=[0.05]).verdict == "pass"
    assert failure(assert_calibrated, too_sure, NULL, n=10).level == 0.01
    capped = failure(assert_valid_pvalues, lambda x, y, z, rng: min(rng.random(), 0.4), NULL, 10)
    assert capped.level == 0.5


def test_a_link_is_judged_by_its_blind_spot_or_else_by_its_null():
    blind = assert_calibrated("gcm", scenarios.u_shaped(signals=1))
    assert {found.check for found in blind.findings} == {"blind_spot"}
    matched = assert_calibrated("gcm", scenarios.linear(signals=1))
    assert {found.scenario for found in matched.findings} == {"null"}


def test_power():
    """The true power is 84.9%."""
    line = scenarios.linear(effect=0.09, signals=1)
    assert assert_power("gcm", line, n=400, at_least=0.8).verdict == "pass"
    assert failure(assert_power, "gcm", line, n=400, at_least=0.9).allowed == "at least 90.0%"
    assert failure(assert_power, "gcm", "u_shaped", at_least=0.5).signal == "x1"


def test_coverage_may_be_conservative_but_not_short():
    def narrow(x, y, z, rng):
        estimate = rng.normal()
        return Result(estimate=estimate, interval=(estimate - 1.5, estimate + 1.5))

    [wide] = assert_coverage("gcm", scenarios.linear(effect=0.4, signals=1)).findings
    assert wide.rate > 0.97
    assert failure(assert_coverage, narrow, NULL, n=10).check == "coverage"
    assert assert_coverage(narrow, NULL, n=10, level=0.85).verdict == "pass"


def test_coverage_is_of_each_replicate_s_own_truth():
    def drawn(n, rng):
        mean = rng.normal(0, 10)
        return pd.DataFrame({"y": rng.normal(mean, 1, n), "x": rng.normal(size=n)}), {"x": mean}

    def around_the_first(x, y, z, reach=2):
        return Result(estimate=y[0], interval=(y[0] - reach, y[0] + reach))

    scenario = scenarios.plugin(drawn, formula="y ~ x | 1")
    assert assert_coverage(around_the_first, scenario, 5, gap=0.2).verdict == "pass"
    narrow = failure(assert_coverage, methods.plugin(around_the_first, reach=1), scenario, 5)
    assert "covers the true value in" in narrow.reason


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: assert_calibrated("gcm", false_alarm=2), "false_alarm = 2 is not valid"),
        (lambda: assert_calibrated(lambda x, y, z, rng: Result(estimate=1)), "needs a p-value"),
        (lambda: assert_coverage(lambda x, y, z, rng: 0.5), "needs an interval"),
        (lambda: assert_power("gcm", NULL), "a linked signal"),
        (lambda: assert_calibrated("gcm", data="numbers"), "data = 'numbers' is not valid"),
        (lambda: assert_calibrated("gcm", NULL, data="groups"), "where no scenario is given"),
        (lambda: assert_power("gcm"), "needs a scenario"),
    ],
)
def test_what_cannot_be_checked_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def confounded(n, rng, strength=1.0):
    z = rng.normal(size=n)
    return pd.DataFrame(
        {"Y": z + rng.normal(size=n), "X": strength * z + rng.normal(size=n), "Z": z}
    )


def ignorant(x, y, z, rng, factor=1):
    return rng.random() / factor


@pytest.mark.parametrize(
    ("assertion", "arguments", "keywords"),
    [
        (assert_calibrated, ["gcm(correction=false)"], {"seed": 5, "alpha": 0.1, "data": "groups"}),
        (assert_calibrated, ["correlation", "null(noise='heavy')"], {"levels": [0.2, 0.3]}),
        (assert_calibrated, [methods.plugin(ignorant, factor=2, name="mine"), NULL, [10, 20]], {}),
        (assert_power, ["gcm", "linear", 100], {"at_least": 0.7, "false_alarm": 0.01}),
        (
            assert_calibrated,
            [
                methods.plugin(ignorant, factor=9, null="mean"),
                scenarios.plugin(confounded, formula="Y ~ X | Z", linked=[], strength=2),
            ],
            {"n": 20},
        ),
    ],
)
def test_the_command_in_a_failure_repeats_it(cli, assertion, arguments, keywords):
    found = failure(assertion, *arguments, **keywords)
    program, *words = shlex.split(found.reproduce)
    status, printed, _ = cli(*words, "--workers", 0)
    assert (program, status) == ("simstudy", 1)
    assert " ".join(str(found).split()) in " ".join(printed.split())


def test_a_closure_is_repeated_by_a_call():
    def closure(x, y, z, rng, factor=1):
        return rng.random() / factor

    found = failure(assert_calibrated, methods.plugin(closure, factor=3), NULL, [20, 30], seed=3)
    assert failure(eval, found.reproduce, {"simstudy": simstudy, "closure": closure}) == found


@pytest.mark.slow
def test_workers_give_the_same_findings():
    def closure(x, y, z, rng):
        return rng.random()

    assert assert_calibrated(closure, workers=2) == assert_calibrated(closure)


def test_an_error_in_every_cell_is_told_once():
    with pytest.raises(AssertionError) as failure:
        assert_calibrated(lambda x, y, z, rng: 1 / 0)
    assert str(failure.value).count("FAIL") == 1


def test_the_contract_watches_a_plug_in_whose_parameters_stand_in_another_order():
    def sorts_its_outcome(rng, z, y, x):
        y.sort()
        return rng.random()

    with pytest.raises(CheckFailed) as failure:
        check_method(sorts_its_outcome, "null(signals=1)", n=30)
    findings = {found.check: found for found in failure.value.report.findings}
    assert findings["result"].verdict == "pass"
    assert findings["inputs"].reason == "It changes y in place. Work on a copy."
