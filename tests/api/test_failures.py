import ctypes
import os
import random
import signal
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import row_of, run_here, same_rows

import simstudy
from simstudy import InputError, RunError, methods, scenarios

NULL = scenarios.null(signals=1)


def broken(x, y, z, rng):
    raise ValueError("no <luck>")


def test_a_method_that_always_raises(tmp_path):
    results = run_here(scenarios.linear(signals=1), [broken, "gcm"], out=tmp_path)
    row = row_of(results.summary(), method="broken", signal="x1")
    assert (row["replicates"], row["failed"], row["error"]) == (50, 50, "ValueError: no <luck>")
    assert row[["rejection_rate", "rejection_low", "rejection_max", "adjusted_rate"]].isna().all()
    assert row_of(results.summary(), method="gcm", signal="x1")["failed"] == 0
    page = results.report().read_text()
    assert "broken failed in 50 of 50 tests: ValueError: no &lt;luck&gt;" in page
    assert "all failed" in page


def test_failures_redraw_nothing_and_bound_the_rate():
    def picky(x, y, z, rng):
        high = y[0] > 2
        x[:], y[:], z["z"] = 0, 0, 0  # harms no other method
        return 1 / 0 if high else rng.random() / 4

    both = run_here(NULL, [picky, "gcm"], replicates=100)
    rows = both.replicates()
    alone = run_here(NULL, "gcm", replicates=100).replicates()
    pd.testing.assert_frame_equal(rows.query("method == 'gcm'").reset_index(drop=True), alone)
    high = [NULL.sample(60, replicate=r).y[0] > 2 for r in range(100)]
    assert rows.query("method == 'picky'")["error"].notna().tolist() == high
    row = row_of(both.summary(), method="picky", signal="x1")
    hits = (rows.query("method == 'picky'")["pvalue"] <= 0.05).sum()
    assert row["rejection_rate"] == hits / (100 - sum(high))
    assert (row["rejection_min"], row["rejection_max"]) == (hits / 100, (hits + sum(high)) / 100)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (np.nan, "is NaN"),
        (1.5, r"outside \[0, 1\]"),
        (-0.1, r"outside \[0, 1\]"),
        (np.array([0.1, 0.2]), r"shape \(2,\)"),
        ((2.3, 0.01), "one number, not tuple"),
        (None, "not NoneType"),
        (True, "not bool"),
        ("0.5", "not str"),
        (simstudy.Result(0.5, interval=(1, 0)), "low end"),
        (simstudy.Result(np.nan, estimate=1), "is NaN"),
        (SystemExit(3), "SystemExit: 3"),
    ],
    ids=repr,
)
def test_a_bad_answer_fails_only_its_replicate(answer, message):
    def sometimes(x, y, z, rng):
        if rng.random() < 0.5:
            return np.float32(0.25)
        if isinstance(answer, SystemExit):
            raise answer
        return answer

    rows = run_here(NULL, sometimes, replicates=20).replicates()
    assert 0 < rows["error"].notna().sum() < 20
    assert rows["error"].dropna().str.contains(message).all()
    assert rows["pvalue"].isna().equals(rows["error"].notna())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the sandbox needs fork")
def test_crashes_and_hangs_are_counted_failures():
    def crashes(x, y, z, rng):
        return ctypes.string_at(0) if y[0] > 2.2 else 0.5

    def hangs(x, y, z, rng):
        return ctypes.PyDLL(None).sleep(600) if y[0] > 2.6 else 0.5  # holding the interpreter

    def exits(x, y, z, rng):
        return os._exit(7) if y[0] > 2.2 else 0.5

    results = run_here(NULL, [crashes, hangs, exits, "gcm"], replicates=25, workers=2, timeout=1)
    errors = results.replicates().pivot(index="replicate", columns="method", values="error")
    first = np.array([NULL.sample(60, replicate=r).y[0] for r in range(25)])
    for method, above, message in (
        ("crashes", 2.2, "SIGSEGV"),
        ("hangs", 2.6, "timed out after 1 s"),
        ("exits", 2.2, "status 7"),
    ):
        assert (first > above).any()
        assert errors[method].notna().tolist() == (first > above).tolist()
        assert errors[method].dropna().str.contains(message).all()
    assert errors["gcm"].isna().all()


