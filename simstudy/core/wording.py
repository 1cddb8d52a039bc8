"""Numbers and lists as they stand in a sentence."""

from collections.abc import Collection, Iterable
from math import floor, isfinite, isnan, log10

from simstudy.core.rates import Rate


def number(value: float) -> str:
    """A whole number in full; otherwise three digits, with no exponent for everyday sizes."""
    if not isfinite(value):
        return ""
    return (
        f"{value:,.0f}" if isinstance(value, int) or 999.5 <= abs(value) < 1e12 else f"{value:.3g}"
    )


def pvalue(value: float) -> str:
    return "" if isnan(value) else "<0.0001" if value < 1e-4 else f"{value:.2g}"


def p_is(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {value:.2g}"


def to_precision_of(value: float, width: float) -> str:
    """With as many decimals as an interval of this width warrants."""
    if not 1e-6 < width < 1e9 or isnan(value):
        return number(value)
    return f"{value:z,.{max(0, 1 - floor(log10(width / 2)))}f}"


def percent(rate: float, digits: int = 1) -> str:
    return f"{rate:.{digits}%}" if isfinite(rate) else "–"


def nominal(rate: float) -> str:
    """A level or target, with only the digits that it needs: 5%, 99.9%, 0.4167%."""
    return f"{100 * rate:.4g}%"


def decimals_of(error: float) -> int:
    """The decimal place of an error's first digit. One of 0.097 counts as the 0.1 it rounds to."""
    return -floor(log10(1.05 * error))


def rate_with_error(rate: Rate) -> str:
    """A rate of 0 or 1 has an estimated error of 0, so its interval's other end is given."""
    if not rate.count:
        return "–"
    if points := 100 * rate.mcse:
        digits = max(1, decimals_of(points))
        return f"{percent(rate.value, digits)} ± {points:.{digits}f}"
    low, high = rate.interval()
    return f"100% (≥{floor(1000 * low) / 10:g})" if rate.hits else f"0% (≤{100 * high:.2g})"


def rate_with_interval(rate: Rate, noun: str = "replicate") -> str:
    """Such as "7.0% of 2,000 replicates (95% interval 6.0% to 8.2%)"."""
    digits = 1 if rate.interval()[1] >= 0.01 else 2
    value, low, high = (percent(share, digits) for share in (rate.value, *rate.interval()))
    return f"{value} of {counted(rate.count, noun)} (95% interval {low} to {high})"


def number_with_error(value: float, error: float) -> tuple[str, str]:
    """Both to the decimal place of the error's first digit."""
    if not error > 0:
        return f"{value:.3g}", ""
    decimals = max(0, -floor(log10(error)))
    return f"{value:z.{decimals}f}", f"± {error:.{decimals}f}"


def plus_or_minus(value: float, error: float) -> str:
    """Such as "0.13 ± 0.02"; the value alone if it has no error."""
    return " ".join(number_with_error(value, error)).strip()


def listed(items: Iterable[object], most: int = 6) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def span(ends: Iterable[str]) -> str:
    """Such as "200 to 1,000", or "200" where both ends read the same."""
    return " to ".join(dict.fromkeys(ends))


def count_span(counts: Collection[int]) -> str:
    return span(f"{count:,}" for count in (min(counts), max(counts)))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60), ("s", 1), ("ms", 1e-3)):
        if seconds >= size * (2 if size > 1 else 1):
            return f"{float(f'{seconds / size:.2g}'):g} {unit}"
    return f"{float(f'{seconds * 1e6:.2g}'):g} µs"
