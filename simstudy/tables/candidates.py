"""The columns of a table that may be its times or clusters, or by which it may be sorted."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

from simstudy.learners.dependence.sorting import is_sorted_within
from simstudy.support.errors import InputError
from simstudy.tables.columns import column_if_readable, holds_dates, read_marked_labels
from simstudy.tables.lookalikes import describes_its_row, is_cut_from, numbers_settings
from simstudy.tables.number_codes import are_codes
from simstudy.tables.roles import DATE_NAME, counts_rows, is_whole, names_units
from simstudy.tables.sheet import Sheet
from simstudy.tables.structure import read_time

_TIME_NAME = re.compile(
    r"(.*[ _.-])?(t|time|datetime|day|week|month|quarter|year|hour|period|wave|visit|session)"
    r"([ _.-]?(no|nr|num|number|index)|[ _.-](m?s|sec|min|h))?|.*ed_(at|on)",
    re.I,
)
_CLOCK_NAME = re.compile(r"elapsed|since|offset|^t$|^index$", re.I)
_SEQUENCE_NAME = re.compile(r"order|run|seq|serial", re.I)
_STEP_NAME = re.compile(
    r"(.*[ _.-])?(period|step|phase|stage|round|occasion|time.?point|term|when)", re.I
)
_BLOCK_NAME = re.compile(
    r"(block|plot|field|room|pen|tank|plate|tray|team|section|pair|plant|tree|nest|dish|flask|pot"
    r"|pond|aquarium|mesocosm|chamber|colony|hive|flock|fish|bird|cow|pig|therapist"
    r"|incubator|greenhouse|reactor|lake|stream|transect|quadrat|paddock|barn|well|vial|jar)"
    r"([ _.-]?(no|nr|num|number|code|name))?",
    re.I,
)
_FACTOR_NAME = re.compile(
    r"group|treat|trt|condition|(?<![a-z])arm|dose|diet|level|categ|type|grade|stage|status|educ"
    r"|rating|score|band",
    re.I,
)
UNNAMED_CLUSTERS = 8  # with fewer levels, and no telling name, a column is a factor like any other
_MOST_GAPS = 0.5
_MOST_CANDIDATES, _MOST_LABELS = 12, 6
_MOST_KEYS, _MOST_LEVELS = 40, 30
_HEAD = 1000


def possible_times(sheet: Sheet, names: list[str], outcome: pd.Series) -> list[pd.Series]:
    """Dates, running numbers, and whole or evenly spaced numbers named like a time.

    Where the table is in their order, a gap takes the time above. Otherwise it stays a gap.
    """
    found, rows = [], outcome.index
    for name in names:
        cells = sheet.cells[name]
        named = _TIME_NAME.fullmatch(name) or DATE_NAME.fullmatch(name)
        durations = cells.dtype.kind == "m"
        if not (named or durations or _numbers_events(sheet, name) or holds_dates(cells)):
            continue
        with suppress(InputError):  # nobody asked for this column, so it may hold anything
            time = read_time(sheet, name, []).loc[rows]
            # A measured duration may be named "time" too.
            fits = is_whole(time) or _ticks(time) or holds_dates(cells) or DATE_NAME.fullmatch(name)
            fits = fits or (durations and _CLOCK_NAME.search(name))
            fits = fits and time.isna().mean() <= _MOST_GAPS and time.min() < time.max()
            if fits and not describes_its_row(time.dropna(), outcome):
                found.append(time.ffill().bfill() if _in_order(time.dropna()) else time)
    return found[:_MOST_CANDIDATES]


def _ticks(time: pd.Series) -> bool:
    """Whether the values are distinct and evenly spaced. Rounded measurements tie."""
    steps = np.diff(np.sort(time.dropna()))
    return bool(len(steps) and 0 < steps.max() < 1.1 * steps.min())


def _numbers_events(sheet: Sheet, name: str) -> bool:
    """Running numbers that are in the table's order say no more than it: it may just be sorted."""
    if not _SEQUENCE_NAME.search(name):
        return False
    try:
        numbers = read_time(sheet, name, []).dropna()
    except InputError:
        return False
    return not _in_order(numbers) and is_whole(numbers) and counts_rows(numbers)


