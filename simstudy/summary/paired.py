"""Differences between two methods, on the data sets for which both have a result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.rates import USUAL_LEVEL, normal_quantile
from simstudy.core.result import MEASURED, NumberNames, Rows
from simstudy.study.outline import Outline
from simstudy.summary.aggregates import Mean
from simstudy.summary.cell_rows import REPLICATE, CellRows, RowSource, SignalRows, rows_by_cell
from simstudy.summary.columns import cell_columns
from simstudy.summary.measures import MEASURES, Measure, with_any
from simstudy.summary.remarks import INTERVAL_LEVEL, Remarks
from simstudy.summary.statistics import (
    Samples,
    Statistic,
    Unanswerable,
    null_sample,
    own_sample,
    resampled_error,
    stopped_early,
)
from simstudy.summary.wishes import (
    Chosen,
    chosen_levels,
    chosen_measures,
    needs_interval,
    uses_alpha,
)
from simstudy.support.errors import InputError, unknown

_PRECISION = "relative_precision"  # a measure of two methods, which no summary has
_OF_ESTIMATES = ("bias", "empirical_se", "rmse", "coverage", "interval_width")
_NUMBERS = ["first", "second", "difference", "difference_mcse"]
_COLUMNS = ["alpha", "signal", "reading", "measure", *_NUMBERS, "low", "high"]
_COLUMNS += ["replicates", "failed", "note"]
_EMPTY = (np.nan,) * len(_NUMBERS)


@dataclass(frozen=True)
class _Match:
    """Two methods' cells, and the places of the signals that they share."""

    cells: tuple[CellRows, CellRows]
    places: list[tuple[int, int]]

    @classmethod
    def of(cls, first: CellRows, second: CellRows) -> "_Match":
        """A joint test's one result goes with "any" of the other's."""
        shared = [name for name in first.outputs if name in second.outputs]
        places = [(first.outputs.index(name), second.outputs.index(name)) for name in shared]
        joint = [cell.method.joint for cell in (first, second)]
        if sum(joint) == 1 or (first.outputs == second.outputs and not any(joint)):
            places.append((len(first.signals) - 1, len(second.signals) - 1))
        return cls((first, second), places)

    def pieces(self, names: NumberNames) -> Iterator[tuple[Rows, Rows]]:
        for start, rows in self.cells[0].pieces(names=names):
            for at, others in self.cells[1].pieces(start, start + len(rows), names):
                yield rows.sets(at - start, at - start + len(others)), others

    def aligned(self, side: int, values: Any) -> Floats:
        """One side's columns for the shared signals. NaN fills in for an "any" that it lacks."""
        wanted = np.array([place[side] for place in self.places])
        picked = np.asfortranarray(values[:, np.minimum(wanted, values.shape[1] - 1)], float)
        picked[:, wanted >= values.shape[1]] = np.nan
        return picked

    def counts(self) -> tuple[int, Any]:
        """The replicates that both have run, and by signal those in which either failed."""
        replicates, failed = 0, np.zeros(len(self.places), int)
        for both in self.pieces(("pvalue",)):
            replicates += len(both[0])
            if any(rows.errors is not None for rows in both):
                a, b = (self.aligned(i, with_any(rows.failed)) for i, rows in enumerate(both))
                failed += (a + b > 0).sum(axis=0)
        return replicates, failed

    def scores(self, measure: Measure, alpha: float) -> Iterator[list[Floats]]:
        for both in self.pieces(("pvalue",) if uses_alpha(measure) else MEASURED):
            if all(measure.needs in rows.values for rows in both):
                pairs = zip(both, self.cells, strict=True)
                found = [measure.scores(rows, cell.yardstick(alpha)) for rows, cell in pairs]
                if all(values is not None for values in found):
                    sides = [self.aligned(side, values) for side, values in enumerate(found)]
                    lacking = np.isnan(sides[0]) | np.isnan(sides[1])
                    yield [np.where(lacking, np.nan, values) for values in sides]


def compare(
    outline: Outline, source: RowSource, names: tuple[str, str], alpha: object, measures: object
) -> pd.DataFrame:
    cells = rows_by_cell(outline, source)
    matches = _matches(cells, list(map(str, names)))
    levels = [outline.alpha] if alpha is None else chosen_levels(alpha)
    chosen = _chosen(measures, cells, next(iter(matches.values())))
    remarks, entries, positions = Remarks(), [], []
    for position, match in matches.items():
        own = list(_entries(match, levels, chosen, remarks))
        entries += own
        positions += [position] * len(own)
    remarks.tell()
    table = pd.DataFrame(entries, columns=_COLUMNS).astype({"note": "str"})
    reach = normal_quantile(USUAL_LEVEL) * table["difference_mcse"]
    table["low"], table["high"] = table["difference"] - reach, table["difference"] + reach
    table = table.drop(columns="alpha") if alpha is None else table
    named = cell_columns(outline, list(table), of_methods=False).loc[:, :"n"].iloc[positions]
    return pd.concat([named.reset_index(drop=True), table], axis=1)


