"""The regressions on Z behind `gcm`, where group means will not do."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.data import Data, Floats, Layout
from simstudy.core.method import Context
from simstudy.core.streams import Rng
from simstudy.learners import Learner, make_learner
from simstudy.learners.adaptive import group_means_suffice, numbers_and_factors, without_levels
from simstudy.learners.dependence.arrangement import in_order
from simstudy.learners.features import features
from simstudy.methods.fitting import Fitter
from simstudy.methods.moments import as_one_group
from simstudy.methods.pairs import Pairs, Portion, pairs_given_z
from simstudy.methods.splitting import folds_for

# These flatten a trend toward the edges of Z, in signal and outcome alike, which reads as a link.
_FLATTENING = ("trees", "local")
_LINE = make_learner("linear")


@dataclass(frozen=True)
class Regression:
    """No learner means the default regression, and no folds means no cross-fitting."""

    learner: Learner | None
    folds: int

    def portions(
        self, data: Data, signals: tuple[int, ...], rng: Rng, context: Context
    ) -> Iterable[Portion]:
        x = data.x[list(signals)]
        if self.learner is None:
            return pairs_given_z(data, data.y, x)
        values = [data.y, *x]
        residuals, spent = self._by_learner(
            Fitter.of(self.learner, rng, context), values, data, rng
        )
        if data.dependent:
            return _dependent_portions(data, x, residuals)
        pairs = Pairs.regressed(np.array(values), residuals, spent, data.n)
        return [Portion(np.arange(len(x)), pairs)]

    def _by_learner(
        self, fitter: Fitter, values: list[Floats], data: Data, rng: Rng
    ) -> tuple[Floats, int]:
        """Factors come out first: no learner does that better, and many levels defeat most."""
        linear = fitter.learner.family == "line"
        numbers, factors = numbers_and_factors(data)
        if not linear and group_means_suffice(_factors_only(data.layout), data.n):
            factors = [data.groups]
        left, spent = without_levels(np.vstack([*values, numbers]), factors)
        residuals, within = left[: len(values)], left[len(values) :]
        within = within[within.any(axis=1)].T
        z = within if linear else features(data.layout.conditions, data.z)
        detrend = fitter.learner.family in _FLATTENING and 4 * within.shape[1] <= data.n - spent
        fold = folds_for(data, self.folds, rng) if self.folds else None
        for row in residuals:
            spread = row @ row
            if detrend:
                row -= _LINE.fit_predict(within, row, within, seed=0)
            row -= (
                fitter.fit_predict(z, row, z)
                if fold is None
                else fitter.cross_predict(z, row, fold)
            )
            row *= row @ row > 1e-18 * spread  # or rounding error would pass for a residual
        return residuals, spent + (within.shape[1] if detrend or (linear and fold is None) else 0)


def _factors_only(layout: Layout) -> Layout:
    return replace(layout, conditions=tuple(layout.conditions[i] for i in layout.categorical_z))


def _dependent_portions(data: Data, signals: Floats, residuals: Floats) -> Iterable[Portion]:
    """A filter brings some of Z back into a learner's residuals, so another fit follows."""
    ordered = in_order(replace(data, x=signals))
    for portion in pairs_given_z(data, residuals[0], residuals[1:]):
        raw = as_one_group(ordered.x[None, portion.signals], ordered.y[None])
        yield portion._replace(pairs=replace(portion.pairs, raw=raw))
