"""Plug-ins that crash, hang, and start processes and threads of their own."""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from helpers import command, run_here

import simstudy
from simstudy import InputError, scenarios

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="the sandbox needs fork")

STUDY = "n = 30\nreplicates = 2\ntimeout = 2\nscenario = '{}'\nmethod = '{}'\n"
IMPORTS = "import ctypes, os, subprocess, time\nfrom concurrent.futures import *\n"
LITTERERS = {
    "SIGSEGV": "pool = ProcessPoolExecutor(2); pool.submit(abs, 1).result(); ctypes.string_at(0)",
    "timed out": "subprocess.run(['sh', '-c', 'sleep 600 & sleep 600'])",
    "status 3": "subprocess.run(['sh', '-c', 'sleep 600 &'], start_new_session=True); os._exit(3)",
    "": "subprocess.Popen(['sleep', '600']); return 0.5",
}


def working_in(folder):
    processes = psutil.process_iter(["cwd", "cmdline"])
    return [process.info["cmdline"] for process in processes if process.info["cwd"] == str(folder)]


@pytest.mark.parametrize("message", LITTERERS, ids=lambda message: message or "no failure")
def test_a_plugin_s_whole_process_tree_ends_with_it(tmp_path, message):
    body = f"os.chdir({str(tmp_path)!r}); {LITTERERS[message]}"
    (tmp_path / "m.py").write_text(f"{IMPORTS}def test(x, y, z, rng): {body}")
    (tmp_path / "s.toml").write_text(STUDY.format("null(signals=1)", "m.py:test"))
    rows = simstudy.run(
        tmp_path / "s.toml", workers=1 if message == "SIGSEGV" else None
    ).replicates()
    assert [message in error for error in rows["error"].fillna("")] == [True, True]
    assert rows["pvalue"].notna().all() == (not message)
    time.sleep(0.2)
    assert working_in(tmp_path) == []


def test_a_plugin_that_has_started_openmp_threads_works(tmp_path):
    (tmp_path / "m.py").write_text(
        "import numba, numpy as np\n"
        "@numba.njit(parallel=True)\n"
        "def total(x): return (x * 0).sum()\n"
        "total(np.ones(9))\n"
        "def test(x, y, z, rng): return 0.5 + total(x)\n"
    )
    (tmp_path / "s.toml").write_text(STUDY.format("null(signals=1)", "m.py:test"))
    assert command("run", "s.toml", cwd=tmp_path).returncode == 0
    assert simstudy.load_results(tmp_path / "out/s").replicates()["pvalue"].tolist() == [0.5] * 2


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def data(n, rng): time.sleep(600)", "timed out after 2 s"),
        ("def data(n, rng): ctypes.PyDLL(None).sleep(600)", "timed out after 2 s"),
        ("def data(n, rng): ctypes.string_at(0)", "SIGSEGV"),
        ("ctypes.string_at(0)", "SIGSEGV"),
    ],
    ids=["hang", "hang in compiled code", "crash", "crash on import"],
)
def test_a_scenario_that_hangs_or_crashes_as_the_study_loads_gets_a_message(cli, code, message):
    Path("m.py").write_text(IMPORTS + code)
    Path("s.toml").write_text(STUDY.format("m.py:data", "gcm"))
    status, _, notes = cli("run", "s.toml")
    assert status == 2
    assert "failed when it was first tried" in notes
    assert message in notes


def test_in_python_the_study_s_timeout_or_the_plugin_s_own_limits_its_trial():
    def hangs(n, rng):
        time.sleep(600)

    with pytest.raises(InputError, match=r"timed out after 0\.3 s"):
        simstudy.Study(hangs, "gcm", 30, timeout=0.3)
    with pytest.raises(InputError, match=r"timed out after 0\.2 s"):
        scenarios.plugin(hangs, trial_timeout=0.2)


def test_a_scenario_s_gaps_and_dates_are_read_as_a_table_s():
    def untidy(n, rng):
        y, x, age = rng.normal(size=(3, n))
        frame = pd.DataFrame({"y": y, "x": x, "age": np.where(age > 1, pd.NA, age)})
        days = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.permutation(n), "D")
        return frame.assign(day=days, site=rng.choice(["a", "b", ""], n))

    scenario = scenarios.plugin(untidy, formula="y ~ x | age + day + site")
    assert [column.levels for column in scenario.layout.conditions] == [None, None, ("a", "b")]
    table = scenario.sample(200).to_frame()
    found = simstudy.analyze(table, "y ~ x | age + day + site", "gcm")["pvalue"].tolist()
    assert run_here(scenario, "gcm", 200, 1).replicates()["pvalue"].tolist() == pytest.approx(found)


@pytest.mark.parametrize(("term", "sign"), [("arm", 1), ("C(arm, reference='drug')", -1)])
def test_a_scenario_s_two_labels_are_ordered_as_a_table_s(term, sign):
    def trial(n, rng):
        arm = np.resize(["drug", "placebo"], n)
        return pd.DataFrame({"y": 5 * (arm == "drug") + rng.normal(size=n), "arm": arm})

    rows = run_here(scenarios.plugin(trial, formula=f"y ~ {term} | 1"), "gcm", 200, 1).replicates()
    assert rows["estimate"][0] == pytest.approx(5 * sign, abs=0.5)


def test_a_scenario_may_lose_rows_and_values():
    def patchy(n, rng):
        frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["y", "a", "b"]).head(n - 10)
        frame.loc[:4, "y"], frame.loc[5:11, "b"] = None, None
        return frame

    scenario = scenarios.plugin(patchy, formula="y ~ a + b | 1", linked=[])
    results = run_here(scenario, lambda x, y, z, rng: len(x) / 100, 60, 1)
    assert results.replicates()["pvalue"].tolist() == [0.45, 0.38]
    assert results.report().exists()
