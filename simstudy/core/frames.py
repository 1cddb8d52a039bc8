"""The edge between pandas tables and the arrays that methods work on."""

from dataclasses import replace
from operator import attrgetter, is_
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks

from simstudy.core.data import Column, Data, Floats, Layout
from simstudy.core.formula import Formula
from simstudy.support.errors import InputError

_VALUES = attrgetter("values")


def data_from_frame(frame: pd.DataFrame, formula: Formula) -> Data:
    """The columns that a resolved formula names, with NaN for a missing value.

    A column is categorical if it is marked with `C()` or holds neither numbers nor dates.
    """
    if formula.count:
        raise InputError("count() is for tables of your own. Return a row for each observation.")
    values = np.empty((len(formula.columns), len(frame)))
    columns = []
    for row, name in enumerate(formula.columns):
        levels, values[row] = _encode(frame[name], name in formula.categorical)
        columns.append(
            Column(name, levels, name in formula.conditions and _is_quantity(frame[name]))
        )
    end = 1 + len(formula.signals)
    layout = Layout(columns[0], tuple(columns[1:end]), tuple(columns[end:]))
    return Data(layout, values[1:end], values[0], values[end:])


def with_structure(data: Data, cluster: pd.Series | None, time: pd.Series | None) -> Data:
    """The data with each row's cluster and time, from named columns that have no gaps."""
    if cluster is not None:
        codes = pd.factorize(cluster, sort=True)[0].astype(np.int64)
        data = replace(data, layout=replace(data.layout, cluster=str(cluster.name)), cluster=codes)
    if time is not None:
        numbers = (as_days(time) if time.dtype.kind in "mM" else time).to_numpy(float)
        data = replace(data, layout=replace(data.layout, time=str(time.name)), time=numbers)
    return data


def as_days(moments: pd.Series) -> pd.Series:
    """Days since the earliest; a duration is its own length."""
    elapsed = moments if moments.dtype.kind == "m" else moments - moments.min()
    return (elapsed / pd.Timedelta(days=1)).astype(float)


def as_numbers(column: pd.Series) -> Floats:
    """Categories as their codes, with NaN for a missing value."""
    if column.dtype == "category":
        column = column.cat.codes.where(column.notna())
    return column.to_numpy(float)


def _is_quantity(series: pd.Series) -> bool:
    kind = series.dtype
    return (
        isinstance(kind, pd.CategoricalDtype)
        and bool(kind.ordered)
        and kind.categories.dtype.kind in "fiu"
    )


def _encode(series: pd.Series, marked: bool) -> tuple[tuple[Any, ...] | None, Floats]:
    if series.dtype in (object, "str"):
        series = series.mask(series.isna() | series.isin([""]), np.nan).infer_objects()
    if series.dtype.kind == "M" and not marked:
        series = as_days(series)
    if series.dtype.kind in "fiu" and not marked:
        return None, series.to_numpy(float, na_value=np.nan)
    codes, levels = pd.factorize(series, sort=True)
    return tuple(levels.tolist()), np.where(codes < 0, np.nan, codes)


class ConditionFrames:
    """Gives each call of a plug-in an unspoilt DataFrame of Z.

    pandas's constructor, or even its `copy`, costs as much as many a test. So frames are put
    together from their arrays, and the signals of a data set share one for as long as nothing
    changes it. Data sets share nothing, so rows cannot depend on how the work is split.
    """

    def __init__(self, layout: Layout) -> None:
        self.names = pd.Index([column.name for column in layout.conditions], dtype=object)
        self.numeric = np.array(layout.continuous_z, np.intp)
        self.types = {
            i: pd.CategoricalDtype(list(layout.conditions[i].levels or ()))
            for i in layout.categorical_z
        }

    def fill(self, z: Floats) -> None:
        """Take these values, which have no gaps, for the frames that follow."""
        blocks: list[tuple[Any, Any]] = [
            (pd.Categorical.from_codes(z[i].astype(int), dtype=kind, validate=False), np.array([i]))
            for i, kind in self.types.items()
        ]
        blocks += [(z[self.numeric], self.numeric)] if len(self.numeric) else []
        axes = pd.RangeIndex(z.shape[1]), self.names.view()
        self.original = create_dataframe_from_blocks(blocks, *axes)
        self._renew()

    def unspoilt(self) -> pd.DataFrame:
        parts = _parts(self.lent)
        if len(parts) != len(self.parts) or not all(map(is_, parts, self.parts)):
            self._renew()
        return self.lent

    def _renew(self) -> None:
        self.lent = self.original.copy(deep=False)
        self.parts = _parts(self.lent)


def _parts(frame: Any) -> list[Any]:
    """A frame that shares its values copies them on writing, so any change replaces one of these.

    pandas has no public way to tell. Should its private one go, every call gets a new frame.
    """
    try:
        return [*frame._mgr.axes, *map(_VALUES, frame._mgr.blocks), *frame.attrs]
    except AttributeError:
        return [object()]
