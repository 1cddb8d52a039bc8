import numpy as np
import pytest
from helpers import row_of, run_here
from made_up import EFFECT, made_up
from sklearn.metrics import roc_auc_score

from simstudy import InputError, methods


def test_differences_match_naive_ones_on_the_shared_replicates():
    results = made_up(1, 300, signals=2, failing=0.1, other=250)
    median = {"median": lambda rows: rows.estimate.median()}
    asked = ["rejection_rate", "rmse", "relative_precision", "auc", median]
    table = results.compare("a", "b", measures=asked).query("effect > 0 and signal == 'x1'")
    rows = results.replicates().query("signal == 'x1'")
    wide = rows.pivot(
        index="replicate", columns=["effect", "method"], values=["pvalue", "estimate"]
    )
    p, null = (wide["pvalue"][effect].dropna() for effect in (EFFECT, 0))
    b = wide["estimate"][EFFECT].dropna()
    labels = np.r_[np.ones(len(p)), np.zeros(len(null))]
    auc = {m: roc_auc_score(labels, -np.r_[p[m], null[m]]) for m in "ab"}
    hits, rmse = (p <= 0.05) * 1.0, np.sqrt(((b - EFFECT) ** 2).mean())
    assert dict(zip(table["measure"], table["difference"], strict=True)) == pytest.approx(
        {
            "rejection_rate": (hits["a"] - hits["b"]).mean(),
            "rmse": rmse["a"] - rmse["b"],
            "relative_precision": b["b"].var() / b["a"].var() - 1,
            "auc": auc["a"] - auc["b"],
            "median": b["a"].median() - b["b"].median(),
        }
    )
    rate = row_of(table, measure="rejection_rate")
    assert rate["difference_mcse"] == pytest.approx((hits["a"] - hits["b"]).sem())
    assert (rate["replicates"], rate["failed"]) == (250, 250 - len(p))


def test_a_copy_of_a_method_differs_by_exactly_nothing():
    results = run_here("linear(signals=1)", ["gcm", methods.gcm(name="copy")], replicates=30)
    table = results.compare("gcm", "copy", measures="all")
    assert {"bias", "coverage", "size_adjusted_power"} <= set(table["measure"])
    assert table[["difference", "difference_mcse"]].abs().max().tolist() == [0, 0]


def test_a_joint_test_is_set_against_the_corrected_rate_of_any():
    joint = methods.plugin(lambda x, y, z, rng: rng.random(), scope="joint", name="joint")
    results = run_here("linear(effect=0.4, signals=3)", ["gcm", joint])
    [row] = results.compare("gcm", "joint").itertuples()
    assert (row.signal, row.measure) == ("any/all", "adjusted_rate")
    assert row.first == row_of(results.summary(), signal="any")["adjusted_rate"]


def test_what_cannot_be_compared_is_explained():
    results = made_up(1, 20, stops_early=True)
    table = results.compare("a", "b", alpha=0.1).query("effect > 0 and signal == 'x1'")
    assert "stops permuting" in row_of(table, measure="rejection_rate")["note"]
    assert set(table.dropna(subset="difference")["measure"]) == {"bias", "empirical_se", "rmse"}
    failed = made_up(1, 20, failing=1).compare("a", "b", measures="rejection_rate")
    assert failed["note"].str.contains("no replicate has a result").tolist() == [True] * 4
    for names, message in ((("a", "c"), "Unknown method"), (("a", "a"), "two different")):
        with pytest.raises(InputError, match=message):
            results.compare(*names)
