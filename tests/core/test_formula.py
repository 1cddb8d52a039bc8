import pytest

from simstudy import InputError
from simstudy.core.formula import parse_formula

COLUMNS = ["Y", "X1", "X2", "Z1", "shift", "a + b | c"]


@pytest.mark.parametrize(
    ("text", "signals", "conditions"),
    [
        ("Y ~ X1 | Z1 + shift", ("X1",), ("Z1", "shift")),
        ("Y~X1+X2|Z1", ("X1", "X2"), ("Z1",)),
        ("Y ~ X1 + Z1 + shift", ("X1",), ("Z1", "shift")),
        ("Y ~ X1 | 1", ("X1",), ()),
        ("Y ~ X1 + 1", ("X1",), ()),
        ("Y ~ . | Z1 + C(shift)", ("X1", "X2", "a + b | c"), ("Z1", "shift")),
        ("y ~ `a + b | c` | z1", ("a + b | c",), ("Z1",)),
    ],
)
def test_each_form(text, signals, conditions):
    formula = parse_formula(text).against(COLUMNS)
    assert (formula.outcome, formula.signals, formula.conditions) == ("Y", signals, conditions)
    assert formula.categorical == ({"shift"} if "C(" in text else set())


@pytest.mark.parametrize(
    ("written", "level"),
    [
        ('reference="early"', "early"),
        ("reference = 'ER+ (a|b) ~ `c' ", "ER+ (a|b) ~ `c"),
        ('ref="men\'s"', "men's"),
        ("reference=usual care", "usual care"),
        ("reference=-1", "-1"),
    ],
)
def test_a_reference_level(written, level):
    formula = parse_formula(f"Y ~ C(SHIFT, {written}) + X1 | Z1").against(COLUMNS)
    assert formula.signals == ("shift", "X1")
    assert formula.references == {"shift": level}
    assert formula.categorical == {"shift"}


@pytest.mark.parametrize(
    ("text", "mend"),
    [
        ("Y ~ X1", r"'Y ~ X1 \| 1' or 'Y ~ X1 \+ 1'"),
        ("Y X1", "Write it as"),
        ("Y ~ X1 |", "name is missing"),
        ("Y ~ X1 | X1", "twice"),
        ("Y ~ X1 | shfit", "Did you mean 'shift'"),
    ],
)
def test_refusals_give_the_mend(text, mend):
    with pytest.raises(InputError, match=mend):
        parse_formula(text).against(COLUMNS)
