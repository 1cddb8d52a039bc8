"""What a plug-in test is handed, and what it may hand back."""

import random
from collections import namedtuple
from dataclasses import make_dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.contingency_tables import Table2x2

from simstudy import InputError, Result, methods, scenarios
from simstudy.core.method import Context

PANEL = scenarios.null(signals=1, cluster_size=3, autocorrelation=0.5).sample(12)


def handed(function, data=PANEL, **keys):
    """The value that the function returns, which stands in for a p-value."""
    method = methods.plugin(function, **keys)
    return method.test(data.as_batch(), Context((0,), reraise=True))["pvalue"].item()


def is_generator(rng):
    return float(isinstance(rng, np.random.Generator))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, z: 1.0,
        lambda x, y, z, generator: is_generator(generator),
        lambda x, y, z, gen=None: is_generator(gen),
        lambda x, y, z, rng, seed=None: float(seed is None),
        lambda x, y, z, bandwidth=None: float(bandwidth is None),
        lambda y, x, z: float((x == PANEL.x[0]).all() and (y == PANEL.y).all()),
        lambda rng, Z, X, Y, k=1: is_generator(rng) * (Z.ndim == 2 and (PANEL.y == Y).all()),
        lambda *given: is_generator(given[3]),
        lambda x, y, z, *, rng: is_generator(rng),
        lambda x, y, z, cluster: float(cluster.tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]),
        lambda x, y, z, rng, time=None: is_generator(rng) * (time.tolist() == [1, 2, 3] * 4),
        lambda x, y, z, time, rng, cluster: is_generator(rng) * (time[1] - cluster[3]),
    ],
)
def test_it_gets_what_its_signature_names(function):
    assert handed(function) == 1


@pytest.mark.parametrize("function", [lambda x, y: 1.0, lambda x, y, rng: 1.0])
def test_one_with_no_place_for_z_is_refused(function):
    with pytest.raises(InputError, match=r"with \(x, y, z\) .* takes \(x, y"):
        methods.plugin(function)


def test_independent_rows_have_neither():
    def neither(x, y, z, cluster, time):
        return float(cluster is None and time is None)

    assert handed(neither, scenarios.null(signals=1).sample(12)) == 1


def test_a_setting_of_that_name_stays_a_setting():
    assert handed(lambda x, y, z, rng, time=0.25: time) == 0.25
    assert handed(lambda x, y, z, rng, cluster: cluster, cluster=0.5) == 0.5


def test_a_fourth_parameter_with_a_value_is_a_setting():
    assert handed(lambda x, y, z, shift=0.25: shift) == 0.25
    assert handed(lambda x, y, z, shift: shift, shift=0.5) == 0.5


def test_a_range_or_an_array_is_a_sweep_in_place_of_one_number():
    def tuned(x, y, z, k=1, penalty=0.5, weights=None):
        return 0.5

    swept = methods.plugin(tuned, k=range(2), penalty=np.linspace(0, 1, 3), weights=np.ones(2))
    assert [(m.settings["k"], m.settings["penalty"]) for m in swept[2:4]] == [(0, 1), (1, 0)]
    assert len(swept) == 6


def test_the_arrays_are_copies():
    def spoil(x, y, z, cluster, time):
        cluster[:], time[:] = 0, 0
        return 0.5

    handed(spoil)
    assert PANEL.cluster.any() and PANEL.time.all()


def rows_of(function, sets=1, first=0):
    batch = scenarios.null(signals=2, covariates=1).block(1, 30, 0).sets(first, first + sets)
    return methods.plugin(function).test(batch, Context((0, 1), first=first))


class Lazy:
    statistic = 3

    @property
    def pvalue(self):
        return 0.25


@pytest.mark.parametrize(
    ("answer", "extras"),
    [
        (Lazy(), {}),
        ({"pvalue": 0.25, "statistic": 3, "df": 7, "note": "a", "all": [1, 2]}, {"df": 7}),
        (pd.Series({"p_value": 0.25, "stat": 3}), {}),
        (pd.DataFrame({"p-val": [0.25], "stat": [3], "dof": 7, "tail": "both"}), {"dof": 7}),
        (make_dataclass("Slim", ["pvalue", "stat", "df"], slots=True)(0.25, 3, 7), {"df": 7}),
        ({"pvalue": 0.25, "stat": 3, "shuffles": 10**400}, {"shuffles": np.inf}),
        (namedtuple("Answer", "statistic pvalue df")(3, 0.25, np.int64(7)), {"df": 7}),
        (SimpleNamespace(pvalue=0.25, statistic=3, converged=np.True_), {"converged": 1}),
        (
            {"pvalue": 0.25, "stat": 3, "estimate": 1, "low": 0, "high": 2},
            {"estimate": 1, "low": 0, "high": 2},
        ),
        (Result(0.25, statistic=3, details={"se": 2, "k": 1}), {"extra_se": 2, "k": 1}),
    ],
)
def test_a_result_object_gives_its_numbers(answer, extras):
    found = {name: values[0, 0] for name, values in rows_of(lambda x, y, z: answer).values.items()}
    assert found == {"pvalue": 0.25, "statistic": 3} | extras


