"""Codes and marks for a missing value: those that are declared, and those in doubt."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.data import Floats
from simstudy.core.wording import counted
from simstudy.support.errors import InputError, unknown
from simstudy.support.terminal import shell_word
from simstudy.tables.numbers import is_missing, is_number
from simstudy.tables.text import name_key, tidy

_NO_OTHERS = "none"
_NINES = [10**digits - 1 + part for digits in range(2, 10) for part in (0, 0.25, 0.9, 0.99)]
_SHORT_OF_NINES = [10**digits - less for digits in range(2, 10) for less in (2, 3, 4)]
_REPEATED_DIGITS = [10**digits // 9 * digit for digits in range(2, 10) for digit in (6, 7, 8)]
_POSITIVE = [7, 8, 9, 2**15 - 1, 2**15, *_NINES, *_SHORT_OF_NINES, *_REPEATED_DIGITS]
_CONVENTIONAL = np.array([*range(-6, 0), -9.9, -9.99, *_POSITIVE, *(-code for code in _POSITIVE)])
_AS_STORED = np.union1d(_CONVENTIONAL, _CONVENTIONAL.astype(np.float32))

_ANSWER = re.compile(r"true|false|[tfyn]|yes|no|ja|nein|oui|non|wahr|falsch", re.I)
_NEVER_A_LABEL = re.compile(r"\.|<na>|#.*", re.I)
_CODE = re.compile(r"-9+|99+")
# Most pairs of capitals name diagnoses, genotypes or states, among which NA is missing.
_KINDRED = {
    "NA": re.compile(
        r"EU|A[FPS]|OC|U[KS]|GB|FR|JP|CN|Z[AW]|B[RW]|(?i:apac|asia|emea|europe|latam)"
    ),
    "Na": re.compile(r"K|Ca|Cl|Mg|Li"),
}
_YEARS_APART = 20 * 365


@dataclass(frozen=True)
class Declared:
    """The user's codes, by the column that they hold for; under "" those that hold for all."""

    codes: dict[str, list[str]]

    @classmethod
    def of(cls, missing: Sequence[Any] | None, columns: Collection[str]) -> "Declared":
        """An item such as "age=99" holds for one column. An empty list is the word "none"."""
        codes: dict[str, list[str]] = {}
        known = {name_key(name): name for name in columns}
        for item in () if missing is None else missing or [_NO_OTHERS]:
            name, _, code = tidy(item).rpartition("=")
            if name and name_key(name.strip()) not in known:
                raise unknown("column in `missing`:", name, columns)
            codes.setdefault(name and known[name_key(name.strip())], []).append(code.strip())
        return cls(codes)

    def _of(self, name: Any) -> list[str]:
        return [*self.codes.get("", ()), *self.codes.get(name, ())]

    def blanked(self, cells: pd.Series, decimal: str) -> pd.Series:
        """A number is matched however many zeros end it, and a word in any letter case."""
        codes = [code for code in self._of(cells.name) if code != _NO_OTHERS]
        numbers = [number for code in codes for number in _as_number(code)]
        if not codes or cells.dtype.kind in "bm":
            return cells
        if cells.dtype.kind in "fiu":
            found = cells.isin([*numbers, *map(float, np.array(numbers, np.float32))])
        else:
            forms = [*map(re.escape, codes), *(_spellings(number, decimal) for number in numbers)]
            found = cells.astype("str").str.strip().str.fullmatch("|".join(forms), case=False)
        if not found.any():
            return cells
        return (cells.convert_dtypes() if cells.dtype.kind in "iu" else cells).mask(found)

    def refuse_doubts(self, column: pd.Series, dates: pd.Series | None = None) -> None:
        """Raise `InputError` if the column has what may or may not stand for a missing value.

        `dates` are the cells as they were typed, if the column holds their days.
        """
        if _NO_OTHERS in self._of(column.name):
            return
        if not (doubts := _doubts(column) if dates is None else _far_days(column)):
            return
        written = [code if isinstance(code, str) else _shown(code) for code in doubts]
        if dates is not None:
            written = [dates.astype("str")[column.eq(day).idxmax()].strip() for day in doubts]
        options = " ".join(f"--missing {shell_word(code)}" for code in written)
        where = "among its labels" if isinstance(doubts[0], str) else "far from its other values"
        raise InputError(
            f"Column {column.name!r} has {' and '.join(written)} in "
            f"{counted(column.isin(doubts).sum(), 'row')}, {where}. If that means a missing "
            f"value, add {options}; if it is a real one, add --missing {_NO_OTHERS}. In Python "
            "and in a SPEC, give a list such as missing=[-99], or missing=[] for none."
        )


