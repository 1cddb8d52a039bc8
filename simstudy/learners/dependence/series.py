"""A table's variables in order, made ready for the search for patterns that they share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from simstudy.core.data import Data, Floats, Integers, Mask
from simstudy.learners.dependence.evidence import standardised
from simstudy.learners.dependence.examination import (
    FEWEST_EXAMINED,
    ROW_ORDER,
    Examination,
    arranged,
)
from simstudy.learners.dependence.filters import Filter
from simstudy.learners.dependence.levels import level_scores
from simstudy.learners.dependence.scores import with_chance_levels
from simstudy.learners.dependence.waits import WaitFilter

# Enough to take out a drift, and too few to hide a pattern.
_LAGS = 3
_FEWEST_STEPS, _FEWEST_CHANGES = 40, 20
_NEARLY_ALL = 0.85  # the share of a short table's rows at which a signal must change instead
# A grid of times may have this many steps for each one that has a row.
_MOST_IDLE = 3
_SLOW = 0.7  # a correlation between neighbours
_UNTIED = 0.9  # a share of the rows


class ScoredSeries:
    """The scores given Z of the outcome and then each signal, in the order of cluster and time."""

    def __init__(self, data: Data, groupings: Sequence[Integers], steps: Integers | None) -> None:
        """The rows may have been sorted within any of the `groupings`.

        If they are only some of a series, they have their `steps` along all of it.
        """
        self.data, self._table = data, Examination(data, [*groupings])
        self.order, self.where = arranged(data.cluster, data.time, data.n)
        self._given = None if steps is None else steps[self.order] - steps.min()
        self.stride = 1 if self._given is None else max(int(np.gcd.reduce(self._given)), 1)
        self.scores = self._in_order(self._table.scores)
        self.news = self.news_of(self.scores)

    @cached_property
    def changing(self) -> Mask:
        """Which signals change so often that no search could fit a pattern to all their changes."""
        known = (values[~np.isnan(values)] for values in self.data.x[:, self.order])
        fewest = min(_FEWEST_CHANGES, _NEARLY_ALL * self.data.n)
        return np.array([np.count_nonzero(np.diff(own)) for own in known]) >= fewest

    @cached_property
    def heights(self) -> Floats:
        """Ranks would flatten a pulse, whose height is what places it."""
        return self._in_order(self._table.residuals.repeat(2, axis=0))

    def _in_order(self, scores: Floats) -> Floats:
        """Each variable's first score."""
        scores = scores[np.flatnonzero(np.diff(self._table.owners, prepend=-1))]
        if self.data.cluster is not None:
            scores = with_chance_levels(scores, self.data.cluster)
        return standardised(scores[:, self.order])

    def news_of(self, scores: Floats) -> Floats:
        """What the last few rows do not foretell."""
        return standardised(self.filter_of(scores)(scores[:, None])[:, 0])

    def filter_of(self, values: Floats) -> Callable[[Floats], Floats]:
        """A level that wanders over a long wait would pass for that of a day or an hour."""
        terms = values[:1, None][:, :0]
        if self._waits is None:
            return Filter.fitted(values, terms, self.where, _LAGS)
        first = WaitFilter.fitted(values, self._waits)
        second = Filter.fitted(first(values[:, None])[:, 0], terms, self.where, _LAGS)
        return lambda others: second(first(others))

    @cached_property
    def _waits(self) -> Floats | None:
        """The few times that tie in a log count as waits of nothing."""
        n = self.data.n
        if self.where.moments.shape[1] < _UNTIED * n:
            return None
        return replace(self.where, moments=np.arange(n + 1)[None]).waits

    @cached_property
    def steps(self) -> Integers | None:
        """None unless they are enough to show a sharp cycle or lots."""
        steps = self.any_steps
        return None if steps is None or np.count_nonzero(np.diff(steps)) < _FEWEST_STEPS else steps

    @cached_property
    def any_steps(self) -> Integers | None:
        """Each row's step along a single series.

        With no time it is the row's place, unless sorting made that, and so perhaps a cycle too.
        """
        if self.where.cluster_counts[0] > 1 or (self.where.time is None and self._sorted):
            return None
        time = np.arange(self.data.n) if self.where.time is None else self.where.time[0]
        if np.count_nonzero(np.diff(time)) < FEWEST_EXAMINED:
            return None
        return steps_along(time) if self._given is None else self._given // self.stride

    @property
    def _sorted(self) -> bool:
        """For rows in which no time was found. Only sorting makes their outcome change slowly."""
        outcome = self.scores[0]
        return self._table.sorted or outcome[1:] @ outcome[:-1] > _SLOW * len(outcome)

    @property
    def unit(self) -> str:
        time = self.data.layout.time
        return "rows" if time in (None, ROW_ORDER) else f"steps of {time}"

    def by_step(self, values: Floats) -> Floats:
        """One score for each step that has rows, since those rows may be alike."""
        assert self.steps is not None
        return level_scores(values, np.unique(self.steps, return_inverse=True)[1])

    def spaced(self, scores: Floats) -> Floats:
        """With 0 at the steps that have no rows."""
        assert self.steps is not None
        spaced = np.zeros((len(scores), self.steps.max() + 1))
        spaced[:, np.unique(self.steps)] = scores
        return spaced


def steps_along(time: Floats | Integers) -> Integers:
    """For times in order. Where they are on a grid, a gap has its steps."""
    waits = np.diff(time, prepend=time[0])
    steps = np.rint(waits / np.median(waits[waits > 0]))
    regular = steps[waits > 0].all() and steps.sum() < _MOST_IDLE * np.count_nonzero(waits)
    return (steps if regular else waits > 0).cumsum().astype(np.int64)