def test_warnings_are_counted_and_not_printed(capsys):
    def noisy(x, y, z, rng):
        warnings.warn("ill-conditioned", stacklevel=1)
        print("chatter")
        return 0.5

    results = run_here(NULL, noisy)
    assert row_of(results.summary(), signal="x1")["warnings"] == 50
    printed = capsys.readouterr()
    assert (printed.out, "ill-conditioned" in printed.err) == ("", False)


def test_a_long_study_in_which_nothing_works_stops_at_its_trial():
    with pytest.raises(RunError, match=r"Every trial replicate failed.*no <luck>"):
        run_here(NULL, broken, replicates=10**8)


def test_a_scenario_that_sometimes_fails_fails_those_replicates_for_every_method():
    def data(n, rng):
        frame = pd.DataFrame(rng.normal(size=(n, 2)), columns=["y", "x"])
        return frame if rng.random() < 0.8 else pd.concat([frame, frame.head(3)])

    scenario = scenarios.plugin(data, formula="y ~ x | 1", linked=[])
    rows = run_here(scenario, ["gcm", "correlation"]).replicates()
    errors = rows.pivot(index="replicate", columns="method", values="error").dropna(how="all")
    assert 0 < len(errors) < 25
    assert (errors == "the scenario failed: it returned 63 rows when asked for 60").all(axis=None)


def test_a_broken_plugin_is_refused_before_any_work():
    with pytest.raises(InputError, match="ZeroDivisionError"):
        scenarios.plugin(lambda n, rng: 1 / 0)
    with pytest.raises(InputError, match=r"called with \(x, y, z\)"):
        methods.plugin(lambda x, y: 0.5)
    with pytest.raises(InputError, match="Did you mean 'draws'"):
        methods.plugin(lambda x, y, z, rng, draws=1: 0.5, drwas=3)


def test_global_generators_are_seeded_for_plugins_and_handed_back():
    def careless(x, y, z, rng):
        return (np.random.random() + random.random()) / 2

    np.random.seed(5)
    first = run_here(NULL, careless)
    assert np.random.random() == np.random.RandomState(5).random()
    same_rows(first, run_here(NULL, careless))
    assert first.replicates()["pvalue"].nunique() == 50


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the sandbox needs fork")
def test_a_kill_from_outside_fails_no_replicate(tmp_path):
    def killed_once(x, y, z, rng):
        for name, pid in (("runner", os.getpid()), ("supervisor", os.getppid())):
            if not (tmp_path / name).exists():
                (tmp_path / name).touch()
                os.kill(pid, 9)
        return 0.5

    results = run_here(NULL, killed_once, replicates=3, timeout=30)
    assert results.replicates()["pvalue"].tolist() == [0.5] * 3
    assert (tmp_path / "supervisor").exists()


def test_a_swallowed_interrupt_stops_the_run_and_is_stored_as_no_failure(tmp_path):
    def swallows(x, y, z, rng):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    try:
        with pytest.raises(KeyboardInterrupt):
            run_here(NULL, swallows, out=tmp_path)
    finally:
        signal.signal(signal.SIGINT, before)
    assert simstudy.load_results(tmp_path).replicates().empty


def test_a_slow_trial_points_at_the_timeout(monkeypatch, capsys):
    monkeypatch.setattr("simstudy.api.running._SLOW_TRIAL_SECONDS", 0)
    study = simstudy.Study(NULL, lambda x, y, z, rng: time.sleep(0.2) or 0.5, 60, 1)
    simstudy.run(study, workers=0)
    assert "set `timeout`" in capsys.readouterr().err
