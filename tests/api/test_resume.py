import os
import shutil
import time

import numpy as np
import pandas as pd
import pytest
from helpers import row_of, run_here, same_rows

import simstudy
from simstudy import InputError, methods, scenarios
from simstudy.engine.runner import Engine

LINEAR = scenarios.linear(signals=1)
STUDY = """n = 40
replicates = 6
[[scenario]]
kind = "linear"
signals = 1
[[method]]
kind = "mine.py:test"
"""


def counting(log, stop_after=None):
    """A test that logs its calls in a file, which is no part of what identifies it."""

    def logged(x, y, z, rng):
        with log.open("a") as file:
            file.write(".")
        if log.with_name("stop").exists() and log.stat().st_size > stop_after:
            raise KeyboardInterrupt
        return rng.random()

    return logged


def test_extending_runs_only_what_is_missing_and_deletes_nothing(tmp_path):
    log, out, null = tmp_path / "calls", tmp_path / "out", scenarios.null(signals=1)
    files = set()
    for tests, replicates, calls in (
        ([], 50, 50),
        ([methods.gcm()], 50, 50),
        ([methods.gcm()], 80, 80),
        ([methods.gcm()], 30, 80),
        ([], 80, 80),
    ):
        results = run_here(null, [counting(log), *tests], 40, replicates, out)
        assert log.stat().st_size == calls
        assert set(simstudy.load_results(out).summary()["replicates"]) == {replicates}
        assert files <= (files := set(out.rglob("*.parquet")))
    same_rows(results, run_here(null, counting(log), 40, 80))


def test_an_interrupted_study_says_so_and_resumes_to_the_same_rows(tmp_path):
    log, out = tmp_path / "calls", tmp_path / "out"
    test = counting(log, stop_after=120)
    (tmp_path / "stop").touch()
    with pytest.raises(KeyboardInterrupt):
        run_here(LINEAR, test, 40, 200, out)
    stopped = simstudy.load_results(out)
    row = row_of(stopped.summary(), signal="x1")
    saved, rate = row["replicates"], row["rejection_rate"]
    assert 0 < saved <= 120
    assert row["rejection_mcse"] == pytest.approx(np.sqrt(rate * (1 - rate) / saved))
    text = stopped.report().with_suffix(".md").read_text()
    assert "incomplete" in text
    assert f"{saved} of 200" in text
    (tmp_path / "stop").unlink()
    resumed = run_here(LINEAR, test, 40, 200, out)
    assert log.stat().st_size == 121 + 200 - saved
    same_rows(resumed, run_here(LINEAR, test, 40, 200))


def test_a_changed_parameter_is_named_and_never_mixed(tmp_path, capsys):
    run_here(scenarios.linear(effect=0.1), "gcm", out=tmp_path)
    changed = run_here(scenarios.linear(effect=0.3), "gcm", out=tmp_path)
    assert "effect was 0.1 and is 0.3" in capsys.readouterr().err
    same_rows(changed, run_here(scenarios.linear(effect=0.3), "gcm"))
    run_here(scenarios.linear(effect=0.1), "gcm", out=tmp_path)
    assert "50 of 50 replicates are stored" in capsys.readouterr().err


@pytest.mark.parametrize("edited", ["mine", "helper", "lazy"])
def test_an_edited_plugin_or_helper_is_named_and_never_mixed(tmp_path, capsys, edited):
    (tmp_path / "s.toml").write_text(STUDY)
    (tmp_path / "helper.py").write_text("A = 0.1")
    (tmp_path / "lazy.py").write_text("B = 0.1")
    (tmp_path / "mine.py").write_text(
        "import helper\ndef test(x, y, z, rng):\n import lazy\n return helper.A + lazy.B + 0.1"
    )
    simstudy.run(tmp_path / "s.toml", tmp_path / "out", workers=0)
    file = tmp_path / f"{edited}.py"
    file.write_text(file.read_text().replace("0.1", "0.5"))
    results = simstudy.run(tmp_path / "s.toml", tmp_path / "out", workers=0)
    assert results.replicates()["pvalue"].tolist() == pytest.approx([0.7] * 6)
    assert f"{edited}.py was edited" in capsys.readouterr().err


def test_an_edited_pilot_table_is_named_and_never_mixed(tmp_path, capsys, reference):
    table, out = tmp_path / "pilot.csv", tmp_path / "out"
    frame = pd.read_csv(reference / "factory.csv")
    for scale in (1, 2):
        frame.assign(scrap=scale * frame["scrap"]).to_csv(table, index=False)
        pilot = scenarios.pilot(table=str(table), formula="scrap ~ x1 | ball_type")
        results = run_here(pilot, "gcm", out=out)
    assert "pilot.csv' was edited" in capsys.readouterr().err
    same_rows(results, run_here(pilot, "gcm"))


def test_a_second_run_on_a_folder_is_refused_while_the_first_lives(tmp_path):
    with Engine(tmp_path), pytest.raises(InputError, match="Another run is using"):
        run_here(LINEAR, "gcm", out=tmp_path)
    assert len(run_here(LINEAR, "gcm", out=tmp_path).replicates()) == 50


def test_a_damaged_file_is_run_again_and_a_copied_one_counts_once(tmp_path):
    whole = run_here(LINEAR, "gcm", out=tmp_path).replicates()
    first, second, *_ = tmp_path.rglob("*.parquet")
    first.write_bytes(first.read_bytes()[:50])
    shutil.copy(second, second.with_name("copy.parquet"))
    pd.testing.assert_frame_equal(run_here(LINEAR, "gcm", out=tmp_path).replicates(), whole)


def test_a_later_format_is_refused(tmp_path):
    run_here(LINEAR, "gcm", out=tmp_path)
    (tmp_path / "store" / "format").write_text("99")
    with pytest.raises(InputError, match="format 99"):
        simstudy.load_results(tmp_path)


def test_target_mcse_is_met_reproducibly_and_spends_less_on_extreme_rates(tmp_path):
    links = scenarios.linear(effect=[0.0, 0.12, 0.5], signals=1)
    first = run_here(links, "gcm", 100, None, tmp_path, target_mcse=0.01)
    summary = first.summary().query("signal == 'x1'")
    assert summary["rejection_mcse"].max() <= 0.01
    null, middling, certain = summary["replicates"]
    assert certain < null < middling <= 2500
    run_here(links, "gcm", 100, 3000, tmp_path)
    same_rows(first, run_here(links, "gcm", 100, None, tmp_path, target_mcse=0.01))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the sandbox needs fork")
def test_a_longer_timeout_runs_again_what_timed_out(tmp_path):
    def slow(x, y, z, rng):
        time.sleep(0.4)
        return 0.5

    for timeout, failed in ((0.1, 2), (30, 0)):
        run_here(LINEAR, slow, replicates=2, out=tmp_path, timeout=timeout)
        assert row_of(simstudy.load_results(tmp_path).summary(), signal="x1")["failed"] == failed
