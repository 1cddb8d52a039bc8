import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simstudy import InputError
from simstudy.tables import read_table

FORMULA = "scrap ~ . | ball_type"


@pytest.fixture(scope="module")
def clean(reference):
    frame = pd.read_csv(reference / "factory.csv").iloc[::10, :5].reset_index(drop=True)
    return frame.replace({"ball_type": {"volleyball": "Völkerball"}})


@pytest.fixture
def read(tmp_path):
    def from_content(content, formula=FORMULA):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, formula)

    return from_content


def csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def with_cell(frame, row, column, value):
    changed = frame.astype({column: object})
    changed.loc[row, column] = value
    return changed


def with_line(frame, position, line):
    lines = csv(frame).splitlines()
    return "\n".join([*lines[:position], line, *lines[position:]])


def european(value):
    return f"{value:,.6f}".translate(str.maketrans(",.", ".,"))


def assert_same(table, clean):
    assert table.formula.signals == ("x1", "x2", "x3")
    np.testing.assert_allclose(table.frame[["scrap", "x1", "x2", "x3"]], clean.iloc[:, 1:], 1e-12)
    assert table.frame[table.formula.conditions[0]].tolist() == clean.ball_type.tolist()


SAVED_AS = {
    "plain": csv,
    "byte-order mark": lambda f: csv(f).encode("utf-8-sig"),
    "windows encoding": lambda f: csv(f).encode("cp1252"),
    "utf-16 with tabs": lambda f: csv(f, sep="\t").encode("utf-16"),
    "crlf": lambda f: csv(f).replace("\n", "\r\n"),
    "cr": lambda f: csv(f).replace("\n", "\r"),
    "single spaces": lambda f: csv(f, sep=" "),
    "write.table": lambda f: f.set_axis(f.index.map(lambda i: str(i + 1))).to_csv(
        sep=" ", index_label=False, quoting=2
    ),
    "pipes": lambda f: csv(f, sep="|"),
    "decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "thousands commas": lambda f: csv(f.assign(x2=f.x2.map("{:,.6f}".format))),
    "thousands points": lambda f: csv(f.assign(x2=f.x2.map(european)), sep=";", decimal=","),
    "all at once": lambda f: ("Übersicht, Mai\n\n" + csv(f, sep=";", decimal=",")).encode("cp1252"),
    "title": lambda f: "Scrap report,,,,\n,,,,\n" + csv(f),
    "comments": lambda f: "# Exported: 2024-05-16\n# Source: line 2\n" + csv(f),
    "empty rows": lambda f: with_line(f, 5, "\n,,,,\n  ") + "\n\n",
    "units": lambda f: with_line(f, 1, ",%,°C,rpm,bar"),
    "repeated header": lambda f: with_line(f, 20, "ball_type,scrap,x1,x2,x3"),
    "totals": lambda f: csv(f) + "Total,1,2,3,4\n",
    "foreign totals": lambda f: csv(f) + "Yhteensä," + ",".join(map(str, f.iloc[:, 1:].sum())),
    "footnote": lambda f: csv(f) + "\nSource: the line's own log\n",
    "spaces": lambda f: csv(f).replace(",", " , "),
    "spaces before quotes": lambda f: csv(f, quoting=1).replace(",", ", "),
    "trailing separator": lambda f: csv(f).replace("\n", ",\n"),
    "percent signs": lambda f: csv(f.assign(scrap=f.scrap.map("{} %".format))),
    "header in words": lambda f: csv(f.rename(columns={"ball_type": " Ball Type"})),
    "pandas index": lambda f: f.to_csv(),
    "r row names": lambda f: f.set_axis(f.index + 1).to_csv(sep="\t", index_label=False),
    "other spelling": lambda f: csv(with_cell(f, 0, "ball_type", "Football ")),
    "split accent": lambda f: csv(with_cell(f, 20, "ball_type", "Vo\u0308lkerball")),
    "identifiers": lambda f: csv(f.assign(order=f.index + 5001, code=f.index.map("A-{}".format))),
    "dates": lambda f: csv(f.assign(made=pd.date_range("2024-01-01", periods=len(f)))),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_resaved_file_reads_as_the_clean_one(form, clean, read):
    assert_same(read(SAVED_AS[form](clean)), clean)


def test_rows_that_leave_off_their_empty_last_cell(clean, read):
    table = read(csv(clean.assign(x3=clean.x3.mask(clean.index % 2 == 1))).replace(",\n", "\n"))
    assert (table.data(["x2"]).n, table.data(["x3"]).n) == (40, 20)
    assert "Too few cells in rows 3, 5" in table.notes[0]


def test_a_clean_file_has_no_notes(clean, read):
    assert read(csv(clean)).notes == ()


def test_an_accent_far_down_a_windows_file(clean, read):
    long = pd.concat([clean[clean.ball_type == "football"]] * 400 + [clean])
    assert "Völkerball" in read(csv(long).encode("cp1252")).frame.ball_type.cat.categories


def test_parquet_and_frames(clean, tmp_path):
    clean.to_parquet(tmp_path / "t.parquet")
    sources = [tmp_path / "t.parquet", clean.convert_dtypes(), clean.astype(str)]
    for source in [*sources, clean.astype(object), clean.set_index("ball_type")]:
        assert_same(read_table(source, FORMULA), clean)


def test_a_workbook_with_a_cover_sheet_a_title_and_merged_cells(clean, tmp_path):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["May"]}).to_excel(book, sheet_name="Notes")
        cells = with_cell(clean, 3, "x1", str(clean.x1[3]))
        cells.to_excel(book, sheet_name="Data", startrow=2, startcol=1, index=False)
        book.sheets["Data"]["A1"] = "Scrap report"
        book.sheets["Data"].merge_cells("B4:B8")
    assert_same(read_table(tmp_path / "t.xlsx", FORMULA), clean)


