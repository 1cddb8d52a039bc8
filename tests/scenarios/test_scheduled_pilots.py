"""Pilots of designs in which the time or the period sets the signal, or series run side by side."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from simstudy import Study, run, scenarios


def wandering(rng, *shape):
    return lfilter([0.7], [1, -0.7], rng.normal(size=shape)).ravel()


@pytest.mark.parametrize("seed", range(4))
def test_shops_with_the_same_dates_are_separate_series(seed):
    rng, (shop, day) = np.random.default_rng(seed), np.divmod(np.arange(225), 45)
    table = pd.DataFrame({"x": wandering(rng, 5, 45), "y": wandering(rng, 5, 45)})
    table["shop"] = np.array([*"ABCDE"])[shop]
    table["date"] = pd.Timestamp("2022") + pd.to_timedelta(day, "D")
    layout = scenarios.pilot(table, "y ~ x | shop").layout
    assert (layout.cluster, layout.time) == ("shop", "date")


def series(flag):
    noise = wandering(np.random.default_rng(1), len(flag))
    return pd.DataFrame({"day": np.arange(len(flag)), "x": 1 * flag, "y": flag + noise})


def trial(sequences, rows=1):
    """Each of 24 subjects follows one of these sequences, beside a trend."""
    rng, arms = np.random.default_rng(1), np.array([[*map(int, own)] for own in sequences])
    subject, period = np.indices((24, arms.shape[1])).reshape(2, -1).repeat(rows, axis=1)
    x = arms[subject % len(arms), period]
    y = 0.5 * x + period + 1.5 * rng.normal(size=24)[subject] + rng.normal(0, 0.6, len(x))
    return pd.DataFrame({"subject": subject, "period": period + 1, "x": x, "y": y})


@pytest.mark.parametrize("n", [20, 60, 250])
@pytest.mark.parametrize("pattern", ["01", "00001", "0101"])
def test_a_flag_keeps_its_pattern_in_proportion(pattern, n):
    flags = np.array([*map(int, pattern)])
    table = series(flags.repeat(60 // len(flags)))
    drawn = scenarios.pilot(table, "y ~ x | time(day)").sample(n).x[0]
    assert np.count_nonzero(np.diff(drawn)) == np.count_nonzero(np.diff(flags))
    assert drawn.mean() == pytest.approx(flags.mean(), abs=1.5 / n)


def test_z_is_stretched_with_the_flag():
    drawn = scenarios.pilot(series(np.arange(60) >= 30), "y ~ x | day + time(day)").sample(180)
    assert (drawn.x[0] == (drawn.z[0] >= 30)).all()


def test_each_series_keeps_its_own_change():
    shops = {shop: series(np.arange(50) >= start) for shop, start in [("A", 10), ("B", 30)]}
    table = pd.concat(shops, names=["shop"]).reset_index("shop").reset_index(drop=True)
    drawn = scenarios.pilot(table, "y ~ x | cluster(shop) + time(day)").sample(300)
    assert np.bincount(drawn.cluster, drawn.x[0]).tolist() == [120, 60]


def test_a_flag_for_a_few_events_has_no_schedule():
    table = series(np.isin(np.arange(60), [10, 40]))
    assert not any("schedule" in n for n in scenarios.pilot(table, "y ~ x | time(day)").notes)


@pytest.mark.parametrize(
    ("sequences", "rows"),
    [(["01", "10"], 1), (["011", "100"], 1), (["0111", "0011", "0001"], 4)],
    ids=["crossover", "three periods", "wedge"],
)
def test_a_trial_keeps_its_sequences_and_has_its_periods_in_z(sequences, rows):
    table = trial(sequences, rows)
    drawn = scenarios.pilot(table, "y ~ x | 1").sample(2 * len(table)).to_frame()
    arms = drawn.astype({"x": int}).groupby(["subject", "period"]).x.mean().unstack()
    assert len(arms) == 48
    assert {"".join(f"{x:g}" for x in own) for own in arms.to_numpy()} == {*sequences}


def test_an_interrupted_series_holds_its_size_and_never_fails():
    null = scenarios.pilot(series(np.arange(48) >= 38), "y ~ x | time(day)", effect=0)
    study = Study(null, "auto", n=48, replicates=200, seed=1)
    pvalues = run(study, workers=0, progress=False).replicates().pvalue
    assert pvalues.notna().all()
    assert (pvalues < 0.05).mean() < 0.08


@pytest.mark.parametrize(
    ("table", "formula"),
    [
        (series(np.arange(48) >= 24), "y ~ x | w + time(day)"),
        (trial(["01", "10"]), "y ~ x | w + cluster(subject)"),
        (trial(["0111", "0011", "0001"]), "y ~ x | w + cluster(subject) + time(period)"),
    ],
    ids=["series", "crossover", "wedge"],
)
def test_a_covariate_that_is_used_again_does_not_come_to_set_the_signal(table, formula):
    table = table.assign(w=np.random.default_rng(2).normal(size=len(table)))
    study = Study(scenarios.pilot(table, formula), "gcm", n=10 * len(table), replicates=5)
    assert run(study, workers=0, progress=False).replicates().pvalue.notna().all()


def test_units_and_periods_may_both_be_in_z():
    table = trial(["0011", "0111", "0001"], rows=3)
    both = scenarios.pilot(table, "y ~ x | C(subject) + C(period)")
    assert [column.name for column in both.layout.conditions] == ["period"]
    assert both.layout.cluster == "subject" and both.truth.linked == ["x"]


def test_a_crossover_may_have_its_sequence_in_z():
    table = trial(["01", "10"]).assign(sequence=lambda t: t.subject % 2)
    drawn = scenarios.pilot(table, "y ~ x | C(sequence) + C(period) + cluster(subject)").sample(96)
    assert np.bincount(drawn.cluster, drawn.x[0]).tolist() == [1] * 48


def test_a_stretched_clock_has_a_value_for_each_time():
    rng, t = np.random.default_rng(0), np.arange(60)
    table = pd.DataFrame({"day": t, "t": t, "x": 1 * (t >= 36), "y": t / 30 + rng.normal(size=60)})
    larger = scenarios.pilot(table, "y ~ x | t + time(day)", effect=1).sample(180).to_frame()
    assert larger.t.is_monotonic_increasing
    assert larger.t.nunique() >= 178


def test_a_number_that_rises_in_steps_keeps_them_when_it_is_stretched():
    rng, t = np.random.default_rng(0), np.arange(90)
    table = pd.DataFrame({"day": t, "price": t // 3, "x": 1 * (t >= 50), "y": rng.normal(size=90)})
    larger = scenarios.pilot(table, "y ~ x | price + time(day)", effect=1).sample(180).to_frame()
    assert set(larger.price) == set(table.price)


@pytest.mark.parametrize("seed", range(4))
def test_gaps_beside_a_trend_in_z_leave_the_memory_as_it_is(seed):
    def memory(table):
        drawn = scenarios.pilot(table, "y ~ x | day + time(day)", effect=0).sample(20_000)
        return 1 - np.var(np.diff(drawn.y)) / 2 / pd.Series(drawn.y).rolling(100).var().mean()

    whole = series(np.arange(60) >= 36).assign(y=wandering(np.random.default_rng(seed), 60))
    assert memory(whole.drop([7, 22, 23, 41, 50])) == pytest.approx(memory(whole), abs=0.15)
