"""What statistics and survey programs write keeps its meaning, or is refused."""

import csv
import gzip
import io
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import InputError, analyze, load_study, scenarios
from simstudy.study.specs import parse_scenario
from simstudy.tables import read_table

FORMULA = "y ~ x | g"
N = 200
GAPS = np.arange(N) % 7 == 0


def made(seed=1, n=N):
    rng = np.random.default_rng(seed)
    x = rng.normal(50, 5, n).round(1)
    y = (x / 8 + rng.normal(size=n)).round(3)
    return pd.DataFrame({"g": np.sort(rng.choice(["north", "south", "west"], n)), "x": x, "y": y})


@pytest.fixture
def clean():
    return made()


@pytest.fixture
def read(tmp_path):
    def from_content(content, formula=FORMULA, **options):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return read_table(tmp_path / "t.csv", formula, **options)

    return from_content


def assert_same(table, expected, formula=FORMULA):
    found, wanted = table.frame, read_table(expected, formula, missing=[]).frame
    pd.testing.assert_frame_equal(found.reset_index(drop=True), wanted.reset_index(drop=True))


def coded(frame, column, code):
    return frame.assign(**{column: frame[column].astype(object).mask(GAPS, code)})


def repeated(values):
    return np.resize(np.array(values, object), N)


@pytest.mark.parametrize("code", [-99, 999, -9, -1, 99, 9999.9, 998, -88, 999999])
def test_a_far_code_needs_the_users_word(code, clean, read):
    for source in (coded(clean, "x", code), coded(clean, "x", code).astype({"x": "float32"})):
        with pytest.raises(InputError, match=r"'x' has .* in 29 rows.*--missing"):
            read_table(source, FORMULA)
    with pytest.raises(InputError, match=f"--missing {code};"):
        read(coded(clean, "x", code))
    assert_same(read(coded(clean, "x", code), missing=[code]), coded(clean, "x", np.nan))
    assert (read(coded(clean, "x", code), missing=[]).frame.x == code).sum() == 29


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([1, 2, 3, 4, 5], [9]),
        ([1, 2, 3, 4, 5], [8, 9]),
        ([1, 2, 3, 4, 5], [-2, -1]),
        ([0, 1], [9]),
        ([1], [-99]),
        (range(0, 121, 2), [-99]),
        (range(18, 81), [99]),
        (range(20_000, 90_000, 1000), [-9]),
        (["yes", "no"], ["-99"]),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ x | g", "x ~ y | g", "y ~ g | x", "y ~ g | C(x)"])
def test_codes_are_doubted_in_every_role(values, codes, formula, clean, read):
    with pytest.raises(InputError, match=" ".join(f"--missing {code}" for code in codes)):
        read(clean.assign(x=repeated([*values, *codes])), formula)


@pytest.mark.parametrize(
    "values",
    [
        [*range(0, 121, 3), 99],
        range(100),
        range(1, 10),
        range(-9, 10),
        [-1, 1],
        [-1, 0, 1],
        [-3, -1, 1, 3],
        [1, 2, 4, 8],
        [3, 6, 9],
    ],
)
def test_a_real_value_stays_a_number(values, clean, read):
    table = read(clean.assign(x=repeated(list(values))), "x ~ y | g")
    assert table.frame.x.tolist() == repeated(list(values)).tolist()


def test_one_declared_code_does_not_vouch_for_another(clean, read):
    both = coded(coded(clean, "x", -99), "y", 999)
    with pytest.raises(InputError, match="'y' has 999"):
        read(both, missing=[-99])
    assert len(read(both, missing=[-99, 999]).frame) == N - 29
    for missing in ([-99, "none"], ["X=-99", "y=none"]):
        table = read(both, missing=missing)
        assert (table.frame.x.count(), table.frame.y.max()) == (N - 29, 999)
    with pytest.raises(InputError, match="Unknown column"):
        read(both, missing=["w=1"])


def test_declared_codes_in_other_spellings(clean, read):
    blanked = coded(clean, "x", np.nan)
    assert_same(read(coded(clean, "x", "-99.00"), missing=[-99]), blanked)
    assert_same(read(coded(clean, "x", "Refused"), missing=["refused"]), blanked)
    european = coded(clean, "x", -99.0).astype({"x": float}).to_csv(sep=";", decimal=",")
    assert_same(read(european, missing=["-99"]), blanked)


