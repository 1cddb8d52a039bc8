"""`analyze` on rows in clusters or in time: declared, found, and not there."""

import numpy as np
import pandas as pd
import pytest
from dependent_data import FURTHER_SERIES, SERIES, pvalues_by_default, series
from scipy.signal import lfilter

from simstudy import InputError, Study, analyze, methods, run, scenarios

NUMBERS = ["pvalue", "estimate", "low", "high"]


def same(first, second):
    return np.allclose(first[NUMBERS], second[NUMBERS], rtol=1e-6)


def orders(replicate=0, signals=2, n=400):
    """An autocorrelation of 0.8, no link, and days that are unevenly apart."""
    table = scenarios.null(signals=signals, autocorrelation=0.8).sample(n, 1, replicate).to_frame()
    days = np.random.default_rng(replicate).integers(1, 4, n).cumsum()
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    return table.drop(columns="time").assign(date=dates)


def trial(replicate=0):
    """Twenty clinics of twenty, assigned whole, with an ICC of 0.1 and no link."""
    arms = {"signal_shape": "binary", "signal_icc": 1, "groups": 1, "signals": 1}
    table = scenarios.null(cluster_size=20, icc=0.1, **arms).sample(400, 1, replicate).to_frame()
    return table.rename(columns={"cluster": "clinic_id", "x1": "arm"})


def shuffled(table):
    return table.sample(frac=1, random_state=1).reset_index(drop=True)


def test_the_order_of_the_rows_is_found_and_can_be_overruled():
    table = orders()
    found = analyze(table.drop(columns="date"), "y ~ . | z")
    assert "follow each other in the table" in found.notes[0]
    assert "--dependence declared" in found.notes[0]
    assert same(found, analyze(table.assign(date=range(400)), "y ~ . | z + time(date)"))
    overruled = analyze(table, "y ~ . | z", dependence="declared")
    assert same(overruled, analyze(table, "y ~ . | z + time(date)", "auto(dependence='ignore')"))
    assert not same(found, overruled)


@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y"])
def test_a_date_column_is_found_in_shuffled_rows(layout, tmp_path):
    table = orders()
    shuffled(table).to_csv(tmp_path / "orders.csv", index=False, date_format=layout)
    found = analyze(tmp_path / "orders.csv", "y ~ . | z")
    assert "add time(date) to the formula" in found.notes[0]
    assert not any("Left out column" in note for note in found.notes)
    assert same(found, analyze(table, "y ~ . | z + time(date)", dependence="declared"))


@pytest.mark.parametrize("name", ["independent", "lots of 20", "a rush at month ends"])
def test_the_documented_rates_are_measured_on_what_analyze_does(name):
    batch = series((SERIES | FURTHER_SERIES)[name], 3)
    tables = (batch.dataset(i).to_frame().drop(columns="time") for i in range(3))
    found = [analyze(table, "y ~ x1 | z", "gcm").pvalue[0] for table in tables]
    assert found == pytest.approx(pvalues_by_default(batch, methods.gcm()).ravel())


def test_order_numbers_are_found_in_shuffled_rows():
    table = shuffled(orders().drop(columns="date").assign(order_no=range(1000, 1400)))
    assert "add time(order_no) to the formula" in analyze(table, "y ~ . | z").notes[0]


@pytest.mark.parametrize(
    ("name", "written", "formula"),
    [
        ("clinic_id", int, "y ~ arm | 1"),
        ("clinic_id", int, "y ~ . | 1"),
        ("clinic", int, "y ~ . | 1"),
        ("gp", int, "y ~ arm | 1"),
        ("place", "town {}".format, "y ~ . | 1"),
    ],
)
def test_an_identifier_is_found_in_shuffled_rows(name, written, formula):
    table = trial()
    saved = shuffled(table).assign(clinic_id=lambda rows: rows.clinic_id.map(written))
    found = analyze(saved.rename(columns={"clinic_id": name}), formula)
    assert f"add cluster({name}) to the formula" in found.notes[0]
    assert found.signal.tolist() == ["arm"]
    assert same(found, analyze(table, "y ~ arm + (1 | clinic_id)"))


