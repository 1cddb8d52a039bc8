"""Put the two values of a signal or an outcome in order: the reference, then the other."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.formula import Formula
from simstudy.support.errors import unknown
from simstudy.tables.columns import read_labels
from simstudy.tables.text import label_key, tidy

# Where each of two labels has one of these words, the earlier word marks the reference.
_REFERENCE_WORDS = """
    placebo sham vehicle control controls ctrl reference 0 false no n none untreated not non
    without never baseline usual standard absent negative neg off before pre old wild wildtype wt
    normal healthy ok alive low
""".split()  # noqa: SIM905
_NEGATIONS = ("un", "non", "in", "dis")


def with_contrasts(frame: pd.DataFrame, formula: Formula) -> pd.DataFrame:
    """Signals with two values become categories, and each reference becomes the first level."""
    changed, signals = {}, set(formula.signals)
    for name in formula.columns:
        column, reference = frame[name], formula.references.get(name)
        if name in signals and column.dtype != "category" and two_values(column):
            changed[name] = column = read_labels(column, [])
        if column.dtype != "category":
            continue
        levels = column.cat.categories.tolist()
        if reference is not None:
            first = _named_level(reference, levels, name)
        elif len(levels) == 2 and name not in formula.conditions:
            first = _usual_reference(levels)
        else:
            continue
        if first != levels[0]:
            changed[name] = column.cat.reorder_categories(sorted(levels, key=lambda v: v != first))
    if not changed:
        return frame
    return pd.DataFrame({name: changed.get(name, frame[name]) for name in frame}, copy=False)


def two_values(column: pd.Series) -> tuple[Any, ...]:
    """A column's two levels in their order, or its two numbers rising; otherwise empty."""
    if column.dtype != "category":
        # The first rows settle it for nearly every measurement, which spares a long table.
        first = np.unique(column.to_numpy()[:20])
        if np.isfinite(first).sum() > 2 or column.nunique() != 2:
            return ()
        column = read_labels(column, [])
    levels = tuple(column.cat.categories.tolist())
    return levels if len(levels) == 2 else ()


def _named_level(written: str, levels: Sequence[Any], name: str) -> Any:
    for key in (tidy, lambda level: label_key(tidy(level)).casefold(), _number):
        alike = [level for level in levels if key(level) == key(written)]
        if len(alike) == 1:
            return alike[0]
    raise unknown(f"reference for {name!r}:", written, map(str, levels))


def _number(level: Any) -> float:
    with suppress(TypeError, ValueError):
        return float(level)
    return float("nan")


def _usual_reference(levels: Sequence[Any]) -> Any:
    """The smaller number, or the label that names an absence. Failing those, the first."""
    for level, other in (levels, levels[::-1]):
        negated = (prefix + str(other).casefold() for prefix in _NEGATIONS)
        if _number(level) < _number(other) or str(level).casefold() in negated:
            return level
    words = {level: set(re.findall(r"[^\W_]+", str(level).casefold())) for level in levels}
    telling = words[levels[0]] ^ words[levels[1]]
    marks = (word for word in _REFERENCE_WORDS if word in telling)
    marked = (level for word in marks for level in levels if word in words[level])
    return next(marked, min(levels, key=_amount) if all(map(_amount, levels)) else levels[0])


def _amount(level: Any) -> tuple[float, bool] | tuple[()]:
    """Orders labels such as "5 mg" and "10 mg", or "<65" and "65+"; empty if there is no number."""
    found = re.search(r"\d+(\.\d+)?", str(level))
    return (float(found[0]), not re.match("[<≤]", str(level))) if found else ()
