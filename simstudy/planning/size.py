"""How often the planned test rejects at the answer, once the link is taken out."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.rates import wilson
from simstudy.core.scenario import Scenario
from simstudy.engine import Engine
from simstudy.engine.driving import Rounds
from simstudy.planning.question import Question
from simstudy.planning.trials import cell_for

_TOLERATED = 1.2  # times the level


@dataclass(frozen=True)
class Size:
    """`hits` of the `known` replicates that gave a result, at a nominal `level`."""

    hits: int
    known: int
    replicates: int
    level: float

    @property
    def rate(self) -> float:
        return self.hits / self.known if self.known else np.nan

    def interval(self, level: float = 0.05) -> tuple[float, float]:
        low, high = wilson(self.hits, self.known, level)
        return float(low), float(high)

    @property
    def high(self) -> bool:
        return self.interval()[0] > self.level

    @property
    def inflated(self) -> bool:
        """So clearly and so far above the level that the power means nothing."""
        return self.interval(0.005)[0] > _TOLERATED * self.level


def check_size(
    engine: Engine, question: Question, scenario: Scenario, n: int
) -> Rounds[Size | None]:
    """None if the link cannot be taken out. A rate that looks high gets more replicates."""
    if (null := scenario.matching_null) is None:
        return None
    # With no link anywhere, a stepwise correction starts at Bonferroni's level.
    question = replace(question, adjust="bonferroni") if question.stepwise else question
    cell, count = cell_for(question, null, n), question.effort.at(n).checks
    while True:
        yield {cell: count}
        rows = engine.rows(cell, 0, count)
        if question.margin is None:
            values, hits = rows["pvalue"], rows["pvalue"] * question.tests <= question.alpha
        else:  # it is intervals that are too narrow which would buy this kind of power
            values, hits = rows["low"], (rows["low"] > 0) | (rows["high"] < 0)
        size = Size(int(hits.sum()), int((~np.isnan(values)).sum()), count, question.level)
        if size.inflated or not size.high or 2 * count > question.effort.most_checks:
            return size
        count *= 2
