"""One prediction problem, and the random splits on which it is scored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from simstudy.core.data import Data, Floats
from simstudy.learners import Learner
from simstudy.learners.features import features, standardised
from simstudy.learners.threads import in_threads
from simstudy.methods.cci.metrics import Metric
from simstudy.methods.splitting import Splitter

FULL_SAMPLE = 900


@dataclass(frozen=True)
class Problem:
    """Predict y from the columns `tested`, which `splitter` shuffles, and `given`.

    y holds codes if `classes` is above 0. Each draw takes `sampled` rows, of which `trained` train.
    """

    y: Floats
    classes: int
    tested: Floats
    given: Floats
    splitter: Splitter
    metric: Metric
    sampled: int
    trained: int

    def scores(
        self, learner: Learner, seeds: Iterable[int], shuffled: bool, threads: int = 1
    ) -> Iterator[float]:
        """Lazily, the score of one draw for each seed."""
        across, within = (threads, 1) if learner.FITS_IN_THREADS else (1, threads)
        draws = in_threads(partial(self.held_out, learner, shuffled, within), seeds, across)
        return (self.metric.score(actual, predicted) for actual, predicted in draws)

    def held_out(
        self, learner: Learner, shuffled: bool, threads: int, seed: int
    ) -> tuple[Floats, Floats]:
        """The actual and the predicted outcome of one draw's test rows."""
        rng = np.random.default_rng(seed)
        codes = self.y.astype(np.int64) if self.classes else None
        rows = self.splitter.sample(self.sampled, rng, codes)
        # All rows are shuffled, not just the sampled ones, or draws would not be exchangeable.
        sources = self.splitter.shuffle(rng)[rows] if shuffled else rows
        x, y, cut = np.hstack([self.tested[sources], self.given[rows]]), self.y[rows], self.trained
        predicted = learner.fit_predict(
            x[:cut],
            y[:cut],
            x[cut:],
            target=self.metric.target,
            classes=self.classes,
            seed=int(rng.integers(2**63)),
            threads=threads,
        )
        return y[cut:], predicted


def automatic_share(n: int) -> float:
    return min(1.0, (FULL_SAMPLE / n) ** 0.75)


def condition_terms(data: Data, degree: int, interactions: bool) -> Floats:
    """Z as a learner's columns, with powers and pairwise products of its numeric part.

    Z is standardised first, so that the terms do not depend on where its zero lies.
    """
    layout, numeric = data.layout, standardised(data.continuous.T)
    terms = [numeric**power for power in range(1, degree + 1)]
    if interactions:
        first, second = np.triu_indices(numeric.shape[1], 1)
        terms.append(numeric[:, first] * numeric[:, second])
    categorical = [layout.conditions[i] for i in layout.categorical_z]
    indicators = features(categorical, data.z[layout.categorical_z])
    return np.hstack([standardised(np.hstack(terms)), indicators])


def count_terms(numeric: int, degree: int, interactions: bool) -> int:
    return numeric * degree + interactions * numeric * (numeric - 1) // 2
