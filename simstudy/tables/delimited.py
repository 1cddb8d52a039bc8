"""Read CSV, TSV and their relatives."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from simstudy.support.errors import InputError
from simstudy.support.text_files import encoding_of
from simstudy.tables.numbers import decimal_mark
from simstudy.tables.sheet import HEAD_ROWS, Sheet, framed, header_position, names_found
from simstudy.tables.text import named_rows

# In order of preference where several fit: commas also stand inside names.
_DELIMITERS = "\t;,|"
_CELL_END = re.compile(f'[{_DELIMITERS}"]')


def read_delimited(content: bytes, wanted: Collection[str]) -> Sheet:
    encoding = encoding_of(content)
    dialect = _dialect(_lines(content, encoding), wanted)
    head = list(islice(_rows(content, encoding, dialect), HEAD_ROWS))
    position = header_position(head, wanted)
    header, sample = head[position], head[position + 1 :]
    if all(row[:1] == [str(i)] and len(row) == len(header) + 1 for i, row in enumerate(sample, 1)):
        header = ["", *header]  # R writes no name above its row numbers
    decimal = decimal_mark(islice(chain(*sample), 5000), "," if dialect.delimiter == ";" else ".")
    notes: list[str] = []
    body = _regular_body(content, encoding, dialect, position + 1, len(header), decimal)
    if body is None:
        rows = list(_rows(content, encoding, dialect))[position + 1 :]
        body = _ragged_body(rows, position + 2, len(header), notes)
    return framed(body, header, position, decimal, notes)


def _lines(content: bytes, encoding: str) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding, newline="")


def _dialect(lines: Iterator[str], wanted: Collection[str]) -> type[csv.Dialect]:
    """Sniffed from the line with the column names, which titles and ragged rows cannot sway."""
    cells = {line.strip("\r\n"): _CELL_END.split(line) for line in islice(lines, HEAD_ROWS)}
    if not "".join(cells).strip():
        raise InputError("The file is empty. Export the table again.")
    header = max(cells, key=lambda line: (names_found(cells[line], wanted), len(cells[line])))
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    return sniffer.sniff(header, _DELIMITERS if set(header) & set(_DELIMITERS) else " ")


def _rows(content: bytes, encoding: str, dialect: type[csv.Dialect]) -> Iterator[list[str]]:
    lines = _lines(content, encoding)
    rows = csv.reader(lines, delimiter=dialect.delimiter, skipinitialspace=True)
    for number, row in enumerate(rows, 1):
        if any(cell.count("\n") > 1 and cell.count(dialect.delimiter) > len(row) for cell in row):
            raise InputError(
                f"Row {number} opens a quotation mark that it does not close. Mend it."
            )
        yield row


def _regular_body(
    content: bytes, encoding: str, dialect: type[csv.Dialect], skip: int, width: int, decimal: str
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
                column_names=names, skip_rows_after_names=skip, encoding=encoding
            ),
            arrow_csv.ParseOptions(
                delimiter=dialect.delimiter, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(null_values=[""], decimal_point=decimal),
        )
        if pa.binary() not in table.schema.types:
            return table.to_pandas(date_as_object=False, split_blocks=True, self_destruct=True)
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
