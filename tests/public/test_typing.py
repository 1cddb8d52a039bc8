"""The stubs are current, and mypy checks a user's script against the installed wheel."""

import os
import re
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

from tools.stubs import RECORDS, stub, stub_path

RIGHT = """\
from pathlib import Path
from typing import assert_type

import simstudy
from simstudy import methods, scenarios
from simstudy.core.method import Method
from simstudy.core.scenario import Scenario

one = assert_type(scenarios.linear(0.1, noise="heavy", shares=[0.5, 0.5], name="a"), Scenario)
many = assert_type(scenarios.linear(effect=[0, 0.1]), list[Scenario])
assert_type(scenarios.u_shaped(noise=["normal", "heavy"], signals=range(1, 3)), list[Scenario])
assert_type(scenarios.pilot("orders.csv", "y ~ . | z"), Scenario)
gcm = assert_type(methods.gcm(learner="rf", signals=["x1"], skip="a"), Method)
assert_type(methods.cci(learner=["rf", "knn"], replicates=20), list[Method])
assert_type(methods.plugin("mine.py:test", null="mean", signals=["x1"], flips=99), Method)
assert_type(scenarios.plugin("mine.py:data", linked=["x"], truth={"x": "effect"}), Scenario)
assert_type(scenarios.plugin("mine.py:data", effect=[0, 1]), Scenario | list[Scenario])

study = simstudy.Study([one, many, "null"], [gcm, methods.omnibus()], n=100, adjust="bh")
results = assert_type(simstudy.run(study, workers=0), simstudy.Results)
assert_type(simstudy.load_study("quickstart").methods[0], Method)
assert_type(results.report(), Path)
print(simstudy.plan(one, gcm, power=0.8))
print(simstudy.testing.assert_calibrated(gcm))
"""
WRONG = {
    "scenarios.linear(efect=0.1)": "efect",
    "scenarios.linear(nois='heavy')": "nois",
    "scenarios.linear(noise='hevy')": "linear",
    "scenarios.linear(effect=['large'])": "str",
    "scenarios.lineal()": "lineal",
    "methods.gcm(replicate=20)": "replicate",
    "methods.gcm(folds=[2, 3]).name": "list[Method]",
    "simstudy.Study('null', 'gcm', n=100, alfa=0.1)": "alfa",
    "simstudy.analyse": "analyse",
}


@pytest.mark.parametrize("registry", RECORDS, ids=RECORDS.values())
def test_the_stubs_are_current(registry):
    assert stub_path(registry).read_text("utf-8") == stub(registry), "Run `make stubs`."


@pytest.fixture(scope="module")
def complaints(tmp_path_factory):
    """mypy's errors as (file, line, text), from a folder that knows nothing of the checkout."""
    folder = tmp_path_factory.mktemp("user")
    site = tmp_path_factory.mktemp("site-packages")
    builder = WheelBuilder(str(Path(__file__).parents[2]))
    (wheel,) = builder.build(directory=str(folder), versions=["standard"])
    with ZipFile(wheel) as archive:  # which is all that installing a pure wheel comes to
        archive.extractall(site)
    (folder / "right.py").write_text(RIGHT)
    imports = "import simstudy; from simstudy import methods, scenarios"
    (folder / "wrong.py").write_text("\n".join([imports, *WRONG]))
    (folder / "mypy.ini").write_text(
        "[mypy]\nstrict = True\n[mypy-right]\ndisallow_any_expr = True\n"
    )
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "right.py", "wrong.py"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert checked.returncode == 1, checked.stdout + checked.stderr
    return re.findall(r"^(.*?):(\d+): error: (.*)", checked.stdout, re.M)


def test_mypy_passes_a_right_script_and_catches_each_mistake(complaints):
    assert [complaint for complaint in complaints if complaint[0] != "wrong.py"] == []
    for line, (code, word) in enumerate(WRONG.items(), 2):
        assert any(at == str(line) and word in text for _, at, text in complaints), code
