"""Long and wide studies, by the clock. It needs two idle cores and 3 GB of disk."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

import simstudy
from benchmarks.measure import Row
from simstudy import methods, scenarios
from simstudy.engine.runner import Engine
from simstudy.study.cells import Cell

LONG = "n = 400\nreplicates = {}\nscenario = 'linear'\nmethod = 'gcm'\n"
REPLICATES = 4_200_000  # of 12 signals: 50.4 million rows


def command(*arguments: object) -> tuple[float, float]:
    """Seconds, and the client's peak memory in MB."""
    line, started, peak = [sys.executable, "-m", "simstudy", *map(str, arguments)], time.time(), 0
    process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"{line} failed")
    return time.time() - started, peak / 1e6


def long_runs() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        study, out = Path(name, "long.toml"), Path(name, "out")
        study.write_text(LONG.format(REPLICATES))
        seconds, peak = command("run", study, "--out", out)
        yield Row(f"Run and report 50.4 million rows (client's peak: {peak:.0f} MB)", seconds)
        again, report = command("run", study, "--out", out)[0], command("report", out)[0]
        yield Row("Run that finished study again", again, "`simstudy report`", report)


def filling(cells: list[Cell], replicates: int, workers: int) -> tuple[float, float]:
    """Seconds on a warm cluster, and the share of the workers' time that was spent in no job."""
    with TemporaryDirectory() as folder, Engine(folder, workers, progress=False) as engine:
        engine.fill({Cell(scenarios.null(), 400, cell.method, 2): 100_000 for cell in cells[:2]})
        busy, started = engine.costs.seconds, time.perf_counter()
        engine.fill(dict.fromkeys(cells, 1))
        engine.fill(dict.fromkeys(cells, replicates))
        seconds = time.perf_counter() - started
        return seconds, 1 - (engine.costs.seconds - busy) / (workers * seconds)


def rows() -> Iterator[Row]:
    yield from long_runs()
    at = {n: [Cell(scenarios.linear(), n, methods.gcm(), 1)] for n in (400, 4000)}
    one, two = (filling(at[400], 2_000_000, workers)[0] for workers in (1, 2))
    yield Row("2,000,000 replicates on two workers", two, "one worker", one)
    tenth = filling(at[400], 200_000, 2)[0]
    yield Row("200,000 replicates", tenth, "ten times the replicates", two)
    yield Row("200,000 replicates", tenth, "ten times the rows", filling(at[4000], 200_000, 2)[0])
    links = scenarios.linear(effect=np.linspace(0, 0.3, 100))
    grid = simstudy.Study(links, ["gcm", "gcm_per_group"], range(40, 1040, 40))
    seconds, idle = filling(grid.cells, 1000, 2)
    yield Row(f"5,000 cells of 1,000 replicates ({idle:.1%} scheduling and saving)", seconds)
