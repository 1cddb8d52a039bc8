"""What `help`, `simstudy list` and a call of any kind of scenario or method give."""

import inspect

import numpy as np
import pytest

from simstudy import InputError, methods, scenarios
from simstudy.core.factories import method_factory, sections
from simstudy.core.method import Method
from simstudy.core.settings import Count
from simstudy.study.specs import kinds


@method_factory
def toy(flips: Count = 199, *, exact: bool = False) -> Method:
    """A toy.

    Parameters
    ----------
    flips : int
        How many.
    exact : bool
        Whether.

    Returns
    -------
    Method
        Gives a p-value.

    Examples
    --------
    >>> 1
    1
    """
    return methods.correlation()


def test_the_signature_has_every_keyword_and_its_default():
    assert str(inspect.signature(toy)) == (
        "(flips=199, *, exact=False, name=None, signals=None, replicates=None, skip=(), only=(), "
        "max_n=None, dependence='allow') -> 'Method | list[Method]'"
    )


def test_the_common_keywords_join_the_docstring():
    parts = sections(toy.__doc__)
    assert list(parts) == ["", "Parameters", "Returns", "Examples"]
    assert "exact : bool\n    Whether.\nname : str, optional\n" in parts["Parameters"]
    assert parts["Returns"].startswith("Method or list of Method\n    Gives a p-value.\n")
    assert parts["Examples"] == ">>> 1\n1"


@pytest.mark.parametrize("kind", (kinds(scenarios) | kinds(methods)).values())
def test_a_kind_takes_the_defaults_that_it_shows(kind):
    entries = inspect.signature(kind).parameters.values()
    needed = {"link": np.sin, "table": "factory.csv", "formula": "scrap ~ x1 | ball_type"}
    required = {entry.name: needed[entry.name] for entry in entries if entry.default is entry.empty}
    defaults = {entry.name: entry.default for entry in entries}
    assert kind(**defaults | required).spec == kind(**required).spec


@pytest.fixture(autouse=True)
def beside_the_tables(monkeypatch, reference):
    monkeypatch.chdir(reference)


@pytest.mark.parametrize("values", [[9], (9,), range(9, 10), np.array([9]), [9, 19]], ids=repr)
def test_a_sweep_is_a_list_however_short(values):
    assert [method.settings["flips"] for method in toy(values)] == list(values)


def test_a_list_for_a_setting_that_takes_one_is_no_sweep():
    assert scenarios.linear(shares=[0.5, 0.5]).settings["shares"] == (0.5, 0.5)


@pytest.mark.parametrize("values, keys", [((9, True), {}), ((9,), {"flips": 19})])
def test_a_value_with_no_place_is_refused(values, keys):
    with pytest.raises(InputError, match="Give each setting once, by name"):
        toy(*values, **keys)


def test_list_gives_each_default_with_its_meaning_and_no_python(cli):
    printed = cli("list", "gcm")[1]
    assert "  replicates = None              int\n      How many data sets" in printed
    assert ">>>" not in printed and "-----" not in printed
