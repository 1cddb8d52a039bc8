"""Counted cells give what their rows would."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from simstudy import InputError, analyze, methods, scenarios
from simstudy.analysis.running import Settings, run_method
from simstudy.tables import read_table

NUMBERS = ["pvalue", "estimate", "se", "low", "high", "rows_used"]


def cells_of(seed=1, signal=("drug", "placebo"), outcome=("no", "yes"), most=60):
    levels = {"z": ["a", "b", "c"], "x": signal, "y": outcome}
    cells = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    return cells.assign(Freq=np.random.default_rng(seed).integers(0, most, len(cells)))


def rows_of(cells):
    return cells.loc[cells.index.repeat(cells.Freq)].drop(columns="Freq").reset_index(drop=True)


SHAPES = {
    "two by two": cells_of(),
    "few rows": cells_of(most=4),
    "a rare event": cells_of().assign(Freq=[900, 2, 40, 3, 700, 0, 30, 2, 800, 1, 1, 0]),
    "categories": cells_of(signal=list("pqr"), outcome=list("stuv")),
    "ratings": cells_of(signal=np.arange(20.0), outcome=[1, 2, 3, 4, 5], most=9),
    "arms and ratings": cells_of(outcome=[1, 2, 3, 4, 50]),
    "skewed": cells_of(signal=[0, 1, 30], outcome=[0, 2, 60]).assign(
        Freq=[500, 50, 1, 60, 5, 0, 2, 1, 1] * 3
    ),
    "gaps": cells_of(signal=[0, 1, 2, np.nan], outcome=[0, 1, np.nan]),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("z", ["z", "1"])
def test_the_default_analysis_is_that_of_the_rows(shape, z):
    counted = analyze(SHAPES[shape], f"y ~ x | {z} + count(Freq)", margin=0.1)
    written = analyze(rows_of(SHAPES[shape]), f"y ~ x | {z}", margin=0.1, dependence="declared")
    pd.testing.assert_frame_equal(counted.verdicts, written.verdicts)


@pytest.mark.parametrize("shape", SHAPES)
def test_methods_that_weigh_cells_agree_with_the_rows(shape):
    cells = SHAPES[shape].dropna(subset="y").query("Freq > 0")
    rows = read_table(cells, "y ~ x | z + count(Freq)")
    first = ~rows.frame.index.duplicated()
    weighed = replace(rows, frame=rows.frame[first], counts=cells.Freq.astype(float))
    chosen = [methods.auto(), methods.omnibus()]
    chosen += [methods.gcm(), methods.gcm(interval="delta")] * (shape != "categories")
    for method in chosen:
        found, wanted = (
            run_method(method, table, Settings("holm", None, 1, 0.05))[0]
            for table in (weighed, rows)
        )
        for name in NUMBERS:
            np.testing.assert_allclose(getattr(found, name), getattr(wanted, name), 1e-7, 1e-14)


def test_a_billion_rows_need_no_memory_of_their_own():
    table = np.array([[300_000_000, 200_000_000], [299_960_000, 200_040_000]])
    cells = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": table.ravel()})
    analyze(cells, "y ~ x | count(n)")  # compiles
    tracemalloc.start()
    found = analyze(cells, "y ~ x | count(n)")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert (found.rows_used[0], found.estimate[0]) == (10**9, pytest.approx(8e-5))
    assert found.pvalue[0] == pytest.approx(chi2_contingency(table, False).pvalue, rel=1e-3)
    with pytest.raises(InputError, match="'cci' needs every counted row in memory"):
        analyze(cells, "y ~ x | count(n)", "cci")


def test_a_method_that_cannot_weigh_is_given_the_rows():
    cells = cells_of(signal=[0, 1, 2], most=200_000)
    found = analyze(cells, "y ~ x | z + count(Freq)", lambda x, y, z, rng: 1 / len(y))
    assert found.evidence.table.counts is not None
    assert found.pvalue[0] == 1 / cells.Freq.sum()


def test_a_pilot_is_that_of_the_rows():
    counted = scenarios.pilot(cells_of(), "y ~ x | z + count(Freq)", effect=0.05)
    written = scenarios.pilot(rows_of(cells_of()), "y ~ x | z", effect=0.05, dependence="declared")
    pd.testing.assert_frame_equal(counted.sample(300).to_frame(), written.sample(300).to_frame())


def test_the_report_is_that_of_the_rows(tmp_path):
    cells = SHAPES["ratings"]
    analyze(cells, "y ~ x | z + count(Freq)", out=tmp_path / "a")
    analyze(rows_of(cells), "y ~ x | z", dependence="declared", out=tmp_path / "b")
    counted, written = ((tmp_path / name / "report.md").read_text() for name in "ab")
    assert counted.replace(" + count(Freq)", "") == written


def test_the_report_of_a_large_table_says_what_it_scaled(tmp_path):
    cells = cells_of(most=10**8)
    analyze(cells, "y ~ x | z + count(Freq)", out=tmp_path)
    text = (tmp_path / "report.md").read_text()
    assert f"{cells.Freq.sum():,} rows, 1 signal" in text
    assert "scaled down to 1,000,000, in proportion" in text


def test_counted_cells_in_clusters():
    cells = pd.concat([cells_of(seed).assign(clinic=seed) for seed in range(8)], ignore_index=True)
    counted = analyze(cells, "y ~ x | z + cluster(clinic) + count(Freq)")
    written = analyze(rows_of(cells), "y ~ x | z + cluster(clinic)", dependence="declared")
    assert counted.summary() == written.summary()


@pytest.mark.parametrize("name", ["Freq", "n", "students"])
@pytest.mark.parametrize("formula", ["y ~ x | z", "y ~ . | z", "y ~ x | 1"])
def test_undeclared_counts_are_refused(name, formula, tmp_path):
    cells_of().rename(columns={"Freq": name}).to_csv(tmp_path / "t.csv")
    with pytest.raises(InputError, match=rf"count\({name}\).*count\(1\)"):
        read_table(tmp_path / "t.csv", formula)
    assert read_table(tmp_path / "t.csv", f"{formula} + count(1)").n == 12


@pytest.mark.parametrize("cell", ["1,200", ""])
def test_undeclared_counts_in_other_spellings(cell):
    cells = cells_of().astype({"Freq": "str"})
    cells.loc[3, "Freq"] = cell
    with pytest.raises(InputError, match=r"count\(Freq\)"):
        read_table(cells, "y ~ x | z")


def test_a_count_that_is_measured_is_not_doubted():
    assert read_table(cells_of(), "Freq ~ x | z").n == 12
    people = rows_of(cells_of())
    assert read_table(people.assign(count=people.index % 9), "y ~ x | z").n == len(people)


@pytest.mark.parametrize("count", [-1, 0.5, np.nan, "many"])
def test_what_is_no_count_is_refused(count):
    cells = cells_of().astype({"Freq": object})
    cells.loc[3, "Freq"] = count
    with pytest.raises(InputError, match="Row 3, column 'Freq'"):
        read_table(cells, "y ~ x | count(Freq)")


def test_margins_and_units_are_left_out(tmp_path):
    cells = cells_of().query("z == 'a'")
    wide = cells.pivot_table("Freq", "x", "y", "sum", margins=True, margins_name="Sum")
    text = wide.stack().rename("Freq").to_csv().replace("\n", "\n,,persons\n", 1)
    (tmp_path / "t.csv").write_text(text)
    assert read_table(tmp_path / "t.csv", "y ~ x | count(Freq)").n == cells.Freq.sum()


@pytest.mark.parametrize("given", ["z + ", ""])
def test_columns_that_describe_cells_are_not_clusters(given):
    cells = cells_of(1)
    places = np.arange(len(cells))
    described = cells.assign(id=places + 1, cell=places, pct=places // 2 * 7)
    described["remark"] = pd.array([None] * len(cells), "string")
    plain, found = (analyze(t, f"y ~ x | {given}count(Freq)") for t in (cells, described))
    assert found.pvalue[0] == plain.pvalue[0]
