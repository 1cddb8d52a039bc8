"""Every kernel gives the same results as plain Python."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy import methods, scenarios
from simstudy.analysis.running import done_once
from simstudy.core import gaps
from simstudy.core.method import Context
from simstudy.core.streams import stream
from simstudy.learners import make_learner
from simstudy.support.compiled import kernel, small_work_uncompiled

NUMBERS = ["statistic", "pvalue", "estimate", "low", "high"]
CLOSE = 1e-5  # sums along time are in single precision, and compiled in another order


def learners():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(110, 4)).round(1)
    y, forest = x[:, 0] + rng.normal(size=110), make_learner("rf", {"n_estimators": 2})
    classes = np.digitize(y, [-0.5, 0.5])
    yield "mean", forest.fit_predict(x, y, x[:9], seed=1)
    yield "median", forest.fit_predict(x, y, x[:9], target="median", seed=1)
    yield "classes", forest.fit(x, classes, target="probabilities", classes=3, seed=1)(x[:9])
    yield "shap", forest.contributions(x, y, x[:2], seed=1)
    yield "knn", make_learner("knn").fit_predict(x, y, x[:9] + 0.013, seed=1)


def studies():
    """Each draws one data set and tests it."""
    usual, one = [methods.regression(), methods.auto()], {"signals": 1}
    for name, scenario, chosen in (
        ("groups", scenarios.linear(signals=2, dropout=0.1), [methods.gcm_per_group(), *usual]),
        ("curves", scenarios.normal_confounders(), usual),
        ("time", scenarios.linear(autocorrelation=0.7, outcome="count", **one), [methods.auto()]),
        ("clusters", scenarios.trial(icc=0.2, cluster_size=5), [methods.mixed(), *usual]),
        ("binary", scenarios.trial(outcome="binary", baseline=0.2), [methods.logistic(), *usual]),
        ("counts", scenarios.linear(outcome="count", **one), [methods.poisson(), *usual]),
    ):
        batch = scenario.draw(60, 1, stream(1))
        yield name, batch.y
        for method in chosen:
            rows = gaps.test_available(method, batch, Context(method.tested(batch.layout)))
            assert not rows.failed.any(), (name, method.name, rows.messages)
            yield f"{method.name} on {name}", [rows[number] for number in NUMBERS]


def results():
    return dict([*learners(), *studies()])


def test_the_package_gives_the_same_results_with_numba_switched_off():
    code = "import pickle, sys, test_uncompiled as t; pickle.dump(t.results(), sys.stdout.buffer)"
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    done = subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", code],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": paths},
        stdout=subprocess.PIPE,
        check=True,
    )
    plain = pickle.loads(done.stdout)
    for name, compiled in results().items():
        np.testing.assert_allclose(plain[name], compiled, rtol=CLOSE, atol=1e-12, err_msg=name)


@pytest.mark.parametrize(
    "formula",
    ["y ~ x + rare + level | g", "event ~ rare + skewed | g", "y ~ x | g + cluster(c)", "walk ~ x"],
)
def test_a_command_finds_what_a_call_finds(formula):
    rng, n = np.random.default_rng(2), 120
    table = pd.DataFrame({"g": rng.choice(["a", "b", "c"], n), "c": np.arange(n) // 6})
    table["x"], table["y"] = rng.normal(size=(2, n)).cumsum(axis=1) % 3
    table["event"], table["rare"] = rng.random((2, n)) < 0.08
    table["skewed"], table["level"] = rng.lognormal(0, 2, n), rng.choice(["p", "q", "r"], n)
    table["walk"] = rng.normal(size=n).cumsum()
    formula += "" if "|" in formula else " | 1"
    with done_once():
        once = simstudy.analyze(table, formula)
    usual = simstudy.analyze(table, formula)
    assert once.pvalue.notna().all() and once.notes == usual.notes
    pd.testing.assert_frame_equal(once[NUMBERS], usual[NUMBERS], rtol=CLOSE)


def _add_inverse(values, number):
    values += 1
    values[0] += 1 / number


def test_a_kernel_is_compiled_once_it_has_been_handed_many_values():
    add_inverse, values = kernel(_add_inverse), np.zeros(20_000)
    with small_work_uncompiled(__name__):
        for compiled in (False, False, True):
            add_inverse(values, 2.0)
            assert bool(add_inverse.compiled.signatures) == compiled
    assert values[:2].tolist() == [4.5, 3]


def test_what_plain_python_refuses_is_done_afresh_in_machine_code():
    values = np.zeros(2)
    with small_work_uncompiled(__name__):
        kernel(_add_inverse)(values, 0.0)
    assert values.tolist() == [np.inf, 1]
