"""`simstudy.test` gives what `analyze` gives, however its arguments are written."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import simstudy
from simstudy import InputError, analyze, methods, test
from simstudy.analysis.single import _plain_data, _read
from simstudy.analysis.variables import variables

N = 120
rng = np.random.default_rng(1)
Z, W, FIRST, SECOND = rng.normal(size=(4, N))
X, Y = Z + FIRST, Z + 0.2 * FIRST + SECOND
GAPS = rng.random(N) < 0.1
FORMS = {
    "numbers": lambda v: v,
    "single precision": lambda v: v.astype(np.float32),
    "gaps": lambda v: np.where(np.roll(GAPS, int(100 * v[0])), np.nan, v),
    "ratings": lambda v: np.clip(v.round(), -2, 2).astype(int),
    "two numbers": lambda v: np.where(v > 0, 2.5, 7),
    "rare": lambda v: 1 * (v > 1.5),
    "booleans": lambda v: v > 0,
    "labels": lambda v: np.where(v > 0, "drug", "placebo"),
    "three labels": lambda v: np.array(["a", "b", "c"])[np.digitize(v, [-0.5, 0.5])],
    "categories": lambda v: pd.cut(v, [-9, 0, 9], labels=["lo", "hi"]),
    "nullable": lambda v: pd.array(np.where(GAPS, None, (10 * v).round()), "Int64"),
}


def assert_as_analyzed(result, table, formula, method="auto", **keywords):
    analysis = analyze(table, formula, method, dependence="declared", missing=[], **keywords)
    [row] = analysis.itertuples()
    ours = [result.pvalue, result.estimate, result.se, result.statistic]
    ours += [*(result.interval or [None, None]), result.details["rows_used"]]
    theirs = [row.pvalue, row.estimate, row.se, row.statistic, row.low, row.high, row.rows_used]
    np.testing.assert_allclose(np.array(ours, float), theirs, rtol=1e-9)
    assert result.details.get("contrast") == row.contrast


@settings(max_examples=40, deadline=None, derandomize=True)
@given(*[st.sampled_from(list(FORMS))] * 2, st.lists(st.sampled_from(list(FORMS)), max_size=2))
def test_the_numbers_are_those_of_analyze(of_x, of_y, of_z):
    z = {f"z{i}": FORMS[form](v) for i, (form, v) in enumerate(zip(of_z, (Z, W), strict=False))}
    x, y = FORMS[of_x](X), FORMS[of_y](Y)
    formula = f"y ~ x | {' + '.join(z) or 1}"
    assert_as_analyzed(test(x, y, z), pd.DataFrame({"x": x, "y": y} | z), formula)


@pytest.mark.parametrize("form", list(FORMS)[:7])
def test_numbers_that_skip_the_reader_reach_a_method_as_if_they_had_not(form):
    def sums(x, y, z, rng):
        return {"pvalue": rng.random(), "estimate": x @ y, "statistic": z["age"].sum()}

    table = pd.DataFrame({"dose": FORMS[form](X), "y": FORMS[form](Y), "age": Z})
    result = test(table.dose, table.y, table.age, sums, seed=3)
    assert_as_analyzed(result, table, "y ~ dose | age", sums, seed=3)


@pytest.mark.parametrize("rows", [12, 49, 50, N])
@pytest.mark.parametrize("form", ["gaps", "ratings", "two numbers", "rare", "booleans"])
def test_groups_that_skip_the_reader_are_those_that_it_would_make(form, rows):
    columns = variables(X[:rows], Y[:rows], [FORMS[form](Z)[:rows], W[:rows] > 0], None, None)
    columns[-1] = columns[-1]._replace(values=columns[-1].values * 3.0)
    quick = _plain_data(columns)
    assert quick or rows < 50 or form == "gaps"
    if quick:
        read = _read(columns).data(["x"])
        assert repr(quick.layout) == repr(read.layout)
        np.testing.assert_array_equal(quick.z, read.z)


def test_classical_regression_is_pearson_s_test():
    result = test(list(X), tuple(Y), method="regression(errors='classical')")
    line = stats.linregress(X, Y)
    assert [result.pvalue, result.estimate] == pytest.approx([line.pvalue, line.slope])


def test_clusters_and_times_are_those_of_a_formula():
    days = pd.date_range("2024-01-01", periods=6, tz="UTC").repeat(20)
    table = pd.DataFrame({"x": X, "y": Y, "z": Z, "site": [*"abcdefghijklmnopqrst"] * 6, "t": days})
    for keywords, terms in (
        ({"cluster": table.site.tolist()}, "cluster(site)"),
        ({"time": np.arange(N)}, "time(order)"),
        ({"cluster": table.site, "time": days}, "cluster(site) + time(t)"),
    ):
        result = test(X, Y, Z, "gcm", **keywords)
        assert_as_analyzed(result, table.assign(order=range(N)), f"y ~ x | z + {terms}", "gcm")
        assert result.pvalue != test(X, Y, Z, "gcm").pvalue


BOTH = np.column_stack([Z, W])


@pytest.mark.parametrize(
    "z",
    [
        BOTH.tolist(),
        [Z, W],
        (pd.Series(Z, name="y"), pd.Series(W, name="a `b` + c")),
        {"age (years)": Z, "b | c": W.tolist()},
        pd.DataFrame(BOTH),
        pd.DataFrame(BOTH, columns=["a", "a"]).astype("Float64"),
        pd.DataFrame(BOTH, columns=["C(a)", "."]).astype(object),
        np.asmatrix(BOTH),
    ],
)
def test_z_may_be_written_in_many_ways(z):
    assert test(X[:, None], Y, z, "gcm").pvalue == pytest.approx(test(X, Y, BOTH, "gcm").pvalue)


@pytest.mark.parametrize("z", [[], BOTH[:, :0], pd.DataFrame(index=range(N))])
def test_an_empty_z_is_none(z):
    assert test(X, Y, z) == test(X, Y)


def test_rows_may_mix_numbers_and_labels():
    labels = FORMS["labels"](W).tolist()
    assert test(X, Y, list(zip(Z, labels, strict=True))) == test(X, Y, [Z, labels])


@pytest.mark.parametrize(
    "x", [np.ma.array(X, mask=GAPS), [None if gap else v for v, gap in zip(X, GAPS, strict=True)]]
)
def test_a_missing_value_costs_its_row(x):
    assert test(x, Y, Z).pvalue == pytest.approx(test(X[~GAPS], Y[~GAPS], Z[~GAPS]).pvalue)


def test_series_are_paired_by_their_labels():
    table = pd.DataFrame({"x": X, "y": Y, "z": Z}, index=[f"r{i}" for i in range(N)])
    shuffled = table.sample(frac=1, random_state=1)
    assert test(table.x, shuffled.y, shuffled[["z"]]) == test(X, Y, Z)
    assert test(table.x, table.y, {"z": Z}) == test(X, Y, Z)
    repeated = table.set_axis([0, 1] * (N // 2))
    assert test(repeated.x, repeated.y, Z) == test(X, Y, Z)


def test_the_inputs_are_left_alone():
    x = np.where(X > 0, 5.0, 3.0)
    test(x, Y)
    assert set(x) == {3, 5}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, Y[1:]), "x has 120 values, but y has 119"),
        ((X, Y, Z[1:]), "but z has 119"),
        ((X, Y, [Z[1:], W[1:]]), "z has"),
        ((X, Y, BOTH.T), r"Pass z\.T"),
        ((BOTH, Y), r"shape is \(120, 2\)"),
        (("x", "y"), "one value for each row"),
        ((pd.Series(X), pd.Series(Y, index=range(1, N + 1))), "label different rows"),
        ((pd.Series(X), pd.Series(Y)[::-1], Z), "different orders"),
        ((X * 0, Y), "the signal does not vary"),
        ((X, Y * np.nan), "empty in nearly every row"),
        ((np.where(GAPS, np.inf, X), Y), "not finite"),
        (([], []), "too few"),
        ((X, Y, Z, "gcn"), "gcm"),
        ((X, Y, Z, ["gcm", "auto"]), "several methods"),
        ((X, Y, Z, "gcm_per_group"), "needs groups"),
        ((X, Y > 0, None, "cmh"), "needs categories"),
    ],
)
def test_bad_input_is_told(arguments, message):
    with pytest.raises(InputError, match=message):
        test(*arguments)


# a and b cause c, which causes d, which causes e.
EDGES = {(0, 2), (1, 2), (2, 3), (3, 4)}


def nonlinear_graph(seed, n=500):
    rng = np.random.default_rng(seed)
    (a, b), noise = rng.uniform(-2, 2, (2, n)), 0.5 * rng.normal(size=(3, n))
    c = a**2 / 2 + np.cos(1.5 * b) + noise[0]
    d = 1.5 * np.sin(c) + noise[1]
    return np.column_stack([a, b, c, d, np.abs(d - 0.7) + noise[2]])


def arrows(graph):
    """Each edge as (from, to), and both ways if it has no arrowhead."""
    return {(int(i), int(j)) for i, j in np.argwhere((graph != 0) & (graph != 1))}


def test_pc_and_fci_recover_a_graph_that_fisher_s_z_misses():
    from causallearn.search.ConstraintBased.FCI import fci
    from causallearn.search.ConstraintBased.PC import pc

    data, name = nonlinear_graph(1), simstudy.register_with_causal_learn()
    assert arrows(pc(data, 0.01, name, show_progress=False).G.graph) == EDGES
    assert arrows(fci(data, name, 0.01, show_progress=False)[0].graph) == EDGES
    assert not {(0, 2), (1, 2)} & arrows(pc(data, 0.01, "fisherz", show_progress=False).G.graph)


def test_causal_learn_gets_one_p_value_whatever_the_order_of_the_columns():
    from causallearn.utils.cit import CIT

    data = np.column_stack([X, Y, Z, 0 * Z])
    name = simstudy.register_with_causal_learn(name="mine")
    assert CIT(data, name)(0, 1, [2]) == CIT(data[:, [1, 0, 2]], name)(0, 1, [2])
    assert CIT(data, name)(0, 3) == 1
    name = simstudy.register_with_causal_learn(methods.gcm(), cluster=np.arange(N) // 6)
    both = [test(*pair, Z, "gcm", cluster=np.arange(N) // 6).pvalue for pair in ((X, Y), (Y, X))]
    assert CIT(data, name)(0, 1, [2]) == stats.false_discovery_control(both).min()


def test_a_search_can_be_saved_and_says_which_columns_it_cannot_test():
    from causallearn.utils.cit import CIT

    data = np.column_stack([X, Y, Z, np.inf * Z])
    lent = CIT(data, simstudy.register_with_causal_learn("gcm", "mine"))
    assert pickle.loads(pickle.dumps(lent))(0, 1, [2]) == lent(0, 1, [2])
    with pytest.raises(InputError, match=r"Columns 1 and 3 .* not finite"):
        lent(1, 3)