@pytest.mark.slow
@pytest.mark.parametrize(("make", "formula"), [(orders, "y ~ x1 | z"), (trial, "y ~ arm | 1")])
def test_shuffled_dependent_rows_are_seldom_called_linked(make, formula):
    """Taken for independent, a quarter of these tables or more are."""
    pvalues = [analyze(shuffled(make(i)), formula, "gcm").pvalue[0] for i in range(100)]
    assert np.sum(np.array(pvalues) > 0.05) >= 89


@pytest.mark.parametrize("keys", [["y"], ["x1"], ["z", "y"], ["z", "x1"], ["x2"]])
@pytest.mark.parametrize("ascending", [True, False])
def test_a_sorted_table_gives_the_result_of_the_unsorted_one(keys, ascending):
    table = scenarios.correlated(effect=0.2, signals=2).sample(400).to_frame()
    ordered = table.sort_values(keys, ascending=ascending).assign(id=range(400))
    found = analyze(ordered, "y ~ x1 + x2 | z")
    assert same(found, analyze(table, "y ~ x1 + x2 | z", dependence="declared"))


@pytest.mark.parametrize("formula", ["y ~ x | 1", "x ~ y | 1", "y ~ x | z"])
@pytest.mark.parametrize("cells", [range(8), [0, 4, 1, 5, 2, 6, 3, 7], [1, 0, 2, 3, 4, 5, 7, 6]])
def test_a_table_of_counts_that_is_typed_cell_by_cell_is_not_a_series(cells, formula):
    cell = np.repeat(cells, np.array([60, 30, 40, 50, 20, 40, 15, 70])[cells])
    table = pd.DataFrame({"z": np.where(cell < 4, "a", "b"), "x": cell // 2 % 2, "y": cell % 2})
    assert same(analyze(table, formula), analyze(table, formula, dependence="declared"))


@pytest.mark.parametrize("keys", ["abcy", "bcay", "aybc", "bcya"])
@pytest.mark.parametrize("formula", ["y ~ a | 1", "y ~ a + b + c | 1"])
def test_nor_is_a_table_of_flags_that_is_sorted_by_them_all(keys, formula):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.integers(2, size=(600, 4)), columns=[*"abcy"])
    table = table.assign(y=table.y | table.a & (rng.random(600) < 0.4)).sort_values([*keys])
    assert same(analyze(table, formula), analyze(table, formula, dependence="declared"))


@pytest.mark.parametrize("key", ["z", "z1"])
def test_nor_does_sorting_by_a_column_outside_the_formula_matter(key):
    table = shuffled(scenarios.null(signals=1, covariates=1).sample(400).to_frame())
    found = analyze(table.sort_values(key), "y ~ x1 | 1")
    assert same(found, analyze(table, "y ~ x1 | 1", dependence="declared"))


@pytest.mark.parametrize("turns", [[0, 1], [0, 0, 0, 0, 0, 1, 1]])
def test_a_link_to_a_signal_that_takes_turns_is_not_filtered_away(turns):
    arm = np.resize(turns, 400)
    table = pd.DataFrame({"arm": arm, "y": arm + np.random.default_rng(1).normal(size=400)})
    assert same(analyze(table, "y ~ arm | 1"), analyze(table, "y ~ arm | 1", dependence="declared"))


def test_a_series_is_found_though_another_column_rises_through_it():
    wear = np.random.default_rng(1).exponential(size=400).cumsum()
    table = orders().drop(columns="date").assign(wear=wear)
    assert "follow each other" in analyze(table, "y ~ x1 | z").notes[0]


def test_a_measurement_that_the_formula_leaves_out_is_not_taken_for_clusters():
    rng = np.random.default_rng(1)
    rating = rng.integers(1, 11, 400)
    table = pd.DataFrame({"x": rating + rng.normal(size=400), "y": rating + rng.normal(size=400)})
    assert analyze(table.assign(rating=rating), "y ~ x | 1").notes == ()


def test_panels_with_gaps_and_ties_have_both_terms():
    design = scenarios.linear(
        effect=0.3, signals=2, cluster_size=10, icc=0.3, autocorrelation=0.5, dropout=0.1
    )
    table = design.sample(400).to_frame().assign(time=lambda rows: rows.time // 2)
    table.loc[:4, "x2"], table.loc[7, "time"] = np.nan, np.nan
    result = analyze(table, "y ~ . | z + cluster(cluster) + time(time)")
    assert result.rows_used.tolist() == [359, 354] and result.verdict[0] == "linked"
    assert "Left out 1 row with no 'time' (row 7)." in result.notes
    assert "359 rows in 40 clusters by cluster, each in order of time" in result.summary()


def test_a_cluster_may_be_a_condition_too():
    table = scenarios.null(signals=1, groups=1, clusters=20, icc=0.3).sample(200).to_frame()
    layout = analyze(table, "y ~ x1 | cluster + cluster(cluster)").evidence.table.layout
    assert (layout.cluster, layout.conditions[0].classes) == ("cluster", 20)


@pytest.mark.parametrize(
    ("change", "term", "message"),
    [
        ({"day": 5}, "time(day)", "the same in every row"),
        ({"day": ["early", "late"] * 200}, "time(day)", "needs dates or numbers"),
        ({"day": np.nan}, "time(day)", "empty in nearly every row"),
        ({"site": [1, 2, 3, 1] * 100}, "cluster(site)", "has 3 clusters, but a test needs"),
        ({"site": [None, *range(399)]}, "cluster(site)", "empty in row 0, but every row needs"),
        ({}, "cluster(clinic_idd)", "Did you mean 'clinic_id'"),
    ],
)
def test_a_column_that_cannot_serve_gets_a_message(change, term, message):
    with pytest.raises(InputError, match=message):
        analyze(trial().assign(**change), f"y ~ arm | {term}")


def test_a_method_that_refuses_what_was_found_says_how_to_overrule_it():
    with pytest.raises(InputError, match=r"cci.*close in 'date'|cci.*follow each other"):
        analyze(orders(), "y ~ x1 | z", "cci")


def test_the_report_shows_the_dependence_and_what_the_rows_are_worth(cli, tmp_path):
    orders(signals=1, n=4000).to_csv(tmp_path / "orders.csv", index=False)
    status, printed, _ = cli("analyze", "orders.csv", "y ~ x1 | z + time(date)", "--out", "out")
    assert status == 0 and (tmp_path / "out/figures/dependence.png").exists()
    # Products of two such series have 1.64 / 0.36 times the variance of independent ones.
    worth = int(printed.split("worth about ")[1].split()[0])
    assert worth == pytest.approx(4000 * 0.36 / 1.64, rel=0.15)
    assert f"worth about {worth} independent" in (tmp_path / "out/report.md").read_text()
    assert (
        "worth about"
        not in cli("analyze", "orders.csv", "y ~ x1 | z", "--dependence", "declared")[1]
    )


def test_a_long_table_is_worth_its_rows_over_the_design_effect():
    design = scenarios.null(signals=1, cluster_size=10, icc=0.3, signal_icc=0.5)
    result = analyze(design.sample(200_000).to_frame(), "y ~ x1 | z + cluster(cluster)", "gcm")
    assert result.evidence.likeness.worth[0] == pytest.approx(200_000 / (1 + 9 * 0.15), rel=0.04)


def test_a_table_that_lists_its_zeros_last_is_not_taken_for_a_series():
    rng = np.random.default_rng(1)
    x, noise, amount = rng.normal(size=(3, 600))
    y = (0.5 * x + noise > 0.5) * np.exp(amount)
    table = pd.DataFrame({"y": y, "x": x}).iloc[np.argsort(y == 0, kind="stable")]
    found, declared = (
        analyze(table, "y ~ x | 1", dependence=how)["pvalue"].tolist()
        for how in ("auto", "declared")
    )
    assert found == declared
    assert found[0] < 0.001


@pytest.mark.parametrize("share", [0.05, 0.35])
@pytest.mark.parametrize(
    ("make", "formula", "column", "term"),
    [(orders, "y ~ x1 | z", "date", "time"), (trial, "y ~ arm | 1", "clinic_id", "cluster")],
)
def test_rows_that_a_found_column_cannot_place_are_left_out(make, formula, column, term, share):
    table = shuffled(make())
    table[column] = table[column].where(np.random.default_rng(1).random(400) > share)
    found = analyze(table, formula)
    assert f"add {term}({column})" in found.notes[0]
    assert f"Left out {table[column].isna().sum()} rows with no '{column}'" in found.notes[-1]
    assert same(found, analyze(table.dropna(), f"{formula} + {term}({column})"))


def test_a_gap_in_a_column_that_is_in_order_costs_no_row():
    table = trial()
    gappy = table.assign(clinic_id=table.clinic_id.where(table.index % 20 != 7))
    assert same(analyze(gappy, "y ~ arm | 1"), analyze(table, "y ~ arm + (1 | clinic_id)"))


def faint_wave():
    """A wave that is just strong enough to be found."""
    wave = np.sin(np.arange(400))
    noise = np.random.default_rng(1).normal(size=(2, 400))
    noise -= np.outer(noise @ wave / (wave @ wave), wave)
    return pd.DataFrame(dict(zip("xy", noise + 0.29 * wave, strict=True)))


def test_dependence_that_may_be_chance_does_not_bar_a_named_method():
    table = faint_wave()
    found = analyze(table, "y ~ x | 1", "correlation")
    assert "follow each other" in found.notes[0] and "may be chance" in found.notes[-1]
    assert (
        found.pvalue[0]
        == analyze(table, "y ~ x | 1", "correlation", dependence="declared").pvalue[0]
    )


def panel(firms, years, seed=1):
    """Each firm has its own level and its own series, and there is no link."""
    rng = np.random.default_rng(seed)
    values = lfilter([1], [1, -0.8], rng.normal(size=(2, firms, years)))
    x, y = (values + 2 * rng.normal(size=(2, firms, 1))).reshape(2, -1)
    firm, year = np.divmod(np.arange(firms * years), years)
    return pd.DataFrame({"y": y, "x": x, "firm": firm + 1, "year": year + 1900})


def test_a_panel_is_found_though_z_has_a_cell_for_each_row():
    found = analyze(shuffled(panel(20, 20)), "y ~ x | firm + C(year)")
    assert "add cluster(firm) and time(year)" in found.notes[0]


@pytest.mark.parametrize(("name", "count"), [("firm", 2), ("oven", 3), ("oven", 5)])
def test_a_few_series_at_the_same_times_are_told_apart(name, count):
    table = panel(count, 100).assign(firm=lambda rows: 17 * rows.firm)
    table = shuffled(table).rename(columns={"firm": name})
    declared = analyze(table, f"y ~ x | cluster({name}) + time(year)")
    assert same(analyze(table, "y ~ x | 1"), declared)


STEPS = np.arange(400)
DAYS = pd.date_range("2023-01-01", periods=400)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("taken", DAYS.strftime("%d%b%Y").str.upper()),
        ("taken", DAYS.strftime("%a, %d %b %Y")),
        ("taken", DAYS.strftime("%A %d.%m.%Y")),
        ("quarter", [f"{1920 + i // 4}Q{i % 4 + 1}" for i in STEPS]),
        ("quarter", [f"Q{i % 4 + 1} {1920 + i // 4}" for i in STEPS]),
        ("date", [f"{1990 + i // 12}m{i % 12 + 1}" for i in STEPS]),
        ("visit", [f"V{i}" for i in STEPS]),
        ("order_id", [f"ORD-{i:05}" for i in STEPS]),
        ("created_at", 1672531200 + 3600 * STEPS),
        ("time_s", STEPS / 10),
        ("taken", pd.to_timedelta(STEPS, "min")),
        ("elapsed", pd.to_timedelta(STEPS * 60 + STEPS % 3, "s")),
    ],
)
def test_other_ways_to_write_a_time_are_found_in_shuffled_rows(name, values):
    table = orders().assign(date=STEPS)
    found = analyze(shuffled(table.drop(columns="date").assign(**{name: values})), "y ~ x1 | z")
    assert f"add time({name})" in found.notes[0]
    assert same(found, analyze(table, "y ~ x1 | z + time(date)"))


