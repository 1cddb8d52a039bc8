"""A design in the units that are recruited, and what those cost."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from simstudy.core.data import Data
from simstudy.core.scenario import Scenario
from simstudy.core.settings import Number, checked
from simstudy.core.streams import stream
from simstudy.planning.axis import Axis
from simstudy.support.errors import InputError, unknown
from simstudy.usercode.trials import tried

Prices = Mapping[str, float]

_COST_KEYS = ("row", "cluster", "treated", "control")
_DRAWS = 6
_VALUES_FOR_A_SHARE = 200_000
EVEN_ROWS = 840  # which most sizes of clusters divide


def read_prices(cost: str | Prices) -> dict[str, float]:
    """From a mapping, or from text such as "row=20,cluster=500"."""
    pairs: Any = [part.split("=") for part in cost.split(",")] if isinstance(cost, str) else cost
    try:
        given = dict(pairs)
    except (TypeError, ValueError):
        given = {}
    if not given or len(given) < len(pairs):
        raise InputError(f'Cannot read the cost {cost!r}. Write it as "row=20,cluster=500".')
    prices = {}
    for written, price in given.items():
        if (key := str(written).strip().lower()) not in _COST_KEYS:
            raise unknown("cost key", key, _COST_KEYS)
        prices[key] = checked(f"The cost {key}", price, Annotated[Number, Field(ge=0)])
    if not any(prices.values()):
        raise InputError("Every cost is 0. Give at least one above that.")
    return prices


@dataclass(frozen=True)
class Headcount:
    """`rows` are recruited, and `kept` of them are left after drop-out.

    `sizes` are those of the smallest and the largest cluster. `treated` counts the rows with the
    second of a signal's two values: on average, unless the arms are `fixed` by design.
    `treated_clusters` is given where whole clusters are assigned.
    """

    rows: int
    kept: int
    clusters: int | None = None
    sizes: tuple[int, int] = (0, 0)
    treated: int | None = None
    treated_clusters: int | None = None
    fixed: bool = False

    @classmethod
    def of(cls, scenario: Scenario, n: int, signal: str) -> "Headcount":
        """Read off drawn data, so that it holds for pilots and plug-ins too."""
        kept = round(n * (1 - scenario.dropout))
        whole = scenario.with_settings(dropout=0.0) if scenario.dropout else scenario
        names = whole.layout.signal_names
        column = names.index(signal) if signal in names else 0
        example = whole.example
        if example and example.cluster is None and len(_values(example, column)) != 2:
            return cls(n, kept)
        count = partial(_count, whole.draw, n, kept, column)
        if example:
            return tried(count, "The scenario")
        found = count(lambda: None)
        if found.treated is None or found.fixed:
            return found
        sets = _VALUES_FOR_A_SHARE // (n * len(names)) + 1
        arms = whole.draw(n, sets, stream("headcount")).x[:, column]
        return replace(found, treated=round(n * float(np.mean(arms == np.nanmax(arms)))))

    def cost(self, prices: Prices) -> float:
        """Raises `InputError` for a price of something that the design lacks."""
        if "cluster" in prices and self.clusters is None:
            raise InputError(
                "There is a cost for each cluster, but this design has no clusters. Remove that "
                "cost, or set `cluster_size` or `clusters`."
            )
        if {"treated", "control"} & set(prices) and self.treated is None:
            raise InputError(
                "There is a cost for an arm, but this design has no arms. Use `row` instead, or a "
                "signal with two values, as `trial` has."
            )
        treated = self.treated or 0
        counts = self.rows, self.clusters or 0, treated, self.rows - treated
        return sum(prices.get(key, 0) * n for key, n in zip(_COST_KEYS, counts, strict=True))


def _count(draw: Any, n: int, kept: int, column: int, start_clock: Callable[[], None]) -> Headcount:
    drawn = []
    for number in range(_DRAWS):
        start_clock()
        with suppress(Exception):  # the search counts such failures, and tells of them
            drawn.append(draw(n, 1, stream("headcount", number)).dataset(0))
    if not drawn:
        return Headcount(n, kept)
    first, values = drawn[0], _values(drawn[0], column)
    sizes = (
        np.zeros(1) if first.cluster is None else np.unique(first.cluster, return_counts=True)[1]
    )
    clusters, ends = len(sizes) if sizes.any() else None, (int(sizes.min()), int(sizes.max()))
    if len(values) != 2:
        return Headcount(n, kept, clusters, ends)
    treated = [data.x[column] == values[1] for data in drawn]
    rows = [n * arm.mean() for arm in treated]
    whole = {_whole_clusters(data, arm) for data, arm in zip(drawn, treated, strict=True)}
    fixed = len(set(rows)) == 1 and (len(rows) > 1)
    in_arm = whole.pop() if len(whole) == 1 else None
    return Headcount(n, kept, clusters, ends, round(np.mean(rows)), in_arm, fixed)


def _values(data: Data, column: int) -> np.ndarray:
    return np.unique(data.x[column][~np.isnan(data.x[column])])


def _whole_clusters(data: Data, treated: np.ndarray) -> int | None:
    if data.cluster is None or np.isin(data.cluster[treated], data.cluster[~treated]).any():
        return None
    return len(np.unique(data.cluster[treated]))


def rows_axis(scenario: Scenario, most: int, signal: str) -> Axis:
    """More rows mean more clusters of one size, or as many more rows in each of a fixed number."""
    if scenario.layout.cluster is None:
        return Axis.of_rows(most)
    size, count = scenario.settings.get("cluster_size"), scenario.settings.get("clusters")
    if not (scenario.batched and (size or count)):
        needed = scenario.min_rows // EVEN_ROWS * EVEN_ROWS
        few, many = (Headcount.of(scenario, k * EVEN_ROWS + needed, signal) for k in (1, 6))
        added = (many.clusters or 0) - (few.clusters or 0)
        size, count = (round((many.rows - few.rows) / added), 0) if added > 0 else (0, few.clusters)
    return Axis.of_rows(most, size or count or 1, may_level=bool(count))
