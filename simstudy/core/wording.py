"""Numbers and lists as they stand in a sentence."""

from collections.abc import Iterable
from math import isfinite


def percent(rate: float, digits: int = 1) -> str:
    return f"{rate:.{digits}%}" if isfinite(rate) else "–"


def listed(items: Iterable[object], most: int = 6) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3)):
        if seconds >= size * (2 if size > 1 else 1):
            return f"{float(f'{seconds / size:.2g}'):g} {unit}"
    return f"{float(f'{seconds * 1e6:.2g}'):g} µs"
