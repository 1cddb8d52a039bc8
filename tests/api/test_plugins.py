import sys

import numpy as np
import pandas as pd
import pytest
from helpers import row_of, run_here

import simstudy
from simstudy import methods, scenarios


def trial(n, rng, effect=0.3, sites=("a", "b")):
    site, age = rng.choice(sites, n), rng.normal(size=n)
    dose, other = age + rng.normal(size=(2, n))
    response = age + effect * (dose - age) + rng.normal(size=n)
    return pd.DataFrame({"Y": response, "dose": dose, "other": other, "age": age, "site": site})


def test_a_scenario_declares_its_truth_and_sweeps_its_keywords():
    swept = scenarios.plugin(
        trial,
        formula="Y ~ . | age + site",
        linked="dose",
        truth={"dose": "effect"},
        effect=[0, 0.4],
        sites=["a", "b", "c"],
    )
    summary = run_here(swept, "gcm", 200, 60).summary().query("signal != 'any'")
    assert summary["reading"].tolist() == ["size", "size", "power", "size"]
    assert summary["truth"].tolist() == [0, 0, 0.4, 0]
    assert summary["bias"].abs().max() < 0.06


def test_without_a_declaration_the_reading_is_unknown():
    scenario = scenarios.plugin(trial, formula="Y ~ dose | age")
    assert set(run_here(scenario, "gcm", replicates=3).summary()["reading"]) == {"unknown"}


def test_a_method_gets_arrays_a_typed_frame_and_its_keywords():
    def inspects(x, y, z, rng, answer=1.0):
        assert (x.shape, y.shape, x.dtype) == ((60,), (60,), np.float64)
        assert z.dtypes.astype(str).to_dict() == {"age": "float64", "site": "category"}
        return answer

    scenario = scenarios.plugin(trial, formula="Y ~ dose | age + site", linked=[])
    rows = run_here(
        scenario, methods.plugin(inspects, answer=[0.2, 0.3]), replicates=2
    ).replicates()
    assert rows[["answer", "pvalue"]].to_numpy().tolist() == [[0.2, 0.2]] * 2 + [[0.3, 0.3]] * 2


def test_a_method_declares_its_null_and_scope():
    @simstudy.declare(null="mean", scope="joint")
    def together(x, y, z, rng):
        return x.shape[1] / 100

    results = run_here(scenarios.variance_only(), together, replicates=2)
    assert row_of(results.summary(), signal="all")["reading"] == "blind_spot"
    assert results.replicates()["pvalue"].tolist() == pytest.approx([0.12] * 2)


def test_linked_is_spelt_as_freely_as_the_formula():
    scenario = scenarios.plugin(trial, formula="y ~ Dose | age", linked="Dose", truth={"Dose": 1})
    assert (scenario.truth.linked, scenario.truth.value("beta", "dose")) == (["dose"], 1)


def test_a_list_is_no_sweep_where_the_annotation_asks_for_one():
    def lagged(x, y, z, rng, lags: "list[int] | None" = None):
        return 0.5

    assert methods.plugin(lagged, lags=[1, 2]).settings == {"lags": [1, 2]}


@pytest.mark.parametrize(
    ("kind", "imports"),
    [
        ("kit/t.py:test", "from . import helper"),
        ("kit.t:test", "from . import helper"),
        ("kit/t.py:test", "from kit import helper"),
        ("kit/t.py:test", "import importlib; helper = importlib.import_module('kit.helper')"),
        ("kit/t.py:test", "import sys; sys.path.append(__file__[:-4] + 'lib'); import helper2"),
    ],
)
def test_helpers_are_found_and_their_edits_noticed(kind, imports, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", sys.path.copy())
    name = "helper2" if "helper2" in imports else "helper"
    (tmp_path / "kit" / "lib").mkdir(parents=True)
    (tmp_path / "kit" / "__init__.py").touch()
    (tmp_path / "kit" / "t.py").write_text(f"{imports}\ndef test(x, y, z, rng): return {name}.P")
    file = tmp_path / "s.toml"
    file.write_text(f"n = 20\nreplicates = 1\nscenario = 'null'\nmethod = '{kind}'")
    for pvalue in (0.25, 0.125):
        for helper in ("helper.py", "lib/helper2.py"):
            (tmp_path / "kit" / helper).write_text(f"P = {pvalue}")
        rows = simstudy.run(file, tmp_path / "out", workers=0).replicates()
        assert set(rows["pvalue"]) == {pvalue}


def test_a_plugin_that_keeps_state_is_not_taken_for_edited(tmp_path):
    calls = []

    def counts(x, y, z, rng):
        calls.append(len(x))
        return 0.5

    for replicates in (5, 8, 8):
        run_here("null(signals=1)", counts, replicates=replicates, out=tmp_path)
    assert len(calls) == 8


def test_a_scenario_s_data_file_is_noticed_and_an_unseeded_scenario_resumes(tmp_path, capsys):
    file = tmp_path / "slope.txt"

    def from_file(n, rng):
        return trial(n, rng, float(file.read_text()))

    def unseeded(n, rng):
        return trial(n, np.random.default_rng())

    notes = []
    for slope in ("0", "1"):
        file.write_text(slope)
        both = [scenarios.plugin(f, formula="Y ~ dose | age") for f in (from_file, unseeded)]
        simstudy.run(simstudy.Study(both, "gcm", 60, 3), tmp_path / "out", workers=0)
        notes.append(capsys.readouterr().err)
    assert "scenario 'from_file' changed" in notes[1]
    assert "3 of 6 replicates are stored" in notes[1]


def test_a_name_that_is_no_function_is_refused(tmp_path):
    (tmp_path / "p.py").write_text("K = 3")
    with pytest.raises(simstudy.InputError, match="not 3"):
        methods.plugin(f"{tmp_path}/p.py:K")


def test_a_category_that_turns_up_late_is_never_taken_for_a_number():
    def data(n, rng):
        x = np.resize(["p", "q", "r"] if n == 60 else ["p", "q"], n)
        return pd.DataFrame({"y": rng.normal(size=n), "x": x, "z": rng.choice(["a", "b"], n)})

    rows = run_here(scenarios.plugin(data), ["gcm", lambda x, y, z, rng: 0.5], 60, 1).replicates()
    assert "'x' has 3 categories" in rows["error"][0]
    assert rows["pvalue"][1] == 0.5


def test_two_categories_arrive_as_0_and_1():
    def data(n, rng):
        return pd.DataFrame({"y": rng.choice(["no", "yes"], n), "x": rng.choice(list("abc"), n)})

    def inspects(x, y, z, rng):
        return 0.5 * (set(y) == {0, 1} and set(x) == set("abc"))

    scenario = scenarios.plugin(data, formula="y ~ x | 1")
    assert run_here(scenario, inspects, replicates=2).replicates()["pvalue"].tolist() == [0.5] * 2