@pytest.mark.parametrize(
    "test",
    [
        stats.ttest_ind,
        stats.pearsonr,
        stats.mannwhitneyu,
        lambda x, y: OLS(y, np.c_[x, x**0]).fit().t_test([1, 0]),
        lambda x, y: Table2x2(pd.crosstab(x > x.mean(), y > y.mean())).test_nominal_association(),
    ],
)
def test_scipy_s_and_statsmodels_results_are_read(test):
    data = scenarios.null(signals=2, covariates=1).sample(30)
    theirs, rows = test(data.x[0], data.y), rows_of(lambda x, y, z: test(x, y))
    assert rows["pvalue"][0, 0] == theirs.pvalue
    assert rows["statistic"][0, 0] == theirs.statistic


def test_a_mapping_with_no_p_value_says_so():
    assert "no p-value" in rows_of(lambda x, y, z: {"t": 2.0}).errors[0, 0]


def now_and_then_from_python(x, y, z):
    if x[0] > x[1] + 1 and random.gauss(0, 1) > 0:
        raise ValueError("unlucky")
    return random.random() if x[0] > x[1] + 1 else np.random.random()


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, z, rng: rng.random(dtype=np.float32),
        lambda x, y, z, rng: rng.spawn(1)[0].random() * rng.spawn(1)[0].random(),
        lambda x, y, z: stats.norm.cdf(np.random.normal()),
        lambda x, y, z: stats.norm.cdf(random.gauss(0, 1)),
        lambda x, y, z, seed=None: np.random.RandomState(seed).random(),
        lambda x, y, z, shuffles=9, random_state=None: np.random.default_rng(random_state).random(),
        now_and_then_from_python,
    ],
)
def test_no_draw_depends_on_the_calls_before(function):
    whole = rows_of(function, 40)["pvalue"]
    apart = np.vstack([rows_of(function, 4, first)["pvalue"] for first in range(0, 40, 4)])
    np.testing.assert_array_equal(whole, apart)
    assert len(set(whole[whole > 0])) == (whole > 0).sum() > 60


@pytest.mark.parametrize(
    "change",
    [
        "z.loc[0, name] = 9.0",
        "z.loc[:, name] = 9.0",
        "z.iat[0, z.columns.get_loc(name)] = 9.0",
        "z.loc[:, 'z'] = 'football'",
        "z[name] *= 2",
        "z['x'] = 1",
        "del z['z']",
        "z.loc[99] = z.loc[0]",
        "z.columns = ['a', 'b']",
        "z.index += 1",
        "z.replace(z[name][0], 9.0, inplace=True)",
        "z.update(z[[name]] + 1)",
    ],
)
def test_a_change_to_z_reaches_no_other_call(change):
    seen = []

    def spoil(x, y, z):
        seen.append(z.copy())
        exec(change, {"z": z, "name": z.select_dtypes(float).columns[0]})
        return float(not z.equals(seen[-1]))

    assert rows_of(spoil)["pvalue"].all()
    pd.testing.assert_frame_equal(*seen)


def test_data_sets_with_the_same_groups_share_no_frame():
    def marks(x, y, z):
        unmarked = z.columns.name is None and not z.attrs
        z.columns.name = z.attrs["seen"] = "yes"
        return float(unmarked)

    batch = scenarios.null(signals=1).block(1, 30, 0).sets(0, 3)
    assert methods.plugin(marks).test(batch, Context((0,)))["pvalue"].all()


@pytest.mark.parametrize(("given", "kept"), [(1 + 4e-16, 1), (-2e-16, 0)])
def test_a_pvalue_that_rounding_took_out_of_range_is_kept(given, kept):
    assert rows_of(lambda x, y, z: given)["pvalue"][0, 0] == kept