def test_analyze_and_pilot_take_codes(clean):
    both = coded(coded(clean, "x", 999), "y", 999)
    results = analyze(both, FORMULA, missing=999), analyze(clean[~GAPS], FORMULA)
    assert results[0].pvalue[0] == results[1].pvalue[0]
    pilots = scenarios.pilot(both, FORMULA, missing=[999]), scenarios.pilot(clean[~GAPS], FORMULA)
    np.testing.assert_array_equal(*(pilot.sample(50).y for pilot in pilots))
    with pytest.raises(InputError, match="--missing 999"):
        scenarios.pilot(both, FORMULA)


@pytest.mark.parametrize(
    ("labels", "mark"),
    [
        (["TRUE", "FALSE"], "NA"),
        (["yes", "no"], "NA"),
        (["Y", "N"], "-"),
        (["drug", "placebo"], "."),
        (["drug", "placebo"], "#N/A"),
        ([1.5, 2.5, 4.0], "*"),
        ([1.5, 2.5, 4.0], ".a"),
        (["yes", "no"], "\\N"),
    ],
)
def test_a_mark_that_can_only_be_missing(labels, mark, clean, read):
    x = read(coded(clean.assign(x=repeated(labels)), "x", mark)).frame.x
    assert (x.isna() == GAPS).all()
    assert set(x.dropna()) == set(labels)


@pytest.mark.parametrize(
    ("labels", "mark"),
    [(["EU", "APAC"], "NA"), (["+", "++"], "-"), (["Mild", "Bad"], "None"), (["K", "Ca"], "Na")],
)
def test_a_mark_beside_its_like_is_a_label(labels, mark, clean, read):
    assert (read(coded(clean.assign(x=repeated(labels)), "x", mark)).frame.x == mark).sum() == 29


@pytest.mark.parametrize("mark", ["NA", "n/a", "nan", "-"])
def test_a_mark_that_could_be_either_is_refused(mark, clean, read):
    with pytest.raises(InputError, match=f"'g' has {mark} .*--missing {mark};.*--missing none"):
        read(coded(clean, "g", mark))
    assert len(read(coded(clean, "g", mark), missing=[mark]).frame) == N - 29
    assert (read(coded(clean, "g", mark), missing=[]).frame.g == mark).sum() == 29


def test_r_quotes_its_labels_and_not_its_missing_values(clean, read):
    text = coded(clean, "g", "gap").to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC)
    assert_same(read(text.replace('"gap"', "NA")), clean[~GAPS])


def test_a_column_that_is_left_out_is_not_doubted(clean, read):
    remarks = coded(clean.assign(remark=clean.index.map("seen {}".format)), "remark", "n/a")
    assert read(remarks, "y ~ . | g").formula.signals == ("x",)


@pytest.mark.parametrize(
    "form",
    ["{} kg", "{}kg", "{} °C", "{} mg/dL", "{} m2", "{}V", "{} min", "{} m", "USD {}", "R$ {}"],
)
def test_numbers_with_one_unit(form, clean, read):
    assert_same(read(clean.assign(x=clean.x.map(form.format))), clean)


@pytest.mark.parametrize(("form", "odd"), [("{} kg", "110 lb"), ("{} kg", "52"), ("${}", "€5")])
def test_numbers_with_two_units_are_refused(form, odd, clean, read):
    with pytest.raises(InputError, match=r"Row 2, column 'x'.*unit"):
        read(coded(clean.assign(x=clean.x.map(form.format)), "x", odd))


@pytest.mark.parametrize(
    "labels",
    [
        ["5 mg", "10 mg", "placebo"],
        ["5 mg", "10 mg"],
        ["1st", "2nd", "3rd"],
        ["1A", "2A", "3A"],
        [f"{1974 + i // 4}Q{1 + i % 4}" for i in range(60)],
        [f"{1 + i % 20} {'May' if i < 20 else 'Jun'}" for i in range(40)],
    ],
)
def test_labels_that_begin_with_a_number(labels, clean, read):
    assert set(read(clean.assign(x=repeated(labels))).frame.x) == set(labels)


@pytest.mark.parametrize(
    "codes",
    [
        ["1.1", "1.10", "1.2"],
        [f"1.{i}" for i in range(1, 16)],
        ["01", "1", "2"],
        ["1E2", "100", "7"],
        ["0x26", "38", "12"],
        [str(123456789012345670 + i) for i in range(3)],
    ],
)
@pytest.mark.parametrize("formula", ["y ~ x | g", "y ~ x | C(g)", "y ~ C(g) | 1"])
def test_codes_stay_as_they_were_typed(codes, formula, clean, read):
    frame = clean.assign(g=repeated(codes))
    for table in (read(frame, formula), read_table(frame, formula)):
        assert table.frame.g.astype(str).tolist() == frame.g.tolist()


