"""A pilot keeps a signal's balance within units, and the values of a signal that has few."""

import numpy as np
import pandas as pd
import pytest
from helpers import simulate
from scipy import stats

from simstudy import methods
from simstudy.scenarios import pilot


def design(values, units=40, seed=0):
    """Each subject has these values, in an order that turns from one subject to the next."""
    rng, size = np.random.default_rng(seed), len(values)
    subject, period = np.divmod(np.arange(units * size), size)
    y = 2 * rng.normal(size=units)[subject] + rng.normal(size=len(subject))
    x = np.array(values)[(subject + period) % size]
    return pd.DataFrame({"subject": subject, "period": period, "x": x, "y": y})


def drawn(scenario, n):
    table = scenario.sample(n).to_frame()
    return table.astype({name: float for name in table if name != "subject"})


def power(scenario, n):
    return np.mean(simulate(methods.gcm(), scenario, n, 1000)["pvalue"][:, 0] <= 0.05)


def contents(table, unit="subject", signal="x"):
    return table.groupby(unit)[signal].agg(lambda values: tuple(sorted(values)))


@pytest.mark.parametrize("given", ["C(subject)", "cluster(subject)"])
def test_pairs_have_the_power_of_the_paired_t_test(given):
    table = design([0, 1])
    spread = table.pivot(index="subject", columns="x", values="y").diff(axis=1)[1].std()
    exact = stats.nct.sf(stats.t.isf(0.025, 59), 59, 0.5 / spread * np.sqrt(60))
    linked, null = (pilot(table, f"y ~ x | {given}", effect=effect) for effect in (0.5, 0))
    assert power(linked, 120) == pytest.approx(exact, abs=0.05)
    assert power(null, 120) == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("given", ["C(subject) + period", "period + cluster(subject)"])
@pytest.mark.parametrize("values", [(0, 1), (0, 0, 0, 1), (0, 10, 20, 40)])
def test_more_rows_are_more_units_like_the_pilots(values, given):
    table = design(values, 24).drop([2, 9])
    sample = drawn(pilot(table, f"y ~ x | {given}"), 3 * len(table))
    assert sorted(contents(sample)) == sorted([*contents(table)] * 3)
    real, simulated = (pd.crosstab(rows.x, rows.period) for rows in (table, sample))
    np.testing.assert_array_equal(simulated, 3 * real)


@pytest.mark.parametrize(("name", "levels"), [("block", 15), ("variety", 5)])
def test_blocks_are_added_and_other_levels_grow(name, levels):
    table = design([0, 50, 100, 150], 5).rename(columns={"subject": name})
    sample = pilot(table, f"y ~ x | C({name})").sample(60).to_frame()
    counts = pd.crosstab(sample[name], sample.x)
    assert counts.shape == (levels, 4) and (counts == 15 / levels).all(axis=None)


@pytest.mark.parametrize(
    ("name", "step", "levels"), [("block", 1, 15), ("set_point", 50, 5), ("heat", 1, 5)]
)
def test_numbered_blocks_are_added_but_quantities_are_not(name, step, levels):
    table = design([0, 50, 100, 150], 5)
    table[name] = step * (1 + pd.factorize(table.pop("subject"))[0])
    sample = pilot(table, f"y ~ x | {name}").sample(60).to_frame()
    assert sample[name].nunique() == levels


def test_a_second_balanced_signal_stays_balanced_and_unlinked():
    table = design([0, 1])
    table["side"] = table.x ^ (table.subject < 26)
    scenario = pilot(table, "y ~ x + side | cluster(subject)", effect=1)
    sample = drawn(scenario, 8000)
    assert scenario.truth.linked == ["x"] and abs(sample.x.corr(sample.side)) < 0.05
    assert set(contents(sample, signal="side")) == {(0, 1)}


def test_pairs_with_a_yes_or_no_outcome_disagree_as_often():
    table = design([0, 1], 200).assign(y=lambda t: 1 * (t.y > 0))
    sample = pilot(table, "y ~ x | C(subject)", effect=0).sample(20_000).to_frame()
    real, simulated = ((t.groupby("subject").y.nunique() == 2).mean() for t in (table, sample))
    assert simulated == pytest.approx(real, abs=0.02)


def test_a_signal_that_follows_the_period_is_not_taken_for_a_design():
    table = design(range(6))
    table["x"] = 3 * np.sin(table.period) + np.random.default_rng(1).normal(size=240)
    assert "balance" not in str(pilot(table, "y ~ x | period + cluster(subject)").notes)


@pytest.fixture(scope="module")
def survey():
    """Two ratings and a score, which follow z and each other."""
    z, shared, *own = np.random.default_rng(2).normal(size=(6, 100))
    x, other = (np.clip(np.round(3.5 + z + 0.6 * (shared + e)), 1, 5) for e in own[:2])
    return pd.DataFrame(
        {"z": z, "x": x, "other": other, "score": shared + own[2] / 2, "y": z + own[3]}
    )


@pytest.mark.parametrize("top", [None, 3])
def test_few_values_stay_and_follow_z(survey, top):
    table = survey.assign(x=1 * (survey.x > top)) if top else survey
    sample = drawn(pilot(table, "y ~ x | z"), 20_000)
    shares = [rows.x.value_counts(normalize=True).sort_index() for rows in (sample, table)]
    np.testing.assert_allclose(*shares, atol=0.015)
    assert set(sample.x) == set(table.x)
    assert sample.x.corr(sample.z) == pytest.approx(table.x.corr(table.z), abs=0.02)


@pytest.mark.parametrize(
    ("signal", "link", "binary"),
    [
        ("x", "linear", False),
        ("x", "u_shaped", False),
        ("score", "linear", False),
        ("x", "linear", True),
    ],
)
def test_true_betas_of_ratings_and_of_what_is_tied_to_them(survey, signal, link, binary):
    table, effect = (survey.assign(y=survey.y > 0), 0.1) if binary else (survey, 1)
    scenario = pilot(table, "y ~ x + other + score | z", link, effect, signal)
    data = scenario.sample(200_000)
    same_z = np.unique(data.z[0], return_inverse=True)[1]
    for name, x in zip(data.layout.signal_names, data.x, strict=True):
        left = x - (np.bincount(same_z, x) / np.bincount(same_z))[same_z]
        beta = left @ data.y / data.n / left.std()
        assert scenario.truth.value("beta", name) == pytest.approx(beta, abs=0.02 * effect + 0.002)
    assert len(scenario.truth.linked) == 3


def test_columns_that_spell_out_a_category_stay_apart(survey):
    table = survey.assign(
        low=1 * (survey.x < 3), middle=1 * (survey.x == 3), high=1 * (survey.x > 3)
    )
    sample = drawn(pilot(table, "y ~ low + middle + high | z"), 1000)
    assert (sample.low + sample.middle + sample.high == 1).all()
