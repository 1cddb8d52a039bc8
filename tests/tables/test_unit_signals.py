"""Signals that a few named units keep, beside others that vary within them."""

import numpy as np
import pandas as pd
import pytest

from simstudy import InputError, analyze, scenarios
from simstudy.tables import read_table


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
    assert "each tank has one value of the signal, and there are only 2" in note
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


@pytest.mark.parametrize("method", ["correlation", "regression", "cci"])
def test_no_method_gives_a_verdict_on_two_units(method):
    found = analyze(treated("tank", 2), "y ~ x | 1", method)
    assert "each tank has one value" in found.error[0]


def test_a_method_for_independent_rows_passes_over_a_signal_of_units():
    table = treated("mouse", 6).assign(y=np.random.default_rng(0).normal(size=72))
    assert analyze(table, "y ~ . | 1", "correlation").signal.tolist() == ["w"]


def test_two_tanks_are_seen_in_a_table_of_counts_and_beside_days():
    cells = pd.DataFrame({"tank": [*"AABB"], "x": [0, 0, 1, 1], "y": [0, 1, 0, 1]})
    assert "too few" in analyze(cells.assign(n=[30, 9, 8, 31]), "y ~ x | count(n)").error[0]
    daily = treated("tank", 2).assign(day=lambda t: t.groupby("tank").cumcount())
    assert "too few" in analyze(daily, "y ~ . | day").set_index("signal").error["x"]


def test_units_in_merged_cells_are_read_as_if_filled_in():
    table = treated("tank", 4).sort_values("tank").reset_index(drop=True)
    merged = table.assign(tank=table.tank.mask(table.tank.duplicated()))
    assert analyze(merged, "y ~ x | w").se[0] == analyze(table, "y ~ x | w").se[0]


@pytest.mark.parametrize(
    ("rows", "own", "joined"), [(24, 1, True), (400, 0.4, True), (400, 0, False)]
)
def test_two_units_join_z_on_a_hint_that_they_differ_beyond_a_link(rows, own, joined):
    rng = np.random.default_rng(1)
    tank = rng.permutation(rows) % 2
    x, noise = 3 * tank + rng.normal(size=rows), rng.normal(size=rows)
    noise -= np.polyval(np.polyfit(tank, noise, 1), tank)
    table = pd.DataFrame({"tank": tank, "x": x, "y": x / 4 + 2 * own * tank + noise})
    assert any("by tank" in note for note in analyze(table, "y ~ x | 1").notes) == joined


def test_units_that_join_z_keep_their_names():
    table = treated("tank", 3).assign(w=lambda t: t.w + 3 * t.tank, y=lambda t: t.y + 30 * t.tank)
    table["tank"] = table.tank.map({1: "north", 2: "east", 3: "west"})
    found = read_table(table, "y ~ w | 1", "auto")
    assert found.frame.tank.tolist() == table.tank.tolist()
