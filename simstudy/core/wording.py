"""Numbers and lists as they stand in a sentence."""

from collections.abc import Iterable
from math import floor, isfinite, log10, sqrt

from simstudy.core.rates import wilson


def percent(rate: float, digits: int = 1) -> str:
    return f"{rate:.{digits}%}" if isfinite(rate) else "–"


def rate_with_error(rate: float, count: int) -> str:
    """A rate of 0 or 1 has an estimated error of 0, so its interval's other end is given."""
    if not isfinite(rate):
        return "–"
    if 0 < rate < 1:
        points = 100 * sqrt(rate * (1 - rate) / count)
        digits = max(1, -floor(log10(1.05 * points)))
        return f"{percent(rate, digits)} ± {points:.{digits}f}"
    bound = wilson(0, count)[1]
    return f"100% (≥{floor(1000 * (1 - bound)) / 10:g})" if rate else f"0% (≤{100 * bound:.2g})"


def number_with_error(value: float, error: float) -> tuple[str, str]:
    """Both to the decimal place of the error's first digit."""
    if not error > 0:
        return f"{value:.3g}", ""
    decimals = max(0, -floor(log10(error)))
    return f"{value:z.{decimals}f}", f"± {error:.{decimals}f}"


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
