"""The guard, turned on the package's own methods."""

import pytest

from simstudy import load_study, methods
from simstudy.study.specs import kinds
from simstudy.testing import CheckFailed, assert_calibrated, check_method, check_study

LEAN = {method.kind: method for method in load_study("calibration").methods}
CLOSED_FORM = [
    "gcm",
    "gcm_per_group",
    "omnibus",
    "regression",
    "logistic",
    "poisson",
    "cmh",
    "mixed",
]
# The case of the battery that lies outside what each of these assumes.
BEYOND = {
    "regression": "curved confounding",
    "logistic": "groups of two rows",
    "poisson": "curved confounding",
    "cmh": "groups of two rows",
    "mixed": "unequal spreads",
    "cci": "several Z",
}


def test_the_calibration_study_holds_every_method_that_can_pass():
    assert set(kinds(methods)) - set(LEAN) == {"correlation", "kci", "rcit"}


@pytest.mark.parametrize("kind", kinds(methods))
def test_every_method_keeps_the_contract(kind):
    assert check_method(LEAN.get(kind, kind)).verdict == "pass"


def test_the_quick_part_of_the_calibration_study():
    report = check_study("calibration", method=CLOSED_FORM, n=200).raise_unless_passed()
    assert {found.check for found in report.findings} == {"size", "blind_spot", "coverage"}


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(kind, marks=() if kind == "gcm" else pytest.mark.slow)
        for kind, method in LEAN.items()
        if method.smallest_pvalue is not None and kind not in BEYOND
    ],
)
def test_every_test_passes_the_battery(kind):
    assert assert_calibrated(LEAN[kind]).verdict == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "case"), BEYOND.items())
def test_the_battery_finds_the_limits_of_the_others(kind, case):
    with pytest.raises(CheckFailed, match=f"on {case}"):
        assert_calibrated(LEAN[kind])
