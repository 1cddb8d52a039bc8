"""Read CSV, TSV and their relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from simstudy.core.formula import Formula
from simstudy.support.errors import InputError
from simstudy.support.text_files import encoding_of
from simstudy.tables.numbers import decimal_mark
from simstudy.tables.sheet import (
    HEAD_ROWS,
    Sheet,
    framed,
    header_position,
    names_found,
    refuse_large_table,
)
from simstudy.tables.text import named_rows

# In order of preference where several fit: commas also stand inside names.
_DELIMITERS = "\t;,|"
_CELL_END = re.compile(f'[{_DELIMITERS}"]')
_BYTES_PER_COLUMN = 2**13  # in a block, so that a wide table's columns come in few pieces


def read_delimited(content: bytes, formula: Formula, encoding: str | None) -> Sheet:
    """Every cell stays text, since only a column's role can tell the code 1.10 from 1.1."""
    encoding = encoding or encoding_of(content)
    lines = list(islice(_lines(content, encoding), HEAD_ROWS))
    names = _line_of_names(lines, formula.names)
    dialect = _dialect(names)
    width = len(next(_rows([names], dialect)))
    refuse_large_table(formula, max(content.count(b"\n"), content.count(b"\r")) - 1, width)
    head = list(islice(_rows(_lines(content, encoding), dialect), HEAD_ROWS))
    position = header_position(head, formula.names)
    header, sample = head[position], head[position + 1 :]
    # R quotes every name and label, so its bare NA is never one.
    quoting = names.count('"') >= 2 * width and sum('"' in line for line in lines) > len(lines) / 2
    if _have_row_names(sample, len(header), quoting or dialect.delimiter != ","):
        header = ["", *header]
    decimal = decimal_mark(islice(chain(*sample), 5000), "," if dialect.delimiter == ";" else ".")
    notes: list[str] = []
    body = _regular_body(content, encoding, dialect, position + 1, len(header), quoting)
    if body is None:
        rows = list(_rows(_lines(content, encoding), dialect))[position + 1 :]
        body = _ragged_body(rows, position + 2, len(header), notes)
    return framed(body, header, position, decimal, notes)


def _lines(content: bytes, encoding: str) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding, newline="")


def _line_of_names(lines: list[str], wanted: Collection[str]) -> str:
    if lines and names_found(_CELL_END.split(lines[0]), wanted) == len(wanted):
        lines = lines[:1]
    cells = {line.strip("\r\n"): _CELL_END.split(line) for line in lines}
    if not "".join(cells).strip():
        raise InputError("The file is empty. Export the table again.")
    return max(cells, key=lambda line: (names_found(cells[line], wanted), len(cells[line])))


def _have_row_names(rows: list[list[str]], width: int, plausible: bool) -> bool:
    """R writes no name above them. A decimal comma would add a cell to each row as well."""
    rows = list(filter(None, rows))
    firsts = [row[0] for row in rows]
    if any(len(row) != width + 1 for row in rows):
        return False
    numbered = firsts == [str(i + 1) for i in range(len(rows))]
    return any(row[-1] for row in rows) and (
        numbered or (plausible and len({*firsts}) == len(rows))
    )


def _dialect(header: str) -> type[csv.Dialect]:
    """Sniffed from the line with the column names, which titles and ragged rows cannot sway."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    return sniffer.sniff(header, _DELIMITERS if set(header) & set(_DELIMITERS) else " ")


def _rows(lines: Iterable[str], dialect: type[csv.Dialect]) -> Iterator[list[str]]:
    rows = csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=True)
    for number, row in enumerate(rows, 1):
        if any(cell.count("\n") > 1 and cell.count(dialect.delimiter) > len(row) for cell in row):
            raise InputError(
                f"Row {number} opens a quotation mark that it does not close. Mend it."
            )
        yield row


def _regular_body(
    content: bytes, encoding: str, dialect: type[csv.Dialect], skip: int, width: int, bare_na: bool
) -> pd.DataFrame | None:
    """The rows at pyarrow's speed, unless they differ in length or need care over quotes."""
    quoted = b'"' in content
    if quoted and (dialect.skipinitialspace or content.count(b'"') % 2):
        return None
    names = [str(i) for i in range(width)]
    with suppress(pa.ArrowInvalid):
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(
                column_names=names,
                skip_rows_after_names=skip,
                encoding=encoding,
                block_size=max(2**20, _BYTES_PER_COLUMN * width),
            ),
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=["", *["NA"] * bare_na],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return table.to_pandas()
    return None


def _ragged_body(rows: list[list[str]], first: int, width: int, notes: list[str]) -> pd.DataFrame:
    for number, row in enumerate(rows, first):
        if "".join(row[width:]).strip():
            raise InputError(
                f"Row {number} has {len(row)} cells, but there are {width} column names. Put "
                "quotation marks around a value that holds the separator."
            )
    if short := [i for i, row in enumerate(rows, first) if 1 < len(row) < width and any(row)]:
        notes.append(f"Too few cells in {named_rows(short)}: the last columns count as missing.")
    padded = [(row + [""] * width)[:width] for row in rows]
    return pd.DataFrame(padded, columns=range(width), dtype="str")
