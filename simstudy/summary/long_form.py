"""Every stored result as one table."""

from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.result import EXTRA, STORED, TRUTH
from simstudy.study.outline import Outline
from simstudy.summary.cell_rows import REPLICATE, RowSource, rows_by_cell
from simstudy.summary.columns import cell_columns

_NUMBERS = (REPLICATE, *STORED, "statistic", TRUTH)


def long_form(outline: Outline, source: RowSource) -> pd.DataFrame:
    """A row for each test in the study's own cells."""
    cells = cell_columns(outline, taken=["signal", *_NUMBERS, "error"]).loc[:, :"method"]
    positions, signals, messages = [np.empty(0, int)], [np.empty(0, object)], [np.empty(0, object)]
    pieces: list[dict[str, Any]] = []
    for position, cell in enumerate(rows_by_cell(outline, source)):
        for first, rows in () if cell.scenario.added else cell.pieces():
            positions.append(np.full(len(rows) * len(cell.outputs), position))
            signals.append(np.tile(np.array(cell.outputs, object), len(rows)))
            messages.append(rows.messages.ravel())
            numbers = cell.numbers(first, rows)
            pieces.append({EXTRA * (k in cells) + k: v for k, v in numbers.items()})
    extras = sorted({name for piece in pieces for name in piece} - {*_NUMBERS})
    columns = {name: _joined(pieces, name) for name in (*_NUMBERS, *extras)}
    # A file has a column for each number of any cell in it, which may have left the study.
    columns = {k: v for k, v in columns.items() if k in _NUMBERS or not np.isnan(v).all()}
    columns = {"signal": np.concatenate(signals), **columns, "error": np.concatenate(messages)}
    named = cells.iloc[np.concatenate(positions)].reset_index(drop=True)
    table = pd.DataFrame(columns).astype({REPLICATE: int, "error": "str"})
    return pd.concat([named, table], axis=1)


def _joined(pieces: list[dict[str, Any]], name: str) -> Any:
    parts = (np.broadcast_to(piece.get(name, np.nan), piece[REPLICATE].shape) for piece in pieces)
    return np.concatenate([np.empty(0), *(part.ravel() for part in parts)])
