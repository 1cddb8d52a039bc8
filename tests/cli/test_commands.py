import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

INTERFACE_COLUMNS = """scenario effect n method signal reading replicates failed rejection_rate
rejection_mcse rejection_low rejection_high adjusted_rate truth bias bias_mcse empirical_se
empirical_se_mcse model_se model_se_mcse rmse rmse_mcse coverage coverage_mcse interval_width
interval_width_mcse ruled_out_rate cpu_ms"""
PICKY = "def picky(x, y, z, rng):\n    assert y[0] < 2.3, 'too high'\n    return 0.5\n"


def test_init_run_and_report(cli):
    assert cli("init", "mine")[0] == 0
    status, printed, _ = cli("run", "mine/study.toml", "--replicates", 12, "--workers", 0)
    assert status == 0
    assert "blind spot" in printed
    assert printed.endswith(f"Report: {Path('out/study/report.html')}\n")
    summary = pd.read_csv("out/study/summary.csv")
    assert set(INTERFACE_COLUMNS.split()) <= set(summary.columns)
    assert (set(summary["replicates"]), summary["failed"].sum()) == ({12}, 0)

    status, _, notes = cli("init", "mine")
    assert (status, "exists already" in notes) == (2, True)
    before = Path("out/study/report.html").read_bytes()
    Path("mine/my_tests.py").unlink()
    assert cli("report", "out/study")[0] == 0
    assert Path("out/study/report.html").read_bytes() == before


def test_a_dry_run_forecasts_and_writes_nothing(cli):
    Path("s.toml").write_text("n = 50\nreplicates = 1000000\nscenario = 'null'\nmethod = 'gcm'")
    status, printed, _ = cli("run", "s.toml", "--dry-run", "--workers", 0)
    assert status == 0
    for words in ("1,000,000 replicates", "Time:", "576.0 MB", "±0.05% at a rate of 50%"):
        assert words in printed
    assert not Path("out").exists()


def test_replay_finds_the_failure_and_shows_its_traceback_and_data(cli):
    Path("t.py").write_text(PICKY)
    Path("s.toml").write_text("n = 40\nreplicates = 30\nscenario = 'null'\nmethod = 't.py:picky'")
    assert "too high" in cli("run", "s.toml", "--workers", 0)[1]
    status, printed, notes = cli("replay", "s.toml")
    assert status == 1
    assert 't.py", line 2, in picky' in notes
    assert pd.read_csv("out/s/replay.csv")["y"][0] >= 2.3
    replicate = printed.split("replicate ")[1].split(".")[0]
    sample = cli("sample", "null", "--n", 40, "--replicate", replicate)[1]
    assert sample == Path("out/s/replay.csv").read_text()


def test_sample_prints_one_data_set(cli):
    frame = pd.read_csv(io.StringIO(cli("sample", "linear(signals=2)", "--n", 400)[1]))
    assert list(frame) == ["y", "z", "x1", "x2"]
    assert frame["z"].value_counts().tolist() == [180, 140, 80]


def test_list_names_everything(cli):
    printed = cli("list")[1]
    assert all(name in printed for name in ("u_shaped", "gcm_per_group", "xgboost", "quickstart"))
    assert "correction = True" in cli("list", "GCM")[1]


@pytest.mark.parametrize(
    "line",
    [
        "run absent.toml",
        "run quickstart --replicates 0",
        "run quickstart --workers -1",
        "report absent",
        "sample lineer --n 50",
        "sample linear --n 3",
        "sample linear(effect=2) --n 50",
        "list nothing",
    ],
)
def test_bad_input_exits_2_with_a_short_message_and_no_work(cli, line):
    status, printed, notes = cli(*line.split())
    assert (status, printed, len(notes.splitlines())) == (2, "", 1)
    assert not Path("out").exists()


def test_help_loads_no_heavy_library():
    script = "import sys, simstudy.cli; print({'numpy', 'pydantic', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_replay_refuses_an_unknown_signal(cli):
    status, _, message = cli("replay", "quickstart", "--signal", "x99")
    assert (status, "Unknown signal 'x99'" in message) == (2, True)


@pytest.mark.parametrize("template", ["trial", "cluster-trial", "sensor-series", "pilot"])
def test_each_template_runs_as_written(cli, template):
    assert cli("init", "mine", "--template", template)[0] == 0
    assert cli("run", "mine/study.toml", "--replicates", 12, "--workers", 0)[0] == 0
    summary = pd.read_csv("out/study/summary.csv")
    assert {"size", "power"} <= set(summary["reading"]) and not summary["failed"].any()
    assert summary.query("signal == 'x1' or signal == 'dose'")["coverage"].notna().all()
