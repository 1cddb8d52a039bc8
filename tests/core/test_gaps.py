from dataclasses import replace

import numpy as np
import pytest
from helpers import on_frame

from simstudy import methods, scenarios
from simstudy.core import gaps
from simstudy.core.formula import parse_formula
from simstudy.core.frames import data_from_frame
from simstudy.core.method import Context


@pytest.fixture
def frame():
    frame = scenarios.linear(effect=0.3, signals=4).sample(120).to_frame()
    frame.loc[:4, "y"] = frame.loc[50:52, "z"] = np.nan
    frame.loc[10:29, ["x1", "x3"]] = np.nan
    frame.loc[frame.z == "basketball", "x2"] = np.nan
    return frame


def available(method, frame, **context):
    data = data_from_frame(frame, parse_formula("y ~ . | z").against(frame.columns))
    context = Context(method.tested(data.layout), **context)
    return gaps.test_available(method, data.as_batch(), context)


@pytest.mark.parametrize(
    "method", [methods.gcm(), methods.omnibus(), methods.gcm(signals=["x2", "x3"])], ids=repr
)
def test_a_signals_gaps_cost_only_that_signal(method, frame):
    rows = available(method, frame)
    assert rows.errors is None
    for output, name in enumerate(method.signals or ["x1", "x2", "x3", "x4"]):
        own = frame[["y", "z", name]].dropna()
        alone = on_frame(replace(method, signals=None), own, "y ~ . | z")
        assert rows["pvalue"][0, output] == pytest.approx(alone["pvalue"][0, 0], rel=1e-9)


@pytest.mark.parametrize(
    "method", [methods.gcm(given="others"), methods.residual_model(learner="linear")], ids=repr
)
def test_methods_of_all_signals_take_complete_rows(method, frame):
    complete = on_frame(method, frame.dropna(), "y ~ . | z")
    np.testing.assert_allclose(available(method, frame)["pvalue"], complete["pvalue"])


def test_too_few_rows_fail_that_signal_alone(frame):
    frame.loc[7:, "x4"] = np.nan
    rows = available(methods.gcm(), frame)
    assert rows.messages[0].tolist() == [None, None, None, gaps.TOO_FEW_VALUES]
    assert available(methods.gcm(), frame.dropna().head(0)).failed.all()


def test_the_watch_hears_each_output_by_its_own_number(frame):
    def watch(replicate, output):
        return "it crashed" if (replicate, output) == (7, 2) else None

    rows = available(methods.plugin(lambda x, y, z, rng: 0.5), frame, first=7, watch=watch)
    assert rows.failed[0].tolist() == [False, False, True, False]


def test_cluster_and_time_follow_their_rows():
    data = scenarios.null(signals=1).sample(20)
    batch = replace(data, cluster=np.arange(20) // 5, time=np.arange(20.0)).as_batch()
    assert not batch.gaps
    kept = batch.sets(0, 1).rows(np.array([[3, 7, 19]])).dataset(0).rows(np.array([0, 1, 1], bool))
    assert (kept.cluster.tolist(), kept.time.tolist()) == ([1, 3], [7, 19])
    assert kept.y.tolist() == data.y[[7, 19]].tolist()