def _in_order(values: pd.Series) -> bool:
    return values.is_monotonic_increasing or values.is_monotonic_decreasing


def column_sorted_by(
    sheet: Sheet, names: list[str], rows: pd.Index, after: pd.Series | None = None
) -> pd.Series | None:
    """A measurement or a factor by which the table is sorted, perhaps `after` another column.

    Running numbers are not one. The rows that lack `after` say nothing of the order.
    """
    ties = np.zeros(len(rows), np.int64) if after is None else pd.factorize(after)[0]
    known = ties >= 0
    for name in names:
        if (column := column_if_readable(sheet.cells[name], sheet.decimal)) is None:
            continue
        column = column.loc[rows]
        if column.hasnans or column.dtype.kind in "mM" or names_units(name):
            continue
        if column.dtype == "category":
            if _is_sorted_factor(column[known], ties[known]):
                return column.cat.remove_unused_categories()
        elif _is_sorted_measurement(column[known], ties[known]):
            return column
    return None


def _is_sorted_factor(column: pd.Series, ties: np.ndarray) -> bool:
    """Whether each level has one run of rows, or the levels are in order within the `ties`."""
    codes, levels = column.cat.codes.to_numpy(float), column.nunique()
    runs = 1 + np.count_nonzero(np.diff(codes))
    return 1 < levels < UNNAMED_CLUSTERS and (runs == levels or is_sorted_within(codes, ties))


def _is_sorted_measurement(column: pd.Series, ties: np.ndarray) -> bool:
    """Throughout, or within the `ties`. A clock does not count, and moves on more evenly."""
    steps = np.abs(np.diff(column))
    if not _in_order(column):
        if not is_sorted_within(column.to_numpy(float), ties):
            return False
        steps = steps[np.diff(ties) == 0]
    return bool(len(steps) and steps.max() > 3 * np.median(steps))


def sorted_down_to(outcome: pd.Series, sheet: Sheet) -> bool:
    """Whether the rows were sorted by some columns of few values, and then by such an outcome.

    Each key runs one way within the cells of the keys before it. A real series goes both ways.
    """
    if (last := _steps_of_few(outcome)) is None:
        return False
    columns = (cells for name, cells in sheet.cells.items() if name != outcome.name)
    found = (_steps_of_few(cells.loc[outcome.index]) for cells in islice(columns, _MOST_KEYS))
    keys, inside = [steps for steps in found if steps is not None], np.ones(len(last), bool)

    def one_way(steps: np.ndarray) -> bool:
        return bool((steps[inside] > 0).any() != (steps[inside] < 0).any())

    while not one_way(last):
        if (key := next(filter(one_way, keys), None)) is None:
            return False
        inside &= key == 0
    return bool(not inside.all() and np.count_nonzero(last[inside]) > 1)


def _steps_of_few(column: pd.Series) -> np.ndarray | None:
    """From each row's level to the next's. None for a column that has many values."""
    if column.head(_HEAD).nunique() > _MOST_LEVELS:
        return None
    texts = column if column.dtype.kind in "fiub" else column.astype("str")
    return np.diff(pd.factorize(texts, sort=True)[0])


def possible_clusters(
    sheet: Sheet, names: list[str], variables: pd.DataFrame, times: list[pd.Series]
) -> list[pd.Series]:
    """Codes for the identifiers that repeat in the rows of the `variables`, outcome first.

    Where each has one run of rows, a gap takes the code above. Otherwise it stays a gap.
    """
    found, tied = [], [time for time in times if not time.head(_HEAD).is_unique]
    named = {n for n in names if names_units(n) or any(_is_panel(sheet.cells[n], t) for t in tied)}
    named_first = sorted(names, key=lambda name: name not in named)
    for labels in _identifiers(sheet, named_first, named, variables):
        found.append(_codes(labels))
        if len(found) == _MOST_CANDIDATES:
            break
    return found


