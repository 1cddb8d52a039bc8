import shlex

import numpy as np
import pytest

from simstudy import methods
from simstudy.testing import CheckFailed, check_method
from simstudy.usercode.sources import load_reference


@pytest.fixture
def sound(specimen):
    return load_reference(specimen("for_both"))


def broken(method):
    with pytest.raises(CheckFailed) as raised:
        check_method(method)
    return {found.check for found in raised.value.report.findings if found.verdict == "fail"}


@pytest.mark.parametrize("name", ["stratified", "refuses_numbers", "for_both", "permutation"])
def test_sound_tests_keep_the_contract(specimen, name):
    checks = {found.check for found in check_method(specimen(name)).findings}
    assert checks == {"result", "seed", "units", "row_order", "labels", "inputs", "strong_link"}


def test_known_faults_are_caught(specimen):
    assert broken(specimen("in_units")) == {"units"}
    assert broken(specimen("wrong_tail")) == {"strong_link"}
    assert broken(lambda x, y, z, rng: 1.0) == {"strong_link"}
    assert broken(lambda x, y, z, rng: 1 / 0) == {"result"}


def test_an_unseeded_generator_is_caught(sound):
    def unseeded(x, y, z, rng):
        return sound(x, y, z, rng) * np.random.default_rng().random()

    assert broken(unseeded) == {"seed"}


@pytest.mark.parametrize("spoil", ["x -= x.mean()", "y *= 2", "z['residual'] = y"])
def test_a_changed_input_is_caught(sound, spoil):
    def careless(x, y, z, rng):
        pvalue = sound(x, y, z, rng)
        exec(spoil, {"x": x, "y": y, "z": z})
        return pvalue

    assert broken(careless) == {"inputs"}


def test_codes_taken_for_numbers_are_caught(sound):
    def by_code(x, y, z, rng):
        return sound(x, y, z["z"].cat.codes.to_frame("z"), rng)

    assert broken(by_code) == {"labels"}


@pytest.mark.parametrize("name", ["for_both", "permutation"])
def test_counting_on_sorted_rows_is_caught_in_a_random_test_too(specimen, name):
    test = load_reference(specimen(name))

    def takes_rows_as_sorted(x, y, z, rng):
        return test(
            x, y, z.assign(z=z["z"].cat.codes.sort_values().to_numpy()).astype("category"), rng
        )

    assert "row_order" in broken(methods.plugin(takes_rows_as_sorted, continuous_z=False))


def test_the_command_in_a_failure_repeats_it(cli, specimen):
    with pytest.raises(CheckFailed) as raised:
        check_method(specimen("in_units"), seed=7)
    [found] = [found for found in raised.value.report.findings if found.reproduce]
    status, printed, _ = cli(*shlex.split(found.reproduce)[1:])
    assert (status, found.reason in printed) == (1, True)


@pytest.mark.parametrize(
    "scenario",
    [
        "linear(effect=0)",
        "numeric_z",
        "null(outcome='binary', signal_shape='binary')",
        "u_shaped(dropout=0.1)",
    ],
)
def test_a_link_is_planted_in_a_scenario_that_has_none(scenario):
    with pytest.raises(CheckFailed, match="planted"):
        check_method(methods.plugin(lambda x, y, z: 1.0, null="covariance"), scenario)
    assert "strong_link" in {found.check for found in check_method("gcm", scenario).findings}
