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


@pytest.mark.parametrize(
    ("text", "conditions", "cluster", "time"),
    [
        ("y ~ x | cluster(c)", (), "c", None),
        ("y ~ x + cluster(c)", (), "c", None),
        ("y ~ x + z + (1|c)", ("z",), "c", None),
        ("y ~ x + (1 | c) | z", ("z",), "c", None),
        ("y ~ x | z + ( 1 | `a|b` ) + Time( day )", ("z",), "a|b", "day"),
        ("y ~ x | c + cluster(c) + t + time(t)", ("c", "t"), "c", "t"),
        ("y ~ x | time (s) + `time(h)`", ("time (s)", "time(h)"), None, None),
    ],
)
def test_clusters_and_time(text, conditions, cluster, time):
    formula = parse_formula(text)
    assert (formula.signals, formula.conditions) == (("x",), conditions)
    assert (formula.cluster, formula.time) == (cluster, time)


def test_a_column_named_like_a_time_term_stays_a_condition():
    formula = parse_formula("y ~ . | time(s)").against(["y", "x", "time(s)"])
    assert (formula.signals, formula.conditions, formula.time) == (("x",), ("time(s)",), None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ x + (x | c)", r"Write cluster\(NAME\)"),
        ("y ~ x + (1 + x | c)", r"Write cluster\(NAME\)"),
        ("y ~ x | time()", r"Write time\(NAME\)"),
        ("y ~ x | cluster(a) + (1 | b)", "Keep the wider"),
        ("y ~ x + cluster(c) | z", "after the bar"),
        ("y ~ x | cluster(x)", "stands twice"),
        ("y ~ x | time(y)", "stands twice"),
        ("y ~ x | time(c) + cluster(c)", "stands twice"),
        ("y ~ (1 | c)", "A name is missing"),
    ],
)
def test_clusters_and_time_that_make_no_sense(text, message):
    with pytest.raises(InputError, match=message):
        parse_formula(text).against(["y", "x", "z", "a", "b", "c"])
