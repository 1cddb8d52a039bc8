"""The stated limits, beyond which input is refused before any work."""

from simstudy.support.errors import InputError

MAX_ROWS = 10_000_000
MAX_SIGNALS = 10_000
MAX_GROUPS = 100_000
MAX_VALUES = 200_000_000  # in one simulated data set: 1.6 GB
MAX_CELLS = 100_000
MAX_REPLICATES = 1_000_000_000
MAX_WORKERS = 1024
MAX_RESULT_ROWS = 10_000_000_000


def refuse_above(limit: int, value: int, what: str, mend: str) -> None:
    if value > limit:
        raise InputError(f"{what} is {value:,}, above the limit of {limit:,}. {mend}")


def refuse_oversized(n: int, signals: int) -> None:
    refuse_above(MAX_ROWS, n, "n", "Lower n.")
    refuse_above(MAX_VALUES, n * signals, "n times the signal count", "Lower one of them.")
