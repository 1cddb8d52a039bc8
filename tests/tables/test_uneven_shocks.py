"""Daily shocks that move both variables, and some shops more than others."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from dependent_data import autoregression

from simstudy import Study, analyze, run, scenarios

IN_Z, DECLARED = "y ~ x | shop", "y ~ x | cluster(shop) + time(date)"


def shops(seed, count=10, days=40, spread=0.4, memory=0.0, effect=0.0):
    rng, (shop, day) = np.random.default_rng(seed), np.divmod(np.arange(count * days), days)
    x, y = (autoregression(memory)(rng, (count, days)).ravel() for _ in "xy")
    shock = rng.normal(0, 2, days)[day]
    moved = (1 + spread * np.linspace(-1.6, 1.6, count))[shop] * shock
    x = x + moved
    y = y + moved + effect * x + rng.normal(0, 2, count)[shop]
    date = pd.Timestamp("2024-03-04") + pd.to_timedelta(day, "D")
    return pd.DataFrame({"date": date, "shop": [f"S{i}" for i in shop], "x": x, "y": y}), shock


def is_adjusted(analysis):
    return any("Shocks along 'date' move x more" in note for note in analysis.notes)


@pytest.mark.parametrize("formula", [IN_Z, DECLARED, "y ~ x | 1", f"{IN_Z} + C(date)"])
@pytest.mark.parametrize(("count", "kept"), [(3, 1), (10, 1), (10, 0.8)])
def test_they_are_no_link(formula, count, kept):
    tables = (shops(seed, count)[0].sample(frac=kept, random_state=1) for seed in range(6))
    found = [analyze(table, formula) for table in tables]
    assert all(map(is_adjusted, found)) and sum(one.pvalue[0] > 0.05 for one in found) >= 5


def test_a_link_has_the_slope_of_a_fit_that_knows_the_shocks():
    table, shock = shops(1, effect=0.4)
    known = smf.ols("y ~ x + shop * shock", table.assign(shock=shock)).fit().params["x"]
    assert analyze(table, IN_Z).estimate[0] == pytest.approx(known, abs=0.06)


def test_shops_with_a_memory_leave_no_bias():
    found = [analyze(shops(seed, 20, 20, memory=0.8)[0], DECLARED, "gcm") for seed in range(20)]
    assert abs(np.mean([one.estimate[0] for one in found])) < 0.03


def with_shocks(table, seed, by, responses=1.0):
    """Further ones, to the rows that share these columns."""
    cells = table.groupby(by).ngroup()
    shocks = responses * np.random.default_rng(seed + 99).normal(size=cells.max() + 1)[cells]
    return table.assign(x=table.x + shocks, y=table.y + shocks)


def regions(seed, count=24, days=40):
    table = shops(seed, count, days, spread=0)[0]
    table = table.assign(region=[f"R{i // (3 * days)}" for i in range(len(table))])
    return with_shocks(table, seed, ["region", "date"])


def both_signs(seed):
    table, shock = shops(seed, spread=0)
    table = table.assign(x=table.x - shock, y=table.y - shock)
    return with_shocks(table, seed, ["date"], np.linspace(-1.5, 1.5, 10).repeat(40))


def single_cells(seed):
    table = shops(seed, spread=0)[0].loc[np.arange(400).repeat(3)].reset_index(drop=True)
    x, y = np.random.default_rng(seed).normal(size=(2, len(table)))
    return with_shocks(table.assign(x=x, y=y), seed, ["shop", "date"])


def counts(seed):
    table, shock = shops(seed, 20, 60)
    rng = np.random.default_rng(seed)
    means = np.exp(3 + 0.7 * rng.normal(size=20).repeat(60) + 0.15 * shock)
    return table.assign(x=rng.poisson(means), y=rng.poisson(means))


def short(seed):
    return shops(seed, 100, 8)[0]


@pytest.mark.parametrize("design", [regions, both_signs, single_cells, counts, short])
def test_shocks_of_other_kinds_are_no_link(design):
    found = [analyze(design(seed), "y ~ x | 1") for seed in range(8)]
    assert all(map(is_adjusted, found)) and sum(one.pvalue[0] > 0.05 for one in found) >= 6


def test_a_link_has_the_slope_within_each_regions_days():
    table = regions(1).eval("y = y + 0.4 * x")
    cells = table.groupby(["region", "date"]).ngroup()
    left = table[["x", "y"]] - table[["x", "y"]].groupby(cells).transform("mean")
    x, y = (left - left.groupby(table.shop).transform("mean")).to_numpy().T
    per_sd = (x @ y) / (x @ x) * x.std()
    assert analyze(table, "y ~ x | 1", "gcm").estimate[0] == pytest.approx(per_sd, abs=0.02)


def test_growth_curves_keep_their_link():
    rng, (child, month) = np.random.default_rng(1), np.divmod(np.arange(40 * 15), 15)
    x, y = rng.normal(size=(2, len(child))) + rng.normal(1, 0.3, (2, 40))[:, child] * month
    y += 0.4 * x
    table = pd.DataFrame({"child": child, "month": month, "x": x, "y": y})
    found = analyze(table, "y ~ x | C(month) + cluster(child)")
    assert found.pvalue[0] < 1e-4 and not any("Shocks" in note for note in found.notes)


def test_grunfelds_firms_keep_their_link():
    firms = sm.datasets.grunfeld.load_pandas().data
    assert analyze(firms, "invest ~ value + capital | 1").pvalue[0] < 0.01


def test_even_shocks_seldom_add_a_term():
    assert sum(is_adjusted(analyze(shops(seed, spread=0)[0], IN_Z)) for seed in range(30)) <= 2


def test_another_signal_is_tested_as_if_it_were_alone():
    table = shops(1)[0].assign(other=np.random.default_rng(1).normal(size=400))
    both, alone = (analyze(table, DECLARED.replace("x", x)) for x in ("x + other", "other"))
    assert is_adjusted(both) and both.estimate[1] == pytest.approx(alone.estimate[0])


def test_declared_dependence_overrules_it():
    found = analyze(shops(1)[0], f"{IN_Z} + C(date)", "gcm", dependence="declared")
    assert not is_adjusted(found) and not found.pvalue[0] > 0.05


@pytest.mark.parametrize(("spread", "binary"), [(0.4, False), (0, True)])
def test_they_are_no_link_in_any_one_shop(spread, binary):
    tables = [shops(seed, spread=spread)[0] for seed in range(6)]
    tables = [table.assign(y=1 * (table.y > 0)) if binary else table for table in tables]
    assert sum(analyze(table, IN_Z, "gcm_per_group").pvalue[0] > 0.05 for table in tables) >= 5


def test_a_pilot_has_the_error_of_its_analysis():
    table = shops(1)[0]
    study = Study(scenarios.pilot(table, IN_Z, effect=0), "gcm", len(table), 40)
    estimates = run(study, workers=0, progress=False).replicates().estimate
    assert abs(estimates.mean()) < 0.03
    assert estimates.std() == pytest.approx(analyze(table, IN_Z).se[0], rel=0.35)


def test_the_report_shows_the_outcome_by_shop_and_not_by_shop_and_date(tmp_path):
    analyze(shops(1)[0], IN_Z, "gcm").report(tmp_path / "report")
    text = (tmp_path / "report" / "report.md").read_text()
    assert "The distribution of y by shop." in text
    assert "once shop, date and the uneven shocks are known" in text
