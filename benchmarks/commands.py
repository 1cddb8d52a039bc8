"""Whole commands by the clock, start-up included: as usual, and when kernels first compile."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measure import Row

TABLES = Path(__file__).parents[1] / "tests" / "data"
ANALYZE = 'analyze factory.csv "scrap ~ . | ball_type"'
GUARDED = "n = [50, 400]\nreplicates = 20000\nscenario = 'null'\nmethod = 'gcm'\n"
# Each with whether it compiles kernels on first use.
COMMANDS = {
    "--help": False,
    "list": False,
    "init new": False,
    "sample linear --n 50000": False,
    "run quickstart": True,
    "plan --scenario linear --method gcm": True,
    "check guarded.toml": True,
    f"{ANALYZE} --json": True,
    f"{ANALYZE} --margin 0.15 --out analysis --all": True,
}


def clock_seconds(line: str, folder: str, **environment: str) -> float:
    for name in ("factory.csv", "dat.csv"):
        shutil.copy(TABLES / name, folder)
    (Path(folder) / "guarded.toml").write_text(GUARDED)
    started = time.perf_counter()
    command = [sys.executable, "-m", "simstudy", *shlex.split(line)]
    subprocess.run(
        command, cwd=folder, env=os.environ | environment, check=True, capture_output=True
    )
    return time.perf_counter() - started


def command_row(line: str, compiles: bool) -> Row:
    """The least of up to three runs, and of as many with an empty cache if it `compiles`."""
    usual: list[float] = []
    first: list[float] = []
    while len(usual) < 3 and sum(usual + first) < 20:
        with TemporaryDirectory() as folder:
            usual.append(clock_seconds(line, folder))
        if compiles:
            with TemporaryDirectory() as folder:
                first.append(clock_seconds(line, folder, NUMBA_CACHE_DIR=folder))
    job = f"`simstudy {line}`".replace("|", "\\|")
    return Row(job, min(usual), "on first use", min(first)) if first else Row(job, min(usual))


def rows() -> Iterator[Row]:
    return (command_row(line, compiles) for line, compiles in COMMANDS.items())