def test_codes_that_are_one_number_as_a_signal_or_a_cluster(clean, read):
    frame = clean.assign(x=repeated(["1.1", "1.10", "01", "1"]))
    with pytest.raises(InputError, match=r"one number.*C\(x\)"):
        read(frame)
    assert read(frame, "y ~ g | cluster(x)").cluster.nunique() == 4


@pytest.mark.parametrize("term", ["g", "C(g)"])
def test_a_whole_number_may_end_in_a_zero_decimal(term, clean, read):
    table = read(clean.assign(g=repeated(["1", "1.0", "2"])), f"y ~ x | {term}")
    assert table.layout.conditions[0].levels == (1, 2)


@pytest.mark.parametrize("ticks", [["1", "1,3", "2,3", "2"], ["1,2,4", "3", "2,4"]])
def test_ticked_options_are_labels(ticks, clean, read):
    frame = clean.assign(x=repeated(ticks), g=repeated(ticks[::-1]))
    assert read(frame).frame.x.tolist() == frame.x.tolist()


def test_halves_with_a_decimal_comma_are_numbers(clean, read):
    assert read(clean.assign(x=repeated(["1,5", "2", "2,5"]))).frame.x.max() == 2.5


def with_subtotals(frame, label):
    parts = [
        part.to_csv(index=False, header=False) + f"{label.format(g)},{part.x.sum()},3\n"
        for g, part in frame.groupby("g")
    ]
    return "g,x,y\n" + "".join(parts)


@pytest.mark.parametrize(
    "label", ["{} Total", "Total {}", "{} Average", "{} Count", "Subtotal", "Mean"]
)
def test_summaries_between_groups(label, clean, read):
    assert_same(read(with_subtotals(clean, label) + "Grand Total,1,2\n"), clean)


@pytest.mark.parametrize(
    "labels",
    [
        ["Mean", "SD"],
        ["N", "Mean", "Std. Deviation", "Min", "Max"],
        ["M", "SD"],
        ["Mean (n = 200)", "25%", "Largest"],
    ],
)
def test_summaries_at_the_end(labels, clean, read):
    closing = "\nSummary\n" + "".join(f"{label},1.5,2\n" for label in labels) + "Source: ours\n"
    assert_same(read(clean.to_csv(index=False) + closing), clean)
    beside = "".join(f"{label},,1.5,2\n" for label in labels)
    assert_same(read(clean.to_csv() + beside), clean)


@pytest.mark.parametrize(
    "labels", [["poor", "good", "average"], ["knee", "total knee"], ["ND", "MN", "SD"], ["Y", "N"]]
)
@pytest.mark.parametrize("order", [np.sort, np.asarray])
def test_categories_named_like_summaries_are_kept(labels, order, clean, read):
    frame = clean.assign(g=order(repeated(labels)))
    assert len(read(frame).frame) == N
    assert len(read(frame.to_csv(index=False) + "Mean,1,2\n").frame) == N


@pytest.mark.parametrize(
    ("others", "rare", "rows"),
    [
        (["partial", "none"], "subtotal", [20, 90, 150]),
        (["Pro", "Mini"], "Pro Max", [91]),
        ([f"firm {i}" for i in range(N)], "Total", [90]),
    ],
)
def test_a_rare_label_named_like_a_summary_is_kept(others, rare, rows, clean, read):
    frame = clean.assign(g=repeated(others))
    frame.loc[rows, "g"] = rare
    assert len(read(frame).frame) == N


def test_a_remark_in_the_last_row_is_no_summary(clean, read):
    remarks = pd.Series({3: "late", 9: "ill", N - 1: "average of two readings"})
    assert len(read(clean.assign(remark=remarks)).frame) == N


QUESTIONS = '"Where do you live, roughly?",How old are you?,How content are you?\n'
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{i}""}}"' for i in range(3)) + "\n"


@pytest.mark.parametrize("extra", [QUESTIONS + IMPORT_IDS, QUESTIONS, QUESTIONS + ",years,mm\n"])
def test_further_header_rows(extra, clean, read):
    worded = clean.assign(x=repeated(["agree", "disagree"]), y=repeated(["yes", "no", "no"]))
    for frame in (clean, worded):
        assert_same(read(frame.to_csv(index=False).replace("\n", "\n" + extra, 1)), frame)


