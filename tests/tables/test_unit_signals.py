"""Signals that a few named units keep, beside others that vary within them."""

import numpy as np
import pandas as pd
import pytest

from simstudy import InputError, analyze, scenarios


def treated(name, units, arms=("control", "heated")):
    rng, unit = np.random.default_rng(5), np.arange(units).repeat(12)
    table = pd.DataFrame({name: unit + 1, "x": np.array(arms)[unit % len(arms)]})
    table["w"] = rng.normal(size=len(unit))
    table["y"] = 3 * (unit % 2) + 4 * table.w + rng.normal(size=len(unit))
    return table.sample(frac=1, random_state=1).reset_index(drop=True)


@pytest.mark.parametrize(
    "table",
    [
        treated("tank", 2),
        treated("Mouse ID", 3),
        treated("pond", 3, (0, 5, 20)),
        treated("mouse", 3).assign(mouse=lambda t: t.mouse.mask(t.index == 4)),
    ],
)
def test_two_or_three_treated_units_give_no_verdict(table):
    found = analyze(table, "y ~ x + w | 1").set_index("signal")
    assert found.verdict.to_dict() == {"x": "undecided", "w": "linked"}
    assert "too few clusters" in found.error["x"]
    assert analyze(table, "y ~ x | w", dependence="declared").verdict[0] == "linked"


def test_the_note_gives_the_cause_and_the_mend():
    note = analyze(treated("tank", 2), "y ~ x | w").notes[0]
    assert note.startswith("Each tank has one value of x, and 2 are too few clusters")
    assert "--dependence declared" in note


def test_a_joint_test_does_not_rest_on_them_either():
    found = analyze(treated("tank", 2), "y ~ x + w | 1", "residual_model(learner='linear')")
    assert "too few clusters" in found.error[0]


def test_a_signal_that_names_the_units_compares_just_those():
    table = treated("site_id", 2, ("North", "South")).rename(columns={"x": "hospital"})
    assert analyze(table, "y ~ hospital | w").verdict[0] == "linked"


def test_each_signal_has_the_test_that_suits_it():
    table = treated("mouse", 6).assign(y=np.random.default_rng(0).normal(size=72))
    found = analyze(table, "y ~ . | 1")
    assert found.signal.tolist() == ["x", "w"]
    assert found.se[0] == pytest.approx(analyze(table, "y ~ x | cluster(mouse)").se[0])
    assert found.se[1] == pytest.approx(analyze(table, "y ~ w | 1", dependence="declared").se[0])


def test_a_pilot_has_the_units_of_its_linked_signal():
    table = treated("mouse", 6).assign(y=np.random.default_rng(0).normal(size=72))
    larger = scenarios.pilot(table, "y ~ x + w | 1").sample(144).to_frame()
    assert larger.groupby("mouse").x.nunique().tolist() == [1] * 12
    with pytest.raises(InputError, match="too few clusters"):
        scenarios.pilot(treated("tank", 3), "y ~ x | 1")
