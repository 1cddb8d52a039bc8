import numpy as np
import pandas as pd
import pytest

from simstudy import InputError
from simstudy.tables import read_table


def table_of(first, second, formula="y ~ x | 1"):
    values = [second, first, first, second, second, first]
    return read_table(pd.DataFrame({"x": values, "y": values[::-1]}), formula)


@pytest.mark.parametrize(
    ("reference", "other"),
    [
        *[(0, 1), (1, 2), (-1, 1), (0.5, 2.5), (False, True)],
        *[("no", "yes"), ("no", "Yes"), ("false", "TRUE"), ("n", "Y")],
        *[("placebo", "drug"), ("Control", "Active"), ("untreated", "treated")],
        *[("none", "aspirin"), ("Placebo arm", "Low dose arm"), ("usual care", "exercise")],
        *[("not recovered", "improved"), ("nonsmoker", "Smoker"), ("inactive", "active")],
        *[("before", "after"), ("low", "high"), ("ok", "defect"), ("female", "male")],
        *[("5 mg", "10 mg"), ("<65", "65+"), ("Control", "No-till")],
    ],
)
def test_the_reference_comes_first(reference, other):
    table = table_of(reference, other)
    assert table.contrast("x") == f"{other} - {reference}"
    assert table.data(["x"]).x.tolist() == [[1, 0, 0, 1, 1, 0]]
    assert table.outcome_values == (reference, other)


def test_a_dataframes_own_order_holds_for_labels_that_name_no_reference():
    labels = {"a": ["west", "east"], "b": ["yes", "no"], "c": [1, 0]}
    frame = pd.DataFrame({k: pd.Categorical(v * 3, categories=v) for k, v in labels.items()})
    table = read_table(frame.assign(y=np.arange(6) / 7), "y ~ a + b + c | 1")
    assert [table.contrast(name) for name in labels] == ["east - west", "yes - no", "1 - 0"]


@pytest.mark.parametrize(
    ("values", "written", "contrast"),
    [
        (("placebo", "drug"), '"drug"', "placebo - drug"),
        (("placebo", "drug"), "DRUG", "placebo - drug"),
        ((0, 1), "1", "0 - 1"),
        ((0.0, 1.0), '"1.0"', "0 - 1"),
        ((False, True), "true", "False - True"),
    ],
)
def test_the_formula_sets_the_reference(values, written, contrast):
    table = table_of(*values, f"C(y, reference={written}) ~ C(x, reference={written}) | 1")
    assert table.contrast("x") == contrast
    assert table.outcome_values == values[::-1]
    assert table.data(["x"]).x.tolist() == [[0, 1, 1, 0, 0, 1]]


def test_an_unknown_reference_is_refused():
    with pytest.raises(InputError, match="Did you mean 'placebo'"):
        table_of("placebo", "drug", "y ~ C(x, reference='plasebo') | 1")


def test_gaps_stay_gaps_and_a_late_third_value_is_seen():
    x = np.resize([1.0, 2.0], 300)
    frame = pd.DataFrame({"y": np.arange(300) / 7, "two": x, "three": x})
    frame.loc[299, ["two", "three"]] = np.nan, 3
    table = read_table(frame, "y ~ two + three | 1")
    assert (table.contrast("two"), table.contrast("three")) == ("2 - 1", None)
    assert table.complete(["two"]).sum() == 299
