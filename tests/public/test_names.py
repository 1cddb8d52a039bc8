"""A class's name has one meaning, and the names that the docs have promised stay."""

import ast
import inspect
from collections import Counter
from pathlib import Path

import pytest

import simstudy
from simstudy import testing

USUAL = {"workers": 0, "progress": False}
KEYWORDS = {
    **{"alpha": 0.05, "false_alarm": 0.01, "miss": 0.01, "tolerance": 0.03, "gap": 0.1},
    **{"max_replicates": 2000, "seed": 2, "workers": 0, "client": None, "timeout": None},
}
FINDING = """scenario effect label n method signal check level verdict rate low high allowed
replicates failed reason reproduce"""
ANSWER = """status reason n effect low high power size level corrected replicates search_replicates
failed text"""


def test_no_class_name_is_used_twice():
    files = Path(simstudy.__file__).parent.rglob("*.py")
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_text("utf-8"))))
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize(
    "assertion, own",
    [
        (testing.assert_calibrated, {"levels": [0.05]}),
        (testing.assert_valid_pvalues, {"levels": [0.05, 0.1]}),
        (testing.assert_power, {"at_least": 0.8}),
        (testing.assert_coverage, {"level": 0.95}),
        (testing.check_method, {}),
    ],
)
def test_every_assertion_takes_every_keyword(assertion, own):
    data = {"scenario": "linear(effect=0.3, signals=1)", "n": 100}
    report = assertion(method="gcm", **data, **own, **KEYWORDS)
    assert report.verdict == "pass" and report.replicates > 0 and report.notes == []
    assert set(vars(report.findings[0])) == set(FINDING.split())


def test_a_study_is_checked_with_the_same_keywords():
    study = simstudy.Study("null(signals=1)", ["gcm", "correlation"], [100, 200])
    picks = {"scenario": "null", "method": "gcm", "n": 100}
    report = testing.check_study(study, levels=0.05, **picks, **KEYWORDS)
    assert [found.check for found in report.findings] == ["size", "coverage"]


def test_a_plan_takes_the_commands_options_and_has_its_fields():
    options = "scenario method power alpha solve n margin adjust signal precision budget max_n seed"
    taken = inspect.signature(simstudy.plan).parameters
    assert {*options.split(), "workers", "client", "out"} <= set(taken)
    plan = simstudy.plan("linear(effect=0.2)", "gcm", precision=0.1, **USUAL)
    [row] = plan.rows()
    for name in ANSWER.split():
        assert getattr(plan, name) == getattr(plan[0], name) == row[name]
    assert plan.covering == {"gcm": row["covering_n"]} and plan.notes() == []


def test_a_recommendation_has_its_parts():
    study = simstudy.Study("linear(effect=0.3, signals=1)", ["gcm", "correlation"], 100, 50)
    choice = simstudy.run(study, **USUAL).recommendation(n=100)
    assert choice.best == choice.cover == choice.table()["method"].tolist() == ["gcm"]
    assert (len(choice.ranking), [*choice.excluded], choice.uncovered) == (1, ["correlation"], [])
