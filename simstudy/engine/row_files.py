"""The Parquet files that hold a store's rows.

A file holds chunks one after the other, each replicate by replicate with one row for each output.
Its metadata lists the chunks, and the columns of numbers beyond the usual ones. Parquet's checksums
cover the pages, and one of ours those two lists.
"""

import json
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from simstudy.core.result import STORED, NumberNames, Rows, join_rows
from simstudy.engine.jobs import Effort
from simstudy.engine.tasks import Chunk

_GROUP_ROWS = 2**16
DAMAGE = (OSError, ValueError, KeyError, TypeError, AttributeError, pa.ArrowException)


def encode(chunks: Sequence[Chunk], parts: Sequence[Rows]) -> bytes:
    further = sorted({name for rows in parts for name in rows.values} - {*STORED})
    names, schema = [*STORED, *further], _schema(further)
    columns = [pa.chunked_array([_numbers(rows, name) for rows in parts]) for name in names]
    columns.append(pa.chunked_array([_messages(rows) for rows in parts]))
    listing = json.dumps([vars(chunk) | {"effort": vars(chunk.effort)} for chunk in chunks])
    sink = pa.BufferOutputStream()
    # Random numbers do not compress, so trying would only cost time.
    plain = {"compression": "none", "use_dictionary": ["error"], "write_statistics": False}
    with pq.ParquetWriter(
        sink, schema, store_schema=False, write_page_checksum=True, **plain
    ) as writer:
        writer.write_table(pa.Table.from_arrays(columns, schema=schema), _GROUP_ROWS)
        lists = {"chunks": listing, "further": json.dumps(further)}
        writer.add_key_value_metadata(lists | {"crc": _crc("".join(lists.values()).encode())})
    return sink.getvalue().to_pybytes()


def _schema(further: Sequence[str]) -> pa.Schema:
    numbers = ((name, pa.float64()) for name in (*STORED, *further))
    return pa.schema([*numbers, ("error", pa.string())])


def _numbers(rows: Rows, name: str) -> Any:
    size = len(rows) * rows.shape[1]
    if name not in rows.values:
        return pa.nulls(size, pa.float64())
    # `pa.array` would import pandas into every worker.
    buffer = pa.py_buffer(np.ascontiguousarray(rows[name], float))
    return pa.Array.from_buffers(pa.float64(), size, [None, buffer])


def _messages(rows: Rows) -> Any:
    if rows.errors is None:
        return pa.nulls(len(rows) * rows.shape[1], pa.string())
    return pa.array(rows.errors.ravel(), pa.string())


def _crc(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def read_chunks(path: Path) -> list[Chunk]:
    """Files of format 1 have no checksums, and those before format 3 no further columns."""
    entries, chunks = pq.read_metadata(path).metadata, []
    lists = entries[b"chunks"] + entries.get(b"further", b"")
    if entries.keys() != {b"chunks"} and entries[b"crc"].decode() != _crc(lists):
        raise ValueError("the list of chunks is damaged")
    for entry in json.loads(entries[b"chunks"]):
        effort = entry["effort"] | {"warnings": Counter(entry["effort"]["warnings"])}
        chunks.append(Chunk(**entry | {"effort": Effort(**effort)}))
    return chunks


def is_sound(path: Path, rows: int) -> bool:
    """Whether all of the file can be read, and matches its checksums."""
    try:
        # Neither mapped nor read ahead, which would hold more of the file in memory.
        with pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True) as file:
            groups = range(file.num_row_groups)
            found = sum(len(file.read_row_group(group, use_threads=False)) for group in groups)
            further = json.loads(file.metadata.metadata.get(b"further", "[]"))
            return found == rows and file.schema_arrow.equals(_schema(further))
    except DAMAGE:
        return False


def read_rows(path: Path, offset: int, sets: int, outputs: int, names: NumberNames) -> Rows:
    """`sets` replicates that start at the file's row `offset`."""
    end = offset + sets * outputs
    parts = []
    for group in range(offset // _GROUP_ROWS, (end - 1) // _GROUP_ROWS + 1):
        base = group * _GROUP_ROWS
        parts.append(_read_group(path, group, names).sets(max(offset - base, 0), end - base))
    flat, shape = join_rows(parts), (sets, outputs)
    errors = flat.errors.reshape(shape) if flat.errors is not None and flat.errors.any() else None
    return Rows(shape, {name: array.reshape(shape) for name, array in flat.values.items()}, errors)


@lru_cache(maxsize=20)
def _read_group(path: Path, group: int, names: NumberNames) -> Rows:
    """Kept because many small cells share a group. A file never changes, and its name is unique."""
    with pq.ParquetFile(path, memory_map=True, page_checksum_verification=True) as file:
        wanted = names and [*names, "error"]  # Parquet passes over those that a file lacks
        table = file.read_row_group(group, wanted, use_threads=False)
    columns = {
        name: column.to_numpy()[:, None]
        for name, column in zip(table.column_names, table.columns, strict=True)
        if column.null_count < len(column)
    }
    errors = columns.pop("error", None)
    return Rows((len(table), 1), columns, errors)
