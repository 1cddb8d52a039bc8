"""A setting does what it says, or is refused with the reason."""

from functools import partial

import pytest

from simstudy import InputError, Study, methods, scenarios


@pytest.mark.parametrize(
    ("kind", "chosen", "message"),
    [
        ("unequal_spreads", {"groups": 1, "covariates": 2, "ratio": 10}, "Raise `groups`"),
        ("sine", {"confounding": 3}, "no Z to act through"),
        ("sine", {"outcome": "binary"}, "0.1 is ten points"),
        ("linear", {"covariates": [0, 2], "covariate_shape": "smooth"}, "a scenario of its own"),
        ("linear", {"signal_shape": ["normal", "binary"], "treated": 0.3}, "signals are normal"),
        ("three_classes", {"levels": 4}, "Remove it, or use a kind such as `linear`"),
        ("normal_confounders", {"dimension": 3, "covariates": 4}, "Set dimension=4"),
        ("pilot", {"at": 2}, 'set link="threshold"'),
        ("pilot", {"steepness": 5}, 'set link="saturating"'),
        ("pilot", {"icc": 0.1}, "takes that from its table"),
    ],
)
def test_it_is_refused(kind, chosen, message, reference):
    make = getattr(scenarios, kind)
    if kind == "pilot":
        make = partial(make, reference / "factory.csv", "scrap ~ x1 | ball_type")
    with pytest.raises(InputError, match=message):
        make(**chosen)


def test_one_mean_stands_for_a_list():
    assert scenarios.null(groups=1, means=5).sample(10_000).y.mean() == pytest.approx(5, abs=0.03)


def test_a_method_is_asked_about_the_rows_that_are_kept():
    assert Study("linear(signals=1)", "pcm", 20).cells
    with pytest.raises(InputError, match="pcm"):
        Study("linear(signals=1, dropout=0.5)", "pcm", 20)


@pytest.mark.parametrize("outcome", ["binary", "count", "ordinal"])
@pytest.mark.parametrize("covariates", [0, 1])
def test_opposite_slopes_cancel_in_a_discrete_outcome(outcome, covariates):
    scenario = scenarios.opposite_slopes(effect=0.1, outcome=outcome, covariates=covariates)
    assert scenario.truth.reading(methods.gcm().null, "x1") == "blind_spot"
