"""The regressions on Z behind `gcm`, where group means will not do."""

from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.adapters import Rng
from simstudy.core.data import Column, Data, Floats
from simstudy.core.method import Context
from simstudy.learners import Learner, make_learner
from simstudy.learners.features import features
from simstudy.methods.fitting import Fitter
from simstudy.methods.residuals import centred, given_z
from simstudy.methods.splitting import splitter_for

# These flatten a trend toward the edges of Z, in signal and outcome alike, which reads as a link.
_FLATTENING = ("trees", "local")
_LINE = make_learner("linear")


@dataclass(frozen=True)
class Regression:
    """No learner means the smooth regression, and no folds means no cross-fitting."""

    learner: Learner | None
    folds: int

    def residuals(
        self, data: Data, signals: tuple[int, ...], rng: Rng, context: Context
    ) -> tuple[Floats, int]:
        """Those of the outcome and then of these signals, and the parameters spent on each."""
        values = [data.y, *(data.x[j] for j in signals)]
        if self.learner is not None:
            return self._by_learner(Fitter.of(self.learner, rng, context), values, data, rng)
        residuals, spent, _ = given_z(values, data)
        # The estimate divides by n, so a basis this large would shrink it. The test is unchanged.
        residuals[0] *= np.sqrt(data.n / max(data.n - spent, 1))
        return residuals, spent

    def _by_learner(
        self, fitter: Fitter, values: list[Floats], data: Data, rng: Rng
    ) -> tuple[Floats, int]:
        """Group means come out first: no learner does that better, and many groups defeat most."""
        residuals, spent = centred(values, data.groups), int(data.groups.max()) + 1
        within = centred(data.continuous, data.groups).T
        linear = fitter.learner.family == "line"
        z = within if linear else features(data.layout.conditions, data.z)
        detrend = fitter.learner.family in _FLATTENING and 4 * within.shape[1] <= data.n - spent
        fold = splitter_for(data).folds(self.folds, rng) if self.folds else None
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


def with_others_in_z(data: Data, signal: int) -> Data:
    others = [j for j in range(len(data.x)) if j != signal]
    numeric = tuple(Column(data.layout.signal_names[j]) for j in others)
    layout = replace(data.layout, conditions=data.layout.conditions + numeric)
    return Data(layout, data.x, data.y, np.vstack([data.z, data.x[others]]))
