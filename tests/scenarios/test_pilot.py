import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import simulate
from scipy import stats

from simstudy import InputError, methods
from simstudy.core.truth import Null
from simstudy.scenarios import pilot
from simstudy.usercode.fingerprint import fingerprint

FORMULA = "scrap ~ . | ball_type"
SLOPE = Null("average_covariance")


@pytest.fixture(scope="module")
def table(reference):
    """x2 follows x1, and the outcome already has a strong link to both."""
    frame = pd.read_csv(reference / "factory.csv").iloc[:, :5]
    noise = np.random.default_rng(1).normal(size=400)
    return frame.assign(x2=frame.x1 + 2 * noise, scrap=frame.scrap + 0.3 * (frame.x1 - 170))


@pytest.fixture(scope="module")
def small(table):
    sizes = {"football": 27, "volleyball": 21, "basketball": 12}
    return pd.concat([table[table.ball_type == name].head(size) for name, size in sizes.items()])


def with_outcome(table, kind):
    rng = np.random.default_rng(2)
    outcomes = {
        "continuous": table.scrap,
        "binary": np.where(rng.random(400) < table.scrap / 10, "yes", "no"),
        "count": rng.negative_binomial(2, 2 / (2 + table.scrap.abs() / 3)),
    }
    return table.assign(scrap=outcomes[kind])


def assert_level(method, scenario, n, replicates):
    pvalues = simulate(method, scenario, n, replicates)["pvalue"][:, 0]
    assert not np.isnan(pvalues).any()
    assert stats.binomtest(int((pvalues <= 0.05).sum()), replicates, 0.05, "greater").pvalue > 0.005


@pytest.mark.parametrize(("n", "sizes"), [(50, [10, 23, 17]), (400, [80, 180, 140])])
def test_exact_sizes_from_a_small_pilot(n, sizes, small):
    scenario = pilot(small, FORMULA)
    assert np.bincount(scenario.sample(n).groups).tolist() == sizes
    assert "too small to trust" in scenario.notes[0]


@pytest.mark.parametrize("n", [50, 400, 4000])
@pytest.mark.parametrize("method", [methods.gcm, methods.omnibus])
def test_reusing_rows_creates_no_link(method, n, small):
    assert_level(method(), pilot(small, FORMULA, effect=0, signals="x1"), n, 500)


@pytest.mark.slow
@pytest.mark.parametrize("n", [400, 4000])
@pytest.mark.parametrize("method", [methods.gcm, methods.omnibus])
def test_level_with_the_factory_as_pilot(method, n, reference):
    assert_level(method(), pilot(reference / "factory.csv", FORMULA, effect=0), n, 2000)


@pytest.mark.parametrize("kind", ["continuous", "binary", "count"])
def test_groups_keep_their_means_and_spreads(kind, table):
    source = with_outcome(table, kind)
    # The link to x1 is noise to a test of x3.
    drawn = pilot(source, FORMULA, signal="x3").sample(100_000).to_frame()
    real, simulated = (
        frame.assign(scrap=frame.scrap == "yes" if kind == "binary" else frame.scrap)
        .groupby("ball_type")
        .agg(["mean", "std"])
        for frame in (source, drawn)
    )
    np.testing.assert_allclose(simulated, real, rtol=0.04)


def test_the_noise_keeps_its_shape_and_signals_their_ties(table):
    skewed = table.assign(scrap=np.random.default_rng(3).exponential(size=400))
    drawn = pilot(skewed, FORMULA, effect=0).sample(100_000).to_frame()
    assert drawn.scrap.skew() == pytest.approx(skewed.scrap.skew(), rel=0.1)
    assert drawn.x1.corr(drawn.x2) == pytest.approx(table.x1.corr(table.x2), abs=0.02)


@pytest.mark.parametrize("z", ["ball_type", "ball_type + x3"])
@pytest.mark.parametrize("link", ["linear", "u_shaped", "opposite_slopes", "threshold"])
@pytest.mark.parametrize("kind", ["continuous", "binary", "count"])
def test_true_betas_are_recovered(kind, link, z, table):
    scenario = pilot(with_outcome(table, kind), f"scrap ~ x1 + x2 | {z}", link, effect=0.15)
    rows = simulate(methods.gcm(), scenario, 40_000, 1)
    truths = [scenario.truth.value("beta", name) for name in ("x1", "x2")]
    assert (abs(rows["estimate"][0] - truths) < 3.5 * rows["se"][0]).all()


def test_readings(table):
    def readings(**settings):
        truth = pilot(table, FORMULA, **settings).truth
        return [truth.reading(SLOPE, name) for name in ("x1", "x2", "x3")]

    assert readings() == ["power", "power", "size"]
    assert readings(signal="x3") == ["size", "size", "power"]
    assert readings(effect=0) == ["size"] * 3
    assert readings(link="variance_only") == ["blind_spot", "blind_spot", "size"]
    assert readings(link="opposite_slopes")[0] == "blind_spot"
    assert pilot(table, FORMULA).truth.value("beta", "x1") == pytest.approx(0.09)


