"""The stated limits, beyond which input is refused before any work."""

from simstudy.support.errors import InputError

MAX_ROWS = 10_000_000
MAX_SIGNALS = 10_000
MAX_GROUPS = 100_000
MAX_VALUES = 200_000_000  # in one table or simulated data set: 1.6 GB
MAX_COLUMNS = 50_000
MAX_TEXT_BYTES = 2_000_000_000
MAX_COUNTED_ROWS = 1_000_000_000_000
MAX_NESTING = 20  # of lists and tables in a study file or a SPEC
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


def refuse_writing_out(rows: int, columns: int, what: str) -> None:
    """`what` needs a row in memory for each of the `rows` that a table's cells count."""
    if rows > (most := min(MAX_ROWS, MAX_VALUES // columns)):
        raise InputError(
            f"{what} needs every counted row in memory, and {rows:,} are above the limit of "
            f"{most:,}. Use the default method, on independent rows with only groups in Z."
        )


def refuse_nested(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"Values are nested more than {MAX_NESTING} deep. Flatten them.")
