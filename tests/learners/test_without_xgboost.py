"""A Mac without libomp has the xgboost package, and importing it raises."""

import os

import pytest
from helpers import command

FORMULA = "scrap ~ x1 | ball_type"


@pytest.fixture
def analyze(reference, tmp_path):
    (tmp_path / "xgboost.py").write_text("raise ValueError('The library could not be loaded.')")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    given = {"env": os.environ | {"PYTHONPATH": path}}
    return lambda *more: command("analyze", reference / "factory.csv", FORMULA, *more, **given)


def test_the_default_analysis_and_its_report_do_not_need_it(analyze, tmp_path):
    done = analyze("--out", tmp_path / "report")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report" / "figures" / "four-models.png").exists()


def test_a_method_that_needs_it_gives_the_mend(analyze):
    done = analyze("--method", "shap_importance")
    assert done.returncode == 2
    assert "brew install libomp" in done.stderr
    assert "Traceback" not in done.stderr
