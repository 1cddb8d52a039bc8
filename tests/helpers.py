"""Shortcuts that many tests share."""

import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

import simstudy
from simstudy.core import gaps
from simstudy.core.formula import parse_formula
from simstudy.core.frames import data_from_frame
from simstudy.core.method import Context
from simstudy.core.result import join_rows


def on_frame(method, frame: pd.DataFrame, formula: str, **context):
    """The method's rows for one table."""
    data = data_from_frame(frame, parse_formula(formula).against(frame.columns))
    method.refuse_unfit(data.layout, data.n, 0.05)
    return method.test(data.as_batch(), Context(method.tested(data.layout), **context))


def simulate(method, scenario, n, replicates, seed=1, **context):
    """The method's rows for the first replicates of a scenario."""
    size, tested, parts = scenario.block_size(n), method.tested(scenario.layout), []
    for first in range(0, replicates, size):
        batch = scenario.block(seed, n, first // size).sets(0, min(size, replicates - first))
        where = Context(tested, f"test {seed}", first, **context)
        parts.append(gaps.test_available(method, batch, where))
    return join_rows(parts)


def command(*arguments, cwd=None, **options):
    """Run the real command in a process of its own."""
    line = [sys.executable, "-m", "simstudy", *map(str, arguments)]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True, timeout=240, **options)


def latex_faults(source, folder="."):
    """The errors that pdflatex finds in a document."""
    Path(folder, "paper.tex").write_text(source, "utf-8")
    line = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    run = subprocess.run(line, cwd=folder, capture_output=True, timeout=120)
    log = run.stdout.decode(errors="replace")
    return re.findall(r"^!.*", log, re.M) or [log] * bool(run.returncode)


def run_here(scenarios, methods, n=60, replicates=50, out=None, workers=0, **settings):
    study = simstudy.Study(scenarios, methods, n, replicates, **settings)
    return simstudy.run(study, out, workers=workers)


def row_of(summary, **where):
    """The one row of a summary with these values."""
    found = summary[(summary[list(where)] == pd.Series(where)).all(axis=1)]
    assert len(found) == 1, found
    return found.iloc[0]


def same_rows(first, second):
    """Assert that two results hold the same rows, to the last bit."""
    keys = ["scenario", "effect", "n", "method", "replicate", "signal"]
    tables = [r.replicates().sort_values(keys).reset_index(drop=True) for r in (first, second)]
    assert len(tables[0]) > 0
    pd.testing.assert_frame_equal(*tables, check_exact=True)