WRITERS = {
    "t.csv.gz": lambda f, path: f.to_csv(path, index=False),
    "t.tsv.xz": lambda f, path: f.to_csv(path, index=False, sep="\t"),
    "t.csv.bz2": lambda f, path: f.to_csv(path, index=False),
    "t.dta": lambda f, path: f.to_stata(path, write_index=False),
    "t.feather": lambda f, path: f.to_feather(path),
    "t.sav": pyreadstat.write_sav,
    "t.xpt": pyreadstat.write_xport,
    "t.txt": lambda f, path: f.set_axis(f.index.map("car {}".format)).to_csv(
        path, sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_further_formats(name, clean, tmp_path):
    WRITERS[name](clean, tmp_path / name)
    assert_same(read_table(tmp_path / name, FORMULA), clean)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:9])
    with pytest.raises(InputError):
        read_table(tmp_path / name, FORMULA)


def test_spss_and_stata_say_what_is_missing_and_what_codes_mean(clean, tmp_path):
    codes = clean.g.map({"north": 1, "south": 2, "west": 3})
    labels = {"variable_value_labels": {"g": {1: "north", 2: "south", 3: "west"}}}
    spss = coded(clean.assign(g=codes), "x", -5.0).astype({"x": float})
    pyreadstat.write_sav(spss, tmp_path / "t.sav", missing_ranges={"x": [-5.0]}, **labels)
    stata = coded(clean.assign(g=codes), "x", "a")
    pyreadstat.write_dta(stata, tmp_path / "t.dta", missing_user_values={"x": ["a"]}, **labels)
    for name in ("t.sav", "t.dta"):
        assert_same(read_table(tmp_path / name, FORMULA), coded(clean, "x", np.nan))


def test_the_labels_of_a_scale_leave_it_numbers(clean, tmp_path):
    pyreadstat.write_sav(
        clean.assign(x=1.0 + clean.index % 3),
        tmp_path / "t.sav",
        variable_value_labels={"x": {1: "low", 2: "middle", 3: "high"}},
        variable_measure={"x": "ordinal"},
    )
    assert read_table(tmp_path / "t.sav", FORMULA).frame.x.max() == 3


def test_a_code_page_is_passed_through(clean, tmp_path):
    russian = clean.replace({"g": {"north": "север", "south": "юг"}})
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(russian.to_csv().encode("cp1251")))
    assert_same(read_table(tmp_path / "t.csv.gz", FORMULA, encoding="cp1251"), russian)
    for encoding, fault in (("utf-8", "--encoding"), ("klingon", "Unknown encoding")):
        with pytest.raises(InputError, match=fault):
            read_table(tmp_path / "t.csv.gz", FORMULA, encoding=encoding)


def test_the_command_reads_standard_input(clean):
    options = ["--missing", "-99", "--encoding", "utf-16", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "simstudy", "analyze", "-", FORMULA, *options],
        input=coded(clean, "x", -99).to_csv(index=False).encode("utf-16"),
        capture_output=True,
        check=True,
    )
    assert pd.read_json(io.BytesIO(done.stdout)).rows_used.tolist() == [N - 29]


def test_days_since_the_first_date_are_no_codes(clean, read):
    days = repeated(["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-10"])
    assert read(clean.assign(x=days)).frame.x.max() == 9


def test_durations(clean, read):
    table = read(clean.assign(x=repeated(["42:37", "9:05", "1:02:03", "NA"])), "y ~ . | g")
    np.testing.assert_array_equal(table.frame.x[:4], [2557, 545, 3723, np.nan])


def test_a_frame_read_from_an_export_loses_its_headings_and_summaries(clean):
    clean = clean.assign(x=clean.x.round())
    text = clean.to_csv(index=False).replace("\n", "\n" + QUESTIONS + IMPORT_IDS, 1)
    frame = pd.read_csv(io.StringIO(text + "Mean,50,6\nSD,5,1\n"))
    assert_same(read_table(frame, "y ~ g | x"), clean, "y ~ g | x")


def test_a_survey_heading_may_name_an_option_by_a_number(clean, read):
    text = clean.to_csv(index=False).replace("\n", "\nResponse,Open-Ended Response,1\n", 1)
    assert_same(read(text), clean)