@pytest.mark.parametrize("index", [DAYS, DAYS.to_period("D"), DAYS - DAYS[0], DAYS.rename("taken")])
def test_times_in_a_frames_index_are_found_and_can_be_declared(index):
    table = orders().drop(columns="date").set_index(index).sample(frac=1, random_state=1)
    found, term = analyze(table, "y ~ . | z"), f"time({index.name or 'index'})"
    assert f"add {term}" in found.notes[0] and found.signal.tolist() == ["x1", "x2"]
    assert same(found, analyze(table, f"y ~ . | z + {term}"))


def test_a_panel_is_found_in_a_frames_index():
    table = shuffled(panel(20, 20))
    indexed = analyze(table.set_index(["firm", "year"]), "y ~ x | 1")
    assert same(indexed, analyze(table, "y ~ x | cluster(firm) + time(year)"))


@pytest.mark.parametrize(
    "formula", ["vote ~ selfLR | age + educ", "selfLR ~ ClinLR + DoleLR | age"]
)
def test_the_ratings_of_a_real_survey_are_not_taken_for_clusters(formula):
    table = pytest.importorskip("statsmodels.datasets.anes96").load_pandas().data
    table = shuffled(table)
    assert same(analyze(table, formula), analyze(table, formula, dependence="declared"))


