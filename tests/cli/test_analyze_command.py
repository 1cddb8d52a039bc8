import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import command
from typer.testing import CliRunner

from simstudy.cli import app
from simstudy.support.errors import RunError

FORMULA = "scrap ~ . | ball_type"


def test_json_rows_without_the_plotting_libraries(reference):
    arguments = [reference / "factory.csv", FORMULA, "--method", "gcm(correction=False)", "--json"]
    line = [sys.executable, "-X", "importtime", "-m", "simstudy", "analyze", *arguments]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    right = pd.read_csv(reference / "gcm_values.csv").pvalue[:12].tolist()
    assert [row["pvalue"] for row in json.loads(done.stdout)] == pytest.approx(right, rel=1e-9)
    assert "matplotlib" not in done.stderr


def test_a_failed_test_is_null_with_a_reason(reference, tmp_path):
    pd.read_csv(reference / "factory.csv").assign(x1=1).to_csv(tmp_path / "t.csv", index=False)
    done = CliRunner().invoke(app, ["analyze", str(tmp_path / "t.csv"), FORMULA, "--json"])
    first = json.loads(done.stdout)[0]
    assert first["pvalue"] is None
    assert "does not vary" in first["error"]
    assert "gave no result for x1" in done.stderr


def test_names_are_not_terminal_markup(reference, tmp_path):
    frame = pd.read_csv(reference / "factory.csv").rename(columns={"x1": "[/bold]", "x2": "[red]t"})
    frame.to_csv(tmp_path / "t.csv", index=False)
    done = CliRunner().invoke(
        app, ["analyze", str(tmp_path / "t.csv"), FORMULA, "--margin", "0.15"]
    )
    assert "[/bold]" in done.stdout
    assert "[red]t" in done.stdout
    assert "For all 12 signals, an average slope of ±0.15 or more is ruled out" in done.stdout


def test_the_status_is_1_when_every_test_fails(reference, tmp_path):
    (tmp_path / "mine.py").write_text("def broken(x, y, z, rng):\n    return 1 / 0\n")
    arguments = ["analyze", reference / "factory.csv", FORMULA, "--method", "mine.py:broken"]
    done = command(*arguments, "--json", cwd=tmp_path)
    assert done.returncode == 1
    assert all("ZeroDivisionError" in row["error"] for row in json.loads(done.stdout))
    assert command(*arguments, "--method", "gcm", cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("signal", ["old", "log_age"])
def test_a_signal_that_z_fixes_is_undecided_with_the_reason(signal, tmp_path):
    rng = np.random.default_rng(1)
    age = rng.uniform(20, 80, 400)
    frame = pd.DataFrame({"age": age, "old": (age > 50) * 1, "log_age": np.log(age)})
    frame.assign(y=age / 20 + rng.normal(size=400)).to_csv(tmp_path / "t.csv", index=False)
    done = CliRunner().invoke(app, ["analyze", str(tmp_path / "t.csv"), f"y ~ {signal} | age"])
    assert f"{signal} is undecided: the signal does not vary once Z is known." in done.stdout
    assert isinstance(done.exception, RunError)


def test_json_rows_say_what_the_estimate_is(tmp_path):
    frame = pd.DataFrame(
        {"arm": ["placebo", "drug"] * 20, "y": np.random.default_rng(1).random(40)}
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    done = CliRunner().invoke(app, ["analyze", str(tmp_path / "t.csv"), "y ~ arm | 1", "--json"])
    [row] = json.loads(done.stdout)
    means = frame.groupby("arm").y.mean()
    assert row["estimate"] == pytest.approx(means["drug"] - means["placebo"])
    assert row["se"] > 0
    assert (row["method"], row["contrast"]) == ("auto", "drug - placebo")
    assert row["unit"] == "difference in y, drug less placebo"