@pytest.mark.parametrize("name", ["Total", "Mean", "Sum"])
def test_the_last_person_may_be_named_like_a_summary(name, clean, read):
    people = clean.assign(name=[*map("p{}".format, range(N - 1)), name])[["name", *clean]]
    people.loc[N - 1, ["x", "y"]] = 57.0, 7.5
    assert len(read(people).frame) == len(read_table(people, FORMULA).frame) == N
    people.loc[N - 1, ["x", "y"]] = clean[["x", "y"]].agg("mean" if name == "Mean" else "sum")
    assert len(read(people).frame) == N - 1


@pytest.mark.parametrize("label", ["", "Keskiarvo"])
def test_a_closing_mean_is_known_by_its_numbers(label, clean, read):
    closing = clean[["x", "y"]].agg(["mean", "std"]).round(2).set_axis([label, ""])
    text = clean[["x", "y"]].to_csv() + closing.to_csv(header=False)
    assert len(read(text, "y ~ x | 1").frame) == N


def test_subtotals_are_known_by_their_numbers(clean, read):
    parts = [
        part.assign(kind=np.resize(["a", "b"], len(part))).to_csv(index=False, header=False)
        + f"{g},{part.x.sum()},{part.y.sum()},Total\n"
        for g, part in clean.groupby("g")
    ]
    assert_same(read("g,x,y,kind\n" + "".join(parts)), clean)