def _matches(cells: list[CellRows], names: list[str]) -> dict[int, _Match]:
    """By the position of the first method's cell."""
    known = [method.name for method in cells[0].outline.methods]
    for name in names:
        if name not in known:
            raise unknown("method", name, known)
    if names[0] == names[1]:
        raise InputError(f"Both methods are {names[0]!r}. Name two different ones.")
    first, second = map(known.index, names)
    found = {}
    for position, own in enumerate(cells):
        other = own.others.get((own.cell.scenario, own.cell.n, second))
        if own.cell.method == first and other and not own.scenario.added:
            found[position] = _Match.of(own, other)
    if not (found := {position: match for position, match in found.items() if match.places}):
        raise InputError(
            f"{names[0]!r} and {names[1]!r} never test the same signal of the same data. Run both "
            "on one scenario at one n."
        )
    return found


def _chosen(measures: Any, cells: list[CellRows], match: _Match) -> Chosen:
    if measures is None:
        first, second = (cell.method for cell in match.cells)
        alike = first.joint == second.joint
        measures = ["rejection_rate" if alike else "adjusted_rate"]
        measures += _OF_ESTIMATES if first.estimand == second.estimand else ()
    wishes = list(measures) if isinstance(measures, list | tuple) else [measures]
    chosen = chosen_measures([wish for wish in wishes if wish != _PRECISION], cells)
    if _PRECISION in wishes or "all" in wishes:
        chosen[_PRECISION] = MEASURES["empirical_se"]
    return chosen


def _entries(
    match: _Match, levels: list[float], chosen: Chosen, remarks: Remarks
) -> Iterator[dict[str, Any]]:
    """A row for each level, signal and measure that has a value, or a reason why it has none."""
    (replicates, failed), (first, second) = match.counts(), match.cells
    for level in levels:
        added_up = {
            name: _added_up(match, name, measure, level)
            for name, measure in chosen.items()
            if isinstance(measure, Measure)
        }
        for i, (a, b) in enumerate(match.places):
            readings = dict.fromkeys([first.readings[a], second.readings[b]])
            signal = "/".join(dict.fromkeys([first.signals[a], second.signals[b]]))
            row = {"alpha": level, "signal": signal, "reading": "/".join(readings)}
            row |= {"replicates": replicates, "failed": failed[i]}
            for name, measure in chosen.items():
                numbers: Any = _EMPTY
                with remarks.catching(first, a, [level], name):
                    if failed[i] == replicates:
                        raise Unanswerable("no replicate has a result from both methods")
                    if isinstance(measure, Statistic):
                        found = _resampled(match, (a, b), measure, level)
                    else:
                        found = added_up[name][i]
                    if not np.isnan(found[2]):
                        _refuse_level(match, measure, level)
                        numbers = found
                note = remarks.on(first, a, level, name)
                if note or numbers is not _EMPTY:
                    values = dict(zip(_NUMBERS, numbers, strict=True))
                    yield row | {"measure": name, "note": note} | values


def _refuse_level(match: _Match, measure: Measure | Statistic, level: float) -> None:
    for cell in match.cells:
        if needs_interval(measure) and level != cell.outline.alpha:
            raise Unanswerable(INTERVAL_LEVEL)
        if isinstance(measure, Measure) and uses_alpha(measure) and level > cell.exact_up_to:
            raise stopped_early(cell)


@np.errstate(all="ignore")
def _added_up(match: _Match, name: str, measure: Measure, alpha: float) -> Floats:
    """`_NUMBERS` for each signal. A second pass finds how each replicate moves the difference."""
    aggregates, moves = (measure.aggregate(), measure.aggregate()), Mean()
    for scores in match.scores(measure, alpha):
        for aggregate, values in zip(aggregates, scores, strict=True):
            aggregate.add(values)
    first, second = (aggregate.with_error()[0] for aggregate in aggregates)
    difference, slopes = first - second, (1, -1)
    if name == _PRECISION:
        ratio = (second / first) ** 2
        difference, slopes = ratio - 1, (-2 * ratio / first, 2 * ratio / second)
    for scores in match.scores(measure, alpha):
        parts = zip(slopes, aggregates, scores, strict=True)
        moves.add(np.add(*(slope * one.influence(values) for slope, one, values in parts)))
    columns = first, second, difference, moves.with_error()[1]
    return np.column_stack([np.broadcast_to(column, len(match.places)) for column in columns])


def _resampled(
    match: _Match, places: tuple[int, int], statistic: Statistic, alpha: float
) -> tuple[float, ...]:
    sides = list(zip(match.cells, places, strict=True))
    if not all(statistic.concerns(*side) for side in sides):
        return _EMPTY
    own = _in_common([own_sample(cell, place, [statistic]) for cell, place in sides])
    if not all(map(statistic.has_numbers, own)):
        return _EMPTY
    nulls: list[SignalRows] = [{}, {}]
    if statistic.about == "link":
        nulls = _in_common([null_sample(*side) for side in sides])
        if len(nulls[0][REPLICATE]) < 2:
            raise Unanswerable("the two methods share too few results on the null")
    samples = list(map(Samples, match.cells, own, nulls))
    first, second = (statistic.answer(side, alpha) for side in samples)

    def difference(a: Samples, b: Samples) -> float:
        return statistic.value(a, alpha) - statistic.value(b, alpha)

    return first, second, first - second, resampled_error(difference, samples)


def _in_common(samples: list[SignalRows]) -> list[SignalRows]:
    first, second = (sample[REPLICATE] for sample in samples)
    _, *kept = np.intersect1d(first, second, assume_unique=True, return_indices=True)
    pairs = zip(samples, kept, strict=True)
    return [{name: values[at] for name, values in sample.items()} for sample, at in pairs]
