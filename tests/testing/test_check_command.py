import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

HEALTHY = "n = 100\nreplicates = 3000\nscenario = 'null'\nmethod = 'gcm'"
LINKED = """n = 100
seed = {seed}
replicates = {replicates}
scenario = "linear(effect=0.1, signals=1)"
[[method]]
kind = "mine.py:mine"
factor = {factor}
"""
# The p-value of a test with some power at a link, and the right size without one.
MINE = """from math import erfc
def mine(x, y, z, rng, factor):
    rx, ry = x[:45] - x[:45].mean(), y[:45] - y[:45].mean()
    return factor * erfc(abs(rx @ ry) / (2 * (rx @ rx) * (ry @ ry) / 44) ** 0.5)
"""


@pytest.fixture
def check(cli):
    def call(study, *arguments):
        Path("s.toml").write_text(study)
        Path("mine.py").write_text(MINE)
        return cli("check", "s.toml", "--workers", 0, *arguments)

    return call


def linked(seed=1, factor=1.0, replicates=1500):
    return LINKED.format(seed=seed, factor=factor, replicates=replicates)


def test_a_healthy_study_passes_signal_by_signal(check):
    status, printed, _ = check(HEALTHY, "--json")
    rows = json.loads(printed)
    assert status == 0
    assert {(row["check"], row["verdict"]) for row in rows} == {
        ("size", "pass"),
        ("coverage", "pass"),
    }
    assert len({row["signal"] for row in rows}) == 12
    assert all(300 < row["replicates"] < 3000 for row in rows)
    assert "12 signals" in check(HEALTHY)[1]


def test_a_cell_of_a_study_is_repeated_as_it_was_judged(check, cli):
    study = linked(factor=0.5).replace("n = 100", "n = [100, 120]")
    first = next(row for row in json.loads(check(study, "--json")[1]) if row["reproduce"])
    again = cli(*shlex.split(first["reproduce"])[1:], "--workers", 0, "--json")[1]
    assert json.loads(again) == [first]


def test_a_tiny_budget_is_inconclusive(check):
    status, printed, _ = check(HEALTHY.replace("3000", "30"), "--junit", "out/junit.xml")
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert (status, "INCONCLUSIVE" in printed) == (3, True)
    assert (suite.get("errors"), len(suite.findall("*/error"))) == ("24", 24)


def test_a_failure_is_told_as_text_and_can_be_repeated(check, cli):
    name = '<b>&"$(x)\x1b[red]'
    study = HEALTHY.replace("method = 'gcm'", "[[method]]\nkind = 'gcm'\n[[method]]\n")
    status, printed, _ = check(
        f"{study}kind = 'correlation'\nname = {json.dumps(name)}", "--json", "--junit", "j.xml"
    )
    failed = [row for row in json.loads(printed) if row["verdict"] == "fail"]
    assert (status, {row["method"] for row in failed}) == (1, {name})
    cases = ElementTree.parse("j.xml").findall(".//testcase[failure]")
    assert [case.get("classname") for case in cases] == [name.replace("\x1b", "\ufffd")] * 12
    status, printed, _ = cli(*shlex.split(failed[0]["reproduce"])[1:], "--json")
    assert (status, json.loads(printed)) == (1, failed)


def test_a_baseline_passes_other_draws_and_fails_halved_pvalues(check):
    assert check(linked(), "--baseline", "b.json", "--update-baseline")[0] == 0
    written = Path("b.json").read_text()
    assert [row["replicates"] for row in json.loads(written)["rows"]] == [1500, 1500]
    assert len(written.splitlines()) == 4

    assert check(linked(seed=2), "--baseline", "b.json")[0] == 0
    status, printed, _ = check(linked(seed=2, factor=0.5), "--baseline", "b.json", "--json")
    moved = {
        row["scenario"]
        for row in json.loads(printed)
        if row["check"] == "baseline_rejection" and row["verdict"] == "fail"
    }
    assert (status, "linear" in moved) == (1, True)
    assert Path("b.json").read_text() == written


def test_a_baseline_that_is_thin_or_lacks_a_cell_gives_no_pass(check):
    check(HEALTHY.replace("3000", "20"), "--baseline", "b.json", "--update-baseline")
    status, printed, _ = check(HEALTHY, "--baseline", "b.json")
    assert (status, "at least 200 replicates" in printed) == (3, True)
    status, printed, _ = check(HEALTHY.replace("100", "120"), "--baseline", "b.json")
    assert (status, "lacks this cell" in printed, "12 rows not in" in printed) == (3, True, True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read the baseline"),
        ("[1", "not a baseline"),
        ('{"simstudy_baseline": 1, "alpha": 0.05, "rows": [{"n": 1}]}', "damaged"),
        ('{"simstudy_baseline": 2}', "in format 2"),
        ('{"simstudy_baseline": 1, "alpha": 0.1, "rows": []}', "alpha = 0.1"),
    ],
)
def test_a_bad_baseline_is_refused(check, content, message):
    if content:
        Path("b.json").write_text(content)
    status, printed, notes = check(HEALTHY, "--baseline", "b.json")
    assert (status, printed, message in notes) == (2, "", True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--update-baseline"], "--baseline FILE"),
        (["--method", "gmc"], "Did you mean 'gcm'"),
        (["--what", "power"], "Give a STUDY"),
        (["--baseline", "b.json", "--update-baseline", "--n", 100], "the whole study"),
    ],
)
def test_options_that_do_not_fit_are_refused(check, arguments, message):
    status, _, notes = check(HEALTHY, *arguments)
    assert (status, message in notes) == (2, True)
