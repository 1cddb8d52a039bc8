"""The summary: a row for each scenario setting, n, method and signal."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.rates import Rate, size_word
from simstudy.core.truth import ANY_SIGNAL
from simstudy.core.wording import rate_with_error
from simstudy.study.outline import Outline
from simstudy.summary.cell_rows import CellRows, RowSource, rows_by_cell
from simstudy.summary.columns import cell_columns
from simstudy.summary.tally import Tally

_KEPT_DETECTIONS = 10_000_000
_WORKING_COLUMNS = [
    *("cell", "scenario_id", "method_id", "label", "added", "has_link", "output_count"),
    *("focus", "is_size", "size_word", "inflated", "unsound"),
]


@dataclass(frozen=True)
class Summary:
    """`frame` also has the added nulls, and working columns that `public` leaves out.

    Of those, `focus` marks the row that stands for its cell: the first linked signal's. `is_size`
    marks the size of a single test, which has a `size_word` and may be `inflated`. `unsound` marks
    every row of a method at an n where one of its sizes is inflated.

    `detections` holds, by cell, each replicate's smallest p-value among the linked signals, times
    the number of p-values that the method would give on all signals; a failure counts as none.
    """

    outline: Outline
    source: RowSource
    frame: pd.DataFrame
    detections: dict[int, Floats]
    messages: Counter[tuple[int, str]]  # by method, over tests
    warnings: Counter[tuple[int, str]]

    def public(self, added: bool = False) -> pd.DataFrame:
        chosen = self.frame[self.frame["added"] == added]
        return chosen.drop(columns=_WORKING_COLUMNS).reset_index(drop=True)

    @property
    def focus(self) -> pd.DataFrame:
        return self.frame[self.frame["focus"]]

    @property
    def own(self) -> pd.DataFrame:
        """The rows of the study's own cells, without the added nulls."""
        return self.frame[~self.frame["added"]]

    @property
    def own_focus(self) -> pd.DataFrame:
        """One row for each of those cells."""
        return self.frame[self.frame["focus"] & ~self.frame["added"]]

    @property
    def sizes(self) -> list[int]:
        return self.outline.sizes

    @property
    def ragged(self) -> bool:
        """Whether its scenarios differ in their sample sizes."""
        sizes = self.own.groupby("scenario_id")["n"].nunique()
        return bool((sizes < len(self.sizes)).any())

    def at(self, n: int) -> pd.DataFrame:
        return self.frame[self.frame["n"] == n]

    def any_false_alarm(self, n: int) -> pd.DataFrame:
        """For each method, how often it rejects any of several signals on its first null."""
        at_n = self.at(n)
        anys = at_n[(at_n["signal"] == ANY_SIGNAL) & (at_n["output_count"] > 1)]
        anys = anys[(anys["reading"] == "size") & anys["rejection_rate"].notna()]
        return anys.drop_duplicates("method")

    @property
    def complete(self) -> bool:
        return bool((self.frame["replicates"] == self.frame["planned"]).all())


def summarise(outline: Outline, source: RowSource) -> Summary:
    parts: dict[str, list[Any]] = defaultdict(list)
    detections: dict[int, Floats] = {}
    messages: Counter[tuple[int, str]] = Counter()
    warnings: Counter[tuple[int, str]] = Counter()
    for position, own in enumerate(rows_by_cell(outline, source)):
        cell = own.cell
        tally, detections[position] = _tally(own)
        effort = source.effort(cell.key, cell.replicates)
        for name, values in _cell_rows(own, position, tally, effort).items():
            parts[name].append(values)
        for (_, message), count in tally.messages.items():
            messages[cell.method, message] += count
        warnings.update({(cell.method, text): count for text, count in effort.warnings.items()})
    measures = pd.DataFrame({name: np.concatenate(values) for name, values in parts.items()})
    cells = cell_columns(outline, taken=[*measures, *_WORKING_COLUMNS])
    frame = pd.concat([cells.iloc[measures["cell"]].reset_index(drop=True), measures], axis=1)
    judge_sizes(frame, outline.alpha)
    return Summary(outline, source, frame, detections, messages, warnings)


def _tally(own: CellRows) -> tuple[Tally, Floats]:
    outline, scenario, method, outputs = own.outline, own.scenario, own.method, own.outputs
    tally = Tally(own.yardstick(outline.alpha))
    joint, involved = method.joint, scenario.involved
    linked = [i for i, name in enumerate(outputs) if joint or name in involved]
    room = _KEPT_DETECTIONS // len(outline.cells) if scenario.has_link else 0
    smallest = [np.empty(0)]
    for rows in own.windows():
        if (wanted := room - tally.replicates) > 0:
            smallest.append(np.fmin.reduce(rows["pvalue"][:wanted, linked], axis=1, initial=np.inf))
        tally.add(rows)
    return tally, np.concatenate(smallest) * (1 if joint else len(scenario.truth.signals))


def _cell_rows(own: CellRows, position: int, tally: Tally, effort: Any) -> dict[str, Any]:
    cell, scenario, outputs = own.cell, own.scenario, own.outputs
    focus = next((outputs.index(name) for name in scenario.involved if name in outputs), 0)
    columns = {
        "signal": [*outputs, ANY_SIGNAL],
        "reading": own.readings,
        **tally.columns(),
        "cpu_ms": 1000 * effort.seconds / effort.timed if effort.timed else np.nan,
        "planned": cell.replicates,
        "warnings": effort.warnings.total(),
        "error": np.array(tally.commonest_messages(), object),
        "cell": position,
        "output_count": len(outputs),
        "focus": np.arange(len(outputs) + 1) == focus,
    }
    rows = len(own.signals)
    return {name: np.full(len(outputs) + 1, values)[:rows] for name, values in columns.items()}


def rate_of(rows: pd.Series | pd.DataFrame, measure: str = "rejection_rate") -> Rate:
    """The counts behind a rate in one row of the summary, or in several."""
    count = np.where(pd.isna(rows[measure]), 0, rows["replicates"] - rows["failed"])[()]
    return Rate(np.rint(np.nan_to_num(rows[measure]) * count).astype(int), count)


def with_error(row: pd.Series, measure: str = "rejection_rate") -> str:
    return rate_with_error(rate_of(row, measure))


def highest(rows: pd.DataFrame, measure: str = "rejection_rate") -> pd.Series:
    return rows.loc[rows[measure].idxmax()]


def judge_sizes(frame: pd.DataFrame, alpha: float) -> None:
    """All of a method's sizes, over cells and signals, share one chance of a false alarm."""
    single = (frame["reading"] == "size") & (frame["signal"] != ANY_SIGNAL)
    frame["is_size"] = single & frame["rejection_rate"].notna()
    judged = frame.groupby("method_id")["is_size"].transform("sum").clip(lower=1).to_numpy()
    frame["size_word"] = np.where(frame["is_size"], size_word(rate_of(frame), alpha, judged), "")
    frame["inflated"] = frame["size_word"] == "inflated"
    frame["unsound"] = frame.groupby(["method_id", "n"])["inflated"].transform("any")