def test_cells_may_hold_lists(clean):
    assert_same(read_table(clean.assign(tags=[["a"], 2] * (N // 2)), FORMULA, "auto"), clean)


def test_groups_named_in_their_first_rows_only_are_refused(clean, read):
    with pytest.raises(InputError, match="'g' is empty in nearly every row"):
        read(clean.assign(g=clean.g.mask(clean.g.duplicated())))


def test_rare_codes_are_doubted_together(clean, read):
    clean.loc[[3, 9], "x"] = -98, -99
    with pytest.raises(InputError, match="--missing -99 --missing -98"):
        read(clean)


@pytest.mark.parametrize(("sites", "code"), [(range(1, 11), -99), (list("abcdef"), "NA")])
def test_codes_are_doubted_among_clusters(sites, code, clean, read):
    with pytest.raises(InputError, match=f"'g' has {code} "):
        read(coded(clean.assign(g=repeated(list(sites))), "g", code), "y ~ x | cluster(g)")


def test_na_is_doubted_beside_capitals_that_name_no_place(clean, read):
    with pytest.raises(InputError, match="--missing NA"):
        read(coded(clean.assign(x=repeated(["HC", "PD"])), "x", "NA"))


DAYS = pd.date_range("2024-01-01", periods=N)


@pytest.mark.parametrize("form", ["%d%b%Y", "%d%b%y", "%d%b%Y:%H:%M:%S", "%Y-%m-%d %H:%M:%S UTC"])
def test_dates_of_statistics_programs(form, clean, read):
    assert read(clean.assign(x=DAYS.strftime(form).str.upper())).frame.x.tolist() == [*range(N)]


@pytest.mark.parametrize("code", ["1900-01-01", "9999-12-31", "-99"])
def test_codes_among_dates(code, clean, read):
    frame = coded(clean.assign(day=DAYS.strftime("%Y-%m-%d")), "day", code)
    with pytest.raises(InputError, match=f"'day'.*{code}.*--missing"):
        read(frame, "y ~ x | time(day)")
    assert len(read(frame, "y ~ x | time(day)", missing=[code]).frame) == N - 29


@pytest.mark.parametrize("form", ["{0}'{1}\"", "{0}h {1}m", "{0} days {1}:00:00", "pH {2}.{1}"])
def test_measurements_that_cannot_be_read_are_no_categories(form, clean, read):
    frame = clean.assign(x=[form.format(4 + i % 3, 10 + i % 7, i) for i in range(N)])
    with pytest.raises(InputError, match=r"'x' has .* cannot be read as numbers.*C\(x\)"):
        read(frame)
    assert read(frame, "y ~ C(x) | g").frame.x.tolist() == frame.x.tolist()


def test_spss_durations_may_pass_a_day(clean, tmp_path):
    timed = clean.assign(x=3600.0 * clean.index)
    pyreadstat.write_sav(timed, tmp_path / "t.sav", variable_format={"x": "TIME8"})
    assert_same(read_table(tmp_path / "t.sav", FORMULA), timed)


STUDY = 'n = 100\nmethod = "gcm"\nscenario = "linear"\n'
TOO_MUCH = {
    "nested lists": STUDY + "alpha = " + "[" * 2000 + "]" * 2000,
    "nested tables": STUDY + "alpha = " + "{a = " * 2000 + "1" + "}" * 2000,
    "dotted keys": STUDY + "alpha" + ".a" * 2000 + " = 1",
    "signals": STUDY.replace("linear", "linear(signals=12000)"),
    "cells": f"n = {list(range(100, 130))}\nmethod = 'gcm'\n"
    f"[[scenario]]\nkind = 'linear'\neffect = {[i / 10_000 for i in range(5000)]}",
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_study_past_a_limit_is_refused_quickly(name, tmp_path):
    (tmp_path / "study.toml").write_text(TOO_MUCH[name])
    start = time.process_time()
    with pytest.raises(InputError, match=r"nested more than 20|limit of|equal to 10000"):
        load_study(tmp_path / "study.toml")
    assert time.process_time() - start < 2


@pytest.mark.parametrize("value", ["-" * 5000 + "1", '{{"a":2}}', "[" * 150 + "]" * 150])
def test_a_spec_past_reading_is_refused_briefly(value):
    with pytest.raises(InputError, match=r"Cannot read|nested") as refusal:
        parse_scenario(f"linear(effect={value})")
    assert len(str(refusal.value)) < 400


def test_a_table_with_too_many_signals_is_refused_quickly(read):
    text = "y,g," + ",".join(f"s{i}" for i in range(12_000)) + ("\n1,a" + ",0.5" * 12_000) * 300
    start = time.process_time()
    with pytest.raises(InputError, match="signals is 12,000, above the limit of 10,000"):
        read(text, "y ~ . | g")
    assert time.process_time() - start < 2


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 10**6),
    n=st.integers(30, 80),
    groups=st.sampled_from(
        [("a b", "c,d", "é"), ("yes", "no", "no"), ("1.1", "1.10", "2"), ("01", "1", "002")]
    ),
    dialect=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    mark=st.sampled_from(["", "NA", ".", "*", "n/a", "-99", "999"]),
    declared=st.booleans(),
    unit=st.sampled_from(["", " kg", "%", "mm"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    extras=st.sets(st.sampled_from(["title", "questions", "subtotals", "summary", "empty"])),
    name=st.sampled_from(["t.csv", "t.csv.gz"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_form_gives_the_clean_table_or_a_refusal(
    seed,
    n,
    groups,
    dialect,
    mark,
    declared,
    unit,
    quoting,
    extras,
    name,
    encoding,
    tmp_path_factory,
):
    table = made(seed, n)
    table["g"] = table.g.map(dict(zip(["north", "south", "west"], groups, strict=True)))
    holes = np.random.default_rng(seed).permutation(n * 3).reshape(n, 3)
    gaps = np.argsort(holes, axis=0) < 3
    cells = table.astype(str).assign(x=table.x.astype(str) + unit)
    cells[["x", "y"]] = cells[["x", "y"]].map(lambda cell: cell.replace(".", dialect[1]))
    rows = [["Survey of 2024"], []] * ("title" in extras) + [["g", "x", "y"]]
    rows += [["Where?", "How heavy?", "How well?"]] * ("questions" in extras)
    for group, part in cells.mask(gaps, mark).groupby(table.g):
        rows += part.to_numpy().tolist() + [[]] * ("empty" in extras)
        rows += [[f"{group} Total", "12", "3"]] * ("subtotals" in extras)
    rows += [["Mean", "50", "6"], ["SD", "5", "1"]] * ("summary" in extras)
    text = io.StringIO()
    csv.writer(text, delimiter=dialect[0], quoting=quoting).writerows(rows)
    path, content = tmp_path_factory.mktemp("form") / name, text.getvalue().encode(encoding)
    path.write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    try:
        found = read_table(path, "y ~ x | C(g)", missing=[mark] if declared else None).frame
    except InputError as error:
        assert not declared and mark not in ("", ".") and "--missing" in str(error)
        return
    expected = table.mask(gaps).loc[table.g.sort_values(kind="stable").index]
    expected = expected.dropna(subset=["y", "g"])
    assert found.g.astype(str).tolist() == expected.g.tolist()
    np.testing.assert_array_equal(found[["x", "y"]], expected[["x", "y"]])
