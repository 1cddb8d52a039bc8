"""CSV in which users' text stays text when a spreadsheet opens it."""

from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = frame.copy(deep=False)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        guarded[name] = frame[name].map(_as_text)
    return guarded.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
