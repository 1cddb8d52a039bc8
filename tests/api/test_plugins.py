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
