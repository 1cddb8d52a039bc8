"""Analysing a large table: reading it beside pyarrow, and testing it beside statsmodels."""

import tempfile
import tracemalloc
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.measure import Row, cpu_seconds
from simstudy import analyze
from simstudy.tables import read_table

FORMULA = "y ~ . | C(z)"


def table(n: int, signals: int, groups: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    columns = {f"x{i + 1}": rng.normal(size=n).round(6) for i in range(signals)}
    return pd.DataFrame({"y": rng.normal(size=n), "z": rng.integers(groups, size=n), **columns})


def rows() -> Iterator[Row]:
    yield _reading(table(200_000, 50, 3))
    for groups in (3, 10_000):
        job = f"analyze with gcm: 1,000,000 rows, 50 signals, {groups:,} groups"
        yield Row(job, _testing(table(1_000_000, 50, groups)))
    if find_spec("statsmodels"):
        from statsmodels.formula.api import ols

        frame = table(100_000, 12, 20)
        theirs = cpu_seconds(
            lambda: [ols(f"y ~ {x} + C(z)", frame).fit(cov_type="HC1") for x in frame.columns[2:]],
            warm_up=False,
        )
        job = "analyze with gcm: 100,000 rows, 12 signals, 20 groups"
        yield Row(job, _testing(frame), "statsmodels, robust least squares", theirs)


def _testing(frame: pd.DataFrame) -> float:
    analyze(frame.head(1000), FORMULA, "gcm")
    return cpu_seconds(lambda: analyze(frame, FORMULA, "gcm"), warm_up=False)


def _reading(frame: pd.DataFrame) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        csv.write_csv(pa.Table.from_pandas(frame), path)
        ours = cpu_seconds(lambda: read_table(path, FORMULA))
        theirs = cpu_seconds(lambda: csv.read_csv(path).to_pandas())
    return Row("Read a CSV of 200,000 rows and 52 columns", ours, "pyarrow, to a DataFrame", theirs)


def extra_memory(frame: pd.DataFrame) -> float:
    """What `analyze` allocates at its peak, as a multiple of the table's size."""
    tracemalloc.start()
    analyze(frame, FORMULA, "gcm")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / frame.memory_usage().sum()


if __name__ == "__main__":
    print(*rows(), sep="\n")
    print(f"Extra memory: {extra_memory(table(1_000_000, 50, 10_000)):.2f} times the table")