@pytest.mark.parametrize(
    ("cell", "fault"),
    [
        ("about 3", "not a number"),
        ("inf", "not finite"),
        ("1,5", "decimal mark"),
        ("5%", "percent"),
    ],
)
def test_a_doubtful_cell_is_refused_by_row_and_column(cell, fault, clean, read):
    with pytest.raises(InputError, match=f"Row 9, column 'x2'.*{fault}"):
        read("A title\n\n" + csv(with_cell(clean, 5, "x2", cell)))


def test_a_doubtful_cell_in_an_unused_column_does_no_harm(clean, read):
    assert len(read(csv(with_cell(clean, 5, "x2", "?!")), "scrap ~ x1 | ball_type").frame) == 40


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("", "empty"),
        ("scrap,x1,ball_type\n", "0 rows"),
        ("scrap,x1,x1,ball_type\n" + "1,2,3,a\n" * 5, "2 columns are named 'x1'"),
        ("scrap,x1,ball_type\n" + "1,2,a\n" * 30 + "1,2,5,a\n", "Row 32 has 4 cells"),
        ("scrap,x1,ball_type\n" + '1,2,"a\n' + "1,2,a\n" * 9, "Row 2 opens a quotation"),
        ("scrap,x1,ball\n" + "1,2,a\n" * 5, "Did you mean 'ball'"),
        (bytes(range(256)) * 4, "Cannot read|Unknown column"),
    ],
)
def test_broken_files_are_refused(content, fault, read):
    with pytest.raises(InputError, match=fault):
        read(content)


@pytest.mark.parametrize("name", ["no.csv", "no.xlsx", "no.parquet"])
def test_a_missing_file(name, tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / name, FORMULA)


@pytest.mark.parametrize(
    ("separator", "outcome", "cell", "value"),
    [(",", "0.5", '"1,234"', 1234), (";", "0,5", "1.234", 1234), (";", "0,5", "1,234", 1.234)],
)
def test_the_table_settles_an_ambiguous_number(separator, outcome, cell, value, read):
    lines = ["y", "x"], [outcome, cell], [outcome, "987"], [outcome, "12"]
    table = read("\n".join(map(separator.join, lines)), "y ~ x | 1")
    assert table.frame.x.tolist() == [value, 987, 12]
    assert any("two ways" in note for note in table.notes) == (value == 1234)


