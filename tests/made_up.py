"""Results whose rows are made up, so that hundreds of studies take no time."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from helpers import run_here
from scipy import stats

from simstudy import Results
from simstudy.core.result import Rows
from simstudy.engine.jobs import Effort
from simstudy.engine.store import Store
from simstudy.engine.tasks import Chunk, Parcel

EFFECT = 0.5
SE = 0.25


@cache
def _outline(signals):
    link = f"linear(effect=[0, {EFFECT}], signals={signals})"
    outline = run_here(link, ["gcm", "gcm(name='other', interval='delta')"], 40, 1).outline
    return replace(
        outline,
        methods=[replace(outline.methods[0], name="a"), replace(outline.methods[1], name="b")],
    )


def made_up(seed, count=200, signals=1, grid=None, failing=0.0, stops_early=False, other=None):
    """Methods a and b estimate one effect with correlated, skewed errors; b's SE is too small.

    With `grid`, p-values are multiples of its inverse. Method b has `other` replicates.
    """
    rng, store, outline = np.random.default_rng(seed), Store(), _outline(signals)
    shared = rng.gamma(9, size=(2, count, 1)) / 3 - 3
    cells = []
    for cell in outline.cells:
        own = rng.normal(size=(count, signals))
        errors = (0.8 * shared[cell.scenario] + 0.6 * own) * SE * (1 + cell.method / 5)
        estimate = errors + EFFECT * cell.scenario * (np.arange(signals) == 0) + 0.02
        rows = _wald(estimate, SE * rng.uniform(0.8, 1.2, own.shape), grid)
        rows = rows.failing(rng.random(own.shape) < failing, "no fit")
        cells.append(replace(cell, replicates=other if other and cell.method else count))
        store.add(Parcel([Chunk(cell.key, 0, count, signals, Effort())], [rows], []))
    methods = [replace(method, stops_early=stops_early) for method in outline.methods]
    return Results(replace(outline, cells=cells, methods=methods), store, Path())


def _wald(estimate, se, grid):
    pvalue = 2 * stats.norm.sf(abs(estimate / se))
    values = {"pvalue": np.ceil(pvalue * grid) / grid if grid else pvalue, "estimate": estimate}
    ends = {"se": se, "low": estimate - 1.96 * se, "high": estimate + 1.96 * se}
    return Rows(estimate.shape, values | ends)
