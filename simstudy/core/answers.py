"""Read what a test of one data set returns: a p-value, a `Result`, or another library's result."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from math import inf, isfinite, isnan
from numbers import Real
from typing import Any

import numpy as np

from simstudy.core.result import EXTRA, STORED, TRUTH, Result

# As scipy, statsmodels, pingouin and R spell them.
_PVALUE_NAMES = ("pvalue", "p_value", "pval", "p_val", "p-val", "p.value")
_STATISTIC_NAMES = ("statistic", "stat")
_ROUNDING = 1e-12  # a sum of chances may pass 1 by this much, and 1 less it may pass 0
_TAKEN_NAMES = frozenset({*STORED, "statistic", TRUTH, "error"})


class Untestable(Exception):
    """This data set gives no result, for a reason that is stored as it stands."""


def as_result(answer: Any) -> Any:
    """A `Result` of a mapping, or of an object that has a `pvalue`. Anything else is left alone."""
    if isinstance(answer, (float, Result)):
        return answer
    parts = _named_parts(answer)
    pvalue, statistic = _take(parts, _PVALUE_NAMES), _take(parts, _STATISTIC_NAMES)
    if pvalue is None and not isinstance(answer, Mapping) and "estimate" not in parts:
        return answer
    if "interval" not in parts and {"low", "high"} <= parts.keys():
        parts["interval"] = parts.pop("low"), parts.pop("high")
    estimate, interval, se = (parts.pop(name, None) for name in ("estimate", "interval", "se"))
    return Result(pvalue, estimate, interval, se, statistic, parts)


def _named_parts(answer: Any) -> dict[str, Any]:
    if hasattr(answer, "iloc") and answer.ndim == 2 and len(answer) == 1:  # a DataFrame of one row
        answer = answer.iloc[0]
    if hasattr(answer, "keys"):  # a mapping or a Series
        return {str(name): value for name, value in answer.items()}
    held = answer._asdict() if hasattr(answer, "_asdict") else getattr(answer, "__dict__", {})
    if is_dataclass(answer):  # which may have slots
        held = {field.name: getattr(answer, field.name, None) for field in fields(answer)}
    parts = {name: value for name, value in held.items() if not name.startswith("_")}
    for names in (_PVALUE_NAMES, _STATISTIC_NAMES):  # which may be properties
        name = next((name for name in names if hasattr(answer, name)), None)
        if name is not None:
            parts[name] = getattr(answer, name)
    return parts


def _take(parts: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((parts.pop(name) for name in names if name in parts), None)


def extra_numbers(details: Mapping[str, Any]) -> dict[str, float]:
    """The details that are single numbers, with "extra_" before a name that rows have already."""
    return {
        EXTRA + name if name in _TAKEN_NAMES else str(name): _as_float(value)
        for name, value in details.items()
        if isinstance(value, Real | np.bool_)
        or (isinstance(value, np.ndarray) and value.ndim == 0 and value.dtype.kind in "fiub")
    }


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:  # as for a count of all permutations
        return inf if value > 0 else -inf


def checked_numbers(answer: Any) -> dict[str, float]:
    """The numbers of a p-value or a `Result`, by name. Raises `Untestable` for a faulty one."""
    if isinstance(answer, tuple) and len(answer) > 1:
        raise Untestable(
            "the p-value must be one number, not tuple; return it alone, or {'pvalue': p, ...}"
        )
    if not isinstance(answer, Result):
        return {"pvalue": _pvalue(answer)}
    numbers = {} if answer.pvalue is None else {"pvalue": _pvalue(answer.pvalue)}
    for name in ("estimate", "se"):
        if (value := getattr(answer, name)) is not None:
            numbers[name] = _number(value, name)
            if not isfinite(numbers[name]):
                raise Untestable(f"the {name} is not finite")
    if answer.interval is not None:
        numbers["low"], numbers["high"] = _interval(answer.interval)
    if not numbers:
        raise Untestable("the result has no p-value, estimate or interval; name one `pvalue`")
    if answer.statistic is not None:
        numbers["statistic"] = _number(answer.statistic, "statistic")
    return numbers


def _pvalue(value: Any) -> float:
    pvalue = value if isinstance(value, float) else _number(value, "p-value")
    if not 0 <= pvalue <= 1:
        if -_ROUNDING < pvalue < 1 + _ROUNDING:
            return float(pvalue > 1)
        side = "NaN" if isnan(pvalue) else f"outside [0, 1] ({'above' if pvalue > 1 else 'below'})"
        raise Untestable(f"the p-value is {side}")
    return pvalue


def _interval(value: Any) -> tuple[float, float]:
    if not hasattr(value, "__len__") or len(value) != 2:
        raise Untestable("the interval must be a pair (low, high)")
    low, high = (_number(end, "interval's end") for end in value)
    if not low <= high:
        raise Untestable("the interval is NaN, or its low end is above its high end")
    return low, high


def _number(value: Any, what: str) -> float:
    array = np.asarray(value, dtype=object if isinstance(value, tuple | list) else None)
    if array.size != 1 or array.dtype.kind not in "fiu":
        shape = f" of shape {array.shape}" if array.ndim else ""
        raise Untestable(f"the {what} must be one number, not {type(value).__name__}{shape}")
    return float(array.item())
