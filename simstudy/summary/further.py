"""The summary at other levels than the study's, and with measures beyond the usual ones."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy.summary.cell_rows import CellRows, rows_by_cell
from simstudy.summary.columns import cell_columns
from simstudy.summary.measures import USUAL, Measure, error_column
from simstudy.summary.remarks import INTERVAL_LEVEL, Remarks
from simstudy.summary.statistics import Samples, Statistic, null_sample, own_sample, stopped_early
from simstudy.summary.table import Summary, judge_sizes
from simstudy.summary.tally import Tally
from simstudy.summary.wishes import (
    Chosen,
    chosen_levels,
    chosen_measures,
    needs_interval,
    uses_alpha,
)
from simstudy.support.errors import InputError

_BY_LEVEL = {name: measure for name, measure in USUAL.items() if uses_alpha(measure)}

Columns = dict[str, Any]  # of one cell at one level, with an entry for each of its signals
Places = Collection[tuple[int, str]]  # each the position of a cell, and one of its signals


def further(
    summary: Summary, alpha: object, measures: object, added: bool, only: Places | None = None
) -> Summary:
    """Of the study's own cells, or of the `added` ones. A last column says why a value is empty.

    Statistics, which may be slow, are left empty outside `only`. Rates never are, since sizes are
    judged all together.
    """
    outline, usual = summary.outline, summary.frame
    cells = rows_by_cell(outline, summary.source)
    levels = [outline.alpha] if alpha is None else chosen_levels(alpha)
    chosen = {k: v for k, v in chosen_measures(measures, cells).items() if k not in USUAL}
    new = [column for name in chosen for column in (name, error_column(name))]
    frame = _with_room(summary, new, alpha is not None)[usual["added"] == added]
    remarks = Remarks()
    wanted = {
        cell: [i for i, name in enumerate(cell.signals) if only is None or (index, name) in only]
        for index, cell in enumerate(cells)
        if cell.scenario.added == added
    }
    found = [_cell_columns(cell, own, levels, chosen, remarks) for cell, own in wanted.items()]
    parts = []
    for position, level in enumerate(levels):
        part = _filled(frame, [by_level[position] for by_level in found])
        places = [(cell, place) for cell in wanted for place in range(len(cell.signals))]
        if level != outline.alpha:
            for row in np.flatnonzero(part["interval_width"].notna()):
                remarks.add(*places[row], level, "coverage", INTERVAL_LEVEL)
            part[_interval_columns(chosen)] = np.nan
        part["note"] = pd.array([remarks.on(*place, level) for place in places], "str")
        judge_sizes(part, level)
        parts.append(part if alpha is None else part.assign(alpha=level))
    remarks.tell()
    whole = pd.concat(parts).sort_values("cell", kind="stable")
    return replace(summary, frame=whole.reset_index(drop=True))


def _with_room(summary: Summary, new: list[str], with_alpha: bool) -> pd.DataFrame:
    """With empty columns for what is new. A swept setting of such a name gets a prefix."""
    later = summary.frame.loc[:, "signal":].copy()
    taken = ["scenario", "effect", "n", "method", "alpha", "note", "label", "added", *later]
    for position, name in enumerate(new):
        if name in (*taken, *new[:position]):
            raise InputError(f"The summary has a column {name!r} already. Rename that measure.")
        later.insert(list(later.columns).index("cpu_ms"), name, np.nan)
    if with_alpha:
        later.insert(0, "alpha", np.nan)
    cells = cell_columns(summary.outline, taken=[*later, "note", "label", "added"])
    return pd.concat([cells.iloc[later["cell"]].reset_index(drop=True), later], axis=1)


def _filled(frame: pd.DataFrame, by_cell: Sequence[Columns]) -> pd.DataFrame:
    names = by_cell[0] if by_cell else {}
    frame = frame.copy(deep=False)
    for name in names:  # `assign` could not take a measure that is called "self"
        frame[name] = np.concatenate([own[name] for own in by_cell])
    return frame


def _interval_columns(chosen: Chosen) -> list[str]:
    names = [name for name, measure in {**USUAL, **chosen}.items() if needs_interval(measure)]
    return [*names, *map(error_column, names)]


def _cell_columns(
    cell: CellRows, places: list[int], levels: list[float], chosen: Chosen, remarks: Remarks
) -> list[Columns]:
    added_up = {name: m for name, m in chosen.items() if isinstance(m, Measure)}
    statistics = {name: m for name, m in chosen.items() if isinstance(m, Statistic)}
    by_level = _tallied(cell, levels, added_up, remarks)
    for columns in by_level:
        for name in statistics:
            columns[name], columns[error_column(name)] = np.full((2, len(cell.signals)), np.nan)
    for place in places:
        for (name, level), pair in _answers(cell, place, levels, statistics, remarks).items():
            columns = by_level[levels.index(level)]
            columns[name][place], columns[error_column(name)][place] = pair
    return by_level


def _tallied(
    cell: CellRows, levels: list[float], added_up: dict[str, Measure], remarks: Remarks
) -> list[Columns]:
    """In one pass over the rows, and in none if the usual summary has it all."""
    tallies = [
        Tally(cell.yardstick(level), added_up | ({} if level == cell.outline.alpha else _BY_LEVEL))
        for level in levels
    ]
    if busy := [tally for tally in tallies if tally.measures]:
        for rows in cell.windows():
            for tally in busy:
                tally.add(rows)
    return [_level_columns(cell, tally, remarks) for tally in tallies]


def _level_columns(cell: CellRows, tally: Tally, remarks: Remarks) -> Columns:
    level, places = tally.against.alpha, range(len(cell.signals))
    columns = {
        name: np.resize(values, len(places))
        for name, values in tally.columns().items()
        if name not in ("replicates", "failed")
    }
    if level > cell.exact_up_to:
        for name in columns:
            if name.startswith(tuple(rate.removesuffix("rate") for rate in _BY_LEVEL)):
                columns[name][:] = np.nan
        for place in places:
            remarks.add(cell, place, level, "rejection_rate", str(stopped_early(cell)))
    elif level < (smallest := cell.method.smallest_pvalue or 0):
        said = (
            f"{cell.method.name} gives no p-value below {smallest:.3g}, so it cannot reject there."
        )
        for place in places:
            remarks.add(cell, place, level, "", said)
    return columns


def _answers(
    cell: CellRows,
    place: int,
    levels: list[float],
    statistics: dict[str, Statistic],
    remarks: Remarks,
) -> dict[tuple[str, float], tuple[float, float]]:
    """Each statistic's value and error at each level, where it has one."""
    fitting = {name: one for name, one in statistics.items() if one.concerns(cell, place)}
    alone = Samples(cell, own_sample(cell, place, fitting.values()) if fitting else {}, {})
    beside_null = None
    found: dict[tuple[str, float], tuple[float, float]] = {}
    for name, statistic in fitting.items():
        if not statistic.has_numbers(alone.own):
            continue
        for served in [[level] for level in levels] if statistic.uses_alpha else [levels]:
            with remarks.catching(cell, place, served, name), np.errstate(all="ignore"):
                samples = alone
                if statistic.about == "link":
                    beside_null = beside_null or replace(alone, null=null_sample(cell, place))
                    samples = beside_null
                value = statistic.answer(samples, served[0])
                error = statistic.error(samples, served[0]) if np.isfinite(value) else np.nan
                found |= {(name, level): (value, error) for level in served}
    return found
