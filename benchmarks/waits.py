"""What a user waits for before any result, by the clock: a forecast, compiling, and a pilot."""

from collections.abc import Iterator
from functools import partial

from benchmarks.analysis import table
from benchmarks.commands import ANALYZE, command_row
from benchmarks.measure import Row, clock_seconds_of
from simstudy import scenarios

# Each with its formula, and the column that it does without.
PILOTS = {"3 groups": ("y ~ . | C(z)", "x13"), "a continuous Z": ("y ~ . | x13", "z")}


def rows() -> Iterator[Row]:
    yield command_row("run quickstart --dry-run", compiles=False)
    yield command_row(f"{ANALYZE} --margin 0.15 --out analysis", compiles=True)
    yield command_row('analyze dat.csv "Y ~ X | Z1 + Z2" --out analysis', compiles=True)
    for name, (formula, unused) in PILOTS.items():
        frames = (table(n, 13, 3).drop(columns=unused) for n in (10_000, 100_000, 1_000_000))
        _, tenth, whole = (clock_seconds_of(partial(scenarios.pilot, f, formula)) for f in frames)
        yield Row(f"A pilot of 100,000 rows, 12 signals and {name}", tenth, "a million rows", whole)
