"""Shortcuts for testing a method without the engine."""

import pandas as pd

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
        parts.append(method.test(batch, Context(tested, f"test {seed}", first, **context)))
    return join_rows(parts)
