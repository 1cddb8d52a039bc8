"""The names of times that were derived from a table, and that none of its columns holds."""

from collections.abc import Iterable

_JOINED, _DAYS = " + ", "the day in "


def name_of_joined(columns: Iterable[str]) -> str:
    return _JOINED.join(columns)


def name_of_days(time: str) -> str:
    return _DAYS + time


def is_derived(name: str) -> bool:
    return _JOINED in name or name.startswith(_DAYS)
