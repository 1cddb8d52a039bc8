"""The search for undeclared dependence in tables whose signals have gaps."""

import numpy as np
import pandas as pd
import pytest

from simstudy import analyze
from simstudy.tables.reading import read_table

ROW = np.arange(730)
DATES = pd.date_range("2021-01-01", periods=730)


def noise(count):
    return np.random.default_rng(0).normal(size=(count, 730))


def searched(table, signals="x"):
    return read_table(table, f"y ~ {signals} | 1", "auto")


def peaks():
    y, x, u = 4.0 * (DATES.day == 15) + noise(3)
    return pd.DataFrame({"y": y, "x": x, "u": u, "day": DATES})


def test_a_signal_on_every_other_day_gets_the_result_of_those_days():
    table = peaks().assign(x=lambda t: t.x.where(ROW % 2 == 0))
    found, removed = (analyze(one, "y ~ x | 1", "gcm") for one in (table, table.dropna()))
    assert found.pvalue[0] == pytest.approx(removed.pvalue[0])
    assert found.pvalue[0] > 0.05


def test_signals_on_different_days_each_get_the_peaks_of_their_own():
    table = peaks().assign(x=lambda t: t.x.where(ROW % 2 == 0), u=lambda t: t.u.where(ROW % 2 == 1))
    removed = [analyze(table[["y", s, "day"]].dropna(), f"y ~ {s} | 1", "gcm") for s in "xu"]
    found = analyze(table, "y ~ x + u | 1", "gcm")
    assert [*found.pvalue] == pytest.approx([one.pvalue[0] for one in removed])


def test_a_factor_of_a_complete_signal_serves_one_with_gaps():
    found = searched(peaks().assign(x=lambda t: t.x.where(ROW % 3 == 0)), "x + u")
    assert len(found.factors) == 1 and not found.spared


@pytest.mark.parametrize("known", [ROW % 3 == 0, noise(5)[4] > 0])
def test_a_cycle_is_counted_in_the_rows_of_the_whole_table(known):
    y, x = 3.0 * (ROW % 12 == 0) + noise(2)
    found = searched(pd.DataFrame({"y": y, "x": np.where(known, x, np.nan)}))
    assert [*found.factors] == ["the place in a cycle of 12 rows"]


@pytest.mark.parametrize("signals", ["x", "x + u"])
@pytest.mark.parametrize("lowest", [-1.3, 0])
def test_gaps_do_not_make_a_series_of_a_sorted_table(signals, lowest):
    x, w, e, u, chance = noise(5)
    table = pd.DataFrame({"y": 2 * w + e, "x": 1.0 * (x > 0), "w": w, "u": u})
    table = table.sort_values(["x", "w"], ignore_index=True)
    assert not searched(table.assign(x=table.x.where(chance > lowest)), signals).dependent


@pytest.mark.parametrize("x", [ROW % 5, ROW // 73 % 2], ids=["turns", "blocks"])
def test_gaps_do_not_make_a_series_of_a_design(x):
    e, u, chance = noise(3)
    table = pd.DataFrame({"y": x + e, "x": np.where(chance > -1.3, x, np.nan), "u": u})
    assert not read_table(table, "y ~ x + u | 1", "auto").dependent


@pytest.mark.parametrize("known", [ROW % 2 == 0, ROW >= 365])
def test_a_weekly_signal_is_compared_in_the_stretches_that_have_it(known):
    flag = np.where(known, ROW % 7 > 4, np.nan)
    found = searched(pd.DataFrame({"y": noise(1)[0].cumsum(), "x": flag, "day": DATES}))
    [(stretches, _, _)] = found.recasts.values()
    assert stretches[known].nunique() == stretches.nunique() >= 5
