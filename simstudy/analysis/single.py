"""One test of one signal, on arrays."""

from collections.abc import Callable
from functools import lru_cache
from math import isnan, prod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simstudy import methods
from simstudy.analysis.choice import choose
from simstudy.analysis.running import MethodFinding, Settings, run_on
from simstudy.analysis.variables import Variable, variables
from simstudy.core.data import Column, Data, Floats, Layout
from simstudy.core.gaps import FEWEST_ROWS
from simstudy.core.method import Method
from simstudy.core.result import Result
from simstudy.core.settings import Whole, checked
from simstudy.study.given import as_records
from simstudy.support.errors import InputError
from simstudy.tables import Table, read_table
from simstudy.tables.numbers import FEW_VALUES
from simstudy.tables.roles import ROWS_PER_GROUP, names_units

_ALPHA = 0.05
_HEAD = 50  # rows enough to tell nearly every measurement from a column of a few values


def test(
    x: ArrayLike,
    y: ArrayLike,
    z: ArrayLike | None = None,
    method: Method | str | Callable[..., object] = "auto",
    cluster: ArrayLike | None = None,
    time: ArrayLike | None = None,
    seed: int = 1,
) -> Result:
    """Test whether x and y are independent once z is known.

    The numbers are those of `analyze` with dependence="declared": rows are taken to be independent
    unless `cluster` or `time` is given. A row is left out if x, y or z is missing in it.

    Parameters
    ----------
    x, y : array, list or Series
        The signal and the outcome: numbers, booleans, labels or categories. Series are paired by
        their index, and all else by position.
    z : array, list, Series, DataFrame or dict, optional
        The conditions: one column, or a row for each value of x. Labels and categories are groups,
        and so are numbers with a few values.
    method : Method, str or callable
        A record from `simstudy.methods`, a SPEC such as "gcm", or your own function. The default
        tests for a link of any shape, and estimates the average slope.
    cluster : array, list or Series, optional
        Each row's cluster, where the rows of one cluster depend on each other.
    time : array, list or Series, optional
        Each row's date or time, where rows depend on their neighbours.
    seed : int
        Fixes the method's splits and shuffles.

    Returns
    -------
    Result
        The p-value and, as far as the method gives them, the statistic and the estimate with its
        standard error and 95% interval. `details` has "rows_used" and, for an x with two values,
        the "contrast" that the estimate is of.

    Raises
    ------
    InputError
        If the data cannot be tested, as when x is constant.

    Examples
    --------
    >>> import numpy as np
    >>> import simstudy
    >>> z, first, second = np.random.default_rng(1).normal(size=(3, 300))
    >>> x, y = z + first, np.exp(z) + second
    >>> simstudy.test(x, y).pvalue < 0.001
    True
    >>> simstudy.test(x, y, z).pvalue > 0.05
    True
    """
    finding, layout = find(one_method(method), variables(x, y, z, cluster, time), seed)
    if finding.error:
        raise InputError(finding.failure)
    return _as_result(finding, layout.signals[0])


# Or pytest would collect it from any test file that imports it.
test.__test__ = False  # type: ignore[attr-defined]


def one_method(given: Any) -> Method:
    """A SPEC that names a file is read each time, since the file may have changed."""
    if isinstance(given, Method):
        return given
    return _built_in(given) if isinstance(given, str) and ":" not in given else _sole(given)


def _sole(given: Any) -> Method:
    first, *others = as_records(given, methods, Method)
    if others:
        raise InputError("That is several methods. Give one, or use `simstudy.analyze`.")
    return first


_built_in = lru_cache(maxsize=64)(_sole)


def find(method: Method, columns: list[Variable], seed: int) -> tuple[MethodFinding, Layout]:
    """Plain numbers skip the reader of tables, which would take far longer than a quick test."""
    settings = Settings("none", None, checked("seed", seed, Whole), _ALPHA)
    if not method.most_values and (data := _plain_data(columns)):
        method.refuse_unfit(data.layout, data.n, _ALPHA)
    else:
        table = _read(columns)
        [method] = choose([method], table, _ALPHA, [])
        data = table.data_with_gaps(table.formula.signals)
    return run_on(method, data, settings)[0], data.layout


def _read(columns: list[Variable]) -> Table:
    x, y, *others = columns
    terms = [f"`{c.name}`" if c.role == "z" else f"{c.role}(`{c.name}`)" for c in others]
    formula = f"`{y.name}` ~ `{x.name}` | {' + '.join(terms) or 1}"
    return read_table(pd.DataFrame({c.name: c.cells for c in columns}), formula, missing=[])


def _plain_data(columns: list[Variable]) -> Data | None:
    """What the reader would make of numbers, if it would have nothing to weigh or refuse."""
    x, y, *conditions = columns
    if not all(map(_is_numeric, columns)) or any(names_units(c.name) for c in conditions):
        return None
    values = np.array([column.cells for column in columns], float)
    if not np.isfinite(values).all():
        if np.isinf(values).any():
            return None
        values = np.ascontiguousarray(values[:, ~np.isnan(values).any(axis=0)])
    in_x, in_y, *in_z = (len(set(head)) for head in values[:, :_HEAD].tolist())
    if values.shape[1] < FEWEST_ROWS or (in_y == 1 and not np.ptp(values[1])):
        return None
    given = [Column(c.name) for c in conditions]
    if few := [i for i, count in enumerate(in_z) if count <= FEW_VALUES]:
        for i in few:
            given[i] = _coded(conditions[i], values[2 + i], FEW_VALUES)
        groups = prod(given[i].classes or 1 for i in few)
        if values.shape[1] < max(groups * ROWS_PER_GROUP, len(x.values)):
            return None
    signal = _coded(x, values[0], 2) if in_x <= 2 and np.ptp(values[0]) else Column(x.name)
    outcome = Column(y.name, (False, True) if y.values.dtype == bool else None)
    layout = Layout(outcome, (signal,), tuple(given))
    return Data(layout, values[:1], values[1], values[2:])


def _coded(column: Variable, values: Floats, most: int) -> Column:
    """If there are at most so many different `values`, they are overwritten with their codes."""
    if len(levels := np.unique(values)) > most:
        return Column(column.name)
    values[:] = np.searchsorted(levels, values)
    whole = not (levels % 1).any() and np.abs(levels).max() < 2**53
    kind = bool if column.values.dtype == bool else int if whole else float
    return Column(column.name, tuple(map(kind, levels)), column.role == "z" and kind is not bool)


def _is_numeric(column: Variable) -> bool:
    kind = column.values.dtype
    return column.role in ("x", "y", "z") and isinstance(kind, np.dtype) and kind.kind in "biuf"


def _as_result(finding: MethodFinding, signal: Column) -> Result:
    details = {**finding.details, "rows_used": finding.rows_used}
    if signal.levels and signal.classes == 2:
        details["contrast"] = f"{signal.levels[1]} - {signal.levels[0]}"
    numbers = finding.pvalue, finding.estimate, finding.se, finding.statistic
    pvalue, estimate, se, statistic = (None if isnan(number) else number for number in numbers)
    interval = None if isnan(finding.low) else (finding.low, finding.high)
    return Result(pvalue, estimate, interval, se, statistic, details)