def test_a_plug_in_is_not_said_to_allow_for_what_was_found():
    def blind(x, y, z):
        return 0.5

    assert (
        "only if it takes `cluster` or `time`" in analyze(orders(), "y ~ x1 | z", blind).notes[-1]
    )


@pytest.mark.parametrize("method", ["correlation", "regression"])
def test_dependence_that_may_be_chance_bars_no_method_from_a_pilot(method):
    pilot = scenarios.pilot(faint_wave(), "y ~ x | 1", effect=0.3)
    assert pilot.layout.time and any("may be chance" in note for note in pilot.notes)
    both = [method, f"{method}(dependence='ignore', name='ignoring')"]
    rows = run(Study(pilot, both, n=100, replicates=5), workers=0, progress=False).replicates()
    assert rows.pvalue.notna().all()
    assert sorted(rows.pvalue[rows.method == method]) == sorted(rows.pvalue[rows.method != method])
    with pytest.raises(InputError, match="needs independent rows"):
        Study(scenarios.pilot(orders(), "y ~ x1 | z"), method, n=100)


def factorial(seed, noise=lambda rng: rng.normal(size=320)):
    """Three factors with an effect each, typed in standard order."""
    row = np.arange(320)
    table = pd.DataFrame({"a": row % 4, "b": row // 4 % 2, "c": row // 8 % 5})
    effects = 0.3 * table.a + 0.6 * table.b + 0.3 * (table.c - 1) ** 2
    return table.assign(y=effects + noise(np.random.default_rng(seed)))


def test_an_experiment_typed_in_blocks_is_not_taken_for_a_series():
    found = [analyze(factorial(seed), "y ~ a + b + c | 1", "gcm") for seed in range(10)]
    assert sum((one.pvalue < 0.05).all() and not one.notes for one in found) >= 8


def test_unless_its_noise_is_one():
    table = factorial(1, lambda rng: SERIES["AR 0.8"](rng, (320,)))
    assert "follow each other" in analyze(table, "y ~ a + b + c | 1", "gcm").notes[0]


@pytest.mark.parametrize("doses", [[0, 1], [0, 0, 1, 1], [0, 10, 20]], ids=str)
def test_lost_rows_do_not_set_a_signal_against_its_place_in_the_cluster(doses):
    rng, subject = np.random.default_rng(1), np.arange(60).repeat(len(doses))
    x = np.tile(doses, 60)
    y = rng.normal(0, 2, 60)[subject] + x / x.max() + rng.normal(size=len(x))
    for seed in range(5):
        table = pd.DataFrame({"subject": subject, "x": x, "y": y})
        table = table.sample(frac=0.9, random_state=seed).sort_index()
        formula = "y ~ x | cluster(subject)"
        found, declared = analyze(table, formula), analyze(table, formula, dependence="declared")
        assert found.pvalue[0] == pytest.approx(declared.pvalue[0])


def pupils(seed, treated):
    """Eight schools of four classes, with no link. Whole schools or classes are `treated`."""
    rng, classes = np.random.default_rng(seed), np.arange(32).repeat(15)
    units = {"school": classes // 4, "class_id": classes}
    arm = rng.permutation(units[treated].max() + 1)[units[treated]] % 2
    score = 0.6 * rng.normal(size=32)[classes] + rng.normal(size=480)
    return pd.DataFrame({**units, "arm": arm, "score": score})


@pytest.mark.parametrize("treated", ["school", "class_id"])
@pytest.mark.parametrize("seed", range(3))
def test_of_nested_clusters_those_that_were_treated_whole_are_the_units(treated, seed):
    table = shuffled(pupils(seed, treated))
    declared = analyze(table, f"score ~ arm | cluster({treated})")
    assert same(analyze(table, "score ~ arm | 1"), declared)