def test_merged_spellings_are_reported_and_short_codes_kept(clean, read):
    [note] = read(csv(with_cell(clean, 0, "ball_type", "Football"))).notes
    assert "'Football' is read as 'football' (row 2)" in note
    genes = clean.assign(ball_type=["AA", "Aa", "aa", "aa"] * 10)
    assert read(csv(genes)).layout.conditions[0].levels == ("AA", "Aa", "aa")


@pytest.mark.parametrize("cell", ["", "NA", "n/a", "#DIV/0!", "-"])
def test_missing_numbers(cell, clean, read):
    table = read(csv(with_cell(with_cell(clean, 5, "x2", cell), 7, "scrap", cell)))
    assert (table.data(["x1"]).n, table.data(["x2"]).n) == (39, 38)
    assert "row 9" in table.notes[0]
    assert "row 7" in table.missing_notes()[0]


@pytest.mark.parametrize(
    "layout",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%Y-%m-%dT%H:%M:%S+02:00"],
)
def test_dates_in_z_are_time(layout, clean, read):
    days = pd.date_range("2023-12-03", periods=40, freq="3D").strftime(layout)
    table = read(csv(clean.assign(day=days)), "scrap ~ x1 | day")
    np.testing.assert_array_equal(table.frame.day, 3.0 * np.arange(40))


def test_dates_that_could_be_either_way_are_refused(clean, read):
    days = [f"{1 + i % 10}/{1 + i // 10}/2024" for i in range(40)]
    with pytest.raises(InputError, match=r"Row 3, column 'day'.*day or the month"):
        read(csv(clean.assign(day=days)), "scrap ~ x1 | day")


def test_few_whole_numbers_in_z_are_groups_and_many_are_a_quantity(clean):
    frame = clean.assign(shift=clean.index % 3, age=clean.index * 7 % 31)
    table = read_table(frame, "scrap ~ x1 | shift + age")
    assert [column.levels for column in table.layout.conditions] == [(0, 1, 2), None]
    assert "each is a group" in table.notes[0]


def test_digits_stored_as_text_in_z_are_groups(clean):
    frame = clean.assign(plant=(clean.index // 2).astype(str))
    assert read_table(frame, "scrap ~ x1 | plant").layout.conditions[0].classes == 20


@given(
    values=st.lists(st.floats(-1e9, 1e9).filter(lambda v: v % 1), min_size=4, max_size=8),
    dialect=st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", ".")]),
)
def test_numbers_survive_every_dialect(values, dialect, tmp_path_factory):
    path = tmp_path_factory.mktemp("dialect") / "t.csv"
    frame = pd.DataFrame({"y": 0.5 - np.arange(len(values)), "x": values})
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], index=False)
    assert read_table(path, "y ~ x | 1").frame.x.tolist() == values


def test_brackets_are_a_minus_sign(clean, read):
    losses = clean.assign(x1=[f"(${value})" for value in clean.x1])
    np.testing.assert_allclose(read(csv(losses)).frame.x1, -clean.x1)


def test_the_advised_term_can_be_typed(clean):
    frame = pd.concat([clean] * 2).assign(**{"Age (years)": np.arange(80) % 20 + 30})
    [note] = read_table(frame, "scrap ~ x1 | Age (years)").notes
    term = note.split("Write ")[1].split(" if its")[0]
    assert read_table(frame, f"scrap ~ x1 | {term}").layout.conditions[0].classes == 20


def test_a_column_may_be_called_self():
    frame = pd.DataFrame({"y": [np.nan, *range(9)], "x": range(10), "self": [*"abbbbccccc"]})
    table = read_table(frame, "y ~ x | self")
    assert table.frame["self"].cat.categories.tolist() == ["b", "c"]