def _shown(code: float) -> str:
    """Without the last digits that 99.9 gains in single precision."""
    return f"{code:.2f}".rstrip("0").rstrip(".")


def _as_number(code: str) -> list[float]:
    with suppress(ValueError):
        return [float(code.replace("−", "-").replace(",", "."))]
    return []


def _spellings(number: float, decimal: str) -> str:
    whole, _, fraction = np.format_float_positional(number).partition(".")
    return rf"{whole}[.,]{fraction}0*" if fraction else rf"{whole}([{decimal}]0*|\.0)?"


def certainly_missing(labels: Collection[str]) -> set[str]:
    """The marks among these labels that can mean nothing else."""
    marks = {label for label in labels if is_missing(label)}
    others = [label for label in labels if label not in marks]
    if all(map(is_number, others)) or all(map(_ANSWER.fullmatch, others)):
        return marks
    return set(filter(_NEVER_A_LABEL.fullmatch, marks))


def _doubts(column: pd.Series) -> list[Any]:
    if column.dtype != "category":
        return _far_codes(column.to_numpy(float, na_value=np.nan))
    levels = column.cat.categories
    if levels.dtype.kind in "fiu":
        return _far_codes(column.to_numpy(float, na_value=np.nan))
    labels = [label for label in levels.tolist() if isinstance(label, str)]
    if all(map(_as_number, labels)) and labels:
        numbers = np.array([*(_as_number(label)[0] for label in labels), np.nan])
        far = _far_codes(numbers[column.cat.codes])
        return [label for label, number in zip(labels, numbers, strict=False) if number in far]
    others = [label for label in labels if not is_missing(label)]
    marks = [label for label in labels if is_missing(label) and not _belongs(label, others)]
    digits = [label for label in others if is_number(label)]
    return marks + digits * all(map(_CODE.fullmatch, digits))


def _belongs(mark: str, others: list[str]) -> bool:
    """Whether it is a label of the same sort as others: NA beside EU, or - beside +."""
    if mark in _KINDRED:
        return any(map(_KINDRED[mark].fullmatch, others))
    if not re.search(r"\w", mark):
        return any(not re.search(r"\w", label) for label in others)
    return mark.casefold() == "none"


def _far_days(days: pd.Series) -> list[float]:
    """A first or last date that repeats decades from the next, as 1900-01-01 or 9999-12-31 may."""
    found, counts = np.unique(days.dropna(), return_counts=True)
    if len(found) < 4:
        return []
    needed = max(_YEARS_APART, (found[-2] - found[1]) / 4)
    return [found[i] for i in (0, -1) if counts[i] > 1 and np.diff(found)[i] > needed]


def _far_codes(values: Floats) -> list[float]:
    """The conventional codes that lie far outside the other values, if in more than one row."""
    conventional = pd.Index(values, copy=False).isin(_AS_STORED)
    codes, counts = np.unique(values[conventional], return_counts=True)
    if counts.sum() < 2 or not len(others := values[~conventional & ~np.isnan(values)]):
        return []
    low, high = np.quantile(others, [0.01, 0.99], method="nearest")
    known, far = np.unique(others), []
    step = np.median(np.diff(known)) if len(known) > 1 else 10
    # Nearest first, so that a scale may run through 7, 8 and 9.
    for i in np.argsort(np.maximum(low - codes, codes - high)):
        code, gap = codes[i], np.abs(known - codes[i]).min()
        if code < 0 <= known.min():
            needed: float = (2 if counts[i] > max(3, len(values) / 100) else 5) * step
        else:
            needed = max(3 * step, _share_of_range(code, codes) * max(high - low, step))
        if low <= code <= high or gap < needed:
            low, high, known = min(low, code), max(high, code), np.append(known, code)
        elif counts[i] > 1 or abs(code) > 10:
            far.append(float(code))
    return sorted(far) if counts[np.isin(codes, far)].sum() > 1 else []


def _share_of_range(code: float, codes: Floats) -> float:
    """A code needs less of a gap the less it looks like a measurement."""
    if code in (7, 8) and 9 not in codes:
        return np.inf
    return 0.25 if np.isclose(abs(code), _NINES, rtol=1e-7).any() else 0.75
