"""Rows among the data that hold no observation: further headers, summaries and footnotes."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.data import Floats, Integers
from simstudy.tables.numbers import is_missing, is_number, plain_numbers
from simstudy.tables.text import named_rows, tidy

_SUMMARY_WORDS = (
    r"(?:sub-?)?totals?|sum|summe|gesamt\w*|somme|totaal|totale|overall|mean|average|avg|median"
    r"|ergebnis|mittelwert|moyenne|st(?:d|andard)?\.? ?(?:dev|err)\w*|variance|minimum|maximum"
)
# These name states, quarters and people too, so they count only next to one of the words above.
_SHORT_WORDS = (
    r"n|m|count|s\.?d|s\.?e\.?m?|std|var|cv|min|max|range|iqr|mode|q[13]|skewness|kurtosis"
)
_WORD = rf"(?:(?P<word>{_SUMMARY_WORDS})|{_SHORT_WORDS})"
_LABELS = [re.compile(rf"{form}\W*", re.I) for form in (_WORD, rf"(?P<of>.+?)\W+{_WORD}")]
_LABELS.append(re.compile(rf"{_WORD}\W+(?:(?:of|for) )?(?P<of>.+?)\W*", re.I))
_ANY = rf"(?im)\b(?:{_SUMMARY_WORDS})\b|^(?:\D.*)?\b(?:{_SHORT_WORDS})\b"  # but not "5 min"
_OF_ALL = ("", "grand", "sub", "all", "overall", "total", "group", "column")
_SURVEY_HEADING = re.compile(r'"ImportId"|^Open-Ended Response$')
_MOST_HEADINGS = 3
_MOST_SUMMARIES = 8
_SAMPLE = 20

RowPositions = Any


def without_asides(
    body: pd.DataFrame, decimal: str, notes: list[str], typed: bool = False
) -> pd.DataFrame:
    """A `typed` source has no layout of its own, but may have been read from a file that had."""
    finders: list[tuple[Callable[[pd.DataFrame], RowPositions], str]] = [
        (_repeated_headers, "the column names again"),
        (_headings, "units or other headings, not values"),
        (_footnotes, "a footnote"),
        (partial(_summaries, decimal=decimal), "a total or another summary"),
        (partial(_computed_rows, decimal=decimal), "a total or a mean of the rows above"),
        (_footnotes, "a heading"),
    ]
    if typed:
        finders = [finders[1], finders[3]]
    else:
        body = _without(body, _rows_where_all(body, _is_empty))
    for find, what in finders:
        if len(body) > 2 and len(rows := find(body)):
            notes.append(f"Left out {named_rows(body.index[rows])}: {what}.")
            body = _without(body, rows)
    return body


def _without(body: pd.DataFrame, rows: RowPositions) -> pd.DataFrame:
    return body.drop(index=body.index[rows]) if len(rows) else body


def _is_empty(cells: pd.Series) -> pd.Series:
    return cells.isna() | (cells.astype("str").str.strip() == "")


def _rows_where_all(body: pd.DataFrame, test: Callable[[pd.Series], pd.Series]) -> RowPositions:
    """Narrowed column by column, so that a clean table costs one pass over one column."""
    rows = np.arange(len(body))
    for _, cells in body.items():
        rows = rows[test(cells.iloc[rows]).to_numpy(bool)]
        if not len(rows):
            break
    return rows


def _repeated_headers(body: pd.DataFrame) -> RowPositions:
    return _rows_where_all(
        body, lambda cells: (cells.astype("str").str.strip() == cells.name) | (cells.name == "")
    )


def _filled(cells: Any) -> list[Any]:
    return [cell for cell in cells if not is_missing(cell)]


def _headings(body: pd.DataFrame) -> RowPositions:
    """The first rows, while they have no number and several cells unlike those below them."""
    count = 0
    for row in range(min(_MOST_HEADINGS, len(body) - 2)):
        cells = body.iloc[row].tolist()
        surveyed = any(_SURVEY_HEADING.search(str(cell)) for cell in cells)
        if not surveyed and (any(map(is_number, cells)) or body.iloc[row].isna().all()):
            break
        if surveyed or _unlike_the_rest(body.iloc[row:]):
            count = row + 1
    return np.arange(count)


def _unlike_the_rest(body: pd.DataFrame) -> bool:
    """Whether the first row has words above numbers, or only labels that no other row has."""
    above_numbers = above_labels = recurring = filled = 0
    for _, cells in body.items():
        first, *below = cells.head(_SAMPLE).tolist()
        if is_missing(first) or not (below := _filled(below)):
            continue
        filled += 1
        if 2 * sum(map(is_number, below)) >= len(below):
            above_numbers += 1
        elif (cells == first).sum() > 1:
            recurring += 1
        else:
            above_labels += 3 * len(set(below)) <= len(below)
    return above_numbers == filled or above_numbers + (0 if recurring else above_labels) > 1


def _footnotes(body: pd.DataFrame) -> RowPositions:
    """The last rows, while they hold one cell of text."""
    first = len(body)
    while first > max(2, len(body) - _SAMPLE):
        cells = body.iloc[first - 1].astype(object)
        filled = cells[~_is_empty(cells).to_numpy()].tolist()
        if len(filled) > 1 or is_number(filled[0]):
            break
        first -= 1
    return np.arange(first, len(body))


def _summaries(body: pd.DataFrame, decimal: str) -> RowPositions:
    """Rows labelled "Mean", "north Total" or the like, where that is not one of the categories."""
    worded = body.tail(_SAMPLE).to_numpy(object).T
    add_up = partial(_add_up, body, decimal)
    labels = [
        label
        for i, (cells, dtype) in enumerate(zip(worded, body.dtypes, strict=True))
        if dtype.kind in "OU" and (i == 0 or any(map(_is_worded, cells)))
        for label in _summary_labels(body.iloc[:, i], i == 0, add_up)
    ]
    labelled, certain = np.zeros((2, len(body)), bool)
    for rows, _, _ in labels:
        labelled[rows] = True
    stretch = np.cumsum(~labelled)  # the same for labelled rows that follow each other
    for rows, telling, apart in labels:
        closing = len(rows) == 1 and stretch[rows[0]] == stretch[-1]
        certain[rows] |= telling and (apart or closing)
    summing = np.isin(stretch, stretch[certain])
    found = sorted({row for rows, _, _ in labels if summing[rows].all() for row in rows})
    return [] if len(found) == 1 and _is_ordinary(body, found[0], decimal) else found


def _numbers(cells: pd.Series, decimal: str) -> Floats:
    """NaN for whatever is no plain number."""
    text = cells.astype("str")
    if decimal == "," and pd.api.types.is_string_dtype(cells):
        text = text.str.replace(".", "").str.replace(",", ".")
    return pd.to_numeric(text, errors="coerce").to_numpy(float)


def _is_ordinary(body: pd.DataFrame, row: int, decimal: str) -> bool:
    """As that of a person called Total: complete, and its numbers neither far out nor central."""
    central = []
    for _, cells in body.items():
        if is_missing(cells.iloc[row]):
            if 2 * len(_filled(cells.head(_SAMPLE))) > min(len(cells), _SAMPLE):
                return False
        elif np.isfinite((numbers := _numbers(cells, decimal))[row]):
            own, others = numbers[row], pd.Series(np.delete(numbers, row))
            if abs(own - others.mean()) > 0.75 * (others.max() - others.min()):
                return False
            central.append(np.abs(own - others.agg(["mean", "median"])).min() <= others.std() / 8)
    return not all(central)


def _add_up(body: pd.DataFrame, decimal: str, rows: Integers) -> bool:
    """Whether, in some column, each of these rows holds the sum of those since the one before."""
    for _, cells in body.iloc[:, :_SAMPLE].items():
        if all(map(is_number, cells.iloc[rows[:_SAMPLE]])):
            numbers = _numbers(cells, decimal)
            with_own = np.diff(np.nancumsum(numbers)[rows], prepend=0)
            if numbers[rows].all() and np.allclose(with_own, 2 * numbers[rows], rtol=1e-4):
                return True
    return False


def _is_worded(cell: object) -> bool:
    lettered = isinstance(cell, str) and cell.lower() != cell.upper()
    return lettered and not (is_missing(cell) or is_number(cell))


def _summary_labels(
    cells: pd.Series, leading: bool, add_up: Callable[[Integers], bool]
) -> Iterator[tuple[Integers, bool, bool]]:
    """For each such label: its rows, whether its word is telling, and whether they stand apart.

    They do if they name a group, part the blocks of a sorted column, break a `leading` column of
    identifiers, or `add_up` the rows between them.
    """
    few = cells.unique()
    if len(few) < _SAMPLE and not re.search(_ANY, "\n".join(map(str, few))):
        return  # far quicker than a search by row, in a table of many such columns
    text = cells.astype("str").str.lower().fillna("")
    if not (hit := text.str.contains(_ANY).to_numpy(bool)).any():
        return
    hits, others = np.flatnonzero(hit), text[~hit]
    codes, spellings = pd.factorize(others)
    groups = {tidy(label) for label in spellings}
    numbered = all(map(is_number, spellings[:9]))
    if numbered or len(groups) < (others != "").sum() - len(others) / 2:
        yield _closing_block(text), True, True
    changes = np.r_[False, np.diff(codes) != 0, True]  # before each other row, and at the end
    in_blocks = 1 < changes.sum() <= len(others) / 2
    for label, places in text[hit].groupby(text[hit].to_numpy()).indices.items():
        match = next(filter(None, (form.fullmatch(tidy(label)) for form in _LABELS)), None)
        of = match.groupdict().get("of", "") if match else None
        rows = hits[places]
        spaced = rows[np.diff(rows, prepend=-1) > 2]  # a grand total may follow the last
        if match and match["word"] and len(spaced) >= max(2, len(rows) - 1) and add_up(spaced):
            yield rows, True, True
        if not match or (of not in _OF_ALL and of not in groups) or (np.diff(rows) == 1).any():
            continue
        above = rows - places  # how many other rows come before each
        breaking = leading and (numbered or (len(groups) == len(others) and len(rows) > 1))
        parting = (breaking or (in_blocks and changes[above].all())) and (np.diff(above) > 1).all()
        of_group, telling = of not in _OF_ALL, bool(match["word"])
        alone = len(rows) == 1 and telling and (of_group or (rows[0] == 0 and "total" in label))
        yield rows, telling or (of_group and parting), parting or alone


def _closing_block(text: pd.Series) -> Integers:
    """The last labels, if no other row has them: from "Mean" on, whatever follows it."""
    own = ~(text.duplicated(keep=False) | text.str.fullmatch(r"[-\d.,]+")).to_numpy()
    block = np.arange(len(text) - own[::-1][:_SAMPLE].cumprod().sum(), len(text))
    words = {row: word for row in block if (word := re.match(rf"{_WORD}\b", text.iloc[row]))}
    telling = len(words) > 1 or any(word["word"] for word in words.values())
    return block[block >= min(words)] if telling else block[:0]


def _computed_rows(body: pd.DataFrame, decimal: str) -> RowPositions:
    """The last rows, from one that adds up or averages those above, whatever its label."""
    first = len(body)
    while first > max(4, len(body) - _MOST_SUMMARIES) and _stands_out(body, first - 1):
        first -= 1
    matches = dict.fromkeys(range(min(first, len(body) - 1), len(body)), 0)
    for _, cells in body.items():
        rows = [row for row in matches if is_number(cells.iloc[row])]
        if not rows or (numbers := plain_numbers(cells.astype("str"), decimal)) is None:
            continue
        for row in (row for row in rows if numbers.iloc[row]):
            own, above = numbers.iloc[row], numbers.iloc[:row]
            total = np.isclose(own, above.sum(), rtol=1e-4)
            mean = row >= first and abs(own - above.mean()) <= above.std() / 100
            if np.count_nonzero(above) < 4 or not (total or mean):
                del matches[row]
            elif total or own % 1:  # ratings often equal their mean
                matches[row] += 1
    return np.arange(
        min((row for row in matches if matches[row] > 1), default=len(body)), len(body)
    )


def _stands_out(body: pd.DataFrame, row: int) -> bool:
    """A measurement may lie at the mean by chance, so a mean needs a gap or a word of its own."""
    head, own = body.head(min(row, _SAMPLE)).to_numpy(object).T, body.iloc[row]
    return any(
        (is_missing(cell) and not any(map(is_missing, cells)))
        or (_is_worded(cell) and all(map(is_number, cells)))
        for cell, cells in zip(own, head, strict=True)
    )
