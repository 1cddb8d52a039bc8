import json
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from simstudy.cli import app

FORMULA = "scrap ~ . | ball_type"


def test_json_rows_without_the_plotting_libraries(reference):
    arguments = [reference / "factory.csv", FORMULA, "--method", "gcm(correction=False)", "--json"]
    command = [sys.executable, "-X", "importtime", "-m", "simstudy", "analyze", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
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
