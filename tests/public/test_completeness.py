"""Every public name explains itself, and its signature is true."""

import dataclasses
import inspect
import re
from functools import cached_property

import pytest

import simstudy
from simstudy.analysis.result import Analysis
from simstudy.core.data import Data
from simstudy.core.factories import sections
from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.core.truth import Truth
from simstudy.planning.answer import Answer, Plan
from simstudy.report.measure_table import ResultTable
from simstudy.summary.recommendation import Recommendation

MODULES = (simstudy, simstudy.scenarios, simstudy.methods, simstudy.testing)
EXPORTED = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if callable(getattr(module, name))
}
# Users are handed these, and do not make them.
RECEIVED = (Analysis, Answer, Data, Method, Plan, Recommendation, ResultTable, Scenario, Truth)
MADE_BY_USERS = (simstudy.Study, simstudy.Result)
CLASSES = {kind.__name__: kind for kind in (*EXPORTED.values(), *RECEIVED) if inspect.isclass(kind)}
MEMBERS = {
    f"{owner}.{name}": member
    for owner, kind in CLASSES.items()
    for name, member in vars(kind).items()
    if not name.startswith("_") and name not in getattr(kind, "__dataclass_fields__", ())
}
FUNCTIONS = {name: f for name, f in (EXPORTED | MEMBERS).items() if inspect.isfunction(f)}
PROPERTIES = {name: p for name, p in MEMBERS.items() if isinstance(p, property | cached_property)}
# Their keywords are a plug-in's own, or a scenario's of any kind.
OPEN_KEYWORDS = (
    "simstudy.declare",
    "simstudy.methods.plugin",
    "simstudy.scenarios.plugin",
    "Scenario.with_settings",
)
# What the engine calls. A summary line is enough for these.
PLUMBING = ("as_batch", "block", "block_size", "outputs", "refuse_unfit", "tested")


def listed(section):
    """The names that head a numpydoc section's entries."""
    heads = re.findall(r"^(\S.*?)(?: :.*)?$", section, re.M)
    return [name.lstrip("\\*") for head in heads for name in head.split(", ")]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions(name):
    parts, signature = sections(FUNCTIONS[name].__doc__), inspect.signature(FUNCTIONS[name])
    entries = [entry for entry in signature.parameters.values() if entry.name != "self"]
    documented = listed(parts.get("Parameters", ""))
    assert parts[""], "no summary"
    assert_typed_result(signature)
    if name.split(".")[-1] in PLUMBING:
        return
    if name in OPEN_KEYWORDS:
        assert {entry.name for entry in entries} <= set(documented), "Parameters"
    else:
        assert all(entry.kind is not entry.VAR_KEYWORD for entry in entries), "hidden keywords"
        assert sorted(documented) == sorted(entry.name for entry in entries), "Parameters"
    assert "Returns" in parts or signature.return_annotation in (None, "None"), "no Returns"
    assert ">>>" in parts.get("Examples", ""), "no Examples"


@pytest.mark.parametrize("name", CLASSES)
def test_classes(name):
    kind = CLASSES[name]
    parts = sections(kind.__doc__)
    if kind in MADE_BY_USERS:
        assert listed(parts.get("Parameters", "")) == list(inspect.signature(kind).parameters)
    if dataclasses.is_dataclass(kind):
        fields = {field.name for field in dataclasses.fields(kind) if field.name[0] != "_"}
        documented = listed(parts.get("Attributes", parts.get("Parameters", "")))
        assert fields - set(documented) == set(), "Attributes"
    assert ">>>" in parts.get("Examples", ""), "no Examples"


@pytest.mark.parametrize("name", PROPERTIES)
def test_properties(name):
    member = PROPERTIES[name]
    owner, attribute = name.split(".")
    attributes = listed(sections(CLASSES[owner].__doc__).get("Attributes", ""))
    assert member.__doc__ or attribute in attributes, "no summary"
    assert_typed_result(inspect.signature(getattr(member, "fget", None) or member.func))


def assert_typed_result(signature):
    result = signature.return_annotation
    assert result is not signature.empty, "no result type"
    assert not re.fullmatch(r"((list|tuple)\[)?(typing\.)?Any(, \.\.\.)?\]?", str(result)), "Any"