def names_a_sample(name: str) -> bool:
    """Whether a column of this name is likely to hold units or blocks, of which there are more."""
    return names_units(name) or bool(_BLOCK_NAME.fullmatch(name))


def names_a_factor(name: str) -> bool:
    """Whether a column of this name is likely to hold settings or kinds, as "group_id" does."""
    return bool(_FACTOR_NAME.search(name))


def names_a_step(name: str) -> bool:
    """Whether a column of this name is likely to hold a design's periods, in no known order."""
    return bool(_STEP_NAME.fullmatch(name))


def possible_labels(sheet: Sheet, names: list[str], rows: pd.Index) -> dict[str, pd.Series]:
    """Codes for some columns of few values, which may number the clusters within wider ones."""
    found = {}
    for name in sorted(names, key=lambda name: not names_a_sample(name))[:_MOST_KEYS]:
        head = sheet.cells[name].iloc[:_HEAD]
        if len(head.unique()) > _MOST_LEVELS or _holds_measurements(head, sheet):
            continue
        labels = _labels_in(sheet, name).loc[rows]
        if len(labels.cat.categories) > 1 and labels.isna().mean() <= _MOST_GAPS:
            found[name] = _codes(labels)
        if len(found) == _MOST_LABELS:
            break
    return found


def _labels_in(sheet: Sheet, name: str) -> pd.Series:
    """Merged cells leave each unit's label in its first row alone."""
    labels = read_marked_labels(sheet.cells[name], sheet.typed, [])
    mostly_empty = names_a_sample(name) and labels.isna().mean() > _MOST_GAPS
    merged = mostly_empty and labels[:1].count() and labels.dropna().is_unique
    return labels.ffill() if merged else labels


def _codes(labels: pd.Series) -> pd.Series:
    codes = labels.cat.codes.where(labels.notna()).rename(labels.name)
    in_runs = np.count_nonzero(np.diff(codes.dropna())) < len(labels.cat.categories)
    if not in_runs:
        return codes
    above, below = codes.ffill().bfill(), codes.bfill().ffill()
    # Unless each label is written just once, a gap between two of them may belong to either.
    return above if codes.dropna().is_unique else above.where(above == below)


def _is_panel(cells: pd.Series, time: pd.Series) -> bool:
    """Whether each value is there at most times, and never twice at one."""
    pairs = pd.DataFrame({"unit": cells.loc[time.index[:_HEAD]], "time": time.head(_HEAD)})
    if pairs.dropna().duplicated().any():
        return False
    return bool(cells.nunique() * time.nunique() <= 2 * len(time))


def _identifiers(
    sheet: Sheet, names: list[str], units: set[str], variables: pd.DataFrame
) -> Iterator[pd.Series]:
    outcome = variables.iloc[:, 0]
    for name in names:
        cells, named = sheet.cells[name], name in units
        if not named and (
            len(cells.unique()) < UNNAMED_CLUSTERS or _holds_measurements(cells.head(_HEAD), sheet)
        ):
            continue
        labels = _labels_in(sheet, name).loc[outcome.index]
        labels = labels.cat.remove_unused_categories()
        count, fewest = len(labels.cat.categories), 2 if named else UNNAMED_CLUSTERS
        if not fewest <= count < labels.count() or labels.isna().mean() > _MOST_GAPS:
            continue
        others = variables.drop(columns=name, errors="ignore")
        if not named and is_cut_from(labels, outcome):
            continue
        if not names_a_sample(name) and not named and numbers_settings(labels, others):
            continue
        if labels.cat.categories.dtype.kind not in "fiu" or are_codes(labels, named, others):
            yield labels


def _holds_measurements(cells: pd.Series, sheet: Sheet) -> bool:
    """Or dates, whose rows are alike by their distance and not only where they tie."""
    if (column := column_if_readable(cells, sheet.decimal)) is None:
        return False
    return column.dtype.kind in "mM" or (column.dtype.kind == "f" and not is_whole(column))