def test_a_curved_continuous_z_stays_a_confounder_and_no_more():
    rng = np.random.default_rng(4)
    z, shared = rng.uniform(-2, 2, 200), rng.normal(size=200)
    frame = pd.DataFrame({"z": z, "x": z**2 + shared, "y": z**2 + shared + rng.normal(size=200)})
    scenario = pilot(frame, "y ~ x | z", effect=0)
    assert (simulate(methods.correlation(), scenario, 200, 20)["pvalue"] < 0.01).all()
    assert_level(methods.gcm(), scenario, 100, 200)
    assert_level(methods.gcm(), scenario, 2000, 100)


def test_tiny_groups_and_categorical_signals(table):
    frame = table.assign(shift=np.resize(list("abc"), 400))
    frame.loc[0, "ball_type"] = "rugby"
    drawn = pilot(frame, FORMULA).sample(4000).to_frame()
    assert set(drawn["shift"]) == set("abc")
    assert drawn[drawn.ball_type == "rugby"].scrap.std() > 0.3


def test_the_numbers_decide_the_draws_and_the_file_is_not_needed(table, tmp_path):
    table.to_csv(tmp_path / "pilot.csv", sep=";", decimal=",", index=False)
    scenario = pilot(tmp_path / "pilot.csv", FORMULA)
    (tmp_path / "pilot.csv").unlink()
    assert fingerprint(pickle.loads(pickle.dumps(scenario.draw))).digest
    np.testing.assert_allclose(scenario.sample(50).y, pilot(table, FORMULA).sample(50).y)
    edited = table.assign(x3=table.x3.mask(table.index == 5, 5.0))
    digests = [fingerprint(pilot(t, FORMULA).draw).digest for t in (table, table.copy(), edited)]
    assert digests[0] == digests[1] != digests[2]


def test_fewer_signals_keep_their_truths(table):
    whole = pilot(table, FORMULA)
    part = whole.only(("x2",))
    assert part.layout.signal_names == ("x1", "x2")
    assert part.truth.value("beta", "x2") == whole.truth.value("beta", "x2")
    assert whole.matching_null.truth.linked == []


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"effect": 5, "link": "variance_only"}, "no room for noise"),
        ({"outcome": "count"}, "are not count"),
        ({"signal": "x33"}, "Did you mean 'x3'"),
        ({"link": "wiggly"}, "link"),
        ({"formula": "ball_type ~ x1 | 1"}, "two categories"),
        ({"formula": "scrap ~ x1 | x2", "link": "opposite_slopes"}, "two groups"),
    ],
)
def test_refusals(settings, fault, table):
    with pytest.raises(InputError, match=fault):
        pilot(**{"table": table, "formula": FORMULA, **settings})


def test_an_effect_that_looks_to_be_in_other_units_is_noted(small):
    assert "is tiny" in pilot(small.assign(scrap=small.scrap * 1000), FORMULA).notes[-1]
    assert "is tiny" not in pilot(small, FORMULA).notes[-1]


def test_another_shape_of_noise_keeps_the_pilots_spread(table):
    own, skewed = (
        pilot(table, FORMULA, effect=0, noise=noise, dropout=0.5).sample(100_000).to_frame()
        for noise in (None, "skewed")
    )
    assert len(skewed) == 50_000
    by_group = [frame.groupby("ball_type").scrap for frame in (own, skewed)]
    np.testing.assert_allclose(by_group[1].std(), by_group[0].std(), rtol=0.05)
    np.testing.assert_allclose(by_group[1].skew(), 2.3, rtol=0.25)


@pytest.mark.parametrize("values", [(0, 1), (10, 30), ("no", "yes")])
@pytest.mark.parametrize("kind", ["continuous", "binary", "count"])
def test_a_two_valued_signal_has_the_effect_as_its_difference(kind, values, table):
    flag = table.x1 > table.x1.quantile(0.6)
    twin = flag ^ (np.random.default_rng(5).random(400) < 0.1)
    low, high = values
    source = with_outcome(table, kind).assign(
        x1=np.where(flag, high, low), x2=np.where(twin, high, low)
    )
    scenario = pilot(source, FORMULA, effect=0.2)
    assert scenario.truth.value("beta", "x1") == pytest.approx(0.2)
    data = scenario.sample(400_000)
    for name, signal in zip(("x1", "x2"), data.x, strict=False):
        ones = (signal == signal.max()).astype(float)
        left = ones - (np.bincount(data.groups, ones) / np.bincount(data.groups))[data.groups]
        y = data.y - (np.bincount(data.groups, data.y) / np.bincount(data.groups))[data.groups]
        error = (left * y).std() / left.var() / np.sqrt(data.n)
        truth = scenario.truth.value("beta", name)
        assert (left @ y) / (left @ left) == pytest.approx(truth, abs=4 * error)


def test_a_rare_exposure_can_multiply_a_rare_risk():
    rng = np.random.default_rng(6)
    frame = pd.DataFrame({"x": np.arange(2000) % 10 == 0, "y": rng.permutation(2000) < 40}) * 1
    drawn = pilot(frame, "y ~ x | 1", effect=0.05).sample(400_000).to_frame()
    np.testing.assert_allclose(drawn.groupby("x").y.mean(), [0.015, 0.065], atol=0.004)
    with pytest.raises(InputError, match="no curve"):
        pilot(frame, "y ~ x | 1", link="u_shaped", effect=0.05)
